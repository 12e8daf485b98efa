"""The curvature of a reduced hull, estimated from the rows around its k-th score."""

from typing import TYPE_CHECKING

import numpy as np

from nashplane.arrays import Floats, Indices

if TYPE_CHECKING:
    from nashplane.rows.memory import Rows


def band_size(dimension: int, k: float, count: int) -> int:
    """How many rows around the k-th score estimate the curvature."""
    return min(count, int(max(2 * dimension, min(max(8 * dimension, count / 100), k))))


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
    size = min(size, len(scores))
    band = np.abs(scores - threshold).argpartition(size - 1)[:size]
    scores, weights = scores[band], weights[band]
    width = scores.max() - scores.min()
    if not width > 0:
        return None
    block = rows.centered(index[band])
    block -= weights @ block / weights.sum()
    block *= np.sqrt(weights / (k * width))[:, None]
    return block.T @ block
