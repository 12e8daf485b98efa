"""The game as a strategy sees it: the moves, and the certificate that they build up."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from nashplane.arrays import Floats
from nashplane.coordinator.frame import Frame
from nashplane.coordinator.match import Match
from nashplane.protocol.game import Extreme, Extremes, Project, Projection


@dataclass(frozen=True)
class Pair:
    """A point of each set, their distance, and the unit normal in M(first - second)."""

    first: Floats
    second: Floats
    distance: float
    normal: Floats
    payoffs: tuple[float, float] | None = None


@dataclass(frozen=True)
class Slab:
    """A unit normal and the signed width of the empty slab between the sets along it.

    `thresholds` holds each player's two k-th scores, the second player's along minus the normal.
    """

    normal: Floats
    width: float
    thresholds: Floats


@dataclass
class Opening:
    """What an earlier game has learned: a good normal, and points known to lie in each set."""

    normal: Floats | None = None
    points: list[Floats] = field(default_factory=list)
    #: Near where the second player's best point lies.
    second: Floats | None = None


class Game:
    """Two players in one frame. Every move is one round, and tightens the bounds by itself.

    Points and normals are in the frame's coordinates, where the norm is that of `space`. `pair`
    is the nearest pair so far and `slab` the widest slab. `k` replaces both hulls' own.
    """

    def __init__(
        self, match: Match, frame: Frame, k: float | None = None, opening: Opening | None = None
    ) -> None:
        self.match, self.frame, self.k = match, frame, k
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
        questions = [Extreme(sent, self.k, curvature), Extreme(-sent, self.k, curvature)]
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
        lengths = self.space.dual_norms(normals)
        return normals / np.where(lengths > 0, lengths, 1)[:, None]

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
        return Project(target, spec, self.frame.scale, self.k, accuracy, normals)

    def _projected(self, normals: Floats | None, answers: list[Projection]) -> list[Floats]:
        if normals is not None:
            extremes = [each.extremes for each in answers if each.extremes is not None]
            self._learn(normals, self._units(normals), extremes)
        points = [self.frame.points(each.point) for each in answers]
        self.offer(points[0], points[1])
        return points

    def _learn(self, normals: Floats, units: Floats, answers: list[Extremes]) -> list[Extremes]:
        """Bring answers into the frame, and update the lower bound and the payoffs."""
        first, second = (self._framed(units, answers[0]), self._framed(-units, answers[1]))
        widths = np.einsum("ij,ij->i", first.points - second.points, units)
        thresholds = np.array([first.thresholds, second.thresholds]).transpose(1, 0, 2)
        self.answered = units, widths
        best = int(widths.argmax())
        if self.slab is None or widths[best] > self.slab.width:
            self.slab = Slab(units[best], float(widths[best]), thresholds[best])
            noise = 2 * np.abs(units[best]) @ self.frame.rounding
            self.lower = self.slab.width if self.slab.width > noise else 0.0
        own = (normals == self.pair.normal).all(axis=1)
        if own.any():
            place, middle = own.argmax(), (self.pair.first + self.pair.second) / 2
            payoffs = (
                float((first.points[place] - middle) @ units[place]),
                float((middle - second.points[place]) @ units[place]),
            )
            self.settled = self.pair = replace(self.pair, payoffs=payoffs)
        if self.observer:
            self.observer(units, widths, thresholds)
        return [first, second]

    def _framed(self, units: Floats, answer: Extremes) -> Extremes:
        points = self.frame.points(answer.points)
        if answer.thresholds is None:
            thresholds = np.einsum("ij,ij->i", points, units).repeat(2).reshape(-1, 2)
        else:
            thresholds = self.frame.scores(answer.thresholds, units)
        bend = answer.curvature
        if bend is not None:
            bend = self.frame.scatter(bend) * self.frame.unit
        return Extremes(points, thresholds, bend)
