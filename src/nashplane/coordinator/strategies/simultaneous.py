"""Dynamics in which both players respond at once and move only part of the way."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count, repeat

import numpy as np

from nashplane.coordinator.game import Game
from nashplane.errors import InputError


def _respond_at_once(game: Game, steps: Iterable[float]) -> Iterator[None]:
    points = np.array([game.pair.first, game.pair.second])
    for step in steps:
        responses = game.project(points[::-1], game.unanswered())
        points = points + step * (np.array(responses) - points)
        game.offer(*points)
        yield


@dataclass(frozen=True)
class Simultaneous:
    """Each player moves the share `step` of the way to its best response.

    Undamped, at a step of 1, play splits into two alternating chains that need not agree.
    """

    step: float = 0.9

    def __post_init__(self) -> None:
        if not 0 < self.step <= 1:
            raise InputError(f"step must be above 0 and at most 1, not {self.step}")

    def play(self, game: Game) -> Iterator[None]:
        return _respond_at_once(game, repeat(self.step))


@dataclass(frozen=True)
class FictitiousPlay:
    """Each player answers the mean of the other's past responses."""

    def play(self, game: Game) -> Iterator[None]:
        return _respond_at_once(game, (1 / played for played in count(1)))
