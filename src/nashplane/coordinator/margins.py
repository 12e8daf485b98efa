"""Soft margins: the same game at other k = 1/cap, each started from the one before.

g(k) = k * distance(k) is convex in k and zero while the hulls overlap. Every answered normal gives
a line under it, whose slope is the distance between the two players' k-th scores.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from nashplane.arrays import Floats
from nashplane.coordinator.frame import Frame
from nashplane.coordinator.game import Game, Opening, Pair
from nashplane.coordinator.loop import Strategy, Verdict, conclude, run
from nashplane.coordinator.match import Match
from nashplane.coordinator.result import Result, Status
from nashplane.errors import InputError

# In a search, a game only has to show on which side of the answer its k lies.
ROUGH = 0.2


def k_for(nu: float, weights: list[float]) -> float:
    """The k of a nu, which is refused if the smaller class cannot carry it."""
    smaller, total = min(weights), sum(weights)
    if not 0 < nu <= 2 * smaller / total * (1 + 1e-12):
        raise InputError(
            f"nu = {nu:g} is impossible: it must be above 0 and at most {2 * smaller / total:.6g}, "
            f"twice the smaller class's share of the rows ({smaller:g} of {total:g})"
        )
    return min(nu * total / 2, smaller)


class SoftMargins:
    """Games between two classes of rows at any k up to the smaller class's weight.

    If `balanced`, the larger class is weighted down to the smaller's weight. The first game opens
    with the normal `start`, if there is one.
    """

    def __init__(
        self,
        match: Match,
        frame: Frame,
        strategy: Strategy,
        balanced: bool = False,
        start: Floats | None = None,
    ) -> None:
        self._start = start
        self.match, self.frame, self.strategy, self._balanced = match, frame, strategy, balanced
        weights = match.weights("a soft margin (nu or C)")
        self.weights = [min(weights)] * 2 if balanced else weights
        self.largest_k, self.total = min(self.weights), sum(self.weights)
        self.game: Game | None = None
        #: Called with the k, normals, least possible widths and thresholds of every fan.
        self.observer: Callable[[float, Floats, Floats, Floats], None] | None = None
        #: Every k above this one is known to separate the hulls.
        self._separating = np.inf
        self._pairs: dict[float, Pair] = {}

    def start(self, k: float) -> Game:
        """The game at k, which goes on where it stopped if it was the last one."""
        if self.game is None or self.game.k != k:
            self.game = Game(self.match, self.frame, k, self._opening(k), self._balanced)
            self.game.observer = self._observe
        return self.game

    def play(
        self,
        k: float,
        tol: float,
        settle: bool = False,
        enough: Callable[[Game], bool] | None = None,
    ) -> tuple[Game, Verdict]:
        game = self.start(k)
        verdict = run(game, self.strategy, tol, settle, enough)
        self._pairs[k] = game.pair
        return game, verdict

    def solve(self, k: float, tol: float) -> Result:
        return conclude(*self.play(k, tol, settle=True))

    def least_k(self, precision: float, proven: bool = True) -> float | None:
        """The k above which the hulls separate, or None if they never do.

        Newton's method from above. The answer is never too small. It is too large by at most
        `precision` times the usable range, which is `proven` by an overlap or else estimated.
        """
        k = self.largest_k
        game, verdict = self.play(k, ROUGH)
        if not game.lower > 0:
            return None
        while verdict.status == Status.SEPARATED:
            margin = precision * (self.largest_k - self._separating)
            if self._separating <= margin or (not proven and k - self._separating <= margin):
                break
            # A proof needs a game below the limit; an estimate is cheaper from just above it.
            k = self._separating + (-margin if proven else 0.1 * (k - self._separating))
            game, verdict = self.play(k, ROUGH)
        return self._separating if self._separating > 1e-12 * self.largest_k else 0.0

    def _observe(self, normals: Floats, widths: Floats, thresholds: Floats) -> None:
        assert self.game is not None and self.game.k is not None  # noqa: PT018
        k, slopes = self.game.k, thresholds[:, :, 0].sum(axis=1)
        sure = widths - self.game.rounding(normals)
        slopes += np.abs(normals) @ self.frame.score_error
        rising = sure > self.frame.noise(normals)
        roots = k * (1 - sure[rising] / np.maximum(slopes, sure)[rising])
        self._separating = float(roots.min(initial=self._separating))
        if self.observer:
            self.observer(k, normals, sure, thresholds)

    def _opening(self, k: float) -> Opening:
        """The last game's points, carried to k.

        The pairs (k, k x) form a convex set. So a point moves to k by mixing with a known one on
        the other side of k: an earlier pair, the class's mean, or (0, 0).
        """
        if self.game is None or self.game.k is None:
            return Opening(self._start)
        before, last = self.game.k, self.game.opening
        beyond = [other for other in self._pairs if (other - k) * (before - k) <= 0]
        other = min(beyond, key=lambda other: abs(other - k), default=None)
        if not last.points() or (other is None and k < before):
            return replace(last)
        ends = list(zip(self.weights, self.game.means, strict=True))
        if other is not None:
            ends = [(other, self._pairs[other].first), (other, self._pairs[other].second)]
        points = [
            part + (point - part) * ((k - before) * end / (k * (end - before)))
            for part, (end, point) in zip(last.points(), ends, strict=True)
        ]
        return replace(last, points=lambda: points)
