"""The restricted game in a user's own norm, which is known only by its duality mapping."""

import numpy as np
from scipy.optimize import brentq, linprog

from nashplane.arrays import Floats
from nashplane.geometry.bracket import Bracket
from nashplane.geometry.simplices import minimize_along
from nashplane.spaces.base import Space

MOST_STEPS = 300
TIGHT = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}


def _best_step(space: Space, point: Floats, direction: Floats) -> float:
    """Where the norm is least along a segment."""

    def slope(step: float) -> float:
        return float(space.duality_map(point + step * direction) @ direction)

    if slope(1.0) <= 0:
        return 1.0
    return 0.0 if slope(0.0) >= 0 else float(brentq(slope, 0, 1, xtol=1e-6))


def tighten_by_bfgs(bracket: Bracket) -> None:
    """Quasi-Newton steps for a smooth norm, whose Hessian matters only on the bundle's span."""
    space, atoms, groups = bracket.space, bracket.atoms, bracket.groups
    basis, spanned = np.linalg.qr(atoms.T)
    weights = trial = bracket.weights
    normal = space.duality_map(weights @ atoms)
    hessian = np.eye(basis.shape[1]) * np.linalg.norm(normal) / np.linalg.norm(weights @ atoms)
    for _ in range(MOST_STEPS):
        bracket.try_weights(weights[None])
        bracket.try_normals(normal[None])
        if bracket.is_tight:
            return
        point = weights @ atoms
        values, vectors = np.linalg.eigh(hessian)
        root = vectors * np.sqrt(np.maximum(values, 1e-14 * values[-1]))
        moved = np.ascontiguousarray((spanned.T - basis.T @ point / 2) @ root)
        trial = minimize_along(moved, (atoms @ normal)[None], groups, trial)[0][0]
        direction = (trial - weights) @ atoms
        step = _best_step(space, point, direction)
        weights = weights + step * (trial - weights)
        previous, normal = normal, space.duality_map(weights @ atoms)
        move, change = step * basis.T @ direction, basis.T @ (normal - previous)
        if not move @ change > 0:
            return
        pushed = hessian @ move
        hessian += np.outer(change, change) / (move @ change)
        hessian -= np.outer(pushed, pushed) / (move @ pushed)


def tighten_by_cuts(bracket: Bracket) -> None:
    """Kelley's cutting planes for a norm with corners: minimise the largest known unit score."""
    space, atoms = bracket.space, bracket.atoms
    weights, cuts = bracket.weights, bracket.normal[None]
    sums = np.column_stack([np.eye(2)[:, bracket.groups], np.zeros(2)])
    for _ in range(MOST_STEPS):
        cut = space.duality_map(weights @ atoms)
        cuts = np.vstack([cuts, cut / space.dual_norm(cut)])
        scores = np.column_stack([cuts @ atoms.T / bracket.upper, -np.ones(len(cuts))])
        cost = np.r_[np.zeros(len(atoms)), 1]
        found = linprog(cost, scores, np.zeros(len(cuts)), sums, np.ones(2), options=TIGHT)
        if not found.success:
            return
        weights = found.x[:-1]
        bracket.try_weights(weights[None])
        bracket.try_normals(-found.ineqlin.marginals[None] @ cuts)
        if bracket.is_tight or bracket.upper - bracket.lower < 1e-10 * bracket.upper:
            return
