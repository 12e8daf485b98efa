"""Finding, with noise, coordinates in which the rows are centred, uncorrelated and of length 1.

Noise is as wide as the longest row allowed, in every direction, so this is what makes it small.
The rows are centred, scaled and decorrelated, and their length is measured before each step.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from nashplane.arrays import Floats
from nashplane.protocol.private import MAX_WHITENED_DIMENSION, Release, View
from nashplane.protocol.view import Clamp

#: Each step's statistic, and the part of the allowance that it takes.
Steps = Sequence[tuple[str, float]]
#: A survey has centred and scaled the columns.
AFTER_SURVEY: Steps = (("size", 0.01), ("scatter", 0.04), ("size", 0.01))
#: Where a site or a checkpoint is of a release that has no survey.
FROM_BOUNDS: Steps = (
    ("size", 0.02),
    ("sum", 0.10),
    ("size", 0.01),
    ("spread", 0.04),
    *AFTER_SURVEY,
)
#: A kernel's features are on one scale, and strongly correlated.
OF_FEATURES: Steps = (
    ("size", 0.005),
    ("sum", 0.025),
    ("size", 0.005),
    ("scatter", 0.11),
    ("size", 0.005),
)
#: Before a descent, or where sites send only totals, the classes' means are measured last.
MEANS = ("means", 0.05)
# Rare columns are magnified only so far: their few rows say little about their weights.
SPREAD_FLOOR = 0.35


def steps(parts: Steps, dimension: int, lacks_means: bool) -> list[tuple[str, float]]:
    """The steps for rows of this width. Wide rows are not decorrelated."""
    kept = parts if dimension <= MAX_WHITENED_DIMENSION else parts[:-2]
    return [*kept, MEANS] if lacks_means else [*kept]


@dataclass(frozen=True)
class Whitening:
    """A view in which a typical row's length is between `radius` and `span` times that.

    `means` are the two classes' means in the view. `variance` is the rows' largest variance in any
    direction, over the radius squared. `spread` is each column's, in its own units.
    """

    view: View
    radius: float
    span: float
    means: Floats
    variance: float
    spread: Floats

    @classmethod
    def within(cls, bounds: Clamp) -> "Whitening":
        """The public bounds as a unit box, about the point nearest zero where sparse rows lie."""
        low, high = bounds.low, bounds.high
        view = View(np.clip(0, low, high), 1 / np.where(high > low, high - low, 1))
        # The largest variance lies between 1/d and 1, and this is midway.
        root = math.sqrt(len(low))
        return cls(view, root / 256, 256, np.zeros((2, len(low))), 1 / root, high - low)

    def question(self, statistic: str, part: float) -> Release:
        if statistic == MEANS[0]:
            return Release("sum", part, self.view, self.radius, apart=True)
        asked = Release(statistic, part, self.view, self.radius)
        return replace(asked, span=self.span) if statistic == "size" else asked

    def seen_through(self, view: View) -> "Whitening":
        """The same knowledge in the view of a question that a checkpoint holds."""
        return replace(self, view=view, means=view.apply(self.view.restore(self.means)))

    def after(self, asked: Release, sums: Floats, noise: float, sizes: Floats) -> "Whitening":
        """What is known once the two classes, of these sizes, have sent these `sums`."""
        view, radius, total = self.view, asked.radius, sizes.sum()
        if asked.statistic == "size":
            length = float(radius * asked.span ** np.clip(sums.sum() / total, 0, 1))
            return replace(self, radius=length, span=2)
        if asked.apart:
            return replace(self, means=sums / sizes[:, None] * radius)
        if asked.statistic == "sum":
            center = sums.sum(axis=0) / total
            means = (sums / sizes[:, None] - center) * radius
            view = replace(view, center=view.restore(center * radius))
            return replace(self, view=view, radius=radius / 8, span=12, means=means)
        if asked.statistic == "spread":
            spread = np.maximum(sums.sum(axis=0), 0) + 2 * noise
            own = spread * radius / total / view.scale
            spread += SPREAD_FLOOR * spread.mean()
            spread /= np.sqrt(np.mean(spread**2))
            view = replace(view, scale=view.scale / spread)
            return Whitening(view, radius / 3, 9, self.means / spread, self.variance, own)
        return self._decorrelated(radius, sums.sum(axis=0), noise, total)

    def _decorrelated(self, radius: float, sums: Floats, noise: float, total: float) -> "Whitening":
        size = len(self.spread)
        first, second = np.triu_indices(size)
        scatter = np.zeros((size, size))
        scatter[first, second] = sums / np.where(first == second, 1, math.sqrt(2)) / total
        variances, axes = np.linalg.eigh(scatter, "U")
        # Noise moves an eigenvalue by at most about noise * sqrt(2d).
        variances, blur = np.maximum(variances, 0), 2 * noise * math.sqrt(2 * size) / total
        matrix = axes / np.sqrt(variances + blur)
        kept = np.maximum(variances, blur / size) / (variances + blur)
        return Whitening(
            view=replace(self.view, matrix=matrix),
            radius=radius * math.sqrt(kept.sum()) / 3,
            span=9,
            means=self.means @ matrix,
            variance=kept.max() / kept.sum(),
            spread=np.sqrt(np.maximum(scatter.diagonal(), noise / total))
            * radius
            / self.view.scale,
        )

    def restore(self, points: Floats) -> Floats:
        """Points in units of the radius, in the holders' own units."""
        return self.view.restore(points * self.radius)

    def classifier(self, normal: Floats, offset: float) -> tuple[Floats, float]:
        """The score <point, normal> + offset, in the holders' own units."""
        coef = self.view.pull(normal) / self.radius
        return coef, float(offset - coef @ self.view.center)
