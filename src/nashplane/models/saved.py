"""A model file as a fitted scikit-learn classifier."""

from os import PathLike
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.metaestimators import available_if

from nashplane.arrays import Floats
from nashplane.errors import InputError
from nashplane.models.document import Model
from nashplane.models.scorer import Classifier, Scorer, svc_order


class SavedClassifier(Classifier, ClassifierMixin, BaseEstimator):
    """Predicts with a `Model`. `classes_` is sorted, and `coef_` has the signs of `SVC`.

    A data frame's columns are found by name, and its text is encoded as in training. An array
    must be in the model's coordinates, `model.columns`.
    """

    def __init__(self, model: Model) -> None:
        self.model, self._stored, self._order = model, model.scorer(), np.argsort(model.classes)
        self._sorted = self._stored.reordered(self._order[svc_order(len(self._order))])
        self.classes_ = self._stored.classes[self._order]
        self.coef_, self.intercept_ = self._sorted.coef, self._sorted.intercept
        inputs = self._stored.schema.inputs
        self.n_features_in_ = len(inputs) or model.dimension
        if inputs:
            self.feature_names_in_ = np.array(inputs, object)

    def scorer(self) -> Scorer:
        return self._sorted

    def fit(self, X: Any, y: Any = None) -> NoReturn:
        """Refused: the training rows stayed with their holders."""
        raise InputError("a saved model is already fitted; NashSVC trains a new one")

    def predict(self, X: Any, prevalence: float | None = None) -> NDArray[Any]:
        """The class of each row, as `Model` gives it. `prevalence` is as in `predict_proba`."""
        scorer = self.model.at_prevalence(prevalence).scorer() if prevalence else self._stored
        return scorer.predict(scorer.rows(X))

    def robust_radius(self, X: Any) -> Floats:
        """How far each row can move, in the model's space and scale, and keep its class."""
        return self._stored.predictions(self._stored.rows(X)).radii

    @available_if(lambda self: self.model.calibration is not None)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any, prevalence: float | None = None) -> Floats:
        """Each class's probability, where the model's first class has this `prevalence`."""
        return self.model.at_prevalence(prevalence).predict_proba(X)[:, self._order]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def load_model(path: str | PathLike[str]) -> SavedClassifier:
    """Read a model file as a fitted scikit-learn classifier.

    Parameters
    ----------
    path : path
        A file that `nashplane solve --model`, `Model.write` or an estimator's `save` wrote.

    Returns
    -------
    SavedClassifier
        It has `predict`, `decision_function`, `score` and `robust_radius`, and `predict_proba`
        once the model is calibrated. Its attribute `model` is the `Model`.

    Raises
    ------
    InputError
        If the file is no model, is damaged or comes from a newer release.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from nashplane import Hull, fit, load_model
    >>> sites = {"right": Hull([[2, 0], [3, 1]]), "left": Hull([[-2, 0], [-3, 1]])}
    >>> with TemporaryDirectory() as folder:
    ...     fit(sites, hard=True, standardize=False).write(f"{folder}/model.json")
    ...     model = load_model(f"{folder}/model.json")
    >>> print(model.predict([[0.5, 7]]), model.robust_radius([[0.5, 7]]))
    ['right'] [0.5]
    """
    return SavedClassifier(Model.read(path))
