"""What a private holder has spent, the answers that it paid for, and what runs have reserved."""

import math
import secrets
import sqlite3
import struct
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path

import numpy as np

from nashplane.accounting import SHARE_ROUNDING, Budget
from nashplane.arrays import Floats
from nashplane.errors import InputError, RefusedError
from nashplane.players.private import ledger_file
from nashplane.protocol.private import MIN_SHARE
from nashplane.storage import write_atomically

# A reservation lapses this many seconds after its run was last heard of. A run that has spent
# something needs the rest to get a model for it, so it has time to be resumed.
UNUSED_SECONDS = 10 * 60
PART_WAY_SECONDS = 7 * 24 * 60 * 60


@dataclass(frozen=True)
class Entry:
    """One answer: when it was given, what it measured, and its share of the budget."""

    time: str
    statistic: str
    share: float


@dataclass(frozen=True)
class Side:
    """The training rows of a named split, or those that it holds out."""

    split: str
    held_out: bool


@dataclass(frozen=True)
class Balance:
    """The shares of a budget that are spent and reserved. The last reservation ends at `until`."""

    spent: float
    reserved: float
    until: str

    @property
    def free(self) -> float:
        left = 1 - self.spent - self.reserved
        return left if left > SHARE_ROUNDING else 0.0

    def __str__(self) -> str:
        if not self.reserved:
            return f"{self.free:.2%} of it is left"
        return (
            f"{self.free:.2%} of it is free, and an unfinished run holds {self.reserved:.2%} until "
            f"{self.until} (resume that run, or the holder can end its reservation with "
            "`nashplane audit LEDGER --release`)"
        )


class Ledger:
    """A budget and its spending in an SQLite file, or in memory if there is no `path`.

    A missing file is created. An existing one keeps the budget that it began with; with no
    `budget`, it is opened at that one, and a file of an older version is left as it is.
    `name` is random, and empty in memory. Threads and processes take turns.
    """

    def __init__(self, budget: Budget | None, path: str | PathLike[str] | None = None) -> None:
        self.path = None if path is None else Path(path).resolve()
        self._lock = threading.Lock()
        self._mirror: Path | None = None
        if self.path is None:
            assert budget is not None
            self.is_new, self._database = True, ledger_file.in_memory(budget)
        else:
            self.is_new = budget is not None and ledger_file.create(self.path, budget)
            self._database = ledger_file.open_checked(self.path, upgrade=budget is not None)
        weakref.finalize(self, self._database.close)
        with self._transaction() as database:
            *values, name = database.execute("SELECT epsilon, delta, name FROM budget").fetchone()
        self.budget, self.name = Budget(*values), "" if self.path is None else str(name)
        if budget not in (None, self.budget):
            raise InputError(
                f"the ledger {self.path} holds a budget of {self.budget}, not {budget}. Start with "
                "those values: another budget (--new-budget NAME) adds to the same people's loss"
            )

    def charge(
        self,
        request: bytes,
        statistic: str,
        share: float | None,
        measure: Callable[[float], tuple[Floats, float]],
        run: str = "",
        only_class: str = "",
        side: Side | None = None,
    ) -> tuple[Floats, float]:
        """The stored answer to a request, or else `measure(share)` once that is safely on disk.

        The reservation of `run` pays if there is one, and otherwise what is free. A `share` of
        None takes all of that. `only_class` keeps apart the answers about one table's classes.

        No row is on both sides of a split. So whatever its training side has paid is also a budget
        for its held-out side, and an answer that this covers is entered with a share of 0.
        """
        with self._transaction(writing=True) as database:
            query = "SELECT * FROM answers WHERE request = ? AND (class = ? OR class IS NULL)"
            if stored := database.execute(query, (request, only_class)).fetchone():
                ledger_file.require(ledger_file.checksum(*stored[:-1]) == stored[-1])
                deviation, answer = stored[4:6]
                return np.frombuffer(answer, "<f8").astype(np.float64), deviation
            (spent, held), balance = _run(database, run), _balance(database)
            left = max(held - spent, 0.0) if held else balance.free
            share = left if share is None else share
            cost = _cost(database, share, side)
            if not (share >= MIN_SHARE and cost <= left + SHARE_ROUNDING):
                state = f"{left:.2%} of it is left in this run's reservation" if held else balance
                raise RefusedError(
                    f"the privacy budget ({self.budget}) does not cover this question: {state}"
                )
            values, deviation = measure(share)
            now, answer = _moment(time.time()), values.astype("<f8").tobytes()
            row = request, now, statistic, float(cost), float(deviation), answer, only_class
            ledger_file.append(database, row, run)
            _hold(database, run, spent + cost, held)
        self._update_mirror()
        return values, deviation

    def mirror_to(self, path: Path) -> float:
        """Keep the total spending in a second file, so that an older copy cannot undo any.

        What that file knows and this ledger lacks is entered as "lost". Returns that share.
        """
        with self._transaction(writing=True) as database:
            lost = _read_mirror(path) - _balance(database).spent
            if lost > SHARE_ROUNDING:
                row = secrets.token_bytes(), _moment(time.time()), "lost", lost, 0.0, b"", ""
                ledger_file.append(database, row)
                database.execute("UPDATE runs SET share = 0")
                database.execute("DELETE FROM splits")
        self._mirror = path
        self._update_mirror()
        return lost if lost > SHARE_ROUNDING else 0.0

    def _update_mirror(self) -> None:
        if self._mirror is not None:
            # The ledger has the answer, so a full disk here is no reason to hold it back.
            with self._transaction(writing=True) as database, suppress(OSError):
                total = struct.pack("<d", max(_balance(database).spent, _read_mirror(self._mirror)))
                write_atomically(self._mirror, total + ledger_file.checksum(total), private=True)

    def reserve(self, run: str, share: float) -> float:
        """Hold `share` for a run, in place of its earlier reservation. Returns what it has spent.

        That spending counts as part of `share`.
        """
        with self._transaction(writing=True) as database:
            (spent, _), others = _run(database, run), _balance(database, without=run)
            if share - spent > others.free + SHARE_ROUNDING:
                raise RefusedError(
                    f"the privacy budget ({self.budget}) does not cover the {share - spent:.2%} "
                    f"that this run needs: {others}"
                )
            _hold(database, run, spent, share)
        return spent

    def release(self) -> float:
        """End every reservation. Returns the share that is free again."""
        with self._transaction(writing=True) as database:
            reserved = _balance(database).reserved
            database.execute("UPDATE runs SET share = 0")
        return reserved

    def balance(self) -> Balance:
        with self._transaction() as database:
            return _balance(database)

    def held_out_share(self, side: Side | None) -> float:
        """What is left of this side's own budget. Only held-out rows have one."""
        with self._transaction() as database:
            left = _held_out(database, side.split) if side and side.held_out else 0.0
        return left if left >= MIN_SHARE else 0.0

    def remaining(self) -> float:
        """The share of the budget that is neither spent nor reserved."""
        return self.balance().free

    def entries(self) -> list[Entry]:
        """Every answer that was paid for, oldest first."""
        with self._transaction() as database:
            query = "SELECT time, statistic, share FROM answers ORDER BY rowid"
            return [Entry(*row) for row in database.execute(query)]

    def summary(self) -> str:
        """The budget, what is left of it, and where that is written."""
        place = "in memory" if self.path is None else str(self.path)
        if self.path is not None and self.is_new:
            place += " is NEW, and knows nothing of earlier answers about the same people"
        return f"a budget of {self.budget}: {self.balance()}; ledger {place}"

    @contextmanager
    def _transaction(self, writing: bool = False) -> Iterator[sqlite3.Connection]:
        database = self._database
        try:
            with self._lock, database:
                database.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
                ledger_file.check_seal(database)
                changes = database.total_changes
                yield database
                if database.total_changes > changes:
                    # Lapsed reservations go for good, in case the clock is ever set back.
                    database.execute("UPDATE runs SET share = 0 WHERE lapses <= ?", (time.time(),))
                    database.execute("DELETE FROM runs WHERE spent = 0 AND share = 0")
                    ledger_file.seal(database)
        except sqlite3.Error as error:
            raise RefusedError(f"the holder's ledger cannot be used: {error}") from None


def _read_mirror(path: Path) -> float:
    """A missing or damaged mirror leaves the ledger to speak for itself."""
    data = path.read_bytes() if path.exists() else b""
    return struct.unpack("<d", data[:8])[0] if ledger_file.checksum(data[:8]) == data[8:] else 0.0


def _moment(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")


def _run(database: sqlite3.Connection, run: str) -> tuple[float, float]:
    """What a run has spent, and its reservation or 0."""
    query = "SELECT spent, share * (lapses > ?) FROM runs WHERE run = ?"
    return database.execute(query, (time.time(), run)).fetchone() or (0.0, 0.0)


def _held_out(database: sqlite3.Connection, split: str) -> float:
    query = "SELECT total(held_out) FROM splits WHERE split = ?"
    return float(database.execute(query, (split,)).fetchone()[0])


def _cost(database: sqlite3.Connection, share: float, side: Side | None) -> float:
    """What an answer takes of the whole budget, once that of held-out rows has been drawn on."""
    if side is None:
        return share
    left = _held_out(database, side.split)
    if side.held_out and share > left + SHARE_ROUNDING:
        return share
    left += -share if side.held_out else share
    database.execute("REPLACE INTO splits VALUES (?, ?)", (side.split, left))
    return 0.0 if side.held_out else share


def _hold(database: sqlite3.Connection, run: str, spent: float, share: float) -> None:
    lapses = time.time() + (PART_WAY_SECONDS if spent else UNUSED_SECONDS)
    database.execute("REPLACE INTO runs VALUES (?, ?, ?, ?)", (run, spent, share, lapses))


def _balance(database: sqlite3.Connection, without: str = "") -> Balance:
    """The balance, as if the run `without` had no reservation."""
    query = """SELECT share - spent, lapses FROM runs
        WHERE share - spent > ? AND lapses > ? AND run != ?"""
    held = database.execute(query, (SHARE_ROUNDING, time.time(), without)).fetchall()
    return Balance(
        math.fsum(spent for (spent,) in database.execute("SELECT spent FROM runs")),
        math.fsum(share for share, _ in held),
        max((_moment(lapses) for _, lapses in held), default=""),
    )
