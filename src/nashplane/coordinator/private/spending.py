"""A run's allowance: how much of each budget it takes, and what that is worth."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from nashplane.accounting import Budget
from nashplane.arrays import Floats
from nashplane.coordinator.federation import Federation, Site
from nashplane.coordinator.match import Match
from nashplane.coordinator.plan import Allowance
from nashplane.coordinator.result import Spend
from nashplane.errors import FalseAnswerError, InputError, RefusedError
from nashplane.protocol import Question
from nashplane.protocol.private import MIN_SHARE
from nashplane.protocol.view import RowView

# No question takes less than this part of a run's allowance.
LEAST_PART = 1e-3
LEAST_RUN = MIN_SHARE / LEAST_PART
# Below this signal, the noise commonly takes a fifth or more of a model's AUC above chance.
USEFUL_SIGNAL = 15
#: How the warning starts, also where it is a part of a result's reason.
TOO_SMALL = "the classes are too small for this budget to give a useful model"


class SmallDataWarning(UserWarning):
    """The classes are too small for the budget to give a useful model."""


class Outlook(NamedTuple):
    """How clearly two classes will show through the noise, and a warning if that is too little."""

    signal: float
    warning: str


class Questions(Protocol):
    """A checkpoint's copy of one game's questions."""

    #: Whether the game began in a checkpoint of version 1, which kept only the answers.
    is_version_1: bool

    def held(self) -> Sequence[Any]:
        """The questions that were sent before, answered or not."""

    def keep(self, number: int, question: Question) -> None:
        """Note a question before it is sent."""

    def view(self, name: int | str) -> RowView | None:
        """The view of the rows that was kept under this name, if any."""

    def keep_view(self, name: int | str, view: RowView) -> None:
        """Note a view before it is used."""


def shares(federation: Federation, allowance: Allowance = None) -> list[float]:
    """The share of each holder's whole budget that an allowance comes to; 1 for an exact one.

    Players that draw on one budget, such as two classes of one table, divide it equally.
    """
    if allowance is not None and not federation.is_private:
        raise InputError("an allowance is for private holders, and these players answer exactly")
    fractions = np.asarray(1.0 if allowance is None else allowance, np.float64)
    count = len(federation.names)
    if fractions.shape not in ((), (count,)) or not ((fractions > 0) & (fractions <= 1)).all():
        raise InputError(
            "the allowance is a share of the budget that is left, above 0 and at most 1, "
            f"not {allowance}"
        )
    policies = [each.policy for each in federation.descriptions]
    drawing = Counter(each.ledger for each in policies if each and each.ledger)
    taken, games = [], games_of(federation)
    for site, fraction in zip(federation.sites, np.broadcast_to(fractions, count), strict=True):
        name, policy = site.name, site.description.policy
        if policy is None:
            taken.append(1.0)
            continue
        if not (policy.mu > 0 and 0 <= policy.remaining <= 1):
            raise FalseAnswerError(name, "declares an impossible privacy budget")
        if policy.remaining < LEAST_RUN <= policy.reserved:
            raise RefusedError(
                f"{name} has reserved the rest of its privacy budget for an unfinished run: give "
                "that run's command again, or ask the holder to release the reservation"
            )
        if policy.remaining < LEAST_RUN:
            raise RefusedError(
                f"{name} has spent its whole privacy budget ({Budget(policy.epsilon, policy.delta)}"
                "), so it answers no new questions; use the result that the budget paid for"
            )
        taken.append(float(fraction * policy.remaining) / (drawing[policy.ledger] or 1))
        if taken[-1] < (least := LEAST_RUN * games[site]):
            raise InputError(f"the allowance comes to less than {least:g} of {name}'s budget")
    return taken


def games_of(federation: Federation) -> dict[Site, int]:
    """The number of pairs of classes in which each site has a part."""
    held = Counter(site for members in federation.classes for site in {m.site for m in members})
    classes = len(federation.classes)
    return {site: math.comb(classes, 2) - math.comb(classes - n, 2) for site, n in held.items()}


def spends(federation: Federation, taken: Sequence[float]) -> tuple[Spend | None, ...]:
    """Those shares as epsilons."""
    policies = [each.policy for each in federation.descriptions]
    return tuple(
        Spend(Budget(each.epsilon, each.delta).epsilon_of(share), each.delta, each.epsilon)
        if each
        else None
        for each, share in zip(policies, taken, strict=True)
    )


def largest_sizes(match: Match) -> Floats:
    """Each class's size or, where only noise may tell it, that of its sites' whole tables."""
    return np.array([each.weight or each.rows for each in match.descriptions], np.float64)


def _best_sizes(match: Match) -> Floats:
    """Two classes' sizes or, where those are not public, the most favourable that they can be."""
    split = match.view.split
    kept = 1 - (split.high - split.low) if split else 1
    held = [each for members in match.federation.classes for each in members]
    private = {each.site: each.description for each in held if each.description.policy}
    sizes = [
        sum(own.weight or kept * (own.rows or 0) for own in (each.description for each in members))
        for members in match.federation.classes
    ]
    exact = [each.description.weight or 0 for each in held if each.site not in private]
    together = kept * sum(own.rows or 0 for own in private.values()) + sum(exact)
    smaller = min(*sizes, together / 2)
    return np.array([smaller, min(max(sizes), together - smaller)])


def noise_level(match: Match, taken: Sequence[float]) -> float:
    """The noise in a sum over a class, for one question that took all of these shares.

    A number of rows over this is a signal: how clearly their mean will show.
    """
    variances = [
        1 / (each.policy.mu**2 * share) if each.policy else 0.0
        for each, share in zip(match.federation.descriptions, taken, strict=True)
    ]
    return math.sqrt(match.dimension * sum(variances) / 2)


def outlook(match: Match, taken: Sequence[float], sizes: Floats | None = None) -> Outlook:
    """For two classes of these sizes, or else of the best that they can have.

    Both classes' means are noisy, so they count as n1 n2 / (n1 + n2) rows.
    """
    sizes = _best_sizes(match) if sizes is None else sizes
    columns = match.view.features.dimension if match.view.features else match.dimension
    noise = noise_level(match, taken) * math.sqrt(columns / match.dimension)
    signal, least = float(sizes.prod() / sizes.sum() / noise), USEFUL_SIGNAL * noise
    warning = (
        f"{TOO_SMALL}: with {columns} columns it takes about {2 * least:,.0f} rows in each class, "
        f"or {least:,.0f} beside a far larger one, and they have {sizes.min():,.0f} and "
        f"{sizes.max():,.0f}. Use more rows, fewer columns or a larger epsilon"
    )
    return Outlook(signal, warning if signal < USEFUL_SIGNAL else "")
