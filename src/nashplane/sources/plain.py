"""A holder's data, seen in whichever column order a request names."""

from typing import Protocol

from nashplane.columns.dataframes import is_shuffled_numbering
from nashplane.columns.schema import Named, Schema
from nashplane.errors import InputError
from nashplane.protocol.game import Category
from nashplane.sets.base import ConvexSet


class Source(Named, Protocol):
    """A set with named coordinates. A table with text columns is one; so is any plain set."""

    def select(self, columns: tuple[str, ...]) -> ConvexSet:
        """The set in these coordinates, or in its own for ()."""


class PlainSource:
    """A set whose coordinates can only be reordered."""

    categories: tuple[Category, ...] = ()

    def __init__(self, convex_set: ConvexSet) -> None:
        self._set, self.columns = convex_set, convex_set.columns
        if len(set(self.columns)) < len(self.columns):
            raise InputError("two columns have the same name, so they cannot be matched by name")

    def select(self, columns: tuple[str, ...]) -> ConvexSet:
        own = self.columns or self._set.labels
        if columns in ((), own) or (not own and is_shuffled_numbering(columns)):
            return self._set
        return self._set.reordered(Schema(own).order(columns))
