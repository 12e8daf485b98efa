"""One class of a labelled table, served so that a row's label is as private as its other cells.

Every row stays in the store and goes through the same arithmetic, and those of other classes
count for nothing. So the store's length, its checks and its work do not depend on the labels.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nashplane.arrays import Floats
from nashplane.rows.memory import Rows


class LabelledRows(Rows):
    """A whole table, of which the rows marked in `members` are the class."""

    def __init__(self, matrix: Any, members: NDArray[np.bool_]) -> None:
        super().__init__(matrix)
        self.members = members

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return LabelledRows, (self.matrix, self.members)


def class_weights(rows: Rows) -> Floats:
    """Each row's weight in the class."""
    return rows.weights * rows.members if isinstance(rows, LabelledRows) else rows.weights
