"""The restricted game: the nearest pair between the hulls of two bundles, in any norm.

The second player's points enter negated, as group 1, so the pair's difference is weights @ atoms.
Every solver returns the weights and a normal in the duality mapping of that difference.
"""

import numpy as np

from nashplane.arrays import Floats, Indices
from nashplane.geometry.polyhedral import nearest_by_cuts, nearest_polyhedral
from nashplane.geometry.simplices import nearest_to_origin
from nashplane.geometry.smooth import nearest_in_lp, nearest_smooth
from nashplane.spaces.base import Space
from nashplane.spaces.lp import Lp


def is_euclidean(space: Space) -> bool:
    """Whether a charted space is the plain Euclidean one."""
    return isinstance(space, Lp) and space.p == 2


def nearest_pair(
    space: Space, atoms: Floats, groups: Indices, start: Floats, guess: Floats
) -> tuple[Floats, Floats]:
    """Solve the restricted game in a charted space, from earlier weights and a guessed normal."""
    if is_euclidean(space):
        weights, normal = nearest_to_origin(atoms, groups, start)
    elif not isinstance(space, Lp):
        solver = nearest_smooth if space.smooth else nearest_by_cuts
        weights, normal = solver(space, atoms, groups, start)
    elif space.smooth:
        weights, normal = nearest_in_lp(space.p, atoms, groups, start, guess)
    else:
        weights, normal = nearest_polyhedral(space.p, atoms, groups)
    # The upper bound is only true for weights that are exactly a convex combination.
    weights = np.maximum(weights, 0)
    return weights / np.bincount(groups, weights)[groups], normal
