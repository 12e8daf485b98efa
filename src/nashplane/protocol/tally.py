"""The question that lets many sites hold one class: sums of rows by score, which add up."""

from dataclasses import dataclass

import numpy as np

from nashplane.arrays import Floats
from nashplane.errors import InputError
from nashplane.protocol.game import MAX_CURVED_DIMENSION

# A ladder holds at most this many edges.
MAX_RUNGS = 64


@dataclass(frozen=True, eq=False)
class Tally:
    """For each row w of `normals`, sort your rows x into bins by their score <x - center, w>.

    That normal's row of `edges` is its ladder: bin i is (edges[i-1], edges[i]], and the outer two
    are unbounded. An uncertain row counts at its worst case. `k` is the weight of the whole class's
    tail, against which the sums must be accurate. `band` is a least and a greatest score along the
    first normal, and asks for the scatter of the rows between them.
    """

    normals: Floats
    edges: Floats
    center: Floats
    k: float
    band: Floats | None = None

    def check(self) -> None:
        """Refuse ladders and bands that do not fit the normals."""
        edges, band, (count, size) = self.edges, self.band, self.normals.shape
        if edges.ndim != 2 or len(edges) != count or not 0 < edges.shape[1] <= MAX_RUNGS:
            raise InputError(f"each normal needs 1 to {MAX_RUNGS} edges, not {edges.shape} in all")
        if not (np.isfinite(edges).all() and (edges[:, 1:] >= edges[:, :-1]).all()):
            raise InputError("a ladder's edges must be finite and in order")
        if not 0 < self.k < np.inf:
            raise InputError(f"k must be a positive number, not {self.k}")
        if band is not None and (
            band.shape != (2,) or not np.isfinite(band).all() or size > MAX_CURVED_DIMENSION
        ):
            raise InputError(f"a band is two scores, in at most {MAX_CURVED_DIMENSION} columns")


@dataclass(frozen=True, eq=False)
class Band:
    """Some rows' weight, their mean less the center, and their weighted scatter about that mean."""

    weight: float
    mean: Floats
    scatter: Floats

    def __add__(self, other: "Band") -> "Band":
        weight, step = self.weight + other.weight, other.mean - self.mean
        share = other.weight / weight if weight else 0.0
        with np.errstate(over="ignore", invalid="ignore"):
            scatter = self.scatter + other.scatter + np.outer(self.weight * share * step, step)
        return Band(weight, self.mean + share * step, scatter)


@dataclass(frozen=True, eq=False)
class Bins:
    """For each normal and bin: the weight, the weighted sum of x - center, and the range of scores.

    The range is exact in the inner bins, may be too wide in the outer two, and means nothing in an
    empty one.
    """

    weights: Floats
    sums: Floats
    least: Floats
    greatest: Floats
    band: Band | None = None

    def __add__(self, other: "Bins") -> "Bins":
        def either(pick: np.ufunc, ours: Floats, theirs: Floats) -> Floats:
            both = np.where(other.weights > 0, pick(ours, theirs), ours)
            return np.where(self.weights > 0, both, theirs)

        return Bins(
            self.weights + other.weights,
            self.sums + other.sums,
            either(np.minimum, self.least, other.least),
            either(np.maximum, self.greatest, other.greatest),
            self.band + other.band if self.band and other.band else self.band or other.band,
        )
