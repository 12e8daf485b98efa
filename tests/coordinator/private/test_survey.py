"""Private play with loose bounds, gaps, kernels and held-out rows, on generated tables."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import norm
from support import training
from support.privacy import budget, classes, private_player, private_site, write_csv

from nashplane import Hull, InputError, PlayerError, evaluate, fit, solve
from nashplane.audit.review import review
from nashplane.coordinator.private.spending import SmallDataWarning
from nashplane.players.private import holder
from nashplane.players.private.bounds import Bounds
from nashplane.players.private.ledger import Ledger
from nashplane.players.transcript import Recorder
from nashplane.rows.memory import Rows
from nashplane.transport.local import LocalPlayer

pytestmark = [
    pytest.mark.usefixtures("seeded_noise"),
    pytest.mark.filterwarnings("ignore::nashplane.models.fitting.SiteWarning"),
]
VERSION_2 = Path(__file__).parents[2] / "training" / "fixtures" / "version-2"


def players(rows, low, high):
    bounds = Bounds.of(low, high, rows[0].shape[1])
    holders = [holder.PrivateHolder(Rows(each), bounds, Ledger(budget(1.0))) for each in rows]
    return {at: LocalPlayer(each, str(at), threaded=False) for at, each in enumerate(holders)}


def sites(rows, count, bound):
    X, y = np.vstack(rows), np.repeat(range(len(rows)), [*map(len, rows)])
    labels = tuple(map(str, range(len(rows))))
    return [
        private_site(X[at::count], y[at::count], f"site {at}", declared=labels, bound=bound)
        for at in range(count)
    ]


def accuracy(model, rows):
    right = [model.predict(each).astype(int) == at for at, each in enumerate(rows)]
    return np.concatenate(right).mean()


@pytest.mark.parametrize("settings", [{}, {"loss": "ramp"}, {"nu": 0.4}])
def test_bounds_up_to_a_thousand_times_too_wide_cost_little(settings):
    rows = [each + 100 for each in classes((5000, 5000), apart=2.0)]
    model = fit(players(rows, 0, [1e5, 110, 1e4, 300, 1e5]), **settings)
    assert accuracy(model, rows) > norm.cdf(1) - 0.015
    (result,), whole = model.results, np.vstack(rows)
    assert (np.abs(result.center - whole.mean(axis=0)) < 0.5 * whole.std(axis=0)).all()
    assert np.abs(np.log2(result.spread / whole.std(axis=0))).max() < 1.3


@pytest.mark.parametrize("count", [0, 2])
def test_three_classes_share_one_survey_and_spend_the_budget_once(count):
    rows = [each * [1, 30, 0.1] + 50 for each in training.classes(3, 5000)]
    parties = sites(rows, count, 3000) if count else list(players(rows, -3000, 3000).values())
    model = fit(parties, class_names=None if count else [0, 1, 2])
    assert accuracy(model, rows) > 0.9
    assert len({(each.fill.tobytes(), each.clamp[1].tobytes()) for each in model.results}) == 1
    if count:
        entries = parties[0].ledger.entries()
        assert [each.statistic for each in entries].count("count") == 1
        assert sum(each.share for each in entries) == pytest.approx(1)


def test_counts_are_clamped_and_the_model_predicts_as_it_was_trained():
    random = np.random.default_rng(0)
    rates = np.array([[0.3] * 10 + [0.1] * 10, [0.1] * 10 + [0.3] * 10])
    rows = [
        (random.random((1500, 20)) < each) * random.lognormal(size=(1500, 20)) for each in rates
    ]
    model = fit(players(rows, 0, 1000))
    (result,), counts = model.results, np.sign(rows) @ np.sign(rates[0] - rates[1])
    assert np.median(result.clamp[1]) < 3
    assert accuracy(model, rows) > np.mean((counts * [[1], [-1]] > 0) + (counts == 0) / 2) - 0.06
    clamped = rows[0].clip(*result.clamp)
    assert model.predict(rows[0]).tolist() == (clamped @ result.coef <= -result.intercept).tolist()


def test_a_value_in_a_column_that_was_constant_or_empty_hardly_moves_a_score():
    rows = [np.c_[each, np.full((len(each), 2), [4, np.nan])] for each in classes((5000, 5000))]
    model, others = (
        fit(players(rows, -9, 9)),
        [np.c_[each, np.ones((2000, 2))] for each in classes()],
    )
    assert accuracy(model, others) > norm.cdf(1.5) - 0.02


def test_yes_no_columns_are_not_clamped():
    random = np.random.default_rng(0)
    rows = [1.0 * (random.random((3000, 4)) < [each, 0.5, 0.02, 0.001]) for each in (0.2, 0.7)]
    assert np.array(fit(players(rows, 0, 1)).results[0].clamp).tolist() == [[0] * 4, [1] * 4]


def with_gaps(rows, shares):
    random = np.random.default_rng(1)
    return [np.where(random.random(each.shape) < shares, np.nan, each) for each in rows]


def test_the_fill_is_the_centre_of_all_classes_even_where_half_of_the_cells_are_gaps():
    whole = [each + 3 for each in classes((4000, 4000))]
    rows = with_gaps(whole, [0.1, 0.3, 0, 0.5, 0.5])
    (result,), pooled = fit(players(rows, 0, 100)).results, np.vstack(whole)
    assert (np.abs(result.fill - pooled.mean(axis=0)) < 0.4 * pooled.std(axis=0)).all()
    assert result.gaps is None


def test_an_exact_site_fills_like_a_private_one_so_gaps_do_not_tell_the_class(tmp_path):
    rows = with_gaps([each + 5 for each in classes((3000, 3000), 2, apart=0.0)], [0.5, 0.0])
    lines = [["" if np.isnan(cell) else cell for cell in row] for row in rows[1]]
    exact = write_csv(tmp_path / "exact.csv", "a,b", lines)
    model = fit({0: private_player(rows[0], bound=50), 1: exact})
    assert accuracy(model, rows) < 0.54
    assert model.results[0].fill == pytest.approx(np.nanmean(rows, axis=(0, 1)), abs=0.1)


def rings(count=4000):
    random = np.random.default_rng(0)
    points = random.normal(size=(count, 3))
    is_inner = np.hypot(*points.T[:2]) < 1.2
    return [each * [1, 50, 0.1] + 7 for each in (points[is_inner], points[~is_inner])]


@pytest.mark.parametrize("kernel", ["rbf", "poly", "spline"])
@pytest.mark.parametrize("count", [0, 3])
def test_a_kernel_finds_a_ring_that_no_plane_can(kernel, count):
    parties = sites(rings(), count, 500) if count else players(rings(), -500, 500)
    model = fit(parties, kernel=kernel, n_features=None if count else 48)
    assert accuracy(model, rings(9000)) > 0.88


def test_two_exact_classes_play_exactly_in_the_view_of_a_private_run():
    rows = training.classes(3)
    for kernel in ("linear", "spline"):
        model = fit({0: private_player(rows[0]), 1: Hull(rows[1]), 2: Hull(rows[2])}, kernel=kernel)
        assert [each.status for each in model.results] == ["trained", "trained", "separated"]
        assert accuracy(model, rows) > 0.9


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"cv": 5}, "cv cannot be private"),
        ({"sparse": True}, "sparse cannot be private"),
        ({"bootstrap": 100}, "bootstrap cannot be private"),
        ({"kernel": "spline", "n_features": 2}, "n_features of at least 5"),
        ({"kernel": "rbf", "n_features": 9000}, "n_features"),
        ({"kernel": "rbf", "max_rounds": 12}, "max_rounds of at least 13"),
    ],
)
def test_what_cannot_be_covered_is_refused_by_name_at_no_cost(settings, named):
    seats = [private_player(each) for each in classes()]
    with pytest.raises(InputError, match=named):
        fit(seats, **settings)
    assert [each.ledger.remaining() for each in seats] == [1, 1]


def test_held_out_rows_are_measured_on_their_own_budget(tmp_path):
    rows = classes((4000, 4000), apart=2.0)
    seats = training.private_players(tmp_path, rows, epsilon=1.0)
    recorder = Recorder(
        holder.PrivateHolder(Rows(rows[0]), Bounds.of(-8, 8, 5), seats[0].ledger),
        tmp_path / "replies",
    )
    seats[0] = LocalPlayer(recorder, "recorded", threaded=False)
    model = fit(seats, holdout=0.25)
    assert seats[1].ledger.remaining() == 0
    found = evaluate(model, *seats)
    assert found.accuracy == pytest.approx(norm.cdf(1), abs=0.04)
    assert [each.epsilon for each in found.spend] == [1, 1]
    assert review(tmp_path / "replies", Rows(rows[0])).share == pytest.approx(1)
    with pytest.raises(InputError, match="spent its whole privacy budget"):
        evaluate(model, *seats, held_out=True, sensitivity=0.9)


@pytest.mark.parametrize("cut_at", [2, 6, 12])
def test_a_kernels_run_goes_on_from_its_survey_and_pays_once(tmp_path, monkeypatch, cut_at):
    rows, settings = training.classes(), {"kernel": "spline", "checkpoint": tmp_path / "run"}
    with pytest.raises(PlayerError):
        fit(training.private_players(tmp_path, rows, cut_at), **settings)
    monkeypatch.setattr("nashplane.coordinator.private.survey.FAR", 20.0)
    monkeypatch.setattr("nashplane.coordinator.private.mapping.SPLINE_PIECES", 4)
    (result,) = fit(seats := training.private_players(tmp_path, rows), **settings).results
    assert [len(each.ledger.entries()) for each in seats] == [result.rounds - 1] * 2
    assert len(seats[1].asked) == result.rounds - cut_at
    (again,) = fit(training.private_players(tmp_path, rows), **settings).results
    assert (again.features, again.coef.tolist()) == (result.features, result.coef.tolist())


def test_an_unfinished_run_and_its_ledgers_of_version_2_go_on(tmp_path):
    folder, rows = shutil.copytree(VERSION_2 / "unfinished", tmp_path / "old"), training.classes()
    stored = Ledger(None, folder / "0.ledger").entries()
    result = solve(*(seats := training.private_players(folder, rows)), checkpoint=folder / "run")
    assert training.accuracy(result, *rows) > 0.94
    assert (len(stored), seats[0].ledger.entries()[:10]) == (10, stored)
    assert len(seats[1].ledger.entries()) == result.rounds - 1
    assert seats[1].ledger.remaining() == 0


def test_a_site_of_an_older_release_plays_from_the_bounds_and_is_refused_a_kernel(monkeypatch):
    rows = classes()
    seats, answer = [private_player(each) for each in rows], holder.PrivateHolder.answer

    def older(self, request):
        assert request.view is None
        own = answer(self, request)
        return replace(own, serves=own.serves[:5]) if hasattr(own, "serves") else own

    monkeypatch.setattr(holder.PrivateHolder, "answer", older)
    with pytest.raises(InputError, match="cannot use a kernel, because it runs an older release"):
        fit(seats, kernel="rbf")
    assert training.accuracy(solve(*seats), *rows) > norm.cdf(1.5) - 0.02


def test_207_cases_against_914_controls_in_22_columns_are_too_few_at_epsilon_1():
    rows = classes((207, 914), 22)
    assert "too small" in fit(players(rows, -9, 9), dry_run=True).warning
    (site,) = sites(rows, 1, 9)
    assert not fit([site], dry_run=True).warning  # The classes' sizes are not public.
    with pytest.warns(SmallDataWarning, match="too small"):
        fit([site])
    assert not fit(players(classes((700, 914), 22), -9, 9), dry_run=True).warning
