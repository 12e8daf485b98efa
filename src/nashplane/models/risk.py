"""The risk of any linear classifier under a shift of its data (Ho-Nguyen and Wright, section 2).

A radius, level or target may be a number or an array. Weights need not add up to 1.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from nashplane.api import EUCLIDEAN
from nashplane.arrays import Floats, Indices, finite_array, nonnegative_array
from nashplane.coordinator.match import Match
from nashplane.coordinator.risk import Figures, JointRisk, Margin, Risk
from nashplane.errors import InputError
from nashplane.rows.memory import Rows
from nashplane.spaces.base import Space
from nashplane.spaces.steepest import shortest_move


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


@dataclass(frozen=True, eq=False)
class Hyperplane:
    """A two-class linear model in a space. It measures in columns divided by `scale`."""

    coef: Floats
    intercept: float
    space: Space
    scale: Floats
    #: The negative and the positive label.
    labels: tuple[Any, Any]

    @classmethod
    def of(cls, model: Any, space: Space, scale: ArrayLike | None = None) -> "Hyperplane":
        """From a fitted scikit-learn classifier, a result, or a pair (coef, intercept)."""
        if isinstance(model, tuple | list) and len(model) == 2:
            coef, intercept = model
        elif hasattr(model, "coef_"):
            coef, intercept = model.coef_, model.intercept_
        else:
            coef, intercept = getattr(model, "coef", None), getattr(model, "intercept", None)
        if coef is None or intercept is None:
            raise InputError(
                "the model must be a fitted linear classifier, a result that has a classifier, or "
                "a pair (coef, intercept)"
            )
        coef = finite_array(coef.toarray() if sparse.issparse(coef) else coef, "coef", 1, 2)
        intercept = finite_array(intercept, "the intercept", 0, 1)
        if coef.size != coef.shape[-1] or intercept.size != 1:
            raise InputError("risk figures need two classes: pass one pair's (coef, intercept)")
        units = np.ones(coef.size) if scale is None else nonnegative_array(scale, "the scale", 1)
        if units.shape != (coef.size,) or not units.all():
            raise InputError(f"the scale must be {coef.size} positive numbers")
        space.chart(coef.size)  # Refuses a space of another dimension.
        negative, positive = getattr(model, "classes_", (-1, 1))
        return cls(coef.ravel(), intercept.item(), space, units, (negative, positive))

    @property
    def dual_norm(self) -> float:
        return self.space.dual_norm(self.coef * self.scale)

    def signs(self, y: ArrayLike, count: int) -> Floats:
        """+1 for each positive label and -1 for each negative one."""
        labels = np.asarray(y)
        if labels.shape != (count,):
            raise InputError(f"there must be one label for each of the {count} rows")
        if not ((labels == self.labels[0]) | (labels == self.labels[1])).all():
            raise InputError(f"every label must be {self.labels[0]} or {self.labels[1]}")
        return np.where(labels == self.labels[1], 1.0, -1.0)

    def distances(self, rows: Rows, y: ArrayLike) -> Floats:
        """Equation (20)."""
        if rows.dimension != len(self.coef):
            raise InputError(f"the model has {len(self.coef)} columns, the rows {rows.dimension}")
        scores = finite_array(rows.scores(self.coef), "the rows") + self.intercept
        margins, norm = np.maximum(self.signs(y, rows.count) * scores, 0), self.dual_norm
        return margins / norm if norm else np.where(margins > 0, np.inf, 0)


def _names(model: Any) -> list[str]:
    return list(getattr(model, "feature_names_in_", getattr(model, "columns", ())))


def _rows(model: Any, X: Any) -> Rows:
    """A data frame's columns are matched by name if the model knows their names."""
    names = _names(model)
    if names and hasattr(X, "columns"):
        if missing := [name for name in names if name not in X.columns]:
            raise InputError(f"the rows lack the model's columns {missing}")
        X = X[names]
    return Rows(X)


def distances_to_error(
    model: Any, X: Any, y: ArrayLike, space: Space = EUCLIDEAN, scale: ArrayLike | None = None
) -> Floats:
    """How far each row must move in `space` to be misclassified; 0 if it already is (20).

    `model` is a fitted two-class linear classifier, a result, or (coef, intercept). The last two
    take labels of +1 and -1. With `scale`, moves are measured in columns divided by it.
    """
    return Hyperplane.of(model, space, scale).distances(_rows(model, X), y)


def joint_risk(
    model: Any, match: Match, space: Space = EUCLIDEAN, scale: ArrayLike | None = None
) -> JointRisk:
    """The same figures, as methods, for two exact players. The first holds the positive class."""
    plane = Hyperplane.of(model, space, scale)
    names = _names(model)
    coef = plane.coef
    if names and match.columns:
        if different := sorted(set(names) ^ set(match.columns)):
            raise InputError(f"the model and the players differ in the columns {different}")
        place = {name: place for place, name in enumerate(names)}
        coef = coef[[place[name] for name in match.columns]]
    return JointRisk(match, coef, plane.intercept, plane.dual_norm)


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
    plane, rows = Hyperplane.of(model, space, scale), _rows(model, X)
    risk = Risk(plane.distances(rows, y), weights)
    error = risk.worst_case_error(float(radius))
    masses = np.diff(risk.shares)
    going = np.where(risk.distances > 0, np.clip(error - risk.shares[:-1], 0, masses), 0)
    probabilities = np.append(masses - going, going)
    kept = np.flatnonzero(probabilities)
    kept = kept[np.argsort(risk.order[kept % len(masses)], kind="stable")]
    moved, sources = kept >= len(masses), risk.order[kept % len(masses)]
    points = rows.centered(sources) + rows.center
    if moved.any():
        move = plane.scale * shortest_move(space, plane.coef * plane.scale)
        points[moved] -= np.outer(points[moved] @ plane.coef + plane.intercept, move)
    return WorstCase(points, np.asarray(y)[sources], probabilities[kept], sources, moved, error)
