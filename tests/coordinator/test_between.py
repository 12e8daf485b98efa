"""The ways in which the default strategy saves time between tall and wide, against CVXPY."""

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse
from scipy.linalg import eigh
from sklearn.metrics import roc_auc_score
from support.references import TIGHT, assert_certifies, pooled_distance, pooled_svm, slab_width

from nashplane import Box, Hull, solve
from nashplane.coordinator.strategies import choice
from nashplane.coordinator.strategies.fan import Fan
from nashplane.geometry import normal_equations
from nashplane.players.exact import ExactHolder
from nashplane.protocol.interior import Newton, NewtonSums
from nashplane.rows.design import Design
from nashplane.rows.memory import Rows
from nashplane.rows.pool import Pool
from nashplane.rows.sharded import ShardedStore
from nashplane.transport.local import LocalPlayer


def split(rows, random):
    scores = rows @ random.normal(size=rows.shape[1])
    first = scores + scores.std() / 2 * random.normal(size=len(scores)) > np.median(scores)
    return rows[first], rows[~first]


def categories(seed, count, groups, values):
    random = np.random.default_rng(seed)
    odds = 1 / np.arange(2, values + 2)
    picks = random.choice(values, (groups, count), p=odds / odds.sum())
    one_hot = sparse.eye_array(values).tocsr()
    return split(sparse.hstack([one_hot[each] for each in picks]).tocsr(), random)


def correlated(seed, count, size):
    random = np.random.default_rng(seed)
    mixing = random.normal(size=(size, size)) / np.arange(1, size + 1)[:, None] ** 0.5
    return split(random.normal(size=(count, size)) @ mixing, random)


def count(result, question):
    return sum(record.question == question for record in result.history)


def assert_attained(result, first, second):
    """The normal's margin, found by sorting, meets the distance of the two points."""
    assert result.status == "separated"
    width = slab_width(first, second, result.k, result.normal)
    assert width == pytest.approx(result.upper, rel=2e-6)


@pytest.mark.parametrize("seed", range(3))
def test_tall_sparse_rows_need_only_responses(seed):
    first, second = categories(seed, 2500, 8, 25)
    result = solve(Hull(first), Hull(second), nu=0.5)
    assert_certifies(result, pooled_distance(first, second, result.k))
    assert result.rounds - 3 <= count(result, "Project") <= 45


def test_responses_withstand_a_column_that_dwarfs_the_others():
    random = np.random.default_rng(0)
    first, second = (
        sparse.hstack([rows, random.lognormal(9, 1, (rows.shape[0], 1))]).tocsr()
        for rows in categories(1, 3000, 10, 30)
    )
    result = solve(Hull(first), Hull(second), nu=0.5, strategy=Fan(interior=False))
    assert_attained(result, first, second)
    assert result.rounds <= 70


def test_responses_serve_sparse_rows_that_move_in_boxes():
    parts, k, radius = categories(2, 500, 6, 150), 100, 3e-3
    normal, levels = cp.Variable(900), cp.Variable(2)
    tails = [
        level - cp.sum(cp.pos(level - sign * rows @ normal)) / k
        for rows, sign, level in zip(parts, (1, -1), levels, strict=True)
    ]
    width = cp.Maximize(sum(tails) - 2 * radius * cp.norm1(normal))
    hulls = (Hull(rows, 1 / k, Box(-radius, radius)) for rows in parts)
    result = solve(*hulls, strategy=Fan(interior=False))
    assert_certifies(result, cp.Problem(width, [cp.norm(normal) <= 1]).solve(**TIGHT))
    assert result.rounds <= 80


class Forgetful:
    def __init__(self, rows):
        self.rows = rows

    def answer(self, request):
        return ExactHolder(Hull(self.rows)).answer(request)


@pytest.mark.parametrize("margin", [{"nu": 0.5}, {"C": 0.05}])
def test_the_interior_point_method_goes_on_from_the_responses(margin, monkeypatch):
    first, second = categories(3, 2000, 8, 25)
    cold = solve(Hull(first), Hull(second), strategy=Fan(interior=True), **margin)
    monkeypatch.setattr(choice, "FINE_GAMES", 0)
    monkeypatch.setattr(choice.Handover, "is_due", lambda _, gap: gap < 1e-3)
    # The first holder is new in every round.
    warm = solve(LocalPlayer(Forgetful(first), "site", False), Hull(second), **margin)
    assert warm.status == "separated"
    assert 0 < count(warm, "Newton") < count(cold, "Newton")
    if "C" in margin:
        assert warm.objective[1] == pytest.approx(pooled_svm(first, second, 0.05), rel=2e-6)
    else:
        assert_certifies(warm, pooled_distance(first, second, warm.k))


def unpacked(packed, size):
    upper = np.zeros((size, size))
    upper[np.triu_indices(size)] = packed
    return upper + np.triu(upper, 1).T


@pytest.mark.parametrize("seed", range(3))
def test_a_pooled_matrix_is_near_the_whole_one_and_exact_along_the_normal(seed, monkeypatch):
    random, size = np.random.default_rng(seed), 30
    rows = random.normal(size=(6000, size)) @ random.normal(size=(size, size)) + 1
    normal = random.normal(size=size)
    scores = rows @ normal - 2
    rates = 1 / (1 + (20 * scores / scores.std()) ** 2)
    design, multiplied = Design(Rows(rows), np.zeros(size), np.ones(size)), []
    scatter = design.dense_scatter
    monkeypatch.setattr(
        design, "dense_scatter", lambda *own: multiplied.append(own[0] > 0) or scatter(*own)
    )
    question = Newton(*[np.empty(0)] * 3, 1.0, *[np.empty(0)] * 3, pooling=0.3)
    found = unpacked(Pool(design).scatter(rates, scores, normal, question), size)
    whole = rows.T * rates @ rows
    assert multiplied[0].mean() < 0.1
    assert np.std(eigh(found, whole, eigvals_only=True)) < 0.3
    assert found @ normal == pytest.approx(whole @ normal, rel=1e-7)


@pytest.mark.parametrize("has_rare_values", [False, True])
def test_pooling_keeps_the_certificate_and_the_pace(has_rare_values):
    first, second = correlated(4, 4000, 160)
    if has_rare_values:
        random = np.random.default_rng(0)
        for rows in (first, second):
            rows[:, :40] *= 30 * (random.random((len(rows), 40)) < 0.004)
    result = solve(Hull(first), Hull(second), nu=0.45, strategy=Fan(interior=True))
    assert_attained(result, first, second)
    assert count(result, "Extreme") < 8
    assert result.rounds <= 90


@pytest.mark.parametrize(("most_side", "step_cost"), [(4200, 1), (4200, 1e12), (20, 1e12)])
def test_large_sparse_systems_are_solved_by_either_way(most_side, step_cost, monkeypatch):
    for name, value in [("ITERATIVE_FROM", 0), ("MAX_SIDE", most_side), ("STEP_COST", step_cost)]:
        monkeypatch.setattr(normal_equations, name, value)
    rows, random = categories(5, 1500, 2, 300)[0], np.random.default_rng(0)
    matrix = rows.T * random.lognormal(0, 2, rows.shape[0]) @ rows
    upper, size = sparse.triu(matrix).tocoo(), rows.shape[1]
    positions = upper.row * float(size) + upper.col
    sums = NewtonSums(np.zeros((3, size + 1)), None, 1.0, upper.data, positions)
    sides = random.normal(size=(size, 2))
    found = normal_equations.factor(sums, np.full(size, 0.1)).solve(sides)
    assert found == pytest.approx(np.linalg.solve(matrix + 0.1 * np.eye(size), sides), abs=1e-6)


@pytest.mark.parametrize("moves", [None, Box(-1e-3, 1e-3)])
def test_shards_follow_the_interior_point_method(moves):
    first, second = correlated(6, 300, 12)
    shards = [Rows(part) for part in np.array_split(first, 3)]
    store = ShardedStore(lambda function: [function(each) for each in shards])
    other = Hull(second, uncertainty=moves)
    result = solve(Hull(store, uncertainty=moves), other, nu=0.6, strategy=Fan(interior=True))
    whole = solve(Hull(first, uncertainty=moves), other, nu=0.6, strategy=Fan(interior=False))
    assert count(result, "Newton") > result.rounds / 2
    assert_certifies(result, whole.upper, slack=1e-6)


def test_a_small_class_that_barely_parts_is_weighted_equally():
    """Its plane at the real weights would rest on the one rare column."""
    random = np.random.default_rng(0)
    first, second = random.normal(size=(300, 4)) + 0.5, random.normal(size=(4000, 4))
    first[:, 0], second[:, 0] = np.arange(300) < 30, np.arange(4000) < 10
    result = solve(Hull(first), Hull(second), nu="auto")
    scores = np.vstack([first, second]) @ result.coef
    assert (result.margin, "barely part" in result.reason) == ("balanced nu", True)
    assert roc_auc_score(np.arange(4300) < 300, scores) > 0.72
