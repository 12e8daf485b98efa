"""The one way that inner loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

#: Sums may be reordered, which lets them use vector instructions. NaN and inf keep working.
FAST_SUMS = {"fastmath": {"reassoc", "contract", "nsz"}}


def compiled(function: Function) -> Function:
    """Compile on first use, cache on disk, and let other threads run meanwhile."""
    return numba.njit(cache=True, nogil=True, error_model="numpy", **FAST_SUMS)(function)


def compiled_leaf(function: Function) -> Function:
    """As `compiled`, for loops that allocate nothing: their slices skip reference counting."""
    return numba.njit(cache=True, nogil=True, error_model="numpy", _nrt=False, **FAST_SUMS)(function)
