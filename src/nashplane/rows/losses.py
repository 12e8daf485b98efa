"""Smoothed losses and histograms of the rows' scores, each in one compiled pass.

With soft(t) = sigma log(1 + exp(t / sigma)), the hinge is soft(1 - r) and the ramp, equation (35)
of Ho-Nguyen and Wright, is soft(1 - r) - soft(-r).
"""

import math
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from nashplane.arrays import Floats, Indices
from nashplane.compiled import compiled
from nashplane.rows.access import Matrix, add, dot
from nashplane.rows.memory import Rows
from nashplane.rows.prefetch import ahead, prefetch

# This many sigmas from a kink, smoothing changes a loss and its slope by less than rounding does.
REACH = 37.0
# From this sigma on, the ramp's two terms would cancel.
WIDE = 1.0

# Training ends with several histograms of the scores that it last asked about.
_last_scores: WeakKeyDictionary[Rows, tuple[bytes, Floats]] = WeakKeyDictionary()


@compiled
def _kink(excess: float, sigma: float) -> tuple[float, float]:
    """1 + exp(-|excess| / sigma), and the slope of soft(excess)."""
    if abs(excess) >= REACH * sigma:
        return 1.0, 1.0 if excess > 0 else 0.0
    decay = math.exp(-abs(excess) / sigma)
    return 1 + decay, (1.0 if excess > 0 else decay) / (1 + decay)


@compiled
def _loss(score: float, ramp: bool, sigma: float) -> tuple[float, float, float, float]:
    """The unsmoothed loss, the smoothed one, its slope, and sigma times its second derivative."""
    exact = max(1 - score, 0.0)
    ratio, upper = _kink(1 - score, sigma)
    lower = 0.0
    if ramp:
        exact = min(exact, 1.0)
        divisor, lower = _kink(-score, sigma)
        ratio /= divisor
    if ramp and sigma >= WIDE:
        smoothed = sigma * math.log1p(math.expm1(1 / sigma) * lower)
    else:
        smoothed = exact if ratio == 1 else exact + sigma * math.log(ratio)
    return exact, smoothed, lower - upper, upper * (1 - upper) - lower * (1 - lower)


@compiled
def _each_loss(scores: Floats, ramp: bool, sigma: float, out: Floats) -> None:
    for i in range(len(scores)):
        _, out[0, i], out[1, i], out[2, i] = _loss(scores[i], ramp, sigma)


@compiled
def _sum_loss(
    matrix: Matrix,
    index: Indices,
    weights: Floats,
    center: Floats,
    normal: Floats,
    offset: float,
    ramp: bool,
    sigma: float,
    scores: Floats,
    gradient: Floats,
) -> tuple[float, float, float]:
    """Score each row and add it to the gradient while it is still in the processor's cache."""
    exact_sum = smoothed_sum = slope_sum = 0.0
    for i in range(len(index)):
        prefetch(matrix, ahead(index, i))
        row, weight = index[i], weights[i]
        scores[i] = dot(matrix, row, center, normal) + offset
        exact, smoothed, slope, _ = _loss(scores[i], ramp, sigma)
        exact_sum += weight * exact
        smoothed_sum += weight * smoothed
        if slope != 0:
            slope_sum += weight * slope
            add(matrix, row, center, weight * slope, gradient)
    return exact_sum, smoothed_sum, slope_sum


@compiled
def _bin(scores: Floats, weights: Floats, edges: Floats, out: Floats) -> None:
    for i in range(len(scores)):
        score, low, size = scores[i], 0, len(edges)
        while size > 1:  # Halving with no branch on the score, which could not be predicted.
            half = size // 2
            low += half * (edges[low + half - 1] < score)
            size -= half
        low += edges[low] < score
        out[0, low] += weights[i]
        out[1, low] += weights[i] * score


def _derivatives(scores: Floats, kind: str, sigma: float) -> Floats:
    out = np.empty((3, len(scores)))
    _each_loss(np.array(scores, np.float64), kind == "ramp", float(sigma), out)
    return out


def loss_values(scores: Floats, kind: str, sigma: float) -> Floats:
    """The smoothed loss of each score."""
    return _derivatives(scores, kind, sigma)[0]


def loss_slopes(scores: Floats, kind: str, sigma: float) -> Floats:
    """The smoothed loss's derivative at each score, between -1 and 0."""
    return _derivatives(scores, kind, sigma)[1]


def bin_scores(scores: Floats, weights: Floats, edges: Floats) -> Floats:
    """The weight in each bin (edges[i-1], edges[i]], and below it the weighted sum of scores."""
    out = np.zeros((2, len(edges) + 1))
    _bin(scores, weights, np.array(edges, np.float64), out)
    return out


def total_loss(normal: Floats, offset: float, kind: str, sigma: float, rows: Rows) -> Floats:
    """The sum of the unsmoothed loss, that of the smoothed one, and then its gradient."""
    total, scores = np.zeros(rows.dimension + 3), np.empty(rows.count)
    total[0], total[1], total[-1] = _sum_loss(
        rows.raw,
        rows.index,
        rows.weights,
        rows.center,
        np.array(normal, np.float64),
        float(offset + rows.center @ normal),
        kind == "ramp",
        float(sigma),
        scores,
        total[2:-1],
    )
    _last_scores[rows] = np.append(normal, offset).tobytes(), scores
    total[2:-1] += total[-1] * rows.center
    return total


def total_curvature(normal: Floats, offset: float, kind: str, sigma: float, rows: Rows) -> Floats:
    """The Hessian of the summed loss, by the normal and then the offset."""
    total = np.zeros((rows.dimension + 1, rows.dimension + 1))
    for block, weights in rows.blocks():
        curvatures = weights * _derivatives(block @ normal + offset, kind, sigma)[2] / sigma
        bent = np.flatnonzero(curvatures)
        stack: Any = sparse.hstack if rows.is_sparse else np.hstack
        lifted = stack([block[bent], np.ones((len(bent), 1))])
        total += lifted.T @ (lifted * curvatures[bent, None])
    return total


def total_histogram(normal: Floats, offset: float, edges: Floats, rows: Rows) -> Floats:
    """`bin_scores` of the rows' scores."""
    if _last_scores.get(rows, (b"",))[0] != np.append(normal, offset).tobytes():
        # The same loop as always, so that no answer depends on what was asked before.
        total_loss(normal, offset, "ramp", 0.0, rows)
    return bin_scores(_last_scores[rows][1], rows.weights, edges)
