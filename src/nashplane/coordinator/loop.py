"""The one loop that runs every strategy, and the verdict that it reaches.

Theorem 4: for disjoint sets in a smooth space, the Nash equilibria are the nearest pairs. Any pair
bounds the distance from above and any slab from below, so where the two meet, play is at one.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import numpy as np

from nashplane.coordinator.game import Game
from nashplane.coordinator.result import Result, Status
from nashplane.errors import FalseAnswerError

PATIENCE = 30
# Sets whose extreme points come from a solver may cross the bounds by this share, and no others.
CONTRADICTION = 1e-7
# Play is over once all but this share of the gap is the allowance for rounding.
ROUNDING_SHARE = 0.01
COARSE = (
    "a column's offset is so large against its spread that its rounding keeps the bounds apart: "
    "subtract the offset at every site, or raise tol"
)
HIDDEN = (
    "a column is constant up to rounding and was left out, but in its own units that rounding "
    "keeps the bounds apart: standardise, or drop the column"
)
# Records of longer vectors would outgrow the rest of the run.
MAX_RECORDED_DIMENSION = 2048


@runtime_checkable
class Strategy(Protocol):
    """A way to choose moves."""

    def play(self, game: Game) -> Iterator[None]:
        """Make moves, and yield whenever the bounds may have changed."""


@dataclass(frozen=True)
class Verdict:
    """How a game ended."""

    status: Status
    reason: str


def run(
    game: Game,
    strategy: Strategy,
    tol: float,
    settle: bool = True,
    enough: Callable[[Game], bool] | None = None,
) -> Verdict:
    """Play until the certificate decides, progress stops, the rounds run out or it is `enough`.

    With `settle`, the players also answer the final pair's own hyperplane, which gives payoffs.
    """
    exchange, game.tol = game.match.exchange, tol
    first_round = improved = exchange.rounds
    record = (np.inf, -np.inf)
    moves, verdict = strategy.play(game), None
    with exchange.playing(lambda: record_of(game)):
        game.begin()
        while not (verdict := _decide(game, tol)):
            if enough and game.slab and enough(game):
                return Verdict(Status.UNDECIDED, "stopped before the tolerance was reached")
            if _only_rounding_is_left(game):
                verdict = Verdict(Status.UNDECIDED, COARSE)
                break
            bounds = (game.upper, game.slab.width if game.slab else -np.inf)
            if bounds[0] < record[0] * (1 - 1e-14) or bounds[1] > record[1] + 1e-14 * game.upper:
                record, improved = bounds, exchange.rounds
            waited = exchange.rounds - improved
            if waited > max(PATIENCE, improved - first_round) or next(moves, True):
                verdict = Verdict(Status.UNDECIDED, _why_stalled(game))
                break
        if settle and verdict.status != Status.OVERLAPPING and game.pair.payoffs is None:
            game.extremes(game.pair.normal[None])
    if exchange.halt:
        verdict = Verdict(Status.UNDECIDED, exchange.halt.reason)
    assert verdict is not None
    return _decide(game, tol) or verdict


def _decide(game: Game, tol: float) -> Verdict | None:
    lower, upper = game.lower, game.upper
    if lower > upper * (1 + CONTRADICTION) + game.frame.touching:
        raise FalseAnswerError(
            " or ".join(game.match.names), "the answers contradict each other: no certificate"
        )
    if lower > 0 and upper - lower <= tol * upper:
        if game.settled and game.settled.distance - lower <= tol * game.settled.distance:
            game.pair, game.waiting = game.settled, []
        return Verdict(Status.SEPARATED, "the bounds on the distance agree to the tolerance")
    if game.is_touching:
        advice = (
            "use a soft margin with a larger nu (nu='auto' finds one), or less uncertainty"
            if game.match.has_rows
            else "shrink them or move them apart"
        )
        but = " except for the rounding of a constant column" if game.frame.hidden.any() else ""
        return Verdict(
            Status.OVERLAPPING, f"the sets overlap{but}, so no plane separates them: {advice}"
        )
    return None


def _only_rounding_is_left(game: Game) -> bool:
    if game.slab is None or not any(error.any() for error in game.frame.errors):
        return False
    distance = game.space.norm(game.pair.first - game.pair.second)
    allowance = game.upper - distance
    return allowance > 0 and distance - game.slab.width <= ROUNDING_SHARE * allowance


def whole_upper(game: Game) -> float:
    """The upper bound with the constant columns put back, in the frame's unit."""
    if not game.frame.hidden.any():
        return game.upper
    return game.space.norm(np.append(game.frame.hidden, game.upper))


def _why_stalled(game: Game) -> str:
    if not game.space.smooth and game.upper - game.lower > 1e-9 * game.upper:
        return (
            "the bounds stopped improving: the norm is not smooth (as for p = 1 or inf), so best "
            "responses can come to rest short of the nearest pair; the fan strategy does not"
        )
    return (
        "the bounds stopped improving, at the limit of this strategy in floating point; raise tol"
    )


def _payoffs(game: Game) -> tuple[float, float] | None:
    payoffs = game.pair.payoffs
    return payoffs and (payoffs[0] * game.frame.unit, payoffs[1] * game.frame.unit)


def record_of(game: Game) -> dict[str, Any]:
    """Where play stands, as the fields of a round's record."""
    frame, pair = game.frame, game.pair
    standing = {
        "lower": min(game.lower, game.upper) * frame.unit,
        "upper": whole_upper(game) * frame.unit,
        "payoffs": _payoffs(game),
    }
    if pair.payoffs is None:
        game.waiting.append(len(game.match.exchange.history) + 1)
    if game.match.dimension > MAX_RECORDED_DIMENSION:
        return standing
    first, second = frame.original_pair(pair.first, pair.second)
    normal = frame.original_normals(pair.normal)
    offset = float(normal @ (first + second) / 2)
    return {**standing, "points": (first, second), "normal": normal, "offset": offset}


def conclude(game: Game, verdict: Verdict) -> Result:
    """The result of a finished game, in the players' own units."""
    match, frame, pair, slab = game.match, game.frame, game.pair, game.slab
    match.exchange.close_round()
    upper = whole_upper(game)
    is_widened = upper > game.upper and upper - game.lower > game.tol * upper
    if verdict.status == Status.SEPARATED and is_widened:
        verdict = Verdict(Status.UNDECIDED, HIDDEN)
    first, second = frame.original_pair(pair.first, pair.second)
    normal = frame.original_normals(slab.normal if slab else pair.normal)
    offset = float(normal @ (first / 2 + second / 2))
    coef = intercept = None
    if slab and game.lower > 0:
        # Theorems 3 and 5: the SVM's margins of +1 and -1 lie at the two k-th scores.
        alpha, beta = slab.thresholds[0, 0], -slab.thresholds[1, 0]
        half_width = max(alpha - beta, slab.width) / 2 * frame.unit
        shift = ((alpha + beta) - slab.normal @ (pair.first + pair.second)) / 2 * frame.unit
        coef, intercept = normal / half_width, float(-(offset + shift) / half_width)
    ks = {k or each.k for k, each in zip(game.ks, match.descriptions, strict=True)}
    k = ks.pop() if len(ks) == 1 else None
    overlapping = verdict.status == Status.OVERLAPPING
    return Result(
        status=verdict.status,
        reason=verdict.reason,
        lower=min(game.lower, game.upper) * frame.unit,
        upper=upper * frame.unit,
        points=(first, second),
        normal=normal,
        offset=offset,
        rounds=match.exchange.rounds,
        history=tuple(match.exchange.history),
        space=frame.original_space,
        payoffs=(0.0, 0.0) if overlapping else _payoffs(game),
        coef=coef,
        intercept=intercept,
        margin="nu",
        k=k,
        nu=2 * k / sum(match.weights("nu")) if k else None,
        scale=frame.scale,
        columns=match.columns,
        categories=match.schema.categories,
    )
