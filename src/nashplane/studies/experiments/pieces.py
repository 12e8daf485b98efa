"""The strategy, the space and the sets that a run names: built in, or the user's FILE.py:NAME."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from nashplane.coordinator.loop import Strategy
from nashplane.coordinator.strategies import STRATEGIES
from nashplane.errors import InputError
from nashplane.pieces import load
from nashplane.sets.ball import Ball
from nashplane.sets.base import ConvexSet
from nashplane.sets.box import Box
from nashplane.sets.ellipsoid import Ellipsoid
from nashplane.sets.hull import Hull
from nashplane.spaces.base import Space
from nashplane.spaces.lp import Lp

SETS = {"ball": Ball, "box": Box, "ellipsoid": Ellipsoid, "hull": Hull}
#: For each setting that names a piece, what the piece must be and the built-in ones.
PIECES: dict[str, tuple[type, Mapping[str, Any]]] = {
    "strategy": (Strategy, STRATEGIES),
    "space": (Space, {"lp": Lp}),
    "first": (ConvexSet, SETS),
    "second": (ConvexSet, SETS),
}
# The name ends up in CSV cells, so it cannot start as a formula does.
CODE = re.compile(r"(?P<file>[\w./\\].*\.py):(?P<name>\w+)")


def check_name(role: str, name: str, folder: Path, given: Mapping[str, Any]) -> None:
    """Refuse a name that leads nowhere. This runs none of the user's code."""
    known, code = [*PIECES[role][1], *given], CODE.fullmatch(name)
    if code and not (folder / code["file"]).is_file():
        raise ValueError(f"{role} = {name!r}, but there is no file {folder / code['file']}")
    if not code and name not in known:
        choices = ", ".join(known)
        raise ValueError(f"unknown {role} {name!r}; choose from {choices}, or give FILE.py:NAME")


def build(
    role: str, name: str, parameters: dict[str, Any], folder: Path, given: Mapping[str, Any]
) -> Any:
    """The piece of this name, with these parameters."""
    kind, built_in = PIECES[role]
    if CODE.fullmatch(name):
        return load(str(folder / name), kind, **parameters)
    found = {**built_in, **given}[name]
    try:
        if isinstance(found, type):
            return found(**parameters)
        return replace(found, **parameters) if parameters else found
    except TypeError as error:
        raise InputError(f"{name}: {error}") from None
