"""Columns that tell the sites apart by themselves, as identifiers and site artefacts do."""

import math
from itertools import combinations

import numpy as np

from nashplane.columns.names import listed
from nashplane.coordinator.match import Match
from nashplane.rounding import constant_columns


def site_warnings(match: Match) -> list[str]:
    """What a user should check before trusting a classifier. It costs no round."""
    if match.is_private or not match.has_rows:
        return []
    warnings = []
    for first, second in combinations(range(len(match.names)), 2):
        if names := separating_columns(match, first, second):
            subject = "column {} separates" if len(names) == 1 else "each of {} separates"
            warnings.append(
                f"{subject.format(listed(names))} {match.names[first]} from {match.names[second]} "
                "by itself. If that is an identifier, a unit or a habit of the site, the model "
                "learns the site and not the class: leave it out with --ignore"
            )
    pairs = zip(match.names, match.descriptions, strict=True)
    if match.columns and (unnamed := [name for name, each in pairs if not each.columns]):
        warnings.append(
            f"{unnamed[0]} has no column names, so its columns are taken to be "
            f"{listed(match.columns)}, in that order"
        )
    return warnings


def separating_columns(match: Match, first: int, second: int) -> list[str]:
    """The columns in which two classes' ranges or categories do not meet, beyond mere chance."""
    schema = match.schema.or_numbered(match.dimension)
    inputs, origins = schema.inputs, schema.origins
    ours, theirs = (match.descriptions[seat].rows or 0 for seat in (first, second))
    log_orders = math.lgamma(ours + theirs + 1) - math.lgamma(ours + 1) - math.lgamma(theirs + 1)
    # Of all the ways to order the rows along a column, two keep the classes apart.
    if len(inputs) == 1 or math.log(2 * len(inputs)) - log_orders > math.log(0.5):
        return []
    one, other = (match.moments()[seat] for seat in (first, second))
    varies = ~constant_columns([(one.low, one.high), (other.low, other.high)])
    disjoint = (one.low > other.high) | (other.low > one.high)
    apart = {origins[at] for at in np.flatnonzero(varies & disjoint)} - set(schema.text)
    shared = {origins[at] for at in np.flatnonzero((one.high > 0) & (other.high > 0))}
    apart |= set(schema.text) - shared
    return [name for name in inputs if name in apart]
