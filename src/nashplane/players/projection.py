"""A player's best response: the metric projection of a point on its set.

That is the same game, played privately against a set of one point.
"""

from collections.abc import Callable

import numpy as np

from nashplane.arrays import Floats
from nashplane.coordinator.exchange import Exchange
from nashplane.coordinator.frame import Frame
from nashplane.coordinator.game import COLD, Game, WarmStart
from nashplane.coordinator.loop import run
from nashplane.coordinator.match import Match, handshake
from nashplane.coordinator.strategies.fan import Fan
from nashplane.protocol import Holder
from nashplane.protocol.game import Project, is_wide
from nashplane.rows.descent import CoordinateDescent
from nashplane.rows.memory import Rows
from nashplane.sets.ball import Ball
from nashplane.sets.base import ConvexSet
from nashplane.sets.hull import Hull
from nashplane.spaces.base import Space
from nashplane.spaces.lp import Lp
from nashplane.transport.local import LocalPlayer

MAX_ROUNDS = 1000
TOLERANCE = 1e-13


class Projector:
    """Projects on one set. Each projection starts from the points that made up the last."""

    def __init__(self, own: ConvexSet, holder: Callable[[ConvexSet], Holder]) -> None:
        self._set, self._holder = own, holder
        self._support: Floats | None = None
        self._k: float | None = None
        self._descent: CoordinateDescent | None = None

    def project(self, question: Project, space: Space) -> Floats:
        """The point of the set nearest the question's target."""
        own, k = self._set, None
        if isinstance(own, Hull):
            k = own.tail_weight(question.k)
            if descent := self._descent_for(own, question.scale, space):
                return descent.project(question.target, k, question.accuracy, own.origin)
        frame, start = Frame(self._against(question.target, k), space, question.scale), COLD
        if self._support is not None and k == self._k:
            start = WarmStart(points=[frame.points(self._support), np.empty((0, frame.dimension))])
        game = Game(frame, max(question.accuracy**2, TOLERANCE), warm_start=start)
        run(game, Fan(responses=False, interior=False), settle=False)
        # In a coarse column, points that were carried along would gather rounding.
        if (points := game.warm_start.points) and not frame.is_coarse:
            self._support, self._k = frame.original_points(points[0]), k
        return frame.original_points(game.pair.first)

    def _descent_for(
        self, own: Hull, scale: Floats | None, space: Space
    ) -> CoordinateDescent | None:
        """The faster way, which serves wide, certain rows in a Euclidean norm."""
        if not isinstance(own.rows, Rows) or own.uncertainty:
            return None
        if not (isinstance(space, Lp) and space.p == 2 and is_wide(own.rows.count, own.dimension)):
            return None
        if space.weights is not None:
            space.chart(own.dimension)
            scale = (1 if scale is None else scale) / np.sqrt(space.weights)
        if self._descent is None or not np.array_equal(self._descent.scale, scale):  # type: ignore[arg-type]
            self._descent = CoordinateDescent(own.rows, scale)
        return self._descent

    def _against(self, target: Floats, k: float | None) -> Match:
        own = self._set.capped(k) if isinstance(self._set, Hull) else self._set
        sets = (own, Ball(0, center=target))
        players = [LocalPlayer(self._holder(each), "the projection", False) for each in sets]
        return handshake(Exchange(players, MAX_ROUNDS))
