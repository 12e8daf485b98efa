"""A private evaluation states each figure's noise, and stores no noisy calibration."""

import json
import re
from contextlib import ExitStack

import numpy as np
import pytest
from support.risk import blobs, hulls, player, private_holder

from nashplane import Ball, Hull, InputError, load_model
from nashplane.accounting import Budget
from nashplane.cli.main import main
from nashplane.coordinator import histograms
from nashplane.models.evaluation import evaluate
from nashplane.models.figure_text import estimate
from nashplane.players.private import holder
from nashplane.players.private.bounds import Bounds
from nashplane.players.private.labelled import LabelledRows
from nashplane.players.private.ledger import Ledger
from nashplane.transport.grpc.kits import load_kit, provision
from nashplane.transport.grpc.server import serving

pytestmark = pytest.mark.slow

MODEL = np.array([1.0, 0.3, 0.0]), 0.1
RADII = [0, 0.01, 0.1]
RATES = "accuracy", "balanced_accuracy", "sensitivity", "specificity", "auc"


@pytest.fixture(autouse=True)
def seeded_noise(monkeypatch):
    monkeypatch.setattr(holder, "add_gaussian_noise", np.random.default_rng(0).normal)


def labelled_holder(X, members):
    """It picks its class from the whole table, so it does not declare the class's size."""
    bounds, ledger = Bounds.of(-8, 8, X.shape[1]), Ledger(Budget(1.0, 1e-6), None)
    return holder.PrivateHolder(
        LabelledRows(X, np.where(members, 0, -1)), bounds, ledger, "its class"
    )


def private_evaluation(X, y, sizes_public=True):
    holders = [
        private_holder(X[y == label], 1.0) if sizes_public else labelled_holder(X, y == label)
        for label in (1, -1)
    ]
    return evaluate(MODEL, *map(player, holders, "AB"), radii=RADII)


def figures(found):
    line = found.calibration
    rates = [getattr(found, name) for name in RATES]
    return np.r_[rates, found.worst_case_errors, line.slope, line.intercept, found.weights]


def noises(found):
    rates = [getattr(found, f"{name}_noise") for name in RATES]
    line = found.slope_noise, found.intercept_noise
    return np.r_[rates, found.worst_case_errors_noise, line, found.weights_noise]


@pytest.mark.parametrize(
    ("rows", "positive", "sizes_public"), [(500, 0.5, True), (5000, 0.3, True), (3000, 0.3, False)]
)
def test_the_stated_noise_is_the_real_error(monkeypatch, rows, positive, sizes_public):
    monkeypatch.setattr(histograms, "REPLICATES", 20)
    X, y = blobs(rows=rows, gap=1, positive=positive)
    exact = figures(evaluate(MODEL, *hulls(X, y), radii=RADII))
    runs = [private_evaluation(X, y, sizes_public) for _ in range(40)]
    real = np.sqrt(np.mean([(figures(each) - exact) ** 2 for each in runs], axis=0))
    stated = np.sqrt(np.mean([noises(each) ** 2 for each in runs], axis=0))
    assert stated[-2:].any() != sizes_public
    assert (stated <= 1.6 * real + 1e-9).all()
    assert (real <= 1.4 * stated + 1e-9).all()


def test_noise_does_not_flatten_the_slope(monkeypatch):
    monkeypatch.setattr(histograms, "REPLICATES", 0)
    X, y = blobs(rows=500, gap=2.6)
    slopes = [private_evaluation(X, y).calibration.slope for _ in range(150)]
    exact = evaluate(MODEL, *hulls(X, y)).calibration.slope
    assert np.median(slopes) == pytest.approx(exact, rel=0.1)


def test_an_exact_holders_own_figure_has_no_noise():
    X, y = blobs(rows=2000)
    found = evaluate(MODEL, player(private_holder(X[y > 0], 1.0), "A"), Hull(X[y < 0]))
    assert found.specificity_noise == 0 < found.sensitivity_noise
    with pytest.raises(InputError, match="needs classes of rows"):
        evaluate(MODEL, Hull(X), Ball(1, center=[0, 0, 0]))


def test_a_class_of_unknown_size_may_be_empty():
    X, y = blobs(rows=400)
    found = private_evaluation(X, np.full_like(y, -1), sizes_public=False)
    assert np.isfinite([figures(found), noises(found)]).all()
    assert found.sensitivity_noise > 0.2
    assert found.calibration_is_noise


@pytest.mark.parametrize(
    ("value", "noise", "text"),
    [
        (0.73456, 0.048, "0.73 ± 0.05"),
        (0.73456, 0.097, "0.7 ± 0.1"),
        (1234.5, 27, "1,230 ± 30"),
        (-0.004, 0.3, "0.0 ± 0.3"),
        (0.73456, 0, "0.7346"),
    ],
)
def test_a_figure_ends_at_the_first_digit_of_its_noise(value, noise, text):
    assert estimate(value, noise, ".4f") == text


@pytest.fixture
def served(tmp_path, monkeypatch, capsys):
    """Trains a model and serves private rows. Gives the command that evaluates the one on them."""
    monkeypatch.chdir(tmp_path)
    provision("kits")

    def serve(rows):
        X, y = blobs(rows=5000, gap=1)
        np.save("a.npy", X[y > 0])
        np.save("b.npy", X[y < 0])
        assert main(["solve", "a.npy", "b.npy", "--model", "model.json"]) == 0
        capsys.readouterr()
        X, y = blobs(1, rows=rows, gap=1)
        addresses = [
            stack.enter_context(serving(private_holder(X[y == label], 1.0), load_kit(kit)))
            for label, kit in ((1, "kits/first"), (-1, "kits/second"))
        ]
        return ["evaluate", "model.json", *addresses, "--kit", "kits/coordinator"]

    with ExitStack() as stack:
        yield serve


def test_a_noisy_calibration_is_shown_with_its_noise_but_not_stored(served, capsys):
    assert main([*served(500), "--calibrate"]) == 2
    printed = capsys.readouterr()
    assert "mostly privacy noise (its slope is" in printed.err
    assert load_model("model.json").model.calibration is None
    assert re.search(r"^AUC +0\.\d\d ± 0\.0\d +95% interval 0\.\d+ to", printed.out, re.MULTILINE)
    counts = [line.count("±") for line in printed.out.splitlines()[3:-1]]
    assert counts == [1] * 5 + [0] + [1] * (len(counts) - 7) + [2]


def test_a_calibration_that_must_be_noise_is_refused_at_no_cost(served, capsys):
    command = served(200)
    assert main([*command, "--calibrate"]) == 2
    assert "Nothing was spent" in capsys.readouterr().err
    assert main([*command, "--json"]) == 0
    spend = json.loads(capsys.readouterr().out)["spend"]
    assert [each["epsilon"] for each in spend] == pytest.approx([1, 1])


def test_a_precise_calibration_is_stored_and_the_json_has_every_noise(served, capsys):
    assert main([*served(10_000), "--calibrate", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert load_model("model.json").model.calibration.slope == found["calibration"]["slope"]
    for name in (*RATES, "worst_case_errors", "slope", "intercept"):
        assert np.min(found[f"{name}_noise"]) > 0
