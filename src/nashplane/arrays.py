"""Array types, and the checks that numbers pass on their way in."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nashplane.errors import InputError

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]
EPS = float(np.finfo(np.float64).eps)
NOT_FINITE = "NaN or infinity (a missing value counts as NaN)"


def refuse_missing(values: Any, name: str) -> None:
    """Refuse the missing values that are not NaN: masked entries, and pandas' NA."""
    parts = values if isinstance(values, list | tuple) else [values]
    missing = any(np.ma.is_masked(part) for part in parts)
    if hasattr(type(values), "isna"):
        kinds = list(values.dtypes) if values.ndim == 2 else [values.dtype]
        if not all(isinstance(kind, np.dtype) and kind.kind != "O" for kind in kinds):
            missing = bool(np.asarray(values.isna()).any())
    elif isinstance(values, np.ndarray) and values.dtype == object:
        missing = missing or any(type(cell).__name__ == "NAType" for cell in values.flat)
    if missing:
        raise InputError(f"{name} must have no missing values: fill them in, or drop their rows")


def real_array(values: ArrayLike, name: str) -> NDArray[Any]:
    """`values` as an array of float32 or float64, copied only if it is neither."""
    refuse_missing(values, name)
    try:
        array = np.asarray(values)
        refuse_missing(array, name)
        if array.dtype.kind not in "cmM":
            return array if array.dtype == np.float32 else array.astype(np.float64, copy=False)
    except InputError:
        raise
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
        raise InputError(f"{name} must be finite, but holds {NOT_FINITE}")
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
