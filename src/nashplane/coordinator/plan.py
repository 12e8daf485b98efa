"""What was asked for. The library, the estimators and the command all translate into a `Plan`."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, fields, is_dataclass, replace
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from nashplane.arrays import Floats, finite_array
from nashplane.coordinator.columns import ALL_COLUMNS, ColumnChoice
from nashplane.coordinator.loop import Strategy
from nashplane.coordinator.network import PERFECT, Network
from nashplane.coordinator.strategies import STRATEGIES, find_strategy
from nashplane.errors import InputError
from nashplane.features.kernel import DEFAULT_C, Kernel
from nashplane.protocol import amended
from nashplane.protocol.game import Description
from nashplane.protocol.scores import LOSSES
from nashplane.spaces.base import Space
from nashplane.spaces.lp import EUCLIDEAN, Lp
from nashplane.tables.options import MISSING_POLICIES

MAX_ROUNDS = 5000
SOLVERS = ("lbfgs", "cg", "newton")
STARTS = ("auto", "zero", "game")
ROW_SETTINGS = ("missing", "kernel", "balanced", "sparse", "cv", "holdout", "seed")
MIN_RESAMPLES, MAX_RESAMPLES = 40, 10_000

#: The share of what is left of each budget: None for all, one number, or one for each site.
Allowance = float | Sequence[float] | None


@dataclass(frozen=True)
class OwnCaps:
    """Each set as it is, so each hull with its own cap. Private holders have none, and find nu."""


@dataclass(frozen=True)
class Hard:
    """Every row lies outside the margin."""


@dataclass(frozen=True)
class Nu:
    """The soft margin of the nu-SVM."""

    nu: float


@dataclass(frozen=True)
class AutomaticNu:
    """A nu a little way into the range that separates the classes."""


@dataclass(frozen=True)
class Cost:
    """The soft margin of the C-SVM."""

    C: float


@dataclass(frozen=True, eq=False)
class Ramp:
    """A descent on the ramp loss. `solve_ramp` describes the fields; None takes the default.

    Where the rows are at hand, `optimum` gives a start and a lower bound on the objective, for a
    pair of classes and their scale.
    """

    radius: float | None = None
    alpha: float | None = None
    sigma: float | None = None
    loss: str = "ramp"
    solver: str | None = None
    start: str | ArrayLike = "auto"
    restarts: int = 0
    seed: int | np.random.Generator | None = 0
    max_iter: int = 1000
    optimum: Callable[[tuple[int, ...], Floats | None], Any] | None = None

    def __post_init__(self) -> None:
        if self.radius is not None and self.alpha is not None:
            raise InputError("give radius or alpha, not both")
        for name in ("radius", "alpha", "sigma", "max_iter"):
            _check_positive(name, getattr(self, name))
        if not (isinstance(self.restarts, Integral) and self.restarts >= 0):
            raise InputError(f"restarts must be a whole number from 0, not {self.restarts!r}")
        if self.solver == "milp":
            raise InputError(
                "the solver milp needs all the rows in one process, as WassersteinClassifier has"
            )
        _check_choice("loss", self.loss, LOSSES)
        _check_choice("solver", self.solver or SOLVERS[0], SOLVERS)
        _check_choice("start", self.start if isinstance(self.start, str) else STARTS[0], STARTS)


Margin = OwnCaps | Hard | Nu | AutomaticNu | Cost | Ramp


@dataclass(frozen=True)
class Grid:
    """The folds of a cross-validation, and its choices, each from the smoothest model on.

    A kernel's gamma is one of `gammas`, where None is its own, times one of `factors`.
    """

    folds: int
    margins: tuple[Margin | None, ...]
    gammas: tuple[float | None, ...] = (None,)
    factors: tuple[float, ...] = (1.0,)


@dataclass(frozen=True, kw_only=True, eq=False)
class Plan:
    """The margin, the norm, the scaling and the limits of a run.

    A `margin` or a `standardize` of None waits for the handshake: see `settled`.
    """

    margin: Margin | None = None
    space: Space = EUCLIDEAN
    standardize: bool | None = None
    strategy: Strategy = STRATEGIES["fan"]
    tol: float | None = None
    max_rounds: int | None = MAX_ROUNDS
    time_limit: float | None = None
    allowance: Allowance = None
    start: ArrayLike | None = None
    patience: float | None = None
    network: Network = PERFECT
    choice: ColumnChoice = ALL_COLUMNS
    missing: str = "mean"
    kernel: Kernel | None = None
    balanced: bool = False
    sparse: bool = False
    cv: Grid | None = None
    holdout: float | None = None
    bootstrap: int | None = None
    #: Of the folds, the held-out rows and the resamples.
    seed: int = 0

    def __post_init__(self) -> None:
        if not isinstance(self.space, Space):
            kind = type(self.space).__name__
            raise InputError(f"space must be a space, such as Lp(2), not {kind}")
        if self.standardize not in (None, True, False):
            raise InputError(f"standardize must be True, False or 'auto', not {self.standardize!r}")
        if isinstance(self.margin, Ramp):
            _check_positive("tol", self.tol)
        elif not (self.tol is None or (isinstance(self.tol, Real) and 0 <= self.tol < 1)):
            raise InputError(f"tol must be at least 0 and below 1, not {self.tol!r}")
        rounds = self.max_rounds
        if not (rounds is None or (isinstance(rounds, Real) and rounds >= 1)):
            raise InputError(f"max_rounds must be at least 1, not {rounds!r}")
        _check_positive("time_limit", self.time_limit)
        self._check_play()
        if self.row_settings or self.holdout is not None or self.bootstrap is not None:
            self._check_rows()

    def _check_rows(self) -> None:
        _check_choice("missing", self.missing, MISSING_POLICIES)
        if self.kernel and self.start is not None:
            raise InputError("start has points in the columns, and a kernel plays in its features")
        if self.kernel and not (type(self.space) is Lp and self.space.weights is None):
            raise InputError("a space is a norm on the columns, so with a kernel give only p")
        if self.sparse and isinstance(self.margin, Ramp):
            raise InputError(
                "sparse applies only to the hinge loss: a descent leaves no exact zero"
            )
        if self.missing == "robust" and (self.kernel or isinstance(self.margin, Ramp)):
            other = "a kernel" if self.kernel else "the ramp loss"
            raise InputError(f"missing='robust' makes rows uncertain, which {other} cannot use")
        share, count = self.holdout, self.bootstrap
        if not (share is None or (isinstance(share, Real) and 0 < share < 1)):
            raise InputError(f"holdout must be a share between 0 and 1, not {share!r}")
        if count is not None:
            _check_whole("bootstrap", count, MIN_RESAMPLES, MAX_RESAMPLES)
            if isinstance(self.margin, Hard):
                raise InputError("a hard margin rests on single rows, so it has no bootstrap")
        _check_whole("seed", self.seed, 0, (1 << 63) - 1)
        if (self.cv or count) and (given := self.play_settings().keys() - {"patience"}):
            raise InputError(f"{min(given)} applies to one game, and cv or bootstrap plays many")

    def _check_play(self) -> None:
        patience = self.patience
        if not (patience is None or (isinstance(patience, Real) and patience >= 1)):
            raise InputError(f"patience must be at least 1 round, not {patience!r}")
        if not isinstance(self.network, Network):
            raise InputError(f"network must be a Network, not {type(self.network).__name__}")
        if self.start is not None and len(finite_array(self.start, "start", 2)) != 2:
            raise InputError("start must be two points, one for each set")
        for name in self.play_settings():
            if isinstance(self.margin, Ramp):
                raise InputError(f"{name} applies only to the hinge loss, not to the ramp loss")
            is_for_one_game = name == "start" or (
                name == "network" and not self.network.is_faithful
            )
            if is_for_one_game and isinstance(self.margin, AutomaticNu | Cost):
                raise InputError(
                    f"{name} applies to one game, and C or an automatic nu plays several: "
                    "give a number for nu, or ask for a hard margin"
                )

    @property
    def row_settings(self) -> dict[str, Any]:
        """Those that were given of the settings that say which rows are played, and how."""
        own = vars(self)
        return {name: own[name] for name in ROW_SETTINGS if own[name] not in (None, 0, "mean")}

    def play_settings(self) -> dict[str, Any]:
        """Those of `start`, `patience` and `network` that were given."""
        given = {
            "start": None if self.start is None else np.asarray(self.start, np.float64),
            "patience": self.patience,
            "network": None if self.network == PERFECT else changed_fields(self.network),
        }
        return {name: value for name, value in given.items() if value is not None}

    @classmethod
    def of(
        cls,
        margin: Margin | None,
        *,
        p: float | None = None,
        space: Space | None = None,
        standardize: bool | Literal["auto"] | None = None,
        strategy: str | Strategy | None = None,
        network: Network | None = None,
        kernel: Kernel | None = None,
        sparse: bool = False,
        **limits: Any,
    ) -> "Plan":
        """The plan for a user's settings. `limits` are the remaining fields.

        A number for the margin, or a norm for the game, has a meaning in the columns' own units.
        So the columns are standardised by default only if there is neither, or a kernel.
        """
        if p is not None and space is not None:
            raise InputError("give p or space, not both")
        if sparse and (p is not None or space is not None):
            raise InputError("sparse is the game with p = inf, so give no other p or space")
        if isinstance(margin, Ramp):
            if strategy is not None:
                raise InputError("strategy applies only to the hinge loss, not to the ramp loss")
            has_units = margin.radius is not None or margin.alpha is not None
        else:
            has_units = margin not in (None, AutomaticNu()) or p is not None or space is not None
        if standardize is None or standardize == "auto":
            standardize = True if kernel else False if has_units else None
        if space is None:
            space = Lp(np.inf) if sparse else EUCLIDEAN if p is None else Lp(p)
        return cls(
            margin=margin,
            space=space,
            standardize=standardize,
            strategy=find_strategy("fan" if strategy is None else strategy),
            network=PERFECT if network is None else network,
            kernel=kernel,
            sparse=bool(sparse),
            **limits,
        )

    def settled(self, described: Sequence[Description]) -> "Plan":
        """The plan with its defaults: classes are standardised and find nu; other sets are not.

        A kernel's features part almost any rows, so exact classes there take a C, or their caps.
        """
        has_rows = all(each.rows is not None for each in described)
        margin: Margin = AutomaticNu() if has_rows else OwnCaps()
        if self.kernel and not any(each.policy for each in described):
            is_capped = any((each.k or 0) > (each.hard_k or 1) for each in described)
            margin = OwnCaps() if is_capped else Cost(DEFAULT_C)
        standardize = has_rows if self.standardize is None else bool(self.standardize)
        if self.margin:
            return amended(self, standardize=standardize)
        # The other settings are checked again, against this margin.
        return replace(self, margin=margin, standardize=standardize)

    def problem(self) -> dict[str, Any]:
        """The settings that say which problem is solved, as a checkpoint compares them.

        Defaults are left out, so that a release which adds a setting still finds them equal.
        """
        spec = self.space.spec()
        return {
            "margin": {"name": type(self.margin).__name__, **changed_fields(self.margin)},
            "strategy": {"name": type(self.strategy).__name__, **changed_fields(self.strategy)},
            "space": {"name": spec.name, **{each.name: each.value for each in spec.parameters}},
            "standardize": self.standardize,
            "allowance": 1.0 if self.allowance is None else np.asarray(self.allowance, float),
            **self.play_settings(),
            **{
                name: asdict(value) if is_dataclass(value) else value  # type: ignore[arg-type]
                for name, value in self.row_settings.items()
            },
        }


def margin_of(
    *,
    nu: float | Literal["auto"] | None = None,
    C: float | None = None,
    hard: bool = False,
    loss: str = "hinge",
    **ramp: Any,
) -> Margin | None:
    """The margin that a user's settings name, or None. `ramp` has the fields of `Ramp`."""
    _check_choice("loss", loss, LOSSES)
    game = [name for name, value in (("nu", nu), ("C", C)) if value is not None] + ["hard"] * hard
    if loss == "ramp":
        if game:
            raise InputError(f"{game[0]} applies only to the hinge loss, not to the ramp loss")
        return Ramp(**ramp)
    if ramp:
        raise InputError(f"{next(iter(ramp))} applies only to the ramp loss")
    if len(game) > 1:
        raise InputError(f"give {game[0]} or {game[1]}, not both")
    if C is not None:
        _check_positive("C", C)
        return Cost(float(C))
    if isinstance(nu, Real):
        return Nu(float(nu))
    if nu not in (None, "auto"):
        raise InputError(f"nu must be a number or 'auto', not {nu!r}")
    return Hard() if hard else nu and AutomaticNu()


def changed_fields(settings: Any) -> dict[str, Any]:
    """The fields of a dataclass that differ from their defaults."""
    if not is_dataclass(settings):
        return {}
    defaults: dict[str, Any] = {each.name: each.default for each in fields(settings)}
    values = {name: getattr(settings, name) for name in defaults}
    return {name: each for name, each in values.items() if not np.array_equal(each, defaults[name])}


def _check_positive(name: str, value: object) -> None:
    if not (value is None or (isinstance(value, Real) and 0 < float(value) < np.inf)):
        raise InputError(f"{name} must be a positive number, not {value!r}")


def _check_whole(name: str, value: object, least: int, most: int) -> None:
    if not (isinstance(value, int | Integral) and least <= int(value) <= most):
        raise InputError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}")


def _check_choice(name: str, word: object, words: Sequence[str]) -> None:
    if word not in words:
        raise InputError(f"unknown {name} {word!r}; choose from {', '.join(words)}")
