"""Folds, held-out rows, resamples and weights inside the players, against the pooled rows."""

from contextlib import ExitStack

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse
from scipy.optimize import linprog
from sklearn.impute import SimpleImputer
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from support.privacy import classes, private_player
from support.services import BACKENDS, local
from support.sites import FEATURES, holder_of, hospitals, saved, study
from support.training import Cut

from nashplane import Hull, InputError, PlayerError, fit, solve
from nashplane.audit.review import review_files
from nashplane.hosting.player_holder import open_holder
from nashplane.hosting.player_settings import Settings
from nashplane.players.transcript import Recorder
from nashplane.protocol import Request
from nashplane.protocol.game import Describe
from nashplane.protocol.view import RowView, Split
from nashplane.rows.memory import Rows
from nashplane.sources.hashing import fold_of, in_split, resample_counts
from nashplane.tables.options import TableOptions

pytestmark = pytest.mark.filterwarnings("ignore::nashplane.models.fitting.SiteWarning")
WHOLE = study(150)
TABLE = WHOLE.assign(dose=WHOLE.dose.mask(np.arange(150) % 7 == 0))
X, Y, NAMES = TABLE[FEATURES].to_numpy(), (TABLE.disease == "sick").to_numpy(), tuple(FEATURES)
COSTS = [0.01, 0.1, 10.0]
TUNED = {"cv": 4, "C": COSTS, "standardize": True, "tol": 1e-10}
EVERYTHING = {"cv": 3, "C": [0.1, 1], "kernel": "rbf", "gamma": 0.3, "n_features": 12}
EVERYTHING |= {"holdout": 0.2, "balanced": True, "ignore": "level", "tol": 1e-9}


def svm(**given):
    return make_pipeline(SimpleImputer(), StandardScaler(), SVC(kernel="linear", tol=1e-9, **given))


def test_served_players_give_the_pooled_nested_cross_validation(serve, reach):
    sites = hospitals(TABLE)
    files = saved([sites[0], pd.concat(sites[1:3]), sites[3]]).split()
    served = [reach(serve(holder_of(path), name)) for path, name in zip(files, "abc", strict=True)]
    result, folds = fit(served, **TUNED).results[0], fold_of(Rows(X), NAMES, 0, 4)

    def accuracies(rows):
        split = PredefinedSplit(folds[rows])
        found = (cross_val_predict(svm(C=C), X[rows], Y[rows], cv=split) for C in COSTS)
        return [np.mean(each == Y[rows]) for each in found]

    assert result.tuning.accuracies == pytest.approx(accuracies(folds >= 0))
    scores, ordered, pairs = np.zeros(len(Y)), 0, 0
    for own in (folds == fold for fold in range(4)):
        chosen = svm(C=COSTS[np.argmax(accuracies(~own))]).fit(X[~own], Y[~own])
        scores[own], count = chosen.decision_function(X[own]), Y[own].sum() * (~Y[own]).sum()
        ordered, pairs = ordered + count * roc_auc_score(Y[own], scores[own]), pairs + count
    found = result.cross_validated
    assert found.accuracy == pytest.approx(np.mean((scores > 0) == Y))
    assert found.sensitivity == pytest.approx(np.mean(scores[Y] > 0))
    assert found.auc == pytest.approx(ordered / pairs, abs=2e-3)
    best = svm(C=COSTS[np.argmax(accuracies(folds >= 0))]).fit(X, Y)
    np.testing.assert_allclose(result.coef, best[-1].coef_[0] / best[1].scale_, atol=1e-4)


@pytest.mark.slow
def test_on_noise_the_reported_figure_is_chance_and_the_best_of_the_grid_is_not():
    honest, best = [], []
    for seed in range(12):
        sites = [*map(Hull, np.random.default_rng(seed).normal(size=(2, 25, 2)))]
        grid = {"gamma": [0.1, 1, 5, 25], "C": [1, 100], "n_features": 10, "tol": 1e-3}
        result = fit(sites, cv=3, kernel="rbf", **grid).results[0]
        honest.append(result.cross_validated.accuracy)
        best.append(result.tuning.accuracies[result.tuning.chosen])
    assert np.mean(honest) < 0.525 < np.mean(best)


def test_held_out_rows_take_no_part_in_training():
    result = fit(
        hospitals(TABLE), label="disease", holdout=0.3, seed=5, C=1, standardize=True, tol=1e-10
    ).results[0]
    kept = in_split(Rows(X), NAMES, result.holdout)
    reference = svm(C=1).fit(X[kept], Y[kept])
    np.testing.assert_allclose(result.fill, reference[0].statistics_)
    np.testing.assert_allclose(result.coef * result.scale, reference[-1].coef_[0], atol=1e-4)
    assert result.held_out.rows == (~kept).sum() == pytest.approx(45, abs=15)
    assert result.held_out.accuracy == pytest.approx(reference.score(X[~kept], Y[~kept]))


@settings(max_examples=30)
@given(arrays(float, (12, 3), elements=st.sampled_from([0.0, -0.0, 1, 0.1, -3e200, np.nan])))
def test_a_fold_depends_on_the_rows_own_cells_alone(rows):
    folds = fold_of(Rows(rows), NAMES, 7, 20)
    assert (fold_of(Rows(-(-rows)[::-1, ::-1] + 0.0), NAMES[::-1], 7, 20) == folds[::-1]).all()
    assert (fold_of(Rows(sparse.csr_array(rows[5:])), NAMES, 7, 20) == folds[5:]).all()


def test_folds_are_even_and_stay_the_same_in_every_release():
    rows = Rows(np.array(np.unravel_index(range(4096), [2] * 12), float).T)
    folds = [fold_of(rows, (), seed, 4) for seed in (0, 1)]
    assert np.abs(np.bincount(4 * folds[0] + folds[1]) - 256).max() < 60
    assert "".join(map(str, folds[0][:16])) == "2321101210233033"
    assert "".join(map(str, 1 * in_split(rows, (), Split(0, 0, 0.5))[:16])) == "0101110011010111"


def test_a_resample_is_the_fit_at_its_weights():
    first, second = classes((40, 50), dimension=2, apart=1.5)
    result = fit([Hull(first), Hull(second)], C=1, bootstrap=40, seed=3, tol=1e-9).results[0]
    assert result.resamples.shape == (40, 3)
    seed = int(np.random.default_rng(3).integers(1 << 63))
    counts = np.concatenate([resample_counts(Rows(each), seed) for each in (first, second)])
    rows, signs = np.vstack([first, second]), np.arange(90) < 40
    expected = SVC(kernel="linear", tol=1e-9).fit(
        rows.repeat(counts.astype(int), 0), signs.repeat(counts.astype(int))
    )
    np.testing.assert_allclose(result.resamples[0, :2], expected.coef_[0], atol=1e-4)
    assert (counts[:40] != counts[40:80]).any()


def test_balanced_classes_weigh_the_same_at_the_rows_own_scale():
    table = TABLE[~Y | (np.arange(150) < 40)]
    result = fit(
        hospitals(table), label="disease", balanced=True, C=1, standardize=True, tol=1e-10
    ).results[0]
    reference = svm(class_weight="balanced").fit(table[FEATURES], table.disease)
    np.testing.assert_allclose(result.coef, reference[-1].coef_[0] / reference[1].scale_, atol=1e-4)


def test_sparse_has_the_exact_zeros_of_the_linear_program():
    first, second = classes((40, 40), dimension=12, apart=2)
    result = solve(Hull(first + 50), Hull(second + 50), nu=0.8, sparse=True, tol=1e-10)
    signed, signs = np.vstack([first, -second]), np.repeat([1, -1], 40)[:, None]
    # The nu-SVM with |w|_1 <= 1, in w+, w-, the offset, the margin and the slacks.
    limits = np.block(
        [[-signed, signed, -signs, signs**2, -np.eye(80)], [np.ones((1, 24)), np.zeros((1, 82))]]
    )
    costs, ranges = np.r_[np.zeros(25), -64, np.ones(80)], [(0, None)] * 106
    ranges[24] = (None, None)
    best = linprog(costs, limits, np.eye(81)[-1], bounds=ranges).x
    weights = best[:12] - best[12:24]
    assert 0 < np.count_nonzero(weights) < 12
    assert ((result.coef == 0) == (weights == 0)).all()
    np.testing.assert_allclose(result.coef / np.abs(result.coef).sum(), weights, atol=1e-6)


def assert_as_pooled(model, table=TABLE):
    for found, pooled in zip(
        model.results, fit(table, label="disease", **EVERYTHING).results, strict=True
    ):
        assert found.tuning.accuracies == pytest.approx(pooled.tuning.accuracies)
        assert found.held_out.accuracy == pytest.approx(pooled.held_out.accuracy)
        np.testing.assert_allclose(found.coef, pooled.coef, atol=1e-3)


@pytest.mark.parametrize("backend", BACKENDS)
def test_every_step_of_a_view_on_every_backend(backend):
    files = saved([TABLE[:70], TABLE[70:]]).split()
    assert_as_pooled(fit(files, label="disease", backend=backend, **EVERYTHING))


def test_every_step_of_a_view_with_three_classes():
    table = study(120, ("a", "b", "c"))
    assert_as_pooled(fit([table[:50], table[50:]], label="disease", **EVERYTHING), table)


@pytest.mark.ray
def test_every_step_of_a_view_in_shards():
    files = saved(hospitals(TABLE)).split()
    given = Settings(files=tuple(files[1:]), exact=True, table=TableOptions(label="disease"))
    with ExitStack() as stack:
        sites = [local(holder_of(files[0])), local(open_holder(given, stack)[0], name="shards")]
        assert_as_pooled(fit(sites, **EVERYTHING))


def test_a_holder_may_restart_before_every_answer():
    class Restarting:
        def answer(self, request):
            return holder_of("s0.csv").answer(request)

    saved([TABLE])
    plan = {
        "C": 1,
        "holdout": 0.3,
        "balanced": True,
        "ignore": "age",
        "kernel": "spline",
        "tol": 1e-9,
    }
    found, expected = (
        fit(local(each), **plan).results[0] for each in (Restarting(), holder_of("s0.csv"))
    )
    np.testing.assert_allclose(found.coef, expected.coef, atol=1e-3)


def test_a_checkpoint_resumes_in_its_view_and_refuses_another():
    saved([TABLE])
    plan = {"nu": 0.85, "holdout": 0.2, "kernel": "rbf", "n_features": 8, "checkpoint": "run"}
    expected = fit(local(whole := Cut(holder_of("s0.csv"))), **plan | {"checkpoint": None})
    with pytest.raises(PlayerError):
        fit(local(Cut(holder_of("s0.csv"), len(whole.asked) - 2)), **plan)
    model = fit(local(rest := Cut(holder_of("s0.csv"))), **plan)
    assert len(rest.asked) < len(whole.asked)
    np.testing.assert_allclose(model.results[0].coef, expected.results[0].coef, atol=1e-3)
    assert fit(local(holder_of("s0.csv")), **plan).results[0].features == model.results[0].features
    with pytest.raises(InputError, match=r"other settings \(its holdout\)"):
        fit(local(holder_of("s0.csv")), **plan | {"holdout": 0.3})


@pytest.mark.parametrize("kernel", [{}, {"kernel": "rbf", "n_features": 8, "gamma": 0.3}])
def test_the_audit_rebuilds_the_points_of_every_view(kernel):
    saved([TABLE[100:], TABLE])
    audited = local(Recorder(holder_of("s1.csv"), "transcript"))
    fit(["s0.csv", audited], label="disease", C=1, cv=2, ignore="age", balanced=True, **kernel)
    found = review_files("transcript", "s1.csv", TableOptions(label="disease")).disclosure
    assert found.rebuilt > 0.3 * found.points > 10
    assert found.rows


def test_the_audit_finds_the_row_between_two_splits():
    saved([WHOLE[Y]])
    recorder, rows = Recorder(holder_of("s0.csv"), "transcript"), Rows(WHOLE[Y][FEATURES])
    splits = [Split(0, 0, high) for high in np.linspace(0.3, 0.4, 100)]
    moved = np.diff([in_split(rows, NAMES, each) for each in splits], axis=0)
    at = moved.sum(axis=1).tolist().index(1)
    for view in (None, RowView(split=splits[at]), RowView(split=splits[at + 1])):
        recorder.answer(Request(Describe(), view=view))
    found = review_files("transcript", "s0.csv", TableOptions(label="disease")).disclosure
    assert found.rows == (moved[at].argmax(),)


def test_the_command_reports_what_it_chose_and_its_figures(nashplane):
    line = f"solve {saved(hospitals(TABLE))} --label disease --cv 3 --nu 0.1,0.8,0.9 --holdout 0.2"
    found = nashplane(f"{line} --sensitivity 0.9 --json").json
    assert [each is None for each in found["tuning"]["accuracies"]] == [False, False, True]
    assert found["nu"] == pytest.approx(
        found["tuning"]["settings"][found["tuning"]["chosen"]]["nu"]
    )
    scores = np.where(np.isnan(X), found["fill"], X) @ found["coef"] + found["intercept"]
    kept = Y & in_split(Rows(X), NAMES, Split(0, 0, 0.2))
    assert 0.9 <= np.mean(scores[kept] > found["threshold"]) < 0.93
    text = nashplane(line).out
    assert f"3-fold    accuracy {found['cross_validated']['accuracy']:.1%}" in text
    assert f"rows: accuracy {found['held_out']['accuracy']:.1%}" in text


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"C": [1, 2]}, "several values of C need cv"),
        ({"cv": 1}, "from 2 to 20"),
        ({"cv": 2}, "at least 3 folds"),
        ({"cv": 3, "C": [1, -1]}, "C must be a positive"),
        ({"cv": 3, "C": []}, "at least one value"),
        ({"cv": 3, "nu": [0.01, 0.02]}, "no setting gives a classifier"),
        ({"cv": 3, "gamma": [1, 2]}, "gamma needs a kernel"),
        ({"holdout": 0}, "between 0 and 1"),
        ({"holdout": 1 - 1e-9}, "too few different rows"),
        ({"holdout": 0.2, "seed": -1}, "seed must be"),
        ({"bootstrap": 5}, "from 40 to"),
        ({"bootstrap": 40, "hard": True}, "no bootstrap"),
        ({"sparse": True, "p": 2}, "no other p"),
        ({"missing": "robust", "kernel": "rbf"}, "a kernel cannot use"),
        ({"cv": 3, "radius": 0.1}, "cv cannot use uncertain rows"),
    ],
)
def test_settings_that_cannot_work_are_refused_by_name(given, cause):
    with pytest.raises(InputError, match=cause):
        fit(TABLE, label="disease", **given)


@pytest.mark.parametrize("given", [{"cv": 3}, {"bootstrap": 40}, {"balanced": True}])
def test_private_play_refuses_what_it_cannot_cover_and_spends_nothing(given):
    first, second = (private_player(each, name=f"p{len(each)}") for each in classes((50, 60)))
    with pytest.raises(InputError, match=f"{next(iter(given))} cannot be private"):
        fit([first, second], **given)
    assert first.ask(Request(Describe())).result().policy.remaining == 1
