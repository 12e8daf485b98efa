"""Privacy budgets, kept in Gaussian differential privacy (Dong, Roth and Su).

Gaussian answers with parameters mu_i compose to sqrt(sum of mu_i^2), even if each is chosen after
seeing the last. A share of a budget is therefore a share of mu^2, and shares simply add up.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from numbers import Real

from nashplane.errors import InputError

DEFAULT_DELTA = 1e-6
MAX_EPSILON = 1e6
# Shares that are meant to add up to 1 may miss it by this much.
SHARE_ROUNDING = 1e-9


@dataclass(frozen=True)
class Budget:
    """A guarantee of (epsilon, delta) differential privacy."""

    epsilon: float
    delta: float = DEFAULT_DELTA

    def __post_init__(self) -> None:
        if not (isinstance(self.epsilon, Real) and 0 < self.epsilon <= MAX_EPSILON):
            raise InputError(
                f"epsilon must be a number above 0 and at most {MAX_EPSILON:g}, not {self.epsilon}"
            )
        if not (isinstance(self.delta, Real) and 0 < self.delta < 1):
            raise InputError(f"delta must be a number above 0 and below 1, not {self.delta}")

    def __str__(self) -> str:
        return f"epsilon {self.epsilon:g}, delta {self.delta:g}"

    @classmethod
    def of(cls, epsilon: float, delta: float | None) -> "Budget":
        """The budget with the default delta for None."""
        return cls(epsilon, DEFAULT_DELTA if delta is None else delta)

    @cached_property
    def mu(self) -> float:
        """Sensitivity over noise deviation, for one Gaussian answer that takes the whole budget."""
        from dp_accounting import get_sigma_gaussian  # It takes seconds to import.

        return 1 / float(get_sigma_gaussian(float(self.epsilon), float(self.delta)))

    def epsilon_of(self, share: float) -> float:
        """The epsilon, at this delta, of all the answers that together cost `share`."""
        if not SHARE_ROUNDING < share < 1 - SHARE_ROUNDING:
            return float(self.epsilon * round(share))
        from dp_accounting import get_epsilon_gaussian

        return float(get_epsilon_gaussian(1 / (self.mu * math.sqrt(share)), float(self.delta)))
