"""Sets that are stretched, turned, projected or moved."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from nashplane.arrays import Floats, finite_array
from nashplane.errors import InputError
from nashplane.protocol.game import MAX_CURVED_DIMENSION, Moments
from nashplane.sets.ball import Ball
from nashplane.sets.base import ConvexSet
from nashplane.spaces.mahalanobis import inverse_root


class AffineImage(ConvexSet):
    """The points matrix @ x + offset for x in `original`.

    Parameters
    ----------
    original : ConvexSet
        The set to map.
    matrix : float, array_like or sparse matrix
        Of any rank. A vector or a number stands for a diagonal matrix.
    offset : array_like, optional
        Added after the matrix is applied. By default, zero.
    """

    dimension: int

    def __init__(self, original: ConvexSet, matrix: Any, offset: ArrayLike | None = None) -> None:
        if not isinstance(original, ConvexSet):
            raise InputError("an affine image takes a set, then a matrix: AffineImage(Ball(1), M)")
        shift = None if offset is None else finite_array(offset, "the offset", 1)
        if sparse.issparse(matrix):
            matrix = sparse.csr_array(matrix, copy=True)
            matrix.data = finite_array(matrix.data, "the matrix")
        else:
            matrix = finite_array(matrix, "the matrix", 0, 1, 2)
        if matrix.ndim < 2:
            size = (
                len(matrix) if matrix.ndim else original.dimension if shift is None else len(shift)
            )
            if not size:
                raise InputError("the image's dimension is unknown: give a matrix or an offset")
            matrix, self.columns = sparse.diags_array(np.full(size, matrix)), original.columns
        self.original, self.matrix, self.dimension = original, matrix, matrix.shape[0]
        if original.dimension not in (None, matrix.shape[1]) or 0 in matrix.shape:
            raise InputError(
                f"the matrix has shape {matrix.shape}, the set dimension {original.dimension}"
            )
        self.offset = np.zeros(self.dimension) if shift is None else shift
        if len(self.offset) != self.dimension:
            raise InputError(
                f"the offset has {len(self.offset)} entries, the image {self.dimension}"
            )

    def extreme_points(self, normals: Floats) -> Floats:
        points = self.original.extreme_points(np.ascontiguousarray(normals @ self.matrix))
        return np.ascontiguousarray(points @ self.matrix.T + self.offset)

    def curvature(self, normal: Floats) -> Floats | None:
        pulled = normal @ self.matrix
        if len(pulled) > MAX_CURVED_DIMENSION or not pulled.any():
            return None
        hessian = self.original.curvature(pulled)
        return None if hessian is None else self.matrix @ hessian @ self.matrix.T

    def moments(self, dimension: int) -> Moments:
        inner = self.original.moments(self.matrix.shape[1])
        middle = self.matrix @ (inner.low / 2 + inner.high / 2) + self.offset
        reach = abs(self.matrix) @ (inner.high / 2 - inner.low / 2)
        low, high = middle - reach, middle + reach
        return Moments(np.clip(self.matrix @ inner.mean + self.offset, low, high), low, high)


class MetricBall(AffineImage):
    """The points with |metric^(1/2) (x - center)|_p <= radius, for a positive definite metric.

    With `radii` in a `Hull`, this is the uncertainty of Sbihi and Couellan's section 2.

    Parameters
    ----------
    metric : array_like of shape (d, d)
        Symmetric and positive definite.
    radius : float, default 1
        At least 0.
    p : float, default 2
        The power of the norm, from 1 to inf.
    center : array_like of shape (d,), optional
        By default, the origin.
    """

    def __init__(
        self, metric: ArrayLike, radius: float = 1.0, p: float = 2, center: ArrayLike | None = None
    ) -> None:
        root = inverse_root(finite_array(metric, "a ball's metric", 2), "a ball's metric")
        super().__init__(Ball(radius, p), root.T, center)
