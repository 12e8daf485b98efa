"""Norms of the form |L x|_p, for a matrix L with independent columns."""

from abc import abstractmethod
from typing import Any

import numpy as np
import scipy  # It loads scipy.optimize on first use, which most runs never reach.
from scipy import sparse
from scipy.sparse.linalg import splu

from nashplane.arrays import Floats
from nashplane.spaces.base import Space
from nashplane.spaces.lp import Lp, conjugate, p_gradients, p_norms

NEWTON_STEPS = 200
GAP = 1e-11
# Newton's metric is kept within this ratio, so that its factors stay accurate.
FLATTEST = 1e-12


class ChartedSpace(Space):
    """The p-norm of `matrix(dimension) @ x`. Play then costs about what it does in `Lp(p)`.

    Parameters
    ----------
    p : float, default 2
        The power of the norm, from 1 to inf.

    Examples
    --------
    >>> import numpy as np
    >>> from nashplane import ChartedSpace
    >>> class RunningTotals(ChartedSpace):
    ...     def matrix(self, dimension):
    ...         return np.tri(dimension)
    >>> RunningTotals(p=1).norm(np.array([1.0, 2.0]))
    4.0
    """

    def __init__(self, p: float = 2) -> None:
        self._image = Lp(p)
        self.p, self.q, self.smooth = self._image.p, self._image.q, self._image.smooth

    @abstractmethod
    def matrix(self, dimension: int) -> Any:
        """L, dense or sparse, square or tall. Raises `InputError` if the dimension does not fit."""

    def chart(self, dimension: int) -> tuple[Any, Space]:
        return self.matrix(dimension), self._image

    def norm(self, point: Floats) -> float:
        return self._image.norm(self.matrix(len(point)) @ point)

    def duality_map(self, point: Floats) -> Floats:
        matrix = self.matrix(len(point))
        return matrix.T @ self._image.duality_map(matrix @ point)

    def dual_norm(self, normal: Floats) -> float:
        return float(self.dual_norms(np.array([normal], np.float64))[0])

    def dual_norms(self, normals: Floats) -> Floats:
        """The least |v|_q with L' v = normal; where that takes iterations, a bound from above."""
        lifts = _Lifts(sparse.csc_array(self.matrix(normals.shape[1])))
        return np.array([p_norms(lifts.shortest(normal, self.p), self.q) for normal in normals])


class _Lifts:
    """The vectors v with L' v = w, which act on L x as the normal w acts on x."""

    def __init__(self, matrix: Any) -> None:
        self._units = abs(matrix).max(axis=0).toarray().ravel()
        self._matrix = matrix = sparse.csc_array(matrix / self._units)
        self._is_square = matrix.shape[0] == matrix.shape[1]
        self._solve = splu(
            sparse.csc_array(matrix.T if self._is_square else matrix.T @ matrix)
        ).solve

    def shortest(self, normal: Floats, p: float) -> Floats:
        """The lift with the least dual norm, for the p-norm of L x."""
        normal = normal / self._units
        if self._is_square:
            return self._solve(normal)
        lift = self._repair(normal, self._matrix @ self._solve(normal))
        size = np.abs(lift).max()
        if p == 2 or not size:
            return lift
        improve = self._by_stages if 1 < p < np.inf else self._by_simplex
        return size * improve(normal / size, lift / size, p)

    def _repair(self, normal: Floats, vector: Floats) -> Floats:
        return vector + self._matrix @ self._solve(normal - self._matrix.T @ vector)

    def _by_simplex(self, normal: Floats, lift: Floats, p: float) -> Floats:
        across, count = self._matrix.T, len(lift)
        target = normal / np.abs(normal).max()
        if p == 1:
            # Stretch the normal as far as lifts within the unit cube allow.
            found = scipy.optimize.linprog(
                np.r_[np.zeros(count), -1],
                A_eq=sparse.hstack([across, -target[:, None]]),
                b_eq=np.zeros(len(normal)),
                bounds=[(-1, 1)] * count + [(0, None)],
            )
        else:
            found = scipy.optimize.linprog(
                np.ones(2 * count), A_eq=sparse.hstack([across, -across]), b_eq=target
            )
        if not found.success:
            raise ArithmeticError(f"the dual norm's linear program failed: {found.message}")
        best = found.x[:count] / found.x[-1] if p == 1 else found.x[:count] - found.x[count:]
        return self._repair(normal, best * np.abs(normal).max())

    def _by_stages(self, normal: Floats, lift: Floats, p: float) -> Floats:
        """Newton's method is slow from afar on a high power, so the power doubles from 2."""
        point, power = self._solve(normal), max(p, conjugate(p))
        for stage in np.geomspace(2, power, int(np.log2(power)) + 1)[1:]:
            lift, point = self._by_newton(normal, lift, point, stage if p > 2 else conjugate(stage))
        return lift

    def _by_newton(
        self, normal: Floats, lift: Floats, point: Floats, p: float
    ) -> tuple[Floats, Floats]:
        """Newton's method on whichever of the norm and its dual has bounded curvature.

        Each step yields a lift and a point, which bound the dual norm from above and from below.
        """
        matrix, q = self._matrix, conjugate(p)
        lower = float(normal @ point / p_norms(matrix @ point, p))
        for _ in range(NEWTON_STEPS):
            upper = float(p_norms(lift, q))
            if p > 2:
                image = matrix @ point / p_norms(matrix @ point, p)
                slope = p_gradients(image, p)
                metric = (p - 1) * _levelled(image, p - 2)
            else:
                slope = lift / upper
                image = p_gradients(slope, q)
                metric = 1 / ((q - 1) * _levelled(slope, q - 2))
            size = lower if p > 2 else upper
            system = splu(sparse.csc_array(matrix.T @ sparse.diags_array(metric) @ matrix))
            aim = system.solve(normal / size + matrix.T @ (metric * image - slope))
            trial = self._repair(normal, size * (slope + metric * (matrix @ aim - image)))
            lift = _least_between(lift, trial, q)
            ends = [each / (normal @ each) for each in (point, aim)]
            point = _least_between(ends[0], ends[1], p, matrix)
            before, lower = upper - lower, float(normal @ point / p_norms(matrix @ point, p))
            if not GAP * lower < p_norms(lift, q) - lower < before:
                break
        return lift, point


def _levelled(vector: Floats, power: float) -> Floats:
    values = np.abs(vector) ** power
    return np.maximum(values, FLATTEST * values.max())


def _least_between(start: Floats, end: Floats, p: float, matrix: Any = None) -> Floats:
    """The point of a segment where the p-norm (of its image, if there is a matrix) is least."""
    base, move = (each if matrix is None else matrix @ each for each in (start, end - start))
    found = scipy.optimize.minimize_scalar(
        lambda power: p_norms(base + np.exp(power) * move, p), bounds=(-30, 0.5), method="bounded"
    )
    step = min((1.0, np.exp(found.x), 0.0), key=lambda step: float(p_norms(base + step * move, p)))
    return start + step * (end - start)
