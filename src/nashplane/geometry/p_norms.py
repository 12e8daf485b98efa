"""The restricted game in a p-norm other than the Euclidean one, as a series of Euclidean games."""

import numpy as np

from nashplane.arrays import Floats, Indices
from nashplane.geometry.bracket import Bracket
from nashplane.geometry.simplices import nearest_to_origin
from nashplane.spaces.lp import conjugate, p_gradients

MOST_STEPS = 100
NEARLY = 1e-3
LINE = np.r_[1, 0.75, 0.5 ** np.arange(1, 14)][:, None]


def ball_faces(p: float, point: Floats) -> tuple[Floats, Indices, Floats]:
    """The unit ball of p = 1 as one simplex, or of p = inf as a sum of segments.

    Returns the corners, their groups, and weights on the face that `point` nearly points at.
    """
    size, signed = len(point), np.concatenate([point, -point])
    corners, signed = np.eye(2 * size, size) - np.eye(2 * size, size, -size), signed / signed.max()
    if p == 1:
        weights = signed * (signed > NEARLY)
        return corners, np.zeros(2 * size, np.int64), weights / weights.sum()
    return corners, np.arange(2 * size) % size, (1 + np.clip(signed * (1 + NEARLY), -1, 1)) / 2


def tighten_polyhedral(p: float, bracket: Bracket) -> None:
    """Grow the unit ball until it touches the hull of differences, by Newton's method.

    Each step finds the Euclidean normal between the two, whose margin is the next radius. The
    normal of the last step is the dual solution of the restricted linear program.
    """
    corners, faces, on_ball = ball_faces(p, bracket.weights @ bracket.atoms)
    count, groups = len(bracket.atoms), np.concatenate([bracket.groups, faces + 2])
    weights = np.concatenate([bracket.weights, on_ball])
    for _ in range(MOST_STEPS):
        radius = bracket.lower
        atoms = np.concatenate([bracket.atoms, -radius * corners])
        weights, residual = nearest_to_origin(atoms, groups, weights)
        bracket.try_weights(weights[None, :count])
        bracket.try_normals(residual[None])
        if bracket.is_tight or bracket.lower <= radius:
            return


def tighten_smooth(p: float, bracket: Bracket) -> None:
    """Replace the duality mapping by its secant through the best point and the best normal.

    Newton's tangent is no use near p = 1 or inf, where it is flat or vertical almost everywhere.
    """
    weights = bracket.weights
    for _ in range(MOST_STEPS):
        gap, normal = bracket.upper - bracket.lower, bracket.normal
        point = bracket.weights @ bracket.atoms / bracket.upper
        mapped, unmapped = p_gradients(point, p), p_gradients(normal, conjugate(p))
        run, rise = point - unmapped, mapped - normal
        with np.errstate(all="ignore"):
            tangent = (p - 1) * np.abs(point) ** (p - 2)
            slopes = np.where(np.abs(run) > 1e-8 * np.abs(point), np.abs(rise / run), tangent)
        root = np.sqrt(np.clip(slopes, 1e-12, 1e12))
        shift = (mapped + normal) / root - root * (point + unmapped)
        moved = bracket.atoms * (2 * root / (bracket.upper + bracket.lower)) + shift / 4
        weights, residual = nearest_to_origin(moved, bracket.groups, weights)
        bracket.try_weights(bracket.weights + LINE * (weights - bracket.weights))
        bracket.try_normals(np.vstack([normal + LINE * (root * residual - normal), mapped]))
        if bracket.is_tight or bracket.upper - bracket.lower >= gap:
            return
