"""What is true of a union of rows, from the answers of its parts."""

from collections.abc import Iterable, Sequence
from functools import reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np

from nashplane.arrays import Floats
from nashplane.protocol.game import Extremes, Moments
from nashplane.spaces.lp import p_norms


class Pooled(NamedTuple):
    """The union's mean and deviation. `within` and `between` split the latter, a row a part."""

    mean: Floats
    deviation: Floats
    within: Floats
    between: Floats


def pool(parts: Sequence[Moments], shares: Floats) -> Pooled:
    """Pool parts that hold these shares of the weight, without overflow or cancellation."""
    means = np.array([each.mean - parts[0].mean for each in parts])
    shift, roots = shares @ means, np.sqrt(shares)[:, None]
    within, between = roots * np.array([each.deviation for each in parts]), roots * (means - shift)
    deviation = p_norms(np.vstack([within, between]).T, 2)
    return Pooled(parts[0].mean + shift, deviation, within, between)


def merged_moments(parts: Sequence[Moments], shares: Floats) -> Moments:
    """The moments of a union, whose parts hold these shares of its weight."""
    low = np.min([each.low for each in parts], axis=0)
    high = np.max([each.high for each in parts], axis=0)
    mean, deviation, within, between = pool(parts, shares)
    correlation = None
    if parts[0].correlation is not None:
        unit = np.where(deviation > 0, deviation, 1)
        correlation = (between / unit).T @ (between / unit)
        for each, spread in zip(parts, within / unit, strict=True):
            correlation += each.correlation * np.outer(spread, spread)
        np.fill_diagonal(correlation, 1)
    return Moments(np.clip(mean, low, high), low, high, deviation, correlation)


def total(answers: Iterable[Any]) -> Any:
    """The sum of additive answers."""
    return reduce(add, answers)


def lowest(weights: Sequence[float], k: float, answers: Iterable[Extremes]) -> Extremes:
    """The hard margin's extreme points of a union: the best of its parts' own."""
    parts = list(answers)
    scores = np.array([each.thresholds for each in parts])
    # A part that the tail takes whole has no next score, and only repeats its last.
    scores[np.array(weights) <= k, :, 1] = scores.max(axis=(0, 2))
    best = scores[:, :, 0].argmin(axis=0)
    points = np.array([parts[part].points[row] for row, part in enumerate(best)])
    thresholds = np.sort(np.concatenate(scores, axis=1), axis=1)[:, :2]
    return Extremes(points, thresholds, parts[best[0]].curvature)
