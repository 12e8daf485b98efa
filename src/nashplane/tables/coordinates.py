"""From a table's numbers and category codes to rows in the coordinates that all sites share."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from nashplane.arrays import NOT_FINITE, Indices, real_array, refuse_missing
from nashplane.columns.dataframes import column_names
from nashplane.columns.limits import MAX_COLUMNS
from nashplane.columns.names import listed, require_names
from nashplane.columns.schema import Schema
from nashplane.errors import InputError
from nashplane.tables.blocks import CellBlock, Matrix
from nashplane.tables.categories import UNSEEN, Coder

# Rows are kept sparse where at most this share of their coordinates can be other than zero.
SPARSE_SHARE = 0.25


@dataclass(frozen=True)
class Placement:
    """Where a table's numeric columns and each category of its text columns go."""

    numeric: Indices
    categories: tuple[Indices, ...]
    width: int

    @classmethod
    def of(cls, schema: Schema, columns: Sequence[str] = ()) -> Self:
        """The placement in a request's coordinates, or in the schema's own for ()."""
        if len(columns) > MAX_COLUMNS:
            raise InputError(f"the request names more columns than the limit of {MAX_COLUMNS:,}")
        columns = columns or schema.columns
        indices, missing, unknown = schema.align(columns)
        if missing:
            raise InputError(f"the request lacks this player's columns {listed(missing)}")
        if unknown:
            raise InputError(f"this player has no column {listed(unknown)}")
        sizes = [len(schema.text[name]) for name in schema.inputs if name in schema.text]
        groups = np.split(indices[schema.is_category], np.cumsum(sizes, dtype=np.int64))[:-1]
        return cls(indices[~schema.is_category], tuple(groups), len(columns))

    def rows(self, numbers: Matrix, codes: Indices) -> Matrix:
        """The rows in the shared coordinates. They are `numbers` itself where that already fits."""
        count, stored = numbers.shape
        if stored == self.width:
            is_in_order = (np.diff(self.numeric) > 0).all()
            return numbers if is_in_order else _reordered(numbers, np.argsort(self.numeric))
        ones = np.empty_like(codes)
        for column, indices in enumerate(self.categories):
            ones[:, column] = indices[codes[:, column]]
        # An unseen value writes 0 to some category of its own column.
        seen = codes != UNSEEN
        if isinstance(numbers, np.ndarray) and stored + ones.shape[1] > SPARSE_SHARE * self.width:
            matrix = np.zeros((count, self.width), numbers.dtype)
            matrix[:, self.numeric] = numbers
            np.put_along_axis(matrix, ones, seen, axis=1)
            return matrix
        from scipy import sparse  # Imported here for start-up time.

        given, shape = sparse.csr_array(numbers), (count, self.width)
        spread = sparse.csr_array((given.data, self.numeric[given.indices], given.indptr), shape)
        starts = np.arange(count + 1) * ones.shape[1]
        return spread + sparse.csr_array((seen.ravel() * 1.0, ones.ravel(), starts), shape)


def _reordered(matrix: Matrix, order: Indices) -> Matrix:
    return matrix.take(order, axis=1) if isinstance(matrix, np.ndarray) else matrix[:, order]


def is_sparse(X: Any) -> bool:
    """Whether `X` is one of SciPy's sparse arrays or matrices."""
    from scipy import sparse  # Imported here for start-up time.

    return bool(sparse.issparse(X))


def encode(X: Any, schema: Schema) -> Matrix:
    """Finite rows from an array, a sparse matrix or a frame, whose columns are found by name."""
    names = column_names(X, schema.inputs)
    if schema.columns and names and names != schema.columns:
        # A frame may have its text encoded already.
        X = _encode_frame(
            X, names, Schema(schema.columns) if {*names} >= {*schema.columns} else schema
        )
    rows = X.tocsr() if is_sparse(X) else real_array(X, "the rows")
    if rows.ndim != 2:
        raise InputError(f"the rows must form a matrix, not an array of shape {rows.shape}")
    values = real_array(rows.data, "the rows") if is_sparse(rows) else rows
    if not np.isfinite([values.min(initial=0), values.max(initial=0)]).all():
        raise InputError(f"the rows must be finite, but hold {NOT_FINITE}")
    return rows


def _encode_frame(frame: Any, names: Sequence[str], schema: Schema) -> Matrix:
    indices, counts = require_names(schema.inputs, names, "the rows have no column"), Counter(names)
    numbers, codes, row_numbers = [], [], np.arange(len(frame)) + 1
    for name, index in zip(schema.inputs, indices, strict=True):
        if counts[names[index]] > 1:
            raise InputError(f"the rows have two columns named {names[index]!r}")
        column = frame[frame.columns[index]]
        if name in schema.text:
            refuse_missing(column, f"column {name!r}")
            cells = np.array([str(cell) for cell in column], object)[:, None]
            codes.append(Coder(name, schema.text[name]).codes(CellBlock(row_numbers, cells), 0))
        else:
            numbers.append(real_array(column, f"column {name!r}"))
    return Placement.of(schema).rows(
        np.array(numbers, np.float64).reshape(len(numbers), len(frame)).T,
        np.array(codes, np.int64).reshape(len(codes), len(frame)).T,
    )
