"""A run's allowance: how much of each budget it takes, what that is worth, and paying with it."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nashplane.accounting import Budget
from nashplane.arrays import Floats
from nashplane.coordinator.match import Match
from nashplane.coordinator.result import Spend
from nashplane.errors import InputError, PlayerError, RefusedError
from nashplane.protocol.private import MIN_SHARE, Release, Released

#: The share of what is left of each budget: None for all, one number, or one for each player.
Allowance = float | Sequence[float] | None

# No question takes less than a thousandth of a run's allowance.
LEAST_RUN = 1000 * MIN_SHARE
# Below this signal, models lost several points of accuracy to the noise.
USEFUL_SIGNAL = 10


class SmallDataWarning(UserWarning):
    """The classes are too small for the budget to give a useful model."""


def _fractions(allowance: Allowance, count: int) -> Floats:
    fractions = np.asarray(1.0 if allowance is None else allowance, np.float64)
    if fractions.shape not in ((), (count,)) or not ((fractions > 0) & (fractions <= 1)).all():
        raise InputError(
            "the allowance is a share of the budget that is left, above 0 and at most 1, "
            f"not {allowance}"
        )
    return np.broadcast_to(fractions, count)


def shares(match: Match, allowance: Allowance = None) -> list[float]:
    """The share of each holder's whole budget that an allowance comes to; 1 for an exact one."""
    taken, fractions = [], _fractions(allowance, len(match.names))
    for name, each, fraction in zip(match.names, match.descriptions, fractions, strict=True):
        policy = each.policy
        taken.append(1.0 if policy is None else float(fraction * policy.remaining))
        if policy is None:
            continue
        if not (policy.mu > 0 and 0 <= policy.remaining <= 1):
            raise PlayerError(name, "declares an impossible privacy budget")
        if policy.remaining < LEAST_RUN:
            raise RefusedError(
                f"{name} has spent its whole privacy budget ({Budget(policy.epsilon, policy.delta)}"
                "), so it answers no new questions; use the result that the budget paid for"
            )
        if taken[-1] < LEAST_RUN:
            raise InputError(f"the allowance comes to less than {LEAST_RUN:g} of {name}'s budget")
    return taken


def spends(match: Match, taken: Sequence[float]) -> tuple[Spend | None, ...]:
    """Those shares as epsilons."""
    policies = [each.policy for each in match.descriptions]
    return tuple(
        Spend(Budget(each.epsilon, each.delta).epsilon_of(share), each.delta, each.epsilon)
        if each
        else None
        for each, share in zip(policies, taken, strict=True)
    )


def pair_allowances(
    pairs: Sequence[tuple[int, int]], allowance: float | None = None
) -> list[tuple[float, float]]:
    """Allowances that split each holder's evenly over its pairs, when those meet one by one."""
    whole = float(_fractions(allowance, 1)[0])
    games, played = Counter(seat for pair in pairs for seat in pair), Counter[int]()
    allowances = []
    for pair in pairs:
        first, second = (min(1.0, whole / (games[s] - whole * played[s])) for s in pair)
        allowances.append((first, second))
        played.update(pair)
    return allowances


def announce(match: Match, allowance: Allowance = None) -> str:
    """What a run is about to take from each holder, and a warning if that will not be enough."""
    purse = Purse(match, allowance)
    lines = ["This run is private, and takes:"]
    for name, each, share, spend in zip(
        match.names, match.descriptions, purse.shares, spends(match, purse.shares), strict=True
    ):
        if spend is None or each.policy is None:
            lines.append(f"  from {name}: exact answers, which no guarantee covers")
        else:
            lines.append(
                f"  from {name}: epsilon {spend.epsilon:.3g} at delta {spend.delta:g} "
                f"({share:.0%} of its budget, leaving {each.policy.remaining - share:.0%})"
            )
    return "\n".join([*lines, f"Warning: {purse.warning}."] if purse.warning else lines)


class Purse:
    """Asks both holders for one statistic, and pays with a part of the run's allowance.

    `left` is the part not yet spent. `signal` says how clearly the smaller class's mean will show
    through the noise; it is all that decides how the allowance is divided.
    """

    def __init__(self, match: Match, allowance: Allowance) -> None:
        self.match, self.shares, self.left = match, shares(match, allowance), 1.0
        self.sizes = np.array(match.weights("private play"))
        variances = [
            1 / (each.policy.mu**2 * share) if each.policy else 0.0
            for each, share in zip(match.descriptions, self.shares, strict=True)
        ]
        games = len(self.sizes) - 1  # Among more than two holders, each pays for several games.
        noise = math.sqrt(match.dimension * games * np.mean(variances))
        self.signal = float(self.sizes.min() / noise)

    @property
    def warning(self) -> str:
        """Why the model will be poor, or nothing."""
        if self.signal >= USEFUL_SIGNAL:
            return ""
        smaller = self.sizes.min()
        return (
            f"the classes are too small for this budget to give a useful model: with "
            f"{self.match.dimension} columns the smaller class needs about "
            f"{smaller * USEFUL_SIGNAL / self.signal:,.0f} rows, and has {smaller:,.0f}; "
            "use more rows, fewer columns or a larger epsilon"
        )

    def release(self, question: Release, size: int) -> tuple[Floats, float]:
        """Both holders' answers of length `size`, and the deviation of noise in their sum.

        The question's share is a part of the allowance. The second holder's plane is reversed.
        """
        part = min(question.share, self.left)
        self.left -= part
        normal = None if question.normal is None else -question.normal
        sides = question, replace(question, normal=normal, offset=-question.offset)
        answers = self.match.exchange.round(
            [replace(q, share=part * share) for q, share in zip(sides, self.shares, strict=True)],
            Released,
        )
        for name, each in zip(self.match.names, answers, strict=True):
            if (
                each.values.shape != (size,)
                or not np.isfinite([*each.values, each.deviation]).all()
            ):
                raise PlayerError(name, f"did not send {size} finite numbers")
        noise = math.hypot(*(each.deviation for each in answers))
        return np.array([each.values for each in answers]), noise
