"""Which rows can enter or leave the tail when the normal moves a little.

In the survey's column scale, a move of the normal and the threshold by a distance r changes a row's
score less the threshold by at most r times the row's length. So a row whose key, |score -
threshold| / length, exceeds r stays on its side, and need not be read.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from nashplane.arrays import Floats, Indices
from nashplane.compiled import compiled

# Keys fall in bins by their float32 exponent and first two bits, so by factors of about 1.19.
BIN_SHIFT = 21
BIN_FLOORS = (np.arange(1020, dtype=np.uint32) << BIN_SHIFT).view(np.float32).astype(np.float64)
LEAST_RADIUS = 1e-9


@dataclass(frozen=True)
class Screen:
    """The rows nearest the threshold of `normal`, nearest first.

    The first `ends[i]` of them are all the rows with a key below BIN_FLOORS[i]. `inside` marks those
    strictly in the tail. `inside_sum` and `inside_weight` count every such row, listed here or not.
    """

    normal: Floats
    threshold: float
    k: float
    index: Indices
    weights: Floats
    inside: NDArray[np.bool_]
    ends: Indices
    inside_sum: Floats
    inside_weight: float

    def bins(self, radii: Floats, least_rows: int = 0) -> Indices:
        """For each radius, the first bin that covers it and at least `least_rows` rows."""
        bins = BIN_FLOORS[:-1].searchsorted(np.maximum(radii, LEAST_RADIUS))
        return np.maximum(bins, self.ends[:-1].searchsorted(least_rows))


@compiled
def sort_by_key(
    scores: Floats, lengths: NDArray[np.float32], threshold: float, most: int
) -> tuple[Indices, Indices]:
    """The places of at most `most` rows in order of their bins, and where each bin starts."""
    keys = np.empty(len(scores), np.float32)
    for place in range(len(scores)):
        keys[place] = min(abs(scores[place] - threshold) / lengths[place], 1e30)
    bits, ends = keys.view(np.uint32), np.zeros(len(BIN_FLOORS), np.int64)
    for place in range(len(scores)):
        ends[(bits[place] >> BIN_SHIFT) + 1] += 1
    kept, cursors = 0, np.zeros(len(ends), np.int64)
    for bin in range(1, len(ends)):
        ends[bin] += ends[bin - 1]
        cursors[bin] = ends[bin]
        kept = bin if ends[bin] <= most else kept
    places = np.empty(ends[kept], np.int64)
    for place in range(len(scores)):
        bin = bits[place] >> BIN_SHIFT
        if bin < kept:
            places[cursors[bin]] = place
            cursors[bin] += 1
    return places, ends
