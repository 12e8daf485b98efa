"""One exact game, over a simulated network."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field, ValidationInfo, model_validator

from nashplane.api import solve
from nashplane.coordinator.display import bounds, costs, gaps
from nashplane.coordinator.result import Result
from nashplane.coordinator.strategies import STRATEGIES
from nashplane.hosting.seating import seated
from nashplane.protocol import Answer, Pending, Player, Request
from nashplane.sets.ball import Ball
from nashplane.sets.base import ConvexSet
from nashplane.sets.hull import Hull
from nashplane.spaces.lp import Lp
from nashplane.studies.experiments.base import Outcome, Resources
from nashplane.studies.experiments.problems import DataRun
from nashplane.studies.rates import fit_rates

WARM_UP_ROUNDS = 5
_warmed_up: set[tuple[object, ...]] = set()


@dataclass
class _Network:
    """Counts the round trips that follow one another. Those under way together count once."""

    trips: int = 0


@dataclass(frozen=True)
class _Trip:
    pending: Pending
    network: _Network
    arrival: int

    def result(self) -> Answer:
        self.network.trips = max(self.network.trips, self.arrival)
        return self.pending.result()


class _DistantPlayer:
    def __init__(self, player: Player, network: _Network) -> None:
        self.name, self._player, self._network = player.name, player, network

    def ask(self, request: Request) -> Pending:
        return _Trip(self._player.ask(request), self._network, self._network.trips + 1)

    def close(self) -> None:
        self._player.close()


def _statuses(statuses: Any) -> str:
    return ", ".join(sorted(set(statuses)))


class GameRun(DataRun):
    """The game, played to a certificate. Each round trip adds `delay` seconds to its clock."""

    MEASURES = ("rounds", "trips", "bytes", "seconds", "lower", "upper", "gap", "factor", "order")
    CURVE = ("round", "bytes", "seconds", "lower", "upper", "gap")
    SUMMARY: ClassVar = {
        "status": ("status", _statuses),
        **{name: (name, "median") for name in ("rounds", "bytes", "seconds", "gap")},
        "factor a round": ("factor", "median"),
        "order": ("order", "median"),
        "better fit": ("law", _statuses),
    }

    data: str = "polytopes"
    strategy: str = "fan"
    p: float = Field(2.0, ge=1, allow_inf_nan=True)
    nu: float | None = Field(None, gt=0, le=1)
    cap: float | None = Field(None, gt=0, le=1)
    uncertainty: float = Field(0.0, ge=0)
    standardize: bool = False
    delay: float = Field(0.0, ge=0)
    tol: float = Field(1e-6, ge=0, lt=1)
    max_rounds: int = Field(500, ge=1, le=100_000)

    @model_validator(mode="after")
    def _check_game(self, info: ValidationInfo) -> Self:
        known = [*STRATEGIES, *(info.context or Resources()).strategies]
        if self.strategy not in known:
            raise ValueError(f"unknown strategy {self.strategy!r}; choose from {', '.join(known)}")
        if self.nu and self.cap:
            raise ValueError("give nu or cap, not both")
        return self

    def measure(self, resources: Resources) -> Outcome:
        classes = [] if self.data == "ellipsoids" else self.classes(resources, self.p)
        kind = (self.data, self.rows, self.dimension, self.strategy, self.p, self.uncertainty > 0)
        if kind not in _warmed_up:
            # Compiling and loading the loops must not count as the first run's time.
            _warmed_up.add(kind)
            self._play(classes, resources, WARM_UP_ROUNDS)
        result, trips = self._play(classes, resources, self.max_rounds)
        spent, (lower, upper) = costs(result.history), bounds(result.history)
        curve = {
            "round": spent["rounds"],
            "bytes": spent["bytes"],
            "seconds": spent["seconds"] + self.delay * np.array(trips),
            "lower": lower,
            "upper": upper,
            "gap": gaps(result.history),
        }
        measures = {
            "status": result.status.value,
            "rounds": result.rounds,
            "trips": trips[-1],
            **{name: curve[name][-1].item() for name in self.CURVE[1:]},
            **fit_rates(curve["round"], curve["gap"]),
            "reason": result.reason,
        }
        return Outcome(measures, {name: column.tolist() for name, column in curve.items()})

    def _sets(self, classes: list[Any]) -> list[ConvexSet]:
        if not classes:
            return [*self.ellipsoids(self.p)]
        uncertainty = Ball(self.uncertainty, self.p) if self.uncertainty else None
        return [Hull(rows, self.cap or 1, uncertainty) for rows in classes]

    def _play(
        self, classes: list[Any], resources: Resources, max_rounds: int
    ) -> tuple[Result, list[int]]:
        network, trips, settings = _Network(), [], self.settings()
        with seated(self._sets(classes)) as players:
            first, second = (_DistantPlayer(player, network) for player in players)
            result = solve(
                first,
                second,
                Lp(self.p),
                nu=settings.get("nu"),
                standardize=settings.get("standardize", False),
                strategy=resources.strategies.get(self.strategy, self.strategy),
                tol=self.tol,
                max_rounds=max_rounds,
                on_round=lambda _: trips.append(network.trips),
            )
        return result, trips
