"""A user's own strategy, set or space: loading it by name, and telling it from a built-in one."""

import pkgutil
import runpy
from typing import Any

from nashplane.errors import InputError


def load(code: str, kind: type, **parameters: Any) -> Any:
    """The object named by FILE.py:NAME or MODULE:NAME, or what it returns for `parameters`.

    This runs the code, so the name must come from the user, and never from a peer.
    """
    where, _, name = code.rpartition(":")
    try:
        found = runpy.run_path(where)[name] if where.endswith(".py") else pkgutil.resolve_name(code)
        if (
            isinstance(found, type)
            or parameters
            or (callable(found) and not isinstance(found, kind))
        ):
            found = found(**parameters)
    except (ImportError, AttributeError, KeyError, ValueError, SyntaxError, TypeError) as error:
        raise InputError(f"cannot load {code}: {type(error).__name__}: {error}") from error
    if not isinstance(found, kind):
        raise InputError(f"{code} must be a {kind.__name__}, not a {type(found).__name__}")
    return found


def is_built_in(piece: object, *methods: str) -> bool:
    """Whether all of these methods are the package's own."""
    modules = [getattr(getattr(piece, name), "__module__", None) or "" for name in methods]
    return all(each.startswith("nashplane.") for each in set(modules))


def breach(kind: str, piece: object, fault: str) -> InputError:
    """The error that names a piece which has broken its contract."""
    return InputError(f"the {kind} {type(piece).__name__} breaks its contract: {fault}")
