"""The one scorer: a hyperplane for each pair of classes, applied to rows, and their vote."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nashplane.arrays import Floats, Indices, finite_array, nonnegative_array
from nashplane.columns.schema import ABSENT, Schema
from nashplane.coordinator.result import Result
from nashplane.errors import InputError
from nashplane.spaces.base import Space
from nashplane.tables.blocks import Matrix, dense
from nashplane.tables.coordinates import encode, is_sparse


def class_pairs(count: int) -> list[tuple[int, int]]:
    """The positive and the negative class of each hyperplane."""
    return list(combinations(range(count), 2))


def svc_order(count: int) -> list[int]:
    """The order of `classes_` that gives the signs of `SVC`: of two, the second is positive."""
    return [1, 0] if count == 2 else list(range(count))


class Predictions(NamedTuple):
    """For each row, the index of its class, its score and its certified robust radius.

    With two classes the score is positive for the first. With more, it is the winner's least
    score against a rival. No move shorter than the radius changes the class.
    """

    winners: Indices
    scores: Floats
    radii: Floats


@dataclass(frozen=True, eq=False)
class Scorer:
    """The scores <x, coef> + intercept, with a row of `coef` for each of `pairs`.

    Divided by its entry of `dual_norms`, a score is a signed distance. Those are NaN where no
    norm is known: `binary_scorer` sets them.
    """

    schema: Schema
    classes: NDArray[Any]
    coef: Floats
    intercept: Floats
    dual_norms: Floats

    @property
    def pairs(self) -> list[tuple[int, int]]:
        return class_pairs(len(self.classes))

    def rows(self, X: Any) -> Matrix:
        """An array, a sparse matrix or a data frame, checked and in the model's coordinates."""
        rows = encode(X, self.schema)
        self._check_width(rows.shape[1], "the rows have")
        return rows

    def coef_for(self, schema: Schema, dimension: int) -> Floats:
        """The coefficients in the players' coordinates, with 0 for any that the model lacks."""
        if not (self.schema.columns and schema.columns):
            self._check_width(dimension, "the players have")
            return self.coef
        schema.check_serves(self.schema, "the players have")
        indices = schema.align(self.schema.columns).indices
        return np.where(indices == ABSENT, 0.0, self.coef.take(indices, axis=1))

    def scores(self, rows: Matrix) -> Floats:
        """A column of scores for each pair of classes."""
        return rows @ self.coef.T + self.intercept

    def decision_function(self, rows: Matrix) -> Floats:
        """For two classes, a score that is positive for the first; else each class's votes."""
        scores = self.scores(rows)
        return scores[:, 0] if len(self.classes) == 2 else self._votes(scores)

    def predict(self, rows: Matrix) -> NDArray[Any]:
        """The class of each row."""
        return self.classes[self._winners(self.scores(rows))]

    def predictions(self, rows: Matrix) -> Predictions:
        """Each row's class, with its score and radius."""
        scores = self.scores(rows)
        winners = self._winners(scores)
        sides = self._sides.T[winners]
        margins = np.where(sides == 0, np.inf, sides * scores)
        # A class that beats every rival keeps its win until it crosses one of its own planes.
        radii = self.distances(margins).min(axis=1)
        shown = scores[:, 0] if len(self.classes) == 2 else margins.min(axis=1)
        return Predictions(winners, shown, radii)

    def distances(self, margins: Floats) -> Floats:
        """From scores that are positive on the right side, the distances to the wrong side."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(margins > 0, margins / self.dual_norms, 0.0)

    def reordered(self, order: ArrayLike) -> "Scorer":
        """The same classifier with its classes in another order."""
        order = np.asarray(order)
        first, second = order[np.array(self.pairs).T]
        # The one plane that has both classes, and the side on which it has the first.
        planes = (self._sides[:, first] * self._sides[:, second]).argmin(axis=0)
        signs = self._sides[planes, first]
        coef, intercept = signs[:, None] * self.coef[planes], signs * self.intercept[planes]
        return Scorer(self.schema, self.classes[order], coef, intercept, self.dual_norms[planes])

    @cached_property
    def _sides(self) -> Floats:
        """For each plane and class: 1 or -1 for the class's side, or 0 if it has none."""
        positive, negative = np.eye(len(self.classes))[np.array(self.pairs).T]
        return positive - negative

    def _votes(self, scores: Floats) -> Floats:
        """Each class's wins, plus a fraction that grows with its scores and breaks ties."""
        wins = (scores >= 0) @ self._sides.clip(min=0) - (scores < 0) @ self._sides.clip(max=0)
        confidence = scores @ self._sides
        return wins + confidence / (3 * (np.abs(confidence) + 1))

    def _winners(self, scores: Floats) -> Indices:
        if len(self.classes) == 2:
            return np.where(scores[:, 0] > 0, 0, 1)
        return self._votes(scores).argmax(axis=1)

    def _check_width(self, width: int, subject: str) -> None:
        if width != self.coef.shape[1]:
            raise InputError(f"{subject} {width} columns, but the model has {self.coef.shape[1]}")


class Classifier:
    """A model of this package: one that has a scorer."""

    def scorer(self) -> Scorer:
        """The model as arrays. Of two classes, the first is the one with positive scores."""
        raise NotImplementedError

    def predict(self, X: Any) -> NDArray[Any]:
        """The class of each row.

        Parameters
        ----------
        X : data frame, array or sparse matrix
            The rows. A `Model` finds a frame's columns by name and encodes its text as in
            training. An array must be in the model's coordinates.

        Returns
        -------
        ndarray
            A class for each row.
        """
        scorer = self.scorer()
        return scorer.predict(self._rows(scorer, X))

    def decision_function(self, X: Any) -> Floats:
        """The scores behind `predict`.

        Parameters
        ----------
        X : data frame, array or sparse matrix
            As in `predict`.

        Returns
        -------
        ndarray
            For two classes, a score for each row. It is positive for a `Model`'s `classes[0]`, and
            for an estimator's `classes_[1]`. For more, a column for each class; the largest wins.
        """
        scorer = self.scorer()
        return scorer.decision_function(self._rows(scorer, X))

    def _rows(self, scorer: Scorer, X: Any) -> Matrix:
        return scorer.rows(X)


def binary_scorer(model: Any, space: Space, scale: ArrayLike | None = None) -> Scorer:
    """The scorer of any linear model of two classes, with distances in `space`.

    With `scale`, they are measured on columns divided by it.
    """
    scorer = model.scorer() if isinstance(model, Classifier) else _plain_scorer(model)
    count, width = scorer.coef.shape
    if (count, len(scorer.intercept), len(scorer.classes)) != (1, 1, 2):
        raise InputError("this needs a model of two classes: pass one pair's (coef, intercept)")
    units = np.ones(width) if scale is None else nonnegative_array(scale, "the scale", 1)
    if units.shape != (width,) or not units.all():
        raise InputError(f"the scale must be {width} positive numbers")
    space.chart(width)  # Refuses a space of another dimension.
    return replace(scorer, dual_norms=np.array([space.dual_norm(scorer.coef[0] * units)]))


def _plain_scorer(model: Any) -> Scorer:
    """From a pair (coef, intercept), a result or another library's classifier."""
    schema, classes = Schema(), np.array([1, -1])
    if isinstance(model, tuple | list) and len(model) == 2:
        coef, intercept = model
    elif isinstance(model, Result):
        coef, intercept, schema = model.coef, model.intercept, Schema.of(model)
    else:
        coef, intercept = getattr(model, "coef_", None), getattr(model, "intercept_", None)
        schema = Schema(tuple(getattr(model, "feature_names_in_", ())))
        classes = np.array(getattr(model, "classes_", (-1, 1)))[::-1]
    if coef is None or intercept is None:
        raise InputError(
            "the model must be a fitted linear classifier, a result that has a classifier, or "
            "a pair (coef, intercept)"
        )
    coef = np.atleast_2d(finite_array(dense(coef) if is_sparse(coef) else coef, "coef", 1, 2))
    intercept = np.atleast_1d(finite_array(intercept, "the intercept", 0, 1))
    return Scorer(schema, classes, coef, intercept, np.full(len(coef), np.nan))
