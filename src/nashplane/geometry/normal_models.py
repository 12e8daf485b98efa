"""How a norm ties the normal w to the difference z of the two points, in an interior-point step.

Each model linearises that tie as  dz = diagonal * dw + border * extra - side,  where one extra
unknown obeys  <border, dw> + corner * extra = last.
"""

import numpy as np

from nashplane.arrays import Floats
from nashplane.geometry.multipliers import Multipliers, starting_score


class Euclidean:
    """w = strength * z. This model has no multipliers, and the others add theirs to it."""

    #: The weight of its multipliers' products, and their weighted sum.
    count = gap = 0.0
    corner = -1.0

    def __init__(self, size: int, strength: float = 1.0) -> None:
        self.diagonal, self.border = np.full(size, 1 / strength), np.zeros(size)

    def linearize(self, normal: Floats, difference: Floats) -> None:
        self._side = difference - self.diagonal * normal

    def sides(self, target: float | None) -> tuple[Floats, float]:
        """`side` and `last`, for the predictor or else for the corrector with this target."""
        return self._side, 0.0

    def shift(self, change: Floats, extra: float) -> Floats:
        """dz, for the `sides` that were given last."""
        return self.diagonal * change + self.border * extra - self._side

    def predict(self, change: Floats, extra: float) -> tuple[Floats, float]:
        """As `Multipliers.predict`, for this change of the normal."""
        return np.zeros(3), np.inf

    def correct(self, change: Floats, extra: float) -> float:
        """The corrector's longest step."""
        return np.inf

    def advance(self, length: float) -> None:
        pass


class Free(Euclidean):
    """z = 0, and any w. The small `diagonal` only keeps the steps finite."""

    def __init__(self, diagonal: Floats) -> None:
        self.diagonal, self.border = diagonal, 0 * diagonal

    def linearize(self, normal: Floats, difference: Floats) -> None:
        self._side = difference


class _Polyhedral(Euclidean):
    """The normal is made of multipliers, each of this weight."""

    def __init__(self, size: int, count: int, share: float, barrier: float, weight: float) -> None:
        super().__init__(size)
        scores = np.full(count, starting_score(share, barrier))
        self._own = Multipliers(np.full(count, weight), scores, barrier)
        self._weight, self.count, self.gap = weight, 2 * count * weight, self._own.gap

    def sides(self, target: float | None) -> tuple[Floats, float]:
        if target is not None:
            self._own.aim(target)
        self._side, last = self._pulled(self._own.pull)
        return self._side, last

    def predict(self, change: Floats, extra: float) -> tuple[Floats, float]:
        return self._own.predict(self._score_changes(self.shift(change, extra), extra))

    def correct(self, change: Floats, extra: float) -> float:
        self._extra = extra
        return self._own.correct(self._score_changes(self.shift(change, extra), extra))

    def advance(self, length: float) -> None:
        self._own.advance(length)
        self.gap = self._own.gap

    def _pulled(self, pull: Floats) -> tuple[Floats, float]:
        raise NotImplementedError

    def _score_changes(self, dz: Floats, extra: float) -> Floats:
        raise NotImplementedError


class Cube(_Polyhedral):
    """For p = 1: w = 2 * multipliers - 1, and each entry tends to the sign of z's."""

    def __init__(self, size: int, barrier: float, weight: float) -> None:
        super().__init__(size, size, 0.5, barrier, weight)

    def linearize(self, normal: Floats, difference: Floats) -> None:
        self._own.linearize(self._score_changes(difference, 0.0))
        self.diagonal = self._weight / (4 * self._own.rates)

    def _pulled(self, pull: Floats) -> tuple[Floats, float]:
        return 2 * self.diagonal * pull, 0.0

    def _score_changes(self, dz: Floats, extra: float) -> Floats:
        return -2 / self._weight * dz


class CrossPolytope(_Polyhedral):
    """For p = inf: w is the first half of the multipliers less the second, and they sum to 1.

    The extra unknown is the change of a level that tends to the largest entry of |z|.
    """

    def __init__(self, size: int, barrier: float, weight: float) -> None:
        share = 1 / (2 * size)
        super().__init__(size, 2 * size, share, barrier, weight)
        self._level = weight * starting_score(share, barrier)

    def linearize(self, normal: Floats, difference: Floats) -> None:
        self._own.linearize(self._score_changes(difference, self._level))
        plus, minus = self._own.rates.reshape(2, -1) / self._weight
        self.diagonal = 1 / (plus + minus)
        self.border = (plus - minus) * self.diagonal
        self.corner = -4 * float((plus * minus) @ self.diagonal)

    def advance(self, length: float) -> None:
        super().advance(length)
        self._level += length * self._extra

    def _pulled(self, pull: Floats) -> tuple[Floats, float]:
        net = np.subtract(*pull.reshape(2, -1))
        return net * self.diagonal, float(1 - (self._own.values + pull).sum() + self.border @ net)

    def _score_changes(self, dz: Floats, extra: float) -> Floats:
        return np.concatenate([extra - dz, extra + dz]) / self._weight


class Disc(Euclidean):
    """For a unit Euclidean ball: z = scale * w, and scale * (1 - |w|^2) / 2 is the weighted target.

    The scale is set afresh from |z| at each iterate, so this model never limits a step. The caller
    brings w back into the ball.
    """

    def __init__(self, size: int, barrier: float, weight: float) -> None:
        super().__init__(size)
        self._weight, self._barrier, self._target = weight, barrier, barrier

    def linearize(self, normal: Floats, difference: Floats) -> None:
        length, smoothing = float(np.linalg.norm(difference)), self._weight * self._barrier
        scale = smoothing + np.hypot(smoothing, length)
        self.diagonal, self.border = np.full(len(normal), scale), normal
        self._room = max(float(1 - normal @ normal), 0.0) / 2
        self.corner = -self._room / scale
        self.gap = length - float(normal @ difference)
        self._side = difference - scale * normal

    def sides(self, target: float | None) -> tuple[Floats, float]:
        self._target = target or self._target
        return self._side, self._room - self._weight * (target or 0.0) / float(self.diagonal[0])

    def predict(self, change: Floats, extra: float) -> tuple[Floats, float]:
        return np.array([self.gap, -self.gap, 0]), np.inf

    def advance(self, length: float) -> None:
        self._barrier += length * (self._target - self._barrier)
