"""Finding, with noise, coordinates in which the rows are centred, uncorrelated and of length 1.

Noise is as wide as the longest row allowed, in every direction, so this is what makes it small.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from nashplane.arrays import Floats
from nashplane.coordinator.match import Match
from nashplane.coordinator.private.spending import Purse
from nashplane.errors import InputError
from nashplane.protocol.private import MAX_WHITENED_DIMENSION, Release, View

ROUNDS = 7
# The parts of the allowance that each step takes.
FIRST_SIZE, SIZE, CENTER, SPREAD, SCATTER = 0.02, 0.01, 0.10, 0.04, 0.04
# Rare columns are magnified only so far: their few rows say little about their weights.
SPREAD_FLOOR = 0.35


@dataclass(frozen=True)
class Whitened:
    """A view in which a typical row has length `radius`.

    In units of that radius, `means` are the two classes' means and `variance` is the rows'
    largest variance in any direction.
    """

    view: View
    radius: float
    means: Floats
    variance: float

    def restore(self, points: Floats) -> Floats:
        """Points in units of the radius, in the holders' own units."""
        return self.view.restore(points * self.radius)

    def classifier(self, normal: Floats, offset: float) -> tuple[Floats, float]:
        """The score <point, normal> + offset, in the holders' own units."""
        coef = self.view.pull(normal) / self.radius
        return coef, float(offset - coef @ self.view.center)


def whiten(purse: Purse) -> Whitened:
    """Centre, scale and decorrelate, each time after measuring how long the rows have become."""
    size, total = purse.match.dimension, purse.sizes.sum()
    view = _box(purse.match)
    radius = _length(purse, view, math.sqrt(size) / 256, 256, FIRST_SIZE)

    sums, _ = purse.release(Release("sum", CENTER, view, radius), size)
    center = sums.sum(axis=0) / total
    means = (sums / purse.sizes[:, None] - center) * radius
    view = replace(view, center=view.restore(center * radius))
    radius = _length(purse, view, radius / 8, 12)

    sums, noise = purse.release(Release("spread", SPREAD, view, radius), size)
    spread = np.maximum(sums.sum(axis=0), 0) + 2 * noise
    spread += SPREAD_FLOOR * spread.mean()
    spread /= np.sqrt(np.mean(spread**2))
    view, means = replace(view, scale=view.scale / spread), means / spread
    radius = _length(purse, view, radius / 3, 9)
    if size > MAX_WHITENED_DIMENSION:
        # The largest variance is unknown, and this is midway between its limits of 1/d and 1.
        return Whitened(view, radius, means / radius, 1 / math.sqrt(size))

    variances, axes, blur = _principal_axes(purse, view, radius)
    view = replace(view, matrix=axes / np.sqrt(variances + blur))
    kept = np.maximum(variances, blur / size) / (variances + blur)
    radius = _length(purse, view, radius * math.sqrt(kept.sum()) / 3, 9)
    return Whitened(view, radius, means @ view.matrix / radius, kept.max() / kept.sum())


def _box(match: Match) -> View:
    """The public bounds as a unit box, about the point nearest zero, where sparse rows gather."""
    policies = [each.policy for each in match.descriptions if each.policy is not None]
    low = np.min([each.low for each in policies], axis=0)
    high = np.max([each.high for each in policies], axis=0)
    if not (low < high).any():
        raise InputError("the bounds leave no column any room: each has low = high")
    return View(np.clip(0, low, high), 1 / np.where(high > low, high - low, 1))


def _length(purse: Purse, view: View, least: float, span: float, part: float = SIZE) -> float:
    """The geometric mean of the rows' lengths, known to lie between least and least * span."""
    sums, _ = purse.release(Release("size", part, view, least, span=span), 1)
    return float(least * span ** np.clip(sums.sum() / purse.sizes.sum(), 0, 1))


def _principal_axes(purse: Purse, view: View, radius: float) -> tuple[Floats, Floats, float]:
    """The rows' variances along their axes, and the variance below which noise hides them."""
    size, total = purse.match.dimension, purse.sizes.sum()
    first, second = np.triu_indices(size)
    sums, noise = purse.release(Release("scatter", SCATTER, view, radius), len(first))
    scatter = np.zeros((size, size))
    scatter[first, second] = sums.sum(axis=0) / np.where(first == second, 1, math.sqrt(2)) / total
    variances, axes = np.linalg.eigh(scatter, "U")
    # Noise moves an eigenvalue by at most about noise * sqrt(2d).
    return np.maximum(variances, 0), axes, 2 * noise * math.sqrt(2 * size) / total
