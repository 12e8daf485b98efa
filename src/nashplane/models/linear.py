"""A fitted linear classifier with one hyperplane for each pair of classes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import validate_data

from nashplane.arrays import Floats, refuse_missing
from nashplane.columns.dataframes import column_names
from nashplane.models.votes import class_pairs, class_votes

ACCEPTED: dict[str, Any] = {"accept_sparse": "csr", "dtype": (np.float64, np.float32)}


class LinearClassifier(ClassifierMixin, BaseEstimator):
    """Predicts from `classes_`, `coef_` and `intercept_`, which a subclass's `fit` sets."""

    classes_: NDArray[Any]
    #: One row for each of `class_pairs`.
    coef_: Floats
    intercept_: Floats
    #: The training frame's column labels, and whether they are more than pandas' 0, 1, 2...
    _labels: tuple[str, ...] = ()
    _has_names = False

    def decision_function(self, X: Any) -> Floats:
        """For two classes, a score that is positive for `classes_[1]`; else `class_votes`."""
        if not hasattr(self, "coef_"):
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet: call fit first")
        rows = validate_data(self, self._named(X), reset=False, **ACCEPTED)
        scores = rows @ self.coef_.T + self.intercept_
        if len(self.classes_) == 2:
            return scores[:, 0]
        return class_votes(scores, class_pairs(len(self.classes_)))

    def predict(self, X: Any) -> NDArray[Any]:
        """The class of each row."""
        scores = self.decision_function(X)
        return self.classes_[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(1)]

    def _named(self, X: Any) -> Any:
        """X as scikit-learn should see it: that ignores masks, and labels that are not text."""
        refuse_missing(X, "X")
        names = column_names(X, self._labels)
        if not names or all(isinstance(label, str) for label in X.columns):
            return X
        X = X.set_axis(names, axis=1)
        if set(names) == set(self._labels):
            X = X[list(self._labels)]
        return X if self._has_names else X.to_numpy()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
