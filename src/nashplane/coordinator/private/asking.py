"""One paid question to every site, and the answers added up by class.

A private site that holds several classes gets one joint question, so it pays and adds noise once.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from nashplane.arrays import Floats
from nashplane.coordinator.federation import Federation, Member, Site
from nashplane.coordinator.match import Match
from nashplane.errors import RefusedError
from nashplane.protocol import Player, Request
from nashplane.protocol.private import Release, Released


def check_members(federation: Federation) -> None:
    """A release covers one label of each class."""
    for members in federation.classes:
        for site, count in Counter(each.site for each in members).items():
            if count > 1 and site.description.policy:
                raise RefusedError(
                    f"{site.name} is private, and two of its labels cannot be joined into one "
                    "class: it must give those rows one label"
                )


def has_teams(match: Match) -> bool:
    """Whether one of two classes has several sites, or one site both."""
    first, second = match.federation.classes
    return len(first) + len(second) > 2 or first[0].site is second[0].site


def is_totalled(match: Match) -> bool:
    """Whether some private site answers for several classes at once."""
    return any(len(each) > 1 for each in _private_seats(match).values())


def _private_seats(match: Match) -> dict[Site, dict[int, str]]:
    """For each private site, its label in each class that it holds."""
    seats = defaultdict[Site, dict[int, str]](dict)
    for seat, members in enumerate(match.federation.classes):
        for each in members:
            if each.description.policy:
                seats[each.site][seat] = each.label
    return seats


def ask_classes(match: Match, question: Release, shares: Sequence[float]) -> tuple[Floats, float]:
    """Each class's answer, and the deviation of the noise in their sum.

    Where a site sends only a total, the answers are right only once they are joined.
    """
    planned = list(_questions(match, question, shares))
    requests = [(player, Request(asked)) for _, _, player, asked in planned]
    answers = match.exchange.round_of(requests, Released)
    sums = np.zeros((len(match.members), question.size))
    for (seats, member, _, asked), answer in zip(planned, answers, strict=True):
        values = _with_public_sizes(member, answer) if asked.statistic == "count" else answer.values
        sums[seats] += asked.parted(values) if asked.others else values
    return sums, math.hypot(*(each.deviation for each in answers))


def _questions(
    match: Match, question: Release, shares: Sequence[float]
) -> Iterator[tuple[list[int], Member, Player, Release]]:
    """Each question, with the seats that it is about."""
    federation, private = match.federation, _private_seats(match)
    share_of = dict(zip(federation.sites, shares, strict=True))
    for seat, members in enumerate(federation.classes):
        signed = question.mirrored() if seat else question
        for member, player in zip(members, match.members[seat], strict=True):
            asked = replace(signed, share=question.share * share_of[member.site], apart=False)
            labels = private.get(member.site, {seat: ""})
            if seat != min(labels):
                continue
            if others := tuple(labels.values())[1:]:
                asked = replace(asked, apart=question.apart or question.statistic == "count")
                is_pair = len(others) == 1
                asked = (
                    replace(asked, against=others[0]) if is_pair else replace(asked, beside=others)
                )
            yield list(labels), member, player, asked


def _with_public_sizes(member: Member, counts: Released) -> Floats:
    """Noisy counts, made to agree with the class's size or the table's length if that is known.

    Rows with no label, or that are held out, count in the length and in no class.
    """
    own, values = member.description, counts.values
    if own.weight is not None:
        return np.array([own.weight])
    rest = (own.rows or 0) - values.sum()
    is_noise = rest < 3 * counts.deviation * math.sqrt(len(values))
    if is_noise and len(values) == len(member.site.description.classes):
        return values + rest / len(values)
    return values
