"""Teams in the exact game: which holders of a whole class play as one, and how they project."""

from dataclasses import replace

from nashplane.coordinator.exchange import receive
from nashplane.coordinator.match import Match
from nashplane.coordinator.projection import InnerGame
from nashplane.coordinator.team.player import TeamPlayer
from nashplane.protocol import Later, Pending, Request
from nashplane.protocol.game import Extreme, Extremes, Project, Projection, is_wide
from nashplane.protocol.tally import Tally
from nashplane.spaces.base import Space
from nashplane.spaces.specs import space_from_spec


def seat_teams(match: Match, space: Space) -> None:
    """Shards are a team under one owner. On wide rows, a team's opponent must send sums too."""
    described, players = match.centred or match.descriptions, list(match.exchange.players)
    wide = (
        any(each.parts for each in described)
        and all(Tally.__name__ in each.serves for each in described)
        and match.exchange.network.is_faithful
        and is_wide(sum(each.rows or 0 for each in described), match.dimension)
    )
    for seat, (player, own) in enumerate(zip(players, described, strict=True)):
        if wide or own.parts:
            if not isinstance(player, TeamPlayer):
                players[seat] = player = TeamPlayer([player], player.name, [own], [space])
            player.is_wide, player.projector = wide, _Projector(player).project
    match.exchange.players = tuple(players)


class _Projector:
    """No member can project on the team's set, so that is an inner game of many trips."""

    def __init__(self, team: TeamPlayer) -> None:
        self._team, self._inner = team, InnerGame()

    def project(self, request: Request, question: Project) -> Projection:
        own = _AsOneSet(self._team, request, self._team.tail_weight(question.k))
        space = space_from_spec(question.space, self._team.spaces, len(question.target))
        point = self._inner.project(own, question, space)
        if question.normals is None:
            return Projection(point)
        pending = own.ask(Request(Extreme(question.normals)))
        return Projection(point, receive(own, pending, Extremes))


class _AsOneSet:
    """A team at one k, and in the columns and about the origin of one request."""

    def __init__(self, team: TeamPlayer, request: Request, k: float) -> None:
        self.name, self._team, self._request, self._k, self._trips = team.name, team, request, k, 0

    def ask(self, request: Request) -> Pending:
        if not isinstance(request.question, Extreme):
            own = replace(self._team.description, k=self._k, columns=(), categories=(), origin=None)
            return Later(lambda: own)
        self._trips += 1
        question, outer = replace(request.question, k=self._k), self._request
        return self._team.ask(replace(outer, question=question, id=f"{outer.id}.{self._trips}"))

    def close(self) -> None:
        pass
