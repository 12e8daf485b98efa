"""From a table's numbers and category codes to rows in the coordinates that all sites share."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nashplane.arrays import NOT_FINITE, Floats, Indices, real_array, refuse_missing
from nashplane.columns.dataframes import column_names
from nashplane.columns.limits import MAX_COLUMNS
from nashplane.columns.names import listed, require_names
from nashplane.columns.schema import ABSENT, Schema
from nashplane.columns.study import Column, StudySchema
from nashplane.errors import InputError
from nashplane.tables.blocks import Block, CellBlock, Matrix, MatrixBlock, Table
from nashplane.tables.categories import GAP
from nashplane.tables.gaps import filled, with_gaps
from nashplane.tables.options import TableOptions
from nashplane.tables.reading import Reading
from nashplane.tables.roles import roles_of

# Rows are kept sparse where at most this share of their coordinates can be other than zero.
SPARSE_SHARE = 0.25


@dataclass(frozen=True)
class Placement:
    """Where a table's numeric columns and each category of its text columns go.

    `spans` has all the coordinates of each text column, with other sites' categories. A column that
    has only gaps here and text elsewhere is `ABSENT` among the `numeric`, and its span is `blank`.
    """

    numeric: Indices
    categories: tuple[Indices, ...]
    width: int
    spans: tuple[Indices, ...]
    blank: Indices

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
        text = [name for name in schema.inputs if name in schema.text]
        sizes = [len(schema.text[name]) for name in text]
        groups = np.split(indices[schema.is_category], np.cumsum(sizes, dtype=np.int64))[:-1]
        others = schema.others(columns, indices) if schema.categories else {}
        spans = [np.append(own, others.pop(name)) for name, own in zip(text, groups, strict=True)]
        blank = np.concatenate([indices[:0], *others.values()])
        return cls(indices[~schema.is_category], tuple(groups), len(columns), tuple(spans), blank)

    def rows(self, numbers: Matrix, codes: Indices, fill: Floats | None = None) -> Matrix:
        """The rows in the shared coordinates. They are `numbers` itself where that already fits.

        A gap takes its coordinates' `fill`, or else is NaN in all the coordinates of its column.
        """
        matrix = self._placed(numbers, codes)
        gaps = [
            (np.flatnonzero(own == GAP), span)
            for own, span in zip(codes.T, self.spans, strict=True)
        ]
        gaps += [(np.arange(len(codes)), self.blank)] if len(self.blank) else []
        if places := [
            (np.repeat(rows, len(span)), np.tile(span, len(rows)))
            for rows, span in gaps
            if len(rows)
        ]:
            matrix = with_gaps(matrix, *np.hstack(places))
        return matrix if fill is None else filled(matrix, fill)

    def _placed(self, numbers: Matrix, codes: Indices) -> Matrix:
        numeric = self.numeric
        if len(self.blank):
            numbers, numeric = numbers[:, numeric != ABSENT], numeric[numeric != ABSENT]
        count, stored = numbers.shape
        if stored == self.width:
            is_in_order = (np.diff(numeric) > 0).all()
            return numbers if is_in_order else _reordered(numbers, np.argsort(numeric))
        ones = np.empty_like(codes)
        for column, indices in enumerate(self.categories):
            ones[:, column] = indices[codes[:, column].clip(0)]
        # A gap or an unseen value writes 0 to some category of its own column.
        seen = codes >= 0
        if isinstance(numbers, np.ndarray) and stored + ones.shape[1] > SPARSE_SHARE * self.width:
            matrix = np.zeros((count, self.width), numbers.dtype)
            matrix[:, numeric] = numbers
            np.put_along_axis(matrix, ones, seen, axis=1)
            return matrix
        from scipy import sparse  # Imported here for start-up time.

        given, shape = sparse.csr_array(numbers), (count, self.width)
        spread = sparse.csr_array((given.data, numeric[given.indices], given.indptr), shape)
        starts = np.arange(count + 1) * ones.shape[1]
        return spread + sparse.csr_array((seen.ravel() * 1.0, ones.ravel(), starts), shape)


def _reordered(matrix: Matrix, order: Indices) -> Matrix:
    return matrix.take(order, axis=1) if isinstance(matrix, np.ndarray) else matrix[:, order]


def is_sparse(X: Any) -> bool:
    """Whether `X` is one of SciPy's sparse arrays or matrices."""
    from scipy import sparse  # Imported here for start-up time.

    return bool(sparse.issparse(X))


def encode(
    X: Any, schema: Schema, fill: Floats | None = None, study: StudySchema | None = None
) -> Matrix:
    """Finite rows from an array, a sparse matrix or a frame, whose columns are found by name.

    Gaps take the `fill`, and are refused without one. The `study` says how cells are written.
    """
    names = column_names(X, schema.inputs)
    if schema.columns and names:
        # A frame may have its text encoded already.
        own = Schema(schema.columns) if {*names} >= {*schema.columns} else schema
        if names != schema.columns or study or (fill is not None and not _is_plain(X)):
            X = _encode_frame(X, names, own, fill is not None, study)
    rows = X.tocsr() if is_sparse(X) else real_array(X, "the rows")
    if rows.ndim != 2:
        raise InputError(f"the rows must form a matrix, not an array of shape {rows.shape}")
    if study and not names and rows.shape[1] == len(schema.columns):
        # An array is in the coordinates already, so only the codes for gaps apply to it.
        coded = [Column(each.name, missing=each.missing) for each in study.features]
        block = MatrixBlock(np.arange(rows.shape[0]) + 1, rows)
        rows = _read(block, Schema(schema.columns), fill is not None, StudySchema(tuple(coded)))
    if fill is not None and rows.shape[1] == len(fill):
        rows = filled(rows, fill)
    values = real_array(rows.data, "the rows") if is_sparse(rows) else rows
    if not np.isfinite([values.min(initial=0), values.max(initial=0)]).all():
        raise InputError(f"the rows must be finite, but hold {NOT_FINITE}")
    return rows


def _is_plain(frame: Any) -> bool:
    """Whether a frame can mark a gap only with NaN."""
    return all(
        isinstance(kind, np.dtype) and kind.kind != "O" for kind in getattr(frame, "dtypes", ())
    )


@dataclass(frozen=True)
class _FrameBlock:
    """A frame's columns, each as floats or as objects with "" for a null."""

    rows: Indices
    columns: list[NDArray[Any]]

    def numbers(self, indices: Sequence[int]) -> Matrix:
        matrix = np.empty((len(self.rows), len(indices)))
        for column, index in zip(matrix.T, indices, strict=True):
            own = self.columns[index]
            column[:] = self._cells(index).numbers([0])[:, 0] if own.dtype == object else own
        return matrix

    def texts(self, index: int, rows: Indices | None = None) -> tuple[Indices, list[str]]:
        return self._cells(index).texts(0, rows)

    def _cells(self, index: int) -> CellBlock:
        return CellBlock(self.rows, self.columns[index].astype(object)[:, None])


def _encode_frame(
    frame: Any, names: Sequence[str], schema: Schema, keeps_gaps: bool, study: StudySchema | None
) -> Matrix:
    indices, counts = require_names(schema.inputs, names, "the rows have no column"), Counter(names)
    columns = []
    for name, index in zip(schema.inputs, indices, strict=True):
        if counts[names[index]] > 1:
            raise InputError(f"the rows have two columns named {names[index]!r}")
        column = frame[frame.columns[index]]
        if not keeps_gaps:
            refuse_missing(column, f"column {name!r}")
        if name not in schema.text and np.asarray(column).dtype.kind in "biuf":
            columns.append(real_array(np.asarray(column), name))
        elif name in schema.text or keeps_gaps or study:
            columns.append(np.array([_text(cell) for cell in column], object))
        else:
            columns.append(real_array(column, f"column {name!r}"))
    return _read(_FrameBlock(np.arange(len(frame)) + 1, columns), schema, keeps_gaps, study)


def _text(cell: object) -> str:
    """A cell of a frame. pandas writes its other nulls as the usual marks, such as <NA>."""
    return "" if cell is None or type(cell).__name__ == "NaTType" else str(cell)


def _read(block: Block, schema: Schema, keeps_gaps: bool, study: StudySchema | None) -> Matrix:
    """A block that has just the schema's inputs, by the same rules as a file."""
    table = Table(schema.inputs, True, lambda *_: iter([block]), block.texts)
    options = TableOptions(categories=schema.text, schema=study, label_is_optional=True)
    roles = roles_of(table, options, schema.inputs)
    for part in Reading(table, roles, keeps_gaps=keeps_gaps).parts():
        return Placement.of(schema).rows(part.numbers, part.codes)
    return np.empty((0, len(schema.columns)))
