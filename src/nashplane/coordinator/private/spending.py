"""A run's allowance: how much of each budget it takes, and what that is worth."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, Protocol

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

# No question takes less than this part of a run's allowance.
LEAST_PART = 1e-3
LEAST_RUN = MIN_SHARE / LEAST_PART
# Below this signal, the noise costs a model several points of accuracy.
USEFUL_SIGNAL = 10


class SmallDataWarning(UserWarning):
    """The classes are too small for the budget to give a useful model."""


class Questions(Protocol):
    """A checkpoint's copy of one game's questions."""

    #: Whether the game began in a checkpoint of version 1, which kept only the answers.
    is_version_1: bool

    def held(self) -> Sequence[Any]:
        """The questions that were sent before, answered or not."""

    def keep(self, number: int, question: Question) -> None:
        """Note a question before it is sent."""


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


def smaller_size(match: Match) -> float:
    """The most that the smaller of two classes can hold."""
    sizes = largest_sizes(match)
    private = [each.rows or 0 for each in match.federation.descriptions if each.policy]
    exact = [m.description for members in match.federation.classes for m in members]
    together = sum(private) + sum(each.weight or 0 for each in exact if not each.policy)
    return float(min(sizes.min(), together / 2))


def noise_level(match: Match, taken: Sequence[float]) -> float:
    """The noise in a sum over a class, for one question that took all of these shares.

    The smaller class's size over this is the signal: how clearly its mean will show.
    """
    variances = [
        1 / (each.policy.mu**2 * share) if each.policy else 0.0
        for each, share in zip(match.federation.descriptions, taken, strict=True)
    ]
    return math.sqrt(match.dimension * sum(variances) / 2)


def too_few_rows(smaller: float, noise: float, dimension: int) -> str:
    """Why a model will be poor, if the smaller class has this size, or nothing."""
    if smaller >= USEFUL_SIGNAL * noise:
        return ""
    return (
        f"the classes are too small for this budget to give a useful model: with {dimension} "
        f"columns the smaller class needs about {USEFUL_SIGNAL * noise:,.0f} rows, and has "
        f"{smaller:,.0f}; use more rows, fewer columns or a larger epsilon"
    )
