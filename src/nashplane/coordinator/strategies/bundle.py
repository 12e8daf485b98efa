"""The points that the players have revealed, and the restricted game between their hulls."""

import numpy as np

from nashplane.arrays import Floats
from nashplane.coordinator.game import Game
from nashplane.geometry.restricted import nearest_pair


class Bundle:
    """`atoms` are the first player's points (group 0) and minus the second's (group 1)."""

    def __init__(self, game: Game, memory: int) -> None:
        self._game, self._memory = game, memory
        self.atoms = np.array([game.means[0], -game.means[1]])
        self.groups = np.array([0, 1])
        #: The weights of the restricted game and of the last proximal step, as warm starts.
        self.weights = np.ones((2, 2))
        self._idle = np.zeros(2)
        if game.opening.points:
            self.add(*game.opening.points)

    def add(self, first: Floats, second: Floats) -> None:
        """Take in new points, and drop those that have long had no weight. The means stay."""
        self._idle[:2] = 0
        self._idle[self.weights.any(axis=0)] = 0
        kept, count = self._idle < self._memory, len(first) + len(second)
        self.atoms = np.concatenate([self.atoms[kept], first, -second])
        self.groups = np.concatenate([self.groups[kept], np.arange(count) >= len(first)])
        self.weights = np.concatenate([self.weights[:, kept], np.zeros((2, count))], axis=1)
        self._idle = np.concatenate([self._idle[kept] + 1, np.zeros(count)])

    def touch(self, weights: Floats) -> None:
        """Keep the atoms that any row of `weights` uses."""
        self._idle[weights.any(axis=0)] = 0

    def offer(self, weights: Floats, normal: Floats | None = None) -> None:
        """Put forward the pair that has these weights."""
        second = weights * self.groups
        first = weights - second
        game = self._game
        game.offer(first @ self.atoms / first.sum(), -(second @ self.atoms) / second.sum(), normal)

    def solve(self, guess: Floats) -> Floats:
        """Put forward the restricted game's equilibrium, and return its normal."""
        game = self._game
        weights, normal = nearest_pair(game.space, self.atoms, self.groups, self.weights[0], guess)
        self.weights[0] = weights
        self.offer(weights, normal)
        used = self.weights.any(axis=0)
        game.opening.points = [
            self.atoms[used & (self.groups == 0)],
            -self.atoms[used & (self.groups == 1)],
        ]
        return normal / (game.space.dual_norm(normal) or 1)
