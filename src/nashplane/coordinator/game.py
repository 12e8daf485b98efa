"""The game as a strategy sees it: the moves, and the certificate that they build up."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nashplane.arrays import Floats
from nashplane.coordinator.frame import Frame
from nashplane.coordinator.match import Match
from nashplane.protocol.game import Description, Extreme, Extremes, Project, Projection

# A projection is an average of stored points, and is then stored itself.
PROJECTION_ROUNDINGS = 2


class Pair(NamedTuple):
    """A point of each set, their distance, and the unit normal in M(first - second).

    `distance` allows for the rounding of coarse columns, so it is a true upper bound.
    """

    first: Floats
    second: Floats
    distance: float
    normal: Floats
    payoffs: tuple[float, float] | None = None


class Slab(NamedTuple):
    """A unit normal and the signed width of the empty slab between the sets along it.

    `thresholds` holds each player's two k-th scores, the second player's along minus the normal.
    """

    normal: Floats
    width: float
    thresholds: Floats


@dataclass
class Opening:
    """What an earlier game has learned: a good normal, and a way to get points of each set."""

    normal: Floats | None = None
    points: Callable[[], list[Floats]] = list
    #: Near where the second player's best point lies.
    second: Floats | None = None


class Game:
    """Two players in one frame. Every move is one round, and tightens the bounds by itself.

    Points and normals are in the frame's coordinates, where the norm is that of `space`. `pair`
    is the nearest pair so far and `slab` the widest slab. `k` replaces both hulls' own; if
    `balanced`, it counts rows of the smaller class, and the larger takes the same share of its own.
    """

    def __init__(
        self,
        match: Match,
        frame: Frame,
        k: float | None = None,
        opening: Opening | None = None,
        balanced: bool = False,
    ) -> None:
        self.match, self.frame, self.k = match, frame, k
        #: The k in each player's questions.
        self.ks = [k, k]
        if k and balanced:
            weights = match.weights("balancing")
            self.ks = [k * weight / min(weights) for weight in weights]
        self.space, self.dimension = frame.space, frame.dimension
        self.opening = opening or Opening()
        self.means = [frame.points(each.mean) for each in match.moments()]
        # What storing may have added to the difference of two extreme points, and of any two
        # points so far. A hard margin's extreme points are rows, which were stored already.
        self._extreme_error = self._point_error = frame.errors[0] + frame.errors[1]
        if k is None:
            pairs = zip(frame.errors, match.descriptions, strict=True)
            self._extreme_error = np.sum([error * (not _is_hard(each)) for error, each in pairs], 0)
        self._has_begun = False
        self.pair = self._pair(self.means[0], self.means[1], None)
        #: The numbers of the records that show `pair`, and still lack its payoffs.
        self.waiting: list[int] = []
        #: The last pair whose hyperplane both players have answered.
        self.settled: Pair | None = None
        self.slab: Slab | None = None
        #: The widest slab less its rounding, or 0 if rounding alone could explain it.
        self.lower = 0.0
        self._surest = -np.inf
        #: The last fan as unit normals, and the signed width of the slab along each.
        self.answered = np.empty((0, self.dimension)), np.empty(0)
        #: The relative gap at which the loop will stop.
        self.tol = 0.0
        #: Called with the normals, widths and thresholds of every fan.
        self.observer: Callable[[Floats, Floats, Floats], None] | None = None

    @property
    def upper(self) -> float:
        return self.pair.distance

    @property
    def is_touching(self) -> bool:
        """Whether the pair is one point, up to rounding in each column."""
        return self.lower == 0 and self.frame.coincide(self.pair.first, self.pair.second)

    def rounding(self, normals: Floats) -> Floats:
        """For each unit normal, what storing the extreme points may have added to the width."""
        return np.abs(normals) @ self._extreme_error

    def begin(self) -> None:
        """Start from two rows in place of the means, where only the means would be rounded."""
        if not self._has_begun and (self._extreme_error < self._point_error).any():
            self.means = [each.points[0] for each in self.extremes(self.pair.normal[None])]
            self._point_error = self._extreme_error
            self.pair, self.settled = self._pair(self.means[0], self.means[1], None), None
        self._has_begun = True

    def hyperplane(self, first: Floats, second: Floats) -> Floats:
        """The unit normal of the midpoint hyperplane: the duality mapping of first - second."""
        return self._pair(first, second, None).normal

    def offer(self, first: Floats, second: Floats, normal: Floats | None = None) -> None:
        """Put forward a point of each set: players' points, or convex combinations of them.

        `normal` picks an element of M(first - second), if the strategy knows a better one.
        """
        pair = self._pair(first, second, normal)
        # Distances stop improving in floating point long before normals do.
        is_nearer = pair.distance <= self.upper * (1 + 1e-14)
        if is_nearer or (self.lower == 0 and self.frame.coincide(first, second)):
            self.pair, self.waiting = pair, []

    def extremes(self, normals: Floats, curvature: bool = False) -> list[Extremes]:
        """Each player's extreme points toward the other, along each row of `normals`."""
        units = self._units(normals)
        sent = self.frame.original_normals(units)
        questions = [Extreme(sent, self.ks[0], curvature), Extreme(-sent, self.ks[1], curvature)]
        return self._learn(normals, units, self.match.exchange.round(questions, Extremes))

    def project(
        self, targets: Floats, normals: Floats | None = None, accuracy: float = 0.0
    ) -> list[Floats]:
        """Both players at once project their own row of `targets`, and answer any `normals`."""
        questions = [
            self._projection(seat, self.frame.original_points(targets[seat]), normals, accuracy)
            for seat in (0, 1)
        ]
        return self._projected(normals, self.match.exchange.round(questions, Projection))

    def respond_in_turn(
        self, point: Floats, normals: Floats | None = None, accuracy: float = 0.0
    ) -> list[Floats]:
        """The first player's best response to `point`, and the second's to that response."""
        answers = self.match.exchange.round_in_turn(
            self._projection(0, self.frame.original_points(point), normals, accuracy),
            lambda response: self._projection(1, response.point, normals, accuracy),
            Projection,
        )
        return self._projected(normals, answers)

    def _units(self, normals: Floats) -> Floats:
        return normals / (self.space.dual_norms(normals) + 1e-300)[:, None]

    def _pair(self, first: Floats, second: Floats, normal: Floats | None) -> Pair:
        difference = first - second
        if normal is None:
            normal = self.space.duality_map(difference)
        length = self.space.dual_norm(normal)
        distance = self.frame.longest(difference, self._point_error)
        return Pair(first, second, distance, normal / (length or 1))

    def _projection(
        self, seat: int, target: Floats, normals: Floats | None, accuracy: float = 0.0
    ) -> Project:
        if normals is not None:
            normals = self.frame.original_normals(self._units(normals)) * (-1 if seat else 1)
        spec = self.frame.original_space.spec()
        return Project(target, spec, self.frame.scale, self.ks[seat], accuracy, normals)

    def _projected(self, normals: Floats | None, answers: list[Projection]) -> list[Floats]:
        if normals is not None:
            extremes = [each.extremes for each in answers if each.extremes is not None]
            self._learn(normals, self._units(normals), extremes)
        points = [self.frame.points(each.point) for each in answers]
        self._point_error = PROJECTION_ROUNDINGS * (self.frame.errors[0] + self.frame.errors[1])
        self.offer(points[0], points[1])
        return points

    def _learn(self, normals: Floats, units: Floats, answers: list[Extremes]) -> list[Extremes]:
        """Bring answers into the frame, and update the lower bound and the payoffs."""
        frame, pair = self.frame, self.pair
        first, second = frame.points(answers[0].points), frame.points(answers[1].points)
        widths = np.vecdot(first - second, units)
        self.answered = units, widths
        bounds = widths - self.rounding(units)
        sure = bounds - frame.noise(units)
        best = sure.argmax()
        widest = self.slab is None or sure[best] > self._surest
        if widest or self.observer:
            thresholds = frame.thresholds(answers, units)
            if self.observer:
                self.observer(units, widths, thresholds)
        if widest:
            self.slab = Slab(units[best], float(widths[best]), thresholds[best])
            self.lower, self._surest = float(bounds[best]) if sure[best] > 0 else 0.0, sure[best]
        for place in (normals[:, 0] == pair.normal[0]).nonzero()[0]:
            if pair.payoffs is None and normals[place].tobytes() == pair.normal.tobytes():
                share = float((first[place] - (pair.first + pair.second) / 2) @ units[place])
                payoffs = share, float(widths[place]) - share
                self.settled = self.pair = pair._replace(payoffs=payoffs)
                self._complete_records(share * frame.unit, payoffs[1] * frame.unit)
        return [
            Extremes(
                points, None, None if each.curvature is None else frame.curvature(each.curvature)
            )
            for points, each in zip((first, second), answers, strict=True)
        ]

    def _complete_records(self, *payoffs: float) -> None:
        """Players answer a pair's hyperplane only after the round whose record shows that pair."""
        while self.waiting:
            vars(self.match.exchange.history[self.waiting.pop() - 1])["payoffs"] = payoffs


def _is_hard(own: Description) -> bool:
    """Whether a hull's own k is that of the hard margin: 1, or its lightest row's weight."""
    if not (own.rows and own.weight and own.k) or own.uncertain:
        return False
    return own.k <= min(1, own.weight / own.rows * (1 + 1e-9))
