"""The joint scale of a feature map, from counts alone, and unmoved by outliers.

A column's center is its median. Its rows that differ from the median set the rest, so a column
that is mostly zeros is measured by its other values, and a category by its one step.
"""

import numpy as np
from numpy.typing import NDArray

from nashplane.arrays import Floats, Indices
from nashplane.coordinator.match import Match
from nashplane.features.kernel import JointScale, Kernel
from nashplane.pooling import total
from nashplane.protocol.features import (
    MAX_COLUMN_EDGES,
    MAX_KNOTS,
    ColumnCounts,
    ColumnHistogram,
    FeatureMap,
)
from nashplane.rounding import constant_columns

# Values are clipped at FENCE times the distance from the median within which this share lies.
BULK, FENCE = 0.9, 3.0
# Edges for each column in one question, or on each side of its median.
STEPS = 127
# Distances are told apart to this many octaves. No ratio of whole numbers falls on such an edge.
RESOLUTION = 2**0.5 / 11
# Enough to span all floats.
MAX_ROUGH_ROUNDS = 17
# Sums of weights that differ by less than this share are a tie.
TIE = 1e-9


def choose_map(match: Match, kernel: Kernel, standardize: bool = True) -> FeatureMap:
    """The kernel's map for all of these classes, which must be exact."""
    return kernel.map_at(joint_scale(match), standardize)


def joint_scale(match: Match) -> JointScale:
    """It takes about a dozen rounds for each 4,096 columns."""
    match.weights("a kernel")
    ranges = [(each.low, each.high) for each in match.moments()]
    least, most = np.min(ranges, axis=(0, 1)), np.max(ranges, axis=(0, 1))
    center, scale, reach, variance = least.copy(), np.ones(len(least)), *np.zeros((2, len(least)))
    quantiles = np.repeat(least[:, None], MAX_KNOTS, axis=1)
    varying = np.flatnonzero(~constant_columns(ranges))
    step = MAX_COLUMN_EDGES // (2 * STEPS + 2)
    for start in range(0, len(varying), step):
        at = varying[start : start + step]
        center[at] = _medians(match, at, least[at], most[at])
        below, above = (least[at] - center[at])[:, None], (most[at] - center[at])[:, None]
        values, shares, reach[at] = _distances(match, at, center[at], np.maximum(-below, above))
        # Each bin stands for its middle, but the outermost with rows for the column's ends.
        used = (shares > 0).cumsum(axis=1)
        values = np.where(used <= 1, below, np.where(used == used[:, -1:], above, values))
        values = values.clip(-reach[at, None], reach[at, None]) / reach[at, None]
        squares, others = np.vecdot(shares, values**2), shares * (values != 0)
        typical = np.sqrt(squares / others.sum(axis=1))
        scale[at] = typical * reach[at]
        variance[at] = np.maximum(squares - np.vecdot(shares, values) ** 2, 0) / typical**2
        quantiles[at] = center[at, None] + reach[at, None] * _quantiles(values, others)
    return JointScale(center, scale, center - reach, center + reach, variance, quantiles)


def _shares(match: Match, columns: Indices, edges: Floats) -> Floats:
    """One round: for each column, the share of all rows in each bin."""
    question = ColumnHistogram(tuple(columns.tolist()), edges)
    answers = match.ask_members(lambda *_: question, ColumnCounts)
    counts = total(each for members in answers for each in members).counts
    return counts / counts.sum(axis=1, keepdims=True)


def _first(shares: Floats, wanted: Floats | float) -> Indices:
    """For each row, the first bin at which the running sum reaches `wanted` of the whole."""
    running = shares.cumsum(axis=-1)
    return (running >= running[..., -1:] * wanted * (1 - TIE)).argmax(axis=-1)


def _keys(numbers: NDArray[np.int64]) -> NDArray[np.int64]:
    """From the bits of floats to whole numbers in the same order, and back."""
    return np.where(numbers < 0, np.iinfo(np.int64).min - numbers, numbers)


def _medians(match: Match, columns: Indices, least: Floats, most: Floats) -> Floats:
    """Exact, by dividing the floats between the ends, so that a common value is met."""
    low, high = _keys(least.view(np.int64)), _keys(most.view(np.int64))
    while len(at := np.flatnonzero(low < high)):
        first, last = low[at, None], high[at, None]
        steps = np.maximum(1, last // (2 * STEPS) - first // (2 * STEPS))
        # Zero and the least value are the likeliest medians, and end the search at once.
        keys = np.hstack([first + steps * np.arange(2 * STEPS), 0 * first - 1, 0 * first])
        keys = np.sort(keys.clip(first, last), axis=1)
        found = _first(_shares(match, columns[at], _keys(keys).view(np.float64)), 0.5)
        ends, each = np.hstack([first - 1, keys, last]), np.arange(len(at))
        low[at], high[at] = ends[each, found] + 1, ends[each, found + 1]
    return _keys(high).view(np.float64)


def _distances(
    match: Match, columns: Indices, center: Floats, farthest: Floats
) -> tuple[Floats, Floats, Floats]:
    """A histogram about the medians: its bins' middles, their shares, and where to clip."""

    def count(radii: Floats) -> tuple[Floats, Floats]:
        middle = center[:, None]
        under = np.nextafter(middle, -np.inf)
        edges = [np.minimum(middle - radii[:, ::-1], under), under, middle, middle + radii]
        shares = _shares(match, columns, np.nan_to_num(np.hstack(edges)))
        rings = shares[:, STEPS::-1] + shares[:, STEPS + 2 :]
        bulk = np.minimum(_first(rings, BULK), STEPS - 1)
        return shares, np.take_along_axis(radii, bulk[:, None], axis=1)

    # One round finds the order of magnitude, unless outliers are more than 1e38 times as far.
    rungs, rough = np.arange(STEPS)[::-1], farthest
    for _ in range(MAX_ROUGH_ROUNDS):
        radii = farthest * 2 ** -(RESOLUTION * (8 * rungs + 0.5))
        _, rough = count(radii)
        if not (is_nearer := rough == radii[:, :1]).any():
            break
        farthest = np.where(is_nearer, 2 * rough, farthest)
    radii = rough * 2 ** (2 - RESOLUTION * rungs)
    shares, bulk = count(radii)
    middles = np.hstack([radii, 2 * radii[:, -1:]]) * 2 ** (-RESOLUTION / 2)
    return np.hstack([-middles[:, ::-1], 0 * bulk, middles]), shares, FENCE * bulk[:, 0]


def _quantiles(values: Floats, others: Floats) -> Floats:
    """Of the rows that differ from the median, between the ends of all rows."""
    inner = [_first(others, share) for share in np.linspace(0, 1, MAX_KNOTS)[1:-1]]
    bins = np.column_stack([0 * inner[0], *inner, 0 * inner[0] - 1])
    return np.take_along_axis(values, bins, axis=1)
