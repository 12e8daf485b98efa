"""What happens to a row before a plane scores it. Training did the same, in the same order."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from nashplane.arrays import Floats
from nashplane.coordinator.result import Result
from nashplane.features.maps import features_of
from nashplane.protocol.features import FeatureMap
from nashplane.tables.blocks import Matrix, dense
from nashplane.tables.gaps import filled


@dataclass(frozen=True, eq=False)
class Preparation:
    """Gaps take the `fill`, values are brought within `clamp`, and `features` maps the result."""

    fill: Floats | None = None
    clamp: tuple[Floats, Floats] | None = None
    features: FeatureMap | None = None

    @classmethod
    def of(cls, result: Result) -> Self:
        return cls(result.fill, result.clamp, result.features)

    def __call__(self, rows: Matrix) -> Matrix:
        """A block of rows in the coordinates of the planes."""
        if self.fill is not None:
            rows = filled(rows, self.fill)
        if self.clamp is not None:
            rows = self._clamped(rows, *self.clamp)
        return rows if self.features is None else features_of(self.features)(rows)

    def cells(self, rows: Matrix) -> int:
        """About how many numbers one of these rows needs on its way."""
        count, width = rows.shape
        is_dense = isinstance(rows, np.ndarray) or self._moves_zeros
        own = width if is_dense else rows.nnz // max(count, 1)
        return max(own, self.features.n_features if self.features else 1)

    @property
    def _moves_zeros(self) -> bool:
        return self.clamp is not None and bool(np.clip(0, *self.clamp).any())

    def _clamped(self, rows: Matrix, low: Floats, high: Floats) -> Matrix:
        if isinstance(rows, np.ndarray) or self._moves_zeros:
            return np.clip(dense(rows), low, high)
        rows = rows.astype(np.float64)
        rows.sum_duplicates()
        rows.data = np.clip(rows.data, low[rows.indices], high[rows.indices])
        return rows


def dual_norm_of(result: Result) -> float:
    """The most that a result's score changes when a row moves by 1, in its norm and scale.

    Under a feature map, that is a bound, for Euclidean moves in units of the map's scale.
    """
    assert result.coef is not None
    if result.features is not None:
        return features_of(result.features).slope(result.coef)
    return result.space.dual_norm(result.coef * (1 if result.scale is None else result.scale))
