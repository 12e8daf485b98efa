"""The game as a strategy sees it: the moves, and the certificate that they build up."""

from collections.abc import Callable, Iterable, Sequence
from copy import copy
from typing import Any, NamedTuple

import numpy as np

from nashplane.arrays import Floats
from nashplane.coordinator.exchange import MAX_RECORDED_DIMENSION
from nashplane.coordinator.frame import Frame
from nashplane.coordinator.trajectory import Pair, Trajectory
from nashplane.geometry.restricted import is_euclidean
from nashplane.ladder import Aimed, Estimates
from nashplane.protocol.game import Extreme, Extremes, Project, Projection

# A projection is an average of stored points, and is then stored itself.
PROJECTION_ROUNDINGS = 2
# Each further ladder on one normal leaves a small part of the doubt, so few of these are needed.
MAX_REFINEMENTS = 16


class Slab(NamedTuple):
    """A unit normal and the signed width of the empty slab between the sets along it.

    `thresholds()` gives each player's two k-th scores, the second's along minus the normal.
    `bound` is the width less the rounding of stored points, and `excess` less that of sums too.
    A team's thresholds prove the width, but may be off the k-th scores by up to `doubt`.
    """

    normal: Floats
    width: float
    thresholds: Callable[[], Floats]
    bound: float
    excess: float
    doubt: float = 0.0


class Slabs(NamedTuple):
    """A fan of unit normals, the signed width along each, and both players' answers."""

    normals: Floats
    widths: Floats
    answers: list[Extremes]


class WarmStart(NamedTuple):
    """What play has learned: a good normal, points of each set, and where to project first."""

    normal: Floats | None = None
    points: Iterable[Floats] = ()
    target: Floats | None = None
    #: How many times as far as the other's point that target lies.
    reach: float = 1.0
    #: The user's own two points, until a game has begun from them.
    start: Floats | None = None
    #: The sums of the members of two teams.
    shares: Any = None


#: Takes a game's k, and a fan's unit normals, least possible widths and thresholds.
Observer = Callable[[float, Floats, Floats, Floats], None]
COLD = WarmStart()
#: A player that moves sends a projection. One that rests may be asked for extreme points.
Reply = Projection | Extremes | None


def extremes_in(reply: Reply) -> Extremes:
    """The extreme points in the reply to a question that had normals."""
    found = reply.extremes if isinstance(reply, Projection) else reply
    assert found is not None
    return found


class Game:
    """Two players in one frame. Every move is one round, and tightens the bounds by itself.

    Points and normals are in the frame's coordinates, where the norm is that of `space`. Only the
    game's own methods change its attributes.

    Parameters
    ----------
    frame : Frame
        The players, and the coordinates to play in.
    tol : float
        The relative gap between the bounds at which the loop stops.
    ks : sequence of float, optional
        For each class, a k = 1/cap in place of its hull's own.
    warm_start : WarmStart, optional
        What an earlier game has learned.

    Attributes
    ----------
    space, dimension : Space, int
        The norm, and the length of a vector.
    means : list of ndarray
        A point of each set.
    current, points : Pair, list of ndarray
        The pair that was put forward last, and its two points. Play starts from these.
    pair, upper : Pair, float
        The nearest pair so far, and its distance.
    slab, lower : Slab or None, float
        The widest slab so far, and its width, or 0 if rounding alone could explain that.
    """

    def __init__(
        self,
        frame: Frame,
        tol: float,
        ks: Sequence[float | None] = (None, None),
        warm_start: WarmStart = COLD,
    ) -> None:
        self.frame, self.match, self.tol, self.ks = frame, frame.match, tol, ks
        self.space, self.dimension, self.means = frame.space, frame.dimension, frame.means
        self._error, self._is_euclidean = frame.error, is_euclidean(frame.space)
        self.warm_start = warm_start
        self.pair = self.current = self._pair(self.means[0], self.means[1], None)
        self.slab: Slab | None = None
        # The last of the nearest pairs that has payoffs.
        self._settled: Pair | None = None
        self._trajectory = Trajectory(self.match.exchange, frame.unit, self.pair)
        self._observer: Observer | None = None

    @property
    def k(self) -> float:
        """The smaller class's k, or 0 if each set is played as it is."""
        return min(k or 0.0 for k in self.ks)

    @property
    def lower(self) -> float:
        return self.slab.bound if self.slab and self.slab.excess > 0 else 0.0

    @property
    def upper(self) -> float:
        return self.pair.distance

    @property
    def gap(self) -> float:
        return 1 - self.lower / (self.upper or 1)

    @property
    def points(self) -> list[Floats]:
        return [self.current.first, self.current.second]

    @property
    def is_touching(self) -> bool:
        """Whether the pair is one point, up to rounding in each column."""
        return self.lower == 0 and self.frame.coincide(self.pair.first, self.pair.second)

    def certifies(self, pair: Pair) -> bool:
        """Whether this pair's distance and the widest slab agree to the tolerance."""
        return self.lower > 0 and pair.distance - self.lower <= self.tol * pair.distance

    def continued(self, tol: float, observer: Observer | None = None) -> "Game":
        """A game that goes on from this one to `tol`, and shows each fan to `observer`."""
        game = copy(self)
        game.tol, game._observer = tol, observer
        return game

    def remember(self, **learned: Any) -> None:
        """Replace these fields of `warm_start`, for the games that follow."""
        self.warm_start = self.warm_start._replace(**learned)

    def hyperplane(self, first: Floats, second: Floats) -> Floats:
        """The unit normal of the midpoint hyperplane: the duality mapping of first - second."""
        return self._pair(first, second, None).normal

    def unanswered(self) -> Floats:
        """The normals that payoffs need: the current pair's, and perhaps the nearest pair's."""
        current, nearest = self.current, self.pair
        if nearest.payoffs is None and not np.array_equal(current.normal, nearest.normal):
            return np.array([current.normal, nearest.normal])
        return current.normal[None]

    def offer(self, first: Floats, second: Floats, normal: Floats | None = None) -> None:
        """Move the players to a pair, which is kept if it is the nearest so far. It takes no round.

        Parameters
        ----------
        first, second : ndarray
            Convex combinations of each player's own points, since the upper bound rests on them.
        normal : ndarray, optional
            An element of M(first - second), if the strategy knows a better one.
        """
        self.current = pair = self._pair(first, second, normal)
        # Distances stop improving in floating point long before normals do.
        is_nearer = pair.distance <= self.upper * (1 + 1e-14)
        if is_nearer or (self.lower == 0 and self.frame.coincide(first, second)):
            self.pair = pair

    def extremes(self, normals: Floats, curvature: bool = False) -> list[Extremes]:
        """Ask for each player's extreme points toward the other.

        Parameters
        ----------
        normals : ndarray
            A normal in each row, of any length.
        curvature : bool
            Whether to ask for the curvature at the first normal too.

        Returns
        -------
        list of Extremes
            For each player, `points` with a row for each normal, and any `curvature`.
        """
        return self.slabs(normals, curvature).answers

    def slabs(self, normals: Floats, curvature: bool = False) -> Slabs:
        """As `extremes`, with the slab along each normal."""
        units = self._units(normals)
        question = Extreme(self.frame.original_normals(units), curvature=curvature)
        return self._learn(normals, units, self.match.ask(question, Extremes, k=self.ks))

    def aimed(self, normal: Floats, edges: Floats, projections: Sequence[Any]) -> Slabs:
        """As `slabs`, of two teams along one unit normal.

        Parameters
        ----------
        normal : ndarray
            Of dual norm 1.
        edges, projections : ndarray, sequence
            For each team, those fields of `Aimed`.

        Returns
        -------
        Slabs
            Whose answers hold the members' own sums.
        """
        question, sent = Aimed(self.frame.original_normals(normal[None])), edges * self.frame.unit
        own = {"k": self.ks, "edges": sent[:, None], "projections": projections}
        return self._learn(normal[None], normal[None], self.match.ask(question, Extremes, **own))

    def project(
        self,
        targets: Floats,
        normals: Floats | None = None,
        accuracy: float = 0.0,
        units: Floats | None = None,
    ) -> list[Floats]:
        """Ask both players at once for the point of their set that is nearest a target.

        Parameters
        ----------
        targets : ndarray
            A row for each player.
        normals : ndarray, optional
            Normals to answer in the same round. Only these can raise the lower bound.
        accuracy : float
            The error that is allowed, as a share of the distance.
        units : ndarray, optional
            In a p-norm, each coordinate is divided by its unit before distances are compared.

        Returns
        -------
        list of ndarray
            The two projections, which have been offered as a pair.
        """
        sent = [self.frame.original_points(targets[seat], seat) for seat in (0, 1)]
        question = self._projection(sent[0], normals, accuracy, units)
        answers = self.match.ask(question, Projection, k=self.ks, target=sent)
        return self._projected(normals, answers)

    def respond_in_turn(
        self,
        point: Floats,
        normals: Floats | None = None,
        accuracy: float = 0.0,
        units: Floats | None = None,
        relaxation: Floats | None = None,
    ) -> list[Floats]:
        """As `project`, but the first player projects `point`, and the second that response.

        A `relaxation` multiplies each coordinate of the way from `point` to the response.
        """
        question = self._projection(self.frame.original_points(point, 0), normals, accuracy, units)

        def relay(answer: Projection) -> Floats:
            if relaxation is None:
                return answer.point
            return answer.point + (relaxation - 1) * (answer.point - question.target)

        return self._projected(normals, self.match.ask_in_turn(question, relay, k=self.ks))

    def respond(self, seat: int, target: Floats, normals: Floats | None = None) -> Floats:
        """As `project`, but only player 0 or 1 moves. The other just answers any `normals`."""
        question = self._projection(self.frame.original_points(target, seat), normals, 0.0)
        answers = self.match.ask_alone(seat, question, k=self.ks)
        return self._projected(normals, answers)[seat]

    def begin(self, start: Floats) -> None:
        """Start from the point of each set that is nearest its row of `start`. It takes a round."""
        first, second = self.project(start)
        self.pair = self.current
        points = [first[None], second[None]]
        self.remember(normal=self.pair.normal, points=points, target=second, reach=1.0, start=None)

    def settle(self, may_ask: bool) -> None:
        """End on a pair that has payoffs: an earlier one that is near enough, or else by asking."""
        if self._settled and self.certifies(self.pair) and self.certifies(self._settled):
            self.pair = self._settled
        if may_ask and not self.is_touching:
            self.refine()
        if may_ask and self.pair.payoffs is None and not self.is_touching:
            self.extremes(self.unanswered())

    def refine(self) -> None:
        """Ask teams along the widest slab until its k-th scores are exact, and for the payoffs."""
        for _ in range(MAX_REFINEMENTS):
            if not (self.slab and self.slab.doubt):
                return
            others = self.unanswered() if self.pair.payoffs is None else ()
            self.extremes(np.array([self.slab.normal, *others]))

    def rest(self) -> bool:
        """Move the players back to the nearest pair, and say whether they had left it."""
        has_left, self.current = self.current is not self.pair, self.pair
        return has_left

    def bounds(self) -> dict[str, Any]:
        """The bounds and the payoffs in the players' units, with any constant columns put back."""
        unit, payoffs = self.frame.unit, self.pair.payoffs
        return {
            "lower": min(self.lower, self.upper) * unit,
            "upper": self.frame.with_constants(self.upper) * unit,
            "payoffs": payoffs and (payoffs[0] * unit, payoffs[1] * unit),
        }

    def plane(self, normal: Floats, pair: Pair | None = None) -> dict[str, Any]:
        """A pair, by default the nearest, and the hyperplane midway, in the players' units."""
        points = self.frame.original_pair(*(pair or self.pair)[:2])
        normal = self.frame.original_normals(normal)
        first, second = (points @ normal).tolist()
        return {
            "points": (points[0], points[1]),
            "normal": normal,
            "offset": first / 2 + second / 2,
        }

    def record(self) -> dict[str, Any]:
        """The fields of the record of the round that is closing."""
        if self.warm_start.start is not None:
            return self.bounds()
        pair, unit = self.current, self.frame.unit
        fields = self.bounds() | {
            "moved": self._trajectory.show(pair),
            "distance": self.frame.with_constants(pair.distance) * unit,
            "payoffs": pair.payoffs and (pair.payoffs[0] * unit, pair.payoffs[1] * unit),
        }
        if self.match.dimension > MAX_RECORDED_DIMENSION:
            return fields
        return fields | self.plane(pair.normal, pair)

    def _units(self, normals: Floats) -> Floats:
        return normals / (self.space.dual_norms(normals) + 1e-300)[:, None]

    def _pair(self, first: Floats, second: Floats, normal: Floats | None) -> Pair:
        difference = first - second
        if normal is None and self._is_euclidean and not self.frame.is_coarse:
            distance = self.space.norm(difference)
            return Pair(first, second, distance, difference / (distance or 1))
        if normal is None:
            normal = self.space.duality_map(difference)
        distance = self.frame.longest(difference, self._error)
        return Pair(first, second, distance, normal / (self.space.dual_norm(normal) or 1))

    def _projection(
        self, target: Floats, normals: Floats | None, accuracy: float, units: Floats | None = None
    ) -> Project:
        frame, scale = self.frame, self.frame.scale
        if units is not None:
            scale = units if scale is None else units * scale
        sent = None if normals is None else frame.original_normals(self._units(normals))
        return Project(target, frame.original_space.spec(), scale, None, accuracy, sent)

    def _projected(self, normals: Floats | None, answers: Sequence[Reply]) -> list[Floats]:
        if normals is not None:
            self._learn(normals, self._units(normals), [*map(extremes_in, answers)])
        points = self.points
        for seat, each in enumerate(answers):
            if isinstance(each, Projection):
                points[seat] = self.frame.points(each.point, seat)
        return self._move(points)

    def _move(self, points: list[Floats]) -> list[Floats]:
        frame = self.frame
        self._error = PROJECTION_ROUNDINGS * (frame.error - frame.blur) + frame.blur
        self.offer(points[0], points[1])
        return points

    def _learn(self, normals: Floats, units: Floats, answers: list[Extremes]) -> Slabs:
        """Bring answers into the frame, and update the widest slab and the payoffs."""
        frame = self.frame
        first, second = framed = [frame.extremes(each, seat) for seat, each in enumerate(answers)]
        widths = np.vecdot(first.points - second.points, units)
        doubts, shortfalls = np.zeros(len(units)), np.zeros((2, len(units)))
        for seat, each in enumerate(answers):
            if isinstance(each, Estimates):
                shortfalls[seat] = each.shortfalls / frame.unit
                widths, doubts = widths - shortfalls[seat], doubts + each.doubts
        bounds = widths - np.abs(units) @ frame.error if frame.is_coarse else widths
        excess = bounds - frame.noise(units)
        best = excess.argmax()
        # Within rounding, the better slab is the one whose k-th scores are better known.
        is_surer = self.slab is not None and doubts[best] < self.slab.doubt
        is_widest = self.slab is None or (bounds if is_surer else excess)[best] > self.slab.excess
        if self._observer:
            self._observer(self.k, units, bounds, frame.thresholds(answers, units))
        if is_widest:
            self.slab = Slab(
                units[best], float(widths[best]), lambda: frame.thresholds(answers, units)[best],
                float(bounds[best]), float(excess[best]), doubts[best],
            )  # fmt: skip
        self._pay(normals, units, first.points, shortfalls[0], widths)
        return Slabs(units, widths, framed)

    def _pay(
        self, normals: Floats, units: Floats, firsts: Floats, shortfalls: Floats, widths: Floats
    ) -> None:
        """Give their payoffs to the pairs whose hyperplanes have been answered. A team's least
        score may be below its point's by its shortfall, so it gets the payoff that is proved."""

        def payoffs(pair: Pair, row: int) -> tuple[float, float]:
            midpoint = (pair.first + pair.second) / 2
            share = float((firsts[row] - midpoint).dot(units[row]) - shortfalls[row])
            return share, float(widths[row]) - share

        def paid(pair: Pair) -> Pair:
            row = rows.get(pair.normal.tobytes()) if pair.payoffs is None else None
            return pair if row is None else pair._replace(payoffs=payoffs(pair, row))

        rows = {normals[row].tobytes(): row for row in reversed(range(len(normals)))}
        nearest = paid(self.pair)
        self.current = nearest if self.current is self.pair else paid(self.current)
        if nearest is not self.pair:
            self._settled = self.pair = nearest
        self._trajectory.answered(rows, payoffs)
