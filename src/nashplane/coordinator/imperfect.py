"""The game over a network that loses, delays or changes replies.

A late point is still a point of its set, so play goes on with the newest that has arrived. A slab
needs both players' answers to the same normals, and counts once the second of them arrives.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from nashplane.arrays import Floats
from nashplane.coordinator.frame import Frame
from nashplane.coordinator.game import Game, Reply, Slabs, extremes_in
from nashplane.coordinator.network import Link
from nashplane.protocol.game import Extreme, Extremes, Projection

# Half-answered fans are kept this many rounds beyond the staleness, since a fan may be repeated.
GRACE = 8


class _Letter(NamedTuple):
    """A reply on its way, with the round and the normals of its question."""

    sent: int
    normals: Floats | None
    reply: Projection | Extremes


def connect(frame: Frame) -> None:
    """Put the players behind the run's network, and widen the bounds by its error."""
    match, exchange = frame.match, frame.match.exchange
    if exchange.network.is_faithful:
        return
    links = []
    for seat, each in enumerate(match.centred or match.descriptions):
        assert each.moments is not None
        stream = [*match.seats, seat]
        links.append(Link(exchange.players[seat], exchange.network, each.moments, stream))
    exchange.players = tuple(links)
    if exchange.network.distorts:
        frame.widen(links[0].error + links[1].error)


def new_game(frame: Frame, *settings: Any, **named: Any) -> Game:
    """A game of the kind that the run's network calls for."""
    kind = Game if frame.match.exchange.network.is_faithful else ImperfectGame
    return kind(frame, *settings, **named)


class ImperfectGame(Game):
    """A game whose moves return what has arrived so far."""

    def __init__(self, *settings: Any, **named: Any) -> None:
        super().__init__(*settings, **named)
        self._links = cast(Sequence[Link], self.match.exchange.players)
        self._on_the_way: defaultdict[tuple[int, int], list[_Letter]] = defaultdict(list)
        self._halves: dict[bytes, dict[int, Extremes]] = {}
        self._completed: list[Slabs] = []
        # For each player, the round and the content of its newest response and extreme points.
        self._responses: dict[int, tuple[int, Floats]] = {}
        self._extremes: dict[int, tuple[int, Floats]] = {}

    @property
    def is_touching(self) -> bool:
        return not self.match.exchange.network.distorts and super().is_touching

    def extremes(self, normals: Floats, curvature: bool = False) -> list[Extremes]:
        """For each normal, the best of each player's newest extreme points."""
        self._ask(normals, curvature)
        found = []
        for seat, sign in enumerate((1, -1)):
            _, points = self._extremes.get(seat, (0, self.points[seat][None]))
            found.append(Extremes(points[(sign * normals @ points.T).argmin(axis=1)]))
        return found

    def slabs(self, normals: Floats, curvature: bool = False) -> Slabs:
        """Ask until both players have answered some fan, and return all the fans that they have."""
        self._ask(normals, curvature)
        while not self._completed:
            self._ask(normals, curvature)
        units, widths, answers = zip(*self._completed, strict=True)
        joined = [
            Extremes(np.concatenate([each.points for each in own]), None, own[-1].curvature)
            for own in zip(*answers, strict=True)
        ]
        return Slabs(np.concatenate(units), np.concatenate(widths), joined)

    def respond_in_turn(
        self,
        point: Floats,
        normals: Floats | None = None,
        accuracy: float = 0.0,
        units: Floats | None = None,
        relaxation: Floats | None = None,
    ) -> list[Floats]:
        def relay(answer: Projection) -> Floats:
            self._post(0, normals, answer)
            ahead = 0 if relaxation is None else (relaxation - 1) * (self._response(0) - point)
            return self.frame.original_points(self._response(0) + ahead, 0)

        question = self._projection(self.frame.original_points(point, 0), normals, accuracy, units)
        self._completed = []
        _, second = self.match.ask_in_turn(question, relay, k=self.ks)
        self._post(1, normals, second)
        return self._move([self._response(0), self._response(1)])

    def begin(self, start: Floats) -> None:
        while len(self._responses) < 2:
            self.project(start)
        super().begin(start)

    def settle(self, may_ask: bool) -> None:
        super().settle(may_ask)
        while may_ask and self.pair.payoffs is None and not self.is_touching:
            self._ask(self.pair.normal[None], False)

    def _ask(self, normals: Floats, curvature: bool) -> None:
        question = Extreme(self.frame.original_normals(self._units(normals)), curvature=curvature)
        self._completed = []
        for seat, answer in enumerate(self.match.ask(question, Extremes, k=self.ks)):
            self._post(seat, normals, answer)

    def _projected(self, normals: Floats | None, answers: Sequence[Reply]) -> list[Floats]:
        points, self._completed = self.points, []
        for seat, answer in enumerate(answers):
            self._post(seat, normals, answer)
            if isinstance(answer, Projection):
                points[seat] = self._response(seat)
        return self._move(points)

    def _response(self, seat: int) -> Floats:
        return self._responses.get(seat, (0, self.points[seat]))[1]

    def _post(self, seat: int, normals: Floats | None, reply: Reply) -> None:
        """Send this round's reply on its way, and take in those that arrive now."""
        exchange, link = self.match.exchange, self._links[seat]
        exchange.discount(link.saved_bytes())
        if reply is not None and (late := link.lateness()) is not None:
            letter = _Letter(exchange.rounds, None if normals is None else normals.copy(), reply)
            self._on_the_way[seat, exchange.rounds + late].append(letter)
        for letter in self._on_the_way.pop((seat, exchange.rounds), ()):
            self._take(seat, letter)

    def _take(self, seat: int, letter: _Letter) -> None:
        def keep(newest: dict[int, tuple[int, Floats]], points: Floats) -> None:
            if sent > newest.get(seat, (0,))[0]:
                newest[seat] = sent, self.frame.points(points, seat)

        sent, normals, reply = letter
        if isinstance(reply, Projection):
            keep(self._responses, reply.point)
        if normals is None:
            return
        halves = self._halves.setdefault(normals.tobytes(), {})
        halves[seat] = extremes_in(reply)
        keep(self._extremes, halves[seat].points)
        if len(halves) == 2:
            del self._halves[normals.tobytes()]
            self._completed.append(
                self._learn(normals, self._units(normals), [halves[0], halves[1]])
            )
        elif len(self._halves) > 2 * self.match.exchange.network.staleness + GRACE:
            del self._halves[next(iter(self._halves))]
