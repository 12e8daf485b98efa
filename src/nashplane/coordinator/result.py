"""What a run returns, and the record of each of its rounds."""

from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np
from numpy.typing import ArrayLike

from nashplane.arrays import Floats, finite_array
from nashplane.coordinator.display import result_html
from nashplane.errors import InputError
from nashplane.features.maps import features_of
from nashplane.protocol.features import FeatureMap
from nashplane.protocol.game import Category
from nashplane.protocol.view import Split
from nashplane.spaces.base import Space


class Status(StrEnum):
    """What a run found.

    Attributes
    ----------
    SEPARATED
        The bounds on the distance agree to the tolerance, and are above zero.
    OVERLAPPING
        The sets meet, to within rounding.
    TRAINED
        A run that has no certificate, because it is private or on the ramp loss, has finished.
    UNDECIDED
        Play stopped before any of these.
    """

    SEPARATED = "separated"
    OVERLAPPING = "overlapping"
    TRAINED = "trained"
    UNDECIDED = "undecided"


class Stop(StrEnum):
    """Why play stopped. All but the first leave a run undecided."""

    FINISHED = "finished"
    STALLED = "stalled"
    ROUND_LIMIT = "round limit"
    TIME_LIMIT = "time limit"
    INTERRUPTED = "interrupted"
    PLAYER_LOST = "player lost"


@dataclass(frozen=True)
class Verdict:
    """How play ended, and any error to raise once its result is safe."""

    status: Status
    reason: str
    stop: Stop = Stop.FINISHED
    error: BaseException | None = None


def stalled(reason: str) -> Verdict:
    """The verdict where more rounds would not help."""
    return Verdict(Status.UNDECIDED, reason, Stop.STALLED)


@dataclass(frozen=True)
class Round:
    """What one round cost, and where play stood after it.

    `seconds` counts from the start of the run. Bytes count the arrays in this round's messages.
    `lower` and `upper` are the best bounds so far. `points` are where the players stand, `distance`
    apart, and `moved` lists those (0 and 1) whose point has changed. `normal` and `offset` are the
    points' midpoint hyperplane, and `payoffs` are theirs if the players have answered that plane.
    The last record of a game shows its nearest pair. A loss has an `objective`.
    """

    number: int
    question: str
    seconds: float
    bytes_sent: int
    bytes_received: int
    lower: float = 0.0
    upper: float = np.inf
    points: tuple[Floats, Floats] | None = None
    normal: Floats | None = None
    offset: float | None = None
    payoffs: tuple[float, float] | None = None
    objective: float | None = None
    distance: float | None = None
    moved: tuple[int, ...] = ()

    @property
    def regrets(self) -> tuple[float, float] | None:
        """The most that each player could gain by changing its point (Theorem 4)."""
        return _regrets(self.payoffs, self.upper if self.distance is None else self.distance)


def _regrets(
    payoffs: tuple[float, float] | None, distance: float | None
) -> tuple[float, float] | None:
    if payoffs is None or distance is None:
        return None
    return max(distance / 2 - payoffs[0], 0.0), max(distance / 2 - payoffs[1], 0.0)


@dataclass(frozen=True)
class Spend:
    """What a run took of a private holder's budget, and the holder's whole budget."""

    epsilon: float
    delta: float
    budget: float


@dataclass(frozen=True)
class Start:
    """One descent on the ramp loss: where it began, its rounds and the objective it reached."""

    name: str
    rounds: int
    objective: float


@dataclass(frozen=True)
class HeldOut:
    """A classifier's figures on `rows` that it had not seen. None where a class has no such row."""

    rows: float
    accuracy: float | None
    sensitivity: float | None
    specificity: float | None
    auc: float | None


@dataclass(frozen=True)
class Tuning:
    """The `settings` that cross-validation tried, and the index of the `chosen` one.

    `accuracies` decided it, so the best of them is too kind. None marks a setting that had no
    classifier in some fold.
    """

    folds: int
    settings: tuple[dict[str, float], ...]
    accuracies: tuple[float | None, ...]
    chosen: int


@dataclass(frozen=True, eq=False, kw_only=True)
class Result:
    """A classifier for two classes or sets, the evidence for it, and what it cost.

    A field that does not apply to a run is None. Under `standardize`, the bounds, payoffs, regrets,
    `radius` and `alpha` are in standardised units, and all else is in the original ones.

    Attributes
    ----------
    status : Status
        "separated", "overlapping", "trained" or "undecided".
    stop : Stop
        Why play stopped: "finished", "stalled", "round limit", "time limit", "interrupted" or
        "player lost".
    reason : str
        The same in a sentence, with what to change.
    coef, intercept : ndarray, float
        The classifier sign(<x, coef> + intercept), which is positive for the first set.
    lower, upper : float
        The certificate of an exact game: bounds on the distance between the sets. They are true
        whatever the status.
    points : tuple of ndarray
        A point of each set, `upper` apart.
    normal, offset : ndarray, float
        The hyperplane <x, normal> = offset. In a game it lies midway between the points.
    payoffs : tuple of float
        Each set's signed distance from the hyperplane of M(x1 - x2), if the players have seen it.
    margin : str
        What was really played: "hard", "own caps", "nu", "balanced nu", "C" or "ramp".
    k, nu, C : float
        The soft margin, where both hulls had the cap 1/k. nu is 2k over the number of rows.
    usable_nu : tuple of float
        The nu that separate the hulls, from just above the first to the second, if searched for.
    objective : tuple of float, or float
        With `C`, bounds on the SVM's least objective. On the ramp loss, the unsmoothed objective.
    loss, sigma, radius, alpha : str, float
        The settings of a descent. Of `radius` and `alpha`, one follows from the other.
    training_error, worst_case_error : float
        The error on the training rows, and the largest within `radius` of them.
    swamped : bool
        Whether a descent found nothing better than always predicting the larger class.
    starts : tuple of Start
        Each descent's name, rounds and objective.
    spend : tuple of Spend
        What a private run took from each site, in their order, with None for an exact one.
    rounds, history : int, tuple of Round
        The number of rounds, and a record of each.
    space, scale : Space, ndarray
        The norm, and what each column was divided by before it was applied.
    spread : ndarray
        Each column's standard deviation over the classes; an estimate in private play.
    center, fill : ndarray
        Each column's mean over all classes, and the value that stands in a gap there.
    gaps : ndarray
        The share of each column's cells that were filled, if exact sites had any gaps.
    features : FeatureMap
        With a kernel, the map of the rows. The classifier, the points, the hyperplane and the
        bounds are then among the features; `scores` applies both.
    clamp : tuple of ndarray
        The least and the greatest value to which private play brought each column.
    tuning, cross_validated : Tuning, HeldOut
        With `cv`, what was tried and chosen, and the figures of the whole procedure on unseen rows.
    holdout, held_out : Split, HeldOut
        Which rows were left out of training, if any were, and exact sites' figures on them.
    resamples : ndarray
        With a bootstrap, a row of coefficients and the intercept for each resample.
    places : tuple of int
        Where the columns stand in files that have no names, if not simply first to last.
    study : str
        The sites' schema as JSON, or "" if they have none.
    columns, categories : tuple
        The names of the coordinates, and the text columns behind them.
    """

    status: Status
    reason: str
    stop: Stop = Stop.FINISHED
    coef: Floats | None = None
    intercept: float | None = None

    lower: float | None = None
    upper: float | None = None
    points: tuple[Floats, Floats] | None = None
    normal: Floats | None = None
    offset: float | None = None
    payoffs: tuple[float, float] | None = None

    margin: str = ""
    k: float | None = None
    nu: float | None = None
    C: float | None = None
    usable_nu: tuple[float, float] | None = None
    objective: tuple[float, float] | float | None = None

    loss: str | None = None
    sigma: float | None = None
    radius: float | None = None
    alpha: float | None = None
    training_error: float | None = None
    worst_case_error: float | None = None
    swamped: bool = False
    starts: tuple[Start, ...] = ()

    spend: tuple[Spend | None, ...] = ()
    rounds: int = 0
    history: tuple[Round, ...] = field(default=(), repr=False)
    space: Space
    scale: Floats | None = field(default=None, repr=False)
    spread: Floats | None = field(default=None, repr=False)
    center: Floats | None = field(default=None, repr=False)
    fill: Floats | None = field(default=None, repr=False)
    gaps: Floats | None = field(default=None, repr=False)
    features: FeatureMap | None = field(default=None, repr=False)
    clamp: tuple[Floats, Floats] | None = field(default=None, repr=False)
    tuning: Tuning | None = field(default=None, repr=False)
    cross_validated: HeldOut | None = field(default=None, repr=False)
    held_out: HeldOut | None = field(default=None, repr=False)
    holdout: Split | None = field(default=None, repr=False)
    resamples: Floats | None = field(default=None, repr=False)
    places: tuple[int, ...] = field(default=(), repr=False)
    study: str = field(default="", repr=False)
    columns: tuple[str, ...] = field(default=(), repr=False)
    categories: tuple[Category, ...] = field(default=(), repr=False)

    @property
    def gap(self) -> float | None:
        """(upper - lower) / upper."""
        if self.lower is None or self.upper is None:
            return None
        return 1 - self.lower / self.upper if self.upper else 0.0

    @property
    def regrets(self) -> tuple[float, float] | None:
        """The most that each player could gain by changing its point (Theorem 4)."""
        return _regrets(self.payoffs, self.upper)

    @property
    def traffic(self) -> int:
        """The bytes of the arrays that were sent and received."""
        return sum(record.bytes_sent + record.bytes_received for record in self.history)

    def scores(self, rows: ArrayLike) -> Floats:
        """The classifier's score of each row, which is positive for the first set."""
        if self.coef is None or self.intercept is None:
            raise InputError(f"there is no classifier: {self.reason}")
        matrix = finite_array(rows, "the rows", 2)
        if matrix.shape[1] != (
            size := self.features.dimension if self.features else len(self.coef)
        ):
            raise InputError(f"the rows must have {size} columns, not {matrix.shape[1]}")
        matrix = matrix if self.clamp is None else matrix.clip(*self.clamp)
        matrix = features_of(self.features)(matrix) if self.features else matrix
        return matrix @ self.coef + self.intercept

    def _repr_html_(self) -> str:
        """How a notebook shows this result."""
        return result_html(self)
