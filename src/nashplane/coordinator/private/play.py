"""The private method: its checks, which cost nothing, and its rounds."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from nashplane.arrays import Floats
from nashplane.coordinator.exchange import MAX_RECORDED_DIMENSION
from nashplane.coordinator.margins import k_for
from nashplane.coordinator.match import Match
from nashplane.coordinator.plan import Cost, Hard, Nu, Plan, Ramp, changed_fields
from nashplane.coordinator.private import spending, whitening
from nashplane.coordinator.private.agreement import check_agreement
from nashplane.coordinator.private.asking import ask_classes, check_members, has_teams
from nashplane.coordinator.private.mapping import feature_map
from nashplane.coordinator.private.moves import SIGMAS
from nashplane.coordinator.private.opening import Opening, blank_survey, public_bounds
from nashplane.coordinator.private.progress import Paid, Progress, Step, step_name
from nashplane.coordinator.private.schedule import Schedule
from nashplane.coordinator.result import Result, Status, Verdict
from nashplane.coordinator.strategies import STRATEGIES
from nashplane.errors import InputError, RefusedError
from nashplane.protocol import Request
from nashplane.protocol.game import Describe, Description
from nashplane.protocol.private import SERVES_TAIL, Release
from nashplane.protocol.scores import Histogram
from nashplane.spaces.base import Space
from nashplane.spaces.lp import Lp

REASON = "the answers were noisy, so there is a classifier but no certificate"


def check(match: Match, plan: Plan) -> None:
    """Refuse, by name, what private play cannot honour."""
    if why := _why_not_private(plan):
        raise RefusedError(why)
    federation = match.federation
    for name, each in zip(federation.names, federation.descriptions, strict=True):
        if each.uncertain:
            raise RefusedError(f"{name} has uncertain rows, which private play cannot use")
        if Release.__name__ not in each.serves:
            raise RefusedError(f"{name} does not hold a class of rows, which private play needs")
        if has_teams(match) and isinstance(plan.margin, Nu) and SERVES_TAIL not in each.serves:
            raise RefusedError(
                f"{name} runs an older release, which cannot play a given nu privately beside "
                "other sites of its class: upgrade it, or leave nu out"
            )
    bounds = public_bounds(match)
    if not (bounds.low < bounds.high).any():
        raise InputError("the bounds leave no column any room: each has low = high")
    check_members(federation)
    check_agreement(match)
    if plan.kernel:
        feature_map(plan.kernel, blank_survey(match, [1.0] * len(federation.sites)))
    counted = any(each.weight is None for each in match.descriptions)
    if isinstance(plan.margin, Nu):
        k_for(plan.margin.nu, [1, 1] if counted else match.weights("nu"))
    needed = counted + len(whitening.FROM_BOUNDS) + 2
    needed += 3 if plan.kernel else has_teams(match) or match.whole is not None
    if match.exchange.rounds_left < needed:
        least = match.exchange.rounds + needed
        raise InputError(f"private play needs max_rounds of at least {least}")


def _why_not_private(plan: Plan) -> str:
    space = plan.space
    if plan.sparse:
        return "sparse cannot be private: the noise is Euclidean, and leaves no weight at zero"
    if not (isinstance(space, Lp) and space.p == 2 and space.weights is None):
        return f"the space {space!r} cannot be private: the noise is Euclidean, so p must be 2"
    if plan.strategy != STRATEGIES["fan"]:
        names = (name for name, each in STRATEGIES.items() if each == plan.strategy)
        name = next(names, type(plan.strategy).__name__)
        return f"the strategy {name} cannot be private: it needs exact answers"
    if given := plan.play_settings():
        return f"{next(iter(given))} cannot be private: it applies to the exact game"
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
    match: Match,
    plan: Plan,
    shares: Sequence[float],
    questions: spending.Questions,
    opening: Opening,
) -> Result:
    """Spend these shares of the sites' budgets. Questions that a checkpoint holds come first."""
    exchange = match.exchange
    schedule = Schedule(
        spending.noise_level(match, shares),
        is_ramp=isinstance(plan.margin, Ramp),
        fixed=questions.is_version_1,
    )
    nu = plan.margin.nu if isinstance(plan.margin, Nu) else None
    progress = replace(opening.progress(match), nu=nu)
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
                if step.statistic != step_name(question) or not math.isclose(
                    step.part, question.share
                ):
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
    return ask_classes(match, question, shares)


def _can_pay(match: Match, question: Paid, shares: Sequence[float]) -> bool:
    """False if a budget went elsewhere after its reservation lapsed. The plane so far stands."""
    requests = [(site.player, site.stamp(Request(Describe()))) for site in match.federation.sites]
    described = match.exchange.round_of(requests, Description)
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
    notes = [spending.outlook(match, shares, progress.sizes).warning]
    if not schedule.is_ramp:
        played = {"margin": "nu"}
    if k := progress.played_k:
        given = progress.given_k
        played |= {"k": k, "nu": float(2 * k / progress.sizes.sum())}
        if given and k > given:
            notes.append(
                f"at nu = {progress.nu:g} the hulls overlap, so nu was raised to {played['nu']:.3g}"
            )
        elif given and k < given:
            notes.append(f"nu was lowered to {played['nu']:.3g}, as the smaller class is too small")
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
