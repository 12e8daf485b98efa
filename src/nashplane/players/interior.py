"""A holder's side of the interior-point method: its rows' multipliers, along the steps it is told.

The multipliers are only a cache. A question that does not continue the last one is followed from
its start, so the answer never depends on what was asked before.
"""

import numpy as np

from nashplane.arrays import Floats
from nashplane.errors import InputError
from nashplane.geometry.multipliers import Multipliers, starting_score
from nashplane.protocol.interior import MAX_ITERATIONS, Newton, NewtonSums
from nashplane.rows.design import Design
from nashplane.rows.memory import Rows
from nashplane.sets.hull import Hull


def can_follow(hull: Hull) -> bool:
    """Whether this hull can answer `Newton` questions."""
    return isinstance(hull.rows, Rows) and not hull.uncertainty


class Follower:
    """Answers the `Newton` questions of one holder."""

    def __init__(self) -> None:
        self._last: Newton | None = None
        # How many of its directions and lengths have been followed.
        self._events = 0

    def answer(self, hull: Hull, question: Newton) -> NewtonSums:
        _check(question, hull.dimension)
        # If this answer fails halfway, the next one starts afresh.
        last, self._last = self._last, None
        with np.errstate(all="ignore"):
            if last is None or hull.rows is not self._rows or not _continues(question, last):
                self._start(hull, question)
            for event in range(self._events, len(question.directions) + len(question.lengths)):
                self._follow(question, *divmod(event, 3))
                self._events = event + 1
            answer = self._sums(question)
        self._last = question
        # A step that has left the range of floating point ends the method, but not the game.
        parts = answer.sums, answer.gap, answer.longest, answer.matrix
        is_finite = all(part is None or np.isfinite(np.sum(part)) for part in parts)
        return answer if is_finite else NewtonSums(longest=0.0)

    def _start(self, hull: Hull, question: Newton) -> None:
        self._rows = rows = hull.rows
        assert isinstance(rows, Rows)
        self._design = Design(rows, question.center, question.stretch)
        self._multipliers = Multipliers(rows.weights, question.share, question.barrier)
        self._scores = np.full(rows.count, starting_score(question.share, question.barrier))
        self._multipliers.linearize(self._scores)
        self._events = 0

    def _follow(self, question: Newton, iteration: int, stage: int) -> None:
        multipliers = self._multipliers
        if stage == 2:
            multipliers.advance(question.lengths[iteration])
            self._scores += question.lengths[iteration] * self._changes
            multipliers.linearize(self._scores)
            return
        self._changes: Floats = self._design.scores(question.directions[2 * iteration + stage])
        if stage == 0:
            self._gap, self._longest = multipliers.predict(self._changes)
        else:
            multipliers.aim(question.targets[iteration])
            self._longest = multipliers.correct(self._changes)

    def _sums(self, question: Newton) -> NewtonSums:
        own, design = self._multipliers, self._design
        if question.stage == 2:
            return NewtonSums(longest=self._longest)
        if question.stage == 1:
            return NewtonSums(design.sums(own.corrections * own.weights), self._gap, self._longest)
        factors = np.array([own.values, own.pull, own.rates]) * own.weights
        try:
            matrix = design.scatter(factors[2], question.accuracy)
        except OverflowError:
            return NewtonSums(longest=0.0)
        return NewtonSums(design.sums(factors), np.array([own.gap]), 1.0, *matrix)


def _continues(question: Newton, last: Newton) -> bool:
    steps = [(getattr(question, name), getattr(last, name)) for name in _STEPS]
    return (
        (question.share, question.barrier) == (last.share, last.barrier)
        and np.array_equal([question.center, question.stretch], [last.center, last.stretch])
        and all(np.array_equal(new[: len(old)], old) for new, old in steps)
    )


_STEPS = "directions", "targets", "lengths"


def _check(question: Newton, size: int) -> None:
    count = len(question.directions) if question.directions.ndim else 0
    shapes = {
        "center": (size,),
        "stretch": (size,),
        "directions": (count, size + 1),
        "targets": (count // 2,),
        "lengths": (question.lengths.size,),
    }
    for name, shape in shapes.items():
        array = getattr(question, name)
        if array.shape != shape or not np.isfinite(array).all():
            raise InputError(f"a Newton question's {name} must be finite and of shape {shape}")
    if not (0 <= question.stage <= 2 and len(question.lengths) <= MAX_ITERATIONS):
        raise InputError(
            f"a Newton question has two directions for each of at most {MAX_ITERATIONS} lengths"
        )
    if not (0 < question.share < 1 and 0 < question.barrier < np.inf):
        raise InputError("a Newton question needs a share between 0 and 1 and a positive barrier")
