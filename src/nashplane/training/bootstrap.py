"""The classifier again on resamples of the rows, which the players draw themselves."""

from contextlib import suppress

import numpy as np

from nashplane.arrays import Floats
from nashplane.coordinator.exchange import HaltError
from nashplane.coordinator.match import Match, NoRowsError
from nashplane.coordinator.plan import Plan
from nashplane.coordinator.result import Result
from nashplane.training.methods import Pair, trial

# Intervals from the rest would be too narrow if more than this share of the resamples failed.
MOST_FAILURES = 0.025


def resampled(played: Match, plan: Plan, results: dict[Pair, Result]) -> dict[Pair, Floats | None]:
    """For each pair, a row of coefficients and the intercept for each resample.

    It is None if too many resamples have no classifier, or time runs out. The fill and the feature
    map stay as they are, so that a coefficient keeps its meaning.
    """
    count = plan.bootstrap or 0
    planes: dict[Pair, list[Floats]] = {pair: [] for pair in results}
    with suppress(HaltError):
        for seed in np.random.default_rng(plan.seed).integers(1 << 63, size=count).tolist():
            with suppress(NoRowsError):
                match = played.viewed(resample=seed)
                for pair, near in results.items():
                    if found := trial(match, pair, plan, near):
                        planes[pair].append(np.r_[found.coef, found.intercept])
    least = (1 - MOST_FAILURES) * count
    return {pair: np.array(own) if len(own) >= least else None for pair, own in planes.items()}
