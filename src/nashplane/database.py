"""SQLite files whose commits survive a power cut, on every system."""

import sqlite3
from pathlib import Path


def connect(path: Path, wait: float = 0.0) -> sqlite3.Connection:
    """Open an existing file. `wait` is the seconds to wait for another process's lock."""
    database = sqlite3.connect(
        f"{path.absolute().as_uri()}?mode=rw",
        timeout=wait,
        isolation_level=None,
        check_same_thread=False,
        uri=True,
    )
    try:
        # EXTRA also syncs the folder. On macOS only a full sync reaches the disk itself.
        database.executescript("PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON")
    except sqlite3.Error:
        database.close()
        raise
    return database
