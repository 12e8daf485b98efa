"""How a request may ask a holder to see its rows. A holder keeps nothing of it between requests."""

from dataclasses import dataclass, is_dataclass, replace
from typing import Any

import numpy as np

from nashplane.arrays import Floats
from nashplane.protocol.features import FeatureMap


@dataclass(frozen=True)
class Split:
    """The rows on one side of a split, which equal rows never straddle.

    A row's hash under `seed` is a number in [0, 1). It is held out if low <= hash < high.
    """

    seed: int
    low: float
    high: float
    held_out: bool = False


@dataclass(frozen=True)
class Folds:
    """The rows of the `chosen` folds, counted from 0. A row's hash under `seed` gives its fold."""

    seed: int
    count: int
    chosen: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Fill:
    """What stands in a gap, for each coordinate: `values`, give or take `widths`."""

    values: Floats
    widths: Floats | None = None


@dataclass(frozen=True, eq=False)
class Clamp:
    """The least and the greatest value of each coordinate."""

    low: Floats
    high: Floats


@dataclass(frozen=True)
class ClassWeight:
    """A factor for the weights of one class's rows. The label is as in a request."""

    label: str
    factor: float


@dataclass(frozen=True, eq=False)
class RowView:
    """The steps from a holder's rows to those that it answers about, in this order.

    The table's own columns that are named in `omit` are left out, and the request's `columns` order
    the rest. `split` and `folds` keep some of the rows. `resample` seeds a bootstrap, which
    multiplies each row's weight by a Poisson number of mean 1, and `weights` multiply whole
    classes. `fill` closes the gaps, `clamp` brings each value into a range, and `features` maps the
    rows. Questions and answers are then about the features, which have no names.
    """

    omit: tuple[str, ...] = ()
    split: Split | None = None
    folds: Folds | None = None
    resample: int | None = None
    weights: tuple[ClassWeight, ...] = ()
    fill: Fill | None = None
    clamp: Clamp | None = None
    features: FeatureMap | None = None

    @property
    def steps(self) -> tuple[str, ...]:
        """What a holder must list in `serves` to be sent this view. Older ones would ignore it."""
        return tuple(step_name(name) for name, each in vars(self).items() if each not in (None, ()))

    def of_class(self, label: str) -> "RowView":
        """The view with only this class's weight."""
        return replace(self, weights=tuple(each for each in self.weights if each.label == label))


NO_STEPS = RowView()


def step_name(field: str) -> str:
    """How `serves` names a field of a view."""
    return f"{RowView.__name__}.{field}"


@dataclass(frozen=True, eq=False)
class Gaps:
    """For each coordinate, the weight of the rows with a gap there, and the sum of the others."""

    weights: Floats
    sums: Floats


def is_same(one: Any, other: Any) -> bool:
    """Whether two messages, or two of their fields, hold the same values."""
    if one is other:
        return True
    if isinstance(one, np.ndarray) or isinstance(other, np.ndarray):
        return np.array_equal(one, other)
    if isinstance(one, tuple) and isinstance(other, tuple):
        return len(one) == len(other) and all(map(is_same, one, other))
    if is_dataclass(one) and type(one) is type(other):
        return all(is_same(getattr(one, at), getattr(other, at)) for at in one.__dataclass_fields__)
    return bool(one == other)
