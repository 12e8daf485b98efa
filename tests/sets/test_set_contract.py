"""What every set must do, alone, in a game and as the uncertainty of rows."""

import cvxpy as cp
import numpy as np
import pytest
from support.catalogue import (
    RADII,
    ROWS,
    SETS,
    D,
    assert_certifies,
    distance,
    hull,
    optimum,
    outside_by,
)

from nashplane import Hull, Lp, check_set, solve

NORMALS = np.vstack([np.random.default_rng(2).normal(size=(2, D)), np.eye(D)[1], np.zeros(D)])
FAR = ROWS[::-1] + np.array([7, -3, 5, 0, 2, -4])
every_set = pytest.mark.parametrize("name", SETS)


@every_set
def test_the_shipped_check_passes(name):
    check_set(SETS[name][0], D)


@every_set
def test_extreme_points_lie_in_the_set_and_score_least(name):
    own, contains = SETS[name]
    normals, x = NORMALS.copy(), cp.Variable(D)
    normals.flags.writeable = False
    for normal, point in zip(normals, own.extreme_points(normals), strict=True):
        assert outside_by(contains, point) < 1e-6
        least = optimum(cp.Minimize(normal @ x), contains(x, 1))
        assert normal @ point == pytest.approx(least, abs=1e-6)


@every_set
@pytest.mark.parametrize("size", [1e-100, 1e100])
def test_only_a_normals_direction_matters(name, size):
    own, normals = SETS[name][0], NORMALS[:2]
    assert own.extreme_points(size * normals) == pytest.approx(
        own.extreme_points(normals), abs=1e-7
    )


@every_set
def test_moments_are_a_point_of_the_set_and_a_box_around_it(name):
    own, contains = SETS[name]
    moments = own.moments(D)
    assert outside_by(contains, moments.mean) < 1e-6
    points = own.extreme_points(np.vstack([np.eye(D), -np.eye(D)]))
    assert (points >= moments.low - 1e-9).all()
    assert (points <= moments.high + 1e-9).all()


@pytest.mark.parametrize("name", [name for name in SETS if not isinstance(SETS[name][0], Hull)])
def test_curvature_is_minus_the_derivative_of_the_extreme_point(name):
    own, normal, steps = SETS[name][0], NORMALS[0], 1e-6 * np.eye(D)
    bend = own.curvature(normal)
    if bend is None:
        pytest.skip("the set reports no curvature")
    slopes = (own.extreme_points(normal - steps) - own.extreme_points(normal + steps)) / 2e-6
    if name in ("padded-hull", "stretched"):
        # Rows add a smoothed estimate to a derivative that is zero between their kinks.
        assert np.linalg.eigvalsh(bend - slopes).min() > -1e-6
    else:
        assert bend == pytest.approx(slopes, abs=1e-6)


@every_set
def test_reordering_moves_the_coordinates(name):
    own, order = SETS[name][0], np.array([2, 0, 1, 5, 3, 4])
    moved = own.reordered(order).extreme_points(NORMALS[:2, order])
    assert moved == pytest.approx(own.extreme_points(NORMALS[:2])[:, order], abs=1e-7)


@pytest.mark.slow
@every_set
@pytest.mark.parametrize(
    ("p", "strategy"), [(2, "fan"), (1, "fan"), (3, "fan"), (2, "best-response")]
)
def test_the_game_finds_the_distance(name, p, strategy):
    own, contains = SETS[name]
    result = solve(own, Hull(FAR, 0.4), Lp(p), strategy=strategy)
    assert_certifies(result, distance(contains, hull(FAR, 0.4), lambda x: cp.norm(x, p)))
    assert outside_by(contains, result.points[0]) < 1e-6


@every_set
def test_a_set_overlaps_a_hull_around_its_own_point(name):
    own = SETS[name][0]
    around = own.moments(D).mean + 0.1 * (ROWS - ROWS.mean(axis=0))
    assert solve(own, Hull(around)).status == "overlapping"


@pytest.mark.slow
@every_set
def test_the_set_serves_as_uncertainty_with_a_radius_for_each_row(name):
    own, contains = SETS[name]
    radii = RADII[:5] * [0, 1, 1, 1, 1]
    result = solve(Hull(ROWS[:5], 0.4, own, radii), Hull(FAR, 0.4), Lp(1.5))
    moved = hull(ROWS[:5], 0.4, lambda i, x, t: contains(x, radii[i] * t))
    assert_certifies(result, distance(moved, hull(FAR, 0.4), lambda x: cp.norm(x, 1.5)))
