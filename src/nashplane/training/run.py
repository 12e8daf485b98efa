"""A plan on players who have met: every check first, and then one game for each pair of classes."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import combinations
from os import PathLike
from pathlib import Path
from typing import Any

from nashplane.coordinator import exact
from nashplane.coordinator.match import Match
from nashplane.coordinator.plan import Plan, Ramp
from nashplane.coordinator.private import play as private
from nashplane.coordinator.private import spending
from nashplane.coordinator.result import Result, Status, Stop
from nashplane.errors import InputError
from nashplane.training.replay import DivergedError
from nashplane.training.spending import Account, Charge, open_account

Pair = tuple[int, int]
# From the worst to the best.
STATUSES = (Status.OVERLAPPING, Status.UNDECIDED, Status.SEPARATED, Status.TRAINED)


@dataclass(frozen=True)
class Preview:
    """What a run will cost and is likely to be worth. Finding that out costs nothing.

    Attributes
    ----------
    charges : tuple of Charge
        For a private run, what it takes from each site.
    signal : float or None
        The smaller class's size over the noise. A useful model needs 10 or more.
    warning : str
        Why the model is expected to be useless, if it is.
    checkpoint : Path or None
        Where the run is kept.
    is_resumed, is_finished : bool
        Whether that file holds a part of the run already, or all of it.
    """

    charges: tuple[Charge, ...] = ()
    signal: float | None = None
    warning: str = ""
    checkpoint: Path | None = None
    is_resumed: bool = False
    is_finished: bool = False

    def __str__(self) -> str:
        if self.is_finished:
            return f"This run has finished, and {self.checkpoint} holds its result."
        lines = ["This run is exact: it takes no budget, and its answers disclose rows."]
        if self.signal is not None:
            worth = self.warning or "a useful model is expected"
            lines = [
                "This run is private, and takes:",
                *(f"  {each}" for each in self.charges),
                f"The signal is {self.signal:,.1f} ({spending.USEFUL_SIGNAL} is enough): {worth}.",
            ]
        if self.is_resumed:
            lines.append(f"It goes on from {self.checkpoint}, and pays for nothing twice.")
        return "\n".join(lines)


@dataclass(frozen=True)
class Training:
    """A result for each pair of seats, of which the first is the positive one."""

    match: Match
    plan: Plan
    results: dict[Pair, Result]

    @property
    def worst(self) -> Result:
        """The result that speaks for the whole run."""
        return min(self.results.values(), key=lambda result: STATUSES.index(result.status))

    @property
    def rounds(self) -> int:
        """Over all pairs, with the handshake that they share counted once."""
        shared = self.match.exchange.rounds
        return shared + sum(result.rounds - shared for result in self.results.values())

    @property
    def has_classifier(self) -> bool:
        """Whether every pair has a plane to save. A run that can be resumed has none yet."""
        worst, results = self.worst, self.results.values()
        return (
            all(each.coef is not None for each in results)
            and not any(each.stop in (Stop.INTERRUPTED, Stop.PLAYER_LOST) for each in results)
            and worst.status != Status.OVERLAPPING
            and not (worst.spend and worst.status == Status.UNDECIDED)
        )


class Run:
    """A plan that has passed its checks against the players, and has cost nothing yet."""

    def __init__(self, match: Match, plan: Plan, account: Account | None) -> None:
        self.match, self.plan, self._account = account.match if account else match, plan, account
        self._pairs = list(combinations(range(len(match.names)), 2))
        #: The error that cut play short, with its result.
        self.error: BaseException | None = None

    def preview(self) -> Preview:
        if self._account is None:
            return Preview()
        checkpoint = self._account.checkpoint
        found = Preview(
            checkpoint=checkpoint.path,
            is_resumed=checkpoint.is_resumed,
            is_finished=all(map(self._stored, self._pairs)),
        )
        if not self.match.is_private:
            return found
        levels = []
        for pair in self._pairs:
            if (game := self.match.pair(pair)).is_private:
                noise = spending.noise_level(game, self._account.shares_of(pair))
                levels.append((spending.smaller_size(game), noise))
        smaller, noise = min(levels, key=lambda level: level[0] / level[1])
        warning = spending.too_few_rows(smaller, noise, self.match.dimension)
        charges = tuple(self._account.charges())
        return replace(found, charges=charges, signal=smaller / noise, warning=warning)

    def play(self) -> Training:
        """Play every pair. Ctrl-C or a lost player ends play, and is raised when the run closes."""
        results = {pair: self._stored(pair) for pair in self._pairs}
        if self._account and not all(results.values()):
            self._account.reserve()
        played = {pair: result or self._play(pair) for pair, result in results.items()}
        if self._account:
            self._account.is_finished = all(map(_is_final, played.values()))
        return Training(self.match, self.plan, played)

    def _stored(self, pair: Pair) -> Result | None:
        if self._account is None:
            return None
        return self._account.checkpoint.game(pair).result(self._tolerance, self.plan.space)

    @property
    def _tolerance(self) -> float | None:
        return None if self.match.is_private else self.plan.tol

    def _play(self, pair: Pair) -> Result:
        account = self._account
        game, log = account.game(pair) if account else (self.match.pair(pair), None)
        try:
            with _naming(game, len(self._pairs)):
                if account and log and game.is_private:
                    result = private.play(game, self.plan, account.shares_of(pair), log)
                else:
                    result = _method(game, self.plan).play(game, self.plan, log and log.start())
        except DivergedError:
            return self._play(pair)
        if not game.is_private and game.has_rows:
            spread = game.deviation() if result.scale is None else result.scale
            result = replace(result, spread=spread)
        if (halt := game.exchange.halt) and halt.error and not self.error:
            self.error, self.match.exchange.halt = halt.error, halt
            halt.error.result = result  # type: ignore[attr-defined]
        if log and _is_final(result):
            log.finish(self._tolerance, result)
        return result


@contextmanager
def open_run(match: Match, plan: Plan, checkpoint: str | PathLike[str] | None) -> Iterator[Run]:
    """The run of `plan`. Within the block, hand its result to the user: until then it is kept."""
    plan = plan.settled(match.has_rows)
    pairs = list(combinations(range(len(match.names)), 2))
    for game in map(match.pair, pairs):
        with _naming(game, len(pairs)):
            _method(game, plan).check(game, plan)
    if checkpoint is None and not match.is_private and plan.allowance is None:
        yield (run := Run(match, plan, None))
    else:
        with open_account(match, plan.problem(), plan.allowance, checkpoint) as account:
            yield (run := Run(match, plan, account))
    if run.error:
        raise run.error


def _method(match: Match, plan: Plan) -> Any:
    if match.is_private:
        return private
    if isinstance(plan.margin, Ramp):
        from nashplane.coordinator.ramp import training  # SciPy's optimisers are slow to import.

        return training
    return exact


@contextmanager
def _naming(game: Match, pairs: int) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        if pairs > 1:
            error.args = (f"{' against '.join(game.names)}: {error}",)
        raise


def _is_final(result: Result) -> bool:
    return result.stop in (Stop.FINISHED, Stop.STALLED)
