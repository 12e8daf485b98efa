"""A plan on players who have met: every check first, and then one game for each pair of classes."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from nashplane.coordinator.held_out import hits
from nashplane.coordinator.match import Match
from nashplane.coordinator.plan import Plan
from nashplane.coordinator.preparation import (
    TrainingRows,
    feature_map,
    for_play,
    joint_mean,
    training_rows,
    within_limits,
)
from nashplane.coordinator.private import play as private
from nashplane.coordinator.private import spending
from nashplane.coordinator.private.opening import Opening
from nashplane.coordinator.result import Result, Status, Stop
from nashplane.protocol import amended
from nashplane.training.bootstrap import resampled
from nashplane.training.methods import (
    Pair,
    check_pairs,
    check_sites,
    naming,
    pairs_of,
    play_exactly,
)
from nashplane.training.replay import DivergedError
from nashplane.training.spending import Account, Charge, open_account
from nashplane.training.tuning import Tuned, tune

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
        The classes' size over the noise. A useful model needs 15 or more.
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
    """A result for each pair of seats, of which the first is the positive one.

    `match` has the classes as they were played, and `inputs` in their own columns and weights.
    """

    inputs: Match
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
    """A plan that has passed its checks against the players, and has cost nothing yet.

    `match` has the classes in their own columns, with the gaps of an exact run filled.
    """

    def __init__(self, rows: TrainingRows, plan: Plan, account: Account | None) -> None:
        self.match = account.match if account and rows.match.is_private else rows.match
        self.rows, self.plan, self._account = rows, plan, account
        self._pairs = pairs_of(self.match)
        #: The classes as they are played.
        self._played = self.match
        self._opening: Opening | None = None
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
        games = {pair: self.match.pair(pair) for pair in self._pairs}
        signal, warning = min(
            spending.outlook(game, self._account.shares_of(pair))
            for pair, game in games.items()
            if game.is_private
        )
        charges = tuple(self._account.charges())
        return replace(found, charges=charges, signal=signal, warning=warning)

    def play(self) -> Training:
        """Play every pair. Ctrl-C or a lost player ends play, and is raised when the run closes."""
        tuned = None if self.match.is_private else self._settle()
        results = {pair: self._stored(pair) for pair in self._pairs}
        if self._account and not all(results.values()):
            self._account.reserve()
            if self.match.is_private:
                self._opening = self._account.opening(self.plan)
                self._played = self._opening.match
        played = {pair: result or self._play(pair) for pair, result in results.items()}
        if self._account:
            self._account.is_finished = all(map(_is_final, played.values()))
        played = {pair: self._with_inputs(result) for pair, result in played.items()}
        if tuned:
            played = {pair: tuned.noted_in(result, pair) for pair, result in played.items()}
        training = Training(self.match, self._played, self.plan, played)
        if (self.plan.holdout or self.plan.bootstrap) and training.has_classifier:
            return training if self.match.is_private else self._checked(training)
        return training

    def _settle(self) -> Tuned | None:
        """Choose an exact run's feature map and its setting, and put the sites in that view."""
        plan, tuned = self.plan, None
        if not plan.row_settings:
            return None
        with within_limits("the choice of the feature map or of the setting"):
            features = feature_map(self.match, plan)
            if plan.cv:
                tuned = tune(self.rows.open, plan, features)
                self.plan = replace(plan, margin=tuned.setting.margin)
                features = tuned.setting.map_from(features)
        self._played = for_play(self.match, plan, features)
        if plan.balanced or plan.cv:  # Only now are the weights and the margin known.
            check_pairs(self._played, self.plan)
        return tuned

    def _checked(self, training: Training) -> Training:
        """The training, with its figures on the held-out rows and its resamples."""
        results, played = dict(training.results), self._played
        if self.plan.holdout:
            unseen = self.rows.held_out(played.view.features)
            for pair, result in results.items():
                figures = hits(unseen.pair(pair), played, result).figures()
                results[pair] = replace(result, held_out=figures)
        if self.plan.bootstrap:
            for pair, planes in resampled(played, self.plan, results).items():
                results[pair] = replace(results[pair], resamples=planes)
        return replace(training, results=results)

    def _with_inputs(self, result: Result) -> Result:
        """The result, with what is known of the rows in their own columns."""
        match, gaps = self.match, self.rows.gaps
        found: dict[str, Any] = {"study": match.study, "holdout": self.rows.split}
        if len(places := {each.places for each in match.federation.descriptions}) == 1:
            found["places"] = places.pop()
        if match.has_rows and not match.is_private:
            found["center"] = joint_mean(match)
            found["fill"] = None if self.plan.missing == "refuse" else found["center"]
            found["spread"] = match.deviation() if result.scale is None else result.scale
            found["features"] = self._played.view.features
        if gaps is not None:
            found["gaps"] = gaps.sum(axis=0) / sum(match.weights("filling gaps"))
        return amended(result, **found)

    def _stored(self, pair: Pair) -> Result | None:
        if self._account is None:
            return None
        return self._account.checkpoint.game(pair).result(self._tolerance, self.plan.space)

    @property
    def _tolerance(self) -> float | None:
        return None if self.match.is_private else self.plan.tol

    def _play(self, pair: Pair) -> Result:
        account, opening = self._account, self._opening
        log = account.checkpoint.game(pair) if account else None
        game = self._played.pair(pair, log.stand_in if log else None)
        try:
            with naming(game):
                if account and log and opening and game.is_private:
                    result = private.play(game, self.plan, account.shares_of(pair), log, opening)
                else:
                    result = play_exactly(game, self.plan, log.start() if log else None)
        except DivergedError:
            return self._play(pair)
        result = replace(result, **opening.fields()) if opening else result
        if (halt := game.exchange.halt) and halt.error and not self.error:
            self.error, self._played.exchange.halt = halt.error, halt
            halt.error.result = self._with_inputs(result)  # type: ignore[attr-defined]
        if log and _is_final(result):
            log.finish(self._tolerance, result)
        return result


@contextmanager
def open_run(match: Match, plan: Plan, checkpoint: str | PathLike[str] | None) -> Iterator[Run]:
    """The run of `plan`. Within the block, hand its result to the user: until then it is kept."""
    plan = plan.settled(match.descriptions)
    if plan.row_settings or plan.bootstrap:
        check_sites(match, plan)
    rows = training_rows(match, plan)
    if not (plan.balanced or plan.cv):
        check_pairs(rows.match, plan)
    if checkpoint is None and not match.is_private and plan.allowance is None:
        yield (run := Run(rows, plan, None))
    else:
        kept = rows.match if match.is_private else match
        with open_account(kept, plan.problem(), plan.allowance, checkpoint) as account:
            yield (run := Run(rows, plan, account))
    if run.error:
        raise run.error


def _is_final(result: Result) -> bool:
    return result.stop in (Stop.FINISHED, Stop.STALLED)
