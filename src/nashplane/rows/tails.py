"""Extreme points of a reduced hull: the mean of the k rows with the least scores."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from nashplane.arrays import Floats, Indices
from nashplane.compiled import compiled
from nashplane.ladder import band_size
from nashplane.protocol.game import Extremes
from nashplane.rounding import is_far
from nashplane.rows.access import PART, Matrix, add, flush
from nashplane.rows.band import band_curvature
from nashplane.rows.reference import MOST_TURNOVER, SCREENED_FROM, Screened
from nashplane.rows.screen import Reference, Screen, plan
from nashplane.rows.selection import select
from nashplane.rows.store import Origin
from nashplane.spaces.lp import p_norms

if TYPE_CHECKING:
    from nashplane.rows.memory import Rows

SAMPLE = 500
MOST_SCORES_AT_ONCE = 1 << 20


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


class Tails(Screened):
    """Answers fans of normals for one set of rows."""

    def __init__(self, rows: "Rows") -> None:
        super().__init__(rows)
        self._far = is_far(self._survey.moments.low, self._survey.moments.high)

    def answer(self, normals: Floats, k: float, curvature: bool, origin: Origin) -> Extremes:
        rows, count = self._rows, len(normals)
        normals = np.array(normals, np.float64, order="C")
        is_hard = k <= rows.lightest
        if not self._k / 2 <= k <= self._k * 2 or is_hard != (self._k <= rows.lightest):
            # A single row comes back to the last bit if it is moved only where that is exact.
            self._reset(k, rows.center * (self._far | (not is_hard or rows.is_sparse)))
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

        # A pass over sparse rows with one or two normals costs less than making a screen.
        if rows.count >= SCREENED_FROM and (self._screen or band or count > 2 * rows.is_sparse):
            screen = self._screen_for(normals, k, 2 * band + 32, ends, windows)
            work_through((ends <= len(screen.rows.listed)).nonzero()[0], screen.rows)
        if len(rest := np.isnan(thresholds[:, 0]).nonzero()[0]):
            ends[:], windows[:] = rows.count, (-np.inf, np.inf)
            work_through(rest, None)
        thresholds += (normals @ (rows.center - origin))[:, None]
        return Extremes(sums / k + (self._center - origin), thresholds, hessian)

    def _move_reference(self, scores: Floats, k: float) -> tuple[Reference, float]:
        """Make the tail of these scores the reference for all rows; return it and its threshold."""
        threshold = select(scores, self._rows.weights, k)[0]
        self._sweep(scores, threshold, np.empty(0))
        if self._turnover > MOST_TURNOVER * k:
            self._forget_sum()
            self._sweep(scores, threshold, np.empty(0))
        return self._all, threshold

    def _screen_for(
        self, normals: Floats, k: float, least_rows: int, ends: Indices, windows: Floats
    ) -> Screen:
        """Plan the fan on the old screen, or on a new one if that saves more than it costs."""

        def ends_at(screen: Screen, renewed: bool) -> Indices:
            plan(
                normals, self._survey.scale, self._survey.least_length,
                normals[0] if renewed else screen.normal, screen.threshold, screen.starts,
                min(least_rows, len(screen.rows.listed)), ends, windows,
            )  # fmt: skip
            return ends

        if self._screen is None or self._screen.k != k or not self._is_worth_keeping(ends_at):
            self._screen = None
            self._screen = self._new_screen(normals[0], k)
            ends_at(self._screen, False)
        return self._screen

    def _new_screen(self, normal: Floats, k: float) -> Screen:
        rows = self._rows
        normal = normal / (float(p_norms(normal * self._survey.scale, 2)) or 1)
        # With a threshold from a sample, most of the tail is summed while its rows are at hand.
        sample = np.sort(rows.centered_scores(normal[None], rows.spaced(SAMPLE))[0])
        scores = np.empty(rows.count)
        self._sweep(scores, sample[int(k / rows.weight * (len(sample) - 1))], normal)
        return self._screen_of(scores, normal, self._move_reference(scores, k)[1], k)
