"""A private run from its checks to its result. Nothing is spent until every check has passed."""

import warnings
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from nashplane.coordinator.loop import MAX_RECORDED_DIMENSION, Strategy
from nashplane.coordinator.margins import k_for
from nashplane.coordinator.match import Match
from nashplane.coordinator.private import whitening
from nashplane.coordinator.private.moves import Moves
from nashplane.coordinator.private.spending import Allowance, Purse, SmallDataWarning, spends
from nashplane.coordinator.result import Result, Status
from nashplane.errors import InputError, RefusedError
from nashplane.protocol.private import Release
from nashplane.spaces.base import Space
from nashplane.spaces.lp import Lp

OPENING_ROUNDS = 8
# Up to this signal the game makes the best use of the whole allowance. Beyond it the game's own
# error outweighs the noise, and the surplus does more in a descent.
GAME_SIGNAL = 75.0
# So it does where the hulls part only at this share of the smaller class: the classes then overlap
# so much that the midpoint is a poor threshold.
DEEP_TAIL = 0.75
HINGE_SIGMA, RAMP_SIGMA = 1.0, 0.7
REASON = "the answers were noisy, so there is a classifier but no certificate"


def play_privately(
    match: Match,
    space: Space,
    nu: float | Literal["auto"] | None,
    C: float | None,
    strategy: str | Strategy,
    allowance: Allowance,
) -> Result:
    """The private game, at a given nu or at one that it finds and then refines."""
    if C is not None:
        raise RefusedError("C cannot be private: its search needs exact bounds; give nu or neither")
    if strategy != "fan":
        name = strategy if isinstance(strategy, str) else type(strategy).__name__
        raise RefusedError(f"the strategy {name} cannot be private: it needs exact answers")
    k = None if nu is None or nu == "auto" else max(k_for(nu, match.weights("nu")), 1.0)
    run = _Run(match, space, allowance, k)
    purse, moves = run.purse, run.moves
    if k is not None:
        moves.play(run.allowed(max(2 * OPENING_ROUNDS, run.rounds_bought)), purse.left)
    else:
        part = np.clip(0.5 * (GAME_SIGNAL / purse.signal) ** 2, 0.15, 0.5)
        moves.play(run.allowed(2 * OPENING_ROUNDS) // 2, float(part * purse.left))
        if purse.signal <= GAME_SIGNAL and moves.k < DEEP_TAIL * purse.sizes.min():
            moves.play(run.allowed(OPENING_ROUNDS), purse.left)
        else:
            moves.descend(run.allowed(run.rounds_bought), "hinge", HINGE_SIGMA)
    return replace(run.result(), k=moves.k, nu=float(2 * moves.k / purse.sizes.sum()))


def train_ramp_privately(
    match: Match,
    space: Space,
    radius: float | None = None,
    alpha: float | None = None,
    allowance: Allowance = None,
) -> Result:
    """Noisy descent on the ramp loss. It skips the game, whose plane wrong labels mislead."""
    if radius is not None or alpha is not None:
        raise RefusedError(
            f"{'alpha' if radius is None else 'radius'} cannot be private: the noise sets how far "
            "the ramp loss is regularised, so give neither radius nor alpha"
        )
    run = _Run(match, space, allowance)
    run.moves.descend(run.allowed(run.rounds_bought), "ramp", RAMP_SIGMA)
    return run.result()


class _Run:
    """A run that has passed its checks and whitened the rows."""

    def __init__(
        self, match: Match, space: Space, allowance: Allowance, k: float | None = None
    ) -> None:
        _check(match, space)
        self._match, self._space, exchange = match, space, match.exchange
        self.purse = Purse(match, allowance)
        self.rounds_bought = int(np.clip(3 * self.purse.signal**0.4, 12, 60))
        if self.allowed(whitening.ROUNDS + 2) < whitening.ROUNDS + 2:
            least = exchange.rounds + whitening.ROUNDS + 2
            raise InputError(f"private play needs max_rounds of at least {least}")
        if self.purse.warning:
            warnings.warn(self.purse.warning, SmallDataWarning, stacklevel=3)
        self._frame = whitening.whiten(self.purse)
        self.moves = Moves(self.purse, self._frame, k)
        exchange.close_round()
        if match.dimension <= MAX_RECORDED_DIMENSION:
            exchange.standing = self._standing

    def allowed(self, rounds: int) -> int:
        """As many of these rounds as `max_rounds` leaves room for."""
        exchange = self._match.exchange
        limit = exchange.max_rounds
        return rounds if limit is None else int(min(rounds, limit - exchange.rounds))

    def _standing(self) -> dict[str, Any]:
        """The pair, moved so that its midpoint lies on the plane, and that plane."""
        position = self.moves.position
        coef, intercept = self._frame.classifier(position.normal, position.offset)
        pair, normal = position.pair, position.normal
        excess = (pair.mean(axis=0) @ normal + position.offset) / (normal @ normal or 1)
        first, second = self._frame.restore(pair - excess * normal)
        length = self._space.dual_norm(coef) or 1
        return {"points": (first, second), "normal": coef / length, "offset": -intercept / length}

    def result(self) -> Result:
        match, position = self._match, self.moves.position
        match.exchange.close_round()
        coef, intercept = self._frame.classifier(position.normal, position.offset)
        return Result(
            status=Status.UNDECIDED,
            reason=f"{REASON}; {self.purse.warning}" if self.purse.warning else REASON,
            lower=0.0,
            upper=np.inf,
            rounds=match.exchange.rounds,
            history=tuple(match.exchange.history),
            space=self._space,
            coef=coef,
            intercept=intercept,
            columns=match.columns,
            categories=match.categories,
            spend=spends(match, self.purse.shares),
            **self._standing(),
        )


def _check(match: Match, space: Space) -> None:
    if not (isinstance(space, Lp) and space.p == 2 and space.weights is None):
        raise RefusedError(
            f"the space {space!r} cannot be private: the noise is Euclidean, so p must be 2"
        )
    for name, each in zip(match.names, match.descriptions, strict=True):
        if each.uncertain:
            raise RefusedError(f"{name} has uncertain rows, which private play cannot use")
        if Release.__name__ not in each.serves:
            raise RefusedError(f"{name} does not hold a class of rows, which private play needs")
