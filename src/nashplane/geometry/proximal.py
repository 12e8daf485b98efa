"""Normals that maximise the bundles' model of the margin, less a proximal term.

The margin f(w) is concave and grows in proportion to w. On the plane <anchor, w> = 1, where the
anchor is a point of C1 - C2, lies a multiple of every separating normal. So the step maximises
f(w) - level * dual_norm(w) on that plane, where level is the best margin so far (Dinkelbach).
"""

import numpy as np
from scipy.linalg import lapack

from nashplane.arrays import Floats, Indices
from nashplane.compiled import compiled_leaf
from nashplane.geometry.p_norms import ball_faces
from nashplane.geometry.products import multiply
from nashplane.geometry.simplices import minimize_along
from nashplane.spaces.lp import Lp, p_gradients, p_hessian


@compiled_leaf
def _recenter(
    atoms: Floats, groups: Indices, center: Floats, pull: Floats, moved: Floats, costs: Floats
) -> None:
    """Add `pull` to the sum of the groups, and score the atoms along `center`.

    The players' groups are moved to their own best atoms, which keeps small differences accurate.
    """
    multiply(atoms, len(atoms), center, costs)
    first, second = 0, 1
    for atom in range(len(atoms)):
        first = atom if groups[atom] == 0 and costs[atom] < costs[first] else first
        second = atom if groups[atom] == 1 and costs[atom] < costs[second] else second
    for atom in range(len(atoms)):
        own, out, cost = atoms[atom], moved[atom], 0.0
        best, is_player = atoms[second if groups[atom] else first], groups[atom] < 2
        for i in range(len(center)):
            out[i] = own[i] - best[i] * is_player
            cost += out[i] * center[i]
        costs[atom] = cost
    for i in range(len(center)):
        pull[i] += atoms[first, i] + atoms[second, i]
    for atom in range(len(atoms)):
        if groups[atom] == 0:
            for i in range(len(center)):
                moved[atom, i] += pull[i]


def proximal_normals(
    space: Lp,
    atoms: Floats,
    groups: Indices,
    start: Floats,
    center: Floats,
    level: float,
    curvature: Floats,
    anchor: Floats,
    steps: Floats,
) -> tuple[Floats, Floats]:
    """For each step length, the normal and the atoms' weights.

    `center` has dual norm 1, `curvature` is positive definite, and atoms 0 and 1 are in groups 0
    and 1.
    """
    count = len(atoms)
    smooth = level > 0 and space.smooth
    if smooth:
        curvature = curvature + level * p_hessian(center, space.q)
    elif level > 0:
        corners, faces, on_ball = ball_faces(space.p, start @ atoms)
        atoms, groups = np.vstack([atoms, -level * corners]), np.concatenate([groups, faces + 2])
        start = np.concatenate([start, on_ball])
    pull = (center if space.p == 2 else p_gradients(center, space.q)) * (-level * smooth)
    moved, costs = np.empty(atoms.shape), np.empty(len(atoms))
    _recenter(atoms, groups, center, pull, moved, costs)
    root, failed = lapack.dpotrf(curvature, lower=True)
    if failed:
        root = np.diag(np.sqrt(np.abs(curvature.diagonal())))
    whiten = lapack.dtrtri(root, lower=True, overwrite_c=True)[0]
    along = whiten @ anchor
    whiten -= along[:, None] * (along @ whiten / (along @ along))
    weights, residuals = minimize_along(moved @ whiten.T, costs / steps[:, None], groups, start)
    return center + steps[:, None] * residuals @ whiten, weights[:, :count]
