"""A two-class model's quality on held-out rows that stay with their holders."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, special

from nashplane.api import EUCLIDEAN, meet
from nashplane.arrays import Floats, nonnegative_array
from nashplane.coordinator.histograms import ScoreBins, score_bins
from nashplane.coordinator.match import Match
from nashplane.coordinator.private.spending import Allowance
from nashplane.coordinator.result import Spend
from nashplane.coordinator.risk import JointRisk, Risk
from nashplane.errors import InputError
from nashplane.models.calibration import Calibration, check_prevalence
from nashplane.models.hyperplane import Hyperplane
from nashplane.spaces.base import Space
from nashplane.transport.hosting import Party

# The default radii, as shares of the median distance to the hyperplane.
RADIUS_SHARES = (0, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3)
# A few wild scores would flatten the calibration, so it clips this share at each end.
TAIL = 0.005


@dataclass(frozen=True, eq=False, kw_only=True)
class Evaluation:
    """The figures of one hyperplane. If `spend` is not empty, all are estimates from noisy counts.

    `accuracy` and `worst_case_errors` are for the held-out rows' own mix of the classes.
    """

    #: The weight of the positive class's rows, and of the negative's.
    weights: tuple[float, float]
    accuracy: float
    #: The standard deviation that privacy noise adds to `accuracy`.
    accuracy_noise: float
    balanced_accuracy: float
    sensitivity: float
    specificity: float
    auc: float
    #: The most by which the unknown order within the bins can change `auc`.
    auc_resolution: float
    #: The ROC curve: the rates when a score above each threshold counts as positive.
    thresholds: Floats = field(repr=False)
    false_positive_rates: Floats = field(repr=False)
    true_positive_rates: Floats = field(repr=False)
    radii: Floats
    worst_case_errors: Floats
    calibration: Calibration
    rounds: int
    spend: tuple[Spend | None, ...] = ()


def evaluate(
    model: Any,
    first: Party,
    second: Party,
    *,
    space: Space = EUCLIDEAN,
    scale: ArrayLike | None = None,
    radii: ArrayLike | None = None,
    prevalence: float | None = None,
    backend: str = "local",
    allowance: Allowance = None,
) -> Evaluation:
    """Measure a fitted linear classifier, a result or (coef, intercept) on two parties' rows.

    `first` holds the class that a positive score predicts. `radii` are measured in `space`, on
    columns divided by `scale`. `prevalence` is that class's share where the model will be used.
    Private holders pay the share `allowance` of what is left of their budgets, by default all.
    """
    plane = Hyperplane.of(model, space, scale)
    with meet([first, second], backend) as match:
        return measure(match, plane, radii, prevalence, allowance)


def measure(
    match: Match,
    plane: Hyperplane,
    radii: ArrayLike | None = None,
    prevalence: float | None = None,
    allowance: Allowance = None,
) -> Evaluation:
    """`evaluate`, for two players who have already met."""
    # Every check comes before the first question, which may cost budget.
    if prevalence is not None:
        check_prevalence(prevalence)
    chosen = None if radii is None else np.atleast_1d(nonnegative_array(radii, "the radii", 0, 1))
    for name, each in zip(match.names, match.descriptions, strict=True):
        if each.uncertain:
            raise InputError(f"{name}: evaluation needs rows without uncertainty")
    coef = plane.coef_for(match)
    bins = score_bins(match, coef, plane.intercept, allowance)

    totals = bins.counts.sum(axis=1)
    above = np.cumsum(bins.counts[:, ::-1], axis=1)
    true_rates, false_rates = np.hstack([np.zeros((2, 1)), above / above[:, -1:]])
    sensitivity, false_rate = bins.counts[:, bins.zero :].sum(axis=1) / totals
    binned = _binned_risk(bins, plane.dual_norm)
    if chosen is None:
        chosen = _default_radii(bins, plane.dual_norm)
    exact = not match.is_private
    risk = JointRisk(match, coef, plane.intercept, plane.dual_norm) if exact else binned
    errors = risk.worst_case_error(chosen)
    match.exchange.close_round()
    return Evaluation(
        weights=(float(totals[0]), float(totals[1])),
        accuracy=float(totals @ [sensitivity, 1 - false_rate] / totals.sum()),
        accuracy_noise=float(np.linalg.norm(bins.noise) / totals.sum()),
        balanced_accuracy=float(sensitivity + 1 - false_rate) / 2,
        sensitivity=float(sensitivity),
        specificity=float(1 - false_rate),
        auc=float(np.trapezoid(true_rates, false_rates)),
        auc_resolution=float(np.diff(true_rates) @ np.diff(false_rates) / 2),
        thresholds=np.r_[np.inf, bins.edges[::-1], -np.inf],
        false_positive_rates=false_rates,
        true_positive_rates=true_rates,
        radii=chosen,
        worst_case_errors=errors,
        calibration=_calibrate(bins, prevalence),
        rounds=match.exchange.rounds,
        spend=bins.spend,
    )


def _binned_risk(bins: ScoreBins, dual_norm: float) -> Risk:
    """The risk if each row lay in the middle of its bin."""
    is_right = (np.arange(len(bins.middles)) >= bins.zero) == np.array([[True], [False]])
    distances = np.maximum(np.abs(bins.middles) / dual_norm, 1e-300) if dual_norm else np.inf
    return Risk(np.where(is_right, distances, 0).ravel(), bins.counts.ravel())


def _quantiles(scores: Floats, bins: ScoreBins, levels: ArrayLike) -> Floats:
    """Quantiles with both classes weighed equally."""
    weights = (1 / bins.counts.sum(axis=1)) @ bins.counts
    return np.quantile(scores, np.array(levels), weights=weights, method="inverted_cdf")


def _default_radii(bins: ScoreBins, dual_norm: float) -> Floats:
    median = _quantiles(np.abs(bins.middles), bins, 0.5) / (dual_norm or np.inf)
    return np.unique([float(f"{share * median:.0e}") for share in RADIUS_SHARES])


def _calibrate(bins: ScoreBins, prevalence: float | None) -> Calibration:
    """Platt's logistic fit on the bins, with the odds then moved to the prevalence."""
    scores, totals = bins.middles, bins.counts.sum(axis=1)
    scores = np.clip(scores, *_quantiles(scores, bins, [TAIL, 1 - TAIL]))
    low, middle, high = _quantiles(scores, bins, [0.1, 0.5, 0.9])
    unit = high - low or np.abs(scores - middle).max() or 1.0
    design = np.column_stack([(scores - middle) / unit, np.ones(len(scores))])
    # Targets just inside 0 and 1 keep the slope finite where the classes do not overlap.
    targets = np.array([totals[0] + 1, 1]) / (totals + 2)
    positive, mass = targets @ bins.counts / totals.sum(), bins.counts.sum(axis=0) / totals.sum()

    def deviance(line: Floats) -> tuple[float, Floats]:
        odds = design @ line
        slopes = mass * special.expit(odds) - positive
        return mass @ np.logaddexp(0, odds) - positive @ odds, slopes @ design

    slope, intercept = optimize.minimize(deviance, np.zeros(2), jac=True, tol=1e-10).x
    fitted = Calibration(
        float(slope / unit),
        float(intercept - slope * middle / unit),
        float(totals[0] / totals.sum()),
    )
    return fitted if prevalence is None else fitted.at(prevalence)
