"""The double oracle for p = 1 or inf on wide rows, which forms nothing of size d x d."""

from collections.abc import Iterator

import numpy as np

from nashplane.coordinator.game import Game
from nashplane.spaces.lp import Lp

# Shares of the way from the best normal so far to the linear program's.
LINE = np.geomspace(1, 0.02, 12)[:, None]
# The method ends after this many rounds in which neither bound moves.
PATIENCE = 25


def cutting_planes(game: Game) -> Iterator[None]:
    """Solve the game between the points seen so far, and ask along the line to its normal."""
    # HiGHS is slow to import, and few runs need it.
    from nashplane.geometry.program import Program

    assert isinstance(game.space, Lp)
    program, warm = Program(game.space.p, *game.means), game.warm_start
    normals = (game.means[0] - game.means[1] if warm.normal is None else warm.normal)[None]
    if warm.points:
        program.add(*warm.points)
    waited, gap = 0, np.inf
    while waited < PATIENCE:
        slabs = game.slabs(normals)
        yield
        program.add(*(each.points for each in slabs.answers))
        if (solution := program.solve()) is None:
            return
        assert game.slab is not None
        (weights, toward), center = solution, game.slab.normal
        game.offer(*program.pair(weights), toward)
        game.remember(normal=center, points=program)
        yield
        normals = center + LINE * (toward - center)
        waited = 0 if game.upper - game.slab.width < gap else waited + 1
        gap = game.upper - game.slab.width
