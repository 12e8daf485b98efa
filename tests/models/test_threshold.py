"""Choosing and storing a threshold, and classes that agree with probabilities."""

import numpy as np
import pandas as pd
import pytest
from support.risk import blobs, player, private_holder

from nashplane import InputError, Model, evaluate, fit, load_model
from nashplane.coordinator import histograms


@pytest.fixture
def held():
    """A saved model, and held-out rows on which its plane is not where the odds are even."""
    for name, seed, positive in (("t.csv", 0, 0.5), ("held.csv", 1, 0.2)):
        X, y = blobs(seed, 500, gap=1.5, positive=positive)
        table = pd.DataFrame(X, columns=["a", "b", "c"]).assign(y=np.where(y > 0, "ill", "well"))
        table.to_csv(name, index=False)
    fit("t.csv", label="y", positive="ill", model="m.json")
    return table


def predicted(nashplane, flags=""):
    out = pd.DataFrame(nashplane(f"predict m.json held.csv {flags}").rows)
    return out.pop("class") == "ill", out.astype(float)


@pytest.mark.parametrize("prevalence", [None, 0.02, 0.9])
def test_a_calibrated_model_gives_the_more_probable_class(nashplane, held, prevalence):
    found = nashplane("evaluate m.json held.csv --label y --calibrate --json").json
    assert found["accuracy"] == pytest.approx(load_model("m.json").score(held, held.y))
    is_ill, out = predicted(nashplane, f"--prevalence {prevalence}" if prevalence else "")
    assert is_ill.equals(out.probability > 0.5)
    assert not is_ill.equals(out.score > 0)
    saved, model = load_model("m.json"), Model.read("m.json").at_prevalence(prevalence)
    likelier = saved.classes_[saved.predict_proba(held, prevalence).argmax(axis=1)]
    assert list(saved.predict(held, prevalence)) == list(model.predict(held)) == list(likelier)
    assert list(model.predict_proba(held)[:, 0] > 0.5) == list(is_ill)


@pytest.mark.parametrize("wanted", [0.5, 0.9, 1])
def test_a_wanted_sensitivity_is_met_with_no_row_to_spare(nashplane, held, wanted):
    found = nashplane(f"evaluate m.json held.csv --label y --sensitivity {wanted} --json").json
    is_ill, _ = predicted(nashplane)
    assert is_ill[held.y == "ill"].mean() == pytest.approx(found["sensitivity"])
    assert found["sensitivity"] == pytest.approx(wanted, abs=0.011)
    assert found["sensitivity"] >= wanted
    assert 1 - is_ill[held.y == "well"].mean() == pytest.approx(found["specificity"])
    assert found["worst_case_errors"][0] == pytest.approx(1 - found["accuracy"])
    ran = nashplane("evaluate m.json held.csv --label y --calibrate --prevalence 0.01")
    assert f"chosen for a sensitivity of {wanted:.0%}" in ran.out
    assert predicted(nashplane, "--prevalence 0.3")[0].equals(is_ill)


def test_a_value_is_a_score_until_there_are_probabilities(nashplane, held):
    assert nashplane("evaluate m.json held.csv --label y --threshold -0.4").code == 0
    is_ill, out = predicted(nashplane)
    assert is_ill.equals(out.score > -0.4)
    found = nashplane("evaluate m.json held.csv --label y --calibrate --threshold 0.2 --json").json
    assert found["accuracy"] == pytest.approx(load_model("m.json").score(held, held.y))
    for flags in ("", "--prevalence 0.6"):
        is_ill, out = predicted(nashplane, flags)
        assert is_ill.equals(out.probability > 0.2)
    assert "ill for a probability above 0.2 " in nashplane("predict m.json held.csv").err
    assert "between 0 and 1" in nashplane("evaluate m.json held.csv --label y --threshold 3").err


@pytest.mark.parametrize(
    "flags",
    ["--sensitivity 90", "--sensitivity 0", "--threshold nan", "--threshold 1 --sensitivity 1"],
)
def test_a_bad_choice_changes_nothing(nashplane, held, flags):
    assert nashplane(f"evaluate m.json held.csv --label y {flags}").code == 2
    assert Model.read("m.json").threshold is None


def test_a_model_of_three_classes_has_no_threshold(nashplane, held):
    held.assign(y=np.arange(500) % 3).to_csv("three.csv", index=False)
    model = fit("three.csv", label="y", C=1, model="m.json")
    assert "two classes" in nashplane("evaluate m.json three.csv --label y --threshold 1").err
    with pytest.raises(InputError, match="two classes"):
        model.with_threshold(1)


@pytest.mark.parametrize("choice", [{"sensitivity": 0.95}, {"calibrate": True}, {"threshold": 0.7}])
def test_private_figures_are_those_of_the_chosen_threshold(seeded_noise, monkeypatch, choice):
    monkeypatch.setattr(histograms, "REPLICATES", 5)
    X, y = blobs(rows=20_000, positive=0.2)
    parties = [player(private_holder(X[y == label], 1.0), str(label)) for label in (1, -1)]
    found = evaluate((np.eye(3)[0], 0.0), *parties, **choice)
    assert found.cutoff == found.threshold.cutoff(found.calibration)
    assert abs(found.cutoff) > 0.5
    real = (X[y > 0, 0] > found.cutoff).mean()
    assert found.sensitivity == pytest.approx(real, abs=4 * found.sensitivity_noise)
    assert real == pytest.approx(choice.get("sensitivity", real), abs=0.02)
