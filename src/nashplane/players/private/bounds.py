"""What a private holder publishes about its columns: their names, ranges and categories."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike

import numpy as np
from numpy.typing import ArrayLike

from nashplane.arrays import Floats, Indices, finite_array
from nashplane.columns.names import find_names, listed
from nashplane.columns.schema import ABSENT, Schema
from nashplane.columns.study import StudySchema
from nashplane.errors import InputError
from nashplane.protocol.game import Category
from nashplane.protocol.private import MAX_PRIVATE_DIMENSION
from nashplane.sources.plain import remaining
from nashplane.tables.options import TableOptions
from nashplane.tables.schema_file import read_schema

LARGEST_BOUND = 1e150
NO_BOUNDS = (
    "private play needs bounds: a low and a high for each column, known without looking at the "
    "rows. Bounds read from the rows would disclose them"
)


@dataclass(frozen=True, eq=False)
class Bounds:
    """A public range for each coordinate. Values outside it are clamped.

    `indices` says where each coordinate is in the stored rows, with -1 for one that is always zero;
    None stands for their own order. A category that is `foreign` to this holder is zero too, except
    at a gap of its column, and its index is that of one of the column's own.
    """

    low: Floats
    high: Floats
    columns: tuple[str, ...] = ()
    categories: tuple[Category, ...] = ()
    indices: Indices | None = None
    foreign: Indices | None = None

    @property
    def dimension(self) -> int:
        return len(self.low)

    @property
    def middle(self) -> Floats:
        return (self.low + self.high) / 2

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

    def arranged(self, columns: tuple[str, ...], omit: Sequence[str] = ()) -> "Bounds":
        """The same in a request's coordinates, which may include another site's categories."""
        if not omit and columns in ((), self.columns):
            return self
        whole = self.schema.or_numbered(self.dimension)
        left = remaining(whole, omit)
        columns = columns or left.columns
        _check_dimension(len(columns))
        found, _, unknown = left.align(columns)
        if unknown:
            raise InputError(f"this holder's bounds have no column {listed(unknown)}")
        indices = np.full(len(columns), ABSENT)
        indices[found[found != ABSENT]] = np.array(find_names(left.columns, whole.columns))[
            found != ABSENT
        ]
        low, high = np.append(self.low, 0.0)[indices], np.append(self.high, 1.0)[indices]
        foreign = np.flatnonzero(indices == ABSENT)
        for name, places in left.others(columns, found).items():
            indices[places] = whole.origins.index(name)
        return Bounds(low, high, self.columns and columns, left.categories, indices, foreign)


def _check_dimension(dimension: int) -> None:
    if dimension > MAX_PRIVATE_DIMENSION:
        raise InputError(
            f"a private holder serves at most {MAX_PRIVATE_DIMENSION:,} columns, not {dimension:,}"
        )


def read_study(path: str | PathLike[str] | None, options: TableOptions) -> StudySchema:
    """The schema of a private holder: that of its `options`, or else the bounds file at `path`."""
    study = options.schema or (None if path is None else read_schema(path))
    if study is None:
        raise InputError(f"{NO_BOUNDS}. Give --schema FILE, a table of column,low,high")
    if study.is_draft:
        raise InputError(
            "the schema is a draft that was made from rows, and would disclose them. Set each low "
            "and high from what is known without the rows, check that the categories are public "
            "too, and then delete the column `draft`"
        )
    return study


def declared_bounds(study: StudySchema, names: Sequence[str]) -> Bounds:
    """The bounds that a schema gives these features."""
    stated = {each.name: each for each in study.columns}
    features = [stated[name] for name in names]
    numeric = [each for each in features if not each.categories]
    if lacking := [each.name for each in numeric if None in (each.low, each.high)]:
        raise InputError(
            f"column {listed(lacking)} needs numbers under low and high, or categories such as "
            f"a|b: {NO_BOUNDS}"
        )
    categories = [Category(each.name, each.categories) for each in features if each.categories]
    columns = Schema.from_inputs(names, categories).columns
    ranges = {each.name: (each.low, each.high) for each in numeric}
    low, high = np.array([ranges.get(name, (0, 1)) for name in columns]).T
    return Bounds.of(low, high, len(columns), columns, categories)
