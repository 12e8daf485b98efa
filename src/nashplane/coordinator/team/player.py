"""A player for one class, made of the players that hold its rows."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from nashplane.coordinator.exchange import Expected, receive
from nashplane.coordinator.team.description import merged
from nashplane.errors import InputError, RefusedError
from nashplane.ladder import SNAP, Aimed, Estimates, Ladder, Share
from nashplane.pooling import lowest, total
from nashplane.protocol import Answer, Later, Pending, Player, Request
from nashplane.protocol.game import Describe, Description, Extreme, Extremes, Project, Projection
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
    #: Whether estimates pass on each member's own sums, at a hard margin too.
    is_wide = False
    #: Answers `Project`. That takes a game, so whoever sets up the game supplies it.
    projector: Callable[[Request, Project], Projection] | None = None

    def __init__(
        self,
        members: Sequence[Player],
        name: str,
        descriptions: Sequence[Description] = (),
        spaces: Iterable[Space] = (),
    ) -> None:
        self.members, self.name, self.spaces = tuple(members), name, tuple(spaces)
        if descriptions:
            self._learn(descriptions)

    def ask(self, request: Request) -> Pending:
        question = request.question
        if isinstance(question, Describe):
            return self._gather(request, Description, self._learn)
        if isinstance(question, Extreme):
            return self._extremes(request, question)
        if isinstance(question, Project) and self.projector:
            return Later(partial(self.projector, request, question))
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

    def tail_weight(self, asked: float | None) -> float:
        """The team's own k for None; otherwise `asked`, if the rows weigh that much."""
        k, weight = asked or self.description.k or 1.0, self.description.weight or np.inf
        if k > weight * (1 + 10 * SNAP):
            raise InputError(
                f"{self.name}: a cap of {1 / k:.6g} is impossible at a weight of {weight:.6g}"
            )
        return min(k, weight)

    def _extremes(self, request: Request, question: Extreme) -> Pending:
        k, ladder = self.tail_weight(question.k), self._ladder or self._new_ladder()
        self._ladder = ladder
        if k <= (self.description.hard_k or 0) and not self.is_wide:
            hard = replace(request, question=replace(question, k=k))
            weights = [each.weight or 0.0 for each in self._described]
            return self._gather(hard, Extremes, partial(lowest, weights, k))
        tally = ladder.question(question.normals, k, question.curvature)
        aim = question if isinstance(question, Aimed) else Aimed(question.normals)
        tally = tally if aim.edges is None else replace(tally, edges=aim.edges)
        read = partial(ladder.read, tally, apart=self.is_wide)
        estimates = self._gather(replace(request, question=tally, origin=None), Bins, read)
        return self._with_projections(request, aim, estimates) if aim.projections else estimates

    def _with_projections(self, request: Request, aim: Aimed, pending: Pending) -> Pending:
        """Add each member's own projection, a mean of weight k, to its sums."""
        own = self._described
        sent = [
            (at, asked.k, member, member.ask(replace(request, question=asked, id=f"{request.id}p")))
            for at, (member, asked) in enumerate(zip(self.members, aim.projections, strict=True))
            # Shards and uncertain rows would need a game of their own for it.
            if asked and asked.k and not (own[at].parts or own[at].uncertain)
        ]

        def result() -> Estimates:
            found, moments = receive(self, pending, Estimates), self.description.moments
            assert moments is not None
            shares = list(found.shares)
            for at, k, member, answer in sent:
                extra = k * (receive(member, answer, Projection).point - moments.mean)
                weights, sums = shares[at]
                shares[at] = Share(np.append(weights, k), np.vstack([sums, extra]))
            return replace(found, shares=tuple(shares))

        return Later(result)

    def _new_ladder(self) -> Ladder:
        for member, each in zip(self.members, self._described, strict=True):
            if Tally.__name__ not in each.serves:
                raise RefusedError(
                    f"{member.name} cannot share a class with other sites in exact play: it is "
                    "private, or runs an older release and must be upgraded"
                )
        own = self.description
        assert own.moments and own.weight and own.rows  # noqa: PT018
        return Ladder(own.moments, own.weight, own.rows, 0.0 if own.origin is None else own.origin)
