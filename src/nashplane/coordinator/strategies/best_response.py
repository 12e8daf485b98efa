"""The dynamics of Sbihi and Couellan's game."""

from collections.abc import Iterator
from dataclasses import dataclass

from nashplane.coordinator.game import Game


@dataclass(frozen=True)
class BestResponse:
    """Each player in turn answers the other's point with its metric projection."""

    def play(self, game: Game) -> Iterator[None]:
        first, second = game.pair.first, game.pair.second
        while True:
            first, second = game.respond_in_turn(second, game.hyperplane(first, second)[None])
            yield
