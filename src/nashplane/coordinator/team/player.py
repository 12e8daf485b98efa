"""A player for one class, made of the players that hold its rows."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from nashplane.coordinator.exchange import Expected, receive
from nashplane.coordinator.team.description import merged
from nashplane.errors import RefusedError
from nashplane.ladder import Ladder
from nashplane.pooling import lowest, total
from nashplane.protocol import Answer, Later, Pending, Player, Request
from nashplane.protocol.game import Describe, Description, Extreme, Extremes
from nashplane.protocol.interior import Newton, NewtonSums
from nashplane.protocol.private import Release, Released
from nashplane.protocol.scores import Histogram, Loss, LossValue, ScoreCounts
from nashplane.protocol.tally import Bins, Tally
from nashplane.spaces.base import Space

ADDITIVE: dict[type, type] = {
    Loss: LossValue,
    Histogram: ScoreCounts,
    Release: Released,
    Newton: NewtonSums,
}


class TeamPlayer:
    """The reduced hull of all members' rows, which nobody holds.

    The members must answer in the same columns. The team learns their descriptions from a
    `Describe` that passes through it, or takes them as `descriptions`. Its extreme points at a
    soft margin are `Estimates`. `spaces` are the user's own norms.
    """

    #: The members' descriptions, merged.
    description: Description

    def __init__(
        self,
        members: Sequence[Player],
        name: str,
        descriptions: Sequence[Description] = (),
        spaces: Iterable[Space] = (),
    ) -> None:
        self.members, self.name, self._spaces = tuple(members), name, tuple(spaces)
        if descriptions:
            self._learn(descriptions)

    def ask(self, request: Request) -> Pending:
        question = request.question
        if isinstance(question, Describe):
            return self._gather(request, Description, self._learn)
        if isinstance(question, Extreme):
            return self._extremes(request, question)
        if type(question) in ADDITIVE:
            return self._gather(request, ADDITIVE[type(question)], total)
        raise RefusedError(f"{self.name}: a team does not answer {type(question).__name__}")

    def close(self) -> None:
        for member in self.members:
            member.close()

    def _gather(
        self, request: Request, expected: type[Expected], merge: Callable[[Any], Answer]
    ) -> Pending:
        """One trip: ask all members at once, and merge their answers as they are read."""
        sent = [(member, member.ask(request)) for member in self.members]
        return Later(lambda: merge(receive(*each, expected) for each in sent))

    def _learn(self, descriptions: Iterable[Description]) -> Description:
        self._described = tuple(descriptions)
        self.description = merged([member.name for member in self.members], self._described)
        self._ladder: Ladder | None = None
        return self.description

    def _extremes(self, request: Request, question: Extreme) -> Pending:
        own = self.description
        assert own.k and own.hard_k  # noqa: PT018
        k = question.k or own.k
        if k <= own.hard_k:
            hard = replace(request, question=replace(question, k=k))
            weights = [each.weight or 0.0 for each in self._described]
            return self._gather(hard, Extremes, partial(lowest, weights, k))
        ladder = self._ladder = self._ladder or self._new_ladder()
        tally = ladder.question(question.normals, k, question.curvature)
        request = replace(request, question=tally, origin=None)
        return self._gather(request, Bins, lambda answers: ladder.read(tally, total(answers)))

    def _new_ladder(self) -> Ladder:
        for member, each in zip(self.members, self._described, strict=True):
            if Tally.__name__ not in each.serves:
                raise RefusedError(
                    f"{member.name} cannot share a class with other sites in exact play: it is "
                    "private, or runs an older release and must be upgraded"
                )
        own = self.description
        assert own.moments and own.weight and own.rows  # noqa: PT018
        origin = np.zeros_like(own.moments.mean) if own.origin is None else own.origin
        return Ladder(own.moments, own.weight, own.rows, origin)
