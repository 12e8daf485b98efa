"""The restricted game: the nearest pair between the hulls of two bundles, in any norm.

The second player's points enter negated, as group 1, so the pair's difference is weights @ atoms.
"""

import numpy as np

from nashplane.arrays import Floats, Indices
from nashplane.geometry.bracket import Bracket
from nashplane.geometry.p_norms import tighten_polyhedral, tighten_smooth
from nashplane.geometry.simplices import nearest_to_origin
from nashplane.spaces.base import Space
from nashplane.spaces.lp import Lp


def is_euclidean(space: Space) -> bool:
    """Whether a charted space is the plain Euclidean one."""
    return isinstance(space, Lp) and space.p == 2


def nearest_pair(
    space: Space, atoms: Floats, groups: Indices, start: Floats, guess: Floats, floor: float
) -> tuple[Floats, Floats]:
    """The weights of the nearest pair in a charted space, and the normal between the hulls.

    `start` holds earlier weights and `guess` a good normal. `floor` is the game's lower bound.
    """
    if is_euclidean(space):
        weights, normal = nearest_to_origin(atoms, groups, start)
    else:
        bracket = Bracket(space, atoms, groups, floor)
        bracket.try_weights(start[None])
        bracket.try_normals(guess[None])
        if bracket.lower <= 0:
            # Whether the hulls meet does not depend on the norm.
            weights, normal = nearest_to_origin(atoms, groups, start)
            bracket.try_weights(weights[None])
            bracket.try_normals(normal[None])
        if bracket.lower > 0:
            _tighten(bracket)
            weights, normal = bracket.weights, bracket.normal
    # The upper bound is only true for weights that are exactly a convex combination.
    weights = np.maximum(weights, 0)
    return weights / np.bincount(groups, weights)[groups], normal


def _tighten(bracket: Bracket) -> None:
    space = bracket.space
    if isinstance(space, Lp):
        (tighten_smooth if space.smooth else tighten_polyhedral)(space.p, bracket)
        return
    # SciPy's optimisers are slow to import, and only a user's own norm needs them.
    from nashplane.geometry.any_norm import tighten_by_bfgs, tighten_by_cuts

    (tighten_by_bfgs if space.smooth else tighten_by_cuts)(bracket)
