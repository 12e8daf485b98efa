"""The game as a user's own strategy sees it: every point that it puts forward is checked."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any, cast

import numpy as np

from nashplane.arrays import Floats
from nashplane.coordinator.game import Game, Slabs
from nashplane.errors import InputError
from nashplane.geometry.membership import ROUNDING, SOLVER_ERROR, KnownPoints
from nashplane.pieces import breach
from nashplane.protocol.game import Extremes

# The bounds rest on these, so a strategy gets copies.
COPIED = ("pair", "current", "points", "means", "slab")
# A point of a set may lie this far from its projection, as a share of each column's size.
PROJECTION_ERROR = 1e-6
MAX_IDLE_STEPS = 10_000
SEATS = ("first", "second")


class Referee:
    """Stands for `game`. A point passes if it is an average of the player's own, or else, at the
    cost of a round, if the player's projection leaves it where it is."""

    def __init__(self, game: Game, strategy: Any) -> None:
        self._game, self._strategy, reach = game, strategy, game.frame.reach + game.frame.blur
        self._known = [KnownPoints(mean, mean - reach, mean + reach) for mean in game.means]
        self._note(game.pair[:2])
        self._note(game.points)

    def __getattr__(self, name: str) -> Any:
        value = getattr(self._game, name)
        return deepcopy(value) if name in COPIED else value

    def steps(self) -> Iterator[None]:
        """The strategy's play."""
        moves, exchange = self._strategy.play(cast(Game, self)), self._game.match.exchange
        if not isinstance(moves, Iterator):
            raise self._breach("`play` must be a generator, which yields after each move")
        played, idle = exchange.rounds, 0
        for _ in moves:
            played, idle = exchange.rounds, idle + 1 if exchange.rounds == played else 0
            if idle > MAX_IDLE_STEPS:
                raise self._breach("it keeps yielding, and asks the players nothing")
            yield

    def extremes(self, normals: Floats, curvature: bool = False) -> list[Extremes]:
        answers = self._game.extremes(self._rows(normals, "normals"), curvature)
        self._note([each.points for each in answers])
        return answers

    def slabs(self, normals: Floats, curvature: bool = False) -> Slabs:
        slabs = self._game.slabs(self._rows(normals, "normals"), curvature)
        self._note([each.points for each in slabs.answers])
        return deepcopy(slabs)

    def project(
        self, targets: Floats, normals: Floats | None = None, *more: Any, **named: Any
    ) -> Any:
        targets = self._rows(targets, "targets")
        return self._note(self._game.project(targets, self._fan(normals), *more, **named))

    def respond_in_turn(
        self, point: Floats, normals: Floats | None = None, *more: Any, **named: Any
    ) -> Any:
        point = self._rows([point], "a target")[0]
        return self._note(self._game.respond_in_turn(point, self._fan(normals), *more, **named))

    def respond(self, seat: int, target: Floats, normals: Floats | None = None) -> Any:
        if seat not in (0, 1):
            raise self._breach(f"the players are 0 and 1, and it moved {seat!r}")
        self._game.respond(seat, self._rows([target], "a target")[0], self._fan(normals))
        return self._note(self._game.points)[seat]

    def offer(self, first: Floats, second: Floats, normal: Floats | None = None) -> None:
        game, points = self._game, self._rows([first, second], "a pair")
        found = [known.nearest(point) for known, point in zip(self._known, points, strict=True)]
        if max(self._apart(found, points)) > SOLVER_ERROR:
            if game.match.exchange.network.is_faithful:
                found = self.project(points)
            if max(apart := self._apart(found, points)) > PROJECTION_ERROR:
                raise self._breach(
                    f"it offered a point outside the {SEATS[np.argmax(apart)]} player's set; "
                    "offer only convex combinations of a player's own points"
                )
        normal = game.space.duality_map(points[0] - points[1]) if normal is None else normal
        is_exact = max(self._apart(found, points)) <= ROUNDING
        first, second = points if is_exact else found
        game.offer(first, second, self._rows([normal], "a normal")[0])

    def _apart(self, found: list[Floats], points: Floats) -> list[float]:
        return [known.apart(found[seat], points[seat]) for seat, known in enumerate(self._known)]

    def _note(self, points: Any) -> Any:
        for known, own in zip(self._known, points, strict=True):
            known.add(own)
        return deepcopy(points)

    def _fan(self, normals: Floats | None) -> Floats | None:
        return None if normals is None else self._rows(normals, "normals")

    def _rows(self, vectors: Any, what: str) -> Floats:
        size = self._game.dimension
        if not len(vectors) or any(np.shape(each) != (size,) for each in vectors):
            raise self._breach(f"it gave {what} of the wrong shape: a vector has {size} numbers")
        if not np.isfinite(rows := np.array(vectors, np.float64)).all():
            raise self._breach(f"it gave {what} with NaN or infinity")
        return rows

    def _breach(self, fault: str) -> InputError:
        return breach("strategy", self._strategy, fault)
