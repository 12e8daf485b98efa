"""The two ways to improve a plane with noisy answers: the game, and gradient descent.

Each is a value that gives its next question, and the value that follows from the answers. Both work
in whitened coordinates, in units of a typical row's length.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from nashplane.arrays import Floats
from nashplane.coordinator.private.whitening import Whitening
from nashplane.protocol.private import LIFT, TAIL_WEIGHT, Release

# Rows are clipped to these fractions of their typical length.
GAME_RADIUS, DESCENT_RADIUS = 0.45, 0.3
# The game's turn in a round, and the gap that k is steered to leave, in deviations of the rows.
TURN, GAP = 0.3, 0.3
# The standard deviation of the scores at which a descent starts.
SCORE_SPREAD = 3.0
STEP, MOMENTUM, CAUTION = 1.5, 0.5, 5.0
# A descent over teams has no game before it, and so a rougher start. It shortens that first
# normal by this factor, and is less cautious in leaving it.
TEAM_START, TEAM_CAUTION = 0.5, 1.5
SIGMAS = {"hinge": 1.0, "ramp": 0.7, "tail": 0.25}
# In a round, the logarithm of the margin's width moves at most this far toward a given nu.
STEERING = 0.7


@dataclass(frozen=True)
class Position:
    """A pair of points, and the score <point, normal> + offset."""

    pair: Floats
    normal: Floats
    offset: float

    @classmethod
    def between(cls, pair: Floats, direction: Floats, variance: float) -> "Position":
        """The plane through the pair's midpoint, for rows of this variance."""
        normal = SCORE_SPREAD / math.sqrt(variance) * _unit(direction)
        return cls(pair, normal, float(-normal @ pair.mean(axis=0)))


@dataclass(frozen=True)
class NoisyGame:
    """Turns the normal toward the difference of the two noisy extreme points.

    `k` follows the gap between them, so that the reduced hulls stay just apart.
    """

    position: Position
    normal: Floats
    center: Floats
    k: float
    clip: float = GAME_RADIUS
    normals: tuple[Floats, ...] = ()
    pairs: tuple[Floats, ...] = ()

    @classmethod
    def opening(cls, frame: Whitening, smaller: float) -> "NoisyGame":
        """The plane between the means. `smaller` is the size of the smaller class."""
        means = frame.means / frame.radius
        position = Position.between(means, means[0] - means[1], frame.variance)
        return cls(position, _unit(position.normal), means.mean(axis=0), max(1.0, 0.85 * smaller))

    def question(self, frame: Whitening, part: float, k: float) -> Release:
        radius, shift = self.clip * frame.radius, self.center * frame.radius
        return Release("extreme", part, frame.view, radius, shift, self.normal, k=k)

    def asking(self, frame: Whitening, asked: Release) -> "NoisyGame":
        """The game moved to where a checkpoint's question was asked."""
        assert asked.normal is not None and asked.shift is not None  # noqa: PT018
        center, clip = asked.shift / frame.radius, asked.radius / frame.radius
        return replace(self, normal=_unit(asked.normal), center=center, clip=clip)

    def after(
        self, frame: Whitening, k: float, points: Floats, noise: float, smaller: float
    ) -> "NoisyGame":
        size, root = len(self.normal), math.sqrt(len(self.normal))
        pair, noise = self.center + self.clip * points, self.clip * noise
        gap = float((pair[0] - pair[1]) @ self.normal)
        turn = TURN * root * (pair[0] - pair[1] - gap * self.normal)
        normal = _unit(self.normal + turn / math.hypot(1, noise * size))
        normals, pairs = (*self.normals, normal), (*self.pairs, pair)
        steered = k * math.exp(-0.3 * np.clip((root * gap - GAP) / (1 + root * noise), -1, 1))
        return NoisyGame(
            Position.between(_late_mean(pairs, 0.5), _late_mean(normals, 0.25), frame.variance),
            normal,
            center=self.center + (pair.mean(axis=0) - self.center) / (len(pairs) + 1),
            k=max(1.0, float(np.clip(steered, 0.05 * smaller, 0.95 * smaller))),
            normals=normals,
            pairs=pairs,
        )


@dataclass(frozen=True)
class NoisyDescent:
    """Gradient steps on a smoothed loss.

    `plane` is a normal and an offset about `center`, in units of the smoothing. The rows that still
    have a slope, of weight `mass`, bound the loss's curvature and so set the step's length.
    `inside` holds each round's noisy number of rows inside the margin, where that is steered.
    """

    position: Position
    center: Floats
    plane: Floats
    velocity: Floats
    clip: float = DESCENT_RADIUS
    mass: float = 0.0
    planes: tuple[Floats, ...] = ()
    inside: tuple[Floats, ...] = ()
    caution: float = CAUTION

    @classmethod
    def starting_at(cls, position: Position) -> "NoisyDescent":
        center = position.pair.mean(axis=0)
        plane = np.append(position.normal, position.offset + position.normal @ center)
        return cls(position, center, plane, np.zeros(len(plane)))

    @classmethod
    def over_teams(cls, position: Position) -> "NoisyDescent":
        start = cls.starting_at(position)
        return replace(start, plane=TEAM_START * start.plane, caution=TEAM_CAUTION)

    def question(self, frame: Whitening, part: float, loss: str) -> Release:
        sigma, radius, shift = SIGMAS[loss], self.clip * frame.radius, self.center * frame.radius
        normal, offset = sigma * self.clip * self.plane[:-1], sigma * float(self.plane[-1])
        return Release(loss, part, frame.view, radius, shift, normal, offset, sigma=sigma)

    def asking(self, frame: Whitening, asked: Release) -> "NoisyDescent":
        """The descent moved to where a checkpoint's question was asked."""
        assert asked.normal is not None and asked.shift is not None  # noqa: PT018
        center, clip = asked.shift / frame.radius, asked.radius / frame.radius
        plane = np.append(asked.normal / clip, asked.offset) / asked.sigma
        return replace(self, center=center, plane=plane, clip=clip)

    def after_tail(
        self, frame: Whitening, sigma: float, sums: Floats, noise: float, wanted: float
    ) -> "NoisyDescent":
        """A step that keeps the normal short enough for `wanted` rows to lie inside the margin.

        That is the nu-SVM's solution for nu = wanted / n. If no plane has so few, nothing binds.
        """
        inside = sums[:, -1].sum() / TAIL_WEIGHT
        excess = np.clip((inside - wanted) / math.hypot(wanted, 3 * noise / TAIL_WEIGHT), -1, 1)
        longest = float(np.linalg.norm(self.plane[:-1])) * math.exp(STEERING * excess)
        # Clipping shortens a typical row by the factor `clip`, so its count shrinks alike.
        gradients = np.column_stack([sums[:, :-1], sums[:, -1] * self.clip * LIFT / TAIL_WEIGHT])
        moved = self.after(frame, sigma, gradients, noise, longest)
        return replace(moved, inside=(*self.inside, inside))

    @property
    def rows_inside(self) -> float:
        """The number of rows inside the margin, over the rounds that make up the position."""
        return float(_late_mean(self.inside, 0.5))

    def after(
        self, frame: Whitening, sigma: float, sums: Floats, noise: float, longest: float = math.inf
    ) -> "NoisyDescent":
        slopes = sums[:, -1].sum() / LIFT
        mass = max((self.mass + slopes) / 2 if self.planes else slopes, 2 * noise / LIFT)
        blur = self.clip * noise / mass * math.sqrt(len(self.center) / frame.variance)
        length = STEP / math.hypot(1, self.caution * blur)
        step = (sums[0] - sums[1]) / mass
        step[:-1] *= length * self.clip / frame.variance
        step[-1] *= min(length, 1) / LIFT
        velocity = MOMENTUM * self.velocity + step
        plane = self.plane + velocity
        plane[:-1] *= min(1, longest / (np.linalg.norm(plane[:-1]) or 1))
        planes = (*self.planes, plane)
        mean = sigma * _late_mean(planes, 0.5)
        position = Position(
            self.position.pair, mean[:-1], float(mean[-1] - mean[:-1] @ self.center)
        )
        moved = replace(self, position=position, plane=plane, velocity=velocity)
        return replace(moved, clip=DESCENT_RADIUS, mass=mass, planes=planes)


def _unit(vector: Floats) -> Floats:
    return vector / (np.linalg.norm(vector) or 1)


def _late_mean(values: tuple[Floats, ...], skipped: float) -> Floats:
    """Averaging cancels noise, once the early rounds are left out."""
    return np.mean(values[int(skipped * len(values)) :], axis=0)
