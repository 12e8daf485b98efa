"""Extreme points of a reduced hull: the mean of the k rows with the least scores.

Neighbouring normals have nearly the same tail. So each sum is an earlier one corrected by the rows
that changed sides, and a screen says which rows can have done so. Only rounding depends on either.
"""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from nashplane.arrays import Floats, Indices
from nashplane.compiled import compiled
from nashplane.protocol.game import Extremes
from nashplane.rows.access import Matrix, add
from nashplane.rows.band import band_curvature, band_size
from nashplane.rows.screen import BIN_FLOORS, Screen, sort_by_key
from nashplane.rows.selection import select
from nashplane.spaces.lp import p_norms

if TYPE_CHECKING:
    from nashplane.rows.memory import Rows

SCREENED_FROM = 1000
# Scores held at once.
MOST_SCORES = 1 << 20
# A screen is first tried this much wider than the move of the normal, as the threshold moves too.
RADIUS_ALLOWANCE = 1.25


@compiled
def _correct_sums(
    matrix: Matrix,
    index: Indices,
    weights: Floats,
    center: Floats,
    inside: NDArray[np.bool_],
    missing: float,
    scores: Floats,
    ends: Indices,
    sums: Floats,
    thresholds: Floats,
) -> None:
    """Turn sums over the rows `inside` into sums over each normal's tail.

    The tail weighs `missing` more than they do, and differs only in the normal's first `ends` rows.
    Where that cannot be, the thresholds are infinite.
    """
    for normal in range(len(ends)):
        end, k, total = ends[normal], missing, 0.0
        for place in range(end):
            k += weights[place] * inside[place]
            total += weights[place]
        if not 0 < k <= total * (1 + 1e-12):
            thresholds[normal, 0] = thresholds[normal, 1] = np.inf
            continue
        own, out = scores[normal, :end], sums[normal]
        last, share, following = select(own, weights[:end], k)
        thresholds[normal, 0], thresholds[normal, 1] = last, following
        for place in range(end):
            if ((own[place] < last) != inside[place]) | (own[place] == last):
                taken = 1.0 if own[place] < last else share if own[place] == last else 0.0
                add(matrix, index[place], center, (taken - inside[place]) * weights[place], out)


class Tails:
    """Answers fans of normals for one set of rows."""

    def __init__(self, rows: "Rows") -> None:
        self._rows, self._scale = rows, rows.survey.scale
        self._screen: Screen | None = None
        self._reset(0.0)

    def answer(self, normals: Floats, k: float, curvature: bool) -> Extremes:
        rows = self._rows
        if not self._k / 2 <= k <= self._k * 2 or (k > 1) != (self._k > 1):
            self._reset(k)
        sums, thresholds = np.empty(normals.shape), np.empty((len(normals), 2))
        band = band_size(rows.dimension, k * rows.count / rows.weight, rows.count) * curvature
        far, first = np.arange(len(normals)), None
        if rows.count >= SCREENED_FROM:
            far, first = self._screened(normals, k, 2 * band + 32, sums, thresholds)
        step = max(1, MOST_SCORES // rows.count)
        for start in range(0, len(far), step):
            part = far[start : start + step]
            scores = rows.centered_scores(normals[part], rows.index)
            sums[part], thresholds[part] = self._from_all(scores, k)
            if part[0] == 0:
                first = rows.index, rows.weights, scores[0]
        bend = band_curvature(rows, *first, thresholds[0, 0], band, k) if first and band else None
        thresholds = np.where(thresholds < np.inf, thresholds, thresholds[:, :1])
        thresholds += (normals @ rows.center)[:, None]
        return Extremes(sums / k + self._center, thresholds, bend)

    def _reset(self, k: float) -> None:
        rows = self._rows
        # Uncentred, a single row comes back to the last bit.
        self._k, self._center = k, rows.center * (k > 1)
        self._inside, self._inside_weight = np.zeros(rows.count, np.bool_), 0.0
        self._inside_sum, self._screen = np.zeros(rows.dimension), None

    def _from_all(self, scores: Floats, k: float) -> tuple[Floats, Floats]:
        """Sums and thresholds from every row's scores. The first normal becomes the reference."""
        rows = self._rows
        self._threshold = select(scores[0], rows.weights, k)[0]
        self._inside_weight = _move_reference(
            rows.raw, rows.index, rows.weights, self._center, scores[0], self._threshold,
            self._inside, self._inside_sum,
        )  # fmt: skip
        sums, thresholds = np.tile(self._inside_sum, (len(scores), 1)), np.empty((len(scores), 2))
        _correct_sums(
            rows.raw, rows.index, rows.weights, self._center, self._inside,
            k - self._inside_weight, scores, np.full(len(scores), rows.count), sums, thresholds,
        )  # fmt: skip
        return sums, thresholds

    def _new_screen(self, normal: Floats, k: float) -> Screen:
        rows, self._screen = self._rows, None
        scores = rows.centered_scores(normal[None], rows.index)[0]
        threshold = select(scores, rows.weights, k)[0]
        self._inside_weight = _move_reference(
            rows.raw, rows.index, rows.weights, self._center, scores, threshold,
            self._inside, self._inside_sum,
        )  # fmt: skip
        most = max(rows.count // 4, min(rows.count, 50_000))
        places, ends = sort_by_key(scores, rows.survey.lengths, threshold, most)
        return Screen(
            normal, threshold, k, rows.index[places], rows.weights[places], self._inside[places],
            ends, self._inside_sum.copy(), self._inside_weight,
        )  # fmt: skip

    def _radii(self, units: Floats, normal: Floats) -> Floats:
        moves = (units - normal) * self._scale
        return np.sqrt(np.einsum("ij,ij->i", moves, moves))

    def _screened(
        self, normals: Floats, k: float, least_rows: int, sums: Floats, thresholds: Floats
    ) -> tuple[Indices, tuple[Indices, Floats, Floats] | None]:
        """Answer the normals that the screen can. Return the others, and the first one's scores."""
        rows, screen = self._rows, self._screen
        lengths = p_norms(normals * self._scale, 2)[:, None]
        units = normals / np.where(lengths > 0, lengths, 1)
        if screen is None or screen.k != k or self._is_stale(screen, units):
            screen = self._screen = self._new_screen(units[0], k)
        radii = self._radii(units, screen.normal)
        bins = screen.bins(RADIUS_ALLOWANCE * radii, min(least_rows, len(screen.index)))
        near = np.flatnonzero(screen.ends[bins] <= len(screen.index))
        done, first = np.zeros(len(normals), np.bool_), None
        step = max(1, MOST_SCORES // max(1, screen.ends[bins[near]].max(initial=0)))
        for start in range(0, len(near), step):
            part = near[start : start + step]
            ends = screen.ends[bins[part]]
            scores = rows.centered_scores(units[part], screen.index[: ends.max()])
            found, edges = np.tile(screen.inside_sum, (len(part), 1)), np.empty((len(part), 2))
            _correct_sums(
                rows.raw, screen.index, screen.weights, self._center, screen.inside,
                k - screen.inside_weight, scores, ends, found, edges,
            )  # fmt: skip
            drift = np.abs(edges - screen.threshold).max(axis=1) / rows.survey.least_length
            done[part] = np.hypot(radii[part], drift) < BIN_FLOORS[bins[part]] * (1 - 1e-6)
            sums[part], thresholds[part] = found, edges * np.maximum(lengths[part], 1e-300)
            if part[0] == 0 and done[0]:
                size = scores.shape[1]
                first = screen.index[:size], screen.weights[:size], scores[0] * lengths[0]
        return np.flatnonzero(~done), first

    def _is_stale(self, screen: Screen, units: Floats) -> bool:
        """Whether a new screen at the first normal would save more reading than it costs."""
        count, listed = self._rows.count, len(screen.index)
        costs = []
        for normal in (screen.normal, units[0]):
            ends = screen.ends[screen.bins(RADIUS_ALLOWANCE * self._radii(units, normal))]
            ends[ends > listed] = count
            costs.append(ends.sum() + self._read_cost * ends.max())
        return bool(costs[0] - costs[1] >= 0.7 * (2 + self._read_cost) * count)

    @property
    def _read_cost(self) -> float:
        """What reading a row costs, against handling one score."""
        return self._rows.entries / self._rows.count / 6


@compiled
def _move_reference(
    matrix: Matrix,
    index: Indices,
    weights: Floats,
    center: Floats,
    scores: Floats,
    threshold: float,
    inside: NDArray[np.bool_],
    inside_sum: Floats,
) -> float:
    """Make `inside` the rows below the threshold, keep their sum, and return their weight."""
    total = 0.0
    for place in range(len(index)):
        below = scores[place] < threshold
        total += weights[place] * below
        if below != inside[place]:
            inside[place] = below
            add(matrix, index[place], center, weights[place] * (2.0 * below - 1), inside_sum)
    return total
