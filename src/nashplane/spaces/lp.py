"""The p-norms."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from nashplane.arrays import Floats, finite_array
from nashplane.errors import InputError
from nashplane.protocol.game import Parameter, SpaceSpec
from nashplane.spaces.base import Space


def conjugate(p: float) -> float:
    """The q with 1/p + 1/q = 1."""
    return np.inf if p == 1 else 1.0 if p == np.inf else p / (p - 1)


def p_norms(vectors: Floats, p: float) -> Floats:
    """The p-norm along the last axis, without overflow."""
    if p == 2 and vectors.ndim == 1:
        if 1e-280 < (square := np.vdot(vectors, vectors)) < 1e280:
            return np.sqrt(square)
    elif p == 2:
        plain = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
        if (listed := plain.tolist()) and min(listed) > 1e-140 and max(listed) < 1e140:
            return plain
    sizes = np.abs(vectors)
    if p == 1:
        return sizes.sum(axis=-1)
    largest = sizes.max(axis=-1)
    if p == np.inf:
        return largest
    sizes /= np.where(largest > 0, largest, 1)[..., None]
    return largest * (sizes**p).sum(axis=-1) ** (1 / p)


def p_gradients(vectors: Floats, p: float) -> Floats:
    """A subgradient of the p-norm along the last axis: Hoelder's equality case, or 0 at 0."""
    if p == 1:
        return np.sign(vectors)
    norms = p_norms(vectors, p)[..., None]
    if p == 2 and np.count_nonzero(norms) == norms.size:
        return vectors / norms
    if p == np.inf:
        largest = np.abs(vectors) == norms
        return np.sign(vectors) * largest / largest.sum(axis=-1, keepdims=True)
    units = vectors / np.where(norms > 0, norms, 1)
    return units if p == 2 else np.sign(units) * np.abs(units) ** (p - 1)


def p_hessian(vector: Floats, p: float) -> Floats:
    """The Hessian of the p-norm for 1 < p < inf, kept finite where an entry nears zero."""
    norm = float(p_norms(vector, p))
    unit = vector / norm
    gradient = unit if p == 2 else p_gradients(vector, p)
    hessian = gradient[:, None] * (gradient * ((1 - p) / norm))
    diagonal = 1.0 if p == 2 else np.maximum(np.abs(unit), 1e-6) ** (p - 2)
    hessian.ravel()[:: len(vector) + 1] += diagonal * ((p - 1) / norm)
    return hessian


class Lp(Space):
    """The norm (sum of weights * |x|^p)^(1/p); for p = inf, the largest of weights * |x|.

    Parameters
    ----------
    p : float, default 2
        The power of the norm, from 1 to inf.
    weights : array_like of shape (d,), optional
        A positive weight for each coordinate. By default, all are 1.

    Examples
    --------
    >>> from nashplane import Lp
    >>> Lp(1).norm([3, -4]), Lp(1).dual_norm([3, -4])
    (7.0, 4.0)
    """

    def __init__(self, p: float = 2, weights: ArrayLike | None = None) -> None:
        if not float(p) >= 1:
            raise InputError(f"p must be at least 1 (inf is allowed), not {p}")
        self.p, self.q = float(p), conjugate(float(p))
        self.smooth = 1 < self.p < np.inf
        self.weights = None if weights is None else finite_array(weights, "a norm's weights", 1)
        self._stretch: Floats | float = 1.0
        if self.weights is not None:
            if not (self.weights > 0).all():
                raise InputError("a norm's weights must be positive")
            self._stretch = self.weights if self.p == np.inf else self.weights ** (1 / self.p)

    def __repr__(self) -> str:
        return f"Lp({self.p:g}{'' if self.weights is None else ', weights=...'})"

    def norm(self, point: Floats) -> float:
        return float(self.norms(point))

    def norms(self, points: Floats) -> Floats:
        points = np.asarray(points, np.float64)
        return p_norms(points if self.weights is None else points * self._stretch, self.p)

    def dual_norm(self, normal: Floats) -> float:
        return float(self.dual_norms(normal))

    def dual_norms(self, normals: Floats) -> Floats:
        normals = np.asarray(normals, np.float64)
        return p_norms(normals if self.weights is None else normals / self._stretch, self.q)

    def duality_map(self, point: Floats) -> Floats:
        if self.p == 2:
            return np.multiply(point, 1.0 if self.weights is None else self.weights)
        gradient = p_gradients(np.multiply(point, self._stretch), self.p)
        return self.norm(point) * self._stretch * gradient

    def chart(self, dimension: int) -> tuple[Any, Space]:
        if self.weights is None:
            return None, self
        if len(self.weights) != dimension:
            raise InputError(f"the norm has {len(self.weights)} weights for {dimension} columns")
        return sparse.diags_array(self._stretch), Lp(self.p)

    def spec(self) -> SpaceSpec:
        weights = () if self.weights is None else (Parameter("weights", self.weights),)
        return SpaceSpec("Lp", (Parameter("p", np.array(self.p)), *weights))


EUCLIDEAN = Lp(2)
