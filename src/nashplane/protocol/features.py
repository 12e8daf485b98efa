"""The feature map through which a holder sees its rows, and the question that finds its scale."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nashplane.arrays import Floats, finite_array
from nashplane.errors import InputError

KERNELS = ("rbf", "poly", "spline")
# The most features of "rbf" and "poly", and the most random numbers that define them.
MAX_FEATURES, MAX_DRAWS = 8192, 1 << 25
# Its cube must not overflow.
MAX_GAMMA = 1e100
# The most knots of one column's spline.
MAX_KNOTS = 65
# The most edges of a `ColumnHistogram`, over all of its columns.
MAX_COLUMN_EDGES = 1 << 20
_ARRAYS = ("center", "scale", "low", "high", "knots")


@dataclass(frozen=True, eq=False)
class FeatureMap:
    """A row x becomes z = (clip(x, low, high) - center) / scale, and z becomes the features.

    "rbf" and "poly" take `gamma` and `seed`. "spline" has a row of `knots` for each column, in
    order and in the column's own units, and a feature for each gap between two that differ.
    A kernel's name gives the same features in every release: see `features.maps`.
    """

    kernel: str
    n_features: int
    center: Floats
    scale: Floats
    low: Floats | None = None
    high: Floats | None = None
    gamma: float = 1.0
    seed: int = 0
    knots: Floats | None = None

    def __post_init__(self) -> None:
        if self.kernel not in KERNELS:
            raise InputError(f"this version knows only the kernels {', '.join(KERNELS)}")
        if (self.low is None) != (self.high is None):
            raise InputError("a feature map has both low and high, or neither")
        for name in _ARRAYS:
            if (array := getattr(self, name)) is not None and not (
                array.ndim == 1 + (name == "knots")
                and 0 < len(array) == self.center.size
                and np.isfinite(array).all()
            ):
                raise InputError(f"a feature map's {name} must be finite, and fit its columns")
        is_empty = self.low is not None and self.high is not None and (self.low > self.high).any()
        if is_empty or not (self.scale > 0).all():
            raise InputError("a feature map needs a positive scale, and low at most high")
        if not 0 < self.gamma <= MAX_GAMMA:
            raise InputError(f"gamma must be above 0 and at most {MAX_GAMMA:g}, not {self.gamma:g}")
        if not 0 <= self.seed < 1 << 64:
            raise InputError("a feature map's seed must be a whole number of 64 bits")
        if self.kernel == "spline":
            self._check_knots()
        else:
            check_size(self.kernel, self.n_features, self.dimension)

    def _check_knots(self) -> None:
        if self.knots is None or not 2 <= self.knots.shape[1] <= MAX_KNOTS:
            raise InputError(f"a spline has 2 to {MAX_KNOTS} knots for each column")
        gaps = np.diff(self.knots)
        if (gaps < 0).any() or not 0 < self.n_features == np.count_nonzero(gaps):
            raise InputError("a spline's knots must be in order, with a feature for each gap")

    @property
    def dimension(self) -> int:
        """The number of columns that go in."""
        return len(self.center)

    def __eq__(self, other: object) -> bool:
        return self is other or (
            isinstance(other, FeatureMap)
            and all(map(np.array_equal, vars(self).values(), vars(other).values()))
        )

    def __hash__(self) -> int:
        return hash((self.kernel, self.n_features, self.gamma, self.seed))

    def to_json(self) -> dict[str, Any]:
        """The fields as plain numbers, text and lists."""
        given = {name: each for name, each in vars(self).items() if each is not None}
        return {name: np.asarray(each).tolist() for name, each in given.items()}

    @classmethod
    def from_json(cls, stored: Any) -> "FeatureMap":
        """The inverse of `to_json`. Raises `InputError` for anything else."""
        kinds = {"kernel": (str,), "n_features": (int,), "seed": (int,), "gamma": (int, float)}
        kinds |= dict.fromkeys(_ARRAYS, (list,))
        if not (
            isinstance(stored, dict)
            and stored.keys() >= {"kernel", "n_features", "center", "scale"}
            and all(type(each) in kinds.get(name, ()) for name, each in stored.items())
        ):
            raise InputError("the feature map lacks a field, or has one that it should not")
        arrays: dict[str, Any] = {
            name: finite_array(stored[name], f"a feature map's {name}")
            for name in _ARRAYS
            if name in stored
        }
        return cls(**stored | arrays)


def check_size(kernel: str, n_features: int, dimension: int) -> None:
    """Refuse an "rbf" or "poly" map that is past the limits."""
    if not 0 < n_features <= MAX_FEATURES:
        raise InputError(f"n_features must be 1 to {MAX_FEATURES:,} for {kernel}, not {n_features}")
    if n_features * dimension > MAX_DRAWS:
        raise InputError(
            f"n_features times the number of columns may be at most {MAX_DRAWS:,} for {kernel}, "
            f"and is {n_features:,} times {dimension:,}: use fewer of either, or a plane"
        )


@dataclass(frozen=True, eq=False)
class ColumnHistogram:
    """Your rows' values in some `columns`, in bins. Each column has a row of `edges`, in order.

    Bin i is (edges[i-1], edges[i]], and the outer two are unbounded.
    """

    columns: tuple[int, ...]
    edges: Floats

    def check(self, dimension: int) -> None:
        """Refuse columns and edges that do not fit rows of this dimension."""
        edges, columns = self.edges, self.columns
        if not (len(set(columns)) == len(columns) and all(0 <= at < dimension for at in columns)):
            raise InputError(f"the columns must be different ones among the {dimension}")
        if edges.ndim != 2 or len(edges) != len(columns) or not 0 < edges.size <= MAX_COLUMN_EDGES:
            raise InputError(f"each column needs edges, and at most {MAX_COLUMN_EDGES:,} in all")
        if not (np.isfinite(edges).all() and (edges[:, 1:] >= edges[:, :-1]).all()):
            raise InputError("a column's edges must be finite and in order")


@dataclass(frozen=True, eq=False)
class ColumnCounts:
    """For each column asked for, the weight in each bin."""

    counts: Floats

    def __add__(self, other: "ColumnCounts") -> "ColumnCounts":
        return ColumnCounts(self.counts + other.counts)
