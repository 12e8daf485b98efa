"""The game as a scikit-learn classifier."""

import warnings
from dataclasses import replace
from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils._param_validation import StrOptions

from nashplane.api import MAX_ROUNDS, Nu, solve
from nashplane.coordinator.loop import Strategy
from nashplane.coordinator.result import Result, Status
from nashplane.errors import InputError
from nashplane.models.linear import LinearClassifier
from nashplane.models.votes import class_pairs
from nashplane.rows.memory import Rows
from nashplane.sets.base import ConvexSet
from nashplane.sets.hull import Hull
from nashplane.sets.named import in_column_order
from nashplane.sets.uncertainty import ErrorBars
from nashplane.spaces.base import Space
from nashplane.spaces.lp import Lp


class NashSVC(LinearClassifier):
    """The robust maximum-margin classifier in any norm, with one game for each pair of classes.

    Parameters
    ----------
    nu : "auto", a number in (0, 1], or None
        As in `NuSVC`. "auto" picks one in the range that separates the classes' reduced hulls. A
        number outside that range is an error that states the range. None is the hard margin.
    C : float, optional
        Solve the C form, as `SVC` does, in place of the nu form.
    p, space
        The norm in which margins are measured: `Lp(p)`, or any `Space`.
    standardize : "auto" or bool
        Measure in each column's standard deviation over the pair of classes. "auto" does so only
        if `nu`, `C`, `p` and `space` all have their defaults. `coef_` is in X's units either way.
    uncertainty : ConvexSet, optional
        The moves that a row may make, in X's units. `fit` takes a radius for each row.
    class_weight : dict or "balanced", optional
        Factors for the rows' weights. A row of weight 2 counts as two rows.
    epsilon, delta, bounds
        Train with (epsilon, delta)-differential privacy, given public `bounds` = (lows, highs).
    strategy, backend, tol, max_rounds
        As in `solve`.

    Attributes
    ----------
    classes_, coef_, intercept_, n_features_in_, feature_names_in_
        As in `SVC`, with a row of `coef_` for each pair of classes.
    results_ : list of Result
        Each pair's game with its certificate. For two classes it is also `result_`.
    status_, lower_, upper_, nu_, n_iter_ : arrays
        Each game's status, bounds on the distance, nu, and rounds.
    space_, standardized_
        The norm, and whether it was applied to standardised columns.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "nu": [Real, StrOptions({"auto"}), None],
        "C": [Real, None],
        "p": [Real],
        "standardize": ["boolean", StrOptions({"auto"})],
        "space": [Space, None],
        "uncertainty": [ConvexSet, None],
        "class_weight": [dict, StrOptions({"balanced"}), None],
        "tol": [Real],
        "max_rounds": [Integral],
    }

    def __init__(
        self,
        nu: Nu = "auto",
        C: float | None = None,
        p: float = 2,
        standardize: bool | Literal["auto"] = "auto",
        epsilon: float | None = None,
        bounds: tuple[ArrayLike, ArrayLike] | None = None,
        *,
        delta: float | None = None,
        space: Space | None = None,
        uncertainty: ConvexSet | None = None,
        class_weight: dict[Any, float] | Literal["balanced"] | None = None,
        strategy: str | Strategy = "fan",
        backend: str = "local",
        tol: float = 1e-6,
        max_rounds: int = MAX_ROUNDS,
    ) -> None:
        self.nu, self.C, self.p, self.space = nu, C, p, space
        self.standardize, self.uncertainty = standardize, uncertainty
        self.epsilon, self.delta, self.bounds = epsilon, delta, bounds
        self.class_weight = class_weight
        self.strategy, self.backend, self.tol, self.max_rounds = strategy, backend, tol, max_rounds

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        radii: ArrayLike | None = None,
        error_bars: ArrayLike | None = None,
    ) -> Self:
        """Play the games. `radii` scales each row's uncertainty; `error_bars` has X's shape."""
        if hasattr(self, "coef_"):
            del self.coef_  # A fit that fails must not leave the last model's planes.
        self._validate_params()
        if self.space is not None and self.p != 2:
            raise InputError("give p or space, not both")
        self.space_ = self.space or Lp(self.p)
        nu = None if self.C is not None and self.nu == "auto" else self.nu
        is_default = nu == "auto" and self.space is None and self.p == 2
        self.standardized_ = is_default if self.standardize == "auto" else bool(self.standardize)
        classes = self._split(X, y, sample_weight, self.class_weight)
        if self.epsilon is None:
            results = self._play(self._hulls(classes, radii, error_bars), nu)
        else:
            given = {"sample_weight": sample_weight, "radii": radii, "error_bars": error_bars}
            results = self._play_privately(classes, nu, given)
        self.results_ = results
        self.intercept_ = np.array([each.intercept for each in results])
        self.coef_ = np.array([each.coef for each in results])
        self.status_ = np.array([each.status for each in results], object)
        self.lower_, self.upper_ = np.array([(each.lower, each.upper) for each in results]).T
        self.nu_ = np.array([each.nu for each in results], np.float64)
        self.n_iter_ = np.array([each.rounds for each in results])
        return self

    @property
    def result_(self) -> Result:
        """The one game of a model of two classes."""
        if len(self.results_) > 1:
            raise AttributeError("there is a game for each pair of classes: see results_")
        return self.results_[0]

    def _hulls(
        self, classes: list[Rows], radii: ArrayLike | None, error_bars: ArrayLike | None
    ) -> list[Hull]:
        uncertainty: ConvexSet | ErrorBars | None = self.uncertainty
        if self.uncertainty is not None:
            if error_bars is not None:
                raise InputError("give an uncertainty or error_bars, not both")
            uncertainty = in_column_order(self.uncertainty, getattr(self, "feature_names_in_", ()))
        elif error_bars is not None:
            uncertainty = ErrorBars(error_bars)
        elif radii is not None:
            raise InputError("radii need an uncertainty to scale, such as uncertainty=Ball(1)")
        return [Hull(rows, 1.0, uncertainty, 1.0 if radii is None else radii) for rows in classes]

    def _play(self, hulls: list[Hull], nu: Nu) -> list[Result]:
        if self.bounds is not None or self.delta is not None:
            raise InputError("bounds and delta are for private training: give epsilon too")
        play = partial(
            solve,
            space=self.space_,
            nu=nu,
            C=self.C,
            standardize=self.standardized_,
            strategy=self.strategy,
            backend=self.backend,
            tol=self.tol,
            max_rounds=self.max_rounds,
        )
        results = []
        for first, second in class_pairs(len(hulls)):
            name = f"classes {self.classes_[first]} and {self.classes_[second]}"
            try:
                result = _with_a_plane(play(hulls[first], hulls[second]))
            except InputError as error:
                raise (error if len(hulls) == 2 else InputError(f"{name}: {error}")) from None
            if result.status == Status.OVERLAPPING and nu == "auto":
                heavier = float(np.sign(hulls[first].rows.weight - hulls[second].rows.weight))
                result = replace(result, coef=np.zeros(len(result.normal)), intercept=heavier)
            if result.coef is None:
                raise InputError(f"{name}: {result.reason}")
            if result.status != Status.SEPARATED:
                kind = ConvergenceWarning if result.status == Status.UNDECIDED else UserWarning
                warnings.warn(f"{name}: {result.status}: {result.reason}", kind, stacklevel=3)
            results.append(result)
        return results

    def _play_privately(self, classes: list[Rows], nu: Nu, given: dict[str, Any]) -> list[Result]:
        from nashplane.models.private import solve_privately

        given |= {"class_weight": self.class_weight, "uncertainty": self.uncertainty}
        for name, value in given.items():
            if value is not None:
                raise InputError(f"private training does not take {name}")
        assert self.epsilon is not None
        self.standardized_ = True
        return solve_privately(
            classes,
            class_pairs(len(classes)),
            self.epsilon,
            self.bounds,
            self.delta,
            space=self.space_,
            nu=nu,
            C=self.C,
            strategy=self.strategy,
            backend=self.backend,
        )


def _with_a_plane(result: Result) -> Result:
    """A game that stopped before it separated the hulls still has its midpoint hyperplane."""
    if result.coef is not None or result.status != Status.UNDECIDED:
        return result
    factor = 2 / result.upper
    return replace(result, coef=factor * result.normal, intercept=-factor * result.offset)
