"""The game as a scikit-learn classifier."""

from dataclasses import replace
from itertools import combinations
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from nashplane.coordinator.exact import TOLERANCE
from nashplane.coordinator.loop import Strategy
from nashplane.coordinator.network import Network
from nashplane.coordinator.plan import MAX_ROUNDS, AutomaticNu, Hard, margin_of
from nashplane.coordinator.result import Result, Status
from nashplane.errors import InputError
from nashplane.models.estimator import Estimator
from nashplane.sets.base import ConvexSet
from nashplane.sets.hull import Hull
from nashplane.sets.named import in_column_order
from nashplane.sets.uncertainty import ErrorBars
from nashplane.spaces.base import Space


class NashSVC(Estimator):
    """The robust maximum-margin classifier in any norm, with one game for each pair of classes.

    Parameters
    ----------
    nu : "auto", a number in (0, 1], or None
        As in `NuSVC`. "auto" picks one in the range that separates the classes' reduced hulls. A
        number outside that range is an error that states the range. None is the hard margin.
        With a kernel, "auto" plays the C form at C = 8.
    C : float, optional
        Solve the C form, as `SVC` does, in place of the nu form.
    p, space
        The norm in which margins are measured: `Lp(p)`, or any `Space`.
    standardize : "auto" or bool
        Measure in each column's standard deviation over all classes. "auto" does so with a kernel,
        or if `nu`, `C`, `p` and `space` have their defaults. A plane is in X's units either way.
    kernel : "linear", "rbf", "poly" or "spline"
        The shape of the boundary. With a kernel, `coef_` weighs its features, not the columns.
    gamma : float, optional
        How sharply an "rbf" or "poly" boundary may bend. The default follows the columns.
    n_features : int, optional
        The most features that stand for the kernel. More are closer to it, and slower.
    sparse : bool
        Use p = inf, and set the coefficients that it leaves unused to exactly 0.
    threshold : float
        Of two classes, `classes_[1]` is predicted where `decision_function` is above this.
    uncertainty : ConvexSet, optional
        The moves that a row may make, in X's units. `fit` takes a radius for each row.
    class_weight : dict or "balanced", optional
        Factors for the rows' weights. A row of weight 2 counts as two rows.
    epsilon, delta, bounds
        Train with (epsilon, delta)-differential privacy, given public `bounds` = (lows, highs).
    strategy, backend, tol, max_rounds, time_limit, patience, network
        As in `solve`.
    start : pair of array_like, optional
        As in `solve`, for two classes: first a point for `classes_[1]`, the positive one.

    Attributes
    ----------
    classes_, coef_, intercept_, n_features_in_, feature_names_in_
        As in `SVC`, with a row of `coef_` for each pair of classes.
    results_ : list of Result
        Each pair's game with its certificate. For two classes it is also `result_`.
    status_, lower_, upper_, nu_, n_iter_ : arrays
        Each game's status, bounds on the distance (NaN after private training), nu, and rounds.
    space_, standardized_
        The norm, and whether it was applied to standardised columns.

    Examples
    --------
    >>> from nashplane import NashSVC
    >>> model = NashSVC(nu=None).fit([[-3, 1], [-2, 0], [2, 0], [3, 1]], [0, 0, 1, 1])
    >>> print(model.predict([[0.5, 7]]), model.upper_)
    [1] [4.]
    """

    def __init__(
        self,
        nu: float | Literal["auto"] | None = "auto",
        C: float | None = None,
        p: float = 2,
        standardize: bool | Literal["auto"] = "auto",
        epsilon: float | None = None,
        bounds: tuple[ArrayLike, ArrayLike] | None = None,
        *,
        kernel: str = "linear",
        gamma: float | None = None,
        n_features: int | None = None,
        sparse: bool = False,
        threshold: float = 0.0,
        delta: float | None = None,
        space: Space | None = None,
        uncertainty: ConvexSet | None = None,
        class_weight: dict[Any, float] | Literal["balanced"] | None = None,
        strategy: str | Strategy = "fan",
        backend: str = "local",
        tol: float = TOLERANCE,
        max_rounds: int = MAX_ROUNDS,
        time_limit: float | None = None,
        start: ArrayLike | None = None,
        patience: float | None = None,
        network: Network | None = None,
    ) -> None:
        self.nu, self.C, self.p, self.space = nu, C, p, space
        self.kernel, self.gamma, self.n_features = kernel, gamma, n_features
        self.sparse, self.threshold = sparse, threshold
        self.standardize, self.uncertainty = standardize, uncertainty
        self.epsilon, self.delta, self.bounds = epsilon, delta, bounds
        self.class_weight, self.time_limit = class_weight, time_limit
        self.start, self.patience, self.network = start, patience, network
        self.strategy, self.backend, self.tol, self.max_rounds = strategy, backend, tol, max_rounds

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        radii: ArrayLike | None = None,
        error_bars: ArrayLike | None = None,
    ) -> Self:
        """Play one game for each pair of classes.

        Parameters
        ----------
        X : array, data frame or sparse matrix
            The rows.
        y : array
            Each row's class.
        sample_weight : array, optional
            A row of weight 2 counts as two rows.
        radii : array, optional
            For each row, the factor by which `uncertainty` is scaled.
        error_bars : array of X's shape, optional
            How far each cell may move, in place of `uncertainty`.
        """
        is_open = self.nu == "auto" and (self.C is not None or self.kernel != "linear")
        margin = margin_of(C=self.C) if is_open else margin_of(nu=self.nu, C=self.C) or Hard()
        play = {name: getattr(self, name) for name in ("strategy", "start", "patience", "network")}
        plan = self._plan(margin, sparse=self.sparse, **play)
        classes = self._split(X, y, sample_weight)
        moves = self._moves(radii, error_bars)
        hulls = [Hull(rows, 1.0, moves, 1.0 if radii is None else radii) for rows in classes]
        results = self._train(hulls, plan)
        for at, (first, second) in enumerate(combinations(self._seating(), 2)):
            if results[at].status == Status.OVERLAPPING and plan.margin == AutomaticNu():
                heavier = float(np.sign(classes[first].weight - classes[second].weight))
                zero = np.zeros(self.n_features_in_)
                results[at] = replace(results[at], coef=zero, intercept=heavier)
        self._keep([_with_a_plane(each) for each in results])
        self.standardized_ = plan.standardize is not False or self.epsilon is not None
        figures = [(each.lower, each.upper, each.nu) for each in results]
        self.lower_, self.upper_, self.nu_ = np.array(figures, np.float64).T
        self.n_iter_ = np.array([each.rounds for each in results])
        return self

    def _moves(
        self, radii: ArrayLike | None, error_bars: ArrayLike | None
    ) -> ConvexSet | ErrorBars | None:
        if self.uncertainty is None:
            if radii is not None and error_bars is None:
                raise InputError("radii need an uncertainty to scale, such as uncertainty=Ball(1)")
            return None if error_bars is None else ErrorBars(error_bars)
        if error_bars is not None:
            raise InputError("give an uncertainty or error_bars, not both")
        if not isinstance(self.uncertainty, ConvexSet):
            raise InputError("the uncertainty must be a convex set, such as Ball(0.1)")
        return in_column_order(self.uncertainty, getattr(self, "feature_names_in_", ()))


def _with_a_plane(result: Result) -> Result:
    """A game that stopped before it separated the hulls still has its midpoint hyperplane."""
    if result.coef is not None or result.status != Status.UNDECIDED or not result.upper:
        return result
    assert result.normal is not None and result.offset is not None  # noqa: PT018
    factor = 2 / result.upper
    return replace(result, coef=factor * result.normal, intercept=-factor * result.offset)
