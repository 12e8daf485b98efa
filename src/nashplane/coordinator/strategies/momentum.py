"""Accelerated best responses."""

from collections.abc import Iterator
from dataclasses import dataclass

from nashplane.coordinator.game import Game


@dataclass(frozen=True)
class Momentum:
    """Best responses in turn, to a point carried on along the second player's last move.

    In a Hilbert space this is FISTA on the squared distance to the first set. The momentum
    restarts whenever it pulled against the response.
    """

    def play(self, game: Game) -> Iterator[None]:
        first, second = game.pair.first, game.pair.second
        target, streak = second, 0
        while True:
            before = second
            first, second = game.respond_in_turn(target, game.hyperplane(first, second)[None])
            overshot = game.hyperplane(target, second) @ (second - before) > 0
            streak = 0 if overshot else streak + 1
            target = second + streak / (streak + 3) * (second - before)
            yield
