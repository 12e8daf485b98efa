"""The C form: minimise |w|^2 / 2 + C * (sum of hinge losses), through the game.

Its dual maximises 2 C k - (C g(k))^2 / 2 over k, with g(k) = k * distance(k). A pair of points at
any k bounds the objective from below. A normal with its k-th scores is a classifier whose hinge
loss is known exactly, and bounds it from above. The next k is the best that the lines under g allow.
"""

import numpy as np

from nashplane.arrays import Floats
from nashplane.coordinator.loop import conclude
from nashplane.coordinator.margins import ROUGH, SoftMargins
from nashplane.coordinator.result import Result, Status
from nashplane.errors import InputError

MAX_GAMES = 200


def _best_k(lines: Floats, strength: float, largest: float) -> tuple[float, float]:
    """The k that maximises 2k - strength * g(k)^2 / 2 if g were its lines, and that maximum."""
    k, value = np.tile(lines[:, 0], 2), np.tile(lines[:, 1], 2)
    slope = lines[:, 2:].T.ravel()
    rising = slope > 0
    k, value, slope = k[rising], value[rising], slope[rising]
    low, high = 0.0, largest
    for _ in range(60):
        middle = (low + high) / 2
        heights = value + slope * (middle - k)
        top = heights.argmax() if len(heights) else None
        if top is not None and strength * heights[top] * slope[top] > 2:
            high = middle
        else:
            low = middle
    height = (value + slope * (high - k)).max(initial=0)
    return high, 2 * high - strength * height**2 / 2


def solve_at_c(margins: SoftMargins, C: float, tol: float) -> Result:
    """The soft-margin SVM for this C, with bounds on its objective."""
    if not 0 < C < np.inf:
        raise InputError(f"C must be a positive number, not {C}")
    strength = C * margins.frame.unit**2
    k, accuracy, dual, best = margins.largest_k, ROUGH, 0.0, None
    for _ in range(MAX_GAMES):
        game, verdict = margins.play(k, accuracy)
        value = 2 * k - strength * (k * game.upper) ** 2 / 2
        if best is None or value >= dual:
            dual, best = value, game
        k, primal = _best_k(margins.lines, strength, margins.largest_k)
        gap = primal - dual
        if gap <= tol**2 * primal or (verdict.status == Status.UNDECIDED and gap <= tol * primal):
            break
        accuracy = max(min(ROUGH, 0.1 * gap / (strength * (k * game.upper) ** 2 + 1e-300)), 1e-12)
    return conclude(game, verdict)
