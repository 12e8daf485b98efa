"""The results of Ho-Nguyen and Wright, as this implementation meets them."""

from itertools import product

import cvxpy as cp
import numpy as np
import pytest
from scipy import optimize, stats
from support.risk import blobs, degrees, hulls, point_of

from nashplane import InputError, Lp, WassersteinClassifier, cvar, solve
from nashplane.api import meet
from nashplane.coordinator.ramp.training import descend
from nashplane.models.mixed_integer import global_optimum
from nashplane.models.risk import distances_to_error
from nashplane.models.synthetic import FlippedProblem
from nashplane.rows.memory import Rows

pytestmark = pytest.mark.filterwarnings("ignore::nashplane.models.wasserstein.SwampedWarning")


def optimum(X, y, radius, p):
    return global_optimum(Rows(X[y > 0]), Rows(X[y < 0]), radius, p)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("distribution", "limit"), [("isotropic", 0.045), ("rotated", 0.07), ("laplace", 0.1)]
)
def test_section_4_the_ramp_survives_flipped_labels_and_the_hinge_does_not(distribution, limit):
    errors = []
    for seed in range(100, 108):
        problem = FlippedProblem(distribution, 10, seed)
        train, test = problem.sample(10_000, 0.3), problem.sample(20_000)
        model = WassersteinClassifier(alpha=0.1).fit(*train)
        assert max(start.rounds for start in model.result_.starts) <= 25
        errors.append(1 - model.score(*test))
    assert np.mean(errors) <= limit
    assert WassersteinClassifier(alpha=0.1, loss="hinge").fit(*train).score(*test) < 0.8


def test_the_generator_moves_and_flips_a_share_of_the_positive_rows():
    X, y = FlippedProblem("laplace", 3, 0).sample(100_000, 0.3)
    wrong = y != np.sign(X[:, 0])
    assert wrong.mean() == pytest.approx(0.15, abs=0.005)
    assert X[wrong, 0].min() > 1
    assert X[:, 1].var() == pytest.approx(10, rel=0.03)
    variances = np.linalg.eigvalsh(np.cov(FlippedProblem("rotated", 8, 0).sample(100_000)[0].T))
    assert 0.95 < variances[0] < variances[-1] < 10.5


@pytest.mark.parametrize(("p", "seed"), list(product([1, 1.5, 2, 3, np.inf], range(2))))
def test_theorem_2_4_a_small_radius_gives_the_games_hyperplane(p, seed):
    X, y = blobs(seed, 60, 4, gap=0)
    # The classes' means point far from the separating normal.
    X[:, 0] = y * (0.05 + abs(X[:, 0]) / 20) + 0.7 * X[:, 1]
    X[:, 2] += y
    game = solve(*hulls(X, y), Lp(p), tol=1e-9)
    margin = game.lower / 2
    radius = 0.5 * margin / len(y)
    model = WassersteinClassifier(radius=radius, p=p).fit(X, y)
    assert model.worst_case_error_ == pytest.approx(radius / margin, rel=1e-6)
    assert degrees(model.coef_[0], game.normal) < 0.1


def test_theorem_2_4_without_separation_the_least_error_comes_first():
    X = np.array([[-9.0], [1], [2], [3], [-1.5], [-2], [-3], [-4]])
    y = np.repeat([1, -1], 4)
    for solver in ("lbfgs", "milp"):
        model = WassersteinClassifier(radius=0.01, p=1, solver=solver).fit(X, y)
        assert model.worst_case_error_ == pytest.approx(1 / 8 + 0.01 / 1.25, rel=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("p", [1, np.inf])
def test_theorem_2_6_the_robust_classifier_has_the_best_cvar(p):
    X, y = blobs(1, 40, 2)
    best = optimum(X, y, 0.05, p)
    level = best.objective

    def tail(angle, intercept):
        model = np.array([np.cos(angle), np.sin(angle)]), intercept
        return cvar(distances_to_error(model, X, y, Lp(p)), level)

    own = cvar(distances_to_error((best.coef, best.intercept), X, y, Lp(p)), level)
    assert level * own == pytest.approx(0.05)
    grid = list(product(np.linspace(-np.pi, np.pi, 48), np.linspace(-1.5, 1.5, 13)))
    start = max(grid, key=lambda point: tail(*point))
    rival = -optimize.minimize(lambda point: -tail(*point), start, method="Nelder-Mead").fun
    assert 0.95 * own < rival <= own * (1 + 1e-9)


def test_theorem_3_2_converts_between_the_two_forms():
    X, y = blobs(0, 4000, gap=3)
    robust = WassersteinClassifier(radius=0.03).fit(X, y)
    assert robust.alpha_ == pytest.approx(0.03 / np.linalg.norm(robust.coef_))
    squared = WassersteinClassifier(alpha=robust.alpha_, sigma=0.002).fit(X, y)
    np.testing.assert_allclose(point_of(squared), point_of(robust), atol=0.02)
    assert squared.radius_ == pytest.approx(0.03, rel=0.01)


def test_theorem_5_6_symmetric_rows_have_one_stationary_point():
    X, y = FlippedProblem("isotropic", 5, 0).sample(20_000)
    starts = np.random.default_rng(0).normal(size=(12, 6))
    starts[:, -1] = 0
    with meet(hulls(X, y)) as match:
        ends = descend(match, starts / np.linalg.norm(starts, axis=1)[:, None], 0.1, sigma=0.02)
    np.testing.assert_allclose(ends, ends[[0] * 12], atol=1e-4)
    assert degrees(ends[0, :-1], np.eye(5)[0]) < 2
    # Lemma 5.1 along the true normal: alpha a = E[|x| ; |x| <= 1/a], for x from N(0, 10).
    density = stats.norm(0, np.sqrt(10)).pdf
    length = optimize.brentq(lambda a: 0.1 * a - 20 * (density(0) - density(1 / a)), 0.1, 10)
    assert ends[0, 0] == pytest.approx(length, rel=0.03)


@pytest.mark.parametrize("p", [1, np.inf])
def test_the_mixed_integer_optimum_is_the_best_over_all_sets_of_rows_given_up(p):
    X, y = blobs(3, 7, 2, gap=1)
    X = 100 * X + 1e4
    coef, intercept, kept = cp.Variable(2), cp.Variable(), cp.Parameter(7, nonneg=True)
    hinges = cp.pos(1 - cp.multiply(y, (X - 1e4) @ coef + intercept))
    cost = 3 * cp.norm(coef, np.inf if p == 1 else 1) + (kept @ hinges + 7 - cp.sum(kept)) / 7
    problem, values = cp.Problem(cp.Minimize(cost)), []
    for choice in product([0, 1], repeat=7):
        kept.value = np.array(choice)
        values.append(problem.solve(cp.CLARABEL))
    found = optimum(X, y, 3, p)
    assert found.is_proved
    assert found.objective == pytest.approx(min(values), abs=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("p", [1, np.inf])
def test_descents_come_close_to_the_global_optimum_and_never_beat_it(p):
    excess = []
    for seed in range(5):
        X, y = blobs(seed, 40, 2, gap=2.5)
        best = optimum(X, y, 0.03, p)
        model = WassersteinClassifier(radius=0.03, p=p, restarts=4, random_state=0).fit(X, y)
        excess.append(model.worst_case_error_ - best.objective)
    assert min(excess) > -1e-9
    assert np.median(excess) < 1e-4
    assert max(excess) < 1 / 40


def test_the_mixed_integer_solver_states_its_limits():
    X, y = blobs(rows=40)
    for settings, cause in [
        ({"radius": 1e-7, "p": 1}, "big M"),
        ({"radius": 0.1}, "p = 1 or inf"),
        ({"alpha": 0.1, "p": 1}, "radius"),
    ]:
        with pytest.raises(InputError, match=cause):
            WassersteinClassifier(solver="milp", **settings).fit(X, y)
    with pytest.raises(InputError, match="at most 300 rows"):
        WassersteinClassifier(0.1, p=1, solver="milp").fit(*blobs(rows=400))


def test_theorem_2_4_holds_for_the_mixed_integer_optimum():
    X, y = blobs(0, 30, 2, gap=6)
    margin = solve(*hulls(X, y), Lp(1), tol=1e-9).lower / 2
    assert optimum(X, y, 0.9 * margin / 30, 1).objective == pytest.approx(0.9 / 30, rel=1e-6)
