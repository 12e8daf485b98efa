"""Soft margins: the same game at other k = 1/cap, each started from the one before.

g(k) = k * distance(k) is convex in k and zero while the hulls overlap. Every answered normal gives
a line under it, whose slope is the distance between the two players' k-th scores.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from nashplane.arrays import Floats
from nashplane.coordinator.frame import Frame
from nashplane.coordinator.game import Game, Opening
from nashplane.coordinator.loop import Strategy, Verdict, conclude, run
from nashplane.coordinator.match import Match
from nashplane.coordinator.result import Result, Status
from nashplane.errors import InputError

# The automatic nu lies this far into the usable range.
AUTOMATIC_SHARE = 0.1
# In a search, a game only has to show on which side of the answer its k lies.
ROUGH = 0.2


class SoftMargins:
    """Games between two classes of rows at any k up to the smaller class's weight."""

    def __init__(self, match: Match, frame: Frame, strategy: Strategy, purpose: str) -> None:
        self.match, self.frame, self._strategy = match, frame, strategy
        self.weights = match.weights(purpose)
        self.largest_k, self.total = min(self.weights), sum(self.weights)
        self.game: Game | None = None
        #: For every normal answered so far: k, k * width and the two slopes of its line.
        self.lines = np.empty((0, 4))

    def k_for(self, nu: float) -> float:
        """The k of a nu, which is refused if the smaller class cannot carry it."""
        limit = 2 * self.largest_k / self.total
        if not 0 < nu <= limit * (1 + 1e-12):
            raise InputError(
                f"nu = {nu:g} is impossible: it must be above 0 and at most {limit:.6g}, twice the "
                f"smaller class's share of the rows ({self.largest_k:g} of {self.total:g})"
            )
        return min(nu * self.total / 2, self.largest_k)

    def start(self, k: float) -> Game:
        """The game at k, which goes on where it stopped if it was the last one."""
        if self.game is None or self.game.k != k:
            self.game = Game(self.match, self.frame, k, self._opening(k))
            self.game.observer = self._observe
        return self.game

    def play(self, k: float, tol: float, settle: bool = False) -> tuple[Game, Verdict]:
        game = self.start(k)
        return game, run(game, self._strategy, tol, settle)

    def solve(self, k: float, tol: float) -> Result:
        return conclude(*self.play(k, tol, settle=True))

    def least_k(self, precision: float) -> float | None:
        """The k above which the hulls separate, or None if they never do.

        Newton's method from above: every k above the answer does separate, and the true limit is
        estimated to lie below it by less than `precision` times the usable range.
        """
        game, _ = self.play(self.largest_k, ROUGH)
        if not game.lower > 0:
            return None
        tol = ROUGH
        while True:
            least = self._separating()
            assert game.k is not None
            margin = precision * (self.largest_k - least)
            if least <= margin:
                return least
            game, verdict = self.play(least - margin, tol)
            if verdict.status != Status.SEPARATED:
                return self._separating()

    def _separating(self) -> float:
        """The least k from which some line is positive."""
        k, value, slope, _ = self.lines[self.lines[:, 2] > 0].T
        return max(float((k - value / slope).min()), 0.0)

    def _observe(self, normals: Floats, widths: Floats, thresholds: Floats) -> None:
        assert self.game is not None
        k = np.full(len(widths), self.game.k)
        lines = np.column_stack([k, k * widths, thresholds.sum(axis=1)])
        self.lines = np.vstack([self.lines, lines])

    def _opening(self, k: float) -> Opening:
        if self.game is None or self.game.k is None:
            return Opening()
        before, last = self.game.k, self.game.opening
        points = last.points
        if k > before and points:
            # A larger tail is the old one topped up evenly from the rest of the class.
            points = [
                part + (mean - part) * ((k - before) * weight / (k * (weight - before)))
                for part, mean, weight in zip(points, self.game.means, self.weights, strict=True)
            ]
        return Opening(last.normal, points)


def usable_range(margins: SoftMargins, precision: float) -> tuple[float, float] | None:
    """The nu above the first and up to the second separate the hulls."""
    least = margins.least_k(precision)
    if least is None:
        return None
    return 2 * least / margins.total, 2 * margins.largest_k / margins.total


def solve_at_nu(margins: SoftMargins, nu: float, tol: float, advise: bool = True) -> Result:
    """The game at a given nu. Where the hulls overlap, the result says which nu would do."""
    game, verdict = margins.play(margins.k_for(nu), tol, settle=True)
    if verdict.status != Status.OVERLAPPING or not advise:
        return conclude(game, verdict)
    usable = usable_range(margins, 1e-4)
    reason = _overlap_advice(margins, usable) or verdict.reason
    return replace(conclude(game, verdict), reason=reason, usable_nu=usable)


def solve_at_automatic_nu(margins: SoftMargins, tol: float) -> Result:
    """The game a little way into the usable range, which is where classifiers do best."""
    usable = usable_range(margins, AUTOMATIC_SHARE / 4)
    if usable is None:
        result = margins.solve(margins.largest_k, tol)
        return replace(result, reason=_overlap_advice(margins, None) or result.reason)
    k = margins.k_for(usable[0] + AUTOMATIC_SHARE * (usable[1] - usable[0]))
    return replace(margins.solve(k, tol), usable_nu=usable)


def _overlap_advice(margins: SoftMargins, usable: tuple[float, float] | None) -> str | None:
    if usable is not None:
        return (
            f"the hulls overlap for nu <= {usable[0]:.4g}; "
            f"the usable range is {usable[0]:.4g} < nu <= {usable[1]:.4g}"
        )
    if margins.game is None or margins.game.upper > margins.frame.touching:
        return None
    means = margins.frame.space.norm(margins.game.means[0] - margins.game.means[1])
    cause = (
        "the classes' means coincide"
        if means <= margins.frame.touching
        else "the smaller class's mean lies within the other's hull even at the largest nu; "
        "weight the classes equally, reduce any uncertainty, or add columns"
    )
    return f"the hulls overlap, and no nu helps: {cause}"


def solve_path(margins: SoftMargins, nus: Iterable[float], tol: float) -> list[Result]:
    """The games at several nu, played from the largest, whose points lie in all other hulls."""
    ks = [margins.k_for(nu) for nu in nus]
    results, played = {}, 0
    for k in sorted(set(ks), reverse=True):
        result = margins.solve(k, tol)
        results[k] = replace(result, rounds=result.rounds - played, history=result.history[played:])
        played = result.rounds
    return [results[k] for k in ks]
