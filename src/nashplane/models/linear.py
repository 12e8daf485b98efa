"""A fitted linear classifier with one hyperplane for each pair of classes."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from nashplane.arrays import Floats, nonnegative_array, refuse_missing
from nashplane.dataframes import column_names, labels_of
from nashplane.errors import InputError
from nashplane.models.votes import class_pairs as class_pairs
from nashplane.models.votes import class_votes
from nashplane.rows.memory import Rows

_ACCEPTED: dict[str, Any] = {"accept_sparse": "csr", "dtype": (np.float64, np.float32)}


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
        rows = validate_data(self, self._named(X), reset=False, **_ACCEPTED)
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

    def _split(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, class_weight: Any = None
    ) -> list[Rows]:
        """Check the training data, set `classes_`, and give each class's rows as a view of X.

        A class whose rows all weigh 0 is left out. The stores refuse NaN in their own first pass.
        """
        refuse_missing(y, "y")
        self._labels, self._has_names = labels_of(X), bool(column_names(X))
        X, labels = validate_data(self, self._named(X), y, ensure_all_finite=False, **_ACCEPTED)
        if labels.dtype.kind not in "biu":
            check_classification_targets(labels)
        weights = None
        if sample_weight is not None:
            weights = nonnegative_array(sample_weight, "sample_weight", 0, 1)
            if weights.shape not in ((), labels.shape):
                raise InputError(f"sample_weight has {len(weights)} entries for {len(labels)} rows")
            weights = np.broadcast_to(weights, labels.shape)
        classes, codes = np.unique(labels, return_inverse=True)
        totals = np.bincount(codes, weights).astype(np.float64)
        if class_weight is not None:
            factors = _class_factors(class_weight, classes, totals)
            weights, totals = factors[codes] * (1 if weights is None else weights), totals * factors
        present = np.flatnonzero(totals)
        if not len(present):
            raise InputError("every row has a weight of zero")
        if len(present) == 1:
            raise InputError("y holds only one class of weight above zero; two are needed")
        self.classes_ = classes[present]
        members = (np.flatnonzero(codes == code) for code in present)
        return [Rows(X, None if weights is None else weights[index], index) for index in members]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _class_factors(class_weight: Any, classes: NDArray[Any], totals: Floats) -> Floats:
    if class_weight == "balanced":
        return totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, np.inf)
    factors = compute_class_weight(class_weight, classes=classes, y=classes)
    return nonnegative_array(factors, "class_weight")
