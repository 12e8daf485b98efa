"""A best response from extreme points alone: the same game, against a set of one point."""

from dataclasses import dataclass

import numpy as np

from nashplane.arrays import Floats
from nashplane.coordinator.exchange import Exchange
from nashplane.coordinator.frame import Frame
from nashplane.coordinator.game import COLD, Game, WarmStart
from nashplane.coordinator.loop import run
from nashplane.coordinator.match import handshake
from nashplane.coordinator.strategies.fan import Fan
from nashplane.protocol import Answer, Later, Pending, Player, Request
from nashplane.protocol.game import Description, Extreme, Extremes, Moments, Project
from nashplane.spaces.base import Space

MAX_ROUNDS = 1000
TOLERANCE = 1e-13


@dataclass
class _Point:
    """The player whose set is one point."""

    point: Floats
    name: str = "the target"

    def ask(self, request: Request) -> Pending:
        return Later(lambda: self._answer(request))

    def close(self) -> None:
        pass

    def _answer(self, request: Request) -> Answer:
        point = self.point
        if isinstance(request.question, Extreme):
            return Extremes(np.tile(point, (len(request.question.normals), 1)))
        return Description((), len(point), moments=Moments(point, point, point))


class InnerGame:
    """Projects on one set. Each projection starts from the points that made up the last."""

    def __init__(self) -> None:
        self._support: Floats | None = None
        self._k: float | None = None

    def project(self, own: Player, question: Project, space: Space) -> Floats:
        """The point nearest the target. `own` must play at the question's k without being told."""
        match = handshake(Exchange([own, _Point(question.target)], MAX_ROUNDS))
        frame, start = Frame(match, space, question.scale), COLD
        if self._support is not None and question.k == self._k:
            start = WarmStart(points=[frame.points(self._support), np.empty((0, frame.dimension))])
        game = Game(frame, max(question.accuracy**2, TOLERANCE), warm_start=start)
        if error := run(game, Fan(responses=False, interior=False), settle=False).error:
            raise error
        # In a coarse column, points that were carried along would gather rounding.
        if (points := game.warm_start.points) and not frame.is_coarse:
            self._support, self._k = frame.original_points(next(iter(points))), question.k
        return frame.original_points(game.pair.first)
