"""The risk of a classifier under a shift of its data (Ho-Nguyen and Wright, section 2)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nashplane.arrays import Floats, Indices, refuse_missing
from nashplane.coordinator.match import Match
from nashplane.coordinator.result import Result
from nashplane.coordinator.risk import Figures, JointRisk, Margin, Risk
from nashplane.errors import InputError
from nashplane.models.document import Model
from nashplane.models.scorer import Scorer, binary_scorer
from nashplane.protocol.view import Clamp, Fill
from nashplane.spaces.base import Space
from nashplane.spaces.lp import EUCLIDEAN
from nashplane.spaces.steepest import shortest_move
from nashplane.tables.blocks import Matrix, dense


def worst_case_error(
    distances: ArrayLike, radius: ArrayLike, weights: ArrayLike | None = None
) -> Figures:
    """The largest error of any distribution within Wasserstein distance `radius` (Lemma 2.3).

    Parameters
    ----------
    distances : array
        Each row's distance to misclassification, as from `distances_to_error`.
    radius : float or array
        The mean distance by which the rows may be moved.
    weights : array, optional
        Each row's weight. They need not add up to 1.

    Returns
    -------
    float or ndarray
        A share of the rows for each radius.

    Examples
    --------
    >>> from nashplane import worst_case_error
    >>> print(worst_case_error([0, 1, 2, 4], [0, 0.25, 0.5]))
    [0.25  0.5   0.625]
    """
    return Risk(distances, weights).worst_case_error(radius)


def cvar(distances: ArrayLike, level: ArrayLike, weights: ArrayLike | None = None) -> Figures:
    """The conditional value at risk: the mean of the smallest distances (10). Larger is safer.

    Parameters
    ----------
    distances : array
        Each row's distance to misclassification, as from `distances_to_error`.
    level : float or array
        The share of the rows to average over, at most 1.
    weights : array, optional
        Each row's weight. They need not add up to 1.

    Returns
    -------
    float or ndarray
        A distance for each level.

    Examples
    --------
    >>> from nashplane import cvar
    >>> cvar([0, 1, 2, 4], 0.5)
    0.5
    """
    return Risk(distances, weights).cvar(level)


def largest_radius(
    distances: ArrayLike, target: ArrayLike, weights: ArrayLike | None = None
) -> Figures:
    """The largest radius whose worst-case error is at most `target` (Lemma 2.5).

    Parameters
    ----------
    distances : array
        Each row's distance to misclassification, as from `distances_to_error`.
    target : float or array
        The error that can be accepted, as a share of the rows.
    weights : array, optional
        Each row's weight. They need not add up to 1.

    Returns
    -------
    float or ndarray
        A radius for each target, or NaN where the rows' own error already exceeds it.
    """
    return Risk(distances, weights).largest_radius(target)


def adversarial_error(
    distances: ArrayLike, radius: ArrayLike, weights: ArrayLike | None = None
) -> Figures:
    """The error if each row may move by `radius` (3a).

    Parameters
    ----------
    distances : array
        Each row's distance to misclassification, as from `distances_to_error`.
    radius : float or array
        How far each row may move.
    weights : array, optional
        Each row's weight. They need not add up to 1.

    Returns
    -------
    float or ndarray
        A share of the rows for each radius.
    """
    return Risk(distances, weights).adversarial_error(radius)


def generalized_margin(distances: ArrayLike, weights: ArrayLike | None = None) -> Margin:
    """The error, and the margin among the rows that are classified correctly (Definition 2.1).

    Parameters
    ----------
    distances : array
        Each row's distance to misclassification, as from `distances_to_error`.
    weights : array, optional
        Each row's weight. They need not add up to 1.

    Returns
    -------
    Margin
        The pair (error, margin).
    """
    return Risk(distances, weights).generalized_margin()


def distances_to_error(
    model: Any, X: Any, y: ArrayLike, space: Space | None = None, scale: ArrayLike | None = None
) -> Floats:
    """How far each row must move to be misclassified; 0 if it already is (20).

    Parameters
    ----------
    model : Model, fitted linear classifier, Result or (coef, intercept)
        A model of two classes. The last two take labels of +1 and -1.
    X : data frame, array or sparse matrix
        The rows. A frame's columns are found by name, and its text is encoded as in training.
    y : array
        Each row's class.
    space : Space, optional
        The norm in which moves are measured.
    scale : array, optional
        What each column is divided by before the norm is applied. With neither `space` nor
        `scale`, both are the model's own. Otherwise, and for a model that has none, they default
        to the Euclidean norm and the columns' own units.

    Returns
    -------
    ndarray
        A distance for each row. For a curved boundary it is a lower bound.

    Examples
    --------
    >>> from nashplane import distances_to_error
    >>> print(distances_to_error(([3, 4], 0), [[3, 4], [3, 4]], [1, -1]))
    [5. 0.]
    """
    scorer = binary_scorer(model, space, scale)
    return _distances(scorer, scorer.rows(X), y)


def _distances(scorer: Scorer, rows: Matrix, y: ArrayLike) -> Floats:
    refuse_missing(y, "the labels")
    labels, (positive, negative) = np.asarray(y), scorer.classes
    if labels.shape != rows.shape[:1]:
        raise InputError(f"there must be one label for each of the {rows.shape[0]} rows")
    if not ((labels == positive) | (labels == negative)).all():
        raise InputError(f"every label must be {negative} or {positive}")
    scores = scorer.decision_function(rows) - scorer.cutoff
    return scorer.distances(np.where(labels == positive, scores, -scores))


def joint_risk(
    model: Any, match: Match, space: Space | None = None, scale: ArrayLike | None = None
) -> JointRisk:
    """The risk on rows that stay with two exact players.

    Parameters
    ----------
    model, space, scale
        As in `distances_to_error`.
    match : Match
        The players, from `nashplane.api.meet`. The first holds the class of positive scores.

    Returns
    -------
    JointRisk
        It has this module's figures, such as `worst_case_error`, as methods.
    """
    scorer = binary_scorer(model, space, scale).aligned(match.schema, match.dimension)
    own, offset = scorer.preparation, scorer.intercept.item() - scorer.cutoff
    has_gaps = own.fill is not None and any(each.gaps for each in match.descriptions)
    fill = Fill(np.asarray(own.fill)) if has_gaps else None
    if fill or own.clamp or own.features:
        match = match.viewed(
            fill=fill, clamp=own.clamp and Clamp(*own.clamp), features=own.features
        )
    return JointRisk(match, scorer.coef[0], offset, scorer.dual_norms.item())


@dataclass(frozen=True, eq=False)
class WorstCase:
    """A distribution whose point i is row `sources[i]`, with `probabilities[i]`.

    Where `moved`, the point lies on the hyperplane instead, which counts as an error.
    """

    points: Floats
    labels: NDArray[Any]
    probabilities: Floats
    sources: Indices
    moved: NDArray[np.bool_]
    error: float


def worst_case_distribution(
    model: Any,
    X: Any,
    y: ArrayLike,
    radius: float,
    space: Space | None = None,
    scale: ArrayLike | None = None,
    weights: ArrayLike | None = None,
) -> WorstCase:
    """The distribution that attains `worst_case_error`, as dense points.

    The nearest rows move onto the hyperplane until the radius is spent. At most one is split.

    Parameters
    ----------
    model, X, y, space, scale
        As in `distances_to_error`.
    radius : float
        The Wasserstein radius.
    weights : array, optional
        Each row's weight. They need not add up to 1.

    Returns
    -------
    WorstCase
    """
    scorer = binary_scorer(model, space, scale)
    if scorer.preparation.features:
        raise InputError("a curved boundary has bounds on its risk, but no known worst case")
    if space is None and scale is None:
        space, scale = _own_norm(model)
    rows = scorer.rows(X)
    risk = Risk(_distances(scorer, rows, y), weights)
    error = risk.worst_case_error(float(radius))
    masses = np.diff(risk.shares)
    going = np.where(risk.distances > 0, np.clip(error - risk.shares[:-1], 0, masses), 0)
    probabilities = np.append(masses - going, going)
    kept = np.flatnonzero(probabilities)
    kept = kept[np.argsort(risk.order[kept % len(masses)], kind="stable")]
    moved, sources = kept >= len(masses), risk.order[kept % len(masses)]
    points = dense(scorer.preparation(rows[sources])).astype(np.float64)
    if moved.any():
        units = np.asarray(1.0 if scale is None else scale, np.float64)
        move = units * shortest_move(space or EUCLIDEAN, scorer.coef[0] * units)
        points[moved] -= (scorer.scores(points[moved]) - scorer.cutoff) * move
    return WorstCase(points, np.asarray(y)[sources], probabilities[kept], sources, moved, error)


def _own_norm(model: Any) -> tuple[Space | None, ArrayLike | None]:
    """The norm and the scale in which a model of two classes was trained, if it knows them."""
    if isinstance(model, Model):
        return model.norm(), model.planes[0].scale
    result = getattr(model, "result_", model)
    return (result.space, result.scale) if isinstance(result, Result) else (None, None)
