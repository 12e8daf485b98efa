"""A two-class model's quality on held-out rows that stay with their holders."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, special

from nashplane.api import meet
from nashplane.arrays import Floats, nonnegative_array
from nashplane.coordinator.histograms import ScoreBins, least_noise, score_bins
from nashplane.coordinator.match import Match
from nashplane.coordinator.plan import Allowance
from nashplane.coordinator.result import Spend
from nashplane.coordinator.risk import JointRisk, Risk
from nashplane.errors import InputError
from nashplane.hosting.seating import Party
from nashplane.hosting.settings import split_settings
from nashplane.hosting.sites import open_sites, warn_of_unused_labels
from nashplane.models.calibration import Calibration, check_prevalence
from nashplane.models.fitting import grouping_of, listed_sites
from nashplane.models.scorer import Scorer, binary_scorer
from nashplane.spaces.base import Space
from nashplane.spaces.lp import EUCLIDEAN
from nashplane.training.spending import Account, open_account

# The default radii, as shares of the median distance to the hyperplane.
RADIUS_SHARES = (0, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3)
# A few wild scores would flatten the calibration, so it clips this share at each end.
TAIL = 0.005
# A bin has half its weight in the calibration if its rarer class is this many deviations of noise.
FAINT, REFITS = 0.1, 2
# A slope whose noise is above this share of it can be out by half. The limit is strict because
# among noisy slopes, those that look precise are the ones that came out too steep.
NOISY_SLOPE = 0.15
# Where a bin's noise is above this share of its class, few slopes of any model are that precise.
HOPELESS_NOISE = 0.05
# Replicates that differ by less than this, relatively, differ by rounding.
ROUNDING = 1e-12


@dataclass(frozen=True)
class SiteFigures:
    """The figures on one site's rows. One that needs a class which the site lacks is None.

    Attributes
    ----------
    name : str
        The site.
    weights, accuracy, sensitivity, specificity, auc
        As in `Evaluation`. Where any site is private, there is no `auc`.
    weights_noise, accuracy_noise, sensitivity_noise, specificity_noise
        The standard errors that privacy noise gives them.
    """

    name: str
    weights: tuple[float, float]
    weights_noise: tuple[float, float]
    accuracy: float | None
    accuracy_noise: float
    sensitivity: float | None
    sensitivity_noise: float
    specificity: float | None
    specificity_noise: float
    auc: float | None


@dataclass(frozen=True, eq=False, kw_only=True)
class Evaluation:
    """The figures of one hyperplane. If `spend` is not empty, all are estimates from noisy counts.

    A field that ends in `_noise` is the standard error that privacy noise gives its figure.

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
    """

    weights: tuple[float, float]
    weights_noise: tuple[float, float]
    accuracy: float
    accuracy_noise: float
    balanced_accuracy: float
    balanced_accuracy_noise: float
    sensitivity: float
    sensitivity_noise: float
    specificity: float
    specificity_noise: float
    auc: float
    auc_noise: float
    auc_resolution: float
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

    @property
    def calibration_is_noise(self) -> bool:
        """Whether privacy noise leaves the calibration too uncertain to be used."""
        return self.slope_noise > max(0, NOISY_SLOPE * self.calibration.slope)


def evaluate(
    model: Any,
    first: Any,
    second: Party | None = None,
    *,
    space: Space = EUCLIDEAN,
    scale: ArrayLike | None = None,
    radii: ArrayLike | None = None,
    prevalence: float | None = None,
    backend: str = "local",
    allowance: Allowance = None,
    **settings: Any,
) -> Evaluation:
    """Measure a model of two classes on held-out rows that stay with their holders.

    Parameters
    ----------
    model : Model, fitted linear classifier, Result or (coef, intercept)
        The classifier.
    first, second : Hull, Connection or Team
        Each class's rows. `first` holds the class that a positive score predicts: a `Model`'s
        `classes[0]`, and scikit-learn's `classes_[1]`. Without `second`, `first` is a list or a
        dict of sites as in `fit`, whose labels are matched with the model's classes.
    space : Space
        The norm in which `radii` are measured, whichever norm the model was trained in.
    scale : array, optional
        What each column is divided by before the norm is applied.
    radii : array, optional
        The Wasserstein radii of the worst-case errors. By default they follow the rows' distances.
    prevalence : float, optional
        The first class's share where the model will be used; by default, its share of these rows.
    backend : str
        As in `solve`.
    allowance : float, optional
        The share of each private holder's remaining budget to spend; by default, all of it.
    **settings
        For a list of sites: `label`, `class_names`, `classes`, `kit` and the other settings of
        `fit` that are about tables and sites.

    Returns
    -------
    Evaluation

    Examples
    --------
    >>> from nashplane import Hull, evaluate, fit
    >>> model = fit({"high": Hull([[2], [3]]), "low": Hull([[-2], [-3]])}, hard=True)
    >>> found = evaluate(model, Hull([[1], [4]]), Hull([[-1], [0.5]]))
    >>> print(found.accuracy, found.sensitivity, found.specificity)
    0.75 1.0 0.5
    """
    scorer = binary_scorer(model, space, scale)
    if second is None:
        meeting = meet_held_out(scorer, first, backend=backend, **settings)
    elif settings:
        raise InputError(f"{next(iter(settings))} is for a list of sites: give them in one list")
    else:
        meeting = meet([first, second], backend)
    with meeting as match, open_evaluation(match, scorer, allowance) as account:
        return measure(account, scorer, radii, prevalence)[0]


@contextmanager
def meet_held_out(scorer: Scorer, sites: Any, **settings: Any) -> Iterator[Match]:
    """The sites, grouped into the scorer's classes. Tables are read as in training."""
    schema, (options, reach, rest) = scorer.schema, split_settings(settings)
    if unknown := sorted(rest.keys() - {"class_names", "classes"}):
        raise InputError(f"{unknown[0]} is not a setting of evaluation")
    given, keys = listed_sites(sites, reach)
    known = scorer.classes.tolist()
    if len(known) == 2:
        known = [known[seat] for seat in scorer.pairs[0]]
    options = replace(options, categories={**options.categories, **schema.text})
    names = rest.get("class_names")
    with open_sites(given, options, reach, None, schema.inputs, keys, names) as opened:
        grouping = grouping_of(opened, names, rest.get("classes"), keys, known)
        with meet(opened.parties, reach.backend, grouping=grouping) as match:
            if options.label is None and not opened.labels and reach.backend == "local":
                warn_of_unused_labels(given, options, schema.inputs, known)
            yield match


@contextmanager
def open_evaluation(match: Match, scorer: Scorer, allowance: Allowance) -> Iterator[Account]:
    """The account that pays for evaluating each pair's plane. It has cost nothing yet."""
    for name, each in zip(match.names, match.descriptions, strict=True):
        if each.uncertain:
            raise InputError(f"{name}: evaluation needs rows without uncertainty")
    coef = scorer.coef_for(match.schema, match.dimension)
    scores = list(zip(scorer.pairs, coef, scorer.intercept.tolist(), strict=True))
    with open_account(match, {"evaluation": scores, "allowance": allowance}, allowance) as account:
        yield account


def measure(
    account: Account,
    scorer: Scorer,
    radii: ArrayLike | None = None,
    prevalence: float | None = None,
) -> list[Evaluation]:
    """The figures of each pair's plane."""
    # Every check comes before the first question, which may cost budget.
    if prevalence is not None:
        check_prevalence(prevalence)
    chosen = None if radii is None else np.atleast_1d(nonnegative_array(radii, "the radii", 0, 1))
    match = account.match
    scorer = replace(
        scorer, schema=match.schema, coef=scorer.coef_for(match.schema, match.dimension)
    )
    account.reserve()
    found = [_measure(account, scorer, at, chosen, prevalence) for at in range(len(scorer.coef))]
    account.is_finished = True
    return found


def _measure(
    account: Account, scorer: Scorer, index: int, chosen: Floats | None, prevalence: float | None
) -> Evaluation:
    pair, coef = scorer.pairs[index], scorer.coef[index]
    match, log = account.game(pair)
    intercept, dual_norm = scorer.intercept.item(index), scorer.dual_norms.item(index)
    bins = score_bins(match, coef, intercept, account.shares_of(pair), log)
    if chosen is None:
        chosen = _default_radii(bins, dual_norm)

    def figures(each: ScoreBins) -> dict[str, Any]:
        if match.is_private:
            errors = _binned_risk(each, dual_norm).worst_case_error(chosen)
        else:
            risk = JointRisk(match, coef, intercept, dual_norm)
            errors = risk.worst_case_error(chosen)
        return {**_rates(each), **asdict(_calibrate(each, prevalence)), "worst_case_errors": errors}

    found = figures(bins)
    replicates = [figures(each) for each in bins.replicates] or [found]
    noise = {
        f"{name}_noise": _deviation([each[name] for each in replicates], value)
        for name, value in found.items()
        if name != "prevalence"
    }
    calibration = Calibration(found.pop("slope"), found.pop("intercept"), found.pop("prevalence"))
    true_rates, false_rates = _roc_curve(bins)
    match.exchange.close_round()
    return Evaluation(
        **found,
        **noise,
        auc_resolution=float(np.diff(true_rates) @ np.diff(false_rates) / 2),
        thresholds=np.r_[np.inf, bins.edges[::-1], -np.inf],
        false_positive_rates=false_rates,
        true_positive_rates=true_rates,
        radii=chosen,
        calibration=calibration,
        rounds=match.exchange.rounds,
        spend=bins.spend,
        sites=tuple(map(_site_figures, match.federation.names, bins.sites)),
    )


def _site_figures(name: str, bins: ScoreBins) -> SiteFigures:
    below, above = (part.sum(axis=1) for part in np.hsplit(bins.counts, [bins.zero]))
    right, wrong = np.array([above[0], below[1]]), np.array([below[0], above[1]])

    def share(seats: list[int]) -> tuple[float | None, float]:
        hits, misses = (max(float(each[seats].sum()), 0.0) for each in (right, wrong))
        if not (total := hits + misses):
            return None, 0.0
        noise = np.hypot.reduce(bins.noise[seats]) * np.hypot(hits, misses) / total**2
        return hits / total, float(noise)

    weights = np.maximum(right + wrong, 0)
    has_curve = weights.all() and len(bins.edges) > 1
    return SiteFigures(
        name,
        tuple(weights.tolist()),
        tuple((np.sqrt(2) * bins.noise).tolist()),
        *share([0, 1]),
        *share([0]),
        *share([1]),
        float(np.trapezoid(*_roc_curve(bins))) if has_curve else None,
    )


def check_can_calibrate(account: Account) -> None:
    """Refuse, before anything is spent, where no model's calibration is likely to be kept."""
    if least_noise(account.match, account.shares) > HOPELESS_NOISE:
        raise InputError(
            "a class is too small for this budget: the calibration would be mostly privacy noise. "
            "Nothing was spent; evaluate without calibrating, or use more rows or a larger epsilon"
        )


def _deviation(replicates: list[Any], value: Any) -> Any:
    """The root of the replicates' mean squared error, in the type of `value`. It covers bias."""
    errors = np.array(replicates) - value
    root = np.hypot.reduce(np.abs(errors)) / np.sqrt(len(errors))
    root = np.where(root > ROUNDING * np.abs(value), root, 0.0)
    return root if isinstance(value, np.ndarray) else type(value)(root.tolist())


def _roc_curve(bins: ScoreBins) -> Floats:
    """The true and the false positive rates, from the highest threshold down."""
    above = np.cumsum(bins.counts[:, ::-1], axis=1)
    return np.hstack([np.zeros((2, 1)), above / above[:, -1:]])


def _rates(bins: ScoreBins) -> dict[str, Any]:
    totals = bins.counts.sum(axis=1)
    right = np.array([bins.counts[0, bins.zero :].sum(), bins.counts[1, : bins.zero].sum()])
    sensitivity, specificity = (right / totals).tolist()
    return {
        "weights": tuple(totals.tolist()),
        "accuracy": float(right.sum() / totals.sum()),
        "balanced_accuracy": (sensitivity + specificity) / 2,
        "sensitivity": sensitivity,
        "specificity": specificity,
        "auc": float(np.trapezoid(*_roc_curve(bins))),
    }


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
