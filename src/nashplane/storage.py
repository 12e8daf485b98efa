"""Where files are kept, reading small ones, and writing so that nobody sees half a file."""

import os
import secrets
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import platformdirs

from nashplane.errors import InputError


def state_folder(name: str) -> Path:
    """A folder of this user's own that outlives the process, under NASHPLANE_HOME if it is set."""
    home = Path(os.environ.get("NASHPLANE_HOME") or platformdirs.user_state_dir("nashplane", False))
    home.mkdir(0o700, parents=True, exist_ok=True)
    (home / name).mkdir(0o700, exist_ok=True)
    return home / name


def read_text(path: Path, max_bytes: int, advice: str = "") -> str:
    """The UTF-8 text of a small file. An `InputError` leaves it to the caller to name the file."""
    with path.open("rb") as file:
        data = file.read(max_bytes + 1)
    if len(data) > max_bytes:
        limit = f"{max_bytes >> 20} MiB" if max_bytes >> 20 else f"{max_bytes:,} bytes"
        raise InputError(f"it exceeds {limit}{advice}")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError("it is not UTF-8 text; save it as UTF-8") from None


def parse_toml(text: str) -> dict[str, Any]:
    """The document, or an `InputError` that says where it is malformed."""
    try:
        return tomllib.loads(text)
    except ValueError as error:
        raise InputError(f"it is not valid TOML: {error}") from None
    except RecursionError:
        raise InputError("lists are nested too deeply") from None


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
