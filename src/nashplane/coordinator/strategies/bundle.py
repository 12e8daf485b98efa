"""The points that the players have revealed, and the restricted game between their hulls."""

from collections.abc import Iterator

import numpy as np

from nashplane.arrays import Floats
from nashplane.coordinator.game import Game
from nashplane.geometry.proximal import proximal_normals
from nashplane.geometry.restricted import is_euclidean, nearest_pair
from nashplane.spaces.lp import Lp

# A point with no weight is dropped after this many rounds.
MEMORY = 4
# Within this many times the distance at which points can coincide, only that question is left.
NEAR = 1e3


class Bundle:
    """`atoms` are the first player's points (group 0) and minus the second's (group 1)."""

    def __init__(self, game: Game) -> None:
        self._game = game
        self.atoms = np.array([game.means[0], -game.means[1]])
        self.groups = np.array([0, 1])
        #: The weights of the restricted game and of the last proximal step, as warm starts.
        self.weights = np.ones((2, 2))
        self._idle = np.zeros(2)
        self._floor = 1e-12 * game.frame.reach**2 + 1e-100
        if points := game.warm_start.points:
            self.add(*points)

    def add(self, first: Floats, second: Floats) -> None:
        """Take in new points, and drop those that have long had no weight. The means stay."""
        self._idle[:2] = 0
        kept = (self._idle < MEMORY).nonzero()[0]
        old, middle, count = len(kept), len(kept) + len(first), len(kept) + len(first) + len(second)
        self.atoms = np.concatenate([self.atoms[kept], first, -second])
        groups, weights, idle = np.zeros(count, np.int64), np.zeros((2, count)), np.zeros(count)
        groups[:old], groups[middle:] = self.groups[kept], 1
        weights[:, :old], idle[:old] = self.weights[:, kept], self._idle[kept] + 1
        self.groups, self.weights, self._idle = groups, weights, idle

    def __iter__(self) -> Iterator[Floats]:
        """Each player's points that have weight, for the next game to start from."""
        used = np.logical_or(*self.weights)
        second = np.logical_and(used, self.groups)
        return iter([self.atoms.compress(used ^ second, 0), -self.atoms.compress(second, 0)])

    def solve(self, guess: Floats) -> Floats:
        """Put forward the restricted game's equilibrium, and return its normal."""
        game = self._game
        weights, normal = nearest_pair(
            game.space, self.atoms, self.groups, self.weights[0], guess, game.lower
        )
        # Payoffs belong to M(x1 - x2) itself, which an iterative solver's normal only approaches.
        self._offer(weights, normal if is_euclidean(game.space) or not game.space.smooth else None)
        is_near = game.space.norm(weights @ self.atoms) <= NEAR * game.frame.touching
        if game.lower == 0 and is_near and not game.is_touching:
            # Wide columns now drown the narrow ones. Whether the hulls meet does not depend on the
            # norm, so measure each column by its own range.
            reach = np.where(game.frame.reach > 0, game.frame.reach, 1)
            weights, normal = nearest_pair(
                Lp(2), self.atoms / reach, self.groups, weights, guess, 0
            )
            self._offer(weights, None)
            normal = normal / reach
        return normal / length if (length := game.space.dual_norm(normal)) else guess

    def _offer(self, weights: Floats, normal: Floats | None) -> None:
        self.weights[0], self._idle[weights > 0] = weights, 0
        second = weights * self.groups
        self._game.offer((weights - second) @ self.atoms, -(second @ self.atoms), normal)

    def step(
        self, center: Floats, level: float, curvature: Floats, anchor: Floats, steps: Floats
    ) -> Floats:
        """The proximal normal for each step length."""
        game, order = self._game, steps.argsort()
        assert isinstance(game.space, Lp)
        curvature = curvature.copy()
        curvature.ravel()[:: game.dimension + 1] += 1e-9 * curvature.diagonal() + self._floor
        normals, weights = proximal_normals(
            game.space, self.atoms, self.groups, self.weights[1], center, level, curvature, anchor,
            steps[order],
        )  # fmt: skip
        self.weights[1] = weights[0]
        self._idle[weights.any(axis=0)] = 0
        return normals[order.argsort()]
