"""A run's sites, the classes that each holds, and a player for each class.

Checkpoints, budgets and faults belong to sites, and the game's seats to classes. A class at one
site is a member, and the members of a class play as a team.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, NamedTuple

from nashplane.coordinator.exchange import Traffic, receive
from nashplane.coordinator.team.player import TeamPlayer
from nashplane.errors import RefusedError
from nashplane.protocol import Answer, Batch, Later, Pending, Player, Replies, Request
from nashplane.protocol.game import Description
from nashplane.protocol.view import RowView, step_name
from nashplane.spaces.base import Space

PURPOSES = {
    "omit": "leave out columns",
    "split": "set rows aside",
    "folds": "set folds aside",
    "resample": "resample its rows",
    "weights": "balance the classes",
    "fill": "fill gaps",
    "clamp": "clamp its rows",
    "features": "use a kernel",
}


@dataclass(frozen=True, eq=False)
class Site:
    """A player and its description in the joint columns, which requests name if not its own.

    `number` is its place among all the sites of a run. Its requests name its `view`, if any.
    """

    number: int
    player: Player
    description: Description
    columns: tuple[str, ...] = ()
    view: RowView | None = None

    @property
    def name(self) -> str:
        return self.player.name

    def stamp(self, request: Request, **fields: Any) -> Request:
        """The request in the joint columns and in the run's view of the rows."""
        return request.stamped(columns=self.columns, view=self.view, **fields)

    def with_steps(self, **steps: Any) -> "Site":
        """The site with these steps of its view changed. Only a site that may have gaps fills."""
        own, view = self.description, replace(self.view or RowView(), **steps)
        has_gaps = own.gaps or any(each.description.gaps for each in own.classes)
        if not (step_name("fill") in own.serves if own.policy else has_gaps):
            view = replace(view, fill=None)
        self.require(*(step for step in PURPOSES if step_name(step) in view.steps))
        return replace(self, view=view if view.steps else None)

    def require(self, *steps: str) -> None:
        """Refuse a site that does not take these steps of a view, and might ignore them."""
        own = self.description
        for step in (each for each in steps if step_name(each) not in own.serves):
            why = "runs an older release: upgrade it" if own.rows else "holds no class of rows"
            raise RefusedError(f"{self.name} cannot {PURPOSES[step]}, because it {why}")


@dataclass(frozen=True, eq=False)
class Member:
    """One class at one site. `label` is empty if the site has no other."""

    site: Site
    label: str = ""

    @property
    def description(self) -> Description:
        whole = self.site.description
        return next((own.description for own in whole.classes if own.label == self.label), whole)


class Seats(NamedTuple):
    """For each class its player, its description, and a player for each of its members."""

    players: Sequence[Player]
    descriptions: Sequence[Description]
    members: Sequence[Sequence[Player]]
    #: What passes to and from the sites, where that is not what the seats ask and answer.
    traffic: Traffic | None = None


@dataclass(frozen=True)
class Federation:
    """The members of each class, and the classes' `labels` if labels or names have grouped them."""

    classes: tuple[tuple[Member, ...], ...]
    labels: tuple[Any, ...] = ()
    #: What the user should know about how the classes were formed.
    warnings: tuple[str, ...] = ()
    #: The user's own norms, in which a team may have to project.
    spaces: Sequence[Space] = ()

    @cached_property
    def sites(self) -> list[Site]:
        """In the order in which they were given."""
        found = {each.site.number: each.site for members in self.classes for each in members}
        return [found[number] for number in sorted(found)]

    @property
    def names(self) -> list[str]:
        """Of the sites."""
        return [site.name for site in self.sites]

    @property
    def descriptions(self) -> list[Description]:
        """Of the sites."""
        return [site.description for site in self.sites]

    @cached_property
    def is_private(self) -> bool:
        """Whether any site answers only with noise."""
        return any(each.policy is not None for each in self.descriptions)

    @property
    def layout(self) -> list[list[tuple[int, str]]]:
        """Each class's members, as the site's number and its label there."""
        return [[(each.site.number, each.label) for each in members] for members in self.classes]

    @cached_property
    def is_plain(self) -> bool:
        """Whether the classes are just the sites, in order."""
        return self.layout == [[(site.number, "")] for site in self.sites]

    def among(self, seats: Sequence[int]) -> "Federation":
        """Some of the classes, and only the sites that hold them."""
        if list(seats) == list(range(len(self.classes))):
            return self
        labels = self.labels and tuple(self.labels[seat] for seat in seats)
        return replace(self, classes=tuple(self.classes[seat] for seat in seats), labels=labels)

    def with_sites(self, change: Callable[[Site], Site]) -> "Federation":
        """The same classes, with each site replaced."""
        new = {site.number: change(site) for site in self.sites}
        classes = (
            tuple(Member(new[each.site.number], each.label) for each in members)
            for members in self.classes
        )
        return replace(self, classes=tuple(classes))

    def without_empty_members(self) -> "Federation":
        """The federation of the members that have a row in their view."""
        classes = (tuple(m for m in each if m.description.rows != 0) for each in self.classes)
        return replace(self, classes=tuple(classes))

    def seats(self) -> Seats:
        """New players, since a team remembers its game. It costs no round."""
        if self.is_plain and not any(site.columns or site.view for site in self.sites):
            players = [site.player for site in self.sites]
            return Seats(players, self.descriptions, [[each] for each in players])
        post = _Post()
        teams = [[_Addressed(post, each) for each in members] for members in self.classes]
        seated = [self._seat(seat, each) for seat, each in enumerate(teams)]
        return Seats([own for own, _ in seated], [own for _, own in seated], teams, post.traffic)

    def _seat(self, seat: int, players: list["_Addressed"]) -> tuple[Player, Description]:
        name = f"class {self.labels[seat]}" if self.labels else team_name(seat)
        if len(players) == 1:
            (member,) = self.classes[seat]
            players[0].name = name if member.label else member.site.name
            return players[0], member.description
        described = [each.description for each in self.classes[seat]]
        team = TeamPlayer(players, name, described, self.spaces)
        return team, team.description


def team_name(seat: int) -> str:
    return ("the first team", "the second team")[seat] if seat < 2 else f"team {seat + 1}"


class _Post:
    """Holds requests until an answer is wanted, and then sends each site all of its own as one."""

    def __init__(self) -> None:
        self.traffic = Traffic()
        self._waiting: dict[Site, list[tuple[Request, list[Pending]]]] = {}

    def ask(self, site: Site, request: Request) -> Pending:
        sent: list[Pending] = []
        self._waiting.setdefault(site, []).append((request, sent))

        def result() -> Answer:
            if not sent:
                self._send()
            return self.traffic.receiving(sent[0].result())

        return Later(result)

    def _send(self) -> None:
        waiting, self._waiting = self._waiting, {}
        for site, held in waiting.items():
            requests = [self.traffic.sending(request) for request, _ in held]
            if len(requests) > 1 and site.description.classes:
                pending = _batched(site.player, requests)
            else:
                pending = [site.player.ask(request) for request in requests]
            for (_, sent), each in zip(held, pending, strict=True):
                sent.append(each)


def _batched(player: Player, requests: list[Request]) -> list[Pending]:
    pending = player.ask(Request(Batch(tuple(requests)), requests[0].id, run=requests[0].run))
    replies = cache(lambda: receive(player, pending, Replies).replies)

    def part(at: int) -> Pending:
        return Later(lambda: replies()[at].answer)

    return [part(at) for at in range(len(requests))]


class _Addressed:
    """A member as a player of one class, in the joint columns and the run's view."""

    def __init__(self, post: _Post, member: Member) -> None:
        self.name, self._post, self._member = member.site.name, post, member

    def ask(self, request: Request) -> Pending:
        member = self._member
        return self._post.ask(member.site, member.site.stamp(request, label=member.label))

    def close(self) -> None:
        """Whoever opened the site closes it."""
