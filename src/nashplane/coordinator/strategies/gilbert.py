"""Gilbert's algorithm: Frank-Wolfe on the difference of the two sets."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from nashplane.arrays import Floats
from nashplane.coordinator.game import Game
from nashplane.coordinator.trajectory import Pair
from nashplane.geometry.restricted import nearest_pair

# A segment against the origin: the restricted game is then an exact line search in any norm.
GROUPS = np.array([0, 0, 1])
STAY = np.array([1.0, 0.0, 1.0])


def line_search(game: Game, pair: Pair, end: Floats) -> tuple[float, Floats]:
    """The best share of the way from the pair's difference to `end`, and the normal there."""
    ends = np.array([pair.first - pair.second, end, np.zeros(game.dimension)])
    (_, step, _), normal = nearest_pair(
        game.space, ends, GROUPS, STAY.copy(), pair.normal, game.lower
    )
    return step, normal


@dataclass(frozen=True)
class Gilbert:
    """The pair moves toward the two extreme points along its own hyperplane, as far as pays."""

    def play(self, game: Game) -> Iterator[None]:
        while True:
            pair = game.pair
            first, second = (each.points[0] for each in game.extremes(pair.normal[None]))
            yield
            step, normal = line_search(game, pair, first - second)
            game.offer(
                pair.first + step * (first - pair.first),
                pair.second + step * (second - pair.second),
                normal,
            )
            yield
