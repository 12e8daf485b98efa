"""The private method: its checks, which cost nothing, and its rounds."""

import math
from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np

from nashplane.arrays import Floats
from nashplane.coordinator.exchange import MAX_RECORDED_DIMENSION
from nashplane.coordinator.margins import k_for
from nashplane.coordinator.match import Match
from nashplane.coordinator.plan import Cost, Hard, Nu, Plan, Ramp, changed_fields
from nashplane.coordinator.private import spending, whitening
from nashplane.coordinator.private.agreement import check_agreement
from nashplane.coordinator.private.moves import SIGMAS
from nashplane.coordinator.private.progress import ERRORS, Paid, Progress, Step
from nashplane.coordinator.private.schedule import Schedule
from nashplane.coordinator.result import Result, Status, Verdict
from nashplane.coordinator.strategies import STRATEGIES
from nashplane.errors import InputError, RefusedError
from nashplane.protocol.game import Describe, Description
from nashplane.protocol.private import Release, Released
from nashplane.protocol.scores import Histogram
from nashplane.spaces.base import Space
from nashplane.spaces.lp import Lp

REASON = "the answers were noisy, so there is a classifier but no certificate"


def check(match: Match, plan: Plan) -> None:
    """Refuse, by name, what private play cannot honour."""
    if why := _why_not_private(plan):
        raise RefusedError(why)
    for name, each in zip(match.names, match.descriptions, strict=True):
        if each.uncertain:
            raise RefusedError(f"{name} has uncertain rows, which private play cannot use")
        if Release.__name__ not in each.serves:
            raise RefusedError(f"{name} does not hold a class of rows, which private play needs")
    if not any(
        each.policy and (each.policy.low < each.policy.high).any() for each in match.descriptions
    ):
        raise InputError("the bounds leave no column any room: each has low = high")
    check_agreement(match)
    counted = any(each.weight is None for each in match.descriptions)
    if isinstance(plan.margin, Nu):
        k_for(plan.margin.nu, [1, 1] if counted else match.weights("nu"))
    needed = counted + len(whitening.STEPS) + 2
    if match.exchange.rounds_left < needed:
        least = match.exchange.rounds + needed
        raise InputError(f"private play needs max_rounds of at least {least}")


def _why_not_private(plan: Plan) -> str:
    space = plan.space
    if not (isinstance(space, Lp) and space.p == 2 and space.weights is None):
        return f"the space {space!r} cannot be private: the noise is Euclidean, so p must be 2"
    if plan.strategy != STRATEGIES["fan"]:
        names = (name for name, each in STRATEGIES.items() if each == plan.strategy)
        name = next(names, type(plan.strategy).__name__)
        return f"the strategy {name} cannot be private: it needs exact answers"
    match plan.margin:
        case Hard():
            return "a hard margin cannot be private: its answers are single rows"
        case Cost():
            return "C cannot be private: its search needs exact bounds; give nu or neither"
        case Ramp() if changed := changed_fields(plan.margin):
            return (
                f"{next(iter(changed))} cannot be private: the budget sets how the ramp loss is "
                "smoothed, regularised and descended, so leave it out"
            )
    return ""


def play(
    match: Match, plan: Plan, shares: Sequence[float], questions: spending.Questions
) -> Result:
    """Spend these shares of the two budgets. Questions that a checkpoint holds come first."""
    exchange, policies = match.exchange, [each.policy for each in match.descriptions if each.policy]
    schedule = Schedule(
        spending.noise_level(match, shares),
        is_ramp=isinstance(plan.margin, Ramp),
        nu=plan.margin.nu if isinstance(plan.margin, Nu) else None,
        fixed=questions.is_version_1,
    )
    counted = tuple(each.weight is None for each in match.descriptions)
    progress = Progress(
        spending.largest_sizes(match), counted, whitening.Whitening.within(policies)
    )
    held, steps = deque(questions.held()), deque[Step]()
    is_recorded = match.dimension <= MAX_RECORDED_DIMENSION
    with exchange.playing(lambda: _plane(progress, plan.space) if is_recorded else {}):
        while (
            steps := steps or deque(schedule.next_steps(progress, exchange.rounds_left))
        ) or held:
            step = steps.popleft() if steps else Step("", 0)
            if held:
                question = held.popleft()
                progress = progress.asking(question)
                statistic = getattr(question, "statistic", ERRORS)
                if step.statistic != statistic or not math.isclose(step.part, question.share):
                    steps.clear()  # Another release chose it, so the rest is planned afresh.
            else:
                question = progress.question(step)
                questions.keep(len(progress.asked), question)
            try:
                progress = progress.after(question, *_ask(match, question, shares))
            except RefusedError:
                if progress.position is None or _can_pay(match, question, shares):
                    raise
                break
    return _conclude(match, plan, schedule, progress, shares)


def _ask(match: Match, question: Paid, shares: Sequence[float]) -> tuple[Floats, float]:
    """Both classes' answers, and the deviation of the noise in their sum."""
    if isinstance(question, Histogram):
        return np.array([each.counts for each in match.count(question, shares)]), 0.0
    first, second = match.ask(question, Released, share=[question.share * each for each in shares])
    return np.array([first.values, second.values]), (first + second).deviation


def _can_pay(match: Match, question: Paid, shares: Sequence[float]) -> bool:
    """False if a budget went elsewhere after its reservation lapsed. The plane so far stands."""
    described = match.exchange.round([Describe()] * len(shares), Description)
    return all(
        not each.policy
        or each.policy.remaining + each.policy.reserved >= (question.share or 0) * share
        for each, share in zip(described, shares, strict=True)
    )


def _plane(progress: Progress, space: Space) -> dict[str, Any]:
    """The pair, moved so that its midpoint lies on the plane, and that plane."""
    if (position := progress.position) is None:
        return {}
    coef, intercept = progress.frame.classifier(position.normal, position.offset)
    pair, normal = position.pair, position.normal
    excess = (pair.mean(axis=0) @ normal + position.offset) / (normal @ normal or 1)
    first, second = progress.frame.restore(pair - excess * normal)
    length = space.dual_norm(coef) or 1
    return {"points": (first, second), "normal": coef / length, "offset": -intercept / length}


def _conclude(
    match: Match, plan: Plan, schedule: Schedule, progress: Progress, shares: Sequence[float]
) -> Result:
    played: dict[str, Any] = {"margin": "ramp", "loss": "ramp", "sigma": SIGMAS["ramp"]}
    notes = [spending.too_few_rows(progress.sizes.min(), schedule.noise, match.dimension)]
    if not schedule.is_ramp:
        played = {"margin": "nu"}
    if progress.game is not None:
        given = schedule.given_k(progress)
        k = given if given and not progress.overlaps else max(progress.game.k, given or 1)
        played |= {"k": k, "nu": float(2 * k / progress.sizes.sum())}
        if given and k > given:
            notes.append(
                f"at nu = {schedule.nu:g} the hulls overlap, so nu was raised to {played['nu']:.3g}"
            )
    if position := progress.position:
        coef, intercept = progress.frame.classifier(position.normal, position.offset)
        played |= {"coef": coef, "intercept": intercept, **_plane(progress, plan.space)}
    return match.result(
        match.exchange.halt or Verdict(Status.TRAINED, "; ".join(filter(None, [REASON, *notes]))),
        space=plan.space,
        spread=progress.frame.spread,
        spend=spending.spends(match.federation, [share * (1 - progress.left) for share in shares]),
        **played,
    )
