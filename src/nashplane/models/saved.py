"""A model file as a fitted scikit-learn classifier."""

from os import PathLike
from typing import Any, NoReturn

import numpy as np
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_array

from nashplane.arrays import Floats, real_array, refuse_missing
from nashplane.columns.dataframes import column_names
from nashplane.columns.names import find_names, listed
from nashplane.errors import InputError
from nashplane.models.document import Model
from nashplane.models.linear import LinearClassifier
from nashplane.models.predictions import Predictor
from nashplane.models.votes import class_pairs, class_votes
from nashplane.tables.blocks import CellBlock
from nashplane.tables.categories import Coder
from nashplane.tables.coordinates import Placement


class SavedClassifier(LinearClassifier):
    """Predicts with a `Model`. `classes_` is sorted, and `coef_` has the signs of `SVC`.

    A data frame's columns are found by name, and its text is encoded as in training. An array
    must be in the model's coordinates, `model.columns`.
    """

    def __init__(self, model: Model) -> None:
        self.model = model
        self._order = np.argsort(model.classes)
        self.classes_ = np.array(model.classes)[self._order]
        planes = {}
        for plane in model.planes:
            weights = np.array([*plane.coef, plane.intercept])
            planes[plane.positive, plane.negative] = weights
            planes[plane.negative, plane.positive] = -weights
        pairs = self._order[np.array(class_pairs(len(self._order)))]
        ordered = np.array([planes[positive, negative] for positive, negative in pairs])
        self.coef_, self.intercept_ = ordered[:, :-1], ordered[:, -1]
        self.n_features_in_ = len(model.inputs) or model.dimension
        if model.columns:
            self.feature_names_in_ = np.array(model.inputs, object)

    def fit(self, X: Any, y: Any = None) -> NoReturn:
        """Refused: the training rows stayed with their holders."""
        raise InputError("a saved model is already fitted; NashSVC trains a new one")

    def decision_function(self, X: Any) -> Floats:
        scores = self._rows(X) @ self.coef_.T + self.intercept_
        count = len(self.classes_)
        return scores[:, 0] if count == 2 else class_votes(scores, class_pairs(count))

    def robust_radius(self, X: Any) -> Floats:
        """How far each row can move, in the model's space and scale, and keep its class."""
        return Predictor(self.model).predict(self._rows(X)).radii

    @available_if(lambda self: self.model.calibration is not None)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any, prevalence: float | None = None) -> Floats:
        """Each class's probability, where the model's first class has this `prevalence`."""
        assert self.model.calibration is not None
        scores = Predictor(self.model).predict(self._rows(X)).scores
        first = self.model.calibration.probability(scores, prevalence)
        return np.column_stack([first, 1 - first])[:, self._order]

    def _rows(self, X: Any) -> Any:
        names = list(column_names(X, self.model.inputs))
        if self.model.columns and names and names != self.model.columns:
            X = self._encoded(X, names)
        refuse_missing(X, "X")
        rows = check_array(X, accept_sparse="csr", dtype=(np.float64, np.float32))
        if rows.shape[1] != self.model.dimension:
            raise InputError(f"X has {rows.shape[1]} columns, but the model {self.model.dimension}")
        return rows

    def _encoded(self, frame: Any, names: list[str]) -> Any:
        model, count = self.model, len(frame)
        places = dict(zip(model.inputs, find_names(model.inputs, names), strict=True))
        if missing := [name for name, place in places.items() if place is None]:
            raise InputError(f"X has no column {listed(missing)}")
        own = {name: frame[frame.columns[place or 0]] for name, place in places.items()}
        numeric = [name for name in own if name not in model.categories]
        numbers = np.empty((count, len(numeric)))
        for column, name in zip(numbers.T, numeric, strict=True):
            column[:] = real_array(own[name], f"column {name!r}")
        codes = np.empty((count, len(model.categories)), np.int64)
        for place, (name, values) in enumerate(model.categories.items()):
            refuse_missing(own[name], f"column {name!r}")
            cells = np.array([[str(cell)] for cell in own[name]], object).reshape(count, 1)
            codes[:, place] = Coder(name, values).codes(CellBlock(np.arange(count) + 1, cells), 0)
        return Placement.of(numeric, model.encoding, model.columns).rows(numbers, codes)


def load_model(path: str | PathLike[str]) -> SavedClassifier:
    """The fitted classifier in a file that `nashplane solve --model` or `Model.write` wrote."""
    return SavedClassifier(Model.read(path))
