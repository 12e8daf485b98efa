"""Which rows can enter or leave the tail when the normal moves a little.

In the survey's column scale, a move of the normal and the threshold by a distance r changes a row's
score less the threshold by at most r times the row's length. So a row whose key, |score -
threshold| / length, exceeds r stays on its side, and need not be read.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nashplane.arrays import Floats, Indices
from nashplane.compiled import compiled_leaf

# Keys fall in bins by their float32 exponent and first two bits, so by factors of about 1.19.
BIN_SHIFT = 21
BIN_FLOORS = (np.arange(1020, dtype=np.uint32) << BIN_SHIFT).view(np.float32).astype(np.float64)
# Rounding in the scores stays far below this radius.
LEAST_RADIUS = 1e-9
# A screen is tried this much wider than the move of the normal, since the threshold moves too.
RADIUS_ALLOWANCE = 1.25


class Reference(NamedTuple):
    """Some rows, with those marked that lie strictly in the tail of an earlier normal.

    `total` and `weight` count every row in that tail, whether listed here or not.
    """

    listed: Indices
    weights: Floats
    inside: NDArray[np.bool_]
    total: Floats
    weight: float


class Screen(NamedTuple):
    """The rows nearest the threshold of `normal`, which has length 1 in the survey's scale.

    They are sorted so that the first `starts[i]` are all those with a key below BIN_FLOORS[i].
    """

    normal: Floats
    threshold: float
    k: float
    starts: Indices
    rows: Reference


def sort_by_key(
    scores: Floats, lengths: NDArray[np.float32], threshold: float, most: int
) -> tuple[Indices, Indices]:
    """The positions of at most `most` rows in order of their bins, and where each bin starts."""
    keys, starts = np.empty(len(scores), np.float32), np.zeros((2, len(BIN_FLOORS)), np.int64)
    positions = np.empty(most, np.int64)
    count = _counting_sort(
        scores, lengths, threshold, keys, keys.view(np.uint32), starts, positions
    )
    return positions[:count], starts[0]


@compiled_leaf
def _counting_sort(
    scores: Floats,
    lengths: NDArray[np.float32],
    threshold: float,
    keys: NDArray[np.float32],
    bits: NDArray[np.uint32],
    starts: Indices,
    positions: Indices,
) -> int:
    for i in range(len(scores)):
        keys[i] = min(abs(scores[i] - threshold) / lengths[i], 1e30)
    for i in range(len(scores)):
        starts[0, min((bits[i] >> BIN_SHIFT) + 1, starts.shape[1] - 1)] += 1
    kept = 0
    for bin in range(1, starts.shape[1]):
        starts[1, bin] = starts[0, bin] = starts[0, bin] + starts[0, bin - 1]
        kept = bin if starts[0, bin] <= len(positions) else kept
    for i in range(len(scores)):
        bin = bits[i] >> BIN_SHIFT
        if bin < kept:
            positions[starts[1, bin]] = i
            starts[1, bin] += 1
    return starts[0, kept]


@compiled_leaf
def plan(
    normals: Floats,
    scale: Floats,
    least_length: float,
    pivot: Floats,
    threshold: float,
    starts: Indices,
    least_rows: int,
    ends: Indices,
    windows: Floats,
) -> None:
    """For each normal, how many rows of a screen at `pivot` it needs.

    That holds as long as its threshold falls in the window that comes with it.
    """
    for normal in range(len(normals)):
        length = pivot_length = across = 0.0
        for column in range(len(scale)):
            length += (normals[normal, column] * scale[column]) ** 2
            pivot_length += (pivot[column] * scale[column]) ** 2
        length, pivot_length = np.sqrt(length), np.sqrt(pivot_length)
        for column in range(len(scale)):
            move = normals[normal, column] / length - pivot[column] / pivot_length
            across += (move * scale[column]) ** 2
        radius = max(RADIUS_ALLOWANCE * np.sqrt(across), LEAST_RADIUS)
        low, high = 0, len(starts) - 1
        while low < high:
            middle = (low + high) // 2
            if BIN_FLOORS[middle] >= radius and starts[middle] >= least_rows:
                high = middle
            else:
                low = middle + 1
        drift = least_length * np.sqrt((BIN_FLOORS[low] * (1 - 1e-6)) ** 2 - across)
        ends[normal] = starts[low]
        windows[normal, 0] = (threshold - drift) * length
        windows[normal, 1] = (threshold + drift) * length
