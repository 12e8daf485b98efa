"""Platt's calibration, fitted on both classes' counts by score."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, special

from nashplane.arrays import Floats
from nashplane.coordinator.histograms import ScoreBins
from nashplane.models.calibration import Calibration

# A few wild scores would flatten the calibration, so it clips this share at each end.
TAIL = 0.005
# A bin has half its weight in the calibration if its rarer class is this many deviations of noise.
FAINT, REFITS = 0.1, 2


def quantiles(scores: Floats, bins: ScoreBins, levels: ArrayLike) -> Floats:
    """Quantiles with both classes weighed equally."""
    weights = (1 / bins.counts.sum(axis=1)) @ bins.counts
    return np.quantile(scores, np.array(levels), weights=weights, method="inverted_cdf")


def calibrate(bins: ScoreBins, prevalence: float | None) -> Calibration:
    """Platt's logistic fit on the bins, with the odds then moved to the prevalence."""
    bins = bins.uncut or bins  # A cutoff that follows the calibration must follow this one.
    scores, totals = bins.middles, bins.counts.sum(axis=1)
    scores = np.clip(scores, *quantiles(scores, bins, [TAIL, 1 - TAIL]))
    low, middle, high = quantiles(scores, bins, [0.1, 0.5, 0.9])
    unit = high - low or np.abs(scores - middle).max() or 1.0
    design = np.column_stack([(scores - middle) / unit, np.ones(len(scores))])
    # Targets just inside 0 and 1 keep the slope finite where the classes do not overlap.
    targets = np.array([totals[0] + 1, 1]) / (totals + 2)
    positive, mass = targets @ bins.counts / totals.sum(), bins.counts.sum(axis=0) / totals.sum()

    line = _logistic_fit(design, positive, mass)
    # Noise puts rows of each class far into the other's side, where they would flatten the line.
    for _ in range(REFITS if bins.noise.any() else 0):
        chances = special.expit(design @ line)
        rarer = bins.counts.sum(axis=0) * chances * (1 - chances)
        noise = np.hypot(bins.noise[0] * (1 - chances), bins.noise[1] * chances)
        trust = rarer / np.maximum(rarer + FAINT * noise, 1e-300)
        line = _logistic_fit(design, trust * positive, trust * mass)
    slope, intercept = line
    fitted = Calibration(
        float(slope / unit),
        float(intercept - slope * middle / unit),
        float(totals[0] / totals.sum()),
    )
    return fitted if prevalence is None else fitted.at(prevalence)


def _logistic_fit(design: Floats, positive: Floats, mass: Floats) -> Floats:
    def deviance(line: Floats) -> tuple[float, Floats]:
        odds = design @ line
        slopes = mass * special.expit(odds) - positive
        return float(mass @ np.logaddexp(0, odds) - positive @ odds), slopes @ design

    return optimize.minimize(deviance, np.zeros(2), jac=True, tol=1e-8).x
