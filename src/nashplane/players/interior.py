"""A holder's side of the interior-point method: its rows' multipliers, along the steps it is told.

The multipliers are only a cache. A question that does not continue the last one is followed from
its start, so the answer never depends on what was asked before.
"""

import weakref
from functools import partial

import numpy as np

from nashplane.arrays import Floats
from nashplane.errors import InputError
from nashplane.features.streaming import StreamedRows
from nashplane.geometry.multipliers import Multipliers
from nashplane.players.moves import MovedDesign, Moves
from nashplane.protocol.interior import MAX_ITERATIONS, Newton, NewtonSums
from nashplane.rows.design import Design
from nashplane.rows.memory import Rows
from nashplane.rows.pool import Pool
from nashplane.rows.sharded import ShardedStore
from nashplane.rows.store import RowStore
from nashplane.sets.hull import Hull


def can_follow(hull: Hull) -> bool:
    """Whether this hull can answer `Newton` questions."""
    is_known = isinstance(hull.rows, Rows | StreamedRows | ShardedStore)
    return is_known and (not hull.uncertainty or bool(hull.uncertainty.ball))


class Follower:
    """Answers the `Newton` questions of one holder."""

    def __init__(self) -> None:
        self._last: Newton | None = None
        # How many of its directions and lengths have been followed.
        self._events = 0

    def answer(self, hull: Hull, question: Newton) -> NewtonSums:
        _check(question, hull.dimension)
        own = hull.uncertainty
        moves = Moves(*own.ball, own.sizes) if own and own.ball else None
        if isinstance(hull.rows, ShardedStore):
            return hull.rows.add_up(partial(_follow_on_shard, moves, question))
        return self.follow(hull.rows, moves, question)

    def follow(self, rows: RowStore, moves: Moves | None, question: Newton) -> NewtonSums:
        """The answer for rows in this process."""
        # If this answer fails halfway, the next one starts afresh.
        last, self._last = self._last, None
        with np.errstate(all="ignore"):
            if last is None or rows is not self._rows or not _continues(question, last):
                self._start(rows, moves, question)
            for event in range(self._events, len(question.directions) + len(question.lengths)):
                (self._predict, self._correct, self._advance)[event % 3](question, event // 3)
                self._events = event + 1
            answer = self._sums(question)
        self._last = question
        # A step that has left the range of floating point ends the method, but not the game.
        parts = answer.sums, answer.gap, answer.longest, answer.matrix
        is_finite = all(part is None or np.isfinite(np.sum(part)) for part in parts)
        return answer if is_finite else NewtonSums(longest=0.0)

    def _start(self, rows: RowStore, moves: Moves | None, question: Newton) -> None:
        self._rows = rows
        self._moves: MovedDesign | None = None
        if isinstance(rows, StreamedRows):
            self._design = rows.design(question.center, question.stretch)
        else:
            assert isinstance(rows, Rows)
            self._moves = moves and MovedDesign(rows, moves, question)
            self._design = self._moves or Design(rows, question.center, question.stretch)
        self._plane, self._events = question.plane.copy(), 0
        self._scores = self._design.scores(self._plane)
        self._multipliers = Multipliers(rows.weights, self._scores, question.barrier)
        self._pool = None if self._moves or not self._design.is_dense else Pool(self._design)
        self._linearize()

    def _linearize(self) -> None:
        own = self._multipliers
        own.linearize(self._scores)
        if self._moves:
            self._moves.linearize(own.values * own.weights, self._plane[:-1])

    def _predict(self, question: Newton, iteration: int) -> None:
        direction = question.directions[2 * iteration]
        self._gap, self._longest = self._multipliers.predict(self._design.scores(direction))
        if self._moves:
            gap, longest = self._moves.predict(direction[:-1])
            self._gap, self._longest = self._gap + gap, min(self._longest, longest)

    def _correct(self, question: Newton, iteration: int) -> None:
        direction, target = question.directions[2 * iteration + 1], question.targets[iteration]
        self._changes = self._design.scores(direction)
        self._multipliers.aim(target)
        self._longest = self._multipliers.correct(self._changes)
        if self._moves:
            self._longest = min(self._longest, self._moves.correct(direction[:-1], target))

    def _advance(self, question: Newton, iteration: int) -> None:
        length = question.lengths[iteration]
        self._multipliers.advance(length)
        self._plane += length * question.directions[2 * iteration + 1]
        self._scores += length * self._changes
        if self._moves:
            self._moves.advance(length)
            self._scores = self._moves.scores(self._plane)
        self._linearize()

    def _sums(self, question: Newton) -> NewtonSums:
        own, design, moves = self._multipliers, self._design, self._moves
        if question.stage == 2:
            return NewtonSums(longest=self._longest)
        if question.stage == 1:
            sums = design.sums(own.corrections * own.weights)
            sums[:, :-1] += moves.corrections if moves else 0
            return NewtonSums(sums, self._gap, self._longest)
        factors = np.array([own.values, own.pull, own.rates]) * own.weights
        try:
            matrix = self._matrix(factors[2], question)
        except OverflowError:
            return NewtonSums(longest=0.0)
        sums = design.sums(factors)
        sums[1, :-1] += moves.pull if moves else 0
        gap = own.gap + (moves.model.gap if moves else 0)
        return NewtonSums(sums, np.array([gap]), 1.0, *matrix)

    def _matrix(self, rates: Floats, question: Newton) -> tuple[Floats, Floats | None]:
        if self._pool and question.pooling:
            return self._pool.scatter(rates, self._scores, self._plane[:-1], question), None
        return self._design.scatter(rates, question.accuracy)


_ON_SHARDS = weakref.WeakKeyDictionary[RowStore, Follower]()


def _follow_on_shard(moves: Moves | None, question: Newton, rows: RowStore) -> NewtonSums:
    """Each shard keeps its own multipliers, for as long as it keeps its rows."""
    return _ON_SHARDS.setdefault(rows, Follower()).follow(weakref.proxy(rows), moves, question)


def _continues(question: Newton, last: Newton) -> bool:
    arrays = [(getattr(question, name), getattr(last, name)) for name in _shapes(question, 0)]
    return question.barrier == last.barrier and all(
        new is old or np.array_equal(new[: len(old)], old) for new, old in arrays
    )


def _shapes(question: Newton, size: int) -> dict[str, tuple[int, ...]]:
    count = len(question.directions) if question.directions.ndim else 0
    return {
        "center": (size,),
        "stretch": (size,),
        "plane": (size + 1,),
        "directions": (count, size + 1),
        "targets": (count // 2,),
        "lengths": (question.lengths.size,),
    }


def _check(question: Newton, size: int) -> None:
    for name, shape in _shapes(question, size).items():
        array = getattr(question, name)
        if array.shape != shape or not np.isfinite(array).all():
            raise InputError(f"a Newton question's {name} must be finite and of shape {shape}")
    if not (0 <= question.stage <= 2 and len(question.lengths) <= MAX_ITERATIONS):
        raise InputError(
            f"a Newton question has two directions for each of at most {MAX_ITERATIONS} lengths"
        )
    if not 0 < question.barrier < np.inf:
        raise InputError("a Newton question needs a positive barrier")
