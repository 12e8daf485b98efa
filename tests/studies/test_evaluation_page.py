"""The page of `evaluate --report`, read back in a browser."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from support.risk import blobs, player, private_holder
from support.tables import patients

from nashplane import Hull, Model, describe, evaluate, fit
from nashplane.studies.evaluation_page import write_report

pytestmark = pytest.mark.slow

CLASS, COLUMN, SITE = (
    "<b>ill</b>",
    '"><script>alert(1)</script> (mg',
    "<img src=x onerror=alert(1)>.csv",
)


def hospitals():
    tables = []
    for seed, name in enumerate(["t.csv", "north.csv", SITE]):
        both = [
            patients(90, 0.6, seed).assign(y=CLASS),
            patients(110, -0.6, seed + 5).assign(y="well"),
        ]
        tables.append(pd.concat(both).rename(columns={"dose": COLUMN}))
        tables[-1].to_csv(name, index=False)
    return pd.concat(tables[1:])


def cells(page, table):
    rows = page.locator(f"table.{table} tr").all()[1:]
    return [row.locator("th, td").all_text_contents() for row in rows]


def numbers(text):
    return [float(each) for each in re.findall(r"-?\d+\.?\d*(?:e[-+]\d+)?", text)]


def drawn(chart, part):
    """A path's points, in the units that the chart's own ticks show."""
    points = np.reshape(
        numbers(chart.locator(f".{part}").get_attribute("d").replace("h0", "")), (-1, 2)
    )
    for axis, (name, anchor) in enumerate([("x", "middle"), ("y", "end")]):
        ticks = chart.locator(f'text[text-anchor="{anchor}"]').all()
        known = [
            (float(each.get_attribute(name)), numbers(text)[0])
            for each in ticks
            if re.fullmatch(r"[-\d.e+]+%?", text := each.text_content())
        ]
        points[:, axis] = np.polyval(np.polyfit(*np.transpose(known), 1), points[:, axis])
    return points


@pytest.mark.parametrize(("kernel", "width"), [("linear", 390), ("spline", 1366)])
def test_the_page_shows_the_figures_of_the_rows(nashplane, open_page, kernel, width):
    rows = hospitals()
    fit("t.csv", label="y", positive=CLASS, kernel=kernel, bootstrap=40, model="m.json")
    line = "evaluate m.json --label y --calibrate --json --report r.html"
    found, model = nashplane(line, "north.csv", SITE).json, Model.read("m.json")
    page = open_page(Path("r.html").resolve(), width)
    assert page.locator("h2").first.inner_text() == f"{CLASS} against well"
    assert page.locator("script, img, b").count() == 0
    assert page.evaluate(
        "[...document.querySelectorAll('.scroll')].every(e => e.scrollWidth <= e.clientWidth)"
    )

    is_ill, auc = rows.y == CLASS, roc_auc_score(rows.y == CLASS, model.decision_function(rows))
    right = model.predict(rows) == rows.y
    shown = {name: numbers(" ".join(rest)) for name, *rest in cells(page, "figures")}
    assert shown["accuracy"] == pytest.approx(
        100 * np.r_[right.mean(), found["accuracy_interval"]], abs=0.051
    )
    assert shown["AUC"] == pytest.approx([auc, *found["auc_interval"]], abs=6e-4)
    sites = cells(page, "sites")
    assert [row[:3] for row in sites] == [
        ["north.csv", "90", "110"],
        [SITE, "90", "110"],
        ["all", "180", "220"],
    ]
    assert numbers(sites[1][3])[0] == pytest.approx(100 * right[200:].mean(), abs=0.051)

    roc = page.locator("svg.roc")
    assert np.trapezoid(*drawn(roc, "line").T[::-1] / 100) == pytest.approx(auc, abs=1e-3)
    point = [1 - right[~is_ill].mean(), right[is_ill].mean()]
    assert drawn(roc, "dots")[0] / 100 == pytest.approx(point, abs=1e-3)
    chances = model.predict_proba(rows)[:, 0]
    groups = np.c_[chances, is_ill][np.argsort(chances)].reshape(10, 40, 2).mean(axis=1)
    np.testing.assert_allclose(
        drawn(page.locator("svg.calibration"), "dots") / 100, groups, atol=0.06
    )
    risks = np.c_[found["radii"], 100 * np.array(found["worst_case_errors"])]
    np.testing.assert_allclose(drawn(page.locator("svg.risk"), "dots"), risks, 1e-3, 1e-4)

    (effects,) = describe(model)
    for row, own in zip(cells(page, "weights"), effects.weights, strict=True):
        assert row[0].startswith(own.column)
        expected = [own.weight, *own.interval] if own.weight else []
        assert numbers(row[1]) == pytest.approx(expected, rel=6e-3)
    for figure, own in zip(page.locator(".effect").all(), effects.curves, strict=True):
        assert figure.locator("strong").inner_text() == own.column
        points = np.c_[own.values, own.effects]
        np.testing.assert_allclose(
            drawn(figure.locator("svg"), "line"), points, 1e-3, 0.2e-3 * np.ptp(points)
        )
    assert "exact counts of scores" in page.locator(".costs").inner_text()


def test_the_page_says_what_private_sites_spent(open_page, seeded_noise):
    X, y = blobs(rows=2000)
    model = fit({"a": Hull(X[y > 0]), "b": player(private_holder(X[y < 0], 2.0), "B")})
    found = evaluate(model, player(private_holder(X[y > 0], 1.0), "A"), Hull(X[y < 0]))
    write_report("r.html", model, [found])
    page = open_page(Path("r.html").resolve(), 390)
    costs = page.locator(".costs li").all_inner_texts()
    assert ["exact" in each for each in costs] == [True, False, False, True]
    assert "spent epsilon 2 of" in costs[1]
    assert "A: gave noisy counts of scores, and spent epsilon 1 of" in costs[2]
    assert "±" in cells(page, "figures")[0][1]


def test_a_page_has_a_section_for_each_pair_and_never_replaces_its_inputs(nashplane, open_page):
    patients(90).assign(y=np.arange(90) // 30).to_csv("t.csv", index=False)
    fit("t.csv", label="y", C=1, model="m.json")
    for taken in ("m.json", "t.csv"):
        assert nashplane(f"evaluate m.json t.csv --label y --report {taken}").code == 2
    assert nashplane("evaluate m.json t.csv --label y --report r.html").code == 0
    page = open_page(Path("r.html").resolve())
    assert page.locator("section").count() == 3
    assert "flatter" in page.locator(".notes").inner_text()
