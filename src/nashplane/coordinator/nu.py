"""The nu form: one nu, a path over several, the usable range, and the automatic choice."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from nashplane.arrays import Floats
from nashplane.coordinator.game import Game
from nashplane.coordinator.loop import conclude
from nashplane.coordinator.margins import SoftMargins, k_for
from nashplane.coordinator.result import Result, Status, Stop, Verdict
from nashplane.protocol.scores import Histogram

# The automatic nu lies this far into the usable range, or further if few columns are wanted.
AUTOMATIC_SHARE, SPARSE_SHARE = 0.1, 0.25
# A usable range below this share of the largest nu is of no use if one class is this many times
# as heavy as the other.
NARROW_RANGE, UNEVEN = 0.15, 2.0
# Candidate thresholds for a score whose margins are at -1 and 1, finest between those.
THRESHOLDS = np.sinh(np.linspace(-10, 10, 2001))
UNFINISHED = Verdict(
    Status.UNDECIDED,
    "the rounds ran out during the search for nu; raise max_rounds",
    Stop.ROUND_LIMIT,
)


def usable_range(
    margins: SoftMargins, precision: float, proven: bool = True
) -> tuple[float, float] | None:
    """The nu above the first and up to the second separate the hulls."""
    least = margins.least_k(precision, proven)
    if least is None:
        return None
    return 2 * least / margins.total, 2 * margins.largest_k / margins.total


def solve_at_nu(margins: SoftMargins, nu: float, tol: float) -> Result:
    """The game at a given nu. Where the hulls overlap, the result says which nu would do."""
    game, verdict = margins.play(k_for(nu, margins.weights), tol, settle=True)
    if verdict.status != Status.OVERLAPPING:
        return conclude(game, verdict)
    usable = usable_range(margins, 1e-4)
    if margins.match.exchange.is_spent:  # A search that was cut short has not found the limit.
        return conclude(game, verdict)
    reason = _overlap_advice(margins, usable) or verdict.reason
    return conclude(game, verdict, reason=reason, usable_nu=usable)


def solve_at_automatic_nu(margins: SoftMargins, tol: float, is_sparse: bool = False) -> Result:
    """The game a little way into the usable range, which is where classifiers do best.

    A small class may lie within a large one's hull at every nu, or nearly so, and then the plane
    sets apart only a few of its rows. Weighted equally, the two part.
    """
    usable = usable_range(margins, AUTOMATIC_SHARE / 2, proven=False)
    exchange, k = margins.match.exchange, margins.largest_k
    if exchange.is_spent:  # The search's last game has all that is known.
        game, _ = margins.play(margins.game, tol, settle=True)
        return conclude(game, exchange.halt or UNFINISHED)
    is_uneven = max(margins.weights) > UNEVEN * k
    if usable is not None and not (is_uneven and usable[0] > (1 - NARROW_RANGE) * usable[1]):
        share = SPARSE_SHARE if is_sparse else AUTOMATIC_SHARE
        k = k_for(usable[0] + share * (usable[1] - usable[0]), margins.weights)
        return conclude(*margins.play(k, tol, settle=True), usable_nu=usable)
    if margins.weights[0] == margins.weights[1]:
        result = conclude(*margins.play(k, tol, settle=True))
        return replace(result, reason=_overlap_advice(margins, None) or result.reason)
    balanced = SoftMargins(margins.frame, margins.strategy, balanced=True)
    result = solve_at_automatic_nu(balanced, tol, is_sparse)
    if result.coef is None or result.intercept is None:
        return result
    cause = "no nu separates the hulls" if usable is None else "the hulls barely part at any nu"
    reason = f"{cause}, so the classes were weighted equally; {result.reason}"
    intercept = _best_intercept(balanced.game, result.coef, result.intercept)
    verdict = Verdict(result.status, reason, result.stop)
    return conclude(balanced.game, verdict, margin="balanced nu", intercept=intercept)


def _best_intercept(game: Game, coef: Floats, intercept: float) -> float:
    """The intercept that errs least at the classes' real weights."""
    if not any(each.uncertain for each in game.match.descriptions):
        with game.match.exchange.playing(game.record):
            first, second = game.match.count(Histogram(coef, intercept, THRESHOLDS))
            errors = (first.counts - second.counts).cumsum()[:-1]
            best = THRESHOLDS[errors <= errors.min() + 1e-12 * np.abs(errors).max()]
            return intercept - float(best[np.abs(best).argmin()])
    return intercept


def _overlap_advice(margins: SoftMargins, usable: tuple[float, float] | None) -> str | None:
    if usable is not None:
        return (
            f"the hulls overlap for nu <= {usable[0]:.4g}; "
            f"the usable range is {usable[0]:.4g} < nu <= {usable[1]:.4g}"
        )
    if not margins.game.is_touching:
        return None
    cause = (
        "the classes' means coincide"
        if margins.frame.coincide(*margins.game.means)
        else "the smaller class's mean lies within the other's hull even at the largest nu; "
        "weight the classes equally, reduce any uncertainty, or add columns"
    )
    return f"the hulls overlap, and no nu helps: {cause}"


def solve_path(margins: SoftMargins, nus: Iterable[float], tol: float) -> list[Result]:
    """The games at several nu, played from the largest, whose points lie in all other hulls."""
    ks = [k_for(nu, margins.weights) for nu in nus]
    results, played = {}, 0
    for k in sorted(set(ks), reverse=True):
        result = conclude(*margins.play(k, tol, settle=True))
        results[k] = replace(result, rounds=result.rounds - played, history=result.history[played:])
        played = result.rounds
    return [results[k] for k in ks]
