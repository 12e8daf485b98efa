"""The interior-point method's matrix from a few rows for each column, however many there are.

Rows far from the margin have a small D, and so many of them add up to nearly their mean D times
the covariance of all rows. That is formed once. Only along the normal, on which D depends, does
their sum differ from it, and there it is computed exactly.
"""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas

from nashplane.arrays import Floats
from nashplane.protocol.interior import SINGLE_ACCURACY, Newton
from nashplane.rows.design import Design

# Pooling fewer rows than this many for each column, or than this share, would save nothing.
LEAST_A_COLUMN, LEAST_SHARE = 2, 0.25


class Pool:
    def __init__(self, design: Design) -> None:
        self._design = design

    def scatter(self, rates: Floats, scores: Floats, normal: Floats, question: Newton) -> Floats:
        """The packed sum of rate * y y' over rows with these scores along the normal."""
        size, design = len(normal), self._design
        pooled = _alike(rates, size, question.pooling)
        if pooled.sum() < max(LEAST_A_COLUMN * size, LEAST_SHARE * len(rates)):
            return design.dense_scatter(rates, question.accuracy)
        own, matrix = rates * pooled, design.dense_scatter(rates * ~pooled, question.accuracy)
        total = float(own.sum())
        centred = scores - own @ scores / total
        first, second = design.sums(np.array([own, own * centred]))[:, :-1]
        blas.daxpy(self._covariance, matrix, a=total)
        _add_square(matrix, first, 1 / total)
        along = blas.dspmv(size, 1.0, self._covariance, normal, lower=True)
        variance, own_variance = float(normal @ along), float(own @ centred**2)
        if variance > 0 and own_variance > 0:
            _add_square(matrix, along, -total / variance)
            _add_square(matrix, second, 1 / own_variance)
        return matrix

    @cached_property
    def _covariance(self) -> Floats:
        shares = np.full(self._design.count, 1 / self._design.count)
        matrix = self._design.dense_scatter(shares, SINGLE_ACCURACY)
        _add_square(matrix, self._design.sums(shares[None])[0, :-1], -1.0)
        return matrix


def _add_square(packed: Floats, vector: Floats, factor: float) -> None:
    blas.dspr(len(vector), factor, vector, packed, lower=True, overwrite_ap=True)


def _alike(rates: Floats, size: int, share: float) -> NDArray[np.bool_]:
    """The most rows of least rate whose matrix their mean rate changes by about this share.

    For rows in general position, it is their rates' scatter times sqrt(size), over their sum.
    """
    ranked = np.sort(rates) / rates.max()
    sums, counts = ranked.cumsum(), np.arange(1, len(rates) + 1)
    fits = size * (np.square(ranked).cumsum() - sums**2 / counts) <= (share * sums) ** 2
    return rates / rates.max() <= ranked[np.flatnonzero(fits)].max(initial=0)
