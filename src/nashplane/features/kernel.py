"""A user's choice of kernel, and the feature map that it gives at a joint scale."""

from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np

from nashplane.arrays import Floats
from nashplane.errors import InputError
from nashplane.features.maps import DEGREE, monomials
from nashplane.protocol.features import KERNELS, MAX_DRAWS, MAX_KNOTS, FeatureMap

# The default number of features. At the default gamma, few columns need only so many each.
FEATURES, FEATURES_A_COLUMN = 500, 80
SPLINE_PIECES = 8
# The default gamma, times the sum of the columns' variances, is SHARPNESS over their number, kept
# within these ends. Many columns need a smoother kernel than few, if as many features are to serve.
SHARPNESS, SMOOTHEST, SHARPEST = 8.0, 0.2, 2.0
# By this factor each kernel's gamma is set so that one C suits all.
FACTORS = {"rbf": 1.0, "poly": 0.5, "spline": 0.4}
#: The C of a kernel's game when no margin is named.
DEFAULT_C = 8.0


@dataclass(frozen=True, eq=False)
class JointScale:
    """Where the rows of all classes lie. Each field has an entry, or a row, for each column.

    Values are clipped to `low` and `high`. `variance` is that of the clipped and scaled column.
    `quantiles` are at evenly spaced shares from 0 to 1; without them, knots are evenly spaced.
    """

    center: Floats
    scale: Floats
    low: Floats
    high: Floats
    variance: Floats | float = 1.0
    quantiles: Floats | None = None


@dataclass(frozen=True)
class Kernel:
    """A kernel's name and settings. None takes the default."""

    name: str
    gamma: float | None = None
    n_features: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if self.name not in KERNELS:
            choices = ", ".join(("linear", *KERNELS))
            raise InputError(f"unknown kernel {self.name!r}; choose from {choices}")
        gamma, count = self.gamma, self.n_features
        if not (gamma is None or (isinstance(gamma, Real) and 0 < gamma < np.inf)):
            raise InputError(f"gamma must be a positive number, not {gamma!r}")
        if gamma is not None and self.name == "spline":
            raise InputError("gamma applies only to the kernels rbf and poly, not to spline")
        if not (count is None or (isinstance(count, Integral) and count > 0)):
            raise InputError(f"n_features must be a whole number from 1, not {count!r}")

    @classmethod
    def of(
        cls, name: str | None, gamma: float | None = None, n_features: int | None = None
    ) -> "Kernel | None":
        """The kernel that a user's settings name, or None for a plane."""
        if name is not None and name != "linear":
            return cls(name, gamma, n_features)
        for setting, value in (("gamma", gamma), ("n_features", n_features)):
            if value is not None:
                raise InputError(f"{setting} needs a kernel: choose from {', '.join(KERNELS)}")
        return None

    def map_at(self, joint: JointScale, standardize: bool = True) -> FeatureMap:
        """Without `standardize`, gamma is in the columns' own units and nothing is clipped."""
        size = len(joint.center)
        if self.name == "spline":
            return self._spline(joint)
        usual = FEATURES if self.gamma else min(FEATURES, FEATURES_A_COLUMN * size)
        count = int(self.n_features or max(1, min(usual, MAX_DRAWS // size)))
        if self.name == "poly":
            count = min(count, sum(monomials(size, each + 1) for each in range(DEGREE)))
        scale = joint.scale if standardize else np.ones(size)
        variances = joint.variance * (joint.scale / scale) ** 2
        sharpness = np.clip(SHARPNESS / (np.count_nonzero(variances) or 1), SMOOTHEST, SHARPEST)
        gamma = float(self.gamma or FACTORS[self.name] * sharpness / (variances.sum() or 1))
        low, high = (joint.low, joint.high) if standardize else (None, None)
        return FeatureMap(self.name, count, joint.center, scale, low, high, gamma, self.seed)

    def _spline(self, joint: JointScale) -> FeatureMap:
        size = len(joint.center)
        pieces = SPLINE_PIECES if self.n_features is None else int(self.n_features) // size
        if not pieces:
            raise InputError(f"a spline needs n_features of at least {size}, one for each column")
        known = joint.quantiles
        known = np.column_stack([joint.low, joint.high]) if known is None else known
        places = np.linspace(0, known.shape[1] - 1, min(pieces + 1, MAX_KNOTS))
        if joint.quantiles is None:
            knots = np.linspace(joint.low, joint.high, len(places), axis=1)
        else:
            knots = known[:, places.round().astype(np.int64)]
        count = int(np.count_nonzero(np.diff(knots)))
        if not count:
            raise InputError("every column is constant, so there is no curve to fit")
        gamma = FACTORS["spline"] / float(np.broadcast_to(joint.variance, size).sum() or 1)
        return FeatureMap("spline", count, joint.center, joint.scale, gamma=gamma, knots=knots)
