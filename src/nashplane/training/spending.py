"""Spending safely: say what a run will cost, reserve it, and checkpoint without being asked."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from nashplane.coordinator.exchange import receive
from nashplane.coordinator.match import Match
from nashplane.coordinator.plan import Plan
from nashplane.coordinator.private import spending
from nashplane.coordinator.private.opening import Opening, can_survey, with_survey, without_survey
from nashplane.coordinator.result import Spend
from nashplane.errors import InputError, PlayerError, RefusedError
from nashplane.protocol import Request
from nashplane.protocol.private import Reserve, Reserved
from nashplane.training.checkpoint import AutomaticPlace, Checkpoint
from nashplane.training.replay import GameLog, reservation_name


@dataclass(frozen=True)
class Charge:
    """What a run takes from one site: a `spend`, or None if the site answers exactly.

    `share` and `leaving` are parts of its whole budget.
    """

    site: str
    spend: Spend | None
    share: float
    leaving: float

    def __str__(self) -> str:
        if self.spend is None:
            return f"from {self.site}: exact answers, which no guarantee covers"
        return (
            f"from {self.site}: epsilon {self.spend.epsilon:.3g} at delta {self.spend.delta:g} "
            f"({self.share:.0%} of its budget, leaving {self.leaving:.0%})"
        )


class Account:
    """A run's checkpoint, and its `shares` of the sites' budgets. `reserve` takes them."""

    def __init__(self, checkpoint: Checkpoint, allowance: Any) -> None:
        self.checkpoint, self.match = checkpoint, checkpoint.match
        self._federation = self.match.federation
        self.shares = spending.shares(self._federation, allowance)
        #: Whether every game has been played to its end.
        self.is_finished = False
        self._has_reserved = False

    def charges(self) -> list[Charge]:
        """One for each site."""
        sites, drawn = self._federation.sites, defaultdict[str, float](float)
        policies = [site.description.policy for site in sites]
        for policy, share in zip(policies, self.shares, strict=True):
            drawn[policy.ledger if policy else ""] += share
        spends, charges = spending.spends(self._federation, self.shares), []
        for site, policy, share, spend in zip(sites, policies, self.shares, spends, strict=True):
            taken = drawn[policy.ledger] if policy and policy.ledger else share
            leaving = max(policy.remaining - taken, 0.0) if policy else 0.0
            charges.append(Charge(site.name, spend, share, leaving))
        return charges

    def shares_of(self, pair: tuple[int, int]) -> list[float]:
        """For each site of a pair of classes. A site's share is split evenly over its games."""
        games = spending.games_of(self._federation)
        return [
            self.shares[site.number] / (games[site] if site.description.policy else 1)
            for site in self._federation.among(pair).sites
        ]

    def game(self, pair: tuple[int, int]) -> tuple[Match, GameLog]:
        """Two classes, whose sites answer from the checkpoint where they can, and their entries."""
        log = self.checkpoint.game(pair)
        return self.match.pair(pair, log.stand_in), log

    def opening(self, plan: Plan) -> Opening:
        """Survey the classes of a private run, if its sites and its checkpoint allow."""
        log = self.checkpoint.survey()
        if log is None or not can_survey(self.match):
            return without_survey(self.match)
        sites = self._federation.with_sites(log.stand_in)
        asked = replace(self.match, federation=sites).stamped()
        return with_survey(self.match, asked, plan, self.shares, log)

    def reserve(self) -> None:
        """Start the checkpoint, and have every holder set its share aside or none."""
        self.checkpoint.begin()
        self._has_reserved = True
        try:
            self._hold(self.shares)
        except RefusedError:
            # A run that has paid for something goes on for as long as the budgets allow.
            if not self.checkpoint.has_paid:
                self.release()
                self.checkpoint.discard()
                raise

    def release(self) -> None:
        """Give back what is reserved and unspent. Where that fails, it lapses by itself."""
        if self._has_reserved:
            with suppress(InputError, PlayerError):
                self._hold([0.0] * len(self.shares))

    def _hold(self, shares: Sequence[float]) -> None:
        # One after the other, in the order of their budgets' names: of two rival runs, one wins.
        sites = self._federation.sites
        ledgers = {site: own.ledger for site in sites if (own := site.description.policy)}
        for site in sorted(ledgers, key=ledgers.__getitem__):
            if Reserve.__name__ in site.description.serves:
                run = reservation_name(self.checkpoint.run, site.number)
                request = Request(Reserve(shares[site.number]), run=run)
                if site.view and site.view.split:  # Held-out rows may have their own budget.
                    request = site.stamp(request)
                receive(site.player, site.player.ask(request), Reserved)


@contextmanager
def open_account(
    match: Match, problem: dict[str, Any], allowance: Any, path: str | PathLike[str] | None = None
) -> Iterator[Account]:
    """The account of the run that solves `problem`, kept at `path` or in a place of its own.

    A block that ends in an error may have lost the result, so the same run then finds it again.
    """
    is_lasting = any(each.policy and each.policy.ledger for each in match.federation.descriptions)
    place = AutomaticPlace(match, problem) if path is None and is_lasting else None
    file = place.path if place else None if path is None else Path(path)
    with closing(Checkpoint(file, match, problem)) as checkpoint:
        try:
            account = Account(checkpoint, allowance)
        except RefusedError as error:
            if place and "margin" in problem and (finished := place.finished()):
                error.add_note(f"the checkpoint {finished[-1]} gives that result again")
            raise
        try:
            yield account
        finally:
            if account.is_finished or file is None:
                account.release()
    if place and account.is_finished:
        place.set_aside()
