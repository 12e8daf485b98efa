"""Normals that maximise the bundles' model of the margin, less a proximal term.

The margin f(w) is concave and grows in proportion to w. On the plane <anchor, w> = 1, where the
anchor is a point of C1 - C2, lies a multiple of every separating normal. So the step maximises
f(w) - level * dual_norm(w) on that plane, where level is the best margin so far (Dinkelbach).
"""

import numpy as np
from scipy.linalg import lapack

from nashplane.arrays import Floats, Indices
from nashplane.geometry.p_norms import ball_faces
from nashplane.geometry.simplices import minimize_along
from nashplane.spaces.lp import Lp, p_gradients, p_hessian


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

    `center` has dual norm 1, and `curvature` is positive definite.
    """
    count = len(atoms)
    scores = atoms @ center
    first = groups == 0
    nearest = [int(np.argmin(np.where(side, scores, np.inf))) for side in (first, ~first)]
    pull = atoms[nearest[0]] + atoms[nearest[1]]
    # Moving each hull to its own best atom keeps the small differences between atoms accurate.
    atoms = atoms - atoms[nearest][groups]
    if level > 0 and space.smooth:
        curvature = curvature + level * p_hessian(center, space.q)
        pull = pull - level * p_gradients(center, space.q)
    elif level > 0:
        corners, faces, on_ball = ball_faces(space.p, center)
        atoms, groups = np.vstack([atoms, -level * corners]), np.concatenate([groups, faces + 2])
        start = np.concatenate([start, on_ball])
    costs = atoms @ center
    atoms[:count][first] += pull
    root, failed = lapack.dpotrf(curvature, lower=True)
    if failed:
        root = np.diag(np.sqrt(np.abs(curvature.diagonal())))
    whiten = lapack.dtrtri(root, lower=True)[0]
    along = whiten @ anchor
    along /= np.sqrt(along @ along)
    whiten -= np.outer(along, along @ whiten)
    weights, residuals = minimize_along(atoms @ whiten.T, costs / steps[:, None], groups, start)
    moves = steps[:, None] * residuals @ whiten
    return center + moves, weights[:, :count]
