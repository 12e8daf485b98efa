"""Evaluation from histograms, against scikit-learn on the pooled scores."""

import io
import json
from contextlib import ExitStack

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, logit
from sklearn import metrics
from support.risk import blobs, hulls, player, private_holder

from nashplane import Ball, Hull, InputError, Lp, load_model, worst_case_error
from nashplane.cli.main import main
from nashplane.errors import RefusedError
from nashplane.models.evaluation import evaluate
from nashplane.models.risk import distances_to_error
from nashplane.players.exact import ExactHolder
from nashplane.transport.grpc.kits import load_kit, provision
from nashplane.transport.grpc.server import serving

MODEL = np.array([1.0, 0.3, 0.0]), 0.1
# For `blobs`, whose classes lie 2 apart, the true log-odds are 2 * score + logit(prevalence).
BAYES = np.array([1.0, 0.0, 0.0]), 0.0


@settings(max_examples=25)
@given(
    st.integers(0, 99),
    st.sampled_from([2, 30, 3000]),
    st.sampled_from([lambda X: X, np.round, lambda X: X**7, lambda X: X * 1e-9, lambda X: X + 1e3]),
)
def test_the_figures_are_those_of_the_pooled_rows(seed, rows, change):
    X, y = blobs(seed, rows, positive=0.3)
    X, weights = change(X), np.random.default_rng(seed).uniform(0.5, 2, rows)
    model = np.array([1.0, 0.5, 0.0]), 0.0
    scores, given = X @ model[0], {"sample_weight": weights}
    found = evaluate(model, *hulls(X, y, weights), space=Lp(1))
    predicted = np.where(scores > 0, 1, -1)
    assert found.accuracy == pytest.approx(metrics.accuracy_score(y, predicted, **given))
    balanced = metrics.balanced_accuracy_score(y, predicted, **given)
    assert found.balanced_accuracy == pytest.approx(balanced)
    error = abs(found.auc - metrics.roc_auc_score(y, scores, **given))
    assert error <= min(found.auc_resolution + 1e-12, 2e-4)
    for label, rates in ((1, found.true_positive_rates), (-1, found.false_positive_rates)):
        above = scores[y == label] > found.thresholds[:, None]
        np.testing.assert_allclose(rates, np.average(above, 1, weights[y == label]), atol=1e-12)
    expected = worst_case_error(distances_to_error(model, X, y, Lp(1)), found.radii, weights)
    np.testing.assert_allclose(found.worst_case_errors, expected, atol=1e-9)
    assert not any(np.any(value) for name, value in vars(found).items() if name.endswith("_noise"))
    assert not found.calibration_is_noise


def test_calibration_recovers_the_true_probabilities_at_any_prevalence():
    parties, scores = hulls(*blobs(rows=100_000)), np.linspace(-3, 3, 13)
    balanced = evaluate(BAYES, *parties).calibration
    np.testing.assert_allclose(balanced.probability(scores), expit(2 * scores), atol=0.01)
    rare = evaluate(BAYES, *parties, prevalence=0.05).calibration
    np.testing.assert_allclose(rare.probability(scores), expit(2 * scores + logit(0.05)), atol=0.02)
    np.testing.assert_allclose(balanced.probability(scores, 0.05), rare.probability(scores))


def test_a_few_wild_rows_do_not_flatten_the_calibration():
    X, y = blobs(rows=20_000)
    X[:3, 0] = -1e6 * y[:3]
    assert evaluate(BAYES, *hulls(X, y)).calibration.slope == pytest.approx(2, abs=0.15)


def test_separated_classes_and_constant_models_have_finite_figures():
    parties = hulls(*blobs(gap=20, positive=0.25))
    perfect, constant = (evaluate(model, *parties) for model in (BAYES, (np.zeros(3), -1.0)))
    assert (perfect.accuracy, perfect.auc) == pytest.approx((1, 1))
    assert 0.9 < perfect.calibration.probability(10) < 1
    assert (constant.accuracy, constant.auc, constant.balanced_accuracy) == (0.75, 0.5, 0.5)
    assert constant.calibration.probability(-1) == pytest.approx(0.25, abs=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("both", [True, False])
def test_private_holders_give_close_estimates_for_their_allowance(both):
    X, y = blobs(rows=40_000)
    exact = evaluate(MODEL, *hulls(X, y))
    first = private_holder(X[y > 0], 2.0)
    second = private_holder(X[y < 0], 2.0) if both else ExactHolder(Hull(X[y < 0]))
    parties = player(first, "A"), player(second, "B")
    found = evaluate(MODEL, *parties, radii=exact.radii, allowance=0.5)
    assert 0 < abs(found.accuracy - exact.accuracy) < 7 * found.accuracy_noise < 0.003
    assert found.auc == pytest.approx(exact.auc, abs=0.01)
    assert (np.diff(found.true_positive_rates) >= 0).all()
    np.testing.assert_allclose(found.worst_case_errors, exact.worst_case_errors, atol=0.02)
    assert found.calibration.slope == pytest.approx(exact.calibration.slope, rel=0.15)
    assert 1 < found.spend[0].epsilon < 2
    assert (found.spend[1] is not None) == both
    # The other half of the budget pays for exactly one more evaluation.
    assert evaluate(MODEL, *parties).spend[0].epsilon == pytest.approx(found.spend[0].epsilon)
    with pytest.raises(RefusedError, match="A has spent"):
        evaluate(MODEL, *parties)


@pytest.mark.slow
def test_noise_that_drowns_the_rows_still_gives_shares():
    X, y = blobs(rows=6)
    for _ in range(4):
        parties = [player(private_holder(X[y == label], 0.1), str(label)) for label in (1, -1)]
        found = evaluate(MODEL, *parties)
        assert found.accuracy_noise > 0.2
        assert found.calibration_is_noise
        assert all(0 <= share <= 1 + 1e-12 for share in (found.auc, *found.worst_case_errors))


def test_bad_settings_cost_no_budget():
    X, y = blobs()
    holder = player(private_holder(X[y > 0], 1.0), "A")
    for bad in ({"prevalence": 5}, {"radii": [-1]}, {"allowance": 2}):
        with pytest.raises(InputError):
            evaluate(MODEL, holder, Hull(X[y < 0]), **bad)
    with pytest.raises(InputError, match="uncertainty"):
        evaluate(MODEL, holder, Hull(X[y < 0], uncertainty=Ball(1)))
    with pytest.raises(InputError, match="3 columns, but the model has 2"):
        evaluate((np.ones(2), 0), holder, Hull(X[y < 0]))
    assert evaluate(MODEL, holder, Hull(X[y < 0])).spend[0].epsilon == pytest.approx(1)


@pytest.fixture
def study(tmp_path, monkeypatch, capsys):
    """A model with a text column, and held-out files that lack one of its categories."""
    monkeypatch.chdir(tmp_path)
    X, y = blobs(rows=600)
    frame = pd.DataFrame(X, columns=["age", "dose", "weight"])
    frame["ward"] = np.array(["east", "north", "west"])[np.digitize(X[:, 0] + X[:, 1], [-1, 1])]
    held = (np.arange(600) >= 400) & (frame["ward"] != "north")
    for name, label in (("cases", 1), ("controls", -1)):
        frame[:400][y[:400] == label].to_csv(f"{name}.csv", index=False)
        frame[held & (y == label)].iloc[:, ::label].to_csv(f"held-{name}.csv", index=False)
    assert main(["solve", "cases.csv", "controls.csv", "--model", "model.json"]) == 0
    capsys.readouterr()
    return frame[held], np.where(y[held] > 0, "cases", "controls")


def run(capsys, *words):
    assert main(["evaluate", "model.json", *words, "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_the_command_measures_files_and_one_labelled_table_alike(study, capsys):
    rows, labels = study
    model = load_model("model.json")
    found = run(capsys, "held-cases.csv", "held-controls.csv", "--radii", "0,0.1")
    assert found["classes"] == ["cases", "controls"]
    assert found["accuracy"] == pytest.approx(model.score(rows, labels))
    auc = metrics.roc_auc_score(labels, model.decision_function(rows))
    assert found["auc"] == pytest.approx(auc, abs=2e-4)
    distances = model.robust_radius(rows) * (model.predict(rows) == labels)
    assert found["worst_case_errors"] == pytest.approx(worst_case_error(distances, [0, 0.1]))
    rows.assign(outcome=labels, remark=None).to_csv("all.csv", index=False)
    assert run(capsys, "all.csv", "--label", "outcome")["auc"] == pytest.approx(found["auc"])
    assert main(["evaluate", "model.json", "held-cases.csv", "held-controls.csv"]) == 0
    assert f"accuracy           {found['accuracy']:.2%}" in capsys.readouterr().out


def test_a_stored_calibration_reaches_predict(study, capsys):
    files = "held-cases.csv", "held-controls.csv"
    run(capsys, *files)
    assert not hasattr(load_model("model.json"), "predict_proba")
    line = run(capsys, *files, "--calibrate", "--prevalence", "0.1")["calibration"]
    assert line["prevalence"] == 0.1
    assert main(["predict", "model.json", files[0]]) == 0
    written = pd.read_csv(io.StringIO(capsys.readouterr().out))
    expected = expit(line["slope"] * written["score"] + line["intercept"])
    np.testing.assert_allclose(written["probability"], expected)


def test_parties_in_the_wrong_order_store_no_calibration(study, capsys):
    words = ["evaluate", "model.json", "held-controls.csv", "held-cases.csv", "--calibrate"]
    assert main(words) == 2
    assert "order cases, controls" in capsys.readouterr().err
    assert load_model("model.json").model.calibration is None


def test_a_missing_column_is_named(study, capsys):
    pd.read_csv("held-cases.csv").drop(columns="dose").to_csv("short.csv", index=False)
    assert main(["evaluate", "model.json", "short.csv", "held-controls.csv"]) == 2
    assert "dose" in capsys.readouterr().err


def test_served_private_holders_are_told_the_price(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    X, y = blobs(rows=20_000)
    np.save("a.npy", X[y > 0])
    np.save("b.npy", X[y < 0])
    assert main(["solve", "a.npy", "b.npy", "--model", "model.json"]) == 0
    capsys.readouterr()
    exact = run(capsys, "a.npy", "b.npy")
    provision("kits")
    with ExitStack() as stack:
        addresses = [
            stack.enter_context(serving(private_holder(X[y == label], 1.0), load_kit(kit)))
            for label, kit in ((1, "kits/first"), (-1, "kits/second"))
        ]
        flags = ["--kit", "kits/coordinator", "--json"]
        assert main(["evaluate", "model.json", *addresses, *flags]) == 0
    printed = capsys.readouterr()
    assert printed.err.count(": epsilon 1 at") == 2
    assert json.loads(printed.out)["accuracy"] == pytest.approx(exact["accuracy"], abs=0.005)


def test_a_model_of_three_classes_is_measured_pair_by_pair(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    classes = np.random.default_rng(0).normal(size=(3, 100, 3)) + 2 * np.eye(3)[:, None]
    files = ["a.npy", "b.npy", "c.npy"]
    for file, rows in zip(files, classes, strict=True):
        np.save(file, rows)
    assert main(["solve", *files, "--model", "model.json"]) == 0
    capsys.readouterr()
    planes = load_model("model.json").model.planes
    for plane, found in zip(planes, run(capsys, *files)["pairs"], strict=True):
        scores = classes[plane.positive] @ plane.coef + plane.intercept
        assert found["sensitivity"] == pytest.approx((scores > 0).mean())
    assert main(["evaluate", "model.json", *files, "--calibrate"]) == 2
    assert main(["evaluate", "model.json", *files[:2]]) == 2
