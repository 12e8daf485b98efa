"""The interior-point method and the other methods for many columns, against CVXPY."""

import tracemalloc
from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse
from support.references import (
    TIGHT,
    assert_certifies,
    classes,
    pooled_distance,
    pooled_svm,
    slab_width,
)

from nashplane import Ball, Box, ErrorBars, Hull, InputError, Lp, Team, solve
from nashplane.coordinator.strategies.fan import Fan
from nashplane.errors import FalseAnswerError
from nashplane.players.exact import ExactHolder
from nashplane.protocol import Request, codec
from nashplane.protocol.interior import Newton
from nashplane.protocol.vetting import VettedPlayer
from nashplane.transport.local import LocalPlayer

INSIDE = Fan(interior=True)


def inside(first, second, *space, **settings):
    """A result that the interior-point method reached with no other method's help."""
    result = solve(first, second, *space, strategy=INSIDE, **settings)
    questions = [record.question for record in result.history]
    assert questions.count("Newton") > 0.6 * len(questions)
    assert result.rounds <= 120
    return result


def table(seed, count, values):
    """Two text columns as one-hot columns, and a numeric one."""
    random = np.random.default_rng(seed)
    blocks = [sparse.eye_array(values).tocsr()[random.integers(values, size=count)] for _ in "ab"]
    rows = sparse.hstack([*blocks, random.normal(size=(count, 1)) / 10]).tocsr()
    first = rows @ random.normal(size=rows.shape[1]) + random.normal(size=count) > 0
    return rows[first], rows[~first]


@pytest.mark.parametrize("p", [1, 2, np.inf])
@pytest.mark.parametrize("k", [1, 7.5, 30])
@pytest.mark.parametrize("seed", range(2))
def test_distance(seed, k, p):
    first, second = classes(seed, columns=12, shift=3.0 if seed else 0.3)
    result = inside(Hull(first, 1 / k), Hull(second, 1 / k), Lp(p))
    assert_certifies(result, pooled_distance(first, second, k, p))


@pytest.mark.parametrize(("p", "q"), [(2, 2), (1, np.inf), (np.inf, 1)])
@pytest.mark.parametrize("C", [1e-3, 1, 100])
def test_c_form(C, p, q):
    first, second = classes(1, columns=8, shift=0.7)
    result = inside(Hull(first), Hull(second), Lp(p), C=C)
    assert result.status == "separated"
    assert result.objective == pytest.approx([pooled_svm(first, second, C, q)] * 2, rel=2e-6)


def test_automatic_nu_starts_from_the_least_hinge_loss():
    first, second = classes(2, (150, 200), columns=8, shift=0.7)
    normal, offset = cp.Variable(8), cp.Variable()
    losses = cp.hstack([1 - first @ normal - offset, 1 + second @ normal + offset])
    least = cp.Problem(cp.Minimize(cp.sum(cp.pos(losses)))).solve(**TIGHT) / 350
    result = inside(Hull(first), Hull(second), nu="auto")
    low, high = result.usable_nu
    assert least <= low <= least + 0.05 * (high - least)
    assert_certifies(result, pooled_distance(first, second, result.k), slack=1e-6)
    overlapping = solve(Hull(first), Hull(second), nu=least / 2, strategy=INSIDE)
    assert overlapping.usable_nu[0] == pytest.approx(least, abs=2e-4)


@pytest.mark.parametrize("store", [np.float32, sparse.csr_array, lambda rows: rows + 2.0**20])
def test_weights_storage_and_scale(store):
    parts = [np.round(8 * rows) * (rows > 2) for rows in classes(3, columns=10, shift=2)]
    counts = [np.arange(len(rows)) % 4 for rows in parts]
    hulls = [Hull(store(rows), weights=own) for rows, own in zip(parts, counts, strict=True)]
    result = inside(*hulls, nu=0.4, standardize=True)
    copies = [np.repeat(rows, own, axis=0) for rows, own in zip(parts, counts, strict=True)]
    scale = np.vstack(copies).std(axis=0)
    assert_certifies(result, pooled_distance(copies[0] / scale, copies[1] / scale, result.k))


def robust_distance(parts, k, losses):
    """The widest slab. `losses` gives each row's worst loss of score."""
    normal, levels = cp.Variable(parts[0].shape[1]), cp.Variable(2)
    tails = [
        level - cp.sum(cp.pos(level + losses(rows, normal) - sign * rows @ normal)) / k
        for rows, sign, level in zip(parts, (1, -1), levels, strict=True)
    ]
    return cp.Problem(cp.Maximize(sum(tails)), [cp.norm(normal) <= 1]).solve(**TIGHT)


def radii(rows):
    return 0.5 + np.arange(len(rows)) % 3


MOVES = {
    "ball": (lambda x: (Ball(0.1), 1), lambda x, w: 0.1 * cp.norm(w)),
    "balls": (lambda x: (Ball(0.1), radii(x)), lambda x, w: 0.1 * radii(x) * cp.norm(w)),
    "diamonds": (lambda x: (Ball(0.3, 1), radii(x)), lambda x, w: 0.3 * radii(x) * cp.norm_inf(w)),
    "box": (lambda x: (Box(-0.02, 0.02), 1), lambda x, w: 0.02 * cp.norm1(w)),
    "bars": (lambda x: (ErrorBars(abs(x) / 90), 1), lambda x, w: abs(x) / 90 @ cp.abs(w)),
}


@pytest.mark.parametrize("name", MOVES)
@pytest.mark.parametrize(("columns", "play"), [(10, inside), (300, solve)])
def test_uncertain_rows(name, columns, play):
    parts, (moves, losses) = classes(4, (20, 24), columns, shift=2), MOVES[name]
    result = play(*(Hull(rows, 1 / 6, *moves(rows)) for rows in parts))
    assert_certifies(result, robust_distance(parts, 6, losses))
    assert result.rounds <= 120


@pytest.mark.parametrize("p", [1, np.inf])
def test_far_more_columns_than_rows_need_no_square_matrix(p):
    random = np.random.default_rng(5)
    first, second = random.normal(size=(2, 12, 5000))
    solve(Hull(first[:, :600]), Hull(second[:, :600]), Lp(p), max_rounds=4)
    tracemalloc.start()
    result = solve(Hull(first, 1 / 3), Hull(second, 1 / 3), Lp(p))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_certifies(result, pooled_distance(first, second, 3, p))
    assert peak < 8 * 5000**2 / 4


@pytest.mark.parametrize(("count", "values"), [(3000, 300), (12000, 2500)])
def test_many_categories_take_few_rounds(count, values):
    first, second = table(6, count, values)
    result = solve(Hull(first), Hull(second), nu=0.5, standardize=True)
    assert (result.status, result.rounds <= 120) == ("separated", True)
    scaled = [rows @ sparse.diags_array(1 / result.scale) for rows in (first, second)]
    width = slab_width(*scaled, result.k, result.normal * result.scale)
    assert width == pytest.approx(result.upper, rel=2e-6)


def test_a_numeric_column_that_dwarfs_many_categories():
    stretch = sparse.diags_array(np.r_[np.ones(2000), 1e4])
    first, second = (rows @ stretch for rows in table(6, 2000, 1000))
    result = solve(Hull(first), Hull(second), nu=0.5)
    assert (result.status, result.rounds <= 120) == ("separated", True)
    width = slab_width(first, second, result.k, result.normal)
    assert width == pytest.approx(result.upper, rel=2e-6)


def test_rare_categories_that_overlap_are_told_their_usable_range():
    first, second = table(6, 2000, 150)
    result = solve(Hull(first), Hull(second), nu=0.05)
    assert (result.status, result.rounds <= 150) == ("overlapping", True)
    low = result.usable_nu[0]
    assert pooled_distance(first, second, 1000 * (low - 0.002)) < 1e-7
    assert solve(Hull(first), Hull(second), nu=low + 0.002).status == "separated"


@pytest.mark.parametrize("margin", [{"nu": 0.5}, {"C": 0.1}, {"nu": "auto"}])
@pytest.mark.parametrize(
    "backend",
    [
        "local",
        pytest.param("grpc", marks=pytest.mark.slow),
        pytest.param("ray", marks=pytest.mark.ray),
    ],
)
def test_teams_add_up_to_the_pooled_game(backend, margin):
    first, second = table(7, 600, 60)
    # One member's matrix is sparse, and the other's packed.
    team = Team(Hull(first[:40].toarray()), Hull(first[40:100]), Hull(first[100:]))
    result = solve(team, Hull(second), strategy=INSIDE, backend=backend, **margin)
    assert sum(record.question == "Newton" for record in result.history) > result.rounds / 2
    if "C" in margin:
        assert result.objective[1] == pytest.approx(pooled_svm(first, second, 0.1), rel=2e-6)
    else:
        assert_certifies(result, pooled_distance(first, second, result.k))


class Holder:
    """Passes every answer through its bytes and `change`. It may restart before each."""

    def __init__(self, hull, restarts=False, change=lambda answer: answer):
        self.hull, self.restarts, self.change = hull, restarts, change
        self.holder = ExactHolder(hull)

    def answer(self, request):
        if self.restarts:
            self.holder = ExactHolder(self.hull.fresh())
        request = codec.decode_request(codec.encode_request(request))
        answer = codec.decode_answer(codec.encode_answer(self.holder.answer(request)))
        return self.change(answer) if isinstance(request.question, Newton) else answer


def player(hull, **settings):
    return VettedPlayer(LocalPlayer(Holder(hull, **settings), "site", False))


@pytest.mark.parametrize("moves", [None, Ball(0.05), Box(-0.01, 0.01)])
def test_a_holder_may_restart_before_every_round(moves):
    first, second = (Hull(rows, uncertainty=moves) for rows in classes(8, columns=6))
    steady, restarted = (inside(player(first, restarts=each), second, nu=0.5) for each in (0, 1))
    assert steady.status == "separated"
    assert (restarted.rounds, restarted.upper) == (steady.rounds, steady.upper)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda own: replace(own, matrix=None), "other sums"),
        (lambda own: replace(own, matrix=own.matrix[1:]), "shape"),
        (lambda own: replace(own, positions=0 * own.matrix + 6), "upper triangle"),
        (lambda own: replace(own, sums=own.sums * 10), "size of its class"),
        (lambda own: replace(own, sums=own.sums + np.eye(3, 7) * 1e4), "outside its own range"),
    ],
)
def test_faulty_sums_are_caught(change, cause):
    first, second = map(Hull, classes(9, columns=6))
    with pytest.raises(FalseAnswerError, match=cause):
        solve(player(first, change=change), second, nu=0.5, strategy=INSIDE)


def test_the_bundle_finishes_where_a_holder_cannot_go_on():
    first, second = classes(9, columns=6)
    site = player(Hull(first), change=lambda own: type(own)(longest=0.0))
    result = solve(site, Hull(second), nu=0.5, strategy=INSIDE)
    assert_certifies(result, pooled_distance(first, second, result.k))


@pytest.mark.parametrize(
    "fault",
    [
        {"center": np.zeros(3)},
        {"barrier": 0.0},
        {"lengths": np.ones(1)},
        {"stretch": np.full(2, np.nan)},
    ],
)
def test_a_malformed_question_is_refused(fault):
    steps = np.empty((0, 3)), np.empty(0), np.empty(0)
    question = Newton(np.zeros(2), np.ones(2), np.zeros(3), 1.0, *steps)
    holder = ExactHolder(Hull([[1.0, 2], [3, 5]]))
    assert holder.answer(Request(question)).sums[0] == pytest.approx([2, 3.5, -1])
    with pytest.raises(InputError, match="a Newton question"):
        holder.answer(Request(replace(question, **fault)))
