"""Array types, and the checks that numbers pass on their way in."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nashplane.errors import InputError

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]
EPS = float(np.finfo(np.float64).eps)


def real_array(values: ArrayLike, name: str) -> NDArray[Any]:
    """`values` as an array of float32 or float64, copied only if it is neither."""
    try:
        array = np.asarray(values)
        if array.dtype.kind not in "cmM":
            return array if array.dtype == np.float32 else array.astype(np.float64, copy=False)
    except (TypeError, ValueError):
        pass  # NumPy's own message would quote a value.
    raise InputError(f"{name} must be a rectangular array of real numbers")


def finite_array(values: ArrayLike, name: str, *ndim: int) -> Floats:
    """A float64 copy of `values`, which must be finite and have one of the given ranks."""
    array = real_array(values, name).astype(np.float64)
    if ndim and array.ndim not in ndim:
        kinds = " or ".join(("a number", "a vector", "a matrix")[rank] for rank in ndim)
        raise InputError(f"{name} must be {kinds}, not an array of shape {array.shape}")
    if not np.isfinite(array).all():
        raise InputError(f"{name} must be finite, but holds NaN or infinity")
    return array


def nonnegative_array(values: ArrayLike, name: str, *ndim: int) -> Floats:
    """As `finite_array`, with no entry below zero."""
    array = finite_array(values, name, *ndim)
    if (array < 0).any():
        raise InputError(f"{name} must not be negative")
    return array


def power_of_two_near(value: float) -> float:
    """A unit for `value` that divides without rounding; 1 for 0."""
    return 2.0 ** (int(np.frexp(value)[1]) - 1) if value else 1.0
