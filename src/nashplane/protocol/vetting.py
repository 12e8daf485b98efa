"""Checking a player's answers before they can reach a certificate.

This finds faults, not fraud: a player that lies consistently is playing with another set.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, is_dataclass

import numpy as np

from nashplane.accounting import SHARE_ROUNDING
from nashplane.arrays import Floats
from nashplane.errors import FalseAnswerError
from nashplane.protocol import Answer, Batch, Pending, Player, Replies, Request
from nashplane.protocol.consistency import EXTENT_SLACK, ConsistencyCheck, FlawError
from nashplane.protocol.features import ColumnCounts, ColumnHistogram
from nashplane.protocol.game import (
    Describe,
    Description,
    Extreme,
    Extremes,
    Project,
    Projection,
    is_same_origin,
)
from nashplane.protocol.interior import Newton, NewtonSums
from nashplane.protocol.private import Release, Released, Reserve, Reserved
from nashplane.protocol.scores import Histogram, Loss, LossValue, ScoreCounts
from nashplane.protocol.tally import Bins, Tally
from nashplane.protocol.view import RowView, is_same

# An honest private holder's noise passes this once in 10^23 answers.
NOISE_DEVIATIONS = 10


class VettedPlayer:
    """A player whose malformed or contradictory answers raise `FalseAnswerError`.

    The more `sites` a run has, the fewer of each one's answers are remembered.
    """

    def __init__(self, player: Player, sites: int = 2) -> None:
        self._player = player
        self._classes: defaultdict[str, _ClassCheck] = defaultdict(lambda: _ClassCheck(sites))

    @property
    def name(self) -> str:
        return self._player.name

    @name.setter
    def name(self, name: str) -> None:
        self._player.name = name

    def ask(self, request: Request) -> Pending:
        return _Vetted(self, request, self._player.ask(request))

    def close(self) -> None:
        self._player.close()

    def vet(self, request: Request, answer: Answer) -> Answer:
        """Check an answer against its question and earlier answers, and remember it."""
        try:
            with np.errstate(all="ignore"):
                self._check(request, answer)
        except FlawError as flaw:
            raise FalseAnswerError(self.name, str(flaw)) from None
        return answer

    def _check(self, request: Request, answer: Answer) -> None:
        if isinstance(batch := request.question, Batch) and isinstance(answer, Replies):
            if len(answer.replies) != len(batch.requests):
                raise FlawError(f"sent {len(answer.replies)} answers, not {len(batch.requests)}")
            for part, reply in zip(batch.requests, answer.replies, strict=True):
                self._classes[part.label].check(part, reply.answer)
            return
        self._classes[request.label].check(request, answer)
        if isinstance(answer, Description):
            labels = {each.label for each in answer.classes}
            if "" in labels or len(labels) < len(answer.classes):
                raise FlawError("lists a class twice, or one without a label")
            for each in answer.classes:
                if each.description.columns != answer.columns:
                    raise FlawError(f"describes its class {each.label!r} in other columns")
                self._classes[each.label].check(request, each.description)


class _ClassCheck:
    """What one class has said so far."""

    def __init__(self, sites: int) -> None:
        self._sites = sites
        self._described: Description | None = None
        self._columns: tuple[str, ...] = ()
        self._view: RowView | None = None
        self._consistency: ConsistencyCheck | None = None

    def check(self, request: Request, answer: Answer) -> None:
        if request.columns != self._columns:
            self._columns, self._consistency = request.columns, None
        if not is_same(request.view, self._view):
            self._described = self._consistency = None
        self._view = request.view
        _check_finite(answer)
        # An answer of another type than the question calls for is left to the exchange.
        match request.question, answer:
            case Extreme() as question, Extremes() as extremes:
                self._extremes(question.normals, question.k, extremes)
            case Tally() as question, Bins() as bins:
                self._bins(question, bins)
            case Project() as question, Projection() as projection:
                self._projection(question, projection)
            case Newton() as question, NewtonSums() as sums if sums.longest:
                self._newton(question, sums)
            case Describe(), Description() as description:
                if not (
                    description.origin is None or is_same_origin(description.origin, request.origin)
                ):
                    raise FlawError("confirms another origin than it was given")
                self._description(description)
            case Loss() as question, LossValue() as loss:
                size = len(question.normal) + 1
                _check_shapes(loss, gradient=(size,), curvature=(size, size))
                if question.curvature and loss.curvature is None:
                    raise FlawError("left out the Hessian that it was asked for")
            case Histogram() as question, ScoreCounts() as counts:
                self._counts(len(question.edges) + 1, counts)
                if question.sums and counts.sums is None:
                    raise FlawError("left out the sums that it was asked for")
            case ColumnHistogram() as question, ColumnCounts(counts=rows):
                _check_shapes(answer, counts=(len(question.columns), question.edges.shape[1] + 1))
                for each in rows:
                    self._counts(len(each), ScoreCounts(each))
            case Release() as question, Released() as released:
                _check_shapes(released, values=(question.size,))
            case Reserve(), Reserved(spent=spent) if not 0 <= spent <= 1 + 2 * SHARE_ROUNDING:
                raise FlawError("says that this run has spent an impossible share of its budget")

    def _description(self, new: Description) -> None:
        old, self._described = self._described, new
        if old and _size_of(old) != _size_of(new):
            raise FlawError("contradicts its earlier description of its class")
        if self._view and new.rows == 0:
            return
        if any(
            not (n is None or n > 0)
            for n in (new.dimension, new.rows, new.weight, new.k, new.hard_k)
        ):
            raise FlawError("describes a set whose dimension, size or cap is not positive")
        if new.columns and new.dimension not in (None, len(new.columns)):
            raise FlawError(f"names {len(new.columns)} columns in dimension {new.dimension}")
        features = self._view and self._view.features
        if features and new.dimension != features.n_features:
            raise FlawError("describes other features than it was asked for")
        if self._columns and new.columns != self._columns and not features:
            raise FlawError("describes other columns than it was asked for")
        vector = (new.dimension or 0,)
        if new.gaps is not None:
            inputs = (features.dimension,) if features else vector
            _check_shapes(new.gaps, weights=inputs, sums=inputs)
            most = (1 + EXTENT_SLACK) * (new.weight or 0)
            if not ((new.gaps.weights >= 0) & (new.gaps.weights <= most)).all():
                raise FlawError("counts more gaps than rows, or fewer than none")
        if new.policy is not None:
            _check_shapes(new.policy, low=vector, high=vector)
        if new.moments is not None:
            shapes = dict.fromkeys(("mean", "low", "high", "deviation"), vector)
            _check_shapes(new.moments, **shapes, correlation=vector * 2)
            is_same = (
                old and old.dimension == new.dimension and is_same_origin(old.origin, new.origin)
            )
            if self._consistency is None or not is_same:
                mixes = new.uncertain or not new.rows
                self._consistency = ConsistencyCheck(new.moments, mixes, self._sites)
            self._consistency.add_point(new.moments.mean, math.inf)

    def _k(self, asked: float | None) -> float:
        return asked or (self._described and self._described.k) or 1.0

    def _extremes(self, normals: Floats, k: float | None, answer: Extremes) -> None:
        count, size = normals.shape
        _check_shapes(answer, points=(count, size), thresholds=(count, 2), curvature=(size, size))
        if self._consistency is not None and self._consistency.dimension == size:
            self._consistency.add_extremes(normals, answer, self._k(k))

    def _projection(self, question: Project, answer: Projection) -> None:
        _check_shapes(answer, point=question.target.shape)
        if question.normals is not None:
            if answer.extremes is None:
                raise FlawError("left out the extreme points that it was asked for")
            self._extremes(question.normals, question.k, answer.extremes)
        if self._consistency is not None and self._consistency.dimension == len(answer.point):
            self._consistency.allow_rounding_of(question.target, question.space.name != "Lp")
            self._consistency.add_point(answer.point, self._k(question.k))

    def _newton(self, question: Newton, answer: NewtonSums) -> None:
        size, stage = len(question.center), question.stage
        sent = [each is not None for each in (answer.sums, answer.gap, answer.matrix)]
        if answer.longest < 0 or sent != [stage < 2, stage < 2, stage == 0]:
            raise FlawError(f"sent other sums than stage {stage} of a Newton step calls for")
        _check_shapes(answer, sums=(3 - stage, size + 1), gap=(1 + 2 * stage,))
        if answer.sums is None or answer.matrix is None:
            return
        count = size * (size + 1) // 2 if answer.positions is None else answer.positions.size
        _check_shapes(answer, matrix=(count,), positions=(count,))
        if answer.positions is not None:
            rows, columns = np.divmod(answer.positions, size)
            if not ((rows >= 0) & (rows <= columns) & (columns % 1 == 0)).all():
                raise FlawError("sent an entry outside the upper triangle of its matrix")
        own, mass = self._described, -float(answer.sums[0, -1])
        if not 0 < mass <= (1 + EXTENT_SLACK) * ((own and own.weight) or math.inf):
            raise FlawError("sent multipliers that contradict the size of its class")
        if own and own.moments and self._consistency and self._consistency.dimension == size:
            # The multipliers' mean is a point of the hull whose k is their sum.
            center = question.center - (0.0 if own.origin is None else own.origin)
            point = center + answer.sums[0, :-1] / mass / question.stretch
            self._consistency.allow_rounding_of(center, False)
            self._consistency.add_point(np.where(question.stretch, point, own.moments.mean), mass)

    def _bins(self, question: Tally, answer: Bins) -> None:
        (count, size), own = question.normals.shape, self._described
        shape = count, question.edges.shape[1] + 1
        _check_shapes(answer, weights=shape, sums=(*shape, size), least=shape, greatest=shape)
        if answer.band is not None:
            _check_shapes(answer.band, mean=(size,), scatter=(size, size))
        if own and own.weight and self._consistency and self._consistency.dimension == size:
            center = question.center - (0.0 if own.origin is None else own.origin)
            self._consistency.check_bins(question, answer, center, own.weight, own.uncertain)

    def _counts(self, bins: int, answer: ScoreCounts) -> None:
        _check_shapes(answer, counts=(bins,), sums=(bins,))
        weight = self._described and self._described.weight
        if weight:
            slack = EXTENT_SLACK * weight + NOISE_DEVIATIONS * answer.deviation * math.sqrt(bins)
            if answer.counts.min() < -slack or abs(answer.counts.sum() - weight) > slack:
                raise FlawError("sent counts that contradict the size of its class")


@dataclass(frozen=True)
class _Vetted:
    player: VettedPlayer
    request: Request
    pending: Pending

    def result(self) -> Answer:
        return self.player.vet(self.request, self.pending.result())


def _size_of(own: Description) -> tuple[object, ...]:
    budget = own.policy and (own.policy.epsilon, own.policy.delta)
    return own.rows, own.weight, own.k, budget, [each.label for each in own.classes]


def _check_finite(message: object) -> None:
    for name, value in vars(message).items():
        if isinstance(value, np.ndarray | float):
            if not np.isfinite(value).all():
                raise FlawError(f"sent NaN or infinity in {type(message).__name__}.{name}")
        elif is_dataclass(value):
            _check_finite(value)


def _check_shapes(message: object, **shapes: tuple[int, ...]) -> None:
    for name, shape in shapes.items():
        array = getattr(message, name)
        if array is not None and array.shape != shape:
            raise FlawError(
                f"sent {type(message).__name__}.{name} with shape {array.shape}, not {shape}"
            )
