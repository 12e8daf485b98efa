"""Evaluation scores sites' rows as prediction does, and knows the training rows."""

from dataclasses import replace

import pandas as pd
import pytest
from support.tables import patients, write

from nashplane import InputError, Model, evaluate, fit
from nashplane.players.labelled import exact_site
from nashplane.sources.table import read_site
from nashplane.tables.options import TableOptions


def hospital(name, seed):
    both = [
        patients(60, shift, 2 * seed + (shift > 0)).assign(y=y)
        for shift, y in ((1, "ill"), (-1, "well"))
    ]
    table = pd.concat(both, ignore_index=True)
    table.loc[seed::9, "dose"] = table.loc[seed::13, "ward"] = None
    table.to_csv(name, index=False)
    return table


@pytest.fixture
def tables():
    return [hospital(f"{name}.csv", seed) for seed, name in enumerate("abc")]


@pytest.mark.parametrize("kernel", ["linear", "spline", "rbf"])
def test_a_served_site_is_scored_as_predict_scores_its_file(
    nashplane, tables, serve, study, kernel
):
    size = {} if kernel == "linear" else {"n_features": 24}
    model = fit(["a.csv", "b.csv"], label="y", kernel=kernel, model="m.json", **size)
    # The site lacks a category, has a column more, and orders the others differently.
    rows = tables[2].query("ward != 'north'").assign(extra=1).iloc[:, ::-1]
    rows.to_csv("c.csv", index=False)
    options = TableOptions(label="y", categories={"ward": ("west", "east"), "y": ("ill", "well")})
    address = serve(exact_site(read_site("c.csv", options)))
    ran = nashplane("evaluate m.json --json --kit", str(study / "coordinator"), address)
    assert ran.json["accuracy"] == pytest.approx((model.predict(rows) == rows.y).mean())
    assert ran.json["auc"] == pytest.approx(evaluate(model, "c.csv", label="y").auc, abs=1e-3)
    assert f"{rows.dose.isna().sum()} in 'dose', {rows.ward.isna().sum()} in 'ward'" in ran.err


def test_the_models_schema_names_the_label(nashplane, tables):
    write("study.csv", "column,role,categories\nage,,\ndose,,\ny,label,ill|well\n")
    fit("a.csv", schema="study.csv", model="m.json")
    ran = nashplane("evaluate m.json b.csv c.csv --json")
    assert ran.json["weights"] == [120, 120]
    assert "--label" not in ran.err


def test_a_model_with_no_fill_refuses_gaps_by_column(tables):
    model = fit(["a.csv", "b.csv"], label="y").model_copy(update={"fill": None})
    with pytest.raises(InputError, match="missing cells in 'dose', 'ward'"):
        evaluate(model, "c.csv", label="y")


@pytest.mark.parametrize("files", ["a.csv b.csv", "c.csv a.csv", "shuffled.csv"])
@pytest.mark.parametrize("settings", [{}, {"balanced": True}, {"kernel": "spline"}])
def test_training_rows_are_noticed_and_never_calibrate(nashplane, tables, files, settings):
    fit(["a.csv", "b.csv"], label="y", model="m.json", **settings)
    pd.concat(tables[:2]).sample(frac=1, random_state=0).iloc[:, ::-1].to_csv(
        "shuffled.csv", index=False
    )
    assert "figures flatter it" in nashplane(f"evaluate m.json {files} --label y").err
    ran = nashplane(f"evaluate m.json {files} --label y --calibrate")
    assert (ran.code, Model.read("m.json").calibration) == (2, None)
    assert "was trained on the rows of" in ran.err
    assert nashplane("evaluate m.json c.csv --label y --calibrate").code == 0


def test_the_training_tables_of_a_holdout_are_measured_on_its_share(nashplane, tables):
    held = fit(["a.csv", "b.csv"], label="y", holdout=0.3, model="m.json").results[0].held_out
    for flags in ("", "--held-out", "--calibrate --threshold 0.5"):
        ran = nashplane(f"evaluate m.json a.csv b.csv --label y --json {flags}")
        assert sum(ran.json["weights"]) == held.rows < 120
        assert ran.json["auc"] == pytest.approx(held.auc, abs=1e-3)
        assert "30% of rows that training held out" in ran.err
    assert sum(nashplane("evaluate m.json c.csv --label y --json").json["weights"]) == 120
    fit("a.csv", label="y", model="m.json")
    assert "--holdout" in nashplane("evaluate m.json a.csv --label y --held-out").err


def test_new_rows_that_would_all_be_held_out_are_still_measured(tables):
    model = fit(["a.csv", "b.csv"], label="y", holdout=0.3)
    model = model.model_copy(update={"holdout": replace(model.holdout, low=0.0, high=1.0)})
    assert evaluate(model, "c.csv", label="y").weights == (60, 60)


def test_a_few_rows_leave_no_digest(tables):
    assert fit(tables[0].dropna().groupby("y").head(9), label="y", C=1).trained_on == []
