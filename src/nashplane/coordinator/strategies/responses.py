"""Over-relaxed best responses with Anderson acceleration: how the fan opens on wide or sparse rows.

There hundreds of rows touch the margin, and a bundle would need several points for each. Plain
best responses creep where the hulls are flat against their distance. So each player projects a
target that lies `reach` times as far away as the other's point, as in successive over-relaxation.
The best reach grows with the hulls' radius of curvature, and so with each column's variance.
"""

from collections.abc import Iterator

import numpy as np

from nashplane.arrays import Floats
from nashplane.coordinator.game import Game

MEMORY, RIDGE = 30, 1e-7
# Projections need only be this accurate against the last step.
INEXACT = 0.02
# If this many rounds do not halve the step, their errors may be the cause, and they get finer.
SLOW, FINER = 8, 1e-3
# Another method takes over if this many rounds do not halve the step.
PATIENCE = 40
# The rounds between two slabs grow by the first number, up to the second.
SPACING, MOST_SPACING = 3, 8
FIRST_REACH, LEAST_REACH, MOST_REACH = 2.0, 1.5, 100.0
# A new reach empties the memory, so it must differ by the first factor. It moves by the second.
WORTH_CHANGING, LARGEST_CHANGE = 1.4, 3.0
# Rows that move in a box make the set flat along each column where the normal is zero.
FLAT_REACH = 40.0


class Anderson:
    """Extrapolates a fixed-point iteration from its last few steps."""

    def __init__(self, size: int) -> None:
        self._moves, self._changes = np.empty((2, MEMORY, size))
        self._products = np.zeros((MEMORY, MEMORY))
        self.forget()

    def forget(self) -> None:
        self._stored = 0
        self._last: tuple[Floats, Floats] | None = None

    def after(self, image: Floats, residual: Floats) -> Floats:
        """The next point, given the image of the last one and how far off that was."""
        last, self._last = self._last, (image, residual)
        if last is None:
            return image
        slot, self._stored = self._stored % MEMORY, self._stored + 1
        self._moves[slot], self._changes[slot] = image - last[0], residual - last[1]
        changes = self._changes[: self._stored]
        products = self._products[: len(changes), : len(changes)]
        products[slot] = products[:, slot] = changes @ changes[slot]
        system = products + np.diag(RIDGE * products.diagonal() + 1e-300)
        return image - np.linalg.solve(system, changes @ residual) @ self._moves[: len(changes)]


class Reach:
    """How many times as far as the other's point a target lies: `size` times a column's `shape`."""

    def __init__(self, game: Game) -> None:
        # Late or inexact replies would be magnified as well.
        self._adapts = game.match.exchange.network.is_faithful
        self.size = game.warm_start.reach
        if game.warm_start.target is None:
            self.size = FIRST_REACH if self._adapts else 1.0
        self.shape = self._curved = _shape(game) if self._adapts else np.ones(game.dimension)
        self._apart, self._rounds = game.means[0] - game.means[1], 0
        self._is_uncertain = any(each.uncertain for each in game.match.descriptions)

    def adapts_to(self, normal: Floats, is_slow: bool) -> bool:
        """Change the reach to suit this normal, if that is worth it."""
        self._rounds += bool(self._rounds or is_slow)
        if not self._adapts:
            return False
        size, shape = self.size, self.shape
        # A hull's radius of curvature is about the depth of its nearest point below its mean.
        flatness = max(float(self._apart @ normal / (normal @ normal + 1e-300)) - 1, 0) / 2
        best = min(max(1 + 2 * flatness ** (2 / 3), LEAST_REACH), MOST_REACH)
        if not 1 / WORTH_CHANGING < best / size < WORTH_CHANGING:
            self.size = min(max(best, size / LARGEST_CHANGE), size * LARGEST_CHANGE)
        if self._is_uncertain and self._rounds % 2:
            is_flat = np.abs(normal) <= 1e-12 * np.abs(normal).max()
            self.shape = self._curved * np.where(is_flat, FLAT_REACH, 1)
        return self.size != size or not (self.shape is shape or np.array_equal(self.shape, shape))


def accelerated_responses(game: Game) -> Iterator[None]:
    """Play until progress is slow."""
    reach, anderson, target = Reach(game), Anderson(game.dimension), game.warm_start.target
    reaches, units = reach.size * reach.shape, np.sqrt(reach.shape)
    if target is None:
        # Both players at once, so that they also prepare their rows at the same time.
        second = game.project(np.array(game.means[::-1]), accuracy=0.1, units=units)[1]
        target = second + (1 - 1 / reaches) * (second - game.means[0])
        yield
    normal, inexact, step, mark, waited = game.warm_start.normal, INEXACT, 1.0, np.inf, 0
    gap_per_step, unbounded, spacing = 0.0, 0, 0
    while waited < PATIENCE:
        inexact = FINER if waited == SLOW else inexact
        unbounded += 1
        normals, is_near = None, gap_per_step * step < 2 * game.tol or not gap_per_step
        # With no tolerance, any progress may be enough.
        if normal is not None and (is_near or not game.tol or unbounded >= spacing):
            normals = np.array([normal, game.pair.normal] if is_near else [normal])
        relaxation = 2 - 1 / reaches
        first, second = game.respond_in_turn(target, normals, inexact * step, units, relaxation)
        relayed = target + relaxation * (first - target)
        pull = relayed - second
        normal, image = pull / reaches, relayed - relaxation * pull
        game.remember(normal=normal if normal.any() else None, target=image, reach=reach.size)
        yield
        if normals is not None:
            gap_per_step, unbounded = game.gap / step, 0
            spacing = min(spacing + SPACING, MOST_SPACING)
        residual = (image - target) / units
        step = float(np.linalg.norm(residual) / (np.linalg.norm(pull / units) + 1e-300))
        step = min(max(step, 1e-15), 1.0)
        mark, waited = (step, 0) if step < mark / 2 else (mark, waited + 1)
        if reach.adapts_to(normal, waited >= SLOW / 4):
            reaches, units = reach.size * reach.shape, np.sqrt(reach.shape)
            target = second - (reaches - 1) * normal
            anderson.forget()
        else:
            target = anderson.after(image, residual)


def _shape(game: Game) -> Floats:
    """How the reach differs between the columns. It is about 1 for those that decide the normal."""
    deviations = game.frame.directions(np.array([each.deviation for each in game.match.moments()]))
    variances, apart = np.square(deviations).mean(axis=0), game.means[0] - game.means[1]
    if not variances.any():
        return np.ones(game.dimension)
    typical = float(np.median(variances[variances > 0]))
    for _ in range(5):
        # The normal between two Gaussian classes with independent columns.
        weights = np.square(apart / (1 + 4 * variances / typical))
        typical = float(variances @ weights / (weights.sum() + 1e-300)) or typical
    return (2 + variances / typical) / 3
