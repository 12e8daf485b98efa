"""The best bounds so far on a restricted game, which its iterative solvers tighten."""

import numpy as np

from nashplane.arrays import Floats, Indices
from nashplane.spaces.base import Space

# A restricted game is solved until its gap is this small a part of the whole game's.
SHARE_OF_GAP = 0.02


class Bracket:
    """The shortest difference `weights @ atoms`, and the unit normal with the widest margin.

    `floor` is the lower bound of the whole game.
    """

    def __init__(self, space: Space, atoms: Floats, groups: Indices, floor: float) -> None:
        self.space, self.atoms, self.groups, self._floor = space, atoms, groups, floor
        self._second = groups == 1
        self.weights, self.upper = np.empty(0), np.inf
        self.normal, self.lower = np.empty(0), -np.inf

    @property
    def is_tight(self) -> bool:
        gap = self.upper - self.lower
        return gap <= max(SHARE_OF_GAP * (self.upper - self._floor), 1e-13 * self.upper)

    def try_weights(self, candidates: Floats) -> None:
        """Keep the best row of `candidates`, if it is an improvement."""
        distances = self.space.norms(candidates @ self.atoms)
        if distances.min() < self.upper:
            self.weights, self.upper = candidates[distances.argmin()], float(distances.min())

    def try_normals(self, candidates: Floats) -> None:
        """Keep the best row of `candidates`, if it is an improvement."""
        units = candidates / (self.space.dual_norms(candidates)[:, None] + 1e-300)
        scores = self.atoms @ units.T
        margins = scores[self._second].min(axis=0) + scores[~self._second].min(axis=0)
        if margins.max() > self.lower:
            self.normal, self.lower = units[margins.argmax()], float(margins.max())
