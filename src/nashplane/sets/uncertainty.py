"""Uncertain rows.

A row's worst-case score is linear in the row and its radii together. So the radii become extra
columns, a normal gets matching extra entries, and the ordinary row store does the rest.
"""

from abc import ABC, abstractmethod
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from nashplane.arrays import Floats, Indices, nonnegative_array
from nashplane.errors import InputError
from nashplane.protocol.game import MAX_CURVED_DIMENSION, Extremes, Moments
from nashplane.rows.memory import Rows
from nashplane.rows.store import Origin, RowStore
from nashplane.sets.base import ConvexSet, Reordered


class ErrorBars:
    """An uncertainty for each cell: row i may move by up to widths[i, j] along column j.

    Parameters
    ----------
    widths : array_like of shape (n, d)
        At least 0, and of the same shape as the rows of the `Hull` that takes them.
    """

    def __init__(self, widths: ArrayLike) -> None:
        self.widths = nonnegative_array(widths, "the error bars", 2)


class Uncertainty(ABC):
    """Rows together with the ways in which they may move."""

    def __init__(self, rows: RowStore, sizes: Floats) -> None:
        """`sizes` has a row of radii for each row of the caller's, or is one radius for all."""
        self.rows, self.sizes = rows, sizes
        if sizes.ndim:
            if not isinstance(rows, Rows):
                raise InputError("rows that are split over shards share one radius")
            if len(sizes) != rows.matrix.shape[0]:
                raise InputError(f"there are {len(sizes)} radii for {rows.matrix.shape[0]} rows")
            self.sizes = sizes[rows.index]

    @cached_property
    def _lifted(self) -> RowStore:
        rows = self.rows
        if not (self.sizes.ndim and isinstance(rows, Rows)):
            return rows
        parts: list[Any] = [rows.matrix[rows.index], self.sizes]
        if rows.is_sparse:
            return Rows(sparse.hstack([sparse.csr_array(part) for part in parts]), rows.weights)
        return Rows(np.hstack(parts), rows.weights)

    def fresh(self, rows: RowStore) -> "Uncertainty":
        """The same uncertainty on a fresh view of its rows."""
        other = copy(self)
        other.rows = rows
        vars(other).pop("_lifted", None)
        return other

    @abstractmethod
    def worst_moves(self, normals: Floats) -> Floats:
        """For each normal, the move that lowers a score most, for a radius of 1."""

    @abstractmethod
    def reordered(self, rows: RowStore, order: Indices) -> "Uncertainty":
        """The same uncertainty for `rows`, which are these with their columns in `order`."""

    @abstractmethod
    def _unit_moments(self) -> Moments:
        """A move and the range of moves, for a radius of 1."""

    def _unit_curvature(self, normal: Floats) -> Floats | None:
        return None

    def tails(self, normals: Floats, k: float, curvature: bool, origin: Origin) -> Extremes:
        """The means of the k worst-case rows."""
        size = self.rows.dimension
        moves = self.worst_moves(normals)
        losses = moves * normals
        extra = self._lifted.dimension - size
        if extra <= 1:
            losses = losses.sum(axis=1, keepdims=True)
        lifted = np.hstack([normals, losses]) if extra else normals
        origin = np.append(np.broadcast_to(origin, size), np.zeros(extra))
        curvature = curvature and size + extra <= MAX_CURVED_DIMENSION
        found = self._lifted.tails(lifted, k, curvature, origin)
        radii = found.points[:, size:] if extra else self.sizes
        assert found.thresholds is not None
        hessian = found.curvature
        if hessian is not None:
            if extra:
                spread = moves[:1] if extra == 1 else np.diag(moves[0])
                chain = np.vstack([np.eye(size), spread])
                hessian = chain.T @ hessian @ chain
            own = self._unit_curvature(normals[0])
            hessian = hessian if own is None else hessian + radii.flat[0] * own
        thresholds = found.thresholds if extra else found.thresholds + radii * losses
        return Extremes(found.points[:, :size] + radii * moves, thresholds, hessian)

    def moments(self, origin: Origin) -> Moments:
        """The rows' moments, with a point and a box that allow for the moves."""
        rows, unit = self.rows.moments(origin), self._unit_moments()
        mean = most = self.sizes
        if self.sizes.ndim:
            mean, most = self._lifted.moments().mean[self.rows.dimension :], self.sizes.max(axis=0)
        return replace(
            rows,
            mean=rows.mean + mean * unit.mean,
            low=rows.low + most * np.minimum(unit.low, 0),
            high=rows.high + most * np.maximum(unit.high, 0),
        )


class _ScaledSet(Uncertainty):
    def __init__(self, rows: RowStore, shape: ConvexSet, radii: Floats) -> None:
        if shape.dimension not in (None, rows.dimension):
            raise InputError(
                f"the uncertainty has dimension {shape.dimension}, the rows {rows.dimension}"
            )
        super().__init__(rows, radii[:, None] if radii.ndim else radii)
        self._shape = shape

    def worst_moves(self, normals: Floats) -> Floats:
        return self._shape.extreme_points(normals)

    def reordered(self, rows: RowStore, order: Indices) -> Uncertainty:
        radii = self.sizes[:, 0] if self.sizes.ndim else self.sizes
        return _ScaledSet(rows, Reordered(self._shape, order), radii)

    def _unit_moments(self) -> Moments:
        return self._shape.moments(self.rows.dimension)

    def _unit_curvature(self, normal: Floats) -> Floats | None:
        return self._shape.curvature(normal)


class _CellBoxes(Uncertainty):
    def worst_moves(self, normals: Floats) -> Floats:
        return -np.sign(normals)

    def reordered(self, rows: RowStore, order: Indices) -> Uncertainty:
        return _CellBoxes(rows, self.sizes[:, order])

    def _unit_moments(self) -> Moments:
        ones = np.ones(self.rows.dimension)
        return Moments(0 * ones, -ones, ones)


def attach(rows: RowStore, uncertainty: ConvexSet | ErrorBars, radii: ArrayLike) -> Uncertainty:
    """Check an uncertainty against its rows and join them."""
    sizes = nonnegative_array(radii, "the radii", 0, 1)
    if isinstance(uncertainty, ConvexSet):
        return _ScaledSet(rows, uncertainty, sizes)
    if not isinstance(uncertainty, ErrorBars):
        raise InputError("the uncertainty must be a convex set, such as Ball(0.1), or ErrorBars")
    widths = uncertainty.widths
    if widths.shape[1] != rows.dimension or sizes.size not in (1, len(widths)):
        raise InputError(f"error bars of shape {widths.shape} do not fit the rows and radii")
    return _CellBoxes(rows, widths * sizes.reshape(-1, 1))
