"""The record of what a private holder has spent, and of the answers that it paid for."""

import math
import os
import sqlite3
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path

import numpy as np

from nashplane.accounting import SHARE_ROUNDING, Budget
from nashplane.arrays import Floats
from nashplane.errors import InputError, RefusedError
from nashplane.protocol.private import MIN_SHARE

VERSION = 1
APPLICATION_ID = int.from_bytes(b"NSHL")
# How long to wait while another process answers from the same ledger.
WAIT_SECONDS = 600
SCHEMA = f"""
    PRAGMA application_id = {APPLICATION_ID};
    PRAGMA user_version = {VERSION};
    CREATE TABLE budget (epsilon REAL NOT NULL, delta REAL NOT NULL);
    CREATE TABLE answers (
        request BLOB NOT NULL UNIQUE, time TEXT NOT NULL, statistic TEXT NOT NULL,
        share REAL NOT NULL, deviation REAL NOT NULL, answer BLOB NOT NULL
    );
"""


@dataclass(frozen=True)
class Entry:
    """One answer: when it was given, what it measured, and its share of the budget."""

    time: str
    statistic: str
    share: float


class Ledger:
    """A budget and its spending in an SQLite file, or in memory if there is no `path`.

    A missing file is created. An existing one keeps the budget that it began with; with no
    `budget`, it is opened at that one.
    """

    def __init__(self, budget: Budget | None, path: str | PathLike[str] | None = None) -> None:
        self.path = None if path is None else Path(path).resolve()
        self._lock = threading.Lock()
        if self.path is None:
            assert budget is not None
            self._database = sqlite3.connect(
                ":memory:", isolation_level=None, check_same_thread=False
            )
            _initialise(self._database, budget)
            self.is_new, self.budget = True, budget
        else:
            self.is_new = budget is not None and _create(self.path, budget)
            self._database, self.budget = _open(self.path)
        weakref.finalize(self, self._database.close)
        if budget not in (None, self.budget):
            raise InputError(
                f"the ledger {self.path} holds a budget of {self.budget}, not {budget}. Start with "
                "those values: another ledger for the same people adds to their loss of privacy"
            )

    def charge(
        self,
        request: bytes,
        statistic: str,
        share: float | None,
        measure: Callable[[float], tuple[Floats, float]],
    ) -> tuple[Floats, float]:
        """The stored answer to a request, or else `measure(share)` once that is safely on disk.

        A `share` of None takes all that is left. Threads and processes take turns.
        """
        with self._transaction("IMMEDIATE") as database:
            query = "SELECT answer, deviation FROM answers WHERE request = ?"
            if stored := database.execute(query, (request,)).fetchone():
                return np.frombuffer(stored[0], "<f8").astype(np.float64), stored[1]
            left = _remaining(database)
            share = left if share is None else share
            if not MIN_SHARE <= share <= left + SHARE_ROUNDING:
                raise RefusedError(
                    f"the privacy budget ({self.budget}) does not cover this question: "
                    f"{left:.2%} of it is left"
                )
            values, deviation = measure(share)
            now = datetime.now(UTC).isoformat(timespec="seconds")
            database.execute(
                "INSERT INTO answers VALUES (?, ?, ?, ?, ?, ?)",
                (request, now, statistic, share, deviation, values.astype("<f8").tobytes()),
            )
        return values, deviation

    def remaining(self) -> float:
        """The share of the budget that is left."""
        with self._transaction("DEFERRED") as database:
            return _remaining(database)

    def entries(self) -> list[Entry]:
        """Every answer that was paid for, oldest first."""
        with self._transaction("DEFERRED") as database:
            query = "SELECT time, statistic, share FROM answers ORDER BY rowid"
            return [Entry(*row) for row in database.execute(query)]

    def summary(self) -> str:
        """The budget, what is left of it, and where that is written."""
        place = "in memory" if self.path is None else str(self.path)
        if self.path is not None and self.is_new:
            place += " is NEW, and knows nothing of earlier answers about the same people"
        return f"a budget of {self.budget}, of which {self.remaining():.1%} is left; ledger {place}"

    @contextmanager
    def _transaction(self, kind: str) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock, self._database:
                self._database.execute(f"BEGIN {kind}")
                yield self._database
        except sqlite3.Error as error:
            raise RefusedError(f"the holder's ledger cannot be used: {error}") from None


def _remaining(database: sqlite3.Connection) -> float:
    left = 1 - math.fsum(share for (share,) in database.execute("SELECT share FROM answers"))
    return left if left > SHARE_ROUNDING else 0.0


def _initialise(database: sqlite3.Connection, budget: Budget) -> None:
    database.executescript(SCHEMA)
    values = float(budget.epsilon), float(budget.delta)
    database.execute("INSERT INTO budget VALUES (?, ?)", values)


def _create(path: Path, budget: Budget) -> bool:
    """Whether this call made the ledger. It appears whole, so an empty file is a damaged one."""
    if path.exists():
        return False
    try:
        handle, draft = tempfile.mkstemp(prefix=f".{path.name}.", dir=path.parent)
    except OSError as error:
        raise InputError(
            f"the ledger {path} cannot be made ({error.strerror}); choose a place with --ledger"
        ) from None
    os.close(handle)
    try:
        with closing(sqlite3.connect(draft, isolation_level=None)) as database:
            _initialise(database, budget)
        with suppress(FileExistsError):  # Unlike a rename, a link never replaces a rival's file.
            os.link(draft, path)
            return True
        return False
    finally:
        os.unlink(draft)


def _open(path: Path) -> tuple[sqlite3.Connection, Budget]:
    if not path.is_file():
        raise InputError(f"there is no ledger at {path}")
    try:
        database = sqlite3.connect(
            f"{path.as_uri()}?mode=rw",
            WAIT_SECONDS,
            isolation_level=None,
            check_same_thread=False,
            uri=True,
        )
        # EXTRA also syncs the folder, so that a commit survives a power cut.
        database.execute("PRAGMA synchronous = EXTRA")
        kind, version = database.execute(
            "SELECT * FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if kind == APPLICATION_ID and version > VERSION:
            raise InputError(f"the ledger {path} is from a newer release (version {version})")
        if kind == APPLICATION_ID and database.execute("PRAGMA quick_check").fetchone() == ("ok",):
            return database, Budget(*database.execute("SELECT * FROM budget").fetchone())
    except sqlite3.OperationalError as error:
        raise InputError(f"the ledger {path} cannot be opened: {error}") from None
    except sqlite3.DatabaseError:
        pass
    raise InputError(
        f"{path} is damaged or is not a ledger, so what was spent is unknown; restore a copy"
    )
