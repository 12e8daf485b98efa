"""Three or more players: one game for each pair, all in the same coordinates and scale."""

from collections.abc import Callable
from dataclasses import dataclass, field

from nashplane.arrays import Floats
from nashplane.coordinator.exchange import Exchange, Round
from nashplane.coordinator.match import Match
from nashplane.protocol.game import Describe, Description


@dataclass(frozen=True)
class _Pair(Match):
    whole: Match = field(kw_only=True)

    def joint_scale(self) -> Floats:
        return self.whole.joint_scale()


def pair_of(
    match: Match, seats: tuple[int, int], on_round: Callable[[Round], None] | None = None
) -> Match:
    """Two of a match's players, described anew, since an earlier pair may have spent a budget."""
    if len(match.descriptions) == 2:
        return match
    whole = match.exchange
    exchange = Exchange([whole.players[seat] for seat in seats], whole.max_rounds, on_round)
    exchange.columns = [whole.columns[seat] for seat in seats]
    descriptions = exchange.round([Describe(match.dimension)] * 2, Description)
    return _Pair(exchange, tuple(descriptions), match.dimension, match.columns, whole=match)
