"""The coordinates that the coordinator plays in."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import lsqr, splu

from nashplane.arrays import EPS, Floats, power_of_two_near
from nashplane.coordinator.match import Match
from nashplane.protocol.game import Extremes
from nashplane.rounding import SUM_ERROR, constant_columns, is_far, storage_error
from nashplane.spaces.base import Space
from nashplane.spaces.lp import Lp

# Two points coincide if no column parts them by more than this share of its range: both players'
# `SUM_ERROR`, and as much again for the coordinator's own averages.
TOUCHING = 1e-12
# A hull rounds a point once. Other sets build theirs from parts, and may round this many times.
SET_ROUNDINGS = 8
# A k-th score is moved to the player's zero and back to the frame's, by a sum over the columns
# each time. That costs each player about this many rounding errors of every column's offset.
SCORE_ROUNDINGS = 2


def centred(match: Match, space: Space) -> Match:
    """The match, with an origin for any coarse columns, so that their offset costs no digits."""
    low, high = _box(match)
    coarse = storage_error(low, high) > 0
    if coarse.any() and (coarse := coarse & ~_left_out(match, space)).any():
        return match.about(np.where(coarse, low / 2 + high / 2, 0.0))
    return match


def _box(match: Match) -> tuple[Floats, Floats]:
    first, second = match.moments()
    return np.minimum(first.low, second.low), np.maximum(first.high, second.high)


def _left_out(match: Match, space: Space) -> NDArray[np.bool_]:
    if match.has_rows and isinstance(space, Lp):
        return constant_columns([(each.low, each.high) for each in match.moments()])
    return np.zeros(match.dimension, np.bool_)


class Frame:
    """A point x of a player is L (x - origin) / (scale * unit) here.

    `scale` standardises, `unit` brings the sets to about size 1, and L is the space's chart. The
    origin and the unit are chosen so that neither rounds. Arrays hold one vector in each row.
    A point with a `seat` is as that player sends and takes it: relative to any origin it confirmed.

    Between classes of rows in a p-norm, a column that is constant up to rounding is 0 here for
    both players, and no normal has any part in it.
    """

    def __init__(self, match: Match, space: Space, scale: Floats | None) -> None:
        self.match, self.original_space, self.scale = match, space, scale
        self._chart, self.space = space.chart(match.dimension)
        (low, high), constant = _box(match), _left_out(match, space)
        middle, reach = low / 2 + high / 2, high / 2 - low / 2
        self._origin = np.where(is_far(low, high), middle, 0.0)
        self._constant = np.flatnonzero(constant & (middle != 0))
        #: Each player's mean in the constant columns, and 0 in the others.
        self.constants = np.array([each.mean for each in match.moments()]) * constant
        hidden, reach = 2 * (reach * constant), reach * ~constant
        spread = np.ones(match.dimension) if scale is None else scale
        self.unit = power_of_two_near(float((reach / spread).max()))
        self._step = spread * self.unit
        self.dimension: int = match.dimension if self._chart is None else self._chart.shape[0]
        #: Half of each coordinate's range.
        self.reach = self._sizes(reach)
        #: How far the rounding in the constant columns may part the sets.
        self.hidden = self._sizes(hidden)
        self.hides = bool(self.hidden.any())
        described = match.centred or match.descriptions
        # Where the frame's origin lies for each seat, and for the user.
        self._origins: dict[int | None, Floats] = {None: self._origin}
        #: A point of each set.
        self.means: list[Floats] = []
        #: What rounding adds to the difference of two points and to the sum of two k-th scores, by
        #: coordinate. It comes from coarse columns of players that have confirmed no origin.
        self.error = self.score_error = np.zeros(self.dimension)
        #: The part of `error` that a network adds.
        self.blur = self.error
        coarse = storage_error(low, high) * ~constant
        #: Whether `error` may be above zero.
        self.is_coarse = bool(coarse.any()) and any(each.origin is None for each in described)
        for seat, each in enumerate(described):
            assert each.moments is not None
            self._origins[seat] = self._origin - (0.0 if each.origin is None else each.origin)
            self.means.append(self.points(each.moments.mean, seat))
            if each.origin is None and self.is_coarse:
                own = storage_error(each.moments.low, each.moments.high) * (coarse > 0)
                is_hull = each.rows and not each.uncertain
                self.error = self.error + self._sizes(own if is_hull else SET_ROUNDINGS * coarse)
                scores = SCORE_ROUNDINGS * EPS * np.abs(middle) * (coarse > 0)
                self.score_error = self.score_error + self._sizes(scores)
        #: No two points that coincide are further apart than this.
        self.touching = self.space.norm(2 * TOUCHING * self.reach)

    @property
    def is_plain(self) -> bool:
        """Whether the frame only scales and shifts each column."""
        return self._chart is None

    def widen(self, error: Floats) -> None:
        """Allow for differences of points that are off by up to this in each column."""
        self.blur = self._sizes(error)
        self.error, self.is_coarse = self.error + self.blur, True

    def noise(self, normals: Floats) -> Floats:
        """For each unit normal, the widest slab that the rounding of sums could explain."""
        return np.abs(normals) @ self.reach * SUM_ERROR

    def coincide(self, first: Floats, second: Floats) -> bool:
        """Whether two points differ only by rounding, in every coordinate."""
        return bool((np.abs(first - second) <= 2 * TOUCHING * self.reach).all())

    def longest(self, difference: Floats, error: Floats) -> float:
        """The most that the norm can be if each coordinate is off by up to its `error`."""
        if isinstance(self.space, Lp):
            return self.space.norm(np.abs(difference) + error)
        axes = (error[at] * np.eye(1, self.dimension, at)[0] for at in error.nonzero()[0].tolist())
        return self.space.norm(difference) + sum(map(self.space.norm, axes))

    def with_constants(self, distance: float) -> float:
        """An upper bound on a distance, with the constant columns put back."""
        return self.space.norm(np.append(self.hidden, distance)) if self.hides else distance

    def directions(self, vectors: Floats) -> Floats:
        """Differences of players' points, in this frame."""
        moved = vectors / self._step
        if len(self._constant):
            moved[..., self._constant] = 0
        return moved if self._chart is None else np.ascontiguousarray((self._chart @ moved.T).T)

    def points(self, original: Floats, seat: int | None = None) -> Floats:
        """Players' points, in this frame."""
        return self.directions(original - self._origins[seat])

    def extremes(self, answer: Extremes, seat: int) -> Extremes:
        """The points and the curvature at `original_normals(normals)`, as those at `normals`."""
        if (curvature := answer.curvature) is not None:
            curvature = self.directions(self.directions(curvature).T * self.unit)
        points = self.points(answer.points, seat)
        if type(answer) is Extremes:  # The usual case, and much the quicker.
            return Extremes(points, None, curvature)
        return replace(answer, points=points, thresholds=None, curvature=curvature)

    def covariance(self, deviation: Floats, correlation: Floats) -> Floats:
        """The covariance of a player's rows in this frame, formed without overflow."""
        factor = self.directions(np.diag(deviation))
        return factor.T @ correlation @ factor

    def thresholds(self, answers: list[Extremes], normals: Floats) -> Floats:
        """For each normal, each player's two k-th scores; a set without rows has only its least."""
        sent, found = self.original_normals(normals), np.empty((len(normals), 2, 2))
        for seat, (each, sign) in enumerate(zip(answers, (1, -1), strict=True)):
            own = each.thresholds
            own = sign * np.vecdot(each.points, sent)[:, None] if own is None else own
            found[:, seat] = own - sign * (sent @ self._origins[seat])[:, None]
        return found / self.unit

    def original_points(self, points: Floats, seat: int | None = None) -> Floats:
        """The inverse of `points`."""
        if self._chart is not None:
            guess = self._unchart(points.T)
            points = (guess + self._unchart(points.T - self._chart @ guess)).T
        return points * self._step + self._origins[seat]

    def original_pair(self, first: Floats, second: Floats) -> Floats:
        """A point of each player in its own units, with its own value in each constant column."""
        points = self.original_points(np.array([first, second]))
        if len(self._constant):
            points[:, self._constant] = self.constants[:, self._constant]
        return points

    def original_normals(self, normals: Floats) -> Floats:
        """Normals of the same dual norm that rank a player's points as these do here."""
        pulled = (
            normals if self._chart is None else np.ascontiguousarray((self._chart.T @ normals.T).T)
        )
        pulled = pulled.copy() if self.scale is None else pulled / self.scale
        if len(self._constant):
            pulled[..., self._constant] = 0
        return pulled

    def normal(self, original: Floats) -> Floats:
        """A normal here that `original_normals` takes to this one."""
        scaled = original if self.scale is None else original * self.scale
        return scaled if self._chart is None else lsqr(self._chart.T, scaled, atol=0, btol=0)[0]

    def _sizes(self, sizes: Floats) -> Floats:
        """Bounds on the size of each column, as bounds on each coordinate."""
        return (
            sizes / self._step if self._chart is None else abs(self._chart) @ (sizes / self._step)
        )

    @cached_property
    def _unchart(self) -> Callable[[Floats], Floats]:
        chart = sparse.csc_array(self._chart)
        if chart.shape[0] == chart.shape[1]:
            return splu(chart).solve
        normal_equations = splu(sparse.csc_array(chart.T @ chart))
        return lambda image: normal_equations.solve(chart.T @ image)
