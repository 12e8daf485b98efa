"""One paid question to every site of two classes, and the answers added up by class.

A private site that holds both classes gets one joint question, so it pays once and adds noise once.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from nashplane.arrays import Floats
from nashplane.coordinator.federation import Federation, Member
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


def ask_sites(match: Match, question: Release, shares: Sequence[float]) -> tuple[Floats, float]:
    """Each class's answer, and the deviation of the noise in their sum.

    Where a site sends only a total, the two answers are right only once they are joined.
    """
    planned = list(_questions(match, question, shares))
    requests = [(player, Request(asked)) for _, _, player, asked in planned]
    answers, sums = match.exchange.round_of(requests, Released), np.zeros((2, question.size))
    for (seat, member, _, asked), answer in zip(planned, answers, strict=True):
        values = _with_public_sizes(member, answer) if asked.statistic == "count" else answer.values
        if asked.against:
            sums += asked.parted(values)
        else:
            sums[seat] += values
    return sums, math.hypot(*(each.deviation for each in answers))


def _questions(
    match: Match, question: Release, shares: Sequence[float]
) -> Iterator[tuple[int, Member, Player, Release]]:
    federation = match.federation
    share_of = dict(zip(federation.sites, shares, strict=True))
    first, second = (
        {each.site: each.label for each in members if each.description.policy}
        for members in federation.classes
    )
    for seat, signed in enumerate((question, question.mirrored())):
        for member, player in zip(federation.classes[seat], match.members[seat], strict=True):
            asked = replace(signed, share=question.share * share_of[member.site])
            if member.site not in first or member.site not in second:
                yield seat, member, player, replace(asked, apart=False)
            elif seat == 0:
                apart = asked.apart or asked.statistic == "count"
                yield seat, member, player, replace(asked, against=second[member.site], apart=apart)


def _with_public_sizes(member: Member, counts: Released) -> Floats:
    """Noisy counts, made to agree with the class's size or the table's length if that is known."""
    own, values = member.description, counts.values
    if own.weight is not None:
        return np.array([own.weight])
    if len(values) == len(member.site.description.classes):
        return values + ((own.rows or 0) - values.sum()) / len(values)
    return values
