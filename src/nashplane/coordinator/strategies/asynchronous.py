"""Best responses without a common clock."""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral

import numpy as np

from nashplane.coordinator.game import Game
from nashplane.errors import InputError


@dataclass(frozen=True)
class Asynchronous:
    """In each round one player, drawn at random, answers the other's point. `seed` fixes who."""

    seed: int = 0

    def __post_init__(self) -> None:
        if not (isinstance(self.seed, Integral) and self.seed >= 0):
            raise InputError(f"seed must be a whole number from 0, not {self.seed!r}")

    def play(self, game: Game) -> Iterator[None]:
        random = np.random.default_rng(self.seed)
        while True:
            seat = int(random.integers(2))
            game.respond(seat, game.points[1 - seat], game.unanswered())
            yield
