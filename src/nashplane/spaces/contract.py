"""What every space must do, as far as that can be told from the space alone."""

from collections.abc import Sequence

import numpy as np

from nashplane.arrays import Floats
from nashplane.pieces import breach, is_built_in
from nashplane.spaces.base import Space

METHODS = ("norm", "norms", "dual_norm", "dual_norms", "duality_map", "chart")
# A dual norm that is too small by a share widens every slab by it. An equality may be looser.
HOELDER_SLACK, SLACK = 1e-7, 1e-6
# Each point is also moved by these shares of its length, where a wrong slope shows.
MOVES = np.array([1, -1])[:, None] * np.geomspace(0.3, 1e-4, 8)


def check_space(space: Space, dimension: int) -> None:
    """Raise an `InputError` that names the fault, if a space breaks its contract.

    Parameters
    ----------
    space : Space
        Its norm, dual norm, duality mapping and chart are compared at a few fixed points.
    dimension : int
        The number of coordinates to try it in.

    Examples
    --------
    >>> from nashplane import Lp, check_space
    >>> check_space(Lp(3), dimension=4)
    """
    random = np.random.default_rng(0).normal(size=(3, dimension))
    points = [*random, np.eye(1, dimension, dimension - 1)[0], np.ones(dimension)]
    check_near(space, points)
    chart, simpler = space.chart(dimension)
    for point in points:
        charted = simpler.norm(point if chart is None else chart @ point)
        if not _is_close(charted, space.norm(point)):
            raise breach("space", space, "its chart does not keep its norm")
    if simpler is not space and is_users(simpler):
        check_space(simpler, dimension if chart is None else chart.shape[0])


def is_users(space: Space) -> bool:
    """Whether any of a space's arithmetic is the user's own."""
    return not is_built_in(space, *METHODS)


def check_near(space: Space, points: Sequence[Floats], normals: Sequence[Floats] = ()) -> None:
    """Check a space at and around these points, along their own normals and any others."""
    if fault := _fault(space, [each for each in points if each.any()], list(normals)):
        raise breach("space", space, fault)


def _fault(space: Space, points: list[Floats], normals: list[Floats]) -> str:
    random, nearby = np.random.default_rng(1), [*points]
    for point in points:
        norm, normal = space.norm(point.copy()), np.asarray(space.duality_map(point.copy()))
        if not (0 < norm < np.inf and _is_close(space.norm(-2 * point), 2 * norm)):
            return "norm(x) must be above 0, and norm(-2 x) twice as much"
        if normal.shape != point.shape or not _is_close(float(point @ normal), norm**2):
            return "its duality_map(x) must be a normal w with <x, w> = norm(x)^2"
        if not _is_close(dual := space.dual_norm(normal.copy()), norm):
            return (
                "its dual_norm or its duality_map is wrong: dual_norm(duality_map(x)) must equal "
                f"norm(x), and is {dual / norm:.7g} times that"
            )
        if not _is_close(space.dual_norm(-2 * normal), 2 * dual):
            return "dual_norm(-2 w) must be twice dual_norm(w)"
        normals.append(normal)
        for direction in random.normal(size=(2, len(point))):
            step = direction * np.abs(point).max() / np.abs(direction).max()
            nearby.extend(point + MOVES.reshape(-1, 1) * step)
    if not points:
        return ""
    tried, fan = np.array(nearby), np.array(normals)
    norms, duals = space.norms(tried.copy()), space.dual_norms(fan.copy())
    if not _is_close(norms[0], space.norm(points[0])):
        return "its norms and its norm disagree"
    if not _is_close(duals[-1], space.dual_norm(fan[-1])):
        return "its dual_norms and its dual_norm disagree"
    if not (np.abs(tried @ fan.T) <= np.outer(norms, duals) * (1 + HOELDER_SLACK)).all():
        return (
            "its dual_norm is too small, or its norm is not convex: <x, w> must never exceed "
            "norm(x) * dual_norm(w)"
        )
    return ""


def _is_close(one: float, other: float) -> bool:
    return bool(abs(one - other) <= SLACK * abs(other))
