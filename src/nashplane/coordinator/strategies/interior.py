"""A primal-dual interior-point method, split between the holders and the coordinator.

Each holder keeps its rows' multipliers, which make a point of its reduced hull. The coordinator
keeps the normal and a threshold for each class. An iteration is three rounds: the Newton system,
then Mehrotra's predictor, then his corrector. The number of iterations hardly depends on the data.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.linalg import LinAlgError

from nashplane.arrays import EPS, Floats
from nashplane.coordinator.game import Game
from nashplane.coordinator.strategies.roughness import Roughness
from nashplane.geometry.multipliers import starting_score
from nashplane.geometry.normal_equations import factor
from nashplane.geometry.normal_models import CrossPolytope, Cube, Euclidean, Free
from nashplane.protocol.game import MAX_CURVED_DIMENSION
from nashplane.protocol.interior import MAX_ITERATIONS, Newton, NewtonSums
from nashplane.spaces.lp import Lp

# A step goes this share of the way to where a multiplier or a slack would reach zero.
TO_BOUNDARY = 0.995
LARGEST_SHARE = 0.9
SIGNS = np.array([1.0, -1.0])
# Within this relative gap, play goes on from the widest slab. The slacks then start at this many
# times the gap's square root, which is how far off the normal may be.
WARM_GAP, WARM_START = 0.1, 10.0
# The first slacks: against the scores along the means' difference, and where k is free, the margin.
FIXED_START, FREE_START = 0.1, 2.0
# The least hinge loss has no unique normal. This share of the scatter keeps the steps finite.
FREE_RIDGE = 1e-9
# The method gives up if this many iterations do not cut the gap by the first factor. On very many
# rows that barely overlap its steps stay short, so where a bundle could do better, by the second.
PATIENCE, LEAST_FALL, BUNDLE_FALL = 12, 2, 8
# The bounds are asked for whenever the gap has fallen by this factor, and near the tolerance.
BETWEEN_BOUNDS, NEAR = 100, 3


class Iterate(NamedTuple):
    """A point of each reduced hull at `k`, a normal, and the method's own estimate of its gap.

    The gap is relative to `size`. For the least hinge loss it is in units of that loss, which may
    be off by `residual` more.
    """

    k: float
    points: list[Floats]
    normal: Floats
    gap: float
    size: float
    residual: float


class Guess(NamedTuple):
    """A normal, each class's threshold along it, and a gap that is relative to `size`."""

    normal: Floats
    thresholds: Floats
    gap: float
    size: float


class Schedule:
    """Says when an iterate's slab is worth a round."""

    def __init__(self, tol: float) -> None:
        self._tol, self._asked = tol, 1.0

    def is_due(self, gap: float) -> bool:
        """Takes the estimate of the relative gap. With no tolerance, any progress may be enough."""
        fall = BETWEEN_BOUNDS if 0 < self._tol < 1 / BETWEEN_BOUNDS else NEAR
        if is_due := gap < max(self._asked / fall, NEAR * self._tol):
            self._asked = gap
        return is_due


def interior_point(game: Game) -> Iterator[None]:
    """Play until floating point ends the progress."""
    guess, length = None, game.upper
    if slab := game.slab:
        thresholds = length * slab.thresholds().mean(axis=1)
        guess = Guess(length * slab.normal, thresholds, game.gap, length**2)
    for path in central_paths(game, guess):
        yield from _follow(game, path)


def central_paths(
    game: Game, guess: Guess | None, strength: float | None = None
) -> Iterator["CentralPath"]:
    """From the guess if that is near enough, and then from nothing, should that path stall."""
    is_plain = game.space.smooth and not any(each.uncertain for each in game.match.descriptions)
    if guess and guess.gap < WARM_GAP and is_plain:
        yield CentralPath(game, strength, guess=guess)
    yield CentralPath(game, strength)


def _follow(game: Game, path: "CentralPath") -> Iterator[None]:
    schedule, may_meet = Schedule(game.tol), game.space.smooth
    for found in path.iterates():
        before = game.upper, game.lower
        offer(game, found)
        if may_meet and path.is_creeping and found.gap > found.size and not game.lower:
            may_meet = False
            _meet(game)
        if found.size and not game.is_touching and schedule.is_due(found.gap / found.size):
            probe(game, found)
        # The loop would take the time spent catching up with an earlier method for a stall.
        if (game.upper, game.lower) != before:
            yield


def _meet(game: Game) -> None:
    """Look for a common point of the hulls: a linear program, whose iterates do not creep."""
    distances: list[float] = []
    for found in CentralPath(game, meets=True).iterates():
        offer(game, found)
        distances.append(game.space.norm(found.points[0] - found.points[1]))
        if game.is_touching or distances[-1] > min(distances[:-3], default=np.inf) / 2:
            return


def offer(game: Game, found: Iterate) -> None:
    """Put forward an iterate's points."""
    has_normal = not game.space.smooth and found.normal.any()
    game.offer(found.points[0], found.points[1], found.normal if has_normal else None)


def probe(game: Game, found: Iterate) -> None:
    """Ask for the slab along an iterate's normal, and for the payoffs of the game's pair."""
    game.extremes(np.array([found.normal, game.pair.normal]))
    game.remember(normal=found.normal, points=[each[None] for each in found.points], target=None)


class CentralPath:
    """The iterates toward the equilibrium of `game`.

    With a `strength`, which is C in the frame's unit, k is free and the goal is the C form. With
    an infinite one the goal is the least hinge loss, which is twice the k at which the hulls part.
    With `meets`, it is any common point of the hulls.
    """

    def __init__(
        self,
        game: Game,
        strength: float | None = None,
        meets: bool = False,
        guess: Guess | None = None,
    ) -> None:
        self._game, self._strength, size = game, strength, game.dimension
        frame, described = game.frame, game.match.descriptions
        self._weights = np.array(game.match.weights("the interior-point method"))
        self._ks = np.array([k or each.k for k, each in zip(game.ks, described, strict=True)])
        # What each class's sums are multiplied by, so that they add up to z or to w / C.
        self._factors = (self._ks.min() if strength else 1) / self._ks
        shares = np.minimum(self._ks / self._weights / (2 if strength else 1), LARGEST_SHARE)
        deviation = np.abs(frame.directions(game.match.deviation()))
        # Centring keeps the matrix well conditioned, but would fill a column that is mostly zero.
        mean = self._weights / self._weights.sum() @ [each.mean for each in game.match.moments()]
        center = np.where(np.abs(frame.directions(mean)) > 2 * deviation, mean, 0.0)
        self._center, stretch = frame.points(center), frame.directions(np.ones(size))
        barrier, self._model = self._start(deviation, shares, meets)
        steps = np.empty((0, size + 1)), np.empty(0), np.empty(0)
        self._count = 2 * self._factors @ self._weights + self._model.count
        self._normal, self._roughness = np.zeros(size), Roughness(size, barrier * self._count)
        self._thresholds = -np.array([starting_score(share, barrier) for share in shares])
        if guess:
            self._normal = guess.normal
            self._thresholds = guess.thresholds - SIGNS * (self._center @ guess.normal)
            barrier = WARM_START * max(guess.gap, EPS) ** 0.5 * guess.size / self._count
        self._questions = [
            Newton(center, sign * stretch, np.append(self._normal, threshold), barrier, *steps)
            for sign, threshold in zip(SIGNS, self._thresholds, strict=True)
        ]
        self._allow(self._roughness.first(barrier * self._count))

    @property
    def is_creeping(self) -> bool:
        """Whether the last two steps were whole, as they are where the distance tends to zero."""
        return self._questions[0].lengths[-2:].tolist() == [1, 1]

    def _start(self, deviation: Floats, shares: Floats, meets: bool) -> tuple[float, Euclidean]:
        """A barrier that makes the first slacks about as large as the last scores, and a model."""
        game, strength, size = self._game, self._strength, self._game.dimension
        least = float(min(shares.min(), 1 - shares.max()))
        if strength == np.inf or meets:
            scatter = self._factors @ self._weights * np.where(deviation > 0, deviation, 1) ** 2
            return FREE_START * least, Free(FREE_RIDGE * scatter)
        if strength and game.space.smooth:
            return FREE_START * least, Euclidean(size, strength)
        assert isinstance(game.space, Lp)
        difference = game.means[0] - game.means[1]
        normal = difference if game.space.smooth else game.hyperplane(*game.means)
        spread = float(np.linalg.norm(normal * deviation) + normal @ difference)
        barrier = (FREE_START if strength else FIXED_START) * least * (spread or 1.0)
        if game.space.smooth:
            return barrier, Euclidean(size)
        rows = sum(each.rows or 0 for each in game.match.descriptions)
        weight = float(self._factors @ self._weights) / rows
        return barrier, (Cube if game.space.p == 1 else CrossPolytope)(size, barrier, weight)

    def iterates(self) -> Iterator[Iterate]:
        """Each iterate takes one round, and the step to the next one two more."""
        gaps: list[float] = []
        fall = BUNDLE_FALL if self._game.dimension <= MAX_CURVED_DIMENSION else LEAST_FALL
        with suppress(LinAlgError):
            for _ in range(MAX_ITERATIONS):
                answers = self._ask()
                found = self._iterate(answers)
                yield found
                gaps.append(found.gap)
                if found.gap < EPS**2 * gaps[0]:  # The slacks can fall for ever, to no avail.
                    return
                if len(gaps) > PATIENCE and not found.gap * fall < max(gaps[-PATIENCE - 1 :]):
                    return
                with np.errstate(all="ignore"):
                    self._step(answers, found)

    def _ask(self) -> list[NewtonSums]:
        answers = self._game.match.exchange.round(self._questions, NewtonSums)
        if not all(each.longest > 0 for each in answers):
            raise LinAlgError("a holder's step has left the range of floating point")
        return answers

    def _iterate(self, answers: list[NewtonSums]) -> Iterate:
        totals = np.array([_sums(each)[0] for each in answers])
        masses, ks = -totals[:, -1], self._ks
        if self._strength:
            k = min((self._factors * masses).min(), ks.min())
            ks = np.where(ks == ks.min(), k, k / self._factors)
        points = []
        for seat, sign in enumerate((1, -1)):
            mass, k, weight = masses[seat], ks[seat], self._weights[seat]
            point = self._center + sign * totals[seat, :-1] / mass
            if mass < k:  # Mixing with the mean brings every row's share under the cap.
                mixed = (k - mass) / (weight - mass) * weight / k
                point += mixed * (self._game.means[seat] - point)
            points.append(point)
        self._difference = difference = self._factors @ totals[:, :-1]
        with np.errstate(all="ignore"):
            self._model.linearize(self._normal, difference)
        gap = float(self._factors @ [_gap(each)[0] for each in answers]) + self._model.gap
        residual = abs(float(difference @ self._normal)) + abs(2 - self._thresholds.sum()) * ks[0]
        space, self._k = self._game.space, float(ks.min())
        self._distance = np.float64(space.norm(difference))
        size = float(self._distance) * space.dual_norm(self._normal)
        return Iterate(self._k, points, self._normal, gap, size, residual)

    def _equation_for_k(self) -> tuple[list[float], float]:
        """Its factors of the thresholds' changes, of the extra unknown and of k, and its side."""
        width = float(self._thresholds.sum())
        if not self._strength:
            return [0, 0, 0, 1], 1.0
        if self._strength == np.inf or self._game.space.smooth:
            return [1, 1, 0, 0], 2 - width
        # The normal is a unit one, so width * |z| = 2 / C. And |z| rises with k by the width.
        slope = max(width, self._distance / self._k) ** 2 / self._distance
        return [1, 1, 0, slope], 2 / (self._strength * self._distance) - width + slope * self._k

    def _step(self, answers: list[NewtonSums], found: Iterate) -> None:
        model, factors = self._model, self._factors
        totals, pulls, rates = np.stack([_sums(each) for each in answers], 1) * factors[:, None]
        # Dividing by one class's factor spares a pass over the matrices where the two are equal.
        ratio, second = factors[1] / factors[0], answers[1]
        if ratio != 1 and second.matrix is not None:
            second = replace(second, matrix=ratio * second.matrix)
        solve, pivot = factor(answers[0] + second, model.diagonal / factors[0])
        self._roughness.review(
            self._difference, lambda side: solve(side[:, None])[:, 0] / factors[0]
        )
        border = np.column_stack([*-rates[:, :-1], model.border])
        solved = solve(border) / factors[0]
        # The small system is in both thresholds, the model's extra unknown, and k.
        corner = np.zeros((4, 4))
        corner[:3, :3] = np.diag([*-rates[:, -1], model.corner]) - border.T @ solved
        corner[:2, 3] = -1
        corner[3], last = self._equation_for_k()

        def direction(pulls: Floats, target: float | None) -> tuple[Floats, Floats]:
            side, extra = model.sides(target)
            change = solve((side + pulls[:, :-1].sum(axis=0))[:, None])[:, 0] / factors[0]
            sides = np.append((pulls + totals)[:, -1], extra) - change @ border
            others = np.linalg.solve(corner, np.append(sides, last))[:3]
            change -= solved @ others
            self._extend(directions=[np.append(change, each) for each in others[:2]])
            return change, others

        change, others = direction(pulls, None)
        answers = self._ask()
        gaps, longest = model.predict(change, others[2])
        gaps += factors @ [_gap(each) for each in answers]
        length = min(1, longest, *(each.longest for each in answers))
        share = np.clip(gaps @ length ** np.arange(3) / gaps[0], 1e-3, 1) ** 3
        target = float(share * gaps[0] / self._count)
        pulls += np.array([[target, 1] @ _sums(each) for each in answers]) * factors[:, None]
        self._extend(targets=[target, target])
        change, others = direction(pulls, target)
        longest = min(model.correct(change, others[2]), *(each.longest for each in self._ask()))
        length = min(1.0, TO_BOUNDARY * longest)
        self._extend(lengths=[length, length])
        pushed = model.sides(target)[0] + pulls[:, :-1].sum(axis=0) - border @ others
        expected = self._difference + length * model.shift(change, others[2])
        self._roughness.expect(expected, length**2 * abs(change @ pushed))
        self._allow(self._roughness.next(found.gap, found.size, pivot))
        model.advance(length)
        self._normal = self._normal + length * change
        self._thresholds += length * others[:2]

    def _allow(self, rough: dict[str, Any]) -> None:
        self._questions = [replace(each, **rough) for each in self._questions]

    def _extend(self, **steps: list[Floats] | list[float]) -> None:
        """Add an entry to a field of each class's question."""
        for name, entries in steps.items():
            if not np.isfinite(entries).all():
                raise LinAlgError("a step has left the range of floating point")
            self._questions = [
                replace(each, **{name: np.concatenate([getattr(each, name), [entry]])})  # type: ignore[arg-type]
                for each, entry in zip(self._questions, entries, strict=True)
            ]


def _sums(answer: NewtonSums) -> Floats:
    assert answer.sums is not None
    return answer.sums


def _gap(answer: NewtonSums) -> Floats:
    assert answer.gap is not None
    return answer.gap
