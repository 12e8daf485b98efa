"""A table of any format, as its column names and a stream of blocks of rows."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from nashplane.arrays import Indices
from nashplane.errors import InputError
from nashplane.tables.cells import POINT, Cell, Notation, cell_text
from nashplane.tables.options import MAX_BLANK_ROWS

#: About how many cells a block holds.
BLOCK_CELLS = 1 << 20
#: A dense array or a CSR matrix.
Matrix = Any


def error_at(message: str, row: int) -> InputError:
    """An error whose row is a note: the holder's own terminal shows it, and no peer gets it."""
    error = InputError(message)
    error.add_note(f"row {row}")
    return error


class Report(Protocol):
    """Takes a fault, the numbers of any rows that have it, and some of their cells."""

    def __call__(
        self, fault: str, rows: Indices | Sequence[int], cells: Sequence[str] = ()
    ) -> None: ...


def refuse(fault: str, rows: Indices | Sequence[int], cells: Sequence[str] = ()) -> None:
    """The `Report` that stops at the first fault. It quotes no cell, since a peer may see it."""
    raise error_at(fault, rows[0]) if len(rows) else InputError(fault)


def check_blank_rows(count: int, row: int, private: bool) -> None:
    """Refuse `count` rows in a row that hold no data, if they are too many."""
    if count and private:
        raise error_at(
            "a private table has a row of data on every line, since its number of rows is "
            "public: remove blank rows and comments, or pass those at the top with --skip-rows",
            row,
        )
    if count > MAX_BLANK_ROWS:
        raise error_at(f"it has more blank rows together than the limit of {MAX_BLANK_ROWS:,}", row)


class Block(Protocol):
    """Consecutive rows of a table. `rows` has the number of each in its file, from 1."""

    @property
    def rows(self) -> Indices: ...

    def numbers(self, indices: Sequence[int]) -> Matrix:
        """These columns as floats, with NaN for every cell that is no number."""

    def texts(self, index: int, rows: Indices | None = None) -> tuple[Indices, list[str]]:
        """A column as each row's position in a list of trimmed texts, and that list.

        `rows` chooses some rows by their positions in the block.
        """


Blocks = Callable[[Sequence[int], Sequence[int]], Iterator[Block]]


@dataclass(frozen=True)
class Metadata:
    """What a file itself says about its columns, by their indices. No row decides any of it."""

    #: A data frame's index, with or without a name.
    index: frozenset[int] = frozenset()
    #: Dates, times and durations. Their texts are in ISO 8601.
    dates: frozenset[int] = frozenset()
    #: Columns declared as categories, even if their values look like numbers.
    categorical: frozenset[int] = frozenset()
    #: The column that the file suggests as the label. --label overrides it.
    output: int | None = None


@dataclass(frozen=True)
class Table:
    """An open table. Without a header it is not `named`, and its `names` are "1", "2", ...

    `text` lists the columns that start with text, and `label` is a column that the format itself
    marks as the class. `blocks(numbers, texts)` serves at least those columns in those ways.
    `sample(index)` is `Block.texts` for the first rows.
    """

    names: Sequence[str]
    named: bool
    blocks: Blocks
    sample: Callable[[int], tuple[Indices, list[str]]]
    text: frozenset[int] = frozenset()
    label: int | None = None
    metadata: Metadata = Metadata()


def distinct(cells: Iterable[Cell]) -> tuple[Indices, list[str]]:
    """`Block.texts` for plain cells."""
    seen: dict[Cell, int] = {}
    codes = np.array([seen.setdefault(cell, len(seen)) for cell in cells], np.int64)
    return codes, [cell_text(cell) for cell in seen]


@dataclass(frozen=True)
class CellBlock:
    """Cells as Python objects: slow, but it reads whatever people type."""

    rows: Indices
    cells: NDArray[np.object_]
    notation: Notation = POINT

    def numbers(self, indices: Sequence[int]) -> Matrix:
        cells = self.cells[:, indices]
        typed = "".join([cell for cell in cells.ravel().tolist() if isinstance(cell, str)])
        # Python's own floats are quick, but they take 2020_01 for a number.
        if self.notation.decimal == "." and "_" not in typed:
            with suppress(ValueError):
                return cells.astype(np.float64, order="C")
            with suppress(ValueError):
                is_gap = (cells == "") | (cells == "NA") | (cells == "?")
                return np.where(is_gap, "nan", cells).astype(np.float64, order="C")
        values = [list(map(self.notation.parse, row, indices)) for row in cells.tolist()]
        return np.array(values, np.float64).reshape(cells.shape)

    def texts(self, index: int, rows: Indices | None = None) -> tuple[Indices, list[str]]:
        return distinct(self.cells[slice(None) if rows is None else rows, index].tolist())


@dataclass(frozen=True)
class MatrixBlock:
    """A dense or sparse matrix. Its `labels`, if any, are one more column."""

    rows: Indices
    matrix: Matrix
    labels: NDArray[Any] | None = None

    def numbers(self, indices: Sequence[int]) -> Matrix:
        whole = list(indices) == list(range(self.matrix.shape[1]))
        chosen = self.matrix if whole else self.matrix[:, indices]
        return chosen if chosen.dtype == np.float32 else chosen.astype(np.float64, copy=False)

    def texts(self, index: int, rows: Indices | None = None) -> tuple[Indices, list[str]]:
        chosen = slice(None) if rows is None else rows
        if self.labels is not None and index == self.matrix.shape[1]:
            return distinct(self.labels[chosen].tolist())
        column = dense(self.matrix[:, [index]])[chosen, 0]
        return distinct("nan" if math.isnan(cell) else cell for cell in column.tolist())


def dense(matrix: Matrix) -> NDArray[Any]:
    """A matrix as an array."""
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
