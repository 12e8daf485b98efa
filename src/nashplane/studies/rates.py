"""How fast a run's gap closed."""

import numpy as np

from nashplane.arrays import Floats

FEWEST_ROUNDS = 4
STALL_ROUNDS = 10
EXACT = 1e-12


def fit_rates(rounds: Floats, gaps: Floats) -> dict[str, float | str]:
    """Least-squares fits of gap ~ factor^round and gap ~ round^-order, and which `law` is closer.

    Rounds before the first positive lower bound, whose gap is 1, say nothing about the rate,
    and nor does the last leap of a game that ends exactly.
    """
    closing = (gaps < 1) & (gaps > EXACT)
    if closing.sum() < FEWEST_ROUNDS:
        return {"factor": np.nan, "order": np.nan, "law": "too few rounds"}
    rounds, logs = rounds[closing], np.log(gaps[closing])
    (slope, _), geometric_error, *_ = np.polyfit(rounds, logs, 1, full=True)
    (power, _), power_error, *_ = np.polyfit(np.log(rounds), logs, 1, full=True)
    law = "geometric" if geometric_error[0] <= power_error[0] else "power"
    stalled = len(logs) >= STALL_ROUNDS and np.ptp(logs[len(logs) // 2 :]) < 1e-9
    return {
        "factor": float(np.exp(slope)),
        "order": -float(power),
        "law": "stalled" if stalled else law,
    }
