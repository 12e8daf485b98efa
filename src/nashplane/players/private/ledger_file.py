"""The ledger's SQLite file: its tables, the checksums that show damage, and older versions.

Each answer has a checksum, and `chain` is the checksum of all those in order. `seal` covers the
budget, the chain, the runs and the splits, so a transaction can trust the totals without reading
every answer.
"""

import hashlib
import math
import os
import secrets
import sqlite3
import tempfile
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import numpy as np

from nashplane.accounting import SHARE_ROUNDING, Budget
from nashplane.database import connect
from nashplane.errors import InputError
from nashplane.protocol.private import MIN_SHARE

VERSION = 3
APPLICATION_ID = int.from_bytes(b"NSHL")
# How long to wait while another process answers from the same ledger.
WAIT_SECONDS = 600
# For each split of the rows, the share that its held-out side may still spend at no cost.
SPLITS = "CREATE TABLE splits (split TEXT PRIMARY KEY, held_out REAL)"
SCHEMA = (
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {VERSION}",
    "CREATE TABLE budget (epsilon REAL, delta REAL, name TEXT, chain BLOB, seal BLOB)",
    # `class` is NULL in answers from version 1, which did not record it.
    """CREATE TABLE answers (
        request BLOB, time TEXT, statistic TEXT, share REAL, deviation REAL, answer BLOB,
        class TEXT, checksum BLOB, UNIQUE (request, class)
    )""",
    # What no run paid for is spent by the run ''. `share` is reserved until the time `lapses`.
    "CREATE TABLE runs (run TEXT PRIMARY KEY, spent REAL, share REAL, lapses REAL)",
    SPLITS,
)
#: In version 1, deviation * mu * sqrt(share) was 1.001 times these. For "extreme" it is a limit.
VERSION_1_SENSITIVITIES = {
    "size": 1.0,
    **dict.fromkeys(("spread", "scatter", "histogram"), math.sqrt(2)),
    **dict.fromkeys(("sum", "hinge", "ramp", "extreme"), 2.0),
}

#: The columns of `answers`, without the checksum.
Stored = tuple[bytes, str, str, float, float, bytes, str | None]


def require(is_sound: object) -> None:
    """Treat a failed check as SQLite treats the damage that it finds itself."""
    if not is_sound:
        raise sqlite3.DatabaseError("it is damaged")


def checksum(*values: object) -> bytes:
    """The SHA-256 of numbers, texts and bytes as SQLite returns them."""
    digest = hashlib.sha256()
    for value in values:
        data = value if isinstance(value, bytes) else ascii(value).encode()
        digest.update(len(data).to_bytes(8))
        digest.update(data)
    return digest.digest()


def _totals(database: sqlite3.Connection) -> bytes:
    budget = database.execute("SELECT epsilon, delta, name, chain FROM budget").fetchall()
    runs = database.execute("SELECT * FROM runs ORDER BY rowid").fetchall()
    return checksum(budget, runs, *database.execute("SELECT * FROM splits ORDER BY rowid"))


def seal(database: sqlite3.Connection) -> None:
    """End every change with this."""
    database.execute("UPDATE budget SET seal = ?", (_totals(database),))


def check_seal(database: sqlite3.Connection) -> None:
    require(database.execute("SELECT seal FROM budget").fetchall() == [(_totals(database),)])


def append(database: sqlite3.Connection, answer: Stored, run: str = "") -> None:
    """Store an answer, and add its share to what `run` has spent."""
    (chain,), own = database.execute("SELECT chain FROM budget").fetchone(), checksum(*answer)
    database.execute("INSERT INTO answers VALUES (?, ?, ?, ?, ?, ?, ?, ?)", (*answer, own))
    database.execute("UPDATE budget SET chain = ?", (checksum(chain, own),))
    database.execute("INSERT OR IGNORE INTO runs VALUES (?, 0, 0, 0)", (run,))
    database.execute("UPDATE runs SET spent = spent + ? WHERE run = ?", (answer[3], run))


def _initialise(database: sqlite3.Connection, budget: Budget) -> None:
    for statement in SCHEMA:
        database.execute(statement)
    values = float(budget.epsilon), float(budget.delta), secrets.token_hex(8)
    database.execute("INSERT INTO budget VALUES (?, ?, ?, x'', x'')", values)
    seal(database)


def _memory() -> sqlite3.Connection:
    return sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)


def in_memory(budget: Budget) -> sqlite3.Connection:
    """A new ledger that ends with the process."""
    database = _memory()
    _initialise(database, budget)
    return database


def create(path: Path, budget: Budget) -> bool:
    """Whether this call made the ledger. It appears whole, so an empty file is a damaged one."""
    if path.exists():
        return False
    try:
        with tempfile.TemporaryDirectory(prefix=f".{path.name}.", dir=path.parent) as folder:
            draft = Path(folder, "draft")
            draft.touch(0o600)
            with closing(connect(draft)) as database, database:
                database.execute("BEGIN")
                _initialise(database, budget)
            with suppress(FileExistsError):  # Unlike a rename, a link never replaces a file.
                os.link(draft, path)
                return True
            return False
    except (OSError, sqlite3.Error) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise InputError(
            f"the ledger {path} cannot be made ({cause}); choose a place with --ledger"
        ) from None


def open_checked(path: Path, upgrade: bool) -> sqlite3.Connection:
    """A sound ledger of this version. Without `upgrade`, an older one is copied into memory."""
    if not path.is_file():
        raise InputError(f"there is no ledger at {path}")
    try:
        with ExitStack() as on_failure:
            database = on_failure.enter_context(closing(connect(path, WAIT_SECONDS)))
            if _version(database, path) < VERSION and not upgrade:
                with closing(database) as original:
                    database = on_failure.enter_context(closing(_memory()))
                    original.backup(database)
            with database:
                database.execute("BEGIN IMMEDIATE" if upgrade else "BEGIN")
                require(database.execute("PRAGMA integrity_check").fetchone() == ("ok",))
                if _version(database, path) == 1:
                    _upgrade_version_1(database)
                if _version(database, path) == 2:
                    database.execute(SPLITS)
                    database.execute(f"PRAGMA user_version = {VERSION}")
                _check_answers(database)
            on_failure.pop_all()
            return database
    except (sqlite3.DatabaseError, UnicodeError) as error:
        # SQLITE_ERROR is a missing table or column, and an error with no code is text gone bad.
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR)
        if isinstance(error, sqlite3.OperationalError) and code != sqlite3.SQLITE_ERROR:
            raise InputError(f"the ledger {path} cannot be opened: {error}") from None
    raise InputError(
        f"{path} is damaged or is not a ledger, so what was spent is unknown; restore a copy"
    )


def _version(database: sqlite3.Connection, path: Path) -> int:
    query = "SELECT * FROM pragma_application_id, pragma_user_version"
    kind, version = database.execute(query).fetchone()
    require(kind == APPLICATION_ID and version >= 1)
    if version > VERSION:
        raise InputError(f"the ledger {path} is from a newer release (version {version})")
    return int(version)


def _check_answers(database: sqlite3.Connection) -> None:
    check_seal(database)
    chain = b""
    for *answer, own in database.execute("SELECT * FROM answers ORDER BY rowid"):
        require(checksum(*answer) == own)
        chain = checksum(chain, own)
    require(database.execute("SELECT chain FROM budget").fetchone() == (chain,))


def _upgrade_version_1(database: sqlite3.Connection) -> None:
    """Version 1 has no checksums, but each share must fit the noise that it paid for."""
    try:
        ((epsilon, delta),) = database.execute("SELECT * FROM budget")
        budget = Budget(epsilon, delta)
        database.execute("DROP TABLE budget")
        database.execute("ALTER TABLE answers RENAME TO version_1")
        _initialise(database, budget)
        rows, spent = database.execute("SELECT rowid, * FROM version_1 ORDER BY rowid"), 0.0
        for number, (rowid, request, time, name, share, deviation, answer) in enumerate(rows, 1):
            spent += share
            require(rowid == number and share >= MIN_SHARE and spent <= 1 + 2 * SHARE_ROUNDING)
            fit = deviation * budget.mu * math.sqrt(share) / (1.001 * VERSION_1_SENSITIVITIES[name])
            require(math.isclose(fit, 1, rel_tol=1e-6) or (name == "extreme" and 0 < fit < 1))
            require(np.isfinite(np.frombuffer(answer, "<f8")).all())
            append(database, (request, time, name, share, deviation, answer, None))
    except (KeyError, TypeError, ValueError):
        require(False)
    database.execute("DROP TABLE version_1")
    seal(database)
