"""Function spaces against closed forms, and what the spaces and their specs refuse."""

import tracemalloc

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer

from nashplane import Ball, Box, Hull, InputError, Lebesgue, Mahalanobis, Sobolev, solve
from nashplane.protocol.game import Parameter, SpaceSpec
from nashplane.spaces.specs import space_from_spec


def uneven(count):
    return np.linspace(0, 1, count) ** 1.5


def assert_second_order(value_at, exact):
    coarse, fine = (abs(value_at(count) / exact - 1) for count in (21, 81))
    assert fine < coarse / 12
    assert fine < 1e-3


@pytest.mark.parametrize("p", [1, 1.5, 2, 4])
def test_norms_of_a_curve_converge(p):
    integral = (np.exp(2 * p) - 1) / (2 * p)

    def norm_in(space):
        return lambda count: space(p, uneven(count)).norm(np.exp(2 * uneven(count)))

    assert_second_order(norm_in(Lebesgue), integral ** (1 / p))
    assert_second_order(norm_in(Sobolev), (integral * (1 + 2**p)) ** (1 / p))


def test_the_norm_of_an_image_converges():
    def norm(count):
        rows, columns = uneven(count), np.linspace(0, 1, 2 * count)
        return Sobolev(3, (rows, columns)).norm(np.exp(rows[:, None] + 2 * columns).ravel())

    assert_second_order(norm, ((np.e**3 - 1) / 3 * (np.e**6 - 1) / 6 * (1 + 1 + 8)) ** (1 / 3))


def test_the_distance_from_a_curve_to_the_constants_converges():
    def distance(count):
        curve, constants = Hull([uneven(count) ** 2]), Hull(np.outer([0, 1], np.ones(count)))
        return solve(curve, constants, Sobolev(2, uneven(count))).upper

    # The nearest constant to t^2 is 1/3.
    assert_second_order(distance, np.sqrt(4 / 45 + 4 / 3))


@pytest.mark.slow
def test_the_least_curve_that_ends_at_one_converges():
    def distance(count):
        ending_at_one = Box(np.r_[np.zeros(count - 1), 1], 1)
        return solve(ending_at_one, Ball(0), Sobolev(2, uneven(count)), tol=1e-7).upper

    # It is cosh(t) / cosh(1).
    assert_second_order(distance, np.sqrt(np.tanh(1)))


def test_the_dual_norm_of_evaluation_converges():
    def dual_norm(count):
        return Sobolev(2, uneven(count)).dual_norm(np.eye(count)[-1])

    assert_second_order(dual_norm, 1 / np.sqrt(np.tanh(1)))


@pytest.mark.parametrize("p", [1, 1.02, 1.5, 3, 30, np.inf])
def test_dual_norms_stay_exact_on_a_fine_grid(p):
    grid = uneven(300)
    space = Sobolev(p, grid)
    for curve in (np.sin(5 * grid), grid > 0.5, np.random.default_rng(0).normal(size=300)):
        assert space.dual_norm(space.duality_map(curve)) == pytest.approx(space.norm(curve), 1e-5)


def test_a_falling_grid_measures_the_same_curve():
    grid = uneven(9)
    assert Sobolev(3, grid[::-1]).norm(np.sin(grid)[::-1]) == pytest.approx(
        Sobolev(3, grid).norm(np.sin(grid))
    )


def test_mahalanobis_distance_ignores_the_columns_units():
    X, y = load_breast_cancer(return_X_y=True)
    distances = [
        solve(Hull(rows[y == 0]), Hull(rows[y == 1]), Mahalanobis(np.cov(rows.T)), nu=0.1).upper
        for rows in (X, X / X.std(axis=0), X * np.geomspace(1e-6, 1e6, 30))
    ]
    assert distances == pytest.approx([distances[0]] * 3, rel=1e-5)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Lebesgue(0.5), "at least 1"),
        (lambda: Lebesgue(grid=[0, 1, 1]), "strictly"),
        (lambda: Lebesgue(grid=(28, 28)), "shape="),
        (lambda: Lebesgue(grid=[0, np.nan]), "finite"),
        (lambda: Lebesgue(grid=[0]), "at least 2"),
        (lambda: Lebesgue(grid=[]), "axes"),
        (lambda: Lebesgue(grid=[0, 1], shape=2), "not both"),
        (lambda: Lebesgue(shape=(2.5, 2)), "whole number"),
        (lambda: Lebesgue(shape=(2, 2, 2, 2)), "1 to 3 axes"),
        (lambda: Sobolev(length=-1), "negative"),
        (lambda: Sobolev(shape=(2, 3)).chart(5), "2 x 3 points, for 5 columns"),
        (lambda: Sobolev(channels=3).chart(7), "3 channels"),
        (lambda: Mahalanobis(np.ones((2, 3))), "square"),
        (lambda: Mahalanobis(np.ones((2, 2))), "positive definite"),
        (lambda: Mahalanobis([[-1, 0], [0, 1]]), "positive definite"),
        (lambda: Mahalanobis([[2, 1], [0, 2]]), "symmetric"),
        (lambda: Mahalanobis(np.eye(2)).chart(3), "2 x 2, for 3 columns"),
    ],
)
def test_bad_spaces_are_refused(build, message):
    with pytest.raises(InputError, match=message):
        build()


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("Sobolev", {"shape": [1e5, 1e5]}),
        ("Sobolev", {"shape": [1e300]}),
        ("Sobolev", {"channels": 1e12}),
        ("Sobolev", {f"grid{axis}": np.arange(2000) for axis in range(3)}),
        ("Sobolev", {"grid1": [0, 1]}),
        ("Sobolev", {"length": [1, 2]}),
        ("Lebesgue", {"channels": [1, 2]}),
        ("Lebesgue", {"p": np.nan}),
        ("Lp", {"p": [1, 2]}),
        ("Mahalanobis", {"covariance": np.eye(5)}),
        ("Mahalanobis", {}),
        ("numpy.linalg.norm", {}),
    ],
)
@pytest.mark.parametrize("dimension", [None, 4])
def test_a_spec_that_does_not_fit_is_refused_before_allocating(name, parameters, dimension):
    given = tuple(Parameter(key, np.array(value, float)) for key, value in parameters.items())
    tracemalloc.start()
    try:
        with pytest.raises(InputError):
            space_from_spec(SpaceSpec(name, given), dimension=dimension).chart(4)
        assert tracemalloc.get_traced_memory()[1] < 1e6
    finally:
        tracemalloc.stop()
