"""The test problems of Ho-Nguyen and Wright, section 4.1: a known hyperplane, and wrong labels."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import ortho_group

from nashplane.arrays import Floats, Indices
from nashplane.errors import InputError

DISTRIBUTIONS = ("isotropic", "rotated", "laplace")
VARIANCE = 10.0


class FlippedProblem:
    """Rows whose true label is the sign of their first column.

    "isotropic" is N(0, 10 I). "rotated" is a Gaussian of random orientation whose variances are
    log-uniform between 1 and 10. "laplace" has independent Laplace columns of variance 10.
    """

    def __init__(
        self,
        distribution: str,
        dimension: int,
        seed: int | Sequence[int] | np.random.Generator | None = None,
    ) -> None:
        if distribution not in DISTRIBUTIONS:
            raise InputError(f"the distribution must be one of {', '.join(DISTRIBUTIONS)}")
        self.distribution, self.dimension = distribution, dimension
        self._random = np.random.default_rng(seed)
        if distribution == "rotated":
            deviations = VARIANCE ** self._random.uniform(0, 0.5, (dimension, 1))
            self._mixing = deviations * ortho_group.rvs(dimension, random_state=self._random)

    def sample(self, rows: int, flipped: float = 0.0) -> tuple[Floats, Indices]:
        """New rows and their labels of +1 and -1.

        In a random share `flipped` of them, each positive row is labelled negative and moved
        further to the positive side.
        """
        if not 0 <= flipped <= 1:
            raise InputError(f"the flipped share must lie between 0 and 1, not {flipped}")
        shape = rows, self.dimension
        if self.distribution == "laplace":
            X = self._random.laplace(0, np.sqrt(VARIANCE / 2), shape)
        elif self.distribution == "rotated":
            X = self._random.standard_normal(shape) @ self._mixing
        else:
            X = self._random.normal(0, np.sqrt(VARIANCE), shape)
        y = np.where(X[:, 0] > 0, 1, -1)
        chosen = self._random.choice(rows, round(flipped * rows), replace=False)
        chosen = chosen[y[chosen] > 0]
        y[chosen] = -1
        X[chosen, 0] = 2 * X[chosen, 0] + 1
        return X, y
