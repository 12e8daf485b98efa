"""95% intervals that cover both the luck of which rows were held out and any privacy noise.

Each is a score interval: the values from which the estimate lies within 1.96 of their own standard
errors. Unlike the estimate plus or minus its error, it stays honest near 0 and 1.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq

from nashplane.arrays import Floats

Interval = tuple[float, float]

TWO_SIDED, ONE_SIDED = 1.959963984540054, 1.6448536269514722
# The model of an AUC's variance counts as much as this many rows that are ranked wrongly.
MODEL_ROWS = 0.5


def share_noise(share: float, rows: float, noise: Floats, is_sized: ArrayLike) -> float:
    """The error that noise on each class's two counts, right and wrong, gives the share right."""
    spread = np.where(is_sized, 0.5, share**2 + (1 - share) ** 2)
    return float(np.sqrt(noise**2 @ spread) / rows)


def share_interval(share: float, rows: float, noise: Floats, is_sized: ArrayLike) -> Interval:
    """Wilson's interval, with the variance of `share_noise` added."""

    def reach(true: float) -> float:
        error = share_noise(true, rows, noise, is_sized)
        # Estimates stop at 0 and 1. Where noise reaches past one, all misses are on the other side.
        room = 1 - true if share < true else true
        errors = ONE_SIDED if room < TWO_SIDED * error else TWO_SIDED
        return errors * math.sqrt(true * (1 - true) / rows + error**2)

    return _score_interval(share, reach)


def auc_interval(counts: Floats, auc: float, noise: float) -> Interval:
    """From each class's `counts` by score, and the error that privacy `noise` gives the AUC.

    Hanley and McNeil's model says how the variance changes with the AUC. DeLong's estimate sets
    its size, as far as there are enough wrongly ranked rows to tell.
    """
    sizes = counts.sum(axis=1)
    shares = counts / sizes[:, None]
    # For a row in each bin, the share of the other class that it is ranked rightly against.
    lower = shares.cumsum(axis=1) - shares / 2
    placements = np.array([lower[1], 1 - lower[0]])
    delong = (shares * (placements - auc) ** 2).sum(axis=1) @ (1 / np.maximum(sizes - 1, 1))

    def modelled(true: float) -> float:
        others = max(sizes.mean() - 1, 0) * ((1 - true) / (2 - true) + true / (1 + true))
        return float(true * (1 - true) * (1 + others) / sizes.prod())

    wrong = 2 * sizes.min() * min(auc, 1 - auc)
    measured = wrong * delong / modelled(auc) if wrong > 0 else 0.0
    factor = (measured + MODEL_ROWS) / (wrong + MODEL_ROWS)
    return _score_interval(
        auc, lambda true: TWO_SIDED * math.sqrt(factor * modelled(true) + noise**2)
    )


def _score_interval(estimate: float, reach: Callable[[float], float]) -> Interval:
    """The true values that are within their own `reach` of the estimate."""

    def excess(true: float) -> float:
        return abs(true - estimate) - reach(true)

    # At exactly 0 or 1 the variance can vanish, which would look like the interval's end.
    inside = float(np.clip(estimate, 1e-12, 1 - 1e-12))
    low, high = (end if excess(end) <= 0 else brentq(excess, inside, end) for end in (0.0, 1.0))
    return min(low, estimate), max(high, estimate)
