"""What a differentially private holder declares, and the one question that it answers."""

from dataclasses import dataclass

from nashplane.arrays import Floats


@dataclass(frozen=True, eq=False)
class Policy:
    """A holder's budget, the share of it that is left, and its public column bounds."""

    epsilon: float
    delta: float
    remaining: float
    low: Floats
    high: Floats


@dataclass(frozen=True, eq=False)
class Release:
    """A noisy statistic of your rows, paid for with `share` of your budget."""

    statistic: str
    share: float


@dataclass(frozen=True, eq=False)
class Released:
    """The statistic, and the deviation of the noise in each entry."""

    values: Floats
    deviation: float
