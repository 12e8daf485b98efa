"""What every space must do, checked against CVXPY, Hoelder's equality and finite differences."""

import pickle

import cvxpy as cp
import numpy as np
import pytest
from support import catalogue
from support.catalogue import ROWS, SPACES, D, assert_certifies, hull, optimum

from nashplane import Ball, Hull, check_space, solve
from nashplane.spaces.specs import space_from_spec

POINTS = np.vstack([np.random.default_rng(1).normal(size=(3, D)), np.eye(D)[2], np.ones(D)])
OTHER = ROWS[::-1] * 0.7 + np.array([3, -1, 2, 0, 1, -2])
every_space = pytest.mark.parametrize("name", SPACES)
smooth_spaces = pytest.mark.parametrize("name", [n for n in SPACES if SPACES[n][0].smooth])


@every_space
def test_the_shipped_check_passes(name):
    check_space(SPACES[name][0], D)


@every_space
def test_norm_and_dual_norm_match_their_definitions(name):
    space, norm = SPACES[name]
    x = cp.Variable(D)
    for point in POINTS:
        assert space.norm(point) == pytest.approx(norm(point).value, rel=1e-12)
    normals = POINTS[2:]
    expected = [optimum(cp.Maximize(normal @ x), [norm(x) <= 1]) for normal in normals]
    assert space.dual_norms(normals) == pytest.approx(expected, rel=1e-6)


@every_space
@pytest.mark.parametrize("size", [1e-120, 1, 1e120])
def test_duality_map_attains_hoelders_equality(name, size):
    space = SPACES[name][0]
    for point in POINTS * size:
        normal, norm = space.duality_map(point), space.norm(point)
        assert point @ normal == pytest.approx(norm**2, rel=1e-12, abs=0)
        assert space.dual_norm(normal) == pytest.approx(norm, rel=1e-8, abs=0)


@every_space
def test_zero_has_norm_zero(name):
    space, zero = SPACES[name][0], np.zeros(D)
    assert space.norm(zero) == space.dual_norm(zero) == 0
    assert not space.duality_map(zero).any()


@smooth_spaces
def test_duality_map_is_the_gradient_of_half_the_squared_norm(name):
    space, point = SPACES[name][0], POINTS[0]
    steps = 1e-6 * np.eye(D)
    slopes = [(space.norm(point + h) ** 2 - space.norm(point - h) ** 2) / 4e-6 for h in steps]
    assert space.duality_map(point) == pytest.approx(slopes, rel=1e-6, abs=1e-7)


@every_space
def test_chart_spec_and_pickle_keep_the_norm(name):
    space, point = SPACES[name][0], POINTS[0]
    matrix, simpler = space.chart(D)
    norms = [
        simpler.norm(point if matrix is None else matrix @ point),
        space_from_spec(space.spec(), [space], D).norm(point),
        pickle.loads(pickle.dumps(space)).norm(point),
    ]
    assert norms == pytest.approx([space.norm(point)] * 3, rel=1e-13)


@pytest.mark.slow
@every_space
def test_the_fan_finds_the_distance_and_a_normal_of_dual_norm_one(name):
    space, norm = SPACES[name]
    result = solve(Hull(ROWS, 0.3), Hull(OTHER, 0.3, Ball(0.2)), space)
    moved = hull(OTHER, 0.3, lambda i, x, t: [cp.norm(x) <= 0.2 * t])
    assert_certifies(result, catalogue.distance(hull(ROWS, 0.3), moved, norm))
    assert space.norm(result.points[0] - result.points[1]) == pytest.approx(result.upper)
    assert space.dual_norm(result.normal) == pytest.approx(1, rel=2e-6)


@pytest.mark.slow
@smooth_spaces
def test_best_responses_find_the_distance(name):
    space, norm = SPACES[name]
    center = 2 * OTHER.mean(axis=0)
    result = solve(Hull(ROWS, 0.3), Ball(1, center=center), space, strategy="best-response")
    expected = catalogue.distance(hull(ROWS, 0.3), lambda x, t: [cp.norm(x - center) <= 1], norm)
    assert_certifies(result, expected)
