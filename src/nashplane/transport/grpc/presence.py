"""How a player with no port shows its own machine that it runs: by a lock, which ends with it."""

import hashlib
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from nashplane.database import connect
from nashplane.errors import InputError, PlayerError
from nashplane.storage import state_folder
from nashplane.transport.grpc.addresses import Address
from nashplane.transport.grpc.certificates import Kit, study_id

# A probe holds the file for an instant, and must not turn away a player that is starting.
WAIT_SECONDS = 1.0


def _lock_file(kit: Kit, coordinator: Address) -> Path:
    key = hashlib.sha256(f"{study_id(kit.authority)} {coordinator}".encode()).hexdigest()[:16]
    path = state_folder("joining") / f"{kit.name}-{key}.lock"
    if not path.exists():  # Closing any handle on the file would free this process's lock.
        path.touch()
    return path


def _is_held(path: Path, statement: str, wait: float, stack: ExitStack) -> bool:
    """Whether another player's lock bars `statement`. A lock that it takes lasts with `stack`."""
    try:
        stack.enter_context(closing(connect(path, wait))).execute(statement)
    except sqlite3.Error as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise InputError(f"cannot lock {path}: {error}") from None
        return True
    return False


@contextmanager
def present(kit: Kit, coordinator: Address) -> Iterator[None]:
    """Hold the lock. Like a port, it cannot be shared."""
    with ExitStack() as stack:
        if _is_held(_lock_file(kit, coordinator), "BEGIN EXCLUSIVE", WAIT_SECONDS, stack):
            raise InputError(f"another player here already joins {coordinator} as {kit.name}")
        yield


def check_present(kit: Kit, coordinator: Address) -> None:
    """Raise `PlayerError` unless a player with this kit is ready for that coordinator."""
    with ExitStack() as stack:
        if not _is_held(_lock_file(kit, coordinator), "PRAGMA schema_version", 0, stack):
            raise PlayerError(kit.name, f"no player here is ready to join {coordinator}")
