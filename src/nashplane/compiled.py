"""The one way that inner loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba
import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])

#: Sums may be reordered, which lets them use vector instructions. NaN and inf keep working.
FAST_SUMS = {"fastmath": {"reassoc", "contract", "nsz"}}
_OPTIONS = {"cache": True, "nogil": True, "error_model": "numpy", **FAST_SUMS}

#: Turns a literal into a plain integer. Numba would compile each callee once more for the literal.
integer: Callable[[int], int] = np.int64  # type: ignore[assignment]


def compiled(function: Function) -> Function:
    """Compile on first use, cache on disk, and let other threads run meanwhile."""
    return numba.njit(**_OPTIONS)(function)


def compiled_leaf(function: Function) -> Function:
    """As `compiled`, for loops that allocate nothing: their slices skip reference counting."""
    return numba.njit(_nrt=False, **_OPTIONS)(function)
