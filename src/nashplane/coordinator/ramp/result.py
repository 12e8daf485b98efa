"""What training on the ramp loss returns."""

from dataclasses import dataclass, field

from nashplane.arrays import Floats
from nashplane.coordinator.exchange import Round
from nashplane.coordinator.result import Spend
from nashplane.protocol.game import Category
from nashplane.spaces.base import Space


@dataclass(frozen=True)
class Start:
    """One descent: where it began, the rounds that it took and the exact objective it reached."""

    name: str
    rounds: int
    objective: float


@dataclass(frozen=True, eq=False, kw_only=True)
class RampResult:
    """The classifier sign(<x, coef> + intercept), in original units, and what is known of it.

    One of `radius` and `alpha` was given, and Theorem 3.2 yields the other. Where the columns were
    divided by `scale`, both are in those units. Private holders give no exact figures.
    """

    coef: Floats
    intercept: float
    loss: str
    sigma: float
    radius: float | None
    alpha: float | None
    rounds: int
    history: tuple[Round, ...] = field(repr=False)
    space: Space
    reason: str = ""
    converged: bool = True
    #: The unsmoothed objective: (32) if a radius was given, and otherwise (33).
    objective: float | None = None
    #: The largest error over all distributions within `radius` of the training rows.
    worst_case_error: float | None = None
    training_error: float | None = None
    #: Whether nothing was found that beats always predicting the larger class.
    swamped: bool = False
    starts: tuple[Start, ...] = ()
    scale: Floats | None = field(default=None, repr=False)
    columns: tuple[str, ...] = field(default=(), repr=False)
    categories: tuple[Category, ...] = field(default=(), repr=False)
    spend: tuple[Spend | None, ...] = ()

    def _repr_html_(self) -> str:
        """How a notebook shows this result."""
        from importlib import import_module

        return import_module("nashplane.studies.notebook").result_html(self)
