"""The curvature of a reduced hull, estimated from the rows around its k-th score."""

from typing import TYPE_CHECKING

import numpy as np

from nashplane.arrays import Floats, Indices
from nashplane.compiled import compiled
from nashplane.rows.access import Matrix, add
from nashplane.rows.selection import select

if TYPE_CHECKING:
    from nashplane.rows.memory import Rows


@compiled
def _fill_band(
    matrix: Matrix,
    index: Indices,
    weights: Floats,
    center: Floats,
    scores: Floats,
    threshold: float,
    k: float,
    block: Floats,
) -> int:
    """Fill `block` with rows whose scatter is the curvature, and return how many there are."""
    distances, ones = np.empty(len(scores)), np.empty(len(scores))
    for i in range(len(scores)):
        distances[i], ones[i] = abs(scores[i] - threshold), 1.0
    reach = select(distances, ones, float(min(len(block), len(scores))))[0]
    mean, masses = np.zeros(len(center)), ones
    count, low, high, weight = 0, threshold, threshold, 0.0
    for i in range(len(scores)):
        if distances[i] <= reach and count < len(block):
            low, high = min(low, scores[i]), max(high, scores[i])
            add(matrix, index[i], center, 1.0, block[count])
            add(matrix, index[i], center, weights[i], mean)
            masses[count], weight, count = weights[i], weight + weights[i], count + 1
    if not high > low:
        return 0
    for column in range(len(mean)):
        mean[column] /= weight
    for i in range(count):
        row, factor = block[i], np.sqrt(masses[i] / (k * (high - low)))
        for column in range(len(mean)):
            row[column] = (row[column] - mean[column]) * factor
    return count


def band_curvature(
    rows: "Rows",
    index: Indices,
    weights: Floats,
    scores: Floats,
    threshold: float,
    size: int,
    k: float,
) -> Floats | None:
    """The scatter of the `size` rows nearest the threshold, over k times their width in score."""
    block = np.zeros((size, rows.dimension))
    block = block[: _fill_band(rows.raw, index, weights, rows.center, scores, threshold, k, block)]
    with np.errstate(over="ignore", invalid="ignore"):
        return block.T @ block if len(block) else None
