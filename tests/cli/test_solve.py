import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, NuSVC
from support.tables import encoded, patients, two_sites, write

from nashplane import load_model
from nashplane.hosting import sites


def pair(first, second):
    write("a.csv", first)
    write("b.csv", second)


@pytest.mark.parametrize("backend", ["local", "grpc"])
def test_columns_are_matched_by_name(nashplane, backend):
    pair("age,dose\n60,1\n", "Dose, AGE\n2,61\n")
    found = nashplane(f"solve a.csv b.csv --hard-margin --json --backend {backend}").json
    assert found["status"] == "separated"
    assert found["lower"] == pytest.approx(np.sqrt(2))
    assert found["columns"] == ["age", "dose"]


@pytest.mark.parametrize("flags", ["", "--standardize --nu 0.5"])
def test_one_joint_scale(nashplane, flags):
    pair("10\n12\n", "0\n2\n")
    found = nashplane(f"solve a.csv b.csv --json {flags}").json
    assert found["offset"] / found["normal"][0] == pytest.approx(6)
    assert found["upper"] == pytest.approx(8 / np.std([10, 12, 0, 2]))


@pytest.mark.parametrize(
    ("second", "words", "message"),
    [
        ("x,y\n", "a.csv b.csv", "b.csv: there is a header, but there are no rows"),
        ("x,z\n1,2\n", "a.csv b.csv", "only a.csv has 'y', and only b.csv has 'z'"),
        ("x,y,z\n1,2,3\n", "a.csv b.csv", "only b.csv has 'z'"),
        ("x,y\n1,high\n", "a.csv b.csv", "'y' holds text at b.csv but numbers at a.csv"),
        ("1,2,3\n", "a.csv b.csv", "a.csv has 2, b.csv has 3"),
        ("x,y\n1,2\n3,\n", "a.csv b.csv --missing refuse", "b.csv: column 'y' has an empty cell"),
        ("x,y\n1,2\n3,\n", "a.csv b.csv --backend grpc --missing refuse", "remove the row (row 3)"),
        ("", "a.csv ./a.csv", "the same player"),
        ("", "a.csv c.csv", "c.csv: No such file"),
        ("", "a.csv", "--label y"),
        ("", "a.csv 127.0.0.1:1", "--kit"),
        ("", "a.csv b.csv --model a.csv", "would overwrite"),
        ("", "a.csv b.csv --model nowhere/m.json", "folder does not exist"),
        ("", "a.csv b.csv --loss ramp --nu 0.1", "nu applies only to the hinge loss"),
        ("", "a.csv b.csv --seed 0", "seed applies only to the ramp loss"),
        ("x,y\n1,2\n", "a.csv b.csv --allowance 0.5", "allowance is for private holders"),
        ("x,y\n1,2\n", "a.csv b.csv --nu 0.9", "at most 0.666667"),
    ],
)
def test_bad_input_is_refused_with_its_cause(nashplane, second, words, message):
    pair("x,y\n5,5\n6,7\n", second)
    ran = nashplane(f"solve {words} --json")
    assert (ran.code, ran.out) == (2, "")
    assert message in ran.err


def test_exit_codes_tell_the_verdicts_apart(nashplane):
    pair("-2\n1\n2\n3\n", "2\n-1\n-2\n-3\n")
    write("m.json", "earlier")
    overlapping = nashplane("solve a.csv b.csv --nu 0.5 --model m.json")
    assert overlapping.code == 3
    assert "0.625" in overlapping.out
    assert Path("m.json").read_text() == "earlier"
    separated = nashplane("solve a.csv b.csv --nu 0.75 --json")
    assert (separated.code, separated.json["upper"]) == (0, pytest.approx(2 / 3))
    pair("0,0\n10,1\n", "0,2\n10,0.999\n")
    undecided = nashplane("solve a.csv b.csv --hard-margin --max-rounds 1 --json")
    assert (undecided.code, undecided.json["status"]) == (4, "undecided")


@pytest.mark.parametrize(
    ("flags", "standardized"),
    [
        ("", True),
        ("--nu auto", True),
        ("--no-standardize", False),
        ("--nu 0.6", False),
        ("--C 0.01", False),
        ("--p 2", False),
        ("--space lp", False),
        ("--p inf --standardize", True),
    ],
)
def test_columns_are_standardised_unless_a_setting_is_named(nashplane, flags, standardized):
    two_sites()
    ran = nashplane(f"solve cases.csv controls.csv {flags}")
    assert ran.code == 0
    assert ("standardised jointly" in ran.out) == standardized


@pytest.mark.parametrize(
    ("flags", "reference"), [("--nu 0.43", NuSVC(nu=0.43)), ("--C 0.3", SVC(C=0.3))]
)
def test_two_tables_give_the_pooled_model(nashplane, flags, reference):
    cases, controls = two_sites()
    controls.loc[:4, "ward"] = "annex"
    controls[controls.columns[::-1]].rename(columns=str.upper).to_parquet("controls.parquet")
    nashplane(f"solve cases.csv controls.parquet {flags} --standardize --tol 1e-9 --model m.json")
    pooled = pd.concat([cases, controls])
    rows = StandardScaler().fit_transform(encoded(pooled))
    labels = ["cases"] * len(cases) + ["controls"] * len(controls)
    reference.set_params(kernel="linear", tol=1e-9).fit(rows, labels)
    scores = load_model("m.json").decision_function(pooled)
    np.testing.assert_allclose(scores, reference.decision_function(rows), atol=1e-3)


def test_reading_ahead_changes_nothing(nashplane, monkeypatch):
    two_sites()
    plain = nashplane("solve cases.csv controls.csv --json").json
    monkeypatch.setattr(sites, "AHEAD_BYTES", 0)
    assert nashplane("solve cases.csv controls.csv --json").json == plain
    write("controls.csv", "age\n1\nold\n")
    assert "controls.csv: column 'age' has text" in nashplane("solve cases.csv controls.csv").err


def test_one_labelled_table_equals_its_two_halves(nashplane):
    cases, controls = two_sites()
    pd.concat([cases.assign(ill="yes"), controls.assign(ill="no")]).to_csv("all.csv", index=False)
    apart = nashplane("solve cases.csv controls.csv --json").json
    together = nashplane("solve all.csv --label ill --json").json
    assert together["classes"] == ["yes", "no"]
    np.testing.assert_allclose(together["coef"], apart["coef"], atol=1e-9)
    turned = nashplane("solve all.csv --label ill --positive NO --json").json
    assert turned["classes"] == ["no", "yes"]
    assert turned["coef"][0] == pytest.approx(-apart["coef"][0], rel=1e-2)


def test_libsvm_files_of_different_widths(nashplane):
    write("a", "1 1:3\n")
    write("b", "-1 3:4\n")
    assert nashplane("solve a b --hard-margin --json --model m").json["upper"] == pytest.approx(5)
    write("new", "0 1:1\n0 3:9 7:1\n")
    assert [row["class"] for row in nashplane("predict m new").rows] == ["a", "b"]
    write("a", "1 1:9 2:1 3:0\n")
    nashplane("solve a b --ignore 1: --model m")
    assert nashplane("predict m", write("new", "0 2:9\n")).rows[0]["class"] == "a"


@pytest.mark.parametrize(
    ("ours", "theirs"), [(np.arange(60) / 2 + 500, np.arange(70) / 2), ("Leeds", "York"), (1, 2)]
)
def test_a_site_artefact_is_called_out_by_name(nashplane, ours, theirs):
    cases, controls = two_sites()
    assert nashplane("solve cases.csv controls.csv --json").json["warnings"] == []
    cases.assign(stamp=ours).to_csv("cases.csv", index=False)
    controls.assign(stamp=theirs).to_csv("controls.csv", index=False)
    ran = nashplane("solve cases.csv controls.csv --model m.json")
    assert "column 'stamp' separates cases.csv from controls.csv by itself" in ran.err
    assert "'stamp'" in load_model("m.json").model.warnings[0]
    assert "stamp" not in nashplane("solve cases.csv controls.csv --ignore stamp").err


def test_matching_by_position_is_called_out(nashplane):
    pair("x,y\n5,5\n", "1,2\n")
    assert "b.csv has no column names" in nashplane("solve a.csv b.csv").err


def test_three_holders_give_the_pooled_one_against_one_model(nashplane):
    iris = load_iris(as_frame=True)
    names = np.array(["c", "a", "b"])[iris.target]
    for turn, name in enumerate("cab"):
        iris.data[names == name][np.roll(iris.data.columns, turn)].to_csv(f"{name}.csv")
    flags = "--nu 0.33 --standardize --tol 1e-9 --checkpoint run --model m.json --json"
    found = nashplane(f"solve c.csv a.csv b.csv {flags}").json
    assert [each["classes"] for each in found["pairs"]] == [["c", "a"], ["c", "b"], ["a", "b"]]
    assert nashplane(f"solve c.csv a.csv b.csv {flags}").json == found
    rows = StandardScaler().fit_transform(iris.data)
    reference = NuSVC(nu=0.33, kernel="linear", tol=1e-9).fit(rows, names)
    scores = load_model("m.json").decision_function(iris.data)
    np.testing.assert_allclose(scores, reference.decision_function(rows), atol=1e-3)


def test_set_files_play_the_plain_game(nashplane):
    write("a.toml", 'kind = "ball"\nradius = 1\ncenter = [3, 4]\ncolumns = ["x", "y"]\n')
    write("b.json", json.dumps({"kind": "box", "low": [-1, -1], "high": [0, 0]}))
    found = nashplane("solve a.toml b.json --json").json
    assert (found["upper"], found["standardized"]) == (pytest.approx(4), False)
    write("c.csv", "y,x\n4,9\n5,9\n")
    assert nashplane("solve a.toml c.csv --json").json["upper"] == pytest.approx(5)
    assert "there are none here" in nashplane("solve a.toml b.json --radius 1").err


@pytest.mark.parametrize(
    ("flags", "distance"),
    [
        ("--p 1", 7),
        ("--p inf", 4),
        ("--radius 0.5", 4),
        ("--radius 0.5 --uncertainty-p inf", np.hypot(2, 3)),
        ("--uncertainty box:0.5 --strategy best-response", np.hypot(2, 3)),
        ("--space lp:weights=[4,4]", 10),
    ],
)
def test_spaces_and_uncertainty(nashplane, flags, distance):
    pair("3,4\n5,6\n", "0,0\n-1,-2\n")
    found = nashplane(f"solve a.csv b.csv --hard-margin --json {flags}").json
    assert found["upper"] == pytest.approx(distance, rel=1e-5)


def test_ramp_training_gives_a_model_and_a_report(nashplane):
    two_sites(200)
    ran = nashplane(
        "solve cases.csv controls.csv --loss ramp --radius 0.02 --standardize --json --model m.json"
    )
    assert (ran.code, ran.json["status"], ran.json["radius"]) == (0, "trained", 0.02)
    wrong = sum(
        row["class"] != name
        for name in ("cases", "controls")
        for row in nashplane(f"predict m.json {name}.csv").rows
    )
    assert wrong / 410 == pytest.approx(ran.json["training_error"])
    ran = nashplane("solve cases.csv controls.csv --loss ramp --report page.html")
    assert "on the training rows" in ran.out
    assert "<html" in Path("page.html").read_text()


def test_names_cannot_steer_the_terminal(nashplane):
    pair("x\x1b[2J\n5\n", "x\x1b[2J\n1\n")
    assert "x\\x1b[2J" in nashplane("solve a.csv b.csv").out


@pytest.mark.slow
def test_under_grpc_the_coordinator_opens_no_table():
    patients(30, 3).to_csv("a.csv")
    patients(30, -3).to_csv("b.csv")
    watched = (
        "import sys; from nashplane.cli.main import main\n"
        "opened = []\n"
        "sys.addaudithook(lambda event, args: event == 'open' and opened.append(str(args[0])))\n"
        "assert main(['solve', 'a.csv', 'b.csv', '--backend', sys.argv[1]]) == 0\n"
        "print(any(name.endswith('.csv') for name in opened))"
    )
    for backend, opens in (("local", "True"), ("grpc", "False")):
        done = subprocess.run([sys.executable, "-c", watched, backend], capture_output=True)
        assert done.stdout.decode().split()[-1] == opens
