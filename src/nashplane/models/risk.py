"""The risk of any linear classifier under a shift of its data (Ho-Nguyen and Wright, section 2).

A radius, level or target may be a number or an array. Weights need not add up to 1.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nashplane.arrays import Floats, Indices, refuse_missing
from nashplane.coordinator.match import Match
from nashplane.coordinator.risk import Figures, JointRisk, Margin, Risk
from nashplane.errors import InputError
from nashplane.models.scorer import Scorer, binary_scorer
from nashplane.spaces.base import Space
from nashplane.spaces.lp import EUCLIDEAN
from nashplane.spaces.steepest import shortest_move
from nashplane.tables.blocks import Matrix, dense


def worst_case_error(
    distances: ArrayLike, radius: ArrayLike, weights: ArrayLike | None = None
) -> Figures:
    """The largest error of any distribution within Wasserstein distance `radius` (Lemma 2.3)."""
    return Risk(distances, weights).worst_case_error(radius)


def cvar(distances: ArrayLike, level: ArrayLike, weights: ArrayLike | None = None) -> Figures:
    """The mean of the smallest share `level` of the distances (10). Larger is safer."""
    return Risk(distances, weights).cvar(level)


def largest_radius(
    distances: ArrayLike, target: ArrayLike, weights: ArrayLike | None = None
) -> Figures:
    """The largest radius whose worst-case error is at most `target` (Lemma 2.5).

    It is NaN if the rows' own error already exceeds the target.
    """
    return Risk(distances, weights).largest_radius(target)


def adversarial_error(
    distances: ArrayLike, radius: ArrayLike, weights: ArrayLike | None = None
) -> Figures:
    """The error if each row may move by `radius` (3a)."""
    return Risk(distances, weights).adversarial_error(radius)


def generalized_margin(distances: ArrayLike, weights: ArrayLike | None = None) -> Margin:
    """The error, and the margin among the rows that are classified correctly (Definition 2.1)."""
    return Risk(distances, weights).generalized_margin()


def distances_to_error(
    model: Any, X: Any, y: ArrayLike, space: Space = EUCLIDEAN, scale: ArrayLike | None = None
) -> Floats:
    """How far each row must move in `space` to be misclassified; 0 if it already is (20).

    `model` is a fitted two-class linear classifier, a result, or (coef, intercept). The last two
    take labels of +1 and -1. With `scale`, moves are measured in columns divided by it.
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
    return scorer.distances(np.where(labels == positive, 1, -1) * scorer.decision_function(rows))


def joint_risk(
    model: Any, match: Match, space: Space = EUCLIDEAN, scale: ArrayLike | None = None
) -> JointRisk:
    """The same figures, as methods, for two exact players. The first holds the positive class."""
    scorer = binary_scorer(model, space, scale)
    (coef,) = scorer.coef_for(match.schema, match.dimension)
    return JointRisk(match, coef, scorer.intercept.item(), scorer.dual_norms.item())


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
    space: Space = EUCLIDEAN,
    scale: ArrayLike | None = None,
    weights: ArrayLike | None = None,
) -> WorstCase:
    """The distribution that attains `worst_case_error`, as dense points.

    The nearest rows move onto the hyperplane until the radius is spent. At most one is split.
    """
    scorer = binary_scorer(model, space, scale)
    rows = scorer.rows(X)
    risk = Risk(_distances(scorer, rows, y), weights)
    error = risk.worst_case_error(float(radius))
    masses = np.diff(risk.shares)
    going = np.where(risk.distances > 0, np.clip(error - risk.shares[:-1], 0, masses), 0)
    probabilities = np.append(masses - going, going)
    kept = np.flatnonzero(probabilities)
    kept = kept[np.argsort(risk.order[kept % len(masses)], kind="stable")]
    moved, sources = kept >= len(masses), risk.order[kept % len(masses)]
    points = dense(rows[sources]).astype(np.float64)
    if moved.any():
        units = np.asarray(1.0 if scale is None else scale, np.float64)
        move = units * shortest_move(space, scorer.coef[0] * units)
        points[moved] -= scorer.scores(points[moved]) * move
    return WorstCase(points, np.asarray(y)[sources], probabilities[kept], sources, moved, error)
