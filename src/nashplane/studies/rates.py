"""How fast a run's gap closed, and how fast theory says that best responses close it."""

import numpy as np
from scipy import stats

from nashplane.arrays import Floats
from nashplane.sets.base import ConvexSet

FEWEST_ROUNDS = 8
STRETCHES = 4
EXACT = 1e-12
RATES = ("factor", "factor_low", "factor_high", "order", "order_low", "order_high")


def fit_rates(rounds: Floats, gaps: Floats) -> dict[str, float | str]:
    """Fits of gap ~ factor^round and gap ~ round^-order, and which `law` is closer.

    Rounds before the first positive lower bound, whose gap is 1, say nothing about the rate, and
    nor does the last, which can be a leap. The first half of the rest is taken as the transient.
    """
    closing = np.flatnonzero((gaps[:-1] < 1) & (gaps[:-1] > EXACT))
    if len(closing) < FEWEST_ROUNDS:
        return dict.fromkeys(RATES, np.nan) | {"law": "too few rounds"}
    late = closing[len(closing) // 2 :]
    rounds, logs = rounds[late], np.log(gaps[late])
    slopes, geometric_error = _slope(rounds, logs)
    orders, power_error = _slope(np.log(rounds), -logs)
    law = "geometric" if geometric_error <= power_error else "power"
    fitted = dict(zip(RATES, [*np.exp(slopes).tolist(), *orders.tolist()], strict=True))
    return fitted | {"law": "stalled" if np.ptp(logs) < 1e-9 else law}


def _slope(x: Floats, y: Floats) -> tuple[Floats, float]:
    """The least-squares slope with the ends of its 95% interval, and the squared error.

    Neighbouring rounds err together, so the interval comes from the slopes of a few stretches.
    """
    (slope, _), (error,), *_ = np.polyfit(x, y, 1, full=True)
    ends = np.unique(np.linspace(0, len(x) - 1, STRETCHES + 1).round().astype(int))
    parts = np.diff(y[ends]) / np.diff(x[ends])
    reach = stats.t.ppf(0.975, len(parts) - 1) * parts.std(ddof=1) / np.sqrt(len(parts))
    return slope + reach * np.array([0, -1, 1]), float(error)


def predicted_factor(first: ConvexSet, second: ConvexSet, normal: Floats, distance: float) -> float:
    """The gap's factor a round for Euclidean best responses, or NaN unless both sets are smooth.

    With K a set's shape operator at its nearest point, a projection shrinks a point's error by
    (I + distance K)^-1. That is R (R + distance I)^-1, where R holds the radii of curvature. The
    gap is of second order in the error.
    """
    radii = first.curvature(normal), second.curvature(-normal)
    if radii[0] is None or radii[1] is None:
        return np.nan
    shift = distance * np.eye(len(normal))
    step = np.linalg.solve(radii[0] + shift, radii[0]) @ np.linalg.solve(radii[1] + shift, radii[1])
    return float(np.abs(np.linalg.eigvals(step)).max() ** 2)
