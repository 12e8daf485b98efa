"""What every set must do, as far as that can be told from the set alone."""

from typing import Any

import numpy as np

from nashplane.arrays import Floats
from nashplane.errors import InputError
from nashplane.geometry.membership import KnownPoints
from nashplane.pieces import breach, is_built_in
from nashplane.protocol.game import Moments
from nashplane.sets.base import ConvexSet
from nashplane.sets.oracle import SLACK, OracleSet
from nashplane.spaces.base import Space
from nashplane.spaces.lp import EUCLIDEAN

# Normals are also turned by these angles, where a point that is not quite extreme shows.
TURNS = np.array([0, 0.3, -0.3, 0.01, -0.01])
# After this many extreme points, a closed form is set aside as too hard to confirm.
MAX_STEPS = 50
# An average this near a closed form, as a share of the set's size, is sent in its place.
NEAR_ENOUGH = 1e-10


def check_set(
    convex_set: ConvexSet, dimension: int | None = None, space: Space = EUCLIDEAN
) -> None:
    """Raise an `InputError` that names the fault, if a set breaks its contract.

    Parameters
    ----------
    convex_set : ConvexSet
        Its extreme points, its box and any closed-form projection are compared with each other.
    dimension : int, optional
        For a set that fits any dimension.
    space : Space
        The norm in which its `nearest_point` is tried.

    Examples
    --------
    >>> from nashplane import Box, check_set
    >>> check_set(Box(0, 1), dimension=3)
    """
    if not (size := convex_set.dimension or dimension):
        raise InputError("this set fits any dimension: say in which to check it")
    normals = _normals(size)
    points = convex_set.extreme_points(normals.copy())
    if np.shape(points) != normals.shape or not np.isfinite(points).all():
        raise breach("set", convex_set, "extreme_points must give a finite point for each normal")
    check_extremes(convex_set, box := convex_set.moments(size))
    closed_form, reach = ClosedForm(convex_set), (box.high - box.low).max() or 1
    for target in (box.mean, *(points[::3] - reach * normals[::3])):
        closed_form.project(target, space)


def is_users(own: ConvexSet) -> bool:
    """Whether a set's extreme points are the user's own."""
    return isinstance(own, OracleSet) or not is_built_in(own, "extreme_points")


def check_extremes(own: ConvexSet, box: Moments) -> None:
    """Check a set's points along a few fixed normals against each other, and against its box."""
    normals = _normals(len(box.mean))
    points = np.asarray(own.extreme_points(normals.copy()))
    if points.shape != normals.shape or not np.isfinite(points).all():
        return  # The checks on every answer name these.
    slack = SLACK * KnownPoints(box.mean, *np.sort([box.low, box.high], axis=0)).sizes
    scores = np.vstack([points, box.mean]) @ normals.T
    if (scores < scores.diagonal() - np.abs(normals) @ slack).any():
        fault = "an extreme point must have the least <x, w>, and another of its points has less"
        raise breach("set", own, fault)
    if ((points < box.low - slack) | (points > box.high + slack)).any():
        raise breach("set", own, "it has a point outside the box of its moments")


def _normals(dimension: int) -> Floats:
    """Of several lengths, since only a normal's direction may matter."""
    first, second = np.random.default_rng(0).normal(size=(2, 1, dimension))
    turns = TURNS[:, None]
    return np.vstack([first + turns * second, 8 * (turns * first - second), -first / 8, second])


class ClosedForm:
    """A set's `nearest_point`. A user's own is confirmed from the set's extreme points."""

    def __init__(self, own: ConvexSet) -> None:
        self._set, self._is_trusted = own, is_built_in(own, "nearest_point")
        self._known: KnownPoints | None = None

    def project(self, target: Floats, space: Space) -> Floats | None:
        """The point of the set nearest the target, or None if it must be searched for."""
        given: Any = self._set.nearest_point(target.copy(), space)
        if given is None or self._is_trusted:
            return given
        point = np.array(given, np.float64)
        if point.shape != target.shape or not np.isfinite(point).all():
            raise self._breach("must be one finite point")
        if self._known is None or len(self._known.sizes) != len(point):
            box = self._set.moments(len(point))
            self._known = KnownPoints(box.mean, box.low, box.high)
        # Where the norm has corners, the duality mapping need not give the normal that shows it.
        if space.smooth and self._known.apart(point, target) > SLACK:
            normal = space.duality_map(point - target)
            if self._excess(self._known, point, normal) > SLACK:
                raise self._breach("is not the nearest in this norm: an extreme point shows it")
        return self._confirmed(self._known, point)

    def _confirmed(self, known: KnownPoints, point: Floats) -> Floats | None:
        """Wolfe's algorithm, until an average of extreme points reaches the point."""
        for _ in range(MAX_STEPS):
            if known.apart(found := known.nearest(point), point) <= NEAR_ENOUGH:
                return found
            excess = self._excess(known, point, (found - point) / known.sizes / known.sizes)
            if excess < -SLACK:
                raise self._breach("lies outside the set that its extreme points describe")
        return None

    def _excess(self, known: KnownPoints, point: Floats, normal: Floats) -> float:
        """How much more the point scores than the set's least, as a share of the set's size."""
        known.add(extreme := np.asarray(self._set.extreme_points(normal[None]), np.float64)[0])
        return float((point - extreme) @ normal / (np.abs(normal) @ known.sizes))

    def _breach(self, fault: str) -> InputError:
        return breach("set", self._set, f"its nearest_point {fault}")
