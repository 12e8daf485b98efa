"""An evaluation's figures, and how each follows from the counts of scores."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nashplane.arrays import Floats
from nashplane.coordinator.histograms import Counted, ScoreBins
from nashplane.coordinator.result import Spend
from nashplane.models.calibration import Calibration
from nashplane.models.intervals import Interval, auc_interval, share_interval, share_noise
from nashplane.models.threshold import Threshold

#: The classes whose rows each rate counts.
RATES = {"accuracy": [0, 1], "sensitivity": [0], "specificity": [1]}
# A slope whose noise is above this share of it can be out by half. The limit is strict because
# among noisy slopes, those that look precise are the ones that came out too steep.
NOISY_SLOPE = 0.15
# A calibration curve has at most this many groups, and fewer where they would be smaller than this.
GROUPS, GROUP_ROWS = 10, 20
# Replicates that differ by less than this, relatively, differ by rounding.
ROUNDING = 1e-12


@dataclass(frozen=True, kw_only=True)
class SiteFigures:
    """The figures on one site's rows. One that needs a class which the site lacks is None.

    Attributes
    ----------
    name : str
        The site.
    weights, accuracy, sensitivity, specificity, auc
        As in `Evaluation`, each with its `_noise`, and the last four with their `_interval`.
    """

    name: str
    weights: tuple[float, float]
    weights_noise: tuple[float, float]
    accuracy: float | None = None
    accuracy_noise: float = 0.0
    accuracy_interval: Interval | None = None
    sensitivity: float | None = None
    sensitivity_noise: float = 0.0
    sensitivity_interval: Interval | None = None
    specificity: float | None = None
    specificity_noise: float = 0.0
    specificity_interval: Interval | None = None
    auc: float | None = None
    auc_noise: float = 0.0
    auc_interval: Interval | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Evaluation:
    """The figures of one hyperplane. If `spend` is not empty, all are estimates from noisy counts.

    A field that ends in `_noise` is the standard error that privacy noise gives its figure.
    One that ends in `_interval` is a 95% interval, for that noise and for the luck of which rows
    were held out. Rows with weights have no intervals.

    Attributes
    ----------
    weights : tuple of float
        The weight of the positive class's rows, and of the negative's.
    accuracy : float
        At the held-out rows' own mix of the classes.
    sensitivity, specificity, balanced_accuracy : float
        The accuracy on the positive class, on the negative class, and their mean.
    auc, auc_resolution : float
        The area under the ROC curve, and the most by which the unknown order of the scores within
        a bin can change it.
    threshold, cutoff : Threshold, float
        The threshold at which the rows were classified, and the same as a score.
    thresholds, false_positive_rates, true_positive_rates : ndarray
        The ROC curve: the rates when a score above each threshold counts as positive.
    radii, worst_case_errors : ndarray
        The largest error within each Wasserstein radius of the held-out rows.
    calibration : Calibration
        From scores to probabilities. Its noise is `slope_noise` and `intercept_noise`.
    rounds : int
        The rounds of questions that were asked.
    spend : tuple of Spend
        What was taken of each private site's budget, with None for an exact one.
    sites : tuple of SiteFigures
        The main figures again for each site, in their order.
    notes : tuple of str
        What was filled in or left out, and which rows the model was trained on.
    """

    weights: tuple[float, float]
    weights_noise: tuple[float, float]
    accuracy: float
    accuracy_noise: float
    accuracy_interval: Interval | None = None
    balanced_accuracy: float
    balanced_accuracy_noise: float
    sensitivity: float
    sensitivity_noise: float
    sensitivity_interval: Interval | None = None
    specificity: float
    specificity_noise: float
    specificity_interval: Interval | None = None
    auc: float
    auc_noise: float
    auc_interval: Interval | None = None
    auc_resolution: float
    threshold: Threshold
    cutoff: float
    thresholds: Floats = field(repr=False)
    false_positive_rates: Floats = field(repr=False)
    true_positive_rates: Floats = field(repr=False)
    radii: Floats
    worst_case_errors: Floats
    worst_case_errors_noise: Floats
    calibration: Calibration
    slope_noise: float
    intercept_noise: float
    rounds: int
    spend: tuple[Spend | None, ...] = ()
    sites: tuple[SiteFigures, ...] = field(default=(), repr=False)
    notes: tuple[str, ...] = ()

    @property
    def calibration_is_noise(self) -> bool:
        """Whether privacy noise leaves the calibration too uncertain to be used."""
        return self.slope_noise > max(0, NOISY_SLOPE * self.calibration.slope)


def main_figures(counted: Counted, is_weighted: bool = False) -> dict[str, Any]:
    """The fields that a site and the total share, apart from those that need a missing class."""
    bins, noise, is_sized = counted.bins, counted.side_noise, counted.is_sized
    sizes = bins.counts.sum(axis=1)
    right = np.array([bins.counts[0, bins.below :].sum(), bins.counts[1, : bins.below].sum()])
    found: dict[str, Any] = {
        "weights": tuple(sizes.tolist()),
        "weights_noise": tuple((np.sqrt(2) * noise * ~is_sized).tolist()),
    }
    for name, seats in RATES.items():
        if rows := float(sizes[seats].sum()):
            found[name] = min(float(right[seats].sum() / rows), 1.0)
            terms = found[name], rows, noise[seats], is_sized[seats]
            found[f"{name}_noise"] = share_noise(*terms)
            found[f"{name}_interval"] = None if is_weighted else share_interval(*terms)
    if sizes.all():
        found["auc"] = auc = _area(bins)
        found["auc_noise"] = deviation([*map(_area, bins.replicates)], auc)
        if not is_weighted:
            found["auc_interval"] = auc_interval(bins.counts, auc, found["auc_noise"])
    return found


def roc_curve(bins: ScoreBins) -> Floats:
    """The true and the false positive rates, from the highest threshold down."""
    above = np.cumsum(bins.counts[:, ::-1], axis=1)
    return np.hstack([np.zeros((2, 1)), above / above[:, -1:]])


def _area(bins: ScoreBins) -> float:
    """The area under the ROC curve. Noise can empty a class, whose rows then rank anywhere."""
    if not bins.counts.any(axis=1).all():
        return 0.5
    return float(np.clip(np.trapezoid(*roc_curve(bins)), 0, 1))


def deviation(replicates: list[Any], value: Any) -> Any:
    """The root of the replicates' mean squared error, in the type of `value`. It covers bias."""
    errors = np.array(replicates or [value]) - value
    root = np.hypot.reduce(np.abs(errors)) / np.sqrt(len(errors))
    root = np.where(root > ROUNDING * np.abs(value), root, 0.0)
    return root if isinstance(value, np.ndarray) else float(root)


def cutoff_for(bins: ScoreBins, sensitivity: float) -> float:
    """The highest cutoff that leaves this share of the first class above it."""
    edges, above = bins.edges[::-1], roc_curve(bins)[0, 1:-1]
    at = min(int(np.searchsorted(above, sensitivity - ROUNDING)), len(edges) - 1)
    if not (at and bins.noise[0]):
        return float(edges[at])
    # Noisy bins are wide, and a whole one would overshoot by more than the noise.
    return float(np.interp(sensitivity, above[at - 1 : at + 1], edges[at - 1 : at + 1]))


def calibration_curve(found: Evaluation, calibration: Calibration) -> Floats:
    """For groups of rows by score: the mean probability, the share that is positive, the size.

    The probabilities are those for the rows' own mix of the classes.
    """
    rates = np.array([found.true_positive_rates, found.false_positive_rates])
    counts = np.diff(rates)[:, ::-1] * np.array(found.weights)[:, None]
    scores = ScoreBins(found.thresholds[-2:0:-1], counts, np.zeros(2)).middles
    sizes, total = counts.sum(axis=0), sum(found.weights)
    chances = calibration.probability(scores, found.weights[0] / total)
    count = np.clip(total // GROUP_ROWS, 2, GROUPS)
    groups = ((sizes.cumsum() - sizes / 2) / total * count).astype(np.int64)
    sums = np.array([np.bincount(groups, each) for each in (chances * sizes, counts[0], sizes)])
    sums = sums[:, sums[2] > ROUNDING * total]
    return np.column_stack([*(sums[:2] / sums[2]), sums[2]])
