"""What the two estimators share: from X and y to one holder for each class, and back to planes."""

import warnings
from dataclasses import replace
from itertools import combinations
from numbers import Real
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from nashplane.accounting import Budget
from nashplane.api import train
from nashplane.arrays import Floats, nonnegative_array, refuse_missing
from nashplane.columns.dataframes import column_names, labels_of
from nashplane.columns.schema import Schema
from nashplane.coordinator.plan import Margin, Plan
from nashplane.coordinator.result import Result, Status
from nashplane.errors import InputError
from nashplane.features.kernel import Kernel
from nashplane.hosting.seating import Party, recipe_for
from nashplane.models.document import Model
from nashplane.models.preparation import Preparation, dual_norm_of
from nashplane.models.scorer import Classifier, Scorer, svc_order
from nashplane.rows.memory import Rows
from nashplane.sets.hull import Hull

ACCEPTED: dict[str, Any] = {"accept_sparse": "csr", "dtype": (np.float64, np.float32)}


class Estimator(Classifier, ClassifierMixin, BaseEstimator):
    """A classifier that is trained by one player for each class."""

    classes_: NDArray[Any]
    results_: list[Result]
    #: The training frame's column labels, and whether they are more than pandas' 0, 1, 2...
    _labels: tuple[str, ...] = ()
    _has_names = False
    _dual_norms: Floats

    @property
    def result_(self) -> Result:
        """The one result of a fit on two classes."""
        if len(self.results_) > 1:
            raise AttributeError("there is a result for each pair of classes: see results_")
        return self.results_[0]

    @property
    def model(self) -> Model:
        """The fitted classifier as a `Model`, which is what `save` writes."""
        scorer = self.scorer()
        results = dict(zip(scorer.pairs, self.results_, strict=True))
        model = Model.assemble(results, scorer.classes.tolist())
        return model.with_threshold(scorer.cutoff or None)

    def scorer(self) -> Scorer:
        check_is_fitted(self, "coef_")
        schema, classes = Schema(self._labels * self._has_names), self.classes_[self._seating()]
        preparation = replace(Preparation.of(self.results_[0]), fill=None)
        planes = self.coef_, self.intercept_, self._dual_norms
        return Scorer(schema, classes, *planes, preparation, self._cutoff())

    def _cutoff(self) -> float:
        """It is read at each prediction, so a threshold can be changed without a new fit."""
        if not (isinstance(self.threshold, Real) and np.isfinite(float(self.threshold))):
            raise InputError(f"threshold must be a number, not {self.threshold!r}")
        if self.threshold and len(self.classes_) > 2:
            raise InputError(f"a threshold needs two classes, and there are {len(self.classes_)}")
        return float(self.threshold)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model as `nashplane solve --model` does, for `load_model` and the command.

        Parameters
        ----------
        path : path
            The file, which is replaced in one step. It holds no rows.
        """
        self.model.write(path)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle leaves out the points and the records, which can be training rows."""
        state = dict(super().__getstate__())
        if "results_" in state:
            state["results_"] = [replace(each, points=None, history=()) for each in self.results_]
        return state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _rows(self, scorer: Scorer, X: Any) -> Any:
        return validate_data(self, self._named(X), reset=False, **ACCEPTED)

    def _named(self, X: Any) -> Any:
        """X as scikit-learn should see it: that ignores masks, and labels that are not text."""
        refuse_missing(X, "X")
        names = column_names(X, self._labels)
        if not names or all(isinstance(label, str) for label in X.columns):
            return X
        X = X.set_axis(names, axis=1)
        if set(names) == set(self._labels):
            X = X.iloc[:, Schema(names).order(self._labels)]
        return X if self._has_names else X.to_numpy()

    def _plan(self, margin: Margin | None, **settings: Any) -> Plan:
        if hasattr(self, "coef_"):
            del self.coef_  # A fit that fails must not leave the last model's planes.
        names = "space", "standardize", "tol", "max_rounds", "time_limit"
        settings |= {name: getattr(self, name) for name in names}
        kernel = Kernel.of(self.kernel, self.gamma, self.n_features)
        plan = Plan.of(margin, p=None if self.p == 2 else self.p, kernel=kernel, **settings)
        self.space_ = plan.space
        return plan

    def _split(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None) -> list[Rows]:
        """Check the training data, set `classes_`, and give each class's rows as a view of X.

        A class whose rows all weigh 0 is left out. The stores refuse NaN in their own first pass.
        """
        refuse_missing(y, "y")
        self._labels, self._has_names = labels_of(X), bool(column_names(X))
        X, labels = validate_data(self, self._named(X), y, ensure_all_finite=False, **ACCEPTED)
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
        if self.class_weight is not None:
            factors = _class_factors(self.class_weight, classes, totals)
            weights, totals = factors[codes] * (1 if weights is None else weights), totals * factors
        present = np.flatnonzero(totals)
        if not len(present):
            raise InputError("every row has a weight of zero")
        if len(present) == 1:
            raise InputError("y holds only one class of weight above zero; two are needed")
        self.classes_ = classes[present]
        self._cutoff()
        members = (np.flatnonzero(codes == code) for code in present)
        return [Rows(X, None if weights is None else weights[index], index) for index in members]

    def _train(self, hulls: list[Hull], plan: Plan) -> list[Result]:
        """A result for each of `class_pairs`."""
        order = self._seating()
        return train([self._party(hulls[at], at, plan) for at in order], plan, self.backend)

    def _seating(self) -> list[int]:
        return svc_order(len(self.classes_))

    def _party(self, hull: Hull, index: int, plan: Plan) -> Party:
        name, hull.columns = f"class {self.classes_[index]}", self._labels * self._has_names
        if self.epsilon is None:
            if self.bounds is not None or self.delta is not None:
                raise InputError("bounds and delta are for private training: give epsilon too")
            return recipe_for(hull, name, [plan.space], is_first=index == self._seating()[0])
        from nashplane.hosting.private import private_recipe  # OpenDP is slow to import.

        if self.class_weight is not None:
            raise InputError("class_weight cannot be private: every row must count once")
        return private_recipe(hull, name, Budget.of(self.epsilon, self.delta), self.bounds)

    def _keep(self, results: list[Result]) -> None:
        """Take the planes of the results, and warn of any that fell short."""
        pairs = combinations(self.classes_[self._seating()], 2)
        for (first, second), result in zip(pairs, results, strict=True):
            name = f"classes {first} and {second}"
            if result.coef is None or (result.spend and result.status == Status.UNDECIDED):
                raise InputError(f"{name}: {result.reason}")
            if result.status in (Status.UNDECIDED, Status.OVERLAPPING):
                kind = ConvergenceWarning if result.status == Status.UNDECIDED else UserWarning
                warnings.warn(f"{name}: {result.status}: {result.reason}", kind, stacklevel=3)
        self.results_ = results
        self._dual_norms = np.array([dual_norm_of(each) for each in results])
        self.status_ = np.array([each.status for each in results], object)
        self.intercept_ = np.array([each.intercept for each in results])
        self.coef_ = np.array([each.coef for each in results])


def _class_factors(class_weight: Any, classes: Any, totals: Floats) -> Floats:
    if class_weight == "balanced":
        return totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, np.inf)
    if not isinstance(class_weight, dict):
        raise InputError(f"class_weight must be a dict or 'balanced', not {class_weight!r}")
    factors = compute_class_weight(class_weight, classes=classes, y=classes)
    return nonnegative_array(factors, "class_weight")
