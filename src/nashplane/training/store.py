"""A checkpoint's file: named entries in SQLite, each with a checksum."""

import os
import sqlite3
import zlib
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from nashplane import database
from nashplane.errors import InputError
from nashplane.storage import replacing
from nashplane.training import version_1

VERSION = 3
APPLICATION_ID = int.from_bytes(b"NSHC")
SCHEMA = (
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {VERSION}",
    "CREATE TABLE entries (name TEXT PRIMARY KEY, value BLOB NOT NULL, checksum INTEGER NOT NULL)",
)
WRITE = "INSERT OR REPLACE INTO entries VALUES (?, ?, ?)"


class Store:
    """Opens or starts the file, with mode 0600, and keeps other runs out of it until closed.

    Writes last only from the next `commit`. With no path, the entries are in memory.
    """

    def __init__(self, path: Path | None) -> None:
        self.path = path
        with self._naming_faults():
            self._database = _in_memory({}) if path is None else _open(path)

    def get(self, name: str) -> bytes | None:
        with self._naming_faults():
            query = "SELECT * FROM entries WHERE name = ?"
            row = self._database.execute(query, (name,)).fetchone()
        return row and row[1]

    def has(self, first: str, last: str) -> bool:
        """Whether any entry's name lies between these two."""
        with self._naming_faults():
            query = "SELECT 1 FROM entries WHERE name BETWEEN ? AND ?"
            return self._database.execute(query, (first, last)).fetchone() is not None

    def put(self, name: str, value: bytes) -> None:
        self._write(WRITE, *_row(name, value))

    def remove(self, first: str, last: str) -> None:
        """Drop the entries whose names lie between these two."""
        self._write("DELETE FROM entries WHERE name BETWEEN ? AND ?", first, last)

    def commit(self) -> None:
        with self._naming_faults():
            self._database.commit()

    def close(self) -> None:
        self._database.close()

    def refusal(self, reason: str) -> InputError:
        return InputError(
            f"cannot resume from the checkpoint {self.path}: {reason}. Delete it to start afresh"
        )

    def _write(self, statement: str, *values: object) -> None:
        with self._naming_faults():
            if not self._database.in_transaction:
                self._database.execute("BEGIN")
            self._database.execute(statement, values)

    @contextmanager
    def _naming_faults(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.OperationalError) as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                raise InputError(f"another run is using the checkpoint {self.path}") from None
            cause = getattr(error, "strerror", error)
            raise InputError(f"cannot write the checkpoint {self.path}: {cause}") from None
        except (sqlite3.DatabaseError, version_1.DamageError):
            raise self.refusal("it is cut off or damaged") from None


def _row(name: str, value: bytes) -> tuple[str, bytes, int]:
    return name, value, zlib.crc32(value, zlib.crc32(name.encode()))


def _in_memory(entries: Mapping[str, bytes]) -> sqlite3.Connection:
    made = sqlite3.connect(":memory:", isolation_level=None)
    made.executescript(";".join(SCHEMA))
    made.executemany(WRITE, (_row(*entry) for entry in entries.items()))
    return made


def _open(path: Path) -> sqlite3.Connection:
    if not path.exists():
        os.close(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600))
    try:
        opened = database.connect(path)
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_NOTADB:
            raise
        with closing(_in_memory(version_1.entries(path))) as new, replacing(path, True) as file:
            file.write(new.serialize())
        opened = database.connect(path)
    try:
        # In this mode the lock outlasts the transaction that takes it.
        opened.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE")
        if not path.stat().st_size:
            path.chmod(0o600)
            for statement in SCHEMA:
                opened.execute(statement)
        _check(opened, path)
        opened.commit()
    except BaseException:
        opened.close()
        raise
    return opened


def _check(opened: sqlite3.Connection, path: Path) -> None:
    query = "SELECT * FROM pragma_application_id, pragma_user_version"
    kind, version = opened.execute(query).fetchone()
    if kind != APPLICATION_ID:
        raise InputError(f"{path} is not a checkpoint, so it is left as it is")
    if version > VERSION:
        raise InputError(f"{path} is a checkpoint of version {version}: upgrade Nashplane")
    rows = opened.execute("SELECT CAST(name AS TEXT), CAST(value AS BLOB), checksum FROM entries")
    is_whole = all(row == _row(*row[:2]) for row in rows)
    if not is_whole or opened.execute("PRAGMA integrity_check").fetchone() != ("ok",):
        raise sqlite3.DatabaseError
