"""Where descents on the ramp loss start, and which of their ends is kept.

The problem is not convex, and no single start is safe. From zero, wrong labels do little harm but
a narrow margin is missed; from the game's hyperplane it is the other way round. So both are tried.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from nashplane.arrays import Floats, finite_array
from nashplane.coordinator.game import Game
from nashplane.coordinator.loop import run
from nashplane.coordinator.ramp.descent import Descent
from nashplane.coordinator.ramp.objective import Objective, Smoothing, Visit
from nashplane.coordinator.result import Start
from nashplane.coordinator.strategies.fan import Fan
from nashplane.errors import InputError

# The deviation of the scores after the first step from zero, and at a random start.
FIRST_STEP = 2.5
# Each stage of a continuation divides the smoothing by this.
SHRINK = 5.0
MAX_STAGES = 8
# The tolerance for a game whose hyperplane only has to lie in the right basin.
ROUGH = 0.03
# The hinge start's smoothing and tolerance, and the factors by the best of which it is stretched.
HINGE_SIGMA, HINGE_TOLERANCE, STRETCHES = 0.4, 0.003, (1, 2, 4, 8)
# Points that differ by less than this share lie in one basin.
SAME_BASIN = 0.02
# To get ahead, the hinge start has as many rounds as the first start took, and at least these.
TRIAL_ROUNDS = 24
# A Hessian of fewer multiplications takes no longer than a few rounds.
CHEAP_HESSIAN = 2.5e5


class _Candidate(NamedTuple):
    """Where a descent starts, and whether that is already known to be the answer."""

    name: str
    point: Floats
    is_optimal: bool = False


class Search:
    """Descents from several starts. `best` is the end with the least unsmoothed objective."""

    def __init__(
        self,
        objective: Objective,
        smoothing: Smoothing,
        solver: str,
        tol: float,
        max_iter: int,
        tries_game: bool,
    ) -> None:
        self.objective, self.smoothing = objective, smoothing
        self._solver, self._tol, self._max_iter = solver, tol, max_iter
        self._exchange, self._tries_game = objective.match.exchange, tries_game
        self.starts: list[Start] = []
        self.best: Visit | None = None
        self.converged = False
        # The round before the present start, and where each earlier start's first stage ended.
        self._since = self._exchange.rounds
        self._basins: list[Visit] = []

    def explore(
        self, start: str | ArrayLike, restarts: int, seed: Any, resumed: Floats | None = None
    ) -> None:
        """Try the starts in turn, until they or the run's rounds come to an end.

        `resumed` is where a checkpoint had got to, and comes first.
        """
        candidates = self._candidates(start, restarts, seed)
        if resumed is not None and len(resumed) > self.objective.match.dimension:
            candidates = chain([_Candidate("resumed", self._given(resumed))], candidates)
        with self._exchange.playing():
            for candidate in candidates:
                with self._exchange.playing(self.objective.record):
                    self._descend(candidate)
                if self._exchange.halt or candidate.is_optimal:
                    break
            with self._exchange.playing(self.objective.record):
                self._polish()
        self.converged = self.converged and not self._exchange.halt

    def is_constant(self, visit: Visit) -> bool:
        """Whether the ramp loss is no less than that of always predicting the larger class."""
        loss = self.objective.loss(visit)
        return self.smoothing.loss == "ramp" and loss >= self.objective.shares.min() * (1 - 1e-6)

    def _candidates(self, start: str | ArrayLike, restarts: int, seed: Any) -> Iterator[_Candidate]:
        zero = np.zeros(self.objective.frame.dimension + 1)
        basis = self.objective.whitening(self.objective.size_near(zero))
        if not isinstance(start, str):
            yield _Candidate("given", self._given(start))
        elif start != "game" or self.smoothing.loss == "hinge":
            yield _Candidate("zero", self._first_step(basis))
        if isinstance(start, str) and start != "zero" and self.smoothing.loss != "hinge":
            separating = self._separating() if self._tries_game or start == "game" else None
            if separating:
                yield separating
            if start == "auto" or separating is None:
                yield _Candidate("hinge", self._hinge(basis))
        random = np.random.default_rng(seed)
        for _ in range(restarts):
            step = random.standard_normal(len(zero))
            yield _Candidate("random", basis @ (step * FIRST_STEP / np.linalg.norm(step)))

    def _first_step(self, basis: Any) -> Floats:
        """The whitened gradient step from zero, with the classes weighed equally.

        It needs only their means. With their true weights the intercept would run off toward the
        larger class, where the loss is flat.
        """
        frame = self.objective.frame
        first, second = (each.mean for each in self.objective.match.moments())
        step = basis.T @ np.append(frame.directions(first - second), 0)
        normal = (basis @ step)[:-1] * FIRST_STEP / (np.linalg.norm(step) or 1)
        return np.append(normal, -normal @ frame.directions(first / 2 + second / 2))

    def _separating(self) -> _Candidate | None:
        """The hard-margin hyperplane, unless its penalty alone is far above the best objective."""
        objective, match, power = self.objective, self.objective.match, self.objective.power
        beat = objective.shares.min() if self.best is None else self.best.exact
        least = (objective.strength / (power * beat + 1e-300)) ** (1 / power)
        lightest = min(each.hard_k or min(each.k or 1, 1) for each in match.descriptions)
        game = Game(objective.frame, self._tol / 100 if power == 1 else ROUGH, (lightest, lightest))
        last = self._exchange.rounds + self._max_iter // 4
        run(game, Fan(), False, lambda _: game.upper <= least or self._exchange.rounds >= last)
        if game.slab is None or not game.lower > 0 or game.upper <= least:
            return None
        # Theorem 2.4: if the radius cannot pay for moving one whole row, this is the answer.
        is_optimal = (
            power == 1
            and game.upper <= game.lower * (1 + self._tol)
            and objective.penalty(2 / game.lower) < lightest / objective.weight
        )
        normal, (first, second) = game.slab.normal, game.slab.thresholds()[:, 0]
        origin = objective.frame.points(np.zeros(match.dimension))
        point = np.append(normal, origin @ normal + (second - first) / 2) * 2 / game.slab.width
        return _Candidate("game", point, is_optimal)

    def _hinge(self, basis: Any) -> Floats:
        """A rough soft-margin hyperplane, at the length that suits the ramp.

        Wrong labels shorten it, and from a short one the ramp slides toward the larger class.
        """
        objective, first = self.objective, self._stages()[0]
        smoothing = replace(first, loss="hinge", sigma=max(first.sigma, HINGE_SIGMA))
        descent = Descent(objective, smoothing, self._solver, self._first_step(basis), basis)
        descent.run(HINGE_TOLERANCE, self._max_iter // 10)
        points = [stretch * descent.best.point for stretch in STRETCHES]
        visits = [objective.visit(each, first, objective.size_near(each), False) for each in points]
        return min(visits, key=lambda visit: visit.value).point

    def _given(self, start: ArrayLike) -> Floats:
        frame, size = self.objective.frame, self.objective.match.dimension
        given = finite_array(start, "the start", 1)
        if len(given) != size + 1:
            raise InputError(f"a start has {size + 1} entries: the coefficients and the intercept")
        normal = frame.normal(given[:-1] * frame.unit)
        return np.append(normal, given[-1] + given[:-1] @ frame.constants[0])

    def _stages(self) -> list[Smoothing]:
        """(32) is approached by ever less smoothing. In (36) only a kinked norm's shrinks."""
        first = self.smoothing
        if self.objective.power == 2 and self.objective.frame.space.smooth:
            return [first]
        shrink = SHRINK if self.objective.power == 1 else 1.0
        return [
            Smoothing(first.loss, first.sigma / shrink**stage, 0.05 / SHRINK**stage)
            for stage in range(MAX_STAGES)
        ]

    def _descend(self, start: _Candidate) -> None:
        """Descend from one start, and keep what it has reached even if the run halts."""
        descents: list[Descent] = []
        converged, is_exact = False, self.objective.power == 1
        try:
            converged = self._follow(start, descents)
        finally:
            if descents:
                ends = [each.best_exact for each in descents] if is_exact else [descents[-1].best]
                end = min(ends, key=lambda visit: visit.exact)
                self.starts.append(
                    Start(start.name, self._exchange.rounds - self._since, end.exact)
                )
                self._since = self._exchange.rounds
                # Any point may compete in (32), but only a minimiser solves (36).
                may_compete = is_exact or not descents[-1].abandoned
                if may_compete and self._rank(end) < self._rank(self.best):
                    self.best, self.converged = end, converged

    def _follow(self, start: _Candidate, descents: list[Descent]) -> bool:
        """Descend through the stages. False if the start's rounds ran out first."""
        objective, stages, point, previous = self.objective, self._stages(), start.point, np.inf
        deadline = np.inf
        if start.name == "hinge" and self.starts:
            deadline = max(
                self._since + TRIAL_ROUNDS, self._exchange.rounds + self.starts[0].rounds
            )
        hopeless: Callable[[Visit], bool] | None = partial(self._is_hopeless, deadline)
        tol = self._tol if len(stages) == 1 else 10 * self._tol
        for smoothing in stages:
            basis = objective.whitening(objective.size_near(point))
            descent = Descent(objective, smoothing, self._solver, point, basis, hopeless)
            descents.append(descent)
            if start.is_optimal:
                break
            left = self._max_iter - (self._exchange.rounds - self._since)
            if not descent.run_with_restarts(tol, left):
                return False
            if descent.abandoned or abs(descent.best.exact - previous) <= tol * descent.best.exact:
                break
            if hopeless:
                self._basins.append(descent.best)
            point, previous, hopeless = descent.best.point, descent.best.exact, None
        return True

    def _is_hopeless(self, deadline: float, visit: Visit) -> bool:
        """Whether a first stage has entered a known basin, or is still behind at its deadline."""
        for basin in self._basins:
            step, lead = visit.point - basin.point, visit.value - basin.value
            is_behind = not self.is_constant(basin) and (lead >= 0 or self.is_constant(visit))
            if is_behind and self._exchange.rounds >= deadline:
                return True
            if (
                0 <= lead <= SAME_BASIN**2 * basin.value
                and self.objective.norm(step) <= SAME_BASIN * self.objective.norm(basin.point)
                and abs(step[-1] + step[:-1] @ self.objective.mean) <= SAME_BASIN
            ):
                return True
        return False

    def _polish(self) -> None:
        """One Newton step, where it is cheap, makes the answer the same from any way there."""
        objective, best = self.objective, self.best
        if best is None or len(self._stages()) > 1 or not self.converged or self.is_constant(best):
            return
        if objective.weight * len(best.point) ** 2 > CHEAP_HESSIAN:
            return
        size = objective.size_near(best.point)
        basis = objective.whitening(size)
        here = objective.visit(best.point, self.smoothing, size, True)
        step = np.linalg.lstsq(basis.T @ here.hessian @ basis, basis.T @ here.gradient)[0]
        there = objective.visit(here.point - basis @ step, self.smoothing, size, False)
        if there.value <= here.value * (1 + 1e-13):
            self.best = there

    def _rank(self, end: Visit | None) -> tuple[float, float]:
        """A constant can have the least objective (33) and still be useless, so it ranks last."""
        return (np.inf, np.inf) if end is None else (self.is_constant(end), end.exact)
