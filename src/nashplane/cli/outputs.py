"""Checking where a command will write, before it does any work."""

import os
from collections.abc import Iterable

from nashplane.errors import InputError
from nashplane.storage import check_writable


def check_output(flag: str, path: str, others: Iterable[str | None]) -> None:
    """As `check_writable`, for a file that is no model and so must not replace a private one."""
    check_writable(flag, path, others)
    if os.path.exists(path):
        from nashplane.models.document import irreplaceable  # pydantic would slow --help.

        if irreplaceable(path):
            raise InputError(f"{flag} {path} is a model that a privacy budget paid for")
