"""`describe`: its tables rebuild the model's scores."""

import numpy as np
import pandas as pd
import pytest
from support.tables import patients

from nashplane import InputError, NashSVC, describe, fit


@pytest.fixture
def table():
    both = [patients(80, shift, seed).assign(y=seed) for seed, shift in enumerate((-0.6, 0.6))]
    table = pd.concat(both, ignore_index=True)
    table.loc[::2, "ward"] = "north"
    return table


def rebuilt(effects, rows):
    scores = np.full(len(rows), effects.baseline)
    for each in effects.weights:
        values = rows[each.column]
        scores += each.weight * (values if each.category is None else values == each.category)
    for each in effects.curves:
        scores += np.interp(rows[each.column], each.values, each.effects)
    return scores


@pytest.mark.parametrize("kernel", ["linear", "spline"])
def test_the_effects_add_up_to_the_score(table, kernel):
    model = fit(table, label="y", kernel=kernel)
    (effects,) = describe(model)
    np.testing.assert_allclose(rebuilt(effects, table), model.decision_function(table), atol=1e-9)
    wards = [each for each in effects.weights if each.column == "ward"]
    assert {each.reference for each in wards} == {"north"}
    assert [each.weight == 0 for each in wards] == [False, True, False]


@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_an_interacting_models_curves_are_its_scores_about_the_baseline(table, kernel):
    model = fit(table, label="y", kernel=kernel, n_features=20)
    (effects,) = describe(model)
    base = dict(zip(model.columns, model.feature_map.center, strict=True))
    base = {name: base[name] for name in ("age", "dose", "cost")} | {"ward": "north"}
    for curve in effects.curves:
        scores = model.decision_function(pd.DataFrame(base | {curve.column: curve.values}))
        np.testing.assert_allclose(scores, effects.baseline + np.array(curve.effects), atol=1e-9)
    (east,) = model.decision_function(pd.DataFrame([base | {"ward": "east"}]))
    assert effects.weights[0].weight == pytest.approx(east - effects.baseline)


def test_only_the_weight_in_own_units_depends_on_them(table):
    grams, kilos = (
        describe(fit(table.assign(dose=table.dose / unit), label="y"))[0].weights[1]
        for unit in (1, 1000)
    )
    assert kilos.weight == pytest.approx(1000 * grams.weight, rel=1e-3)
    assert kilos.per_deviation == pytest.approx(grams.weight * table.dose.std(ddof=0), rel=1e-3)


def test_a_categorys_interval_is_that_of_its_contrast(nashplane, table):
    model = fit(table, label="y", bootstrap=40, model="m.json")
    fits = pd.DataFrame(model.results[0].resamples[:, :-1], columns=model.columns)
    (shown,) = nashplane("describe m.json --json").json["pairs"]
    east = shown["weights"][2]
    assert (east["column"], east["category"]) == ("ward", "east")
    contrasts = np.sort(fits["ward=east"] - fits["ward=north"])
    low, high = east["interval"]
    assert contrasts[0] <= low <= contrasts[1] < contrasts[-2] <= high <= contrasts[-1]
    assert f"{east['weight']:.4g} ({low:.3g} to {high:.3g})" in nashplane("describe m.json").out


def test_each_pair_of_many_classes_has_a_table_and_names_stay_text(nashplane, table):
    table = table.assign(y=np.resize(["a", "b", "c", "c"], 160)).rename(columns={"age": "a\x1b[2J"})
    model = fit(table, label="y", C=1, model="m.json")
    for effects, scores in zip(describe("m.json"), model.planes, strict=True):
        assert effects.positive == model.classes[scores.positive]
        assert effects.weights[0].weight == scores.coef[0]
    out = nashplane("describe m.json").out
    assert out.count("a\\x1b[2J") == out.count("A higher score speaks for") == 3


def test_an_estimator_is_described_and_another_object_is_not(table):
    estimator = NashSVC().fit(table[["age", "dose"]], table.y)
    (effects,) = describe(estimator)
    assert [each.weight for each in effects.weights] == list(estimator.coef_[0])
    assert effects.positive == estimator.classes_[1]
    with pytest.raises(InputError, match="takes a Model"):
        describe(([1], 0))
