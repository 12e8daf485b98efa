"""From a classifier's scores to probabilities."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from nashplane.arrays import Floats
from nashplane.errors import InputError


def check_prevalence(prevalence: float) -> float:
    """`prevalence`, which must be a share that leaves room for both classes."""
    if not 0 < prevalence < 1:
        raise InputError(f"the prevalence must lie between 0 and 1, not {prevalence}")
    return prevalence


def _log_odds(prevalence: float) -> float:
    return float(np.log(check_prevalence(prevalence) / (1 - prevalence)))


@dataclass(frozen=True)
class Calibration:
    """The positive class has log-odds slope * score + intercept where its share is `prevalence`."""

    slope: float
    intercept: float
    prevalence: float

    def __post_init__(self) -> None:
        check_prevalence(self.prevalence)
        if not np.isfinite([self.slope, self.intercept]).all():
            raise InputError("a calibration's slope and intercept must be finite")

    def probability(self, scores: ArrayLike, prevalence: float | None = None) -> Floats:
        """The positive class's probability at each score, for this or another `prevalence`."""
        shift = 0.0 if prevalence is None else _log_odds(prevalence) - _log_odds(self.prevalence)
        log_odds = self.slope * np.asarray(scores, np.float64) + self.intercept + shift
        return np.exp(-np.logaddexp(0, -log_odds))
