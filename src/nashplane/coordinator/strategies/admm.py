"""Consensus ADMM on the normal. By Moreau's identity its local steps are projections."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np

from nashplane.coordinator.game import Game
from nashplane.errors import InputError

SIDES = np.array([[1.0], [-1.0]])
RELAXATION = 1.6
FIRST_PENALTY = 0.3
# The proof of convergence needs the penalty to stop changing at some point.
BALANCING_ROUNDS = range(5, 1000, 5)


@dataclass(frozen=True)
class Admm:
    """Over-relaxed ADMM. Without a fixed `penalty`, it keeps its two residuals in balance.

    Its fixed points are the equilibria in any smooth norm, but only in a Hilbert space is it
    known to reach them.
    """

    penalty: float | None = None

    def __post_init__(self) -> None:
        if self.penalty is not None and not 0 < self.penalty < np.inf:
            raise InputError(f"penalty must be a positive number, not {self.penalty}")

    def play(self, game: Game) -> Iterator[None]:
        penalty = self.penalty or FIRST_PENALTY
        copies = np.array([game.pair.first, game.pair.second])
        prices = np.zeros_like(copies)
        for played in count(1):
            normals = np.array([game.hyperplane(*copies), *game.unanswered()])
            points = np.array(game.project(copies - prices, normals))
            aims = copies + RELAXATION * (points - copies) + prices
            prices = SIDES * (aims[0] - aims[1]) / (2 + penalty)
            moved, copies = np.linalg.norm(aims - prices - copies), aims - prices
            if self.penalty is None and played in BALANCING_ROUNDS and moved:
                factor = float(np.clip(np.sqrt(np.linalg.norm(points - copies) / moved), 0.5, 2))
                penalty, prices = penalty * factor, prices / factor
            yield
