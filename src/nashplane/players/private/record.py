"""This account's record of the rows that it has served privately, and of their ledgers."""

import os
import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nashplane.database import connect
from nashplane.errors import InputError
from nashplane.players.private.ledger_file import WAIT_SECONDS, checksum, require
from nashplane.players.private.likeness import Likeness, likeness
from nashplane.players.private.sketch import ENTRY, Sketch, Tally
from nashplane.storage import state_folder, write_atomically

VERSION = 1
SCHEMA = (
    f"PRAGMA user_version = {VERSION}",
    "CREATE TABLE key (checksum BLOB)",
    "CREATE TABLE ledgers (name TEXT PRIMARY KEY, path BLOB, label TEXT)",
    "CREATE TABLE sketches (checksum BLOB PRIMARY KEY, ledger TEXT)",
    """CREATE TABLE tallies (
        sketch BLOB, kind TEXT, aspect TEXT, level INTEGER, entries BLOB,
        UNIQUE (sketch, kind, aspect)
    )""",
)


@dataclass(frozen=True)
class Known:
    """A ledger's random name, where it was last seen, and the label of an additional budget."""

    name: str
    path: Path
    label: str


class Record:
    """The record, locked against other holders that start at the same time."""

    def __init__(self, database: sqlite3.Connection, folder: Path) -> None:
        self._database, self.folder, key_file = database, folder, folder / "key"
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version > VERSION:
            raise sqlite3.DatabaseError(f"it is from a newer release (version {version})")
        if version < VERSION:
            for statement in SCHEMA:
                database.execute(statement)
            write_atomically(key_file, secrets.token_bytes(32), private=True)
            database.execute("INSERT INTO key VALUES (?)", (checksum(key_file.read_bytes()),))
        self.key = key_file.read_bytes()
        require(database.execute("SELECT * FROM key").fetchall() == [(checksum(self.key),)])

    def ledgers(self) -> dict[str, Known]:
        """Every ledger on record, by its name."""
        rows = self._database.execute("SELECT name, CAST(path AS BLOB), label FROM ledgers")
        return {name: Known(name, Path(os.fsdecode(path)), label) for name, path, label in rows}

    def suspects(self, sketch: Sketch) -> dict[Known, Likeness]:
        """The ledgers under which these rows were served, or may have been."""
        require(self._database.execute("PRAGMA integrity_check").fetchone() == ("ok",))
        ledgers, found = self.ledgers(), dict[Known, Likeness]()
        for stored, name in self._database.execute("SELECT * FROM sketches").fetchall():
            require(name in ledgers)
            so_far = found.get(ledgers[name], Likeness.OTHER)
            if so_far < Likeness.SAME:
                found[ledgers[name]] = max(so_far, likeness(sketch, self._sketch(stored, name)))
        return {known: each for known, each in found.items() if each > Likeness.OTHER}

    def _sketch(self, stored: bytes, ledger: str) -> Sketch:
        query = "SELECT kind, aspect, level, entries FROM tallies WHERE sketch = ? ORDER BY 1, 2"
        rows = self._database.execute(query, (stored,)).fetchall()
        require(_checksum(ledger, rows) == stored)
        return {
            (kind, aspect): Tally(level, np.frombuffer(entries, ENTRY))
            for kind, aspect, level, entries in rows
        }

    def add(self, sketch: Sketch, ledger: Known) -> None:
        """Note that these rows are served under this ledger."""
        database, path = self._database, os.fsencode(ledger.path)
        database.execute("REPLACE INTO ledgers VALUES (?, ?, ?)", (ledger.name, path, ledger.label))
        rows = sorted((*key, each.level, each.entries.tobytes()) for key, each in sketch.items())
        own = _checksum(ledger.name, rows)
        database.execute("INSERT OR IGNORE INTO sketches VALUES (?, ?)", (own, ledger.name))
        query = "INSERT OR IGNORE INTO tallies VALUES (?, ?, ?, ?, ?)"
        database.executemany(query, [(own, *row) for row in rows])


def _checksum(ledger: str, tallies: list[tuple[str, str, int, bytes]]) -> bytes:
    return checksum(ledger, *(value for row in tallies for value in row))


@contextmanager
def opened_record() -> Iterator[Record]:
    """The record, made if there is none. What is added is kept if the block succeeds."""
    try:
        path = state_folder("served") / "rows.sqlite"
        if not path.exists():
            path.touch(0o600)
    except OSError as error:
        raise InputError(
            f"a private holder keeps a record of the rows that it has served, but cannot write "
            f"{error.filename} ({error.strerror}): set NASHPLANE_HOME to a folder that lasts"
        ) from None
    try:
        with closing(connect(path, WAIT_SECONDS)) as database, database:
            database.execute("BEGIN IMMEDIATE")
            yield Record(database, path.parent)
    except (OSError, sqlite3.Error) as error:
        raise InputError(
            f"the record of served rows in {path.parent} cannot be used ({error}). Without it, a "
            "copy of a spent table would get a new budget"
        ) from None
