"""What rounding can do to a column. docs/algorithm.md says what the certificate makes of it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from nashplane.arrays import Floats

# What summing many rows may add to a coordinate of a point, as a share of half the column's range.
SUM_ERROR = 5e-13
# A total or a change of units leaves a constant this many units in the last place wide, at most.
CONSTANT_ULPS = 8
# Whole numbers below this are stored exactly, so a difference between two of them is real.
EXACT_INTEGERS = 2.0**53


def is_far(low: Floats, high: Floats) -> NDArray[np.bool_]:
    """The columns so far from zero that the difference of any two of their values is exact."""
    return np.abs(low / 2 + high / 2) > 4 * (high / 2 - low / 2)


def storage_error(low: Floats, high: Floats) -> Floats:
    """The error of storing an average of each column, or 0 where `SUM_ERROR` covers it.

    That leaves the coarse columns: those whose offset is thousands of times their range.
    """
    error, reach = np.spacing(np.maximum(np.abs(low), np.abs(high))) / 2, high / 2 - low / 2
    return np.where((low < high) & (error > SUM_ERROR * reach), error, 0.0)


def constant_columns(ranges: Sequence[tuple[Floats, Floats]]) -> NDArray[np.bool_]:
    """The columns whose values differ only by rounding, given each site's least and greatest.

    If that is true of all columns, the rounding is all there is to measure, and it counts.
    """
    ends = np.array(ranges)
    low, high = ends[:, 0].min(axis=0), ends[:, 1].max(axis=0)
    whole = (low == np.floor(low)) & (high == np.floor(high)) & (np.abs(low) < EXACT_INTEGERS)
    constant = (low == high) | (_is_narrow(low, high, np.float64) & ~whole)
    for column in np.flatnonzero(_is_narrow(low, high, np.float32) & ~constant):
        sites = ends[:, :, column]
        single = np.array([_was_float32(site) for site in sites])
        steady = _is_narrow(sites[:, 0], sites[:, 1], np.float64)
        constant[column] = single.any() and (single | steady).all()
    return low == high if constant.all() else constant


def _is_narrow(low: Floats, high: Floats, precision: type) -> NDArray[np.bool_]:
    with np.errstate(over="ignore", invalid="ignore"):
        last_place = np.spacing(np.maximum(np.abs(low), np.abs(high)).astype(precision))
        return high - low <= CONSTANT_ULPS * last_place


def _was_float32(values: Floats) -> bool:
    """Whether the values show float32's rounding, as 14.619999885559082 does and 14.5 does not."""
    single = values.astype(np.float32)
    return bool((single == values).all() and (single.astype(str).astype(float) != values).any())
