"""Matching a set's coordinates by name."""

from collections.abc import Sequence

import numpy as np

from nashplane.errors import InputError
from nashplane.sets.base import ConvexSet


def column_order(own: Sequence[str], wanted: Sequence[str]) -> list[int]:
    """The place in `own` of each wanted name. Both must hold the same names."""
    if sorted(own) != sorted(wanted):
        raise InputError(
            f"the columns differ: {sorted(set(wanted) - set(own))} are missing, "
            f"and {sorted(set(own) - set(wanted))} are extra"
        )
    places = {name: place for place, name in enumerate(own)}
    return [places[name] for name in wanted]


def in_column_order(convex_set: ConvexSet, columns: Sequence[str]) -> ConvexSet:
    """The set with its coordinates in the order of `columns`; as it is if either has no names."""
    if not convex_set.columns or tuple(columns) in ((), convex_set.columns):
        return convex_set
    reordered = convex_set.reordered(np.array(column_order(convex_set.columns, columns)))
    reordered.columns = tuple(columns)
    return reordered
