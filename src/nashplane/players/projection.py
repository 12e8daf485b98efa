"""A player's best response: the metric projection of a point on its set."""

from collections.abc import Callable

import numpy as np

from nashplane.arrays import Floats
from nashplane.coordinator.projection import InnerGame
from nashplane.protocol import Holder
from nashplane.protocol.game import NARROW, Project, is_wide
from nashplane.rows.descent import CoordinateDescent
from nashplane.rows.memory import Rows
from nashplane.rows.moved_descent import MovedDescent
from nashplane.sets.base import ConvexSet
from nashplane.sets.contract import ClosedForm
from nashplane.sets.hull import Hull
from nashplane.spaces.base import Space
from nashplane.spaces.lp import Lp
from nashplane.transport.local import LocalPlayer


class Projector:
    """Projects on one set, by coordinate descent or by a private game against the target."""

    def __init__(self, own: ConvexSet, holder: Callable[[ConvexSet], Holder]) -> None:
        self._set, self._holder = own, holder
        self._inner = InnerGame()
        self._descent: CoordinateDescent | MovedDescent | None = None
        self._closed_form = ClosedForm(own)

    def project(self, question: Project, space: Space) -> Floats:
        """The point of the set nearest the question's target."""
        own = self._set
        if question.scale is None and question.k is None:
            point = self._closed_form.project(question.target, space)
            if point is not None:
                return point
        if isinstance(own, Hull):
            k = own.tail_weight(question.k)
            if descent := self._descent_for(own, question, space):
                return descent.project(question.target, k, question.accuracy, own.origin)
            own = own.capped(k)
        player = LocalPlayer(self._holder(own), "the projection", False)
        return self._inner.project(player, question, space)

    def _descent_for(
        self, own: Hull, question: Project, space: Space
    ) -> CoordinateDescent | MovedDescent | None:
        """The faster way, which in a Euclidean norm serves wide rows, and roughly some others."""
        moves, scale = own.uncertainty, question.scale
        if not isinstance(own.rows, Rows) or (moves and not moves.ball):
            return None
        is_light = own.rows.is_sparse or own.dimension > NARROW / 2
        suits = is_wide(own.rows.count, own.dimension) or (is_light and question.accuracy)
        if not (isinstance(space, Lp) and space.p == 2 and suits):
            return None
        if space.weights is not None:
            space.chart(own.dimension)
            scale = (1 if scale is None else scale) / np.sqrt(space.weights)
        if self._descent is None or not np.array_equal(self._descent.scale, scale):  # type: ignore[arg-type]
            if moves and moves.ball and isinstance(moves.lifted, Rows):
                radius, before = float(moves.sizes.max()), self._descent
                self._descent = MovedDescent(moves.lifted, scale, *moves.ball, radius)
                if isinstance(before, MovedDescent):
                    self._descent.resume(before)
            else:
                self._descent = CoordinateDescent(own.rows, scale)
        return self._descent
