"""A model's quality on held-out rows that stay with their holders."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nashplane.arrays import Floats
from nashplane.coordinator.histograms import ScoreBins, count_scores, least_noise
from nashplane.coordinator.plan import Allowance
from nashplane.coordinator.private.spending import spends
from nashplane.coordinator.risk import JointRisk, Risk
from nashplane.errors import InputError
from nashplane.hosting.seating import Party
from nashplane.models import platt
from nashplane.models.cutoffs import Choices
from nashplane.models.figures import (
    Evaluation,
    SiteFigures,
    deviation,
    main_figures,
    roc_curve,
)
from nashplane.models.held_out import Sample, held_out_rows, meet_parties, meet_sites
from nashplane.models.scorer import binary_scorer
from nashplane.models.threshold import Threshold
from nashplane.spaces.base import Space
from nashplane.training.spending import Account, open_account

# The default radii, as shares of the median distance to the hyperplane.
RADIUS_SHARES = (0, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3)
# Where a bin's noise is above this share of its class, few slopes of any model are precise enough.
HOPELESS_NOISE = 0.05


def evaluate(
    model: Any,
    first: Any,
    second: Party | None = None,
    *,
    space: Space | None = None,
    scale: ArrayLike | None = None,
    radii: ArrayLike | None = None,
    prevalence: float | None = None,
    calibrate: bool = False,
    threshold: float | None = None,
    sensitivity: float | None = None,
    held_out: bool = False,
    backend: str = "local",
    allowance: Allowance = None,
    **settings: Any,
) -> Evaluation:
    """Measure a model of two classes on held-out rows that stay with their holders.

    Parameters
    ----------
    model : Model, fitted estimator or linear classifier, Result or (coef, intercept)
        The classifier.
    first, second : Hull, Connection or Team
        Each class's rows. `first` holds the class that a positive score predicts: a `Model`'s
        `classes[0]`, and scikit-learn's `classes_[1]`. Without `second`, `first` is a list or a
        dict of sites as in `fit`, whose labels are matched with the model's classes.
    space : Space, optional
        The norm in which `radii` are measured. With neither this nor `scale`, they are in the
        model's own norm and scale, or Euclidean if it has none.
    scale : array, optional
        What each column is divided by before the norm is applied.
    radii : array, optional
        The Wasserstein radii of the worst-case errors. By default they follow the rows' distances.
    prevalence : float, optional
        The first class's share where the model will be used; by default, its share of these rows.
    calibrate : bool
        Classify the rows as the model will once it has the new calibration, and refuse rows that
        it was trained on.
    threshold : float, optional
        Classify the rows by this probability or, if there is no calibration, by this score.
    sensitivity : float, optional
        Choose the highest threshold that gives this sensitivity.
    held_out : bool
        Use only the share of each site's rows that training held out. That is the default for the
        very tables that the model was trained on.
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
    choices = Choices.of(model, scorer, radii, prevalence, calibrate, threshold, sensitivity)
    if second is None:
        meeting = meet_sites(scorer, first, backend=backend, **settings)
    elif settings:
        raise InputError(f"{next(iter(settings))} is for a list of sites: give them in one list")
    else:
        meeting = meet_parties(scorer, [first, second], backend)
    with meeting as match:
        rows = held_out_rows(match, model, scorer, held_out, calibrate)
        with open_evaluation(rows, choices, allowance) as account:
            return measure(account, rows, choices)[0]


@contextmanager
def open_evaluation(rows: Sample, choices: Choices, allowance: Allowance) -> Iterator[Account]:
    """The account that pays for evaluating each pair's plane. It has cost nothing yet."""
    match, scorer = rows.match, rows.scorer
    scores = list(zip(scorer.pairs, scorer.coef, scorer.intercept.tolist(), strict=True))
    problem: dict[str, Any] = {"evaluation": scores, "allowance": allowance}
    # Answers that were paid for serve only the same questions about the same rows.
    if choices.choose != 0 or match.view.split:
        problem["choices"] = repr((choices, match.view.split))
    with open_account(match, problem, allowance) as account:
        if choices.calibrate and least_noise(match, account.shares) > HOPELESS_NOISE:
            raise InputError(
                "a class is too small for this budget: the calibration would be mostly privacy "
                "noise. Nothing was spent; evaluate without calibrating, or use more rows or a "
                "larger epsilon"
            )
        yield account


def measure(account: Account, rows: Sample, choices: Choices) -> list[Evaluation]:
    """The figures of each pair's plane."""
    account.reserve()
    found = [_measure(account, rows, choices, at) for at in range(len(rows.scorer.coef))]
    account.is_finished = True
    return found


def _measure(account: Account, rows: Sample, choices: Choices, index: int) -> Evaluation:
    scorer = rows.scorer
    pair, coef = scorer.pairs[index], scorer.coef[index]
    intercept, dual_norm = scorer.intercept.item(index), scorer.dual_norms.item(index)
    (match, log), shares = account.game(pair), account.shares_of(pair)
    total, by_site = count_scores(match, coef, intercept, choices.choose, shares, log)
    bins = total.bins
    radii = _default_radii(bins, dual_norm) if choices.radii is None else choices.radii
    risk: Risk | JointRisk = _binned_risk(bins, dual_norm)
    if not match.is_private and dual_norm < np.inf:
        risk = JointRisk(match, coef, intercept - bins.cutoff, dual_norm)
    errors = risk.worst_case_error(radii)
    other_errors = [
        _binned_risk(each, dual_norm).worst_case_error(radii) for each in bins.replicates
    ]
    line, *lines = (platt.calibrate(each, choices.prevalence) for each in (bins, *bins.replicates))
    found, (true_rates, false_rates) = main_figures(total, rows.is_weighted), roc_curve(bins)
    sites = zip(match.federation.names, by_site, strict=True)
    match.exchange.close_round()
    return Evaluation(
        **found,
        balanced_accuracy=(found["sensitivity"] + found["specificity"]) / 2,
        balanced_accuracy_noise=float(
            np.hypot(found["sensitivity_noise"], found["specificity_noise"]) / 2
        ),
        auc_resolution=float(np.diff(true_rates) @ np.diff(false_rates) / 2),
        threshold=choices.rule
        if choices.sensitivity is None
        else Threshold(bins.cutoff, sensitivity=choices.sensitivity),
        cutoff=bins.cutoff,
        thresholds=np.r_[np.inf, bins.edges[::-1], -np.inf],
        false_positive_rates=false_rates,
        true_positive_rates=true_rates,
        radii=radii,
        worst_case_errors=errors,
        worst_case_errors_noise=deviation(other_errors, errors),
        calibration=line,
        slope_noise=deviation([each.slope for each in lines], line.slope),
        intercept_noise=deviation([each.intercept for each in lines], line.intercept),
        rounds=match.exchange.rounds,
        spend=spends(match.federation, shares) if match.is_private else (),
        sites=tuple(
            SiteFigures(name=name, **main_figures(own, rows.is_weighted)) for name, own in sites
        ),
        notes=rows.notes,
    )


def _binned_risk(bins: ScoreBins, dual_norm: float) -> Risk:
    """The risk if each row lay in the middle of its bin."""
    is_right = (np.arange(len(bins.middles)) >= bins.below) == np.array([[True], [False]])
    excess = np.abs(bins.middles - bins.cutoff)
    distances = np.maximum(excess / dual_norm, 1e-300) if dual_norm else np.inf
    return Risk(np.where(is_right, distances, 0).ravel(), bins.counts.ravel())


def _default_radii(bins: ScoreBins, dual_norm: float) -> Floats:
    median = platt.quantiles(np.abs(bins.middles - bins.cutoff), bins, 0.5) / (dual_norm or np.inf)
    return np.unique([float(f"{share * median:.0e}") for share in RADIUS_SHARES])
