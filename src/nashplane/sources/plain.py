"""A holder's data, seen in whichever column order a request names."""

from typing import Protocol

import numpy as np

from nashplane.columns.dataframes import is_shuffled_numbering
from nashplane.columns.names import find_names
from nashplane.errors import InputError
from nashplane.protocol.game import Category
from nashplane.sets.base import ConvexSet


class Source(Protocol):
    """A set with named coordinates. A table with text columns is one; so is any plain set."""

    columns: tuple[str, ...]
    categories: tuple[Category, ...]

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
        places = find_names(columns, own)
        if len(places) != len(own) or set(places) != set(range(len(places))):
            raise InputError("the request names other columns than this player has")
        return self._set.reordered(np.array(places))
