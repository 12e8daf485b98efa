"""Uncertain rows.

A row's worst-case score is linear in the row and its radii together. So the radii become extra
columns, a normal gets matching extra entries, and the ordinary row store does the rest.
"""

from abc import ABC, abstractmethod
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from nashplane.arrays import Floats, Indices, nonnegative_array
from nashplane.errors import InputError
from nashplane.protocol.game import MAX_CURVED_DIMENSION, Extremes, Moments
from nashplane.protocol.tally import Band, Bins, Tally
from nashplane.rows.memory import Rows
from nashplane.rows.store import Origin, RowStore
from nashplane.sets.ball import Ball
from nashplane.sets.base import ConvexSet, Reordered
from nashplane.sets.box import Box


class ErrorBars:
    """An uncertainty for each cell: row i may move by up to widths[i, j] along column j.

    Parameters
    ----------
    widths : array_like of shape (n, d)
        At least 0, and of the same shape as the rows of the `Hull` that takes them.
    """

    def __init__(self, widths: ArrayLike) -> None:
        self.widths = nonnegative_array(widths, "the error bars", 2)


class _Lift(NamedTuple):
    """Normals for the lifted rows, the worst moves, and what one radius for all adds to scores."""

    normals: Floats
    moves: Floats
    offsets: Floats


class Uncertainty(ABC):
    """Rows together with the ways in which they may move."""

    #: (p, reach), if a radius of 1 allows reach times the unit p-ball, for p = 1, 2 or inf.
    ball: tuple[float, Floats] | None = None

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
    def lifted(self) -> RowStore:
        """The rows, with their radii as extra columns unless all have the same."""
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
        vars(other).pop("lifted", None)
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
        size, lift = self.rows.dimension, self._lift(normals)
        curvature = curvature and self.lifted.dimension <= MAX_CURVED_DIMENSION
        found = self.lifted.tails(lift.normals, k, curvature, self._padded(origin))
        radii = found.points[:, size:] if self.sizes.ndim else self.sizes
        assert found.thresholds is not None
        hessian = found.curvature
        if hessian is not None:
            hessian = self._moved_scatter(hessian, normals[0], lift.moves[0], radii.flat[0])
        points = found.points[:, :size] + radii * lift.moves
        return Extremes(points, found.thresholds + lift.offsets, hessian)

    def tally(self, question: Tally) -> Bins:
        """The sums of the worst-case rows, in bins of their scores."""
        size, (normals, moves, offsets) = self.rows.dimension, self._lift(question.normals)
        ends = question.band if self.lifted.dimension <= MAX_CURVED_DIMENSION else None
        ends = None if ends is None else ends - offsets[0]
        edges, center = question.edges - offsets, self._padded(question.center)
        found = self.lifted.tally(Tally(normals, edges, center, question.k, ends))
        radii = found.sums[..., size:] if self.sizes.ndim else found.weights[..., None] * self.sizes
        band = found.band
        if band and ends is not None:
            # Curvature is scatter over the band's width, so the shape's own is multiplied by that.
            in_tail = radii[0, : 1 + edges[0].searchsorted(ends.mean()), 0].sum() * np.ptp(ends)
            radius = band.mean[size:] if self.sizes.ndim else self.sizes
            mean = band.mean[:size] + radius * moves[0]
            scatter = self._moved_scatter(band.scatter, question.normals[0], moves[0], in_tail)
            band = Band(band.weight, mean, scatter) if np.isfinite(scatter).all() else None
        sums = found.sums[..., :size] + radii * moves[:, None]
        return Bins(found.weights, sums, found.least + offsets, found.greatest + offsets, band)

    def _lift(self, normals: Floats) -> _Lift:
        moves = self.worst_moves(normals)
        losses = moves * normals
        if self.lifted.dimension <= self.rows.dimension + 1:
            losses = losses.sum(axis=1, keepdims=True)
        if self.sizes.ndim:
            return _Lift(np.hstack([normals, losses]), moves, np.zeros((len(normals), 1)))
        return _Lift(normals, moves, self.sizes * losses)

    def _padded(self, point: Origin) -> Floats:
        size = self.rows.dimension
        return np.append(np.broadcast_to(point, size), np.zeros(self.lifted.dimension - size))

    def _moved_scatter(
        self, scatter: Floats, normal: Floats, move: Floats, radius: float
    ) -> Floats:
        """A scatter of lifted rows as one of moved rows, with the shape's curvature at `radius`."""
        if extra := len(scatter) - len(move):
            chain = np.vstack([np.eye(len(move)), move if extra == 1 else np.diag(move)])
            scatter = chain.T @ scatter @ chain
        own = self._unit_curvature(normal)
        return scatter if own is None else scatter + radius * own

    def moments(self, origin: Origin) -> Moments:
        """The rows' moments, with a point and a box that allow for the moves."""
        rows, unit = self.rows.moments(origin), self._unit_moments()
        mean = most = self.sizes
        if self.sizes.ndim:
            mean, most = self.lifted.moments().mean[self.rows.dimension :], self.sizes.max(axis=0)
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
        self._shape, ones = shape, np.ones(rows.dimension)
        if isinstance(shape, Ball) and shape.p in (1, 2, np.inf) and not np.any(shape.center):
            self.ball = shape.p, shape.radius * ones
        elif isinstance(shape, Box) and (shape.low == -shape.high).all():
            self.ball = np.inf, shape.high * ones

    def worst_moves(self, normals: Floats) -> Floats:
        return self._shape.extreme_points(normals)

    def reordered(self, rows: RowStore, order: Indices) -> Uncertainty:
        radii = self.sizes[:, 0] if self.sizes.ndim else self.sizes
        other = _ScaledSet(rows, Reordered(self._shape, order), radii)
        other.ball = self.ball and (self.ball[0], self.ball[1][order])
        return other

    def _unit_moments(self) -> Moments:
        return self._shape.moments(self.rows.dimension)

    def _unit_curvature(self, normal: Floats) -> Floats | None:
        return self._shape.curvature(normal)


class _CellBoxes(Uncertainty):
    def __init__(self, rows: RowStore, widths: Floats) -> None:
        super().__init__(rows, widths)
        self.ball = np.inf, np.ones(rows.dimension)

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
