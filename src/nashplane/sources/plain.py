"""A holder's data, seen in whichever column order a request names."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from nashplane.columns.dataframes import is_shuffled_numbering
from nashplane.columns.names import listed, unmatched
from nashplane.columns.schema import Named, Schema
from nashplane.errors import InputError, RefusedError
from nashplane.protocol.game import Category
from nashplane.rows.memory import Rows
from nashplane.sets.base import ConvexSet
from nashplane.sets.hull import Hull


class Source(Named, Protocol):
    """A set with named coordinates. A table with text columns is one; so is any plain set."""

    #: Whether some cells are empty. They are NaN in the set, until a view fills them.
    has_gaps: bool
    #: How many rows were left out for having no label, and the text of any study's schema.
    unlabelled: int
    study: str
    #: The columns that were taken for identifiers or dates.
    left_out: tuple[str, ...]
    #: As in a `Description`.
    places: tuple[int, ...]

    def select(self, columns: tuple[str, ...]) -> ConvexSet:
        """The set in these coordinates, or in its own for ()."""

    def without(self, inputs: tuple[str, ...]) -> "Source":
        """The source that lacks these of its columns."""


def remaining(schema: Schema, inputs: Sequence[str]) -> Schema:
    """A holder's schema without some of its inputs, which a request names."""
    if unknown := unmatched(inputs, schema.inputs)[0]:
        raise InputError(f"this player has no column {listed(unknown)} to leave out")
    if not (left := schema.without(inputs)).columns:
        raise InputError("the request leaves out all of this player's columns")
    return left


class PlainSource:
    """A set whose coordinates can be reordered and, if it is a hull, left out."""

    categories: tuple[Category, ...] = ()
    left_out: tuple[str, ...] = ()
    places: tuple[int, ...] = ()
    has_gaps, unlabelled, study = False, 0, ""

    def __init__(self, convex_set: ConvexSet) -> None:
        self._set, self.columns = convex_set, convex_set.columns
        if len(set(self.columns)) < len(self.columns):
            raise InputError("two columns have the same name, so they cannot be matched by name")

    def select(self, columns: tuple[str, ...]) -> ConvexSet:
        own = self.columns or self._set.labels
        if columns in ((), own) or (not own and is_shuffled_numbering(columns)):
            return self._set
        return self._set.reordered(Schema(own).order(columns))

    def without(self, inputs: tuple[str, ...]) -> "PlainSource":
        own = self._set
        if not (isinstance(own, Hull) and isinstance(own.rows, Rows) and own.uncertainty is None):
            raise RefusedError("columns can be left out only of a table, or of plain rows")
        schema = Schema(self.columns)
        left = remaining(schema, inputs).columns
        hull = Hull(own.rows.reordered(np.flatnonzero(np.isin(schema.columns, left))), own.cap)
        hull.columns = left
        return PlainSource(hull)
