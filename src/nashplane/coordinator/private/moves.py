"""The two ways to improve a plane with noisy answers. Both work in whitened coordinates."""

import math
from dataclasses import dataclass

import numpy as np

from nashplane.arrays import Floats
from nashplane.coordinator.private.spending import Purse
from nashplane.coordinator.private.whitening import Whitened
from nashplane.protocol.private import LIFT, Release

# Rows are clipped to these fractions of their typical length.
GAME_RADIUS, DESCENT_RADIUS = 0.45, 0.3
# The game's turn in a round, and the gap that k is steered to leave, in deviations of the rows.
TURN, GAP = 0.3, 0.3
# The standard deviation of the scores at which a descent starts.
SCORE_SPREAD = 3.0
STEP, MOMENTUM, CAUTION = 1.5, 0.5, 5.0


@dataclass(frozen=True)
class Position:
    """A pair of points, and the score <point, normal> + offset."""

    pair: Floats
    normal: Floats
    offset: float

    @classmethod
    def between(cls, pair: Floats, direction: Floats, spread: float) -> "Position":
        """The plane through the pair's midpoint, with a normal of length `spread`."""
        normal = spread * _unit(direction)
        return cls(pair, normal, float(-normal @ pair.mean(axis=0)))


def _unit(vector: Floats) -> Floats:
    return vector / (np.linalg.norm(vector) or 1)


class Moves:
    """Spends the purse on rounds of play. `position` is where play stands.

    Unless it is given, `k` follows the gap so that the reduced hulls stay just apart.
    """

    def __init__(self, purse: Purse, frame: Whitened, k: float | None = None) -> None:
        self._purse, self._frame, self._size = purse, frame, purse.match.dimension
        self._spread = SCORE_SPREAD / math.sqrt(frame.variance)
        self.position = Position.between(frame.means, frame.means[0] - frame.means[1], self._spread)
        self.k, self._steered = k or max(1.0, 0.85 * float(purse.sizes.min())), k is None
        self._normal, self._center = _unit(self.position.normal), frame.means.mean(axis=0)
        self._normals: list[Floats] = []
        self._pairs: list[Floats] = []

    def play(self, rounds: int, part: float) -> None:
        """The game: turn the normal toward the difference of the two noisy extreme points."""
        smaller, root = float(self._purse.sizes.min()), math.sqrt(self._size)
        for _ in range(rounds):
            normal, center = self._normal, self._center
            asked = self._question("extreme", part / rounds, GAME_RADIUS, center, normal, k=self.k)
            points, noise = self._purse.release(asked, self._size)
            pair, noise = center + GAME_RADIUS * points, GAME_RADIUS * noise
            gap = float((pair[0] - pair[1]) @ normal)
            turn = TURN * root * (pair[0] - pair[1] - gap * normal)
            self._normal = _unit(normal + turn / math.hypot(1, noise * self._size))
            self._normals.append(self._normal)
            self._pairs.append(pair)
            self._center = center + (pair.mean(axis=0) - center) / (len(self._pairs) + 1)
            if self._steered:
                k = self.k * math.exp(
                    -0.3 * np.clip((root * gap - GAP) / (1 + root * noise), -1, 1)
                )
                self.k = max(1.0, float(np.clip(k, 0.05 * smaller, 0.95 * smaller)))
            self.position = Position.between(
                _late_mean(self._pairs, 0.5), _late_mean(self._normals, 0.25), self._spread
            )

    def descend(self, rounds: int, loss: str, sigma: float) -> None:
        """Noisy gradient steps on a smoothed loss, with all that is left in the purse.

        The rows that still have a slope bound the loss's curvature, which sets the step's length;
        it shortens as the noise grows.
        """
        pair, part = self.position.pair, self._purse.left / rounds
        center = pair.mean(axis=0)
        # A plane is (normal, offset) about the centre, in units of the smoothing.
        plane = np.append(
            self.position.normal, self.position.offset + self.position.normal @ center
        )
        velocity, mass, planes = np.zeros(self._size + 1), 0.0, list[Floats]()
        for _ in range(rounds):
            normal, offset = sigma * DESCENT_RADIUS * plane[:-1], sigma * float(plane[-1])
            question = self._question(
                loss, part, DESCENT_RADIUS, center, normal, offset=offset, sigma=sigma
            )
            sums, noise = self._purse.release(question, self._size + 1)
            slopes = sums[:, -1].sum() / LIFT
            mass = max((mass + slopes) / 2 if planes else slopes, 2 * noise / LIFT)
            blur = DESCENT_RADIUS * noise / mass * math.sqrt(self._size / self._frame.variance)
            length = STEP / math.hypot(1, CAUTION * blur)
            step = (sums[0] - sums[1]) / mass
            step[:-1] *= length * DESCENT_RADIUS / self._frame.variance
            step[-1] *= min(length, 1) / LIFT
            velocity = MOMENTUM * velocity + step
            plane = plane + velocity
            planes.append(plane)
            mean = sigma * _late_mean(planes, 0.5)
            self.position = Position(pair, mean[:-1], float(mean[-1] - mean[:-1] @ center))

    def _question(
        self, name: str, part: float, radius: float, center: Floats, normal: Floats, **rest: float
    ) -> Release:
        unit = self._frame.radius
        return Release(name, part, self._frame.view, radius * unit, center * unit, normal, **rest)


def _late_mean(values: list[Floats], skipped: float) -> Floats:
    """Averaging cancels noise, once the early rounds are left out."""
    return np.mean(values[int(skipped * len(values)) :], axis=0)
