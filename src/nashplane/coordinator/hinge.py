"""The C form: minimise |w|^2 / 2 + C * (sum of hinge losses), through the game.

The dual maximises 2 C k - (C k distance(k))^2 / 2 over k, so a pair of points at any k bounds the
objective from below. A normal with its k-th scores is a classifier whose hinge loss is known
exactly, and a mixture of two such bounds it from above. The best mixture also says which k to play
next. Objectives here are divided by C, and lengths are in the frame's unit.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from nashplane.arrays import Floats
from nashplane.coordinator.game import Game
from nashplane.coordinator.loop import HIDDEN, Strategy, conclude
from nashplane.coordinator.margins import SoftMargins
from nashplane.coordinator.result import Result, Status, Verdict, stalled
from nashplane.coordinator.strategies.choice import Handover, is_narrow
from nashplane.coordinator.strategies.fan import Fan
from nashplane.coordinator.strategies.interior import WARM_GAP, Guess, Iterate, Schedule

MAX_GAMES = 60
# A game goes on until its own gap is this small a part of the objective's.
OWN_SHARE = 0.1
# A hinge loss is k times a difference of scores. Its rounding is added to it where that could
# exceed this share of the objective, as it can with very heavy rows.
OBJECTIVE_ERROR = 1e-9
# The objective is a sum, and its bounds cannot be relied on to come nearer than this share.
CLOSEST = 1e-13


@dataclass(frozen=True)
class _Model:
    """A classifier, with upper bounds on its normal's length and on its hinge loss."""

    normal: Floats
    intercept: float
    length: float
    hinge: float


class _Bounds:
    """The best classifier and the best pair of points so far."""

    def __init__(self, margins: SoftMargins, C: float, tol: float) -> None:
        self.strength, self._margins, self._tol = C * margins.frame.unit**2, margins, tol
        majority = float(np.sign(margins.weights[0] - margins.weights[1]))
        self.model = _Model(np.zeros(margins.frame.dimension), majority, 0, 2 * margins.largest_k)
        self._models, self.dual, self.game = [self.model], -np.inf, margins.game

    @property
    def primal(self) -> float:
        return self.model.length**2 / (2 * self.strength) + self.model.hinge

    @property
    def next_k(self) -> float:
        k = (self.model.hinge + self.model.length**2 / self.strength) / 2
        return min(k, self._margins.largest_k)

    @property
    def gap(self) -> float:
        """Relative to the normal's own term."""
        return min((self.primal - self.dual) * self.strength / (self.model.length**2 or 1e-300), 1)

    def guess(self) -> Guess:
        """The best classifier, as a start for the interior-point method."""
        model = self.model
        thresholds = 1 + np.array([-model.intercept, model.intercept])
        return Guess(model.normal, thresholds, self.gap, model.length**2 / self.strength)

    def is_tight(self) -> bool:
        """The gap is measured against the normal's own term, which may be the smaller by far."""
        scale = min(self.model.length**2 / self.strength, self.primal)
        return self.primal - self.dual <= max(self._tol * scale, CLOSEST * self.primal)

    def dual_at(self, k: float, distance: float) -> float:
        """The lower bound from two points of the hulls at k that are this far apart."""
        return 2 * k - self.strength * (k * distance) ** 2 / 2

    def has_told_enough(self, game: Game) -> bool:
        """Take the game's pair into account, and say whether playing on at this k would help."""
        dual = self.dual_at(game.k, game.upper)
        if dual >= self.dual:
            self.dual, self.game = dual, game
        own = self.strength * game.k**2 * (game.upper**2 - game.lower**2) / 2
        return self.is_tight() or own <= OWN_SHARE * (self.primal - self.dual)

    def observe(self, k: float, normals: Floats, widths: Floats, thresholds: Floats) -> None:
        """Take in the classifiers of one fan."""
        frame = self._margins.frame
        errors = zip(np.abs(normals) @ frame.score_error, frame.noise(normals), strict=True)
        for normal, width, scores, (error, noise) in zip(
            normals, widths, thresholds, errors, strict=True
        ):
            for own, other in set(zip(*scores, strict=True)):
                if own + other > error + noise:
                    length, longest = 2 / (own + other), 2 / (own + other - error)
                    least = min(width * longest, 2 * width / (own + other + error))
                    hinge, doubt = max(k * (2 - least), 0.0), k * longest * noise
                    if doubt > OBJECTIVE_ERROR * (hinge + longest**2 / (2 * self.strength)):
                        hinge += doubt
                    self._models.append(_Model(length * normal, 1 - length * own, longest, hinge))
        self._mix()

    def _mix(self) -> None:
        """Keep the lower convex hull of (length, hinge), and find the best point on it."""
        hull: list[_Model] = []
        for model in sorted(self._models, key=lambda each: (each.length, each.hinge)):
            if hull and model.hinge >= hull[-1].hinge:
                continue
            while len(hull) > 1 and _fall(hull[-2], hull[-1]) <= _fall(hull[-1], model):
                hull.pop()
            hull.append(model)
        self._models, self.model = hull, hull[-1]
        for short, long in pairwise(hull):
            length = self.strength * _fall(short, long)
            if length < long.length:
                share = max(length - short.length, 0) / (long.length - short.length)
                mixed = (
                    (1 - share) * a + share * b
                    for a, b in zip(vars(short).values(), vars(long).values(), strict=True)
                )
                self.model = _Model(*mixed)
                return


def _fall(short: _Model, long: _Model) -> float:
    return (short.hinge - long.hinge) / (long.length - short.length)


def _follow_path(margins: SoftMargins, bounds: _Bounds, tol: float) -> None:
    """Tighten the bounds along the interior-point method's path, on which k is an unknown too."""
    schedule = Schedule(tol)

    def is_enough(found: Iterate) -> bool:
        if not (found.size and schedule.is_due(found.gap / found.size)):
            return False
        game = margins.visit(found, tol, bounds.observe)
        bounds.has_told_enough(game)
        return bounds.is_tight() and (bounds.game.certifies(bounds.game.pair) or not game.lower)

    margins.follow_path(bounds.strength, is_enough, bounds.guess())


def _play_games(
    margins: SoftMargins,
    bounds: _Bounds,
    strategy: Strategy | None = None,
    gives_up: Callable[[float], bool] = lambda _: False,
) -> None:
    """Tighten the bounds by games, each at the k that the best classifier so far points to."""

    def is_enough(game: Game) -> bool:
        return (bool(game.slab) and bounds.has_told_enough(game)) or gives_up(bounds.gap)

    k = margins.game.k
    for _ in range(MAX_GAMES):
        gap = bounds.primal - bounds.dual
        game, _ = margins.play(k, 0, False, bounds.observe, is_enough, strategy)
        bounds.has_told_enough(game)
        stuck = bounds.next_k == k and bounds.primal - bounds.dual >= gap
        if bounds.is_tight() or stuck or margins.match.exchange.is_spent or gives_up(bounds.gap):
            return
        k = bounds.next_k


def _search(margins: SoftMargins, bounds: _Bounds, tol: float) -> None:
    """Except on narrow rows, all games share one allowance before the interior-point method."""
    fan, game = margins.strategy, margins.game
    if isinstance(fan, Fan) and fan.may_go_inside(game) and 0 < bounds.strength < np.inf:
        opening = replace(fan, interior=False)
        if fan.searches_inside(game, is_fine=True):
            _follow_path(margins, bounds, tol)
            if bounds.gap > WARM_GAP:  # It gave up early, and would in each game too.
                _play_games(margins, bounds, opening)
        elif not is_narrow(game):
            _play_games(margins, bounds, opening, Handover(game, tol).is_due)
            if not bounds.is_tight():
                _follow_path(margins, bounds, tol)
    _play_games(margins, bounds)


def solve_at_c(margins: SoftMargins, C: float, tol: float) -> Result:
    """The soft-margin SVM for this C, and the game at the cap that Theorem 5 pairs with it."""
    bounds, exchange = _Bounds(margins, C, tol), margins.match.exchange
    _search(margins, bounds, tol)
    game, verdict = margins.play(bounds.game, tol, True, bounds.observe)
    bounds.has_told_enough(game)
    model, frame = bounds.model, margins.frame
    dual = bounds.dual_at(bounds.game.k, frame.with_constants(bounds.game.upper))
    enough = (1 - max(tol, CLOSEST)) * bounds.primal
    if dual >= enough and (model.length or game.lower > 0):
        # The hulls at this k may be too near for their distance to be certified as well.
        verdict = Verdict(Status.SEPARATED, "the bounds on the objective agree to the tolerance")
    elif dual >= enough and verdict.status == Status.OVERLAPPING:
        verdict = Verdict(verdict.status, "the best normal is zero: the larger class always wins")
    elif dual < enough <= bounds.dual:
        verdict = exchange.halt or HIDDEN
    elif verdict.status != Status.UNDECIDED:
        verdict = exchange.halt or stalled("the bounds on the C form's objective did not meet")
    objective = (C * min(max(dual, 0), bounds.primal), C * bounds.primal)
    coef = frame.original_normals(model.normal) / frame.unit
    origin = frame.original_points(np.zeros(frame.dimension))
    intercept = _middle_intercept(margins, game, model) - float(coef @ origin)
    return conclude(
        game, verdict, margin="C", C=C, objective=objective, coef=coef, intercept=intercept
    )


def _middle_intercept(margins: SoftMargins, game: Game, model: _Model) -> float:
    """Where no row lies on a margin, the hinge is flat over an interval: take its middle."""
    k = min(float(round(game.k)), margins.largest_k, key=lambda each: abs(each - game.k))
    k = min(k, margins.largest_k)
    if not model.length or not k or abs(k - game.k) > 1e-2:
        return model.intercept
    probe = Game(margins.frame, 0.0, (k, k))
    with margins.match.exchange.playing(game.record):
        probe.extremes(model.normal[None])
        probe.refine()
    if probe.slab is None:
        return model.intercept
    length = game.space.dual_norm(model.normal)
    first, second = (
        length * thresholds + [0, np.inf if k >= weight * (1 - 1e-12) else 0]
        for thresholds, weight in zip(probe.slab.thresholds(), margins.weights, strict=True)
    )
    low, high = max(1 - first[1], second[0] - 1), min(1 - first[0], second[1] - 1)
    return float(low + high) / 2 if low <= high else model.intercept
