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

    def at(self, prevalence: float) -> "Calibration":
        """The calibration for another mix of the same two classes, by Bayes' rule."""
        shift = _log_odds(prevalence) - _log_odds(self.prevalence)
        return Calibration(self.slope, self.intercept + shift, prevalence)

    def probability(self, scores: ArrayLike, prevalence: float | None = None) -> Floats:
        """The positive class's probability at each score, for this or another `prevalence`."""
        line = self if prevalence is None else self.at(prevalence)
        log_odds = line.slope * np.asarray(scores, np.float64) + line.intercept
        return np.exp(-np.logaddexp(0, -log_odds))

    def score(self, probability: float) -> float:
        """The score at which the positive class has this probability."""
        return (_log_odds(probability) - self.intercept) / self.slope
