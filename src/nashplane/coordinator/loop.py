"""The one loop that runs every strategy, and the verdict that it reaches.

Theorem 4: for disjoint sets in a smooth space, the Nash equilibria are the nearest pairs. Any pair
bounds the distance from above and any slab from below, so where the two meet, play is at one.
"""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any, Protocol, runtime_checkable

import numpy as np

from nashplane.coordinator.game import Game
from nashplane.coordinator.referee import Referee
from nashplane.coordinator.result import Result, Status, Verdict, stalled
from nashplane.errors import FalseAnswerError
from nashplane.pieces import is_built_in
from nashplane.spaces import contract

PATIENCE = 30
# Sets whose extreme points come from a solver may cross the bounds by this share, and no others.
CONTRADICTION = 1e-7
# Play is over once all but this share of the gap is the allowance for rounding.
ROUNDING_SHARE = 0.01

SEPARATED = Verdict(Status.SEPARATED, "the bounds on the distance agree to the tolerance")
ENOUGH = stalled("stopped before the tolerance was reached")
COARSE = stalled(
    "a column's offset is so large against its spread that its rounding keeps the bounds apart: "
    "subtract the offset at every site, or raise tol"
)
HIDDEN = stalled(
    "a column is constant up to rounding and was left out, but in its own units that rounding "
    "keeps the bounds apart: standardise, or drop the column"
)
NOT_SMOOTH = stalled(
    "the bounds stopped improving: the norm is not smooth (as for p = 1 or inf), so best "
    "responses can come to rest short of the nearest pair; the fan strategy does not"
)
AT_REST = stalled("the bounds stopped improving, at the limit of floating point; raise tol")
BLURRED = stalled(
    "the network's noise and rounding keep the bounds apart: lower its noise, raise its bits, or "
    "raise tol"
)
DROWNED = stalled(
    "the sets overlap, or are nearer than the network's noise and rounding can tell: lower its "
    "noise, or raise its bits"
)
RESIGNED = stalled("the strategy made no further move")


@runtime_checkable
class Strategy(Protocol):
    """A way to choose moves: any object with the generator `play`.

    Examples
    --------
    >>> from nashplane import Ball, solve
    >>> class Alternate:
    ...     def play(self, game):
    ...         while True:
    ...             game.respond_in_turn(game.pair.second, game.pair.normal[None])
    ...             yield
    >>> print(solve(Ball(1, center=[0, 0]), Ball(1, center=[3, 4]), strategy=Alternate()).status)
    separated
    """

    def play(self, game: Game) -> Iterator[None]:
        """Make moves, and yield whenever the bounds may have changed.

        Parameters
        ----------
        game : Game
            The moves and the bounds so far. The loop stops asking once these decide.
        """


def run(
    game: Game,
    strategy: Strategy,
    settle: bool = True,
    enough: Callable[[Game], bool] = lambda _: False,
) -> Verdict:
    """Play until the certificate decides, progress stops, the run halts or it is `enough`.

    With `settle`, the players also answer the final pair's own hyperplane, which gives payoffs.
    """
    exchange, verdict, first_round = game.match.exchange, AT_REST, game.match.exchange.rounds
    with exchange.playing(game.record):
        if game.warm_start.start is not None:
            game.begin(game.warm_start.start)
        verdict = _play(game, strategy, enough)
        game.settle(may_ask=settle)
        game.rest()
    if game.rest() and exchange.rounds > first_round:  # Play was cut short after its last record.
        exchange.amend(exchange.rounds, **game.record())
    return _certificate(game) or exchange.halt or verdict


def _play(game: Game, strategy: Strategy, enough: Callable[[Game], bool]) -> Verdict:
    first_round = improved = game.match.exchange.rounds
    least_upper, most_width = np.inf, -np.inf
    steps = (
        strategy.play(game) if is_built_in(strategy, "play") else Referee(game, strategy).steps()
    )
    for _ in chain([None], steps):
        if verdict := _certificate(game):
            return verdict
        if enough(game):
            return ENOUGH
        if _is_mostly_rounding(game, ROUNDING_SHARE):
            return _coarse(game)
        now, width = game.match.exchange.rounds, game.slab.width if game.slab else -np.inf
        if game.upper < least_upper * (1 - 1e-14) or width > most_width + 1e-14 * game.upper:
            least_upper, most_width, improved = game.upper, width, now
        if now - improved > _patience(game, improved - first_round):
            return _stall(game, now - improved)
    return RESIGNED


def _patience(game: Game, useful_rounds: int) -> float:
    """How many rounds may pass without a better bound."""
    exchange = game.match.exchange
    if exchange.patience is not None:
        return exchange.patience
    # A bundle in many dimensions must collect many points before either bound moves.
    least = PATIENCE + (0 if _is_at_precision(game) else game.dimension // 4)
    return max(least * exchange.network.slowdown, useful_rounds)


def _stall(game: Game, waited: int) -> Verdict:
    if _is_mostly_rounding(game, 1.0):
        return _coarse(game)
    if _is_at_precision(game):
        return AT_REST
    if not game.space.smooth and game.match.exchange.network.is_faithful:
        return NOT_SMOOTH
    return stalled(
        f"the bounds stopped improving for {waited} rounds, at a gap of "
        f"{1 - game.lower / game.upper:.2g}: raise patience to play on, or raise tol"
    )


def _coarse(game: Game) -> Verdict:
    if not game.match.exchange.network.distorts:
        return COARSE
    return BLURRED if game.lower else DROWNED


def _is_at_precision(game: Game) -> bool:
    return game.upper - game.lower <= 1e-9 * game.upper


def _certificate(game: Game) -> Verdict | None:
    """The verdict that the bounds prove, if there is one."""
    if game.lower > game.upper * (1 + CONTRADICTION) + game.frame.touching:
        _check_space(game)
        names = " or ".join(game.match.names)
        raise FalseAnswerError(names, "the answers contradict each other: no certificate")
    if game.certifies(game.pair):
        return SEPARATED
    if not game.is_touching:
        return None
    advice = "shrink them or move them apart"
    if game.match.has_rows:
        advice = "use a soft margin with a larger nu (nu='auto' finds one), or less uncertainty"
    but = " except for the rounding of a constant column" if game.frame.hides else ""
    reason = f"the sets overlap{but}, so no plane separates them: {advice}"
    return Verdict(Status.OVERLAPPING, reason)


def _check_space(game: Game) -> None:
    """Check a user's own norm at the pair and the slab that the bounds rest on."""
    if game.slab and contract.is_users(game.space):
        contract.check_near(game.space, [game.pair.first - game.pair.second], [game.slab.normal])


def _is_mostly_rounding(game: Game, share: float) -> bool:
    """Whether the gap, less the allowance for coarse columns, is within this share of that."""
    if game.slab is None or not game.frame.is_coarse:
        return False
    distance = game.space.norm(game.pair.first - game.pair.second)
    allowance = game.upper - distance
    # Inexact points never show that sets meet, so there a distance near 0 is all there is to find.
    width = max(game.slab.width, 0 if game.match.exchange.network.distorts else -np.inf)
    return allowance > 0 and distance - width <= share * allowance


def conclude(game: Game, verdict: Verdict, **fields: Any) -> Result:
    """The result of a finished game in the players' own units, with these `fields` for its own."""
    match, frame, pair, slab = game.match, game.frame, game.pair, game.slab
    _check_space(game)
    whole = pair._replace(distance=frame.with_constants(game.upper))
    if verdict is SEPARATED and not game.certifies(whole):
        verdict = HIDDEN
    found = game.bounds() | game.plane((slab or pair).normal)
    if verdict.status == Status.OVERLAPPING:
        found["payoffs"] = 0.0, 0.0
    if slab and game.lower > 0:
        # Theorems 3 and 5: the SVM's margins of +1 and -1 lie at the two k-th scores.
        alpha, beta = slab.thresholds()[:, 0] * [1, -1]
        half_width = max(alpha - beta, slab.width) / 2 * frame.unit
        shift = ((alpha + beta) - slab.normal @ (pair.first + pair.second)) / 2 * frame.unit
        found["coef"] = found["normal"] / half_width
        found["intercept"] = float(-(found["offset"] + shift) / half_width)
    k, other = (k or each.k for k, each in zip(game.ks, match.descriptions, strict=True))
    if k and k == other:
        found |= {"k": k, "nu": 2 * k / sum(match.weights("nu"))}
    found |= {"margin": "nu", "space": frame.original_space, "scale": frame.scale}
    return match.result(verdict, **found | fields)
