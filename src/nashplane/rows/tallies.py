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
from nashplane.rows.reference import MOST_TURNOVER, SCREENED_FROM, Screened
from nashplane.rows.screen import BIN_FLOORS, LEAST_RADIUS, Reference, Screen
from nashplane.spaces.lp import p_norms

if TYPE_CHECKING:
    from nashplane.rows.memory import Rows

# Rows are scored and then added in blocks that stay in the cache.
BLOCK_ROWS = 4096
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
    fan: Indices,
    ends: Indices,
    ladders: Floats,
    masses: Floats,
    sums: Floats,
    ranges: Floats,
) -> None:
    """Move rows from the reference's bin to their own. The top bin gets no sums."""
    top, part = ladders.shape[1], np.zeros(sums.shape[1:])
    for turn in range(len(fan)):
        normal, added = fan[turn], 0
        edges, mass, total = ladders[normal], masses[normal], sums[normal].ravel()
        least, greatest = ranges[normal, 0], ranges[normal, 1]
        for i in range(min(ends[turn], len(index))):
            score, at = scores[turn, i], 0
            for rung in range(top):
                at += edges[rung] < score
            least[at], greatest[at] = min(least[at], score), max(greatest[at], score)
            if at == (0 if inside[i] else top):
                continue
            if inside[i]:
                mass[0] -= weights[i]
                add(matrix, index[i], center, -weights[i], part[0])
            if at < top:
                mass[at] += weights[i]
                add(matrix, index[i], center, weights[i], part[at])
            added += 1
            if added % PART == 0:
                flush(part.ravel(), total)
        if added:
            flush(part.ravel(), total)


class Tallies(Screened):
    """Answers ladders for one set of rows."""

    def answer(self, question: Tally) -> Bins:
        rows, normals = self._rows, question.normals
        if not self._k / 2 <= question.k <= self._k * 2:
            self._reset(question.k, rows.center)
        shift = rows.center - question.center
        offsets = (normals @ shift)[:, None]
        edges = question.edges - offsets
        band = None if question.band is None else question.band - offsets[0]
        spans = edges[:, [0, -1]]
        if band is not None:
            spans[0] = min(spans[0, 0], band[0]), max(spans[0, 1], band[1])
        found = _Found(rows, normals, edges, band)
        near, rest = np.zeros(0, np.int64), np.arange(len(normals))
        if rows.count >= SCREENED_FROM and (screen := self._screen_for(normals, edges, spans)):
            ends = self._ends(screen, normals, spans, screen.normal, screen.threshold)
            fits = ends <= len(screen.rows.listed)
            near, rest = fits.nonzero()[0], (~fits).nonzero()[0]
            found.add(screen.rows, near, ends[near])
        found.add(self._all, rest, np.full(len(rest), rows.count))
        return found.bins(near, shift)

    def _screen_for(self, normals: Floats, edges: Floats, spans: Floats) -> Screen | None:
        """The old screen, or a new one at the middle of the first ladder."""
        length = float(p_norms(normals[0] * self._survey.scale, 2)) or 1.0
        pivot, threshold = normals[0] / length, float(edges[0, edges.shape[1] // 2]) / length

        def ends_at(screen: Screen, renewed: bool) -> Indices:
            at = (pivot, threshold) if renewed else (screen.normal, screen.threshold)
            return self._ends(screen, normals, spans, *at)

        if not self._is_worth_keeping(ends_at):
            self._screen, scores = None, np.empty(self._rows.count)
            if self._turnover > MOST_TURNOVER * self._k:
                self._forget_sum()
            self._sweep(scores, threshold, pivot)
            if self._turnover > 2 * MOST_TURNOVER * self._k:
                self._forget_sum()  # The ladder is far too high, and its sum would drown the tail.
            else:
                self._screen = self._screen_of(scores, pivot, threshold, self._k)
        return self._screen

    def _ends(
        self, screen: Screen, normals: Floats, spans: Floats, pivot: Floats, threshold: float
    ) -> Indices:
        """How many of the screen's rows can change sides anywhere within each span of scores."""
        scale = self._survey.scale
        lengths = p_norms(normals * scale, 2)[:, None]
        lengths[lengths == 0] = 1
        across = np.linalg.norm((normals / lengths - pivot) * scale, axis=1)
        drift = np.abs(spans / lengths - threshold).max(axis=1) / self._survey.least_length
        bins = BIN_FLOORS.searchsorted(np.hypot(across, drift) * (1 + 1e-6) + LEAST_RADIUS)
        return np.append(screen.starts, self._rows.count + 1)[bins]


class _Found:
    """The bins of a fan as they fill, with scores and sums about the rows' own center."""

    def __init__(self, rows: "Rows", normals: Floats, edges: Floats, band: Floats | None) -> None:
        self._rows, self._normals, self._edges, self._band = rows, normals, edges, band
        count, bins = len(normals), edges.shape[1] + 1
        self._weights, self._sums = np.zeros((count, bins)), np.zeros((count, bins, rows.dimension))
        self._ranges = np.empty((count, 2, bins))
        self._ranges[:, 0], self._ranges[:, 1] = np.inf, -np.inf
        self._in_band: list[tuple[Indices, Floats]] = []

    def add(self, used: Reference, fan: Indices, ends: Indices) -> None:
        """Tally the normals in `fan`, each from a reference and its first `ends` rows."""
        rows = self._rows
        self._weights[fan, 0], self._sums[fan, 0] = used.weight, used.total
        for start in range(0, ends.max(initial=0), BLOCK_ROWS):
            fan, ends = fan[ends > start], ends[ends > start]
            block = slice(start, min(start + BLOCK_ROWS, ends.max()))
            index, weights, inside = used.listed[block], used.weights[block], used.inside[block]
            scores = rows.centered_scores(self._normals[fan], index)
            _add_to_bins(
                rows.raw, index, weights, inside, rows.center, scores, fan, ends - start,
                self._edges, self._weights, self._sums, self._ranges,
            )  # fmt: skip
            if self._band is not None and fan[0] == 0:
                chosen = (scores[0] >= self._band[0]) & (scores[0] <= self._band[1])
                self._in_band.append((index[chosen], weights[chosen]))

    def bins(self, screened: Indices, shift: Floats) -> Bins:
        """The answer about a center that lies `shift` below the rows' own."""
        rows, weights, sums, ranges = self._rows, self._weights, self._sums, self._ranges
        # Rows that were not read lie somewhere between the ladder and the rows' box.
        box, normals = rows.survey.moments, self._normals[screened]
        ends = normals * (box.low - rows.center), normals * (box.high - rows.center)
        ranges[screened, 0, 0] = np.minimum(*ends).sum(axis=1)
        ranges[screened, 1, -1] = np.maximum(*ends).sum(axis=1)
        ranges[screened, 1, 0], ranges[screened, 0, -1] = self._edges[screened][:, [0, -1]].T
        weights[:, -1] = rows.weight - weights.sum(axis=1)
        sums[:, -1] = rows.weight * rows.survey.shift - sums.sum(axis=1)
        # The outer weights are differences, so all that is left of them may be rounding.
        held = (ranges[:, 0] <= ranges[:, 1]) & (weights > rows.lightest / 2)
        weights *= held
        sums = (sums + weights[..., None] * shift) * held[..., None]
        offsets = (self._normals @ shift)[:, None]
        least, greatest = np.where(held, ranges.swapaxes(0, 1) + offsets, 0.0)
        band = None
        if self._in_band:
            index, masses = map(np.concatenate, zip(*self._in_band, strict=True))
            band = _band(rows, index, masses, shift)
        return Bins(weights, sums, least, greatest, band)


def _band(rows: "Rows", index: Indices, weights: Floats, shift: Floats) -> Band | None:
    if not len(index):
        return None
    weight, stride = float(weights.sum()), 1 + len(index) // (BAND_ROWS * rows.dimension + 1000)
    block, shares = rows.centered(index[::stride]), weights[::stride] / weights[::stride].sum()
    mean = shares @ block
    with np.errstate(over="ignore", invalid="ignore"):
        block = (block - mean) * np.sqrt(weight * shares)[:, None]
        scatter = block.T @ block
    return Band(weight, mean + shift, scatter) if np.isfinite(scatter).all() else None
