"""Sums of rows in bins of their scores.

A reference holds the sum of the rows below an earlier threshold. It stands for the lowest bin, and
the rest of the rows for the highest, so only rows that are near the ladder or changed sides are
added up. A screen says which rows those can be.
"""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from nashplane.arrays import Floats, Indices
from nashplane.compiled import compiled
from nashplane.protocol.tally import Band, Bins, Tally
from nashplane.rows.access import PART, Matrix, add, flush
from nashplane.rows.screen import Reference

if TYPE_CHECKING:
    from nashplane.rows.memory import Rows

BLOCK_ENTRIES = 1 << 16
# A band's scatter is judged from about this many rows a column.
BAND_ROWS = 32


@compiled
def _add_to_bins(
    matrix: Matrix,
    index: Indices,
    weights: Floats,
    inside: NDArray[np.bool_],
    center: Floats,
    scores: Floats,
    edges: Floats,
    masses: Floats,
    sums: Floats,
    ranges: Floats,
) -> None:
    """Move each row that has a score from the reference's bin to its own. The top gets no sums."""
    top, part, added = len(edges), np.zeros(sums.shape), 0
    for i in range(len(scores)):
        score, at = scores[i], 0
        for edge in edges:
            at += edge < score
        ranges[0, at], ranges[1, at] = min(ranges[0, at], score), max(ranges[1, at], score)
        if at == (0 if inside[i] else top):
            continue
        if inside[i]:
            masses[0] -= weights[i]
            add(matrix, index[i], center, -weights[i], part[0])
        if at < top:
            masses[at] += weights[i]
            add(matrix, index[i], center, weights[i], part[at])
        added += 1
        if added % PART == 0:
            flush(part.ravel(), sums.ravel())
    flush(part.ravel(), sums.ravel())


def tally(rows: "Rows", question: Tally) -> Bins:
    normals, count = question.normals, len(question.normals)
    shift = rows.center - question.center
    offsets = (normals @ shift)[:, None]
    edges = question.edges - offsets
    every = Reference(
        rows.index, rows.weights, np.zeros(rows.count, np.bool_), np.zeros(rows.dimension), 0.0
    )
    shape = count, edges.shape[1] + 1
    weights, sums = np.zeros(shape), np.zeros((*shape, rows.dimension))
    ranges = np.empty((count, 2, shape[1]))
    ranges[:, 0], ranges[:, 1] = np.inf, -np.inf
    scores = rows.centered_scores(normals, rows.index)
    for row in range(count):
        _add_to_bins(
            rows.raw, *every[:3], rows.center, scores[row], edges[row], weights[row], sums[row],
            ranges[row],
        )  # fmt: skip
    weights[:, -1] = rows.weight - weights.sum(axis=1)
    sums[:, -1] = rows.weight * rows.survey.shift - sums.sum(axis=1)
    weights[(ranges[:, 0] > ranges[:, 1]) | (weights < 0)] = 0
    held = weights > 0
    sums = (sums + weights[..., None] * shift) * held[..., None]
    least, greatest = np.where(held, ranges.swapaxes(0, 1) + offsets, 0.0)
    band = None
    if question.band is not None:
        low, high = question.band - offsets[0]
        band = _band(rows, every, ((scores[0] >= low) & (scores[0] <= high)).nonzero()[0], shift)
    return Bins(weights, sums, least, greatest, band)


def _band(rows: "Rows", used: Reference, positions: Indices, shift: Floats) -> Band | None:
    if not len(positions):
        return None
    weight = float(used.weights[positions].sum())
    positions = positions[:: 1 + len(positions) // (BAND_ROWS * rows.dimension + 1000)]
    block, shares = rows.centered(used.listed[positions]), used.weights[positions]
    shares /= shares.sum()
    mean = shares @ block
    with np.errstate(over="ignore", invalid="ignore"):
        block = (block - mean) * np.sqrt(weight * shares)[:, None]
        scatter = block.T @ block
    return Band(weight, mean + shift, scatter) if np.isfinite(scatter).all() else None
