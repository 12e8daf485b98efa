"""Best responses with Anderson acceleration: how the fan starts on few, wide rows.

There hundreds of rows touch the margin, and a bundle would need several points for each. But the
two nearest faces meet at wide angles, so alternating projections converge fast.
"""

from collections.abc import Iterator

import numpy as np

from nashplane.coordinator.game import Game

MEMORY = 20
# Projections need only be this accurate against the last step.
INEXACT = 0.03
# If this many rounds do not halve the step, their errors may be the cause, and they get finer.
SLOW, FINER = 8, 3e-4
# The bundle takes over if this many rounds do not halve the step.
PATIENCE = 40
RIDGE = 1e-9
ROUNDS_BETWEEN_BOUNDS = 8


def accelerated_responses(game: Game) -> Iterator[None]:
    """Play until progress is slow. Targets are extrapolated, so they may lie outside the sets."""
    moves, changes = np.empty((2, MEMORY, game.dimension))
    products = np.zeros((MEMORY, MEMORY))
    if (target := game.warm_start.target) is None:
        # Both players at once, so that they also prepare their rows at the same time.
        target = game.project(np.array(game.means[::-1]), accuracy=0.1)[1]
        yield
    last, stored, inexact = None, 0, INEXACT
    step, mark, waited = 1.0, np.inf, 0
    gap_per_step, unbounded, previous = 0.0, 0, np.inf
    while waited < PATIENCE:
        inexact = FINER if waited == SLOW else inexact
        unbounded += 1
        bounded = unbounded >= ROUNDS_BETWEEN_BOUNDS or gap_per_step * step < 2 * game.tol
        normals = game.pair.normal[None] if bounded and last else None
        first, second = game.respond_in_turn(target, normals, inexact * step)
        game.remember(normal=game.pair.normal, target=second)
        yield
        if normals is not None:
            gap_per_step, unbounded = (1 - game.lower / game.upper) / step, 0
        residual, distance = second - target, game.space.norm(first - second)
        step = min(max(game.space.norm(residual) / distance, 1e-15), 1.0)
        mark, waited = (step, 0) if step < mark / 2 else (mark, waited + 1)
        if distance > previous * (1 + max(1e-12, (inexact * step) ** 2)):
            stored = 0
        elif last:
            slot, stored = stored % MEMORY, stored + 1
            moves[slot], changes[slot] = second - last[0], residual - last[1]
            used = min(stored, MEMORY)
            products[slot, :used] = products[:used, slot] = changes[:used] @ changes[slot]
        target, last, previous = second, (second, residual), distance
        if stored:
            used = min(stored, MEMORY)
            system = products[:used, :used] + np.diag(RIDGE * products.diagonal()[:used] + 1e-300)
            target = second - np.linalg.solve(system, changes[:used] @ residual) @ moves[:used]
