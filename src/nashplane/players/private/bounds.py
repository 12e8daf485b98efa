"""What a private holder publishes about its columns: their names, ranges and categories."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike

import numpy as np
from numpy.typing import ArrayLike

from nashplane.arrays import Floats, Indices, finite_array
from nashplane.columns.names import find_names, listed
from nashplane.columns.schema import ABSENT, Schema, coordinate
from nashplane.errors import InputError
from nashplane.protocol.game import Category
from nashplane.protocol.private import MAX_PRIVATE_DIMENSION
from nashplane.tables.formats import read_cells

LARGEST_BOUND = 1e150
NO_BOUNDS = (
    "private play needs bounds: a low and a high for each column, known without looking at the "
    "rows. Bounds read from the rows would disclose them"
)


@dataclass(frozen=True, eq=False)
class Bounds:
    """A public range for each coordinate. Values outside it are clamped.

    `indices` says where each coordinate is in the stored rows, with -1 for one that is always zero;
    None stands for their own order.
    """

    low: Floats
    high: Floats
    columns: tuple[str, ...] = ()
    categories: tuple[Category, ...] = ()
    indices: Indices | None = None

    @property
    def dimension(self) -> int:
        return len(self.low)

    @cached_property
    def schema(self) -> Schema:
        return Schema.of(self)

    @classmethod
    def of(
        cls,
        low: ArrayLike,
        high: ArrayLike,
        dimension: int,
        columns: Sequence[str] = (),
        categories: Sequence[Category] = (),
    ) -> "Bounds":
        """Checked bounds, from one number or one for each column."""
        _check_dimension(dimension)
        ends = [finite_array(end, "the bounds", 0, 1) for end in (low, high)]
        if any(end.shape not in ((), (dimension,)) for end in ends):
            raise InputError(
                f"the bounds must be two numbers, or two vectors of length {dimension}"
            )
        lows, highs = (np.broadcast_to(end, dimension).copy() for end in ends)
        wrong = ~((lows >= -LARGEST_BOUND) & (lows <= highs) & (highs <= LARGEST_BOUND))
        if wrong.any():
            names = [columns[i] if columns else str(i + 1) for i in range(dimension) if wrong[i]]
            raise InputError(
                f"the bounds of column {listed(names)} must have low <= high, "
                f"within {LARGEST_BOUND:g} of zero"
            )
        if len(set(columns)) < len(columns):
            raise InputError("the bounds name a column or a category twice")
        return cls(lows, highs, tuple(columns), tuple(categories))

    @classmethod
    def unbounded(cls, dimension: int) -> "Bounds":
        """Bounds that clamp nothing."""
        return cls(np.full(dimension, -np.inf), np.full(dimension, np.inf))

    def arranged(self, columns: tuple[str, ...]) -> "Bounds":
        """The same in a request's coordinates, which may include another site's categories."""
        if columns in ((), self.columns):
            return self
        _check_dimension(len(columns))
        found, _, unknown = self.schema.align(columns)
        if unknown:
            raise InputError(f"this holder's bounds have no column {listed(unknown)}")
        indices = np.full(len(columns), ABSENT)
        indices[found[found != ABSENT]] = np.flatnonzero(found != ABSENT)
        low, high = np.append(self.low, 0.0)[indices], np.append(self.high, 1.0)[indices]
        return replace(self, low=low, high=high, columns=columns, indices=indices)


def _check_dimension(dimension: int) -> None:
    if dimension > MAX_PRIVATE_DIMENSION:
        raise InputError(
            f"a private holder serves at most {MAX_PRIVATE_DIMENSION:,} columns, not {dimension:,}"
        )


def read_bounds(
    path: str | PathLike[str] | None, label: str | None = None
) -> tuple[tuple[str, ...], Bounds, tuple[str, ...]]:
    """The table's columns, the bounds that a file gives them, and the categories of its `label`.

    Its own columns are `column`, `low`, `high` and, for text, `categories` joined by `|`.
    """
    if path is None:
        raise InputError(f"{NO_BOUNDS}. Give --bounds FILE, a table of column,low,high")
    names: list[str] = []
    categories: list[Category] = []
    ranges: list[tuple[str, float, float]] = []
    labels: tuple[str, ...] = ()
    for row in read_cells(path):
        if not row.get("column"):
            raise InputError(f"{path}: each row needs a name, under the header column,low,high")
        name, ends = row["column"], (row.get("low", ""), row.get("high", ""))
        values = tuple(filter(None, map(str.strip, row.get("categories", "").split("|"))))
        if label is not None and find_names([label], [name]) == [0]:
            labels = values
            continue
        names.append(name)
        if values and not any(ends):
            categories.append(Category(name, values))
            ranges += [(coordinate(name, value), 0.0, 1.0) for value in values]
        elif values:
            raise InputError(f"{path}: give {name!r} a low and a high or categories, not both")
        else:
            ranges.append((name, *_numbers(ends, f"{path}: column {name!r}")))
    if not names:
        raise InputError(f"{path} bounds no columns; it needs the header column,low,high and rows")
    columns, low, high = zip(*ranges, strict=True)
    return tuple(names), Bounds.of(low, high, len(columns), columns, categories), labels


def _numbers(ends: tuple[str, str], place: str) -> tuple[float, float]:
    with suppress(ValueError):
        low, high = map(float, ends)
        if np.isfinite([low, high]).all():
            return low, high
    raise InputError(
        f"{place} needs numbers under low and high, or categories such as a|b, "
        f"but has {ends[0]!r} and {ends[1]!r}"
    )
