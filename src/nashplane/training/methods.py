"""Which method plays two classes (exact, private or the ramp loss), and what it refuses."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from nashplane.arrays import Floats
from nashplane.columns.names import listed
from nashplane.coordinator import exact
from nashplane.coordinator.exchange import HaltError
from nashplane.coordinator.match import Match
from nashplane.coordinator.plan import OwnCaps, Plan, Ramp
from nashplane.coordinator.private import play as private
from nashplane.coordinator.result import Result, Status, Stop
from nashplane.errors import InputError, RefusedError

Pair = tuple[int, int]
# A coefficient is a trace if it moves the score by this share of what the strongest one does.
TRACE = 1e-7
# The step of a view that a setting needs.
STEPS = {"kernel": "features", "balanced": "weights", "cv": "folds", "bootstrap": "resample"}
NOT_PRIVATE = {
    "balanced": "the noise is set for rows that all weigh the same",
    "cv": "every fit would take a part of the budget; give holdout to measure one model",
    "bootstrap": "every resample would take a part of the budget",
}


def pairs_of(match: Match) -> list[Pair]:
    """Every two seats. The first is the positive one."""
    return list(combinations(range(len(match.descriptions)), 2))


def check_sites(match: Match, plan: Plan) -> None:
    """Refuse, by name, a setting about the rows that some site cannot honour."""
    for name, why in NOT_PRIVATE.items():
        if getattr(plan, name) and match.is_private:
            raise RefusedError(f"{name} cannot be private: {why}")
    if plan.missing == "robust" and match.is_private:
        raise RefusedError("missing='robust' cannot be private: it makes rows uncertain")
    if plan.missing == "refuse":
        _refuse_gaps(match)
    for name in ("kernel", "cv", "holdout"):
        if getattr(plan, name) and any(each.uncertain for each in match.descriptions):
            raise RefusedError(f"{name} cannot use uncertain rows, which have no single score")
    if plan.bootstrap and isinstance(plan.margin, OwnCaps):
        raise InputError("bootstrap needs a soft margin: give nu or C")
    for site in match.federation.sites:
        site.require(*(step for name, step in STEPS.items() if getattr(plan, name)))


def _refuse_gaps(match: Match) -> None:
    origins = np.array(match.schema.or_numbered(match.dimension).origins)
    for member in (each for members in match.federation.classes for each in members):
        if gaps := member.description.gaps:
            columns = listed([*dict.fromkeys(origins[gaps.weights > 0].tolist())])
            raise InputError(f"{member.site.name} has gaps in {columns}, and --missing is refuse")


def check_pairs(match: Match, plan: Plan) -> None:
    """Refuse a plan that some pair cannot play."""
    for game in map(match.pair, pairs_of(match)) if len(match.descriptions) > 2 else [match]:
        with naming(game):
            _method(game, plan).check(game, plan)


def play_exactly(game: Match, plan: Plan, start: Floats | None = None) -> Result:
    """A game between exact sites. A feature map has its own scale, and gets no other."""
    plan = replace(plan, standardize=False) if game.view.features else plan
    result: Result = _method(game, plan).play(game, plan, start)
    return _with_exact_zeros(result, game) if plan.sparse else result


def _with_exact_zeros(result: Result, game: Match) -> Result:
    """A linear program leaves traces in the coefficients that are 0."""
    if result.coef is None or result.intercept is None:
        return result
    low, high = game.box()
    middle, reach = low / 2 + high / 2, high / 2 - low / 2
    pull = np.abs(result.coef) * (game.deviation() if game.has_rows else reach)
    traces = np.where(pull <= TRACE * pull.max(), result.coef, 0.0)
    intercept = result.intercept + float(traces @ middle)
    return replace(result, coef=result.coef - traces, intercept=intercept)


def trial(match: Match, pair: Pair, plan: Plan, near: Result | None = None) -> Result | None:
    """One of many games, which starts from a result that is `near`. None if it has no classifier.

    Ctrl-C, a lost player and the time limit end them all.
    """
    game = match.pair(pair)
    try:
        _method(game, plan).check(game, plan)
    except InputError:
        return None  # These rows cannot carry the nu that all rows can.
    # A descent has starts of its own, and another would make it a different procedure.
    start = near.normal if near and not isinstance(plan.margin, Ramp) else None
    result = play_exactly(game, plan, start)
    if (halt := game.exchange.halt) and halt.stop != Stop.ROUND_LIMIT:
        raise halt.error or HaltError
    return None if result.coef is None or result.status == Status.OVERLAPPING else result


def _method(match: Match, plan: Plan) -> Any:
    if match.is_private:
        return private
    if isinstance(plan.margin, Ramp):
        from nashplane.coordinator.ramp import training  # SciPy's optimisers are slow to import.

        return training
    return exact


@contextmanager
def naming(game: Match) -> Iterator[None]:
    """Say which pair an error is about, if there are several."""
    try:
        yield
    except InputError as error:
        if game.whole:
            error.args = (f"{' against '.join(game.names)}: {error}",)
        raise
