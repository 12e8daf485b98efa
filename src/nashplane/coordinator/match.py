"""Players who have described themselves and agree on their coordinates, and how they are asked."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from nashplane.arrays import Floats
from nashplane.columns.dataframes import is_shuffled_numbering
from nashplane.columns.names import name_key
from nashplane.columns.schema import Schema
from nashplane.coordinator.columns import ALL_COLUMNS, ColumnChoice, narrowed
from nashplane.coordinator.exchange import Exchange, Expected, HaltError
from nashplane.coordinator.federation import Federation, Member, Site
from nashplane.coordinator.grouping import BY_PARTY, Grouping
from nashplane.coordinator.result import Result, Verdict
from nashplane.errors import InputError, RefusedError
from nashplane.pooling import pool
from nashplane.protocol import Player, Question, Request, Signed, amended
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
from nashplane.protocol.view import NO_STEPS, ClassWeight, RowView, is_same
from nashplane.rounding import SUM_ERROR, constant_columns
from nashplane.spaces.base import Space


class NoRowsError(InputError):
    """A view leaves a class with no row."""


@dataclass(frozen=True)
class Match:
    """A player for each class, ready to play. `descriptions` are in the joint `columns`.

    Under a feature map they and the `dimension` are the features', and the schema stays the rows'.
    """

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
    #: The steps of the view that all sites share.
    view: RowView = NO_STEPS
    #: The joint scale, where it is not that of the rows in this view.
    scale: Floats | None = None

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
    def left_out(self) -> list[str]:
        """The columns that were left out at the coordinator's wish, or by a site itself."""
        sites = self.federation.sites
        found = [name for site in sites for name in site.description.left_out]
        found += [name for site in sites if site.view for name in site.view.omit]
        return list({name_key(name): name for name in found}.values())

    @property
    def study(self) -> str:
        """The text of the schema that the sites share, if any has one."""
        return next(filter(None, (each.study for each in self.federation.descriptions)), "")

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
        whole = self if len(self.descriptions) > 2 else None
        return self._among(self.exchange, federation, seats=seats, whole=whole)

    def without_limits(self) -> "Match":
        """The same classes, to be measured after play has used up its rounds or its time."""
        return replace(self, exchange=self.exchange.without_limits())

    def stamped(self, **steps: Any) -> "Match":
        """The same classes with these steps of the view changed. It costs no round.

        The descriptions stay as they were. The new match's rounds go on from this one's.
        """
        federation = self.federation.with_sites(lambda site: site.with_steps(**steps))
        view = replace(self.view, **steps)
        inputs = self.view.features.dimension if self.view.features else self.dimension
        dimension = view.features.n_features if view.features else inputs
        return self._among(self.exchange, federation, view=view, dimension=dimension)

    def viewed(self, **steps: Any) -> "Match":
        """As `stamped`, and in one round the sites describe their rows in the new view."""
        return self._described(self.stamped(**steps))

    def weighted(self, factors: Sequence[float]) -> "Match":
        """The match with the weights of each class's rows multiplied, in one round."""
        weights = defaultdict[Site, tuple[ClassWeight, ...]](tuple)
        for factor, members in zip(factors, self.federation.classes, strict=True):
            for each in members:
                weights[each.site] += (ClassWeight(each.label, factor),)
        federation = self.federation.with_sites(lambda site: site.with_steps(weights=weights[site]))
        return self._described(self._among(self.exchange, federation))

    def _described(self, new: "Match") -> "Match":
        """`new`, with a fresh description of each site whose view is not as it is here."""
        pairs = zip(self.federation.sites, new.federation.sites, strict=True)
        if not (sites := [site for old, site in pairs if not is_same(old.view, site.view)]):
            return new
        exchange = self.exchange.among([site.player for site in sites])
        again = dict(zip(sites, _describe_again(exchange, sites, new.dimension), strict=True))
        federation = new.federation.with_sites(lambda site: again.get(site, site))
        federation = federation.without_empty_members()
        for name, members in zip(self.names, federation.classes, strict=True):
            if not members:
                raise NoRowsError(f"{name} has too few different rows to set some aside")
        return new._among(exchange, federation, whole=None)

    def _among(self, exchange: Exchange, federation: Federation, **fields: Any) -> "Match":
        players, described, members, traffic = federation.seats()
        return amended(
            self,
            exchange=exchange.among(players, traffic),
            descriptions=tuple(described),
            federation=federation,
            members=members,
            centred=(),
            **fields,
        )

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

    def box(self) -> tuple[Floats, Floats]:
        """Each column's least and greatest value over these sets."""
        ends = np.array([(each.low, each.high) for each in self.moments()])
        return ends.min(axis=(0, 1)), ends.max(axis=(0, 1))

    def mean(self) -> Floats:
        """Each column's mean over the rows of these classes."""
        weights = np.array(self.weights("a mean"))
        return weights / weights.sum() @ [each.mean for each in self.moments()]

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
        if self.scale is not None:
            return self.scale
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
        amended(signed, **{name: values[seat] for name, values in own.items()})
        for seat, signed in enumerate((question, question.mirrored()))
    ]


def handshake(
    exchange: Exchange,
    fingerprint: bool = False,
    grouping: Grouping = BY_PARTY,
    spaces: Sequence[Space] = (),
    choice: ColumnChoice = ALL_COLUMNS,
) -> Match:
    """Describe the sites; once more if one must learn the dimension or the columns to use."""
    players, names = exchange.players, [player.name for player in exchange.players]
    descriptions = exchange.round([Describe(None, fingerprint)] * len(names), Description)
    seen: dict[str, str] = {}
    for name, each in zip(names, descriptions, strict=True):
        if each.instance in seen:
            raise InputError(f"{seen[each.instance]} and {name} are the same player")
        seen[each.instance or name] = name
    grouping = grouping.with_study(choice.shared_study(names, descriptions), descriptions)
    omitted = choice.omitted(names, descriptions)
    descriptions = [*map(narrowed, descriptions, omitted)]
    schema = choice.joint(names, descriptions)
    columns = schema.columns
    # A player with no names may hold a frame that pandas numbered, and then follows the numbers.
    settled = [columns] if is_shuffled_numbering(columns) else [columns, ()]
    asked = [() if each.columns in settled else columns for each in descriptions]
    sizes = [len(columns) if each.columns else each.dimension for each in descriptions]
    dimension = _joint_dimension(names, sizes)
    sites = [Site(at, players[at], descriptions[at], asked[at]) for at in range(len(players))]
    if any(omitted):
        sites = [site.with_steps(omit=each) for site, each in zip(sites, omitted, strict=True)]
    if None in sizes or any(asked) or any(omitted):
        sites = _describe_again(exchange, sites, dimension)
    federation = replace(grouping.federation(sites), spaces=spaces)
    return Match.of(exchange, federation, dimension, schema)


def _describe_again(exchange: Exchange, sites: Sequence[Site], dimension: int) -> list[Site]:
    """The sites as they are in their columns and views. Each keeps the fingerprint of its table."""
    requests = [(site.player, site.stamp(Request(Describe(dimension)))) for site in sites]
    try:
        again = exchange.round_of(requests, Description)
    except HaltError:
        least = exchange.rounds + 1
        raise InputError(f"max_rounds must be at least {least} to set these players up") from None
    return [
        amended(site, description=amended(new, fingerprint=site.description.fingerprint))
        for site, new in zip(sites, again, strict=True)
    ]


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
