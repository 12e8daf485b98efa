"""The restricted game in a smooth norm other than the Euclidean one, by Newton's method."""

import numpy as np
from scipy.optimize import brentq

from nashplane.arrays import Floats, Indices
from nashplane.geometry.simplices import minimize_along, nearest_to_origin
from nashplane.spaces.base import Space
from nashplane.spaces.lp import conjugate, p_gradients, p_norms

NEWTON_STEPS = 60
GAP = 1e-13


def bundle_margin(atoms: Floats, groups: Indices, normal: Floats) -> float:
    """The least score over the difference of the two hulls."""
    scores = atoms @ normal
    return float(scores[groups == 0].min() + scores[groups == 1].min())


def _best_step(space_gradient, point: Floats, direction: Floats) -> float:  # type: ignore
    """Where a norm is least along a segment."""

    def slope(step: float) -> float:
        return float(space_gradient(point + step * direction) @ direction)

    if slope(1.0) <= 0:
        return 1.0
    return 0.0 if slope(0.0) >= 0 else float(brentq(slope, 0, 1, xtol=1e-4))


def nearest_in_lp(
    p: float, atoms: Floats, groups: Indices, start: Floats, guess: Floats
) -> tuple[Floats, Floats]:
    """Newton's method on whichever of the norm and its dual has bounded curvature."""
    q = conjugate(p)
    weights, normal = start, guess / p_norms(guess, q)
    if p > 2 or bundle_margin(atoms, groups, normal) <= 0:
        nearest, residual = nearest_to_origin(atoms, groups, start)
        if bundle_margin(atoms, groups, residual) <= 0:
            return nearest, residual
        if p < 2:
            weights, normal = nearest, residual / p_norms(residual, q)
    best_weights, upper = weights, float(p_norms(weights @ atoms, p))
    best_normal, lower = normal, bundle_margin(atoms, groups, normal)
    for _ in range(NEWTON_STEPS):
        if p > 2:
            point = best_weights @ atoms / upper
            root = np.sqrt((p - 1) * np.maximum(np.abs(point) ** (p - 2), 1e-10))
            shift = p_gradients(point, p) / root - root * point
            scale = upper
        else:
            root = 1 / np.sqrt((q - 1) * np.maximum(np.abs(best_normal) ** (q - 2), 1e-10))
            shift = best_normal / root - root * p_gradients(best_normal, q)
            scale = lower
        moved = atoms * (root / scale) + shift / 2
        weights, residual = nearest_to_origin(moved, groups, weights)
        trial_weights, trial_normal = weights, root * residual
        if p > 2:
            direction = weights - best_weights
            step = _best_step(lambda x: p_gradients(x, p), point, direction @ atoms / upper)
            trial_weights = best_weights + step * direction
        else:
            steps = 0.5 ** np.arange(12)[:, None]
            trials = best_normal + steps * (trial_normal - best_normal)
            margins = [bundle_margin(atoms, groups, trial) for trial in trials]
            trial_normal = trials[np.argmax(margins / p_norms(trials, q))]
        before = upper - lower
        distance = float(p_norms(trial_weights @ atoms, p))
        if distance < upper:
            best_weights, upper = trial_weights, distance
        trial_normal = trial_normal / p_norms(trial_normal, q)
        margin = bundle_margin(atoms, groups, trial_normal)
        if margin > lower:
            best_normal, lower = trial_normal, margin
        if upper - lower <= GAP * upper or upper - lower >= before:
            break
    return best_weights, best_normal


def nearest_smooth(
    space: Space, atoms: Floats, groups: Indices, start: Floats
) -> tuple[Floats, Floats]:
    """Quasi-Newton steps for a norm that is known only by its duality mapping."""
    weights, residual = nearest_to_origin(atoms, groups, start)
    if bundle_margin(atoms, groups, residual) <= 0:
        return weights, residual
    # The norm's Hessian is only needed on the span of the bundle.
    basis, spanned = np.linalg.qr(atoms.T)
    hessian, trial = np.eye(basis.shape[1]), weights
    normal = space.duality_map(weights @ atoms)
    hessian *= np.linalg.norm(normal) / np.linalg.norm(residual)
    for _ in range(4 * NEWTON_STEPS):
        point = weights @ atoms
        if bundle_margin(atoms, groups, normal) >= (1 - GAP) * (normal @ point):
            break
        values, vectors = np.linalg.eigh(hessian)
        root = vectors * np.sqrt(np.maximum(values, 1e-14 * values[-1]))
        moved = np.ascontiguousarray((spanned.T - basis.T @ point / 2) @ root)
        trial = minimize_along(moved, (atoms @ normal)[None], groups, trial)[0][0]
        direction = (trial - weights) @ atoms
        step = _best_step(space.duality_map, point, direction)
        weights = weights + step * (trial - weights)
        previous, normal = normal, space.duality_map(weights @ atoms)
        move, change = step * basis.T @ direction, basis.T @ (normal - previous)
        if not move @ change > 0:
            break
        pushed = hessian @ move
        hessian += np.outer(change, change) / (move @ change)
        hessian -= np.outer(pushed, pushed) / (move @ pushed)
    return weights, normal
