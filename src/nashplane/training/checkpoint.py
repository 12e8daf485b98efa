"""A run's checkpoint: which run it is, and where a private run keeps one without being asked."""

import hashlib
import json
import secrets
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations, count
from pathlib import Path
from typing import Any

import numpy as np

from nashplane.coordinator.federation import Site
from nashplane.coordinator.match import Match
from nashplane.errors import InputError
from nashplane.protocol import codec
from nashplane.protocol.game import Description
from nashplane.storage import state_folder
from nashplane.training.names import END, SURVEY, game_name, site_name
from nashplane.training.replay import GameLog
from nashplane.training.store import Store


class Checkpoint:
    """The stored state of the run that solves `problem` with the players of `match`.

    Opening one changes nothing: `begin` does. `match` has the budgets as they were at the start.
    """

    def __init__(self, path: Path | None, match: Match, problem: dict[str, Any]) -> None:
        self.path, self.match = path, match
        self._problem = json.loads(_as_json({**problem, "classes": _layout(match)}))
        sites = len(match.federation.sites)
        self._store = Store(path if path and path.exists() else None)
        try:
            stored = json.loads(self._store.get("run") or b"{}")
            self.run: str = stored.get("id") or secrets.token_hex(8)
            self._is_version_1 = bool(stored) and "problem" not in stored
            #: Whether an earlier start has left anything to go on from.
            self.is_resumed = bool(stored and self._store.get(site_name(min(1, sites - 1))))
            if self.is_resumed:
                self._confirm(stored.get("problem", self._problem))
        except BaseException:
            self.close()
            raise

    @property
    def has_paid(self) -> bool:
        """Whether any question may have been paid for."""
        return self._is_version_1 or self._store.has("game/", f"game/{END}")

    def begin(self) -> None:
        """Make the file, if there is none yet."""
        if self._store.path != self.path:
            self._store.close()
            self._store = Store(self.path)
            if self._store.get("run"):
                raise InputError(f"another run is using the checkpoint {self.path}")
        self._store.put("run", _as_json({"id": self.run, "problem": self._problem}))
        for site in self.match.federation.sites:
            self._store.put(site_name(site.number), codec.encode_answer(site.description))
        # Version 1 kept no settings, so only its answers can show that these are the same.
        if not self._is_version_1:
            self._store.commit()

    def game(self, pair: tuple[int, int]) -> GameLog:
        return GameLog(self._store, self.run, game_name(pair), pair, self.match)

    def survey(self) -> GameLog | None:
        """The entries of a private run's survey, unless its games have begun without one."""
        has_games = self._is_version_1 or self._store.has("game/", SURVEY)
        if has_games and not self._store.has(SURVEY, SURVEY + END):
            return None
        return GameLog(
            self._store, self.run, SURVEY, tuple(range(len(self.match.names))), self.match
        )

    def discard(self) -> None:
        """Forget a run that has asked nothing."""
        self._store.remove("", END)
        self._store.commit()

    def close(self) -> None:
        self._store.close()

    def _confirm(self, problem: dict[str, Any]) -> None:
        ours = self._problem
        if differing := [name for name in ours | problem if ours.get(name) != problem.get(name)]:
            raise self._store.refusal(f"it was made with other settings (its {differing[0]})")
        match, sites = self.match, len(self.match.federation.sites)
        if self._store.get(site_name(sites)) or not self._store.get(site_name(sites - 1)):
            raise self._store.refusal("it was made with another number of players")
        federation = match.federation.with_sites(self._as_at_the_start)
        self.match = Match.of(match.exchange, federation, match.dimension, match.schema)
        described = match.descriptions
        # A fingerprint covers every row, but of a set or an uncertainty only a few points. Stored
        # answers could then certify a distance to a set that has changed elsewhere.
        for pair in () if self.match.is_private else combinations(range(len(described)), 2):
            if any(described[seat].rows is None or described[seat].uncertain for seat in pair):
                self.game(pair).forget_answers()

    def _as_at_the_start(self, site: Site) -> Site:
        """The site, if it is still the same, with the budget that it had then."""
        then = codec.decode_answer(self._store.get(site_name(site.number)) or b"")
        assert isinstance(then, Description)
        now = site.description
        if self._is_version_1:
            then, now = self._as_in_version_1(then, now)
        ledgers = {each.policy.ledger for each in (then, now) if each.policy} - {""}
        if _lasting_part(then) != _lasting_part(now) or len(ledgers) > 1:
            raise self._store.refusal(f"the rows or settings of {site.name} have changed")
        return replace(site, description=replace(then, serves=now.serves) if now.policy else now)

    def _as_in_version_1(
        self, then: Description, now: Description
    ) -> tuple[Description, Description]:
        """Version 1 sent the size of a class that a label picks. Its fingerprint was only today's
        first digest, which another release's rounding can change."""
        if not now.fingerprint.startswith(then.fingerprint) and not self.match.is_private:
            self._store.remove("game/", f"game/{END}")  # They cost nothing to ask for again.
        if now.policy and now.weight is None:
            now = replace(now, rows=then.rows, weight=then.weight)
        return replace(then, fingerprint=now.fingerprint), now


def _lasting_part(own: Description) -> tuple[object, ...]:
    """A description without what changes while its set does not."""
    policy = own.policy
    budget = policy and (policy.epsilon, policy.delta, policy.low.tolist(), policy.high.tolist())
    digest = own.fingerprint.rpartition("-")[2]
    return own.dimension, own.columns, own.categories, own.rows, digest, budget


def _layout(match: Match) -> object:
    """Which site plays for which class. Nothing is stored if each is a class, in order."""
    return None if match.federation.is_plain else match.federation.layout


def _as_json(value: object) -> bytes:
    def plain(other: object) -> Any:
        return (
            other.tolist() if isinstance(other, np.ndarray | np.generic) else type(other).__name__
        )

    return json.dumps(value, default=plain, sort_keys=True).encode()


class AutomaticPlace:
    """The file in which a run on lasting budgets is kept, which the same run finds again.

    Once its result has reached the user the file is set aside, and the same command is a new run.
    """

    def __init__(self, match: Match, problem: dict[str, Any]) -> None:
        ledgers = [each.policy and each.policy.ledger for each in match.federation.descriptions]
        # A player may come back at another address.
        names = [name.partition("@")[0] for name in match.federation.names]
        parts = [ledgers, names, problem, *filter(None, [_layout(match)])]
        self._key = hashlib.sha256(_as_json(parts)).hexdigest()[:20]
        try:
            self.path = state_folder("runs") / f"{self._key}.checkpoint"
        except OSError as error:
            raise InputError(
                f"a private run needs a checkpoint, and {error.filename} cannot be made "
                f"({error.strerror}): name a checkpoint, or set NASHPLANE_HOME"
            ) from None

    def finished(self) -> Sequence[Path]:
        """The files of the same run that were set aside."""
        return sorted(self.path.parent.glob(f"{self._key}-*.checkpoint"))

    def set_aside(self) -> None:
        paths = (self.path.with_stem(f"{self._key}-{number:03}") for number in count(1))
        self.path.rename(next(path for path in paths if not path.exists()))
