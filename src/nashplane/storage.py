"""Where files are kept, and writing one so that a reader, or a crash, never sees half of it."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import platformdirs

from nashplane.errors import InputError


def state_folder(name: str) -> Path:
    """A folder of this user's own that outlives the process, under NASHPLANE_HOME if it is set."""
    home = Path(os.environ.get("NASHPLANE_HOME") or platformdirs.user_state_dir("nashplane", False))
    home.mkdir(0o700, parents=True, exist_ok=True)
    (home / name).mkdir(0o700, exist_ok=True)
    return home / name


@contextmanager
def replacing(path: str | os.PathLike[str], private: bool = False) -> Iterator[BinaryIO]:
    """A file that replaces `path` if the block succeeds. A `private` one has mode 0600."""
    target = Path(path)
    if target.exists() and not target.is_file():
        # A pipe or a device, such as /dev/null, must be written to and not replaced.
        with target.open("wb") as file:
            yield file
        return
    target = target.resolve()
    draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}")
    try:
        descriptor = os.open(
            draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if private else 0o666
        )
    except OSError as error:
        error.filename = os.fspath(path)
        raise
    try:
        with open(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def write_atomically(path: str | os.PathLike[str], data: bytes, private: bool = False) -> None:
    """Replace `path` with `data`."""
    with replacing(path, private) as file:
        file.write(data)


def check_writable(
    flag: str, path: str | os.PathLike[str], others: Iterable[str | os.PathLike[str] | None]
) -> None:
    """Refuse a path that cannot be written, or that is one of the same run's `others` files."""
    target = Path(path)
    if any(other and Path(other).resolve() == target.resolve() for other in others):
        raise InputError(f"{flag} {path} would overwrite another file of this command")
    if target.exists() and not target.is_file():
        raise InputError(f"{flag} {path} must be a file, not a folder or a device")
    if not (target.parent.is_dir() and os.access(target.parent, os.W_OK)):
        raise InputError(f"{flag} {path}: its folder does not exist or cannot be written to")
