"""Douglas-Rachford splitting: reflect in one set, then in the other, and go half of the way."""

from collections.abc import Iterator
from dataclasses import dataclass

from nashplane.coordinator.game import Game


@dataclass(frozen=True)
class DouglasRachford:
    """One player moves in each round, so a step takes two.

    Between disjoint sets the governing point runs off along their gap. In a Hilbert space its
    projections still tend to a nearest pair (Bauschke, Combettes and Luke, 2004).
    """

    def play(self, game: Game) -> Iterator[None]:
        governing = game.pair.second
        while True:
            first = game.respond(0, governing, game.unanswered())
            yield
            second = game.respond(1, 2 * first - governing, game.unanswered())
            governing = governing + second - first
            yield
