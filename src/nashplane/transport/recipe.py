"""How a backend is told to make a holder."""

from collections.abc import Callable
from dataclasses import dataclass

from nashplane.protocol import Holder


@dataclass(frozen=True)
class Recipe:
    """How to make a holder. `build` runs where the player does, so only there are files opened.

    A `quick` holder needs no thread of its own. A `trusted` one runs none of the user's code, so in
    this process its answers need no checks.
    """

    build: Callable[[], Holder]
    name: str
    quick: bool = False
    trusted: bool = False
