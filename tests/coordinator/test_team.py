"""Classes that are spread over sites, against CVXPY and a sort of the pooled rows."""

from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from nashplane import Ball, ErrorBars, Hull, InputError, Lp, Team, solve
from nashplane.coordinator.team.player import TeamPlayer
from nashplane.errors import FalseAnswerError, RefusedError
from nashplane.players.exact import ExactHolder
from nashplane.protocol import Later, Request
from nashplane.protocol.game import Describe, Extreme
from nashplane.protocol.tally import Tally
from nashplane.protocol.vetting import VettedPlayer
from nashplane.transport.local import LocalPlayer
from tests.support.references import (
    TIGHT,
    assert_certifies,
    classes,
    pooled_distance,
    pooled_svm,
    slab_width,
    tail_mean,
)


def team(rows, sites, kind=np.asarray, uncertainty=None, **by_row):
    """Sites that differ, because the rows are sorted by a column before they are dealt out."""
    hulls = []
    for at in np.array_split(rows[:, 0].argsort(), sites):
        moves = uncertainty(at) if uncertainty else None
        own = {name: values[at] for name, values in by_row.items()}
        hulls.append(Hull(kind(rows[at]), uncertainty=moves, **own))
    return Team(*hulls)


def local(rows):
    return LocalPlayer(ExactHolder(Hull(rows)), "site", False)


def ask(player, question):
    return player.ask(Request(question)).result()


@settings(max_examples=40, deadline=None, derandomize=True)
@given(seed=st.integers(0, 10_000), share=st.floats(0.02, 1), levels=st.sampled_from([2, 1000]))
def test_an_estimate_brackets_the_least_score_and_repeating_it_makes_it_exact(seed, share, levels):
    random = np.random.default_rng(seed)
    rows = random.integers(0, levels, (120, 3)) ** 2.0
    player = TeamPlayer([VettedPlayer(local(part)) for part in np.split(rows, [1, 30])], "team")
    ask(player, Describe())
    normals, k = random.normal(size=(3, 3)), share * len(rows)
    least = np.array([tail_mean(rows @ normal, k) for normal in normals])
    for _ in range(8):
        found = ask(player, Extreme(normals, k))
        scores = np.vecdot(found.points, normals)
        assert (scores - found.shortfalls - 1e-7 <= least).all()
        assert (least <= scores + 1e-7).all()
    assert not found.doubts.any()
    np.testing.assert_allclose(scores, least, atol=1e-7)


@pytest.mark.parametrize("p", [1, 1.5, 2, 4, np.inf])
@pytest.mark.parametrize("nu", [None, 0.5])
def test_every_norm_at_hard_and_soft_margins(p, nu):
    first, second = classes(1, shift=1.5 if nu else 8)
    result = solve(team(first, 4), team(second, 3), nu=nu, space=Lp(p))
    assert_certifies(result, pooled_distance(first, second, nu * 35 if nu else 1, p))


@pytest.mark.parametrize("nu", [None, 0.3, 0.6])
def test_sites_of_a_single_row(nu):
    first, second = classes(2, rows=(12, 15), shift=3)
    result = solve(team(first, 12), team(second, 15), nu=nu)
    assert_certifies(result, pooled_distance(first, second, nu * 13.5 if nu else 1))


@pytest.mark.parametrize("rows", [(300, 500), (4000, 6000)])
def test_the_margins_lie_at_the_exact_scores(rows):
    first, second = classes(3, rows=rows, shift=4)
    result = solve(team(first, 2), team(second, 3), nu=0.5)
    for own in (first @ result.coef + result.intercept, -(second @ result.coef + result.intercept)):
        assert np.sort(own)[sum(rows) // 4 - 1] == pytest.approx(1, abs=1e-10)


def test_the_c_form_and_the_automatic_nu():
    first, second = classes(4)
    result = solve(team(first, 3), team(second, 5), C=0.7)
    assert result.objective == pytest.approx([pooled_svm(first, second, 0.7)] * 2, rel=2e-6)
    result = solve(team(first, 3), team(second, 5), nu="auto")
    assert result.status == "separated"
    assert_certifies(result, pooled_distance(first, second, result.k))


def test_a_weight_counts_as_copies_of_a_row():
    first, second = classes(5)
    weights = np.random.default_rng(5).integers(1, 4, len(first))
    result = solve(team(first, 4, weights=weights), team(second, 2), nu=0.5)
    assert_certifies(result, pooled_distance(first.repeat(weights, axis=0), second, result.k))


@pytest.mark.parametrize("kind", ["one radius", "radii", "error bars"])
def test_uncertain_rows(kind):
    first, second = classes(6, shift=2.5)
    sizes = np.random.default_rng(6).uniform(0, 0.2, first.shape)
    normal = cp.Variable(4)
    moved, losses = {
        "one radius": (team(first, 3, uncertainty=lambda _: Ball(0.1)), 0.1 * cp.norm(normal)),
        "radii": (
            team(first, 3, uncertainty=lambda _: Ball(1), radii=sizes[:, 0]),
            sizes[:, 0] * cp.norm(normal),
        ),
        "error bars": (
            team(first, 3, uncertainty=lambda at: ErrorBars(sizes[at])),
            sizes @ cp.abs(normal),
        ),
    }[kind]
    width = cp.sum_smallest(first @ normal - losses, 21) + cp.sum_smallest(-second @ normal, 21)
    distance = cp.Problem(cp.Maximize(width / 21), [cp.norm(normal) <= 1]).solve(**TIGHT)
    assert_certifies(solve(moved, team(second, 2), nu=0.6), distance)


@pytest.mark.parametrize(("offset", "scale"), [(2.0**40, 1), (0, 2.0**500), (0, 2.0**-500)])
def test_far_and_large_rows(offset, scale):
    first, second = (np.round(each * 64) / 64 for each in classes(7))
    result = solve(team(first * scale + offset, 3), team(second * scale + offset, 3), nu=0.6)
    assert result.status == "separated"
    assert result.upper / scale == pytest.approx(pooled_distance(first, second, 21), rel=2e-6)


def test_best_responses():
    first, second = classes(8, shift=4)
    result = solve(team(first, 3), team(second, 2), nu=0.5, strategy="best-response", tol=1e-4)
    assert result.status == "separated"
    assert result.upper == pytest.approx(pooled_distance(first, second, 17.5), rel=1e-4)


@pytest.mark.parametrize(
    ("nu", "kind", "sites"),
    [(None, np.asarray, 3), (0.3, sparse.csr_array, 3), (0.3, np.asarray, 1)],
)
def test_wide_rows_take_few_rounds(nu, kind, sites):
    random = np.random.default_rng(9)
    first, second = random.normal(size=(2, 60, 600)) * (random.random((2, 60, 600)) < 0.1)
    result = solve(team(first, 4, kind), team(second, sites, kind), nu=nu)
    k = nu * 60 if nu else 1
    assert result.status == "separated"
    assert slab_width(first, second, k, result.normal) == pytest.approx(result.upper, rel=2e-6)
    assert result.upper == pytest.approx(solve(Hull(first), Hull(second), nu=nu).upper, rel=2e-6)
    assert result.rounds <= 30


def test_wide_rows_that_overlap_and_their_c_form():
    first, second = np.random.default_rng(10).normal(size=(2, 20, 600))
    second[:3] = first[:3]
    assert solve(team(first, 2), team(second, 2)).status == "overlapping"
    result = solve(team(first, 2), team(second, 2), C=0.01)
    assert result.objective == pytest.approx([pooled_svm(first, second, 0.01)] * 2, rel=2e-6)


class Altered:
    def __init__(self, player, change):
        self.name, self._player, self._change = player.name, player, change

    def ask(self, request):
        return Later(lambda: self._change(self._player.ask(request).result()))


@pytest.mark.parametrize(
    ("field", "change", "cause"),
    [
        ("weights", lambda x: 2 * x, "size of its class"),
        ("sums", lambda x: x[:, 1:], "Bins.sums with shape"),
        ("sums", lambda x: x * np.nan, "NaN"),
        ("sums", lambda x: x + np.array([0, 0.5, 0, 0]), "not sums of its rows"),
        ("greatest", lambda x: x + 5, "do not belong"),
        ("least", lambda x: x + 5, "do not belong"),
    ],
)
def test_false_bins_are_caught(field, change, cause):
    def alter(answer):
        is_bins = hasattr(answer, "least")
        return replace(answer, **{field: change(getattr(answer, field))}) if is_bins else answer

    player = VettedPlayer(Altered(local(classes(11)[0]), alter))
    center = ask(player, Describe()).moments.mean
    with pytest.raises(FalseAnswerError, match=cause):
        ask(player, Tally(np.eye(1, 4), np.array([[-1.0, 0, 1]]), center, 5.0))


@pytest.mark.parametrize("edges", [[[1.0, 0]], [[0, np.inf]], [[0.0], [1]], [np.arange(65.0)]])
def test_a_bad_ladder_is_refused(edges):
    with pytest.raises(InputError, match="edges"):
        ask(local(np.eye(2)), Tally(np.ones((1, 2)), np.array(edges), np.zeros(2), 1.0))


def test_a_member_that_cannot_tally_is_named():
    old = Altered(local(np.eye(2)), lambda own: replace(own, serves=("Describe", "Extreme")))
    old.name = "north"
    player = TeamPlayer([local(np.eye(2)), old], "team")
    ask(player, Describe())
    with pytest.raises(RefusedError, match=r"north .* upgraded"):
        ask(player, Extreme(np.eye(2), 2.0))


@pytest.mark.parametrize("seed", range(12))
def test_a_team_is_paid_no_more_than_its_pooled_rows_and_half_the_distance_at_the_end(seed):
    random = np.random.default_rng(seed)
    first, second = (random.normal(shift, 1, (200, 2)) for shift in (1, -1))
    result = solve(team(first, 2), team(second, 2), nu=random.uniform(0.35, 0.6))
    for each in (record for record in result.history if record.payoffs):
        scores = first @ each.normal - each.offset, each.offset - second @ each.normal
        pooled = [tail_mean(own, result.k) for own in scores]
        assert np.all(np.less_equal(each.payoffs, np.add(pooled, 1e-9)))
    np.testing.assert_allclose(result.payoffs, result.upper / 2, rtol=1e-3)
