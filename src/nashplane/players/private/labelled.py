"""A labelled table, served so that a row's label is as private as its other cells.

Every row stays in the store and goes through the same arithmetic, and those of other classes
count for nothing. So the store's length, its checks and its work do not depend on the labels.
"""

from typing import Any

from nashplane.arrays import Floats, Indices
from nashplane.rows.memory import Rows


class LabelledRows(Rows):
    """A whole table. `codes` are the rows' positions among the served labels, or -1."""

    def __init__(self, matrix: Any, codes: Indices) -> None:
        super().__init__(matrix)
        self.codes = codes

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return LabelledRows, (self.matrix, self.codes)


def class_weights(rows: Rows, code: int) -> Floats:
    """Each row's weight in one class."""
    return rows.weights * (rows.codes == code) if isinstance(rows, LabelledRows) else rows.weights
