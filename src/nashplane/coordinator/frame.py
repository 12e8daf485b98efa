"""The coordinates that the coordinator plays in."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from nashplane.arrays import EPS, Floats, power_of_two_near
from nashplane.coordinator.match import Match
from nashplane.protocol.game import Extremes
from nashplane.spaces.base import Space

# What summing many rows may add to the error of a point, as a share of the range.
SUM_ERROR = 5e-13


class Frame:
    """A point x of a player is L (x - origin) / (scale * unit) here.

    `scale` standardises, `unit` brings the sets to about size 1, and L is the space's chart. The
    origin and the unit are chosen so that neither rounds. Arrays hold one vector in each row.
    """

    def __init__(self, match: Match, space: Space, scale: Floats | None) -> None:
        self.original_space = space
        self._chart, self.space = space.chart(match.dimension)
        self.scale = scale
        first, second = match.moments()
        low, high = np.minimum(first.low, second.low), np.maximum(first.high, second.high)
        middle, reach = low / 2 + high / 2, high / 2 - low / 2
        self._origin = np.where(np.abs(middle) > 4 * reach, middle, 0.0)
        spread = np.ones(match.dimension) if scale is None else scale
        self.unit = power_of_two_near(float((reach / spread).max()))
        self._step = spread * self.unit
        self.dimension: int = match.dimension if self._chart is None else self._chart.shape[0]
        #: Half of each coordinate's range, and the rounding error of one number in it.
        self.reach, rounding = (
            sizes / self._step if self._chart is None else abs(self._chart) @ (sizes / self._step)
            for sizes in (reach, EPS * (np.abs(middle) + reach))
        )
        self._noise = SUM_ERROR * self.reach + 8 * rounding
        extent = 2 * self.space.norm(self.directions(reach))
        #: Sets that come this close overlap.
        self.touching = 1e-12 * extent + 16 * self.space.norm(rounding)

    @property
    def is_plain(self) -> bool:
        """Whether the frame only scales and shifts each column."""
        return self._chart is None

    def noise(self, normals: Floats) -> Floats:
        """For each unit normal, the widest slab that rounding alone could explain."""
        return np.abs(normals) @ self._noise

    def directions(self, vectors: Floats) -> Floats:
        """Differences of players' points, in this frame."""
        moved = vectors / self._step
        return moved if self._chart is None else np.ascontiguousarray((self._chart @ moved.T).T)

    def points(self, original: Floats) -> Floats:
        """Players' points, in this frame."""
        return self.directions(original - self._origin)

    def curvature(self, original: Floats) -> Floats:
        """A player's curvature at `original_normals(normal)`, as the curvature at that normal."""
        return self.directions(self.directions(original).T * self.unit)

    def covariance(self, deviation: Floats, correlation: Floats) -> Floats:
        """The covariance of a player's rows in this frame, formed without overflow."""
        factor = self.directions(np.diag(deviation))
        return factor.T @ correlation @ factor

    def thresholds(self, answers: list[Extremes], normals: Floats) -> Floats:
        """For each normal, each player's two k-th scores; a set without rows has only its least."""
        sent, found = self.original_normals(normals), np.empty((len(normals), 2, 2))
        shift = (sent @ self._origin)[:, None]
        for seat, (each, sign) in enumerate(zip(answers, (1, -1), strict=True)):
            own = each.thresholds
            own = sign * np.vecdot(each.points, sent)[:, None] if own is None else own
            found[:, seat] = own - sign * shift
        return found / self.unit

    def original_points(self, points: Floats) -> Floats:
        """The inverse of `points`."""
        if self._chart is not None:
            guess = self._unchart(points.T)
            points = (guess + self._unchart(points.T - self._chart @ guess)).T
        return points * self._step + self._origin

    def original_normals(self, normals: Floats) -> Floats:
        """Normals of the same dual norm that rank a player's points as these do here."""
        pulled = (
            normals if self._chart is None else np.ascontiguousarray((self._chart.T @ normals.T).T)
        )
        return pulled if self.scale is None else pulled / self.scale

    @cached_property
    def _unchart(self) -> Callable[[Floats], Floats]:
        chart = sparse.csc_array(self._chart)
        if chart.shape[0] == chart.shape[1]:
            return splu(chart).solve
        normal_equations = splu(sparse.csc_array(chart.T @ chart))
        return lambda image: normal_equations.solve(chart.T @ image)
