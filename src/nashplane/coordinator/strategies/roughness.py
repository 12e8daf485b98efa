"""How rough the interior-point method's matrix may be. An error only slows the method down."""

from collections.abc import Callable

import numpy as np

from nashplane.arrays import Floats
from nashplane.protocol.interior import SINGLE_ACCURACY

# The entries may be off by this share of the last matrix's least pivot, and by ever less once the
# gap has fallen to this share of a cold start's.
ROUGH_MATRIX, ROUGH_UNTIL = 1e-3, 1e-4
# In fewer columns than this, the matrix costs less than reading the rows does.
POOLED_FROM = 150
# Pooling starts at its most, and is then steered toward steps that miss by this share.
MOST_POOLING, WANTED_ERROR = 0.5, 0.04
TIGHTER, LOOSER = 0.5, 1.25
# It ends where the objective falls to this share of the first gap: the hulls are about to meet.
MEETING = 1e-9


class Roughness:
    """Gives the fields `accuracy` and `pooling` of each iteration's questions."""

    def __init__(self, size: int, cold_gap: float) -> None:
        self._cold_gap, self._pooling = cold_gap, MOST_POOLING * (size >= POOLED_FROM)
        self._expected: Floats | None = None

    def first(self, gap: float) -> dict[str, float]:
        return {"accuracy": SINGLE_ACCURACY * (gap >= self._cold_gap), "pooling": self._pooling}

    def next(self, gap: float, size: float, pivot: float) -> dict[str, float]:
        self._pooling *= not 0 < size < MEETING * self._cold_gap
        accuracy = ROUGH_MATRIX * pivot * min(gap / self._cold_gap / ROUGH_UNTIL, 1)
        return {"accuracy": accuracy, "pooling": self._pooling}

    def expect(self, difference: Floats, stride: float) -> None:
        """Note where a step should lead, and its squared length in the matrix's norm."""
        self._expected, self._stride = difference, stride

    def review(self, difference: Floats, solve: Callable[[Floats], Floats]) -> None:
        """See how far the last step missed. Rows with rare values can make that large."""
        if self._pooling and self._expected is not None:
            missed = difference - self._expected
            error = np.sqrt(abs(missed @ solve(missed)) / self._stride)
            change = np.clip(np.nan_to_num(np.sqrt(WANTED_ERROR / error)), TIGHTER, LOOSER)
            self._pooling = min(self._pooling * float(change), MOST_POOLING)
