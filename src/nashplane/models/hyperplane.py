"""One hyperplane from any kind of linear model, lined up with rows or players by column name."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from nashplane.arrays import Floats, finite_array, nonnegative_array, refuse_missing
from nashplane.columns.dataframes import column_names
from nashplane.columns.names import find_names, index_range, inputs_of, listed
from nashplane.coordinator.match import Match
from nashplane.errors import InputError
from nashplane.protocol.game import Category
from nashplane.rows.memory import Rows
from nashplane.spaces.base import Space

if TYPE_CHECKING:
    from nashplane.models.document import Model, Plane


@dataclass(frozen=True, eq=False)
class Hyperplane:
    """The score <x, coef> + intercept. Divided by `dual_norm`, it is a signed distance."""

    coef: Floats
    intercept: float
    dual_norm: float
    columns: tuple[str, ...] = ()
    categories: tuple[Category, ...] = ()
    #: The negative and the positive label.
    labels: tuple[Any, Any] = (-1, 1)

    @classmethod
    def of(cls, model: Any, space: Space, scale: ArrayLike | None = None) -> "Hyperplane":
        """From a fitted scikit-learn classifier, a result, or a pair (coef, intercept).

        Distances are measured in `space`, on columns divided by `scale`.
        """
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
            raise InputError("this needs a model of two classes: pass one pair's (coef, intercept)")
        units = np.ones(coef.size) if scale is None else nonnegative_array(scale, "the scale", 1)
        if units.shape != (coef.size,) or not units.all():
            raise InputError(f"the scale must be {coef.size} positive numbers")
        space.chart(coef.size)  # Refuses a space of another dimension.
        if saved := getattr(model, "model", None):
            columns, categories = saved.columns, saved.encoding
        else:
            columns = getattr(model, "feature_names_in_", getattr(model, "columns", ()))
            categories = getattr(model, "categories", ())
        negative, positive = getattr(model, "classes_", (-1, 1))
        coef, labels = coef.ravel(), (negative, positive)
        norm = space.dual_norm(coef * units)
        return cls(coef, intercept.item(), norm, tuple(columns), categories, labels)

    @classmethod
    def saved(cls, model: "Model", plane: "Plane") -> "Hyperplane":
        """One plane of a model file, in that model's own space and scale."""
        columns = tuple(model.columns)
        return cls(np.array(plane.coef), plane.intercept, plane.dual_norm, columns, model.encoding)

    def coef_for(self, match: Match) -> Floats:
        """The coefficients in the players' coordinates, with 0 for any that the model lacks."""
        if not (self.columns and match.columns):
            self._check_width(match.dimension, "the players have")
            return self.coef
        # A category that no row has, or a column that a LIBSVM file never mentions, is all zero.
        if not (index_range(self.columns) and index_range(match.columns)):
            categories = match.categories
            for kind, wanted, offered in zip(
                ("text", "numeric"),
                _inputs_by_kind(self.columns, self.categories),
                _inputs_by_kind(match.columns, categories),
                strict=True,
            ):
                _check_offered(wanted, offered, f"the players have no {kind} column")
        places = find_names(match.columns, self.columns)
        return np.array([0.0 if place is None else self.coef[place] for place in places])

    def rows(self, X: Any) -> Rows:
        """`X` in the model's coordinates. A data frame's columns are found by name."""
        if self.columns and (names := list(column_names(X, self.columns))):
            X = X.iloc[:, _check_offered(list(self.columns), names, "the rows have no column")]
        rows = Rows(X)
        self._check_width(rows.dimension, "the rows have")
        return rows

    def distances(self, rows: Rows, y: ArrayLike) -> Floats:
        """Each row's distance to misclassification: equation (20) of Ho-Nguyen and Wright."""
        refuse_missing(y, "the labels")
        labels = np.asarray(y)
        if labels.shape != (rows.count,):
            raise InputError(f"there must be one label for each of the {rows.count} rows")
        is_negative, is_positive = (labels == label for label in self.labels)
        if not (is_negative | is_positive).all():
            raise InputError(f"every label must be {self.labels[0]} or {self.labels[1]}")
        scores = finite_array(rows.scores(self.coef), "the rows") + self.intercept
        margins = np.maximum(np.where(is_positive, scores, -scores), 0)
        return margins / self.dual_norm if self.dual_norm else np.where(margins > 0, np.inf, 0)

    def _check_width(self, width: int, subject: str) -> None:
        if width != len(self.coef):
            raise InputError(f"{subject} {width} columns, but the model has {len(self.coef)}")


def _inputs_by_kind(
    columns: tuple[str, ...], categories: tuple[Category, ...]
) -> tuple[list[str], list[str]]:
    text = [each.column for each in categories]
    return text, [name for name in inputs_of(columns, categories) if name not in text]


def _check_offered(wanted: list[str], offered: list[str], complaint: str) -> list[int | None]:
    places = find_names(wanted, offered)
    if missing := [name for name, place in zip(wanted, places, strict=True) if place is None]:
        raise InputError(f"{complaint} {listed(missing)}, which the model needs")
    return places
