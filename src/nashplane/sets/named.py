"""Matching a set's coordinates by name."""

from collections.abc import Sequence

from nashplane.columns.schema import Schema
from nashplane.sets.base import ConvexSet


def in_column_order(convex_set: ConvexSet, columns: Sequence[str]) -> ConvexSet:
    """The set with its coordinates in the order of `columns`; as it is if either has no names."""
    if not convex_set.columns or tuple(columns) in ((), convex_set.columns):
        return convex_set
    reordered = convex_set.reordered(Schema(convex_set.columns).order(columns))
    reordered.columns = tuple(columns)
    return reordered
