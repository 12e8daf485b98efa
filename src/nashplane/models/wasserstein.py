"""The Wasserstein-robust ramp-loss classifier, for two parties or as a scikit-learn estimator."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from os import PathLike
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from nashplane.api import EUCLIDEAN, MAX_ROUNDS, meet
from nashplane.coordinator.exchange import Round
from nashplane.coordinator.match import Match
from nashplane.coordinator.ramp.result import RampResult
from nashplane.coordinator.ramp.training import train
from nashplane.errors import InputError
from nashplane.models.linear import LinearClassifier, class_pairs
from nashplane.models.mixed_integer import global_optimum
from nashplane.rows.memory import Rows
from nashplane.sets.hull import Hull
from nashplane.spaces.base import Space
from nashplane.spaces.lp import Lp
from nashplane.transport.hosting import Party

# The settings that go to `train` as they are.
_PASSED = ("radius", "alpha", "sigma", "loss", "standardize", "restarts", "tol", "max_iter")


class SwampedWarning(UserWarning):
    """The radius or alpha is so large that nothing beats always predicting the larger class."""


def solve_ramp(
    first: Party,
    second: Party,
    space: Space = EUCLIDEAN,
    backend: str = "local",
    max_rounds: int | None = MAX_ROUNDS,
    *,
    on_round: Callable[[Round], None] | None = None,
    checkpoint: str | PathLike[str] | None = None,
    **settings: Any,
) -> RampResult:
    """Train on two hulls or connections, the first being the positive class.

    `settings`, such as `radius` or `alpha`, are those of `coordinator.ramp.training.train`.
    """
    with meet(
        [first, second],
        backend,
        space=space,
        max_rounds=max_rounds,
        on_round=on_round,
        checkpoint=checkpoint,
    ) as match:
        return train(match, space, **settings)


class WassersteinClassifier(LinearClassifier):
    """A linear classifier with the least error under the worst nearby distribution.

    It minimises the ramp loss, which stops growing once a row is misclassified, so wrong labels
    pull on it far less than on an SVM. The problem is not convex, and only `solver="milp"` proves
    a global optimum. More than two classes are fitted one against one.

    Parameters
    ----------
    radius : float, optional
        The Wasserstein radius. The worst-case error (32) is minimised.
    alpha : float, optional
        The smoothed form (36) is minimised: alpha |w|^2 / 2 plus the mean loss. With neither
        `radius` nor `alpha`, a default alpha applies to standardised columns.
    sigma : float
        The smoothing of the loss. Under `radius` it is only the first of ever smaller values.
    p : float
        Rows move in the p-norm, so the coefficients are penalised in its dual.
    space : Space, optional
        A built-in space in place of `Lp(p)`.
    loss : "ramp" or "hinge"
    solver : "lbfgs", "cg", "newton" or "milp"
        "milp" needs a `radius`, p = 1 or inf, and few rows.
    standardize : bool or "auto"
        Measure in standard deviations. "auto" does so unless `radius` or `alpha` is given.
    start : "auto", "zero", "game" or array
        "auto" tries both named starts. An array holds coefficients and then an intercept.
    restarts : int
        The number of further starts, drawn with `random_state`.
    class_weight : dict or "balanced", optional
    tol : float
        The relative size of the gradient at which a descent ends.
    max_iter : int
        About the most passes over the rows that one start may take.
    backend : "local", "grpc" or "ray"
        Where the classes' players run.

    Attributes
    ----------
    worst_case_error_ : float
        The exact worst-case error of this model on the training rows, at `radius_`.
    radius_, alpha_ : float
        The one that was given and its equivalent under Theorem 3.2.
    objective_ : float
        The unsmoothed objective.
    swamped_ : bool
        Whether the fit is no better than a constant.
    n_iter_ : int
        The rounds of all starts together.
    results_ : list of RampResult
        One for each pair of classes. With several pairs, the figures above are arrays.
    """

    def __init__(
        self,
        radius: float | None = None,
        alpha: float | None = None,
        sigma: float = 0.05,
        p: float = 2,
        *,
        space: Space | None = None,
        loss: str = "ramp",
        solver: str = "lbfgs",
        standardize: bool | Literal["auto"] = "auto",
        start: str | ArrayLike = "auto",
        restarts: int = 0,
        random_state: int | np.random.RandomState | None = None,
        class_weight: Any = None,
        tol: float = 1e-5,
        max_iter: int = 1000,
        backend: str = "local",
    ) -> None:
        self.radius, self.alpha, self.sigma, self.p, self.space = radius, alpha, sigma, p, space
        self.loss, self.solver, self.standardize = loss, solver, standardize
        self.start, self.restarts, self.random_state = start, restarts, random_state
        self.class_weight, self.tol, self.max_iter = class_weight, tol, max_iter
        self.backend = backend

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train with one class at each player. A row of weight 2 counts as two rows."""
        if self.space is not None and self.p != 2:
            raise InputError("give p or space, not both")
        self.space_ = Lp(self.p) if self.space is None else self.space
        classes = self._split(X, y, sample_weight, self.class_weight)
        self.results_ = [
            self._fit_pair(classes[positive], classes[negative])
            for positive, negative in class_pairs(len(classes))
        ]
        self.coef_ = np.array([each.coef for each in self.results_])
        self.intercept_ = np.array([each.intercept for each in self.results_])
        self.radius_, self.alpha_ = self._each("radius"), self._each("alpha")
        self.objective_, self.swamped_ = self._each("objective"), self._each("swamped")
        self.worst_case_error_, self.n_iter_ = self._each("worst_case_error"), self._each("rounds")
        for each in self.results_:
            if each.swamped or not each.converged:
                category = SwampedWarning if each.swamped else ConvergenceWarning
                warnings.warn(each.reason, category, stacklevel=2)
        return self

    @property
    def result_(self) -> RampResult:
        """The one result of a fit on two classes."""
        if len(self.results_) > 1:
            raise AttributeError("a fit on more than two classes has results_, one for each pair")
        return self.results_[0]

    def _each(self, name: str) -> Any:
        values = [getattr(each, name) for each in self.results_]
        return values[0] if len(values) == 1 else np.array(values)

    def _fit_pair(self, positive: Rows, negative: Rows) -> RampResult:
        settings = {name: getattr(self, name) for name in _PASSED}
        if self.restarts:
            settings["seed"] = check_random_state(self.random_state).randint(2**31 - 1)
        hulls = [Hull(positive), Hull(negative)]
        with meet(hulls, self.backend, space=self.space_, max_rounds=None) as match:
            if self.solver == "milp":
                return self._fit_globally(match, positive, negative, settings)
            return train(match, self.space_, solver=self.solver, start=self.start, **settings)

    def _fit_globally(
        self, match: Match, positive: Rows, negative: Rows, settings: dict[str, Any]
    ) -> RampResult:
        if self.radius is None or not self.radius > 0 or self.loss != "ramp" or self.space:
            raise InputError("solver='milp' needs the ramp loss, a radius above 0 and p = 1 or inf")
        scale = match.joint_scale() if self.standardize not in (False, "auto") else None
        optimum = global_optimum(positive, negative, self.radius, self.p, scale)
        # A descent never leaves a start for a worse point, and measures where it ends.
        start = np.append(optimum.coef, optimum.intercept)
        result = train(match, self.space_, start=start, **settings)
        if not optimum.is_proved:
            reason = f"no global optimum was proved: the best error may be {optimum.bound:.6g}"
            return replace(result, converged=False, swamped=False, reason=reason)
        reason = result.reason if result.swamped else "a global optimum"
        return replace(result, converged=True, reason=reason)
