"""The Wasserstein-robust ramp-loss classifier, for two parties or as a scikit-learn estimator."""

import warnings
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from nashplane.api import solve_ramp
from nashplane.arrays import Floats
from nashplane.coordinator.plan import Ramp
from nashplane.errors import InputError
from nashplane.models.estimator import Estimator
from nashplane.models.mixed_integer import Optimum, global_optimum
from nashplane.sets.hull import Hull
from nashplane.spaces.base import Space

__all__ = ["SwampedWarning", "WassersteinClassifier", "solve_ramp"]

# The settings that are fields of `Ramp` as they are.
_PASSED = ("radius", "alpha", "sigma", "loss", "solver", "start", "restarts", "max_iter")


class SwampedWarning(UserWarning):
    """The radius or alpha is so large that nothing beats always predicting the larger class."""


class WassersteinClassifier(Estimator):
    """A classifier with the least error under the worst nearby distribution.

    It minimises the ramp loss, which stops growing once a row is misclassified, so wrong labels
    pull on it far less than on an SVM. The problem is not convex, and only `solver="milp"` proves
    a global optimum. More than two classes are fitted one against one.

    Parameters
    ----------
    radius : float, optional
        The Wasserstein radius. The worst-case error (32) is minimised.
    alpha : float, optional
        The smoothed form (36) is minimised: alpha |w|^2 / 2 plus the mean loss. With neither
        `radius` nor `alpha`, alpha is chosen from the rows, for standardised columns.
    sigma : float, optional
        The smoothing of the loss, by default 0.05. Under `radius` it then shrinks in stages.
    p : float
        Rows move in the p-norm, so the coefficients are penalised in its dual.
    space : Space, optional
        A built-in space in place of `Lp(p)`.
    kernel : "linear", "rbf", "poly" or "spline"
        The shape of the boundary. With a kernel, `coef_` weighs its features, not the columns.
    gamma : float, optional
        How sharply an "rbf" or "poly" boundary may bend. The default follows the columns.
    n_features : int, optional
        The most features that stand for the kernel. More are closer to it, and slower.
    threshold : float
        Of two classes, `classes_[1]` is predicted where `decision_function` is above this.
    loss : "ramp" or "hinge"
        "hinge" is the smoothed hinge, for comparison.
    solver : "lbfgs", "cg", "newton" or "milp", optional
        The default is "lbfgs". "milp" needs a `radius`, p = 1 or inf, and few rows.
    standardize : bool or "auto"
        Measure in standard deviations. "auto" does so unless a plane is given `radius` or `alpha`.
    start : "auto", "zero", "game" or array
        "auto" tries both named starts. An array holds coefficients and then an intercept.
    restarts : int
        The number of further starts, drawn with `random_state`.
    random_state : int or RandomState, optional
        The seed of those starts.
    class_weight : dict or "balanced", optional
        Factors for the rows' weights.
    tol : float
        The relative size of the gradient at which a descent ends.
    max_iter : int
        About the most passes over the rows that one start may take.
    epsilon, delta, bounds
        Train privately, as in `NashSVC`. The settings of the loss and its descent are then refused.
    backend, max_rounds, time_limit
        As in `solve`.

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
    results_ : list of Result
        One for each pair of classes. With several pairs, the figures above are arrays.

    Examples
    --------
    >>> from nashplane import WassersteinClassifier
    >>> X, y = [[-3, 1], [-2, 0], [2, 0], [3, 1]], [0, 0, 1, 1]
    >>> print(round(WassersteinClassifier(radius=0.1).fit(X, y).worst_case_error_, 4))
    0.05
    """

    def __init__(
        self,
        radius: float | None = None,
        alpha: float | None = None,
        sigma: float | None = None,
        p: float = 2,
        *,
        space: Space | None = None,
        kernel: str = "linear",
        gamma: float | None = None,
        n_features: int | None = None,
        threshold: float = 0.0,
        loss: str = "ramp",
        solver: str | None = None,
        standardize: bool | Literal["auto"] = "auto",
        start: str | ArrayLike = "auto",
        restarts: int = 0,
        random_state: int | np.random.RandomState | None = None,
        class_weight: Any = None,
        tol: float = 1e-5,
        max_iter: int = 1000,
        backend: str = "local",
        max_rounds: int | None = None,
        time_limit: float | None = None,
        epsilon: float | None = None,
        delta: float | None = None,
        bounds: tuple[ArrayLike, ArrayLike] | None = None,
    ) -> None:
        self.radius, self.alpha, self.sigma, self.p, self.space = radius, alpha, sigma, p, space
        self.kernel, self.gamma, self.n_features = kernel, gamma, n_features
        self.threshold = threshold
        self.loss, self.solver, self.standardize = loss, solver, standardize
        self.start, self.restarts, self.random_state = start, restarts, random_state
        self.class_weight, self.tol, self.max_iter = class_weight, tol, max_iter
        self.backend, self.max_rounds, self.time_limit = backend, max_rounds, time_limit
        self.epsilon, self.delta, self.bounds = epsilon, delta, bounds

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train with one class at each player.

        Parameters
        ----------
        X, y, sample_weight
            As in `NashSVC.fit`.
        """

        def optimum(seats: tuple[int, ...], scale: Floats | None) -> Optimum:
            positive, negative = (classes[self._seating()[seat]] for seat in seats)
            return global_optimum(positive, negative, settings["radius"], self.p, scale)

        settings = {name: getattr(self, name) for name in _PASSED}
        if self.restarts:
            settings["seed"] = check_random_state(self.random_state).randint(2**31 - 1)
        if self.solver == "milp":
            if self.radius is None or self.loss != "ramp" or self.space:
                raise InputError("solver='milp' needs the ramp loss, a radius and p = 1 or inf")
            if self.kernel != "linear":
                raise InputError("solver='milp' finds only planes, so it takes no kernel")
            settings |= {"solver": None, "optimum": optimum}
        plan = self._plan(Ramp(**settings))
        classes = self._split(X, y, sample_weight)
        self._keep(self._train([Hull(rows) for rows in classes], plan))
        self.radius_, self.alpha_ = self._each("radius"), self._each("alpha")
        self.objective_, self.swamped_ = self._each("objective"), self._each("swamped")
        self.worst_case_error_, self.n_iter_ = self._each("worst_case_error"), self._each("rounds")
        for each in self.results_:
            if each.swamped:
                warnings.warn(each.reason, SwampedWarning, stacklevel=2)
        return self

    def _each(self, name: str) -> Any:
        values = [getattr(each, name) for each in self.results_]
        return values[0] if len(values) == 1 else np.array(values)
