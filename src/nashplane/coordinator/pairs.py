"""One game for each pair of classes, all in the same coordinates and scale."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from nashplane.arrays import Floats
from nashplane.coordinator.match import Match
from nashplane.protocol import Player


@dataclass(frozen=True)
class _Pair(Match):
    whole: Match = field(kw_only=True)

    def joint_scale(self) -> Floats:
        return self.whole.joint_scale()


def pair_of(match: Match, seats: tuple[int, int], players: Sequence[Player] = ()) -> Match:
    """Two of a match's seats, with rounds of their own. `players` stand in for the match's."""
    players = players or [match.exchange.players[seat] for seat in seats]
    descriptions = tuple(match.descriptions[seat] for seat in seats)
    exchange = match.exchange.among(seats, players)
    return _Pair(exchange, descriptions, match.dimension, match.schema, seats, whole=match)
