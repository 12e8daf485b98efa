"""The interior-point method's one question, and its answer, which adds up over sites.

A holder gives each row a multiplier between 0 and 1: its share of the tail. The multipliers are a
function of the question alone, which lists every step so far, so a holder may restart at any time.
"""

from dataclasses import dataclass

import numpy as np

from nashplane.arrays import Floats

# No dense matrix is formed or sent with a side longer than this: 4,096 columns and a few more.
MAX_SIDE = 4200
# Nor does a sparse matrix have more entries than a dense triangle of that side.
MAX_ENTRIES = MAX_SIDE * (MAX_SIDE + 1) // 2
MAX_ITERATIONS = 100
# Sparse rows that store a larger share of their entries are multiplied faster as dense blocks.
DENSE_SHARE = 0.15
# A matrix that may be off by this share is summed in float32, at twice the speed.
SINGLE_ACCURACY = 1e-6


@dataclass(frozen=True, eq=False)
class Newton:
    """Follow these steps from the start, and send what the coordinator needs for the next one.

    A row x counts as y = ((x - center) * stretch, -1), and a plane (w, t) scores it <y, (w, t)>.
    Each multiplier starts where its slacks differ by its score in `plane`, and its product with
    each of them is `barrier`.

    An iteration adds two rows to `directions`, the predictor's and the corrector's change of the
    plane; one entry to `targets`, the product that the corrector aims at; and one to `lengths`,
    the share of the corrector that is taken.

    The matrix's entries may be off by about the share `accuracy`. Rows with a small D may share
    their mean D, if that changes their own part of the matrix by about the share `pooling`.
    """

    center: Floats
    stretch: Floats
    plane: Floats
    barrier: float
    directions: Floats
    targets: Floats
    lengths: Floats
    accuracy: float = 0.0
    pooling: float = 0.0

    @property
    def stage(self) -> int:
        """How many directions await their step: none, the predictor, or the corrector too."""
        return len(self.directions) - 2 * len(self.lengths)


@dataclass(frozen=True, eq=False)
class NewtonSums:
    """Weighted sums over the rows. D is how fast a row's multiplier falls as its score rises.

    At stage 0, `sums` are of y times the multiplier, times its change if the plane stays, and
    times D; `gap` holds the sum of the products of multipliers and slacks; and `matrix` is the
    upper triangle of the sum of D y y' without the last row and column. It is packed by rows, or
    else sparse: `positions` then gives row * d + column for each entry, and repeats add up.

    At stage 1, `sums` are of y times the change for each unit of the target, and times the
    second-order correction; and `gap` is a quadratic in the predictor's length, constant first.
    At stages 1 and 2, `longest` is the share of the direction that keeps everything positive.
    At any stage it is 0 if the holder cannot go on, and nothing else is then sent.
    """

    sums: Floats | None = None
    gap: Floats | None = None
    longest: float = 1.0
    matrix: Floats | None = None
    positions: Floats | None = None

    def __add__(self, other: "NewtonSums") -> "NewtonSums":
        if self.sums is None or other.sums is None or self.gap is None or other.gap is None:
            return NewtonSums(longest=min(self.longest, other.longest))
        parts = self.sums + other.sums, self.gap + other.gap, min(self.longest, other.longest)
        if self.matrix is None or other.matrix is None:
            return NewtonSums(*parts)
        if self.positions is None or other.positions is None:
            return NewtonSums(*parts, self.packed() + other.packed())
        matrix, positions = np.r_[self.matrix, other.matrix], np.r_[self.positions, other.positions]
        return NewtonSums(*parts, matrix, positions)

    def packed(self) -> Floats:
        """The matrix's upper triangle, row after row."""
        assert self.matrix is not None and self.sums is not None  # noqa: PT018
        if self.positions is None:
            return self.matrix
        size, flat = self.sums.shape[1] - 1, self.positions.astype(np.int64)
        rows = flat // size
        slots = flat - rows * (rows + 1) // 2
        return np.bincount(slots, self.matrix, size * (size + 1) // 2).astype(float, copy=False)
