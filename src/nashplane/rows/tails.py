"""Extreme points of a reduced hull: the mean of the k rows with the least scores.

Neighbouring normals have nearly the same tail. So each sum is an earlier one corrected by the rows
that changed sides, and a screen says which rows can have done so. Only rounding depends on either.
"""

import threading
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from nashplane.arrays import Floats, Indices
from nashplane.compiled import compiled
from nashplane.ladder import band_size
from nashplane.protocol.game import Extremes
from nashplane.rounding import is_far
from nashplane.rows.access import PART, Matrix, add, dot, flush
from nashplane.rows.band import band_curvature
from nashplane.rows.prefetch import ahead, prefetch
from nashplane.rows.screen import Reference, Screen, plan, sort_by_key
from nashplane.rows.selection import select
from nashplane.rows.store import Origin
from nashplane.spaces.lp import p_norms

if TYPE_CHECKING:
    from nashplane.rows.memory import Rows

SCREENED_FROM = 1500
SAMPLE = 500
# A new screen serves later rounds too, so one fan need only repay this share of it.
RENEWAL = 0.7
MOST_SCORES_AT_ONCE = 1 << 20
# A running sum keeps the rounding of every row that passed through it. Once those rows weigh this
# many times k it is summed afresh, so its error stays that of a sum of about k rows.
MOST_TURNOVER = 64
# Each update rounds the whole sum, so it counts as at least this share of k.
LEAST_TURNOVER = 0.1


@compiled
def _move_reference(
    matrix: Matrix,
    index: Indices,
    weights: Floats,
    inside: NDArray[np.bool_],
    total: Floats,
    center: Floats,
    scores: Floats,
    threshold: float,
    normal: Floats,
    origin: Floats,
) -> tuple[float, float]:
    """Make `inside` the rows below the threshold, and keep their `total`.

    Returns their weight, and that of the rows that changed sides. Unless `normal` is empty, the
    scores about `origin` are computed in the same pass.
    """
    weight, moved, part, added = 0.0, 0.0, np.zeros(len(total)), 0
    for i in range(len(index)):
        if len(normal):
            prefetch(matrix, ahead(index, i))
            scores[i] = dot(matrix, index[i], origin, normal)
        below = scores[i] < threshold
        weight += weights[i] * below
        if below != inside[i]:
            inside[i] = below
            moved += weights[i]
            add(matrix, index[i], center, weights[i] * (2.0 * below - 1), part)
            added += 1
            if added % PART == 0:
                flush(part, total)
    flush(part, total)
    return weight, moved


@compiled
def _correct_sums(
    matrix: Matrix,
    index: Indices,
    weights: Floats,
    inside: NDArray[np.bool_],
    total: Floats,
    missing: float,
    center: Floats,
    scores: Floats,
    fan: Indices,
    ends: Indices,
    windows: Floats,
    sums: Floats,
    thresholds: Floats,
) -> None:
    """Sum the tail of each normal in `fan`, which weighs `missing` more than the reference's.

    The two differ only in the normal's first `ends` rows. Where the thresholds show that this was
    too few, by leaving their window, they stay NaN.
    """
    part, added = np.zeros(len(total)), 0
    for turn in range(len(fan)):
        normal, k, listed = fan[turn], missing, 0.0
        own, out = scores[turn, : ends[normal]], sums[normal]
        for i in range(len(own)):
            k += weights[i] * inside[i]
            listed += weights[i]
        if not 0 < k <= listed * (1 + 1e-9):
            continue
        last, share, following = select(own, weights[: len(own)], k)
        if not windows[normal, 0] <= last <= following <= windows[normal, 1]:
            continue
        thresholds[normal, 0] = last
        thresholds[normal, 1] = following if following < np.inf else last
        for column in range(len(out)):
            out[column] = total[column]
        for i in range(len(own)):
            if ((own[i] < last) != inside[i]) | (own[i] == last):
                taken = 1.0 if own[i] < last else share if own[i] == last else 0.0
                add(matrix, index[i], center, (taken - inside[i]) * weights[i], part)
                added += 1
                if added % PART == 0:
                    flush(part, out)
        flush(part, out)


class Tails:
    """Answers fans of normals for one set of rows."""

    def __init__(self, rows: "Rows") -> None:
        self._rows, self._survey = rows, rows.survey
        self.lock = threading.Lock()
        self._screen: Screen | None = None
        # What reading a row costs, against handling one score.
        self._read_cost = rows.entries / rows.count / 6
        self._far = is_far(self._survey.moments.low, self._survey.moments.high)
        self._reset(0.0)

    def answer(self, normals: Floats, k: float, curvature: bool, origin: Origin) -> Extremes:
        rows, count = self._rows, len(normals)
        normals = np.array(normals, np.float64, order="C")
        is_hard = k <= rows.lightest
        if not self._k / 2 <= k <= self._k * 2 or is_hard != (self._k <= rows.lightest):
            self._reset(k)
        band = band_size(rows.dimension, k * rows.count / rows.weight, rows.count) * curvature
        sums, thresholds = np.zeros(normals.shape), np.empty((count, 2))
        ends, windows = np.empty(count, np.int64), np.empty((count, 2))
        thresholds.fill(np.nan)
        hessian = None

        def work_through(fan: Indices, reference: Reference | None) -> None:
            nonlocal hessian
            widest = max(ends[fan].tolist(), default=1)
            step = max(1, MOST_SCORES_AT_ONCE // max(widest, 1))
            for part in (fan[start : start + step] for start in range(0, len(fan), step)):
                index = (reference or self._all).listed[:widest]
                scores = rows.centered_scores(normals[part], index)
                used = reference or self._move_reference(scores[0], k)[0]
                _correct_sums(
                    rows.raw, *used[:4], k - used.weight, self._center, scores, part, ends,
                    windows, sums, thresholds,
                )  # fmt: skip
                if band and part[0] == 0 and not np.isnan(thresholds[0, 0]):
                    own = scores[0, : ends[0]]
                    hessian = band_curvature(
                        rows, index, used.weights, own, thresholds[0, 0], band, k
                    )

        if rows.count >= SCREENED_FROM:
            screen = self._screen_for(normals, k, 2 * band + 32, ends, windows)
            work_through((ends <= len(screen.rows.listed)).nonzero()[0], screen.rows)
        if len(rest := np.isnan(thresholds[:, 0]).nonzero()[0]):
            ends[:], windows[:] = rows.count, (-np.inf, np.inf)
            work_through(rest, None)
        thresholds += (normals @ (rows.center - origin))[:, None]
        return Extremes(sums / k + (self._center - origin), thresholds, hessian)

    def _reset(self, k: float) -> None:
        rows = self._rows
        # A single row comes back to the last bit if it is moved only where that is exact.
        moved = self._far | (k > rows.lightest or rows.is_sparse)
        self._k, self._center, self._screen = k, rows.center * moved, None
        self._forget_sum()

    def _forget_sum(self) -> None:
        rows, self._turnover = self._rows, 0.0
        nothing = np.zeros(rows.count, np.bool_), np.zeros(rows.dimension), 0.0
        self._all = Reference(rows.index, rows.weights, *nothing)

    def _move_reference(self, scores: Floats, k: float) -> tuple[Reference, float]:
        """Make the tail of these scores the reference for all rows; return it and its threshold."""
        threshold = select(scores, self._rows.weights, k)[0]
        self._sweep(scores, threshold, np.empty(0))
        if self._turnover > MOST_TURNOVER * k:
            self._forget_sum()
            self._sweep(scores, threshold, np.empty(0))
        return self._all, threshold

    def _sweep(self, scores: Floats, threshold: float, normal: Floats) -> None:
        rows, every = self._rows, self._all[:4]
        weight, moved = _move_reference(
            rows.raw, *every, self._center, scores, threshold, normal, rows.center
        )
        self._all = Reference(*every, weight)
        self._turnover += max(moved, LEAST_TURNOVER * self._k)

    def _screen_for(
        self, normals: Floats, k: float, least_rows: int, ends: Indices, windows: Floats
    ) -> Screen:
        """Plan the fan on the old screen, or on a new one if that saves more than it costs."""
        count, screen = self._rows.count, self._screen

        def cost(screen: Screen, pivot: Floats) -> float:
            listed = len(screen.rows.listed)
            plan(
                normals, self._survey.scale, self._survey.least_length, pivot, screen.threshold,
                screen.starts, min(least_rows, listed), ends, windows,
            )  # fmt: skip
            needed = [end if end <= listed else count for end in ends.tolist()]
            return sum(needed) + self._read_cost * max(needed)

        if screen is not None and screen.k == k:
            renewed = cost(screen, normals[0]) + RENEWAL * (2 + self._read_cost) * count
            if cost(screen, screen.normal) < renewed:
                return screen
        self._screen = screen = None
        self._screen = screen = self._new_screen(normals[0], k)
        cost(screen, screen.normal)
        return screen

    def _new_screen(self, normal: Floats, k: float) -> Screen:
        rows = self._rows
        normal = normal / (float(p_norms(normal * self._survey.scale, 2)) or 1)
        # With a threshold from a sample, most of the tail is summed while its rows are at hand.
        sample = np.sort(rows.centered_scores(normal[None], rows.spaced(SAMPLE))[0])
        scores = np.empty(rows.count)
        self._sweep(scores, sample[int(k / rows.weight * (len(sample) - 1))], normal)
        every, threshold = self._move_reference(scores, k)
        most = max(rows.count // 4, min(rows.count, 50_000))
        positions, starts = sort_by_key(scores, self._survey.lengths, threshold, most)
        del scores
        near = every.listed[positions], every.weights[positions], every.inside[positions]
        return Screen(
            normal, threshold, k, starts, Reference(*near, every.total.copy(), every.weight)
        )
