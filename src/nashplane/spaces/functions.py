"""Function spaces, for rows that sample a curve, an image or a volume on a grid.

Integrals use the trapezoid rule and derivatives the differences between neighbours. So a norm
depends on the function and not on how densely it was sampled, up to the grid's spacing squared.
"""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from nashplane.arrays import Floats, finite_array, nonnegative_array
from nashplane.errors import InputError
from nashplane.protocol.game import Parameter, SpaceSpec
from nashplane.spaces.charted import ChartedSpace

MAX_AXES = 3

Grid = ArrayLike | Sequence[ArrayLike]


class Lebesgue(ChartedSpace):
    """L^p: the norm (integral of |x|^p)^(1/p), or the largest |x| for p = inf.

    Parameters
    ----------
    p : float, default 2
        The power of the norm, from 1 to inf.
    grid : array_like, or a sequence of them, optional
        The points at which a curve is sampled, or one such list for each of up to 3 axes.
    shape : tuple of int, optional
        Instead of `grid`, even axes from 0 to 1, such as (height, width). With neither, a row of
        any length is an evenly sampled curve on [0, 1].
    channels : int, default 1
        The number of values at each point. Rows are in C order, with the channels last.

    Examples
    --------
    >>> from nashplane import Lebesgue
    >>> round(Lebesgue(p=1, grid=[0, 1, 3]).norm([2, 2, 2]), 4)
    6.0
    """

    def __init__(
        self,
        p: float = 2,
        grid: Grid | None = None,
        shape: ArrayLike | None = None,
        channels: int = 1,
    ) -> None:
        super().__init__(p)
        if grid is not None and shape is not None:
            raise InputError("give a grid or a shape, not both")
        self.grid = None if grid is None else _axes(grid)
        counts = shape if self.grid is None else [len(axis) for axis in self.grid]
        self.shape = None if counts is None else _counts(counts, "each axis's number of points", 2)
        if self.shape is not None and not 1 <= len(self.shape) <= MAX_AXES:
            raise InputError(f"a grid has 1 to {MAX_AXES} axes, not {len(self.shape)}")
        (self.channels,) = _counts([channels], "the number of channels", 1)
        self._matrix: Any = None

    def __repr__(self) -> str:
        shown = [
            f"{each.name}={each.value:g}" for each in self.spec().parameters if not each.value.ndim
        ]
        if self.shape is not None:
            shown.insert(1, f"shape={self.shape}" if self.grid is None else "grid=...")
        return f"{type(self).__name__}({', '.join(shown)})"

    def matrix(self, dimension: int) -> Any:
        matrix = self._matrix
        if matrix is None or matrix.shape[1] != dimension:
            shape = self.shape or (max(dimension // self.channels, 2),)
            if math.prod(shape) * self.channels != dimension:
                sizes = " x ".join(map(str, shape))
                each = f" of {self.channels} channels" if self.channels > 1 else ""
                raise InputError(
                    f"the norm's grid has {sizes} points{each}, for {dimension} columns"
                )
            axes = self.grid or [np.linspace(0, 1, count) for count in shape]
            terms = self._terms([np.abs(np.diff(axis)) for axis in axes])
            blocks = [reduce(_kron, [*term, sparse.eye_array(self.channels)]) for term in terms]
            self._matrix = matrix = sparse.vstack(blocks, format="csr")
        return matrix

    def _terms(self, steps: list[Floats]) -> list[list[Any]]:
        """Each integral in the norm, as one factor for each axis."""
        weights = (np.convolve(step, [0.5, 0.5]) for step in steps)
        return [[sparse.diags_array(each ** (1 / self.p)) for each in weights]]

    def spec(self) -> SpaceSpec:
        values: dict[str, Any] = {"p": self.p}
        if self.grid is not None:
            values |= {f"grid{index}": axis for index, axis in enumerate(self.grid)}
        elif self.shape is not None:
            values["shape"] = self.shape
        if self.channels > 1:
            values["channels"] = self.channels
        parameters = (Parameter(name, np.array(each, np.float64)) for name, each in values.items())
        return SpaceSpec(type(self).__name__, tuple(parameters))


class Sobolev(Lebesgue):
    """W^{1,p}: the norm (integral of |x|^p + the sum of |length * dx/dt|^p over the axes)^(1/p).

    Parameters
    ----------
    p, grid, shape, channels
        As in `Lebesgue`. For p = inf the norm is the largest of the terms.
    length : float, default 1
        Weighs slopes against values, in the grid's units: features narrower than it count mostly by
        their slope.
    """

    def __init__(
        self,
        p: float = 2,
        grid: Grid | None = None,
        shape: ArrayLike | None = None,
        channels: int = 1,
        length: float = 1.0,
    ) -> None:
        super().__init__(p, grid, shape, channels)
        self.length = float(nonnegative_array(length, "a Sobolev norm's length", 0))

    def _terms(self, steps: list[Floats]) -> list[list[Any]]:
        (values,) = terms = super()._terms(steps)
        for axis, step in enumerate(steps):
            weights = self.length * step ** (1 / self.p - 1)
            shape = len(step), len(step) + 1
            slopes = sparse.diags_array([-weights, weights], offsets=[0, 1], shape=shape)
            terms.append([*values[:axis], slopes, *values[axis + 1 :]])
        return terms

    def spec(self) -> SpaceSpec:
        own = super().spec()
        return SpaceSpec(own.name, (*own.parameters, Parameter("length", np.array(self.length))))


def _kron(first: Any, second: Any) -> Any:
    return sparse.kron(first, second, format="csr")


def _axes(grid: Any) -> list[Floats]:
    is_nested = isinstance(grid, list | tuple) and all(hasattr(each, "__len__") for each in grid)
    is_nested = is_nested or getattr(grid, "ndim", 1) == 2
    axes = [finite_array(axis, "a grid's axis", 1) for axis in (grid if is_nested else [grid])]
    for axis in axes:
        if not ((np.diff(axis) > 0).all() or (np.diff(axis) < 0).all()):
            raise InputError(
                "a grid's points must increase or decrease strictly along each axis; "
                "give an image's size as shape=(height, width)"
            )
    return axes


def _counts(values: Any, name: str, least: int) -> tuple[int, ...]:
    counts = np.atleast_1d(finite_array(values, name, 0, 1))
    if ((counts < least) | (counts % 1 != 0)).any():
        raise InputError(f"{name} must be a whole number of at least {least}")
    return tuple(int(count) for count in counts)
