"""What a run returns."""

from dataclasses import dataclass, field
from enum import StrEnum

from nashplane.arrays import Floats
from nashplane.coordinator.exchange import Round
from nashplane.protocol.game import Category
from nashplane.spaces.base import Space


class Status(StrEnum):
    """How a run ended."""

    SEPARATED = "separated"
    OVERLAPPING = "overlapping"
    UNDECIDED = "undecided"


@dataclass(frozen=True)
class Spend:
    """What a run took of a private holder's budget, and the holder's whole budget."""

    epsilon: float
    delta: float
    budget: float


@dataclass(frozen=True, eq=False, kw_only=True)
class Result:
    """The nearest pair, its hyperplane and the certificate. docs/library.md lists the fields.

    Whatever the status, `lower` <= the distance between the sets <= `upper`. Under `standardize`
    the bounds, payoffs and regrets are in standardised units and all else in the original ones.
    """

    status: Status
    reason: str
    lower: float
    upper: float
    points: tuple[Floats, Floats]
    #: The game's hyperplane <x, normal> = offset, through the midpoint of `points`.
    normal: Floats
    offset: float
    rounds: int
    history: tuple[Round, ...] = field(repr=False)
    space: Space
    #: Each set's signed distance from the hyperplane of M(x1 - x2), if the players have seen it.
    payoffs: tuple[float, float] | None = None
    #: The classifier sign(<x, coef> + intercept) in SVM form, with the KKT intercept.
    coef: Floats | None = None
    intercept: float | None = None
    #: For two hulls with one cap: k = 1/cap and nu = 2k/n.
    k: float | None = None
    nu: float | None = None
    C: float | None = None
    #: In the C form, bounds on the least value of the SVM's objective.
    objective: tuple[float, float] | None = None
    #: The nu that separate the hulls, from just above the first to the second, if searched for.
    usable_nu: tuple[float, float] | None = None
    scale: Floats | None = field(default=None, repr=False)
    columns: tuple[str, ...] = field(default=(), repr=False)
    categories: tuple[Category, ...] = field(default=(), repr=False)
    #: In private play, each holder's spend (None for an exact holder).
    spend: tuple[Spend | None, ...] = ()

    @property
    def gap(self) -> float:
        """(upper - lower) / upper."""
        return 1 - self.lower / self.upper if self.upper else 0.0

    @property
    def regrets(self) -> tuple[float, float] | None:
        """The most that each player could gain by changing its point (Theorem 4)."""
        if self.payoffs is None:
            return None
        first, second = (max(self.upper / 2 - payoff, 0.0) for payoff in self.payoffs)
        return first, second

    def _repr_html_(self) -> str:
        """How a notebook shows this result."""
        from importlib import import_module

        return import_module("nashplane.studies.notebook").result_html(self)
