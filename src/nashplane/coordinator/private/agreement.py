"""Comparing what the sites have declared, which is public and costs nothing.

Each class comes from one site, so a difference in units or spellings would be learned as signal.
Private holders send no ranges of their rows, which leaves their bounds files to compare.
"""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from nashplane.columns.names import find_names, listed, unmatched
from nashplane.coordinator.match import Match
from nashplane.errors import InputError
from nashplane.protocol.game import Description

# Two ranges of one column agree if they share this much of all that they cover together.
LEAST_OVERLAP = 2 / 3
SHOWN = 5


def check_agreement(match: Match) -> None:
    """Refuse sites whose bounds or categories cannot be for the same quantities."""
    sites = zip(match.names, match.descriptions, strict=True)
    for (first, one), (second, other) in combinations(sites, 2):
        if not (one.policy or other.policy):
            continue
        faults = [*_categories(one, other), *_ranges(match, one, other)]
        if faults:
            more = f"; and {len(faults) - SHOWN} more" * (len(faults) > SHOWN)
            raise InputError(
                f"{first} and {second} declare their columns differently, so the model would learn "
                f"the site and not the class: {'; '.join(faults[:SHOWN])}{more}. Nothing was "
                "spent. Give all sites one bounds file, in the same units and spellings"
            )


def _categories(one: Description, other: Description) -> Iterator[str]:
    """A site may lack some of another's categories, but not have others in their place."""
    ours, theirs = one.categories, other.categories
    indices = find_names([each.column for each in ours], [each.column for each in theirs])
    for own, index in zip(ours, indices, strict=True):
        only_ours, only_theirs = unmatched(
            own.values, () if index is None else theirs[index].values
        )
        if only_ours and only_theirs:
            yield f"{own.column!r} has {listed(only_ours)} against {listed(only_theirs)}"


def _ranges(match: Match, one: Description, other: Description) -> Iterator[str]:
    first, second = (each.policy or each.moments for each in (one, other))
    assert first is not None and second is not None  # noqa: PT018
    if one.policy and other.policy:
        shared = np.minimum(first.high, second.high) - np.maximum(first.low, second.low)
        covered = np.maximum(first.high, second.high) - np.minimum(first.low, second.low)
        differs = shared < LEAST_OVERLAP * covered
    else:
        bounds, rows = one.policy or other.policy, one.moments or other.moments
        assert bounds is not None and rows is not None  # noqa: PT018
        differs = (rows.mean < bounds.low) | (rows.mean > bounds.high)
    schema = match.schema.or_numbered(match.dimension)
    for index in np.flatnonzero(differs & ~schema.is_category):
        ends = (f"{each.low[index]:g} to {each.high[index]:g}" for each in (first, second))
        yield f"{listed([schema.columns[index]])} is from {' against '.join(ends)}"
