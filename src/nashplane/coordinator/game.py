"""The game as a strategy sees it: the moves, and the certificate that they build up."""

from collections.abc import Callable, Sequence
from copy import copy
from typing import Any, NamedTuple

import numpy as np

from nashplane.arrays import Floats
from nashplane.coordinator.exchange import MAX_RECORDED_DIMENSION
from nashplane.coordinator.frame import Frame
from nashplane.ladder import Estimates
from nashplane.protocol.game import Extreme, Extremes, Project, Projection

# A projection is an average of stored points, and is then stored itself.
PROJECTION_ROUNDINGS = 2


class Pair(NamedTuple):
    """A point of each set, an upper bound on their distance, and a unit normal in M(x1 - x2)."""

    first: Floats
    second: Floats
    distance: float
    normal: Floats
    payoffs: tuple[float, float] | None = None


class Slab(NamedTuple):
    """A unit normal and the signed width of the empty slab between the sets along it.

    `thresholds` holds each player's two k-th scores, the second player's along minus the normal.
    `bound` is the width less the rounding of stored points, and `excess` less that of sums too.
    """

    normal: Floats
    width: float
    thresholds: Floats
    bound: float
    excess: float


class Slabs(NamedTuple):
    """A fan of unit normals, the signed width along each, and both players' answers."""

    normals: Floats
    widths: Floats
    answers: list[Extremes]


class WarmStart(NamedTuple):
    """What play has learned: a good normal, points of each set, and where to project first."""

    normal: Floats | None = None
    points: Sequence[Floats] = ()
    target: Floats | None = None


#: Takes a game's k, and a fan's unit normals, least possible widths and thresholds.
Observer = Callable[[float, Floats, Floats, Floats], None]
COLD = WarmStart()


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
        A point of each set, where play starts.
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
        self._error = frame.error
        self.warm_start = warm_start
        self.pair = self._pair(self.means[0], self.means[1], None)
        self.slab: Slab | None = None
        # The last pair that has payoffs, and the rounds whose records still lack those of `pair`.
        self._settled: Pair | None = None
        self._unsettled: list[int] = []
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

    def offer(self, first: Floats, second: Floats, normal: Floats | None = None) -> None:
        """Put forward a pair, which is kept if it is the nearest so far. It takes no round.

        Parameters
        ----------
        first, second : ndarray
            Convex combinations of each player's own points. The upper bound trusts them.
        normal : ndarray, optional
            An element of M(first - second), if the strategy knows a better one.
        """
        pair = self._pair(first, second, normal)
        # Distances stop improving in floating point long before normals do.
        is_nearer = pair.distance <= self.upper * (1 + 1e-14)
        if is_nearer or (self.lower == 0 and self.frame.coincide(first, second)):
            self.pair, self._unsettled = pair, []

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

    def project(
        self, targets: Floats, normals: Floats | None = None, accuracy: float = 0.0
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

        Returns
        -------
        list of ndarray
            The two projections, which have been offered as a pair.
        """
        sent = [self.frame.original_points(targets[seat], seat) for seat in (0, 1)]
        question = self._projection(sent[0], normals, accuracy)
        answers = self.match.ask(question, Projection, k=self.ks, target=sent)
        return self._projected(normals, answers)

    def respond_in_turn(
        self, point: Floats, normals: Floats | None = None, accuracy: float = 0.0
    ) -> list[Floats]:
        """As `project`, but the first player projects `point`, and the second that response."""
        question = self._projection(self.frame.original_points(point, 0), normals, accuracy)
        return self._projected(normals, self.match.ask_in_turn(question, k=self.ks))

    def settle(self, may_ask: bool) -> None:
        """End on a pair that has payoffs: an earlier one that is near enough, or else by asking."""
        if self._settled and self.certifies(self.pair) and self.certifies(self._settled):
            self.pair, self._unsettled = self._settled, []
        if may_ask and self.pair.payoffs is None and not self.is_touching:
            self.extremes(self.pair.normal[None])

    def bounds(self) -> dict[str, Any]:
        """The bounds and the payoffs in the players' units, with any constant columns put back."""
        unit, payoffs = self.frame.unit, self.pair.payoffs
        return {
            "lower": min(self.lower, self.upper) * unit,
            "upper": self.frame.with_constants(self.upper) * unit,
            "payoffs": payoffs and (payoffs[0] * unit, payoffs[1] * unit),
        }

    def plane(self, normal: Floats) -> dict[str, Any]:
        """The pair, and the hyperplane of `normal` midway between them, in the players' units."""
        first, second = self.frame.original_pair(self.pair.first, self.pair.second)
        normal = self.frame.original_normals(normal)
        offset = float(normal @ (first / 2 + second / 2))
        return {"points": (first, second), "normal": normal, "offset": offset}

    def record(self) -> dict[str, Any]:
        """The fields of the record of the round that is closing."""
        if self.pair.payoffs is None:
            self._unsettled.append(self.match.exchange.rounds)
        if self.match.dimension > MAX_RECORDED_DIMENSION:
            return self.bounds()
        return self.bounds() | self.plane(self.pair.normal)

    def _units(self, normals: Floats) -> Floats:
        return normals / (self.space.dual_norms(normals) + 1e-300)[:, None]

    def _pair(self, first: Floats, second: Floats, normal: Floats | None) -> Pair:
        difference = first - second
        if normal is None:
            normal = self.space.duality_map(difference)
        distance = self.frame.longest(difference, self._error)
        return Pair(first, second, distance, normal / (self.space.dual_norm(normal) or 1))

    def _projection(self, target: Floats, normals: Floats | None, accuracy: float) -> Project:
        frame = self.frame
        sent = None if normals is None else frame.original_normals(self._units(normals))
        return Project(target, frame.original_space.spec(), frame.scale, None, accuracy, sent)

    def _projected(self, normals: Floats | None, answers: list[Projection]) -> list[Floats]:
        if normals is not None:
            extremes = [each.extremes for each in answers if each.extremes is not None]
            self._learn(normals, self._units(normals), extremes)
        points = [self.frame.points(each.point, seat) for seat, each in enumerate(answers)]
        self._error = PROJECTION_ROUNDINGS * self.frame.error
        self.offer(points[0], points[1])
        return points

    def _learn(self, normals: Floats, units: Floats, answers: list[Extremes]) -> Slabs:
        """Bring answers into the frame, and update the widest slab and the payoffs."""
        frame, pair = self.frame, self.pair
        first, second = framed = [frame.extremes(each, seat) for seat, each in enumerate(answers)]
        widths = np.vecdot(first.points - second.points, units)
        estimates = [each for each in answers if isinstance(each, Estimates)]
        for each in estimates:
            widths -= each.shortfalls / frame.unit
        bounds = widths - np.abs(units) @ frame.error if frame.is_coarse else widths
        excess = bounds - frame.noise(units)
        best = excess.argmax()
        is_widest = self.slab is None or excess[best] > self.slab.excess
        if is_widest or self._observer:
            thresholds = frame.thresholds(answers, units)
        if self._observer:
            self._observer(self.k, units, bounds, thresholds)
        if is_widest:
            width, bound = float(widths[best]), float(bounds[best])
            self.slab = Slab(units[best], width, thresholds[best], bound, float(excess[best]))
        for i in (normals[:, 0] == pair.normal[0]).nonzero()[0]:
            if pair.payoffs is None and normals[i].tobytes() == pair.normal.tobytes():
                share = float((first.points[i] - (pair.first + pair.second) / 2) @ units[i])
                self._settled = self.pair = pair._replace(payoffs=(share, float(widths[i]) - share))
                # Players answer a pair's hyperplane only after the rounds that show that pair.
                self.match.exchange.add_payoffs(self._unsettled, self.bounds()["payoffs"])
                self._unsettled = []
        return Slabs(units, widths, framed)
