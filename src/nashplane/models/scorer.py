"""The one scorer: a hyperplane for each pair of classes, applied to rows, and their vote."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nashplane.arrays import Floats, Indices, finite_array, nonnegative_array
from nashplane.columns.names import listed
from nashplane.columns.schema import ABSENT, Schema
from nashplane.columns.study import StudySchema
from nashplane.coordinator.result import Result
from nashplane.errors import InputError
from nashplane.features.maps import features_of
from nashplane.models.preparation import Preparation, dual_norm_of
from nashplane.spaces.base import Space
from nashplane.tables.blocks import BLOCK_CELLS, Matrix, dense
from nashplane.tables.coordinates import encode, is_sparse


def class_pairs(count: int) -> list[tuple[int, int]]:
    """The positive and the negative class of each hyperplane."""
    return list(combinations(range(count), 2))


def svc_order(count: int) -> list[int]:
    """The order of `classes_` that gives the signs of `SVC`: of two, the second is positive."""
    return [1, 0] if count == 2 else list(range(count))


class Predictions(NamedTuple):
    """For each row, the index of its class, its score and its certified robust radius.

    With two classes the score is higher for the first. With more, it is the winner's least
    score against a rival. No move shorter than the radius changes the class.
    """

    winners: Indices
    scores: Floats
    radii: Floats


@dataclass(frozen=True, eq=False)
class Scorer:
    """The scores <preparation(x), coef> + intercept, with a row of `coef` for each of `pairs`.

    Of two classes, the first has the scores above `cutoff`. Divided by its entry of `dual_norms`,
    a score's excess is a signed distance. Those are NaN where no norm is known.
    """

    schema: Schema
    classes: NDArray[Any]
    coef: Floats
    intercept: Floats
    dual_norms: Floats
    preparation: Preparation = field(default_factory=Preparation)
    cutoff: float = 0.0
    #: How a frame's cells are read, if the sites shared a schema.
    study: StudySchema | None = None

    @property
    def dimension(self) -> int:
        """The number of coordinates of a row, before any feature map."""
        features = self.preparation.features
        return features.dimension if features else self.coef.shape[1]

    @property
    def pairs(self) -> list[tuple[int, int]]:
        return class_pairs(len(self.classes))

    def rows(self, X: Any) -> Matrix:
        """An array, a sparse matrix or a data frame, checked and in the model's coordinates."""
        rows = encode(X, self.schema, self.preparation.fill, self.study)
        self._check_width(rows.shape[1], "the rows have")
        return rows

    def aligned(self, schema: Schema, dimension: int) -> "Scorer":
        """The same classifier in the players' coordinates. One that it lacks counts for nothing."""
        if not (self.schema.columns and schema.columns) or schema.columns == self.schema.columns:
            self._check_width(dimension, "the players have")
            return self
        schema.check_serves(self.schema, "the players have")
        indices, extra, _ = schema.align(self.schema.columns)
        own = self.preparation
        if own.features:
            raise InputError(
                f"the players have {listed(extra or schema.columns)}, but a curved model takes "
                "just the columns and categories that it was trained on"
            )

        def placed(values: Floats) -> Floats:
            return np.where(indices == ABSENT, 0.0, values.take(indices, axis=-1))

        fill = None if own.fill is None else placed(own.fill)
        clamp = own.clamp and (placed(own.clamp[0]), placed(own.clamp[1]))
        preparation = Preparation(fill, clamp)
        return replace(self, schema=schema, coef=placed(self.coef), preparation=preparation)

    def scores(self, rows: Matrix) -> Floats:
        """A column of scores for each pair of classes."""
        return np.concatenate([*self._blocks(rows)])

    def decision_function(self, rows: Matrix) -> Floats:
        """For two classes, a score that is higher for the first; else each class's votes."""
        if len(self.classes) == 2:
            return self.scores(rows)[:, 0]
        return np.concatenate([*map(self._votes, self._blocks(rows))])

    def predict(self, rows: Matrix) -> NDArray[Any]:
        """The class of each row."""
        return self.classes[np.concatenate([*map(self._winners, self._blocks(rows))])]

    def predictions(self, rows: Matrix) -> Predictions:
        """Each row's class, with its score and radius."""
        blocks = map(self._predictions, self._blocks(rows))
        return Predictions(*map(np.concatenate, zip(*blocks, strict=True)))

    def _blocks(self, rows: Matrix) -> Iterator[Floats]:
        """The scores, of few enough rows at a time that their features take little memory."""
        size = max(1, BLOCK_CELLS // max(self.preparation.cells(rows), len(self.coef)))
        for start in range(0, max(rows.shape[0], 1), size):
            block = rows if size >= rows.shape[0] else rows[start : start + size]
            yield self.preparation(block) @ self.coef.T + self.intercept

    def _predictions(self, scores: Floats) -> Predictions:
        winners = self._winners(scores)
        sides = self._sides.T[winners]
        margins = np.where(sides == 0, np.inf, sides * (scores - self.cutoff))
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
        return replace(
            self,
            classes=self.classes[order],
            coef=signs[:, None] * self.coef[planes],
            intercept=signs * self.intercept[planes],
            dual_norms=self.dual_norms[planes],
            cutoff=signs[0] * self.cutoff,
        )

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
            return np.where(scores[:, 0] > self.cutoff, 0, 1)
        return self._votes(scores).argmax(axis=1)

    def _check_width(self, width: int, subject: str) -> None:
        if width != self.dimension:
            raise InputError(f"{subject} {width} columns, but the model has {self.dimension}")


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
            For two classes, a score for each row. Above the threshold, which is 0 unless one was
            chosen or the model is calibrated, it gives a `Model`'s `classes[0]` and an estimator's
            `classes_[1]`. For more, a column for each class; the largest wins.
        """
        scorer = self.scorer()
        return scorer.decision_function(self._rows(scorer, X))

    def _rows(self, scorer: Scorer, X: Any) -> Matrix:
        return scorer.rows(X)


def binary_scorer(model: Any, space: Space | None = None, scale: ArrayLike | None = None) -> Scorer:
    """The scorer of any model of two classes, with distances in `space` after dividing by `scale`.

    With neither, they are in the model's own norm and scale if it has them, and else Euclidean.
    """
    from nashplane.spaces.lp import EUCLIDEAN, Lp  # Here for the start-up time of `predict`.

    scorer = model.scorer() if isinstance(model, Classifier) else _plain_scorer(model)
    if (len(scorer.coef), len(scorer.intercept), len(scorer.classes)) != (1, 1, 2):
        raise InputError("this needs a model of two classes: pass one pair's (coef, intercept)")
    if space is None and scale is None and not np.isnan(scorer.dual_norms).any():
        return scorer
    space, width, features = space or EUCLIDEAN, scorer.dimension, scorer.preparation.features
    units = np.ones(width) if scale is None else nonnegative_array(scale, "the scale", 1)
    if units.shape != (width,) or not units.all():
        raise InputError(f"the scale must be {width} positive numbers")
    space.chart(width)  # Refuses a space of another dimension.
    if features is None:
        norm = space.dual_norm(scorer.coef[0] * units)
    elif isinstance(space, Lp) and space.p == 2 and space.weights is None:
        norm = (units / features.scale).max() * features_of(features).slope(scorer.coef[0])
    else:
        raise InputError("distances to a curved boundary are bounded only in the Euclidean norm")
    return replace(scorer, dual_norms=np.array([norm]))


def _plain_scorer(model: Any) -> Scorer:
    """From a pair (coef, intercept), a result or another library's classifier."""
    schema, classes = Schema(), np.array([1, -1])
    if isinstance(model, Result) and model.coef is not None:
        plane = model.coef[None], np.array([model.intercept]), np.array([dual_norm_of(model)])
        return Scorer(Schema.of(model), classes, *plane, Preparation.of(model))
    if isinstance(model, tuple | list) and len(model) == 2:
        coef, intercept = model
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
