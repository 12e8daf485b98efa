"""The one pass that checks the rows and measures them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from nashplane.arrays import NOT_FINITE, Floats
from nashplane.errors import InputError
from nashplane.protocol.game import MAX_CURVED_DIMENSION, Moments
from nashplane.rows import access

if TYPE_CHECKING:
    from nashplane.rows.memory import Rows

SCALE_SAMPLE = 64
CORRELATION_ROWS_PER_COLUMN = 30


@dataclass(frozen=True)
class Survey:
    """The moments, and each row's length hypot(least_length, |(row - center) / scale|).

    `shift` is the mean less the rows' center, and keeps the digits that storing the mean loses.
    """

    moments: Moments
    shift: Floats
    scale: Floats
    lengths: NDArray[np.float32]
    least_length: float


def survey(rows: "Rows") -> Survey:
    """Measure the rows in units taken from a sample; again in safe units if that overflows."""
    measure = access.survey_sparse if rows.is_sparse else access.survey_dense
    with np.errstate(all="ignore"):
        scale = _sampled_scale(rows)
        sums, squares, low, high, lengths = measure(
            rows.raw, rows.index, rows.weights, rows.center, 1 / scale
        )
        reach = np.maximum(high - rows.center, rows.center - low)
        if not ((squares < 1e30).all() and ((reach == 0) | (reach > 1e-100 * scale)).all()):
            scale = np.where(reach > 1e-300, reach, 1.0)
            sums, squares, low, high, lengths = measure(
                rows.raw, rows.index, rows.weights, rows.center, 1 / scale
            )
    if not np.isfinite(squares).all():
        column = int(np.argmin(np.isfinite(squares))) + 1
        raise InputError(f"the rows must be finite, but column {column} holds {NOT_FINITE}")
    shift = sums / rows.weight
    deviation = scale * np.sqrt(np.maximum(squares / rows.weight - shift**2, 0)) * (low < high)
    mean = np.clip(rows.center + scale * shift, low, high)
    moments = Moments(mean, low, high, deviation, _correlation(rows, mean, deviation))
    least = max(1.0, float(np.median(lengths[:: max(1, rows.count // SCALE_SAMPLE)])) / 2)
    lengths += least
    return Survey(moments, scale * shift, scale, np.sqrt(lengths, out=lengths), least**0.5)


def _sampled_scale(rows: "Rows") -> Floats:
    if rows.dimension > MAX_CURVED_DIMENSION:
        return np.ones(rows.dimension)
    if rows.is_sparse:
        sample = rows.centered_sparse(rows.spaced(16 * SCALE_SAMPLE))
        squares = np.bincount(sample.indices, sample.data**2, rows.dimension)
    else:
        sample = rows.centered(rows.spaced(SCALE_SAMPLE))
        squares = np.einsum("ij,ij->j", sample, sample)
    typical = np.sqrt(squares / sample.shape[0])
    usable = (typical > 0) & (typical < np.inf)
    return np.where(usable, typical, typical[usable].min(initial=1.0))


def _correlation(rows: "Rows", mean: Floats, deviation: Floats) -> Floats | None:
    # On many sparse columns the dense sample would cost more than the whole game.
    if rows.dimension > MAX_CURVED_DIMENSION / (2 if rows.is_sparse else 1):
        return None
    size = max(CORRELATION_ROWS_PER_COLUMN * rows.dimension, min(rows.count // 50, 20_000))
    sample = rows.centered(rows.spaced(size))
    sample -= mean - rows.center
    sample /= np.where(deviation > 0, deviation, 1)
    products = sample.T @ sample
    lengths = np.sqrt(np.where(products.diagonal() > 0, products.diagonal(), 1))
    correlation = products / lengths / lengths[:, None]
    np.fill_diagonal(correlation, 1)
    return correlation
