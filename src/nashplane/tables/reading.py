"""A table's rows, block by block, as checked numbers and category codes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from nashplane.arrays import Floats, Indices
from nashplane.tables.blocks import BLOCK_CELLS, Block, Matrix, Table, dense, error_at
from nashplane.tables.categories import Coder
from nashplane.tables.cells import is_missing, why_not_a_number
from nashplane.tables.roles import Roles


@dataclass(frozen=True)
class Part:
    """The features of a block: its numeric columns, and a column of codes for each text column."""

    block: Block
    numbers: Matrix
    codes: Indices


class Reading:
    """Reads the features of a table. Every cell that it passes on is a finite number."""

    def __init__(self, table: Table, roles: Roles, allow_unseen: bool = False) -> None:
        self.table, self.roles = table, roles
        self.coders = {
            index: Coder(name, roles.categories[index], allow_unseen)
            for index, name in roles.features.items()
            if index in roles.categories
        }

    def parts(self, numbers: Sequence[int] = (), texts: Sequence[int] = ()) -> Iterator[Part]:
        """Each block's features. Its `block` also serves the other `numbers` and `texts`."""
        numeric = self.roles.numeric
        for block in self.table.blocks([*numeric, *numbers], [*self.coders, *texts]):
            if len(block.rows):
                matrix = self.numbers(block, numeric)
                codes = np.empty((len(block.rows), len(self.coders)), np.int64)
                for column, (index, coder) in zip(codes.T, self.coders.items(), strict=True):
                    column[:] = coder.codes(block, index)
                yield Part(block, matrix, codes)

    def numbers(self, block: Block, indices: Sequence[int]) -> Matrix:
        """Columns of a block, refused at the first cell that is not a finite number."""
        matrix = block.numbers(indices)
        if (found := _first_gap(matrix)) is None:
            return matrix
        row, index = found[0], indices[found[1]]
        positions, texts = block.texts(index)
        cause = why_not_a_number(texts[positions[row]])
        if len(indices) > 1 and np.isnan(dense(matrix[[row]])).all():
            cells = (texts[positions[row]] for positions, texts in map(block.texts, indices))
            if not all(map(is_missing, cells)):
                cause = "has a row with no numbers at all: remove any units, notes or second header"
        raise error_at(f"column {self._name(index)!r} {cause}", block.rows[row])

    def sizes(self, block: Block, indices: Sequence[int]) -> Floats:
        """Columns of weights, radii or error bars, which must not be negative."""
        sizes = dense(self.numbers(block, indices)).astype(np.float64)
        for row, column in np.argwhere(sizes < 0)[:1]:
            name = self._name(indices[column])
            raise error_at(f"column {name!r} must not be negative", block.rows[row])
        return sizes

    def _name(self, index: int) -> str:
        return self.roles.features.get(index) or self.table.names[index]


def _first_gap(matrix: Matrix) -> tuple[int, int] | None:
    if not isinstance(matrix, np.ndarray):
        for entry in np.flatnonzero(~np.isfinite(matrix.data))[:1]:
            return int(np.searchsorted(matrix.indptr, entry, "right")) - 1, matrix.indices[entry]
        return None
    size = max(1, BLOCK_CELLS // max(1, matrix.shape[1]))
    for start in range(0, len(matrix), size):
        finite = np.isfinite(matrix[start : start + size])
        if not finite.all():
            row, column = np.argwhere(~finite)[0]
            return start + row, column
    return None
