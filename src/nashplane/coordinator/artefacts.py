"""Columns that tell the sites apart, as identifiers, units and local habits do.

Between two classes, that is a risk only where no site holds both. Within a class, it can be seen
directly, by comparing the class's sites with each other.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
from scipy.special import chdtrc

from nashplane.arrays import Floats
from nashplane.columns.names import listed
from nashplane.columns.schema import Schema
from nashplane.coordinator.federation import Member
from nashplane.coordinator.match import Match
from nashplane.rounding import constant_columns

# Two sites' means differ if they are this many of their rows' deviations apart, and this many
# standard errors. A site with fewer rows than the last is not compared.
DEVIATIONS, STANDARD_ERRORS, LEAST_ROWS = 2, 6, 8
# Their spreads differ if one is this many times the other, over at least this many rows.
SPREAD_RATIO, SPREAD_ROWS = 8, 50
# Gaps go with the class if its shares differ by this much, and are this unlikely to by chance.
GAP_DIFFERENCE, GAP_CHANCE = 0.05, 0.01
SHOWN = 3


def site_warnings(match: Match) -> list[str]:
    """What a user should check before trusting a classifier. It costs no round."""
    if match.is_private or not match.has_rows:
        return []
    warnings, federation = [], match.federation
    for first, second in combinations(range(len(match.names)), 2):
        if names := separating_columns(match, first, second):
            subject = "column {} separates" if len(names) == 1 else "each of {} separates"
            warnings.append(
                f"{subject.format(listed(names))} {match.names[first]} from {match.names[second]} "
                "by itself. If that is an identifier, a unit or a habit of the site, the model "
                "learns the site and not the class: leave it out with --ignore"
            )
    schema, differing = match.schema.or_numbered(match.dimension), dict[str, str]()
    for name, members in zip(match.names, federation.classes, strict=True):
        for column, how in differing_columns(members, schema):
            differing.setdefault(column, f"{listed([column])} {how}, both in {name}")
    if differing:
        more = f"; and {listed([*differing][SHOWN:])}" * (len(differing) > SHOWN)
        warnings.append(
            f"sites differ within a class: {'; '.join([*differing.values()][:SHOWN])}{more}. If "
            "that is a unit, a spelling or a habit of a site, correct it there or leave the column "
            "out with --ignore"
        )
    unnamed = [site.name for site in federation.sites if not site.description.columns]
    if match.columns and unnamed:
        warnings.append(
            f"{unnamed[0]} has no column names, so its columns are taken to be "
            f"{listed(match.columns)}, in that order"
        )
    return warnings


def gap_warnings(match: Match, gaps: Floats | None) -> list[str]:
    """Columns whose share of gaps goes with the class. `gaps` has each class's weight of them."""
    if gaps is None:
        return []
    weights = np.array(match.weights("filling gaps"))[:, None]
    rows = np.array([each.rows for each in match.descriptions])[:, None]
    shares, schema = gaps / weights, match.schema.or_numbered(match.dimension)
    joint = (rows * shares).sum(axis=0) / rows.sum()
    with np.errstate(all="ignore"):
        surprise = (rows * (shares - joint) ** 2).sum(axis=0) / (joint * (1 - joint))
    chance = chdtrc(len(rows) - 1, surprise) * np.count_nonzero(joint)
    is_telling = (chance < GAP_CHANCE) & (np.ptp(shares, axis=0) >= GAP_DIFFERENCE)
    told = {}
    for at in sorted(np.flatnonzero(is_telling), key=lambda at: -surprise[at]):
        ends = shares[:, at].argmax(), shares[:, at].argmin()
        both = " and ".join(f"{shares[seat, at]:.0%} of {match.names[seat]}" for seat in ends)
        told[schema.origins[at]] = f"{listed([schema.origins[at]])} is missing in {both}"
    more = f"; and {listed([*told][SHOWN:])}" * (len(told) > SHOWN)
    return [
        f"gaps go with the class: {'; '.join([*told.values()][:SHOWN])}{more}. The model can learn "
        "from which cells were filled. If new rows will lack other cells, leave the column out "
        "with --ignore"
    ] * bool(told)


def differing_columns(members: Sequence[Member], schema: Schema) -> Iterator[tuple[str, str]]:
    """The columns in which one class's sites are unlike, each with its two most unlike sites."""
    members = [each for each in members if (each.description.rows or 0) >= LEAST_ROWS]
    if len(members) < 2:
        return
    names, moments = [each.site.name for each in members], [m.description.moments for m in members]
    rows = np.array([each.description.rows for each in members])
    means, spreads, lows, highs = (
        np.array([getattr(each, field) for each in moments])
        for field in ("mean", "deviation", "low", "high")
    )
    every, varies = np.arange(means.shape[1]), ~constant_columns([*zip(lows, highs, strict=True)])
    with np.errstate(all="ignore"):
        low, high = means.argmin(axis=0), means.argmax(axis=0)
        spread = np.hypot(spreads[low, every], spreads[high, every]) / math.sqrt(2)
        typical = np.maximum(spread, np.median(spreads, axis=0))
        error = typical * np.sqrt(1 / rows[low] + 1 / rows[high])
        shifted = np.ptp(means, axis=0) > np.maximum(DEVIATIONS * spread, STANDARD_ERRORS * error)
        # One wild row can make any spread, and then lies about the root of the rows' number away.
        is_sure = (rows[:, None] >= SPREAD_ROWS) & (
            highs - lows < 0.7 * spreads * rows[:, None] ** 0.5
        )
        least, most = np.where(is_sure, spreads, np.inf), np.where(is_sure, spreads, 0)
        stretched = most.max(axis=0) > SPREAD_RATIO * least.min(axis=0)
    for at in np.flatnonzero(varies & ~schema.is_category & (shifted | stretched)):
        what, values, pair = "mean", means[:, at], (low[at], high[at])
        if not shifted[at]:
            what, values, pair = (
                "deviation",
                spreads[:, at],
                (least[:, at].argmin(), most[:, at].argmax()),
            )
        told = " and ".join(f"{values[site]:.4g} at {names[site]}" for site in pair)
        yield schema.columns[at], f"has the {what} {told}"
    largest, origins = rows.argmax(), np.array(schema.origins)
    for column, categories in schema.text.items():
        used = means[:, origins == column] > 0
        # With many categories, two small sites may share none by chance.
        chance = rows * rows[largest] / len(categories)
        for site in np.flatnonzero(~(used & used[largest]).any(axis=1) & (chance > LEAST_ROWS))[:1]:
            yield column, f"has no value in common at {names[site]} and {names[largest]}"


def separating_columns(match: Match, first: int, second: int) -> list[str]:
    """The columns in which two classes' ranges or categories do not meet, beyond mere chance."""
    schema = match.schema.or_numbered(match.dimension)
    inputs, origins = schema.inputs, schema.origins
    whole = [(match.descriptions[first].rows, match.descriptions[second].rows)]
    ours = {each.site: each.description.rows for each in match.federation.classes[first]}
    shared_sites = [
        (ours[each.site], each.description.rows)
        for each in match.federation.classes[second]
        if each.site in ours
    ]
    # A column that also separates the classes within sites goes with the class.
    if (
        len(inputs) == 1
        or _is_chance(whole, len(inputs))
        or not _is_chance(shared_sites, len(inputs))
    ):
        return []
    one, other = (match.moments()[seat] for seat in (first, second))
    varies = ~constant_columns([(one.low, one.high), (other.low, other.high)])
    disjoint = (one.low > other.high) | (other.low > one.high)
    apart = {origins[at] for at in np.flatnonzero(varies & disjoint)} - set(schema.text)
    shared = {origins[at] for at in np.flatnonzero((one.high > 0) & (other.high > 0))}
    apart |= set(schema.text) - shared
    return [name for name in inputs if name in apart]


def _is_chance(sizes: Sequence[tuple[int | None, int | None]], columns: int) -> bool:
    """Whether some column is likely to keep each of these pairs of classes apart by luck."""
    counts = [(ours or 0, theirs or 0) for ours, theirs in sizes]
    log_orders = sum(
        math.lgamma(m + n + 1) - math.lgamma(m + 1) - math.lgamma(n + 1) for m, n in counts
    )
    # Of all the ways to order the rows along a column, two keep the classes apart.
    return math.log(2 * columns) - log_orders > math.log(0.5)
