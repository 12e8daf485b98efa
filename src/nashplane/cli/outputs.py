"""Checking where a command will write, before it does any work."""

import os
from collections.abc import Iterable
from pathlib import Path

from nashplane.errors import InputError


def check_output(flag: str, path: str, others: Iterable[str | None]) -> None:
    """Refuse a path that cannot be written, or that is one of the command's `others` files."""
    target = Path(path)
    if any(other and Path(other).resolve() == target.resolve() for other in others):
        raise InputError(f"{flag} {path} would overwrite another file of this command")
    if target.exists() and not target.is_file():
        raise InputError(f"{flag} {path} must be a file, not a folder or a device")
    if not (target.parent.is_dir() and os.access(target.parent, os.W_OK)):
        raise InputError(f"{flag} {path}: its folder does not exist or cannot be written to")
