"""Soft margins: the same game at other k = 1/cap, each started from the one before.

g(k) = k * distance(k) is convex in k and zero while the hulls overlap. Every answered normal gives
a line under it, whose slope is the distance between the two players' k-th scores.
"""

from collections.abc import Callable

import numpy as np

from nashplane.arrays import Floats
from nashplane.coordinator.frame import Frame
from nashplane.coordinator.game import COLD, Game, Observer, WarmStart
from nashplane.coordinator.imperfect import new_game
from nashplane.coordinator.loop import Strategy, run
from nashplane.coordinator.result import Status, Verdict
from nashplane.coordinator.strategies.fan import Fan
from nashplane.coordinator.strategies.interior import Guess, Iterate, central_paths, offer, probe
from nashplane.coordinator.trajectory import Pair
from nashplane.errors import InputError

# In a search, a game only has to show on which side of the answer its k lies.
ROUGH = 0.2
# A usable range below this share of the largest k is left to the games.
NO_ROOM = 1e-6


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

    If `balanced`, the larger class is weighted down to the smaller's weight. `game` is the last
    game played; before the first, it is the one at the largest k.
    """

    def __init__(
        self, frame: Frame, strategy: Strategy, warm_start: WarmStart = COLD, balanced: bool = False
    ) -> None:
        self.frame, self.match, self.strategy = frame, frame.match, strategy
        weights = self.match.weights("a soft margin (nu or C)")
        self.weights = [min(weights)] * 2 if balanced else weights
        self.largest_k, self.total = min(self.weights), sum(self.weights)
        self._ratios = [own / used for own, used in zip(weights, self.weights, strict=True)]
        self.game = self._new_game(self.largest_k, warm_start)
        self._pairs: dict[float, Pair] = {}

    def play(
        self,
        k: float | Game,
        tol: float,
        settle: bool = False,
        observer: Observer | None = None,
        enough: Callable[[Game], bool] = lambda _: False,
        strategy: Strategy | None = None,
    ) -> tuple[Game, Verdict]:
        """Play at k. The last game, or an earlier one in place of k, goes on where it stopped."""
        if not isinstance(k, Game):
            k = self.game if k == self.game.k else self._new_game(k, self._warm_start(k))
        self.game = game = k.continued(tol, observer)
        verdict = run(game, strategy or self.strategy, settle, enough)
        self._pairs[game.k] = game.pair
        return game, verdict

    def follow_path(
        self, strength: float, is_enough: Callable[[Iterate], bool], guess: Guess | None = None
    ) -> None:
        """Let the interior-point method look for k."""
        paths = central_paths(self._new_game(self.largest_k, COLD), guess, strength)
        with self.match.exchange.playing(lambda: self.game.record()):
            any(is_enough(found) for path in paths for found in path.iterates())

    def visit(self, found: Iterate, tol: float, observer: Observer) -> Game:
        """Open the game at an iterate's k, with its points and its normal. It takes one round."""
        self.game = game = self._new_game(found.k, COLD).continued(tol, observer)
        offer(game, found)
        probe(game, found)
        self._pairs[game.k] = game.pair
        return game

    def least_k(self, precision: float, proven: bool = True) -> float | None:
        """The k above which the hulls separate, or None if they never do.

        Newton's method from above. The answer is never too small. It is too large by at most
        `precision` times the usable range, which is `proven` by an overlap or else estimated.
        """
        k, least, overlapping = self.largest_k, np.inf, 0.0

        def observe(k: float, normals: Floats, widths: Floats, thresholds: Floats) -> None:
            nonlocal least
            slopes = thresholds[:, :, 0].sum(axis=1) + np.abs(normals) @ self.frame.score_error
            rising = widths > self.frame.noise(normals)
            roots = k * (1 - widths[rising] / np.maximum(slopes, widths)[rising])
            least = float(roots.min(initial=least))

        def is_near(found: Iterate) -> bool:
            nonlocal k, overlapping
            doubt, room = found.gap + found.residual, self.largest_k - found.k
            if doubt > precision * room / 2:
                return doubt < NO_ROOM * self.largest_k
            if least == np.inf:
                probed = self._new_game(found.k + doubt, COLD).continued(ROUGH, observe)
                probed.extremes(found.normal[None])
                k = probed.k if least < np.inf else k
            if self.frame.coincide(*found.points):
                overlapping = found.k
            return least - overlapping <= precision * room or (least < np.inf and not proven)

        if isinstance(self.strategy, Fan) and self.strategy.searches_inside(self.game, proven):
            self.follow_path(np.inf, is_near)
        is_apart = least < np.inf
        if not is_apart:
            game, verdict = self.play(k, ROUGH, observer=observe)
            if not game.lower > 0:
                return None
            is_apart = verdict.status == Status.SEPARATED
        while is_apart:
            margin = precision * (self.largest_k - least)
            if least - overlapping <= margin or (not proven and k - least <= margin):
                break
            # A proof needs a game below the limit; an estimate is cheaper from just above it.
            k = least + (-margin if proven else 0.1 * (k - least))
            is_apart = self.play(k, ROUGH, observer=observe)[1].status == Status.SEPARATED
        return least if least > 1e-12 * self.largest_k else 0.0

    def _new_game(self, k: float, warm_start: WarmStart) -> Game:
        return new_game(self.frame, 0.0, [k * ratio for ratio in self._ratios], warm_start)

    def _warm_start(self, k: float) -> WarmStart:
        """The last game's points, carried to k.

        The pairs (k, k x) form a convex set. So a point moves to k by mixing with a known one on
        the other side of k: an earlier pair, the class's mean, or (0, 0).
        """
        before, last = self.game.k, self.game.warm_start
        beyond = [other for other in self._pairs if (other - k) * (before - k) <= 0]
        other = min(beyond, key=lambda other: abs(other - k), default=None)
        if not last.points or (other is None and k < before):
            return last
        ends = list(zip(self.weights, self.game.means, strict=True))
        if other is not None:
            ends = [(other, self._pairs[other].first), (other, self._pairs[other].second)]
        points = [
            part + (point - part) * ((k - before) * end / (k * (end - before)))
            for part, (end, point) in zip(last.points, ends, strict=True)
        ]
        return last._replace(points=points)
