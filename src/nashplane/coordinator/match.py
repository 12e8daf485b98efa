"""Players who have described themselves and agree on their coordinates, and how they are asked."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from nashplane.arrays import Floats
from nashplane.columns.dataframes import is_shuffled_numbering
from nashplane.columns.schema import Schema
from nashplane.coordinator.exchange import Exchange, Expected, HaltError
from nashplane.coordinator.federation import Federation, Member, Site
from nashplane.coordinator.grouping import BY_PARTY, Grouping
from nashplane.coordinator.result import Result, Verdict
from nashplane.errors import InputError, RefusedError
from nashplane.pooling import pool
from nashplane.protocol import Player, Question, Request, Signed
from nashplane.protocol.game import (
    Describe,
    Description,
    Extreme,
    Extremes,
    Moments,
    Project,
    Projection,
)
from nashplane.protocol.scores import Histogram, ScoreCounts
from nashplane.rounding import SUM_ERROR, constant_columns
from nashplane.spaces.base import Space


@dataclass(frozen=True)
class Match:
    """A player for each class, ready to play. `descriptions` are in the joint `columns`."""

    exchange: Exchange
    descriptions: tuple[Description, ...]
    dimension: int
    schema: Schema
    #: The sites behind the players.
    federation: Federation
    #: A player for each member of each class, as in `federation.classes`.
    members: Sequence[Sequence[Player]]
    #: Where these players stand among all of a run's.
    seats: tuple[int, ...] = ()
    #: All of the run's players, if there are more than these. They set the scale.
    whole: "Match | None" = None
    #: The descriptions again, once an origin has been named. Each says if it is about that origin.
    centred: tuple[Description, ...] = ()

    @classmethod
    def of(
        cls, exchange: Exchange, federation: Federation, dimension: int, schema: Schema
    ) -> "Match":
        """The federation's classes, whose rounds go on from those of `exchange`."""
        players, described, members, traffic = federation.seats()
        exchange = exchange.among(players, traffic)
        return cls(exchange, tuple(described), dimension, schema, federation, members)

    @property
    def names(self) -> list[str]:
        return [player.name for player in self.exchange.players]

    @property
    def columns(self) -> tuple[str, ...]:
        return self.schema.columns

    @property
    def is_private(self) -> bool:
        """Whether any holder answers only with noise."""
        return self.federation.is_private

    @property
    def has_rows(self) -> bool:
        """Whether every player holds a class of rows."""
        return all(each.rows is not None for each in self.descriptions)

    def pair(self, seats: tuple[int, int], change: Callable[[Site], Site] | None = None) -> "Match":
        """Two of the classes, with rounds of their own. `change` gives each site a stand-in."""
        federation = self.federation.among(seats)
        federation = federation.with_sites(change) if change else federation
        game = Match.of(self.exchange, federation, self.dimension, self.schema)
        return replace(game, seats=seats, whole=self if len(self.descriptions) > 2 else None)

    def about(self, origin: Floats) -> "Match":
        """Name an origin for the game's points, in one round. A player may decline it."""
        exchange, centred = self.exchange, self.descriptions
        exchange.origins = [origin] * len(centred)
        with exchange.playing():
            centred = tuple(exchange.round([Describe(self.dimension)] * len(centred), Description))
        exchange.origins = [each.origin for each in centred]
        return replace(self, centred=centred)

    def ask(self, question: Signed, expected: type[Expected], **own: Any) -> list[Expected]:
        """Each class's answer: the first's to `question`, and the second's to its mirror image.

        `own` holds the fields that differ between the classes, each with a value for both.
        """
        return self.exchange.round(_for_each_class(question, own), expected)

    def total(self, question: Signed, expected: type[Expected]) -> Expected:
        """The sum of an additive answer over the rows of both classes, signed by class."""
        answers: list[Any] = self.ask(question, expected)
        return answers[0] + answers[1].mirrored()

    def ask_members(
        self, question: Callable[[int, Member], Question], expected: type[Expected]
    ) -> list[list[Expected]]:
        """For each class, its members' own answers to `question(seat, member)`, in one round."""
        requests = [
            (player, Request(question(seat, member)))
            for seat, members in enumerate(self.federation.classes)
            for player, member in zip(self.members[seat], members, strict=True)
        ]
        answers = iter(self.exchange.round_of(requests, expected))
        return [[next(answers) for _ in members] for members in self.members]

    def count_by_site(
        self, question: Histogram, shares: Sequence[float | None] = ()
    ) -> list[list[ScoreCounts]]:
        """Each member's counts of the same score, paid for from its site's share, if any."""
        paid = dict(zip(self.federation.sites, shares, strict=False))

        def asked(_: int, member: Member) -> Histogram:
            share = paid.get(member.site)
            return replace(question, share=share and (question.share or 0) * share)

        return self.ask_members(asked, ScoreCounts)

    def count(self, question: Histogram, shares: Sequence[float | None] = ()) -> list[ScoreCounts]:
        """The same, added up for each class."""
        return [reduce(add, each) for each in self.count_by_site(question, shares)]

    def ask_alone(
        self, seat: int, question: Project, **own: Any
    ) -> list[Projection | Extremes | None]:
        """Only one class projects. The other gives its extreme points along any normals."""
        both = _for_each_class(question, own)
        asked: dict[int, tuple[Question, Any]] = {seat: (both[seat], Projection)}
        if (other := both[1 - seat]).normals is not None:
            asked[1 - seat] = Extreme(other.normals, other.k), Extremes
        answers = self.exchange.round_apart(asked)
        return [answers.get(0), answers.get(1)]

    def ask_in_turn(
        self,
        question: Project,
        relay: Callable[[Projection], Floats] = lambda answer: answer.point,
        **own: Any,
    ) -> list[Projection]:
        """As `ask`, but the second class projects what `relay` makes of the first one's answer."""
        first, second = _for_each_class(question, own)
        ours, theirs = (0.0 if each is None else each for each in self.exchange.origins)
        return self.exchange.round_in_turn(
            first,
            lambda answer: replace(second, target=relay(answer) - (theirs - ours)),
            Projection,
        )

    def result(self, verdict: Verdict, **fields: Any) -> Result:
        """A method's `fields`, with how play ended, its records and its columns."""
        self.exchange.close_round()
        fields = {"status": verdict.status, "stop": verdict.stop, "reason": verdict.reason} | fields
        fields |= {"rounds": self.exchange.rounds, "history": tuple(self.exchange.history)}
        return Result(columns=self.columns, categories=self.schema.categories, **fields)

    def weights(self, purpose: str) -> list[float]:
        """Each class's number of rows, or their total weight."""
        for name, each in zip(self.names, self.descriptions, strict=True):
            if each.weight is None:
                raise InputError(f"{purpose} needs classes of rows, and {name} holds another set")
        return [each.weight or 0.0 for each in self.descriptions]

    def moments(self) -> list[Moments]:
        """Each player's exact moments."""
        for name, each in zip(self.names, self.descriptions, strict=True):
            if each.moments is None:
                raise RefusedError(f"{name} does not give exact answers")
        return [each.moments for each in self.descriptions if each.moments is not None]

    def deviation(self) -> Floats:
        """Each column's standard deviation over the rows of these classes."""
        weights = np.array(self.weights("standardising"))
        exact = [each.moments for each in self.centred if each.moments and each.origin is not None]
        parts = exact if len(exact) == len(weights) else self.moments()
        return pool(parts, weights / weights.sum()).deviation

    def joint_scale(self) -> Floats:
        """Each column's standard deviation over the rows of all classes.

        A constant column has a scale of 1, or as much more as makes its rounding negligible.
        """
        if self.whole:
            return self.whole.joint_scale()
        scale, moments = self.deviation(), self.moments()
        # The box around uncertain rows is wider than the rows.
        ranges = [
            (own.mean - own.deviation, own.mean + own.deviation)
            if each.uncertain and own.deviation is not None
            else (own.low, own.high)
            for each, own in zip(self.descriptions, moments, strict=True)
        ]
        constant = constant_columns(ranges)
        rounding = np.ptp(np.array(ranges)[..., constant], axis=(0, 1))
        scale[constant] = np.maximum(1.0, rounding / SUM_ERROR)
        return np.where(scale > 0, scale, 1.0)


def _for_each_class(question: Signed, own: dict[str, Sequence[Any]]) -> list[Any]:
    return [
        type(signed)(**vars(signed) | {name: values[seat] for name, values in own.items()})
        for seat, signed in enumerate((question, question.mirrored()))
    ]


def handshake(
    exchange: Exchange,
    fingerprint: bool = False,
    grouping: Grouping = BY_PARTY,
    spaces: Sequence[Space] = (),
) -> Match:
    """Describe the sites; once more if one must learn the dimension or the column order."""
    players, names = exchange.players, [player.name for player in exchange.players]
    descriptions = exchange.round([Describe(None, fingerprint)] * len(names), Description)
    seen: dict[str, str] = {}
    for name, each in zip(names, descriptions, strict=True):
        if each.instance in seen:
            raise InputError(f"{seen[each.instance]} and {name} are the same player")
        seen[each.instance or name] = name
    schema = Schema.joint(names, descriptions)
    columns = schema.columns
    # A player with no names may hold a frame that pandas numbered, and then follows the numbers.
    settled = [columns] if is_shuffled_numbering(columns) else [columns, ()]
    asked = [() if each.columns in settled else columns for each in descriptions]
    sizes = [len(columns) if each.columns else each.dimension for each in descriptions]
    dimension = _joint_dimension(names, sizes)
    if None in sizes or any(asked):
        requests = [Request(Describe(dimension), columns=each) for each in asked]
        try:
            again = exchange.round_of(list(zip(players, requests, strict=True)), Description)
        except HaltError:
            raise InputError("max_rounds must be at least 2 to set these players up") from None
        descriptions = [
            replace(new, fingerprint=old.fingerprint)
            for old, new in zip(descriptions, again, strict=True)
        ]
    sites = [Site(at, players[at], descriptions[at], asked[at]) for at in range(len(players))]
    federation = replace(grouping.federation(sites), spaces=spaces)
    return Match.of(exchange, federation, dimension, schema)


def _joint_dimension(names: Sequence[str], sizes: Sequence[int | None]) -> int:
    known: dict[int, str] = {}
    for name, size in zip(names, sizes, strict=True):
        if size is not None:
            known.setdefault(size, name)
    if len(known) > 1:
        told = ", ".join(f"{name} has {size}" for size, name in known.items())
        raise InputError(f"the dimensions differ: {told}")
    if not known:
        raise InputError("the dimension is unknown: give at least one of the sets a center")
    return next(iter(known))
