"""One exact game, over a simulated network."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, ValidationInfo, model_validator

from nashplane.api import solve
from nashplane.coordinator.display import bounds, costs, gaps
from nashplane.coordinator.network import Network
from nashplane.coordinator.result import Result
from nashplane.hosting.seating import seated
from nashplane.hosting.team import Team
from nashplane.protocol import Answer, Pending, Player, Request
from nashplane.sets.ball import Ball
from nashplane.sets.base import ConvexSet
from nashplane.sets.hull import Hull
from nashplane.spaces.lp import Lp
from nashplane.studies.experiments.base import Outcome, Resources
from nashplane.studies.experiments.pieces import CODE, PIECES, build, check_name
from nashplane.studies.experiments.problems import DataRun, share_rows
from nashplane.studies.rates import RATES, fit_rates, predicted_factor
from nashplane.tables.options import MAX_SITES

STARTS = ("means", "random")
WARM_UP_ROUNDS = 5
_warmed_up: set[tuple[object, ...]] = set()


@dataclass
class _Clock:
    """Counts the round trips that follow one another. Those under way together count once."""

    trips: int = 0


@dataclass(frozen=True)
class _Trip:
    pending: Pending
    clock: _Clock
    arrival: int

    def result(self) -> Answer:
        self.clock.trips = max(self.clock.trips, self.arrival)
        return self.pending.result()


class _DistantPlayer:
    def __init__(self, player: Player, clock: _Clock) -> None:
        self.name, self._player, self._clock = player.name, player, clock

    def ask(self, request: Request) -> Pending:
        return _Trip(self._player.ask(request), self._clock, self._clock.trips + 1)

    def close(self) -> None:
        self._player.close()


def _statuses(statuses: Any) -> str:
    return ", ".join(sorted(set(statuses)))


class GameRun(DataRun):
    """The game, played to a certificate. Each round trip adds `delay` seconds to its clock."""

    MEASURES = ("rounds", "trips", "bytes", "seconds", "lower", "upper", "gap", *RATES, "predicted")
    CURVE = ("round", "bytes", "seconds", "lower", "upper", "gap")
    SUMMARY: ClassVar = {
        "status": ("status", _statuses),
        **{name: (name, "median") for name in ("rounds", "bytes", "seconds", "gap")},
        "factor a round": ("factor", "median"),
        "95% from": ("factor_low", "median"),
        "95% to": ("factor_high", "median"),
        "predicted": ("predicted", "median"),
        "order": ("order", "median"),
        "better fit": ("law", _statuses),
    }

    data: str = "polytopes"
    first: str | None = None
    second: str | None = None
    strategy: str = "fan"
    space: str | None = None
    #: For each of the four pieces above, the arguments that it is made with.
    parameters: dict[str, dict[str, Any]] = Field({}, exclude=True)
    p: float = Field(2.0, ge=1, allow_inf_nan=True)
    nu: float | None = Field(None, gt=0, le=1)
    cap: float | None = Field(None, gt=0, le=1)
    uncertainty: float = Field(0.0, ge=0)
    standardize: bool = False
    sites: int | None = Field(None, ge=1, le=MAX_SITES // 2)
    skew: float | None = Field(None, ge=0, le=1)
    start: str | None = None
    backend: Literal["local", "grpc", "ray"] | None = None
    delay: float = Field(0.0, ge=0)
    loss: float | None = None
    staleness: int | None = None
    noise: float | None = None
    bits: int | None = None
    tol: float = Field(1e-6, ge=0, lt=1)
    max_rounds: int = Field(500, ge=1, le=100_000)
    patience: int | None = Field(None, ge=1)

    @model_validator(mode="after")
    def _check_game(self, info: ValidationInfo) -> Self:
        resources = info.context or Resources()
        for role in PIECES:
            if (name := getattr(self, role)) is not None:
                check_name(role, name, resources.folder, _given(role, resources))
        if (self.first is None) != (self.second is None):
            raise ValueError("give both first and second, or neither")
        if self.start not in (None, *(starts := [*STARTS, *resources.starts])):
            raise ValueError(f"unknown start {self.start!r}; choose from {', '.join(starts)}")
        if self.nu and self.cap:
            raise ValueError("give nu or cap, not both")
        if self.sites and self.cap:
            raise ValueError("a class over several sites takes nu, not cap")
        self._network()
        return self

    def settings(self) -> dict[str, Any]:
        settings = super().settings()
        unused = ["p"] * (self.space not in (None, "lp")) + ["skew"] * (not self.sites)
        if self.first:
            settings = self.model_dump(exclude_none=True)
            unused += [*(DataRun.model_fields.keys() - {"seed"}), "cap", "uncertainty"]
        if self.first or self.data == "ellipsoids":
            unused += ["sites", "skew"]
        for role, own in self.parameters.items():
            # A vector has to fit in one cell of a table.
            settings |= {
                f"{role}.{name}": each if isinstance(each, float | int | str) else str(each)
                for name, each in own.items()
            }
        return {name: value for name, value in settings.items() if name not in unused}

    def uses_own_code(self, resources: Resources) -> bool:
        names = (getattr(self, role) or "" for role in PIECES)
        return self.strategy in resources.strategies or any(map(CODE.fullmatch, names))

    def measure(self, resources: Resources) -> Outcome:
        settings = self.settings()
        p = settings.get("p", 2)
        classes = self.classes(resources, p) if self._has_rows else []
        kind = (self.data, self.rows, self.dimension, self.strategy, p, self.uncertainty > 0)
        if (*kind, self.sites) not in _warmed_up:
            # Compiling and loading the loops must not count as the first run's time.
            _warmed_up.add((*kind, self.sites))
            self._play(self._sets(classes, resources, p), resources, WARM_UP_ROUNDS, "local")
        sets = self._sets(classes, resources, p)
        result, trips = self._play(sets, resources, self.max_rounds, self.backend or "local")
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
            "predicted": self._predicted(sets, result),
            "reason": result.reason,
        }
        return Outcome(measures, {name: column.tolist() for name, column in curve.items()})

    @property
    def _has_rows(self) -> bool:
        return not self.first and self.data != "ellipsoids"

    def _piece(self, role: str, resources: Resources, **defaults: Any) -> Any:
        parameters = defaults | self.parameters.get(role, {})
        name = getattr(self, role) or "lp"
        return build(role, name, parameters, resources.folder, _given(role, resources))

    def _network(self) -> Network:
        faults = self.model_dump(include={"loss", "staleness", "noise", "bits"}, exclude_none=True)
        return Network(**faults, seed=self.seed)

    def _sets(self, classes: list[Any], resources: Resources, p: float) -> list[list[ConvexSet]]:
        """For each player, its sites' sets."""
        if self.first:
            return [[self._piece(role, resources)] for role in ("first", "second")]
        if not classes:
            return [[each] for each in self.ellipsoids(p)]
        uncertainty = Ball(self.uncertainty, p) if self.uncertainty else None
        random = np.random.default_rng([self.seed, 2])
        return [
            [
                Hull(part, self.cap or 1, uncertainty)
                for part in share_rows(rows, self.sites or 1, self.skew or 0, random)
            ]
            for rows in classes
        ]

    def _start(self, sets: list[list[ConvexSet]], resources: Resources) -> Any:
        if self.start != "random":
            return resources.starts.get(self.start or "")
        dimension = next((own.dimension for own, *_ in sets if own.dimension), 1)
        normals = np.random.default_rng([self.seed, 3]).standard_normal((2, 1, dimension))
        return [own[0].extreme_points(each)[0] for own, each in zip(sets, normals, strict=True)]

    def _play(
        self, sets: list[list[ConvexSet]], resources: Resources, max_rounds: int, backend: str
    ) -> tuple[Result, list[int]]:
        clock, trips, settings = _Clock(), [], self.settings()
        space = self._piece("space", resources, **{"p": self.p} if "p" in settings else {})
        with seated([_side(own) for own in sets], backend, [space]) as players:
            distant = [_DistantPlayer(player, clock) for player in players]
            result = solve(
                _side(distant[: len(sets[0])]),
                _side(distant[len(sets[0]) :]),
                space,
                nu=settings.get("nu"),
                standardize=settings.get("standardize", False),
                strategy=self._piece("strategy", resources),
                tol=self.tol,
                max_rounds=max_rounds,
                start=self._start(sets, resources),
                patience=self.patience,
                network=self._network(),
                on_round=lambda _: trips.append(clock.trips),
            )
        return result, trips

    def _predicted(self, sets: list[list[ConvexSet]], result: Result) -> float:
        """Theory's factor, at an equilibrium that is found apart from this run."""
        is_euclidean = type(result.space) is Lp and result.space.p == 2 and result.scale is None
        is_known = self.strategy == "best-response" and self._network().is_faithful
        if not (is_known and is_euclidean) or any(isinstance(own[0], Hull) for own in sets):
            return np.nan
        (first,), (second,) = sets
        exact = solve(first, second, tol=1e-10)
        if not exact.lower or exact.normal is None:
            return np.nan
        return predicted_factor(first, second, exact.normal, exact.lower)


def _given(role: str, resources: Resources) -> Mapping[str, Any]:
    return resources.strategies if role == "strategy" else {}


def _side(sites: Sequence[Any]) -> Any:
    return Team(*sites) if len(sites) > 1 else sites[0]
