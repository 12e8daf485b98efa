"""Extreme points of a reduced hull: the mean of the k rows with the least scores."""

from typing import TYPE_CHECKING

import numpy as np

from nashplane.arrays import Floats
from nashplane.protocol.game import Extremes
from nashplane.rows import access
from nashplane.rows.selection import tail_shares

if TYPE_CHECKING:
    from nashplane.rows.memory import Rows


def band_size(dimension: int, k: float, count: int) -> int:
    """How many rows around the k-th score estimate the curvature."""
    return min(count, int(max(2 * dimension, min(20 * dimension, k))))


def band_curvature(rows: "Rows", scores: Floats, threshold: float, k: float) -> Floats | None:
    """The scatter of the rows nearest the k-th score, over k times their width in score."""
    size = band_size(rows.dimension, k * rows.count / rows.weight, rows.count)
    band = np.argpartition(np.abs(scores - threshold), size - 1)[:size]
    width = np.ptp(scores[band])
    if not width > 0:
        return None
    block, weights = rows.centered(rows.index[band]), rows.weights[band]
    block -= weights @ block / weights.sum()
    block *= np.sqrt(weights / (k * width))[:, None]
    return block.T @ block


class Tails:
    """Answers fans of normals for one set of rows."""

    def __init__(self, rows: "Rows") -> None:
        self._rows = rows

    def answer(self, normals: Floats, k: float, curvature: bool) -> Extremes:
        rows = self._rows
        rows.survey  # noqa: B018
        scores = rows.centered_scores(normals, rows.index)
        points, thresholds = np.zeros(normals.shape), np.empty((len(normals), 2))
        center = rows.center * (k > 1)
        for place, point in enumerate(points):
            taken, last, following = tail_shares(scores[place], rows.weights, k)
            access.combine(rows.raw, rows.index, center, taken / k, point)
            thresholds[place] = last, following if following < np.inf else last
        bend = band_curvature(rows, scores[0], thresholds[0, 0], k) if curvature else None
        return Extremes(points + center, thresholds + (normals @ rows.center)[:, None], bend)
