"""From rows to features. Saved models rely on these formulas, so a change needs a new kernel name.

Random numbers come from SHAKE-256, since NumPy does not promise to keep its streams.
"""

import hashlib
import math
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property, lru_cache
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from nashplane.arrays import Floats, Indices
from nashplane.errors import InputError
from nashplane.protocol.features import FeatureMap

DEGREE = 3

#: Multiplies a block of rows, dense or sparse, by a matrix.
Product = Callable[[Any, Floats], Floats]


class Features(ABC):
    """A `FeatureMap`, ready to apply. Distances between rows are in units of its `scale`."""

    def __init__(self, spec: FeatureMap) -> None:
        self.spec = spec

    def __reduce__(self) -> tuple[Any, ...]:
        return features_of, (self.spec,)

    def __call__(self, rows: Any, product: Product = operator.matmul) -> Any:
        """The features of a block of dense or CSR rows. A spline keeps sparse rows sparse.

        Apart from `product`, every step works on one cell at a time.
        """
        if rows.shape[1] != self.spec.dimension:
            wanted = self.spec.dimension
            raise InputError(f"the feature map takes {wanted} columns, not {rows.shape[1]}")
        return self._apply(rows, product)

    @abstractmethod
    def _apply(self, rows: Any, product: Product) -> Any: ...

    @property
    @abstractmethod
    def box(self) -> tuple[Floats, Floats]:
        """The least and the greatest value that each feature can take."""

    @property
    def norm_bound(self) -> float:
        """No row's features have a greater Euclidean norm."""
        return float(np.linalg.norm(np.abs(self.box).max(axis=0)))

    @property
    @abstractmethod
    def lipschitz(self) -> float:
        """The most that features move when a row moves by 1, both in the Euclidean norm."""

    def slope(self, coef: Floats) -> float:
        """The most that <features, coef> changes when a row moves by 1."""
        return self.lipschitz * float(np.linalg.norm(coef)) if coef.any() else 0.0

    def _scaled(self, values: Any, columns: Any = slice(None)) -> Floats:
        """z, for values of these columns."""
        spec, values = self.spec, np.asarray(values, np.float64)
        if spec.low is not None and spec.high is not None:
            values = values.clip(spec.low[columns], spec.high[columns])
        return (values - spec.center[columns]) / spec.scale[columns]

    def _project(self, rows: Any, matrix: Floats, product: Product) -> Floats:
        """z @ matrix, without a dense copy of sparse rows."""
        if isinstance(rows, np.ndarray):
            return product(self._scaled(rows), matrix)
        rows, zero = _canonical(rows), self._scaled(np.zeros(self.spec.dimension))
        rows.data = self._scaled(rows.data, rows.indices) - zero[rows.indices]
        return product(rows, matrix) + zero @ matrix


class Fourier(Features):
    """Cosines and sines of random projections, for the kernel exp(-gamma |z - z'|^2).

    The directions are orthogonal in groups, which lowers the error of the estimate.
    """

    def __init__(self, spec: FeatureMap) -> None:
        super().__init__(spec)
        size, count = spec.dimension, -(-spec.n_features // 2)
        draws = _normals(spec.seed, count * size).reshape(count, size)
        groups = [_orthogonal(draws[start : start + size].T) for start in range(0, count, size)]
        self._frequencies = np.hstack(groups) * math.sqrt(2 * spec.gamma)
        self._height = 1 / math.sqrt(count)

    def _apply(self, rows: Any, product: Product) -> Floats:
        # One tangent of the half angle gives both, at a fraction of their cost.
        tangents = self._project(rows, self._frequencies, product)
        np.tan(np.multiply(tangents, 0.5, out=tangents), out=tangents)
        count, features = tangents.shape[1], np.empty((len(tangents), self.spec.n_features))
        factors = 2 * self._height / (1 + tangents**2)
        np.subtract(factors, self._height, out=features[:, :count])
        sines = self.spec.n_features - count
        np.multiply(factors[:, :sines], tangents[:, :sines], out=features[:, count:])
        return features

    @property
    def box(self) -> tuple[Floats, Floats]:
        high = np.full(self.spec.n_features, self._height)
        return -high, high

    @property
    def norm_bound(self) -> float:
        return 1.0

    @cached_property
    def lipschitz(self) -> float:
        return self._height * float(np.linalg.norm(self._frequencies, 2))

    def slope(self, coef: Floats) -> float:
        count = self._frequencies.shape[1]
        amplitudes = np.linalg.norm(np.pad(coef, (0, len(coef) % 2)).reshape(2, count), axis=0)
        by_wave = self._height * amplitudes @ np.linalg.norm(self._frequencies, axis=0)
        return min(float(by_wave), super().slope(coef))


class Polynomial(Features):
    """Products of the columns, for the kernel (1 + gamma <z, z'>)^3 less its constant.

    Degree by degree, each has all of its monomials if they fit. The first that does not fills the
    rest with products of random projections, and higher ones are left out.
    """

    def __init__(self, spec: FeatureMap) -> None:
        super().__init__(spec)
        size, room = spec.dimension, spec.n_features
        #: For each whole degree: the monomials' columns, and their factors.
        self._monomials: list[tuple[Indices, Floats]] = []
        #: For a degree that does not fit: a matrix for each term of the product, and the factor.
        self._sketch: list[Floats] = []
        self._factor = 0.0
        for degree in range(1, DEGREE + 1):
            weight, count = math.comb(DEGREE, degree) * spec.gamma**degree, monomials(size, degree)
            if count > room:
                signs = np.sign(_normals(spec.seed, degree * size * room))
                self._sketch = list(signs.reshape(degree, size, room)) if room else []
                self._factor, room = math.sqrt(weight / (room or 1)), 0
                break
            terms = list(combinations_with_replacement(range(size), degree))
            orders = [
                math.factorial(degree) / math.prod(math.factorial(own.count(at)) for at in set(own))
                for own in terms
            ]
            self._monomials.append((np.array(terms).T, np.sqrt(weight * np.array(orders))))
            room -= count
        if room:
            raise InputError(f"poly has at most {spec.n_features - room} features in these columns")

    def _apply(self, rows: Any, product: Product) -> Floats:
        parts: list[Any] = []
        if self._monomials:
            rows = rows if isinstance(rows, np.ndarray) else rows.toarray()
            z = self._scaled(rows)
            parts = [math.prod(z[:, at] for at in own) * factor for own, factor in self._monomials]
        if self._sketch:
            terms = (self._project(rows, own, product) for own in self._sketch)
            parts.append(self._factor * math.prod(terms))
        return np.hstack(parts)

    @cached_property
    def _reach(self) -> Floats:
        """The greatest size of each entry of z."""
        spec = self.spec
        if spec.low is None:
            return np.full(spec.dimension, np.inf)
        return np.abs(self._scaled(np.array([spec.low, spec.high]))).max(axis=0)

    @property
    def box(self) -> tuple[Floats, Floats]:
        reach = self._reach
        parts = [reach[own].prod(axis=0) * factor for own, factor in self._monomials]
        if self._sketch:
            most = self._factor * reach.sum() ** len(self._sketch)
            parts.append(np.full(self._sketch[0].shape[1], most))
        return -np.hstack(parts), np.hstack(parts)

    @cached_property
    def lipschitz(self) -> float:
        """The degree k has a derivative of at most k |z|^(k - 1), times its factor."""
        length, squares = np.linalg.norm(self._reach), 0.0
        for degree in range(1, len(self._monomials) + 1):
            weight = math.comb(DEGREE, degree) * self.spec.gamma**degree
            squares += weight * (degree * length ** (degree - 1)) ** 2
        if self._sketch:
            others = self._factor * self._reach.sum() ** (len(self._sketch) - 1)
            squares += (others * sum(np.linalg.norm(own, 2) for own in self._sketch)) ** 2
        return math.sqrt(squares)


class Spline(Features):
    """For each gap between two knots of a column, a ramp that rises across it and is flat outside.

    Every ramp is 0 at the center, so a score is the intercept plus one curve for each column.
    """

    def __init__(self, spec: FeatureMap) -> None:
        super().__init__(spec)
        assert spec.knots is not None
        self._knots, gaps = spec.knots, np.diff(spec.knots)
        #: The column of each feature.
        self.columns: Indices = np.nonzero(gaps)[0]
        self._starts, self._ends = spec.knots[:, :-1][gaps > 0], spec.knots[:, 1:][gaps > 0]
        self._zeros = spec.center[self.columns].clip(self._starts, self._ends)
        self._height = math.sqrt(spec.gamma)
        self._slopes = self._height / gaps[gaps > 0]

    def _ramps(self, values: Any, at: Any = slice(None)) -> Floats:
        inside = np.clip(values, self._starts[at], self._ends[at])
        return (inside - self._zeros[at]) * self._slopes[at]

    def _apply(self, rows: Any, product: Product) -> Any:
        if isinstance(rows, np.ndarray):
            return self._ramps(rows.take(self.columns, axis=1))
        rows, at_zero = _canonical(rows[:, self.columns]), self._ramps(0.0)
        rows.data = self._ramps(rows.data, rows.indices) - at_zero[rows.indices]
        # The sum also drops the entries that have become 0.
        return rows + type(rows)(at_zero[None])[np.zeros(rows.shape[0], np.int64)]

    def curves(self, coef: Floats) -> list[tuple[Floats, Floats]]:
        """For each column: its knots, and what it adds to the score at each."""
        ends = self.columns.searchsorted(np.arange(self.spec.dimension + 1))
        found = []
        for column, knots in enumerate(map(np.unique, self._knots)):
            own = slice(ends[column], ends[column + 1])
            found.append((knots, self._ramps(knots[:, None], own) @ coef[own]))
        return found

    @property
    def box(self) -> tuple[Floats, Floats]:
        return self._ramps(self._starts), self._ramps(self._ends)

    @property
    def lipschitz(self) -> float:
        """A move may cross several gaps, but rises in only one at a time."""
        return float((self._slopes * self.spec.scale[self.columns]).max())

    def slope(self, coef: Floats) -> float:
        steepest = np.zeros(self.spec.dimension)
        np.maximum.at(steepest, self.columns, np.abs(coef) * self._slopes)
        return float(np.linalg.norm(steepest * self.spec.scale))


@lru_cache(maxsize=2)
def features_of(spec: FeatureMap) -> Features:
    """The map that a message or a saved model describes."""
    kinds: dict[str, Any] = {"rbf": Fourier, "poly": Polynomial, "spline": Spline}
    return kinds[spec.kernel](spec)


def monomials(columns: int, degree: int) -> int:
    """How many there are of exactly this degree."""
    return math.comb(columns + degree - 1, degree)


def _canonical(rows: Any) -> Any:
    """A float64 CSR copy with one entry for each cell."""
    rows = rows.tocsr().astype(np.float64)
    rows.sum_duplicates()
    return rows


def _normals(seed: int, count: int) -> Floats:
    """Standard normal numbers, by the method of Box and Muller."""
    stream = hashlib.shake_256(b"nashplane features " + seed.to_bytes(8, "little"))
    first, second = (np.frombuffer(stream.digest(8 * count), "<u4").reshape(-1, 2).T + 0.5) / 2**32
    return np.sqrt(-2 * np.log(first)) * np.cos(2 * np.pi * second)


def _orthogonal(columns: Floats) -> Floats:
    """The columns after Gram-Schmidt, each at the length that it had."""
    basis, triangle = np.linalg.qr(columns)
    return basis * np.copysign(np.linalg.norm(columns, axis=0), triangle.diagonal())
