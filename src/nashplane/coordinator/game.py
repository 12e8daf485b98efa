"""The game as a strategy sees it: the moves, and the certificate that they build up."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nashplane.arrays import Floats
from nashplane.coordinator.frame import Frame
from nashplane.coordinator.match import Match
from nashplane.protocol.game import Extreme, Extremes, Project, Projection


class Pair(NamedTuple):
    """A point of each set, their distance, and the unit normal in M(first - second)."""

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
        self.pair = self._pair(self.means[0], self.means[1], None)
        #: The last pair whose hyperplane both players have answered.
        self.settled: Pair | None = None
        self.slab: Slab | None = None
        #: The widest slab, or 0 if rounding alone could explain it.
        self.lower = 0.0
        #: The last fan as unit normals, and the signed width of the slab along each.
        self.answered = np.empty((0, self.dimension)), np.empty(0)
        #: The relative gap at which the loop will stop.
        self.tol = 0.0
        #: Called with the normals, widths and thresholds of every fan.
        self.observer: Callable[[Floats, Floats, Floats], None] | None = None

    @property
    def upper(self) -> float:
        return self.pair.distance

    def hyperplane(self, first: Floats, second: Floats) -> Floats:
        """The unit normal of the midpoint hyperplane: the duality mapping of first - second."""
        return self._pair(first, second, None).normal

    def offer(self, first: Floats, second: Floats, normal: Floats | None = None) -> None:
        """Put forward a point of each set: players' points, or convex combinations of them.

        `normal` picks an element of M(first - second), if the strategy knows a better one.
        """
        pair = self._pair(first, second, normal)
        # Distances stop improving in floating point long before normals do.
        if pair.distance <= self.upper * (1 + 1e-14):
            self.pair = pair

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
        return Pair(first, second, self.space.norm(difference), normal / (length or 1))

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
        self.offer(points[0], points[1])
        return points

    def _learn(self, normals: Floats, units: Floats, answers: list[Extremes]) -> list[Extremes]:
        """Bring answers into the frame, and update the lower bound and the payoffs."""
        frame, pair = self.frame, self.pair
        first, second = frame.points(answers[0].points), frame.points(answers[1].points)
        widths = np.vecdot(first - second, units)
        self.answered = units, widths
        best = widths.argmax()
        widest = self.slab is None or widths[best] > self.slab.width
        if widest or self.observer:
            thresholds = frame.thresholds(answers, units)
            if self.observer:
                self.observer(units, widths, thresholds)
        if widest:
            self.slab = Slab(units[best], float(widths[best]), thresholds[best])
            self.lower = self.slab.width if self.slab.width > frame.noise(units[best]) else 0.0
        for place in (normals[:, 0] == pair.normal[0]).nonzero()[0]:
            if pair.payoffs is None and normals[place].tobytes() == pair.normal.tobytes():
                share = float((first[place] - (pair.first + pair.second) / 2) @ units[place])
                payoffs = share, float(widths[place]) - share
                self.settled = self.pair = pair._replace(payoffs=payoffs)
        return [
            Extremes(
                points, None, None if each.curvature is None else frame.curvature(each.curvature)
            )
            for points, each in zip((first, second), answers, strict=True)
        ]
