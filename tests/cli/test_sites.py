"""The command over many sites: how they form classes, and what it says of each."""

import json
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from support.services import served
from support.sites import FEATURES, hospitals, pooled_svm, saved, study

from nashplane import evaluate, load_model

TABLE = study()


def relabelled(*spellings):
    """A site for each list of labels, with these rows in turn."""
    parts = np.array_split(np.arange(len(TABLE)), len(spellings))
    return [
        TABLE.iloc[at].assign(disease=np.resize(labels, len(at)))
        for at, labels in zip(parts, spellings, strict=True)
    ]


def registries():
    sick = TABLE[TABLE.disease == "sick"]
    return [*(sick.iloc[at::3] for at in range(3)), TABLE[TABLE.disease == "healthy"]]


def assert_pooled(found):
    assert found["status"] == "separated"
    np.testing.assert_allclose(found["coef"], pooled_svm(TABLE), atol=1e-2)


def test_four_hospitals(nashplane):
    sites = hospitals(TABLE)
    line = f"solve {saved(sites)} --label disease --C 1"
    found = nashplane(f"{line} --json --report page.html").json
    assert_pooled(found)
    assert found["classes"] == ["sick", "healthy"]
    assert [each["rows"] for each in found["sites"]] == [
        dict(s.disease.value_counts()) for s in sites
    ]
    assert Path("page.html").exists()
    assert "s3.csv: healthy (1)" in nashplane(f"{line} --dry-run").out
    other = nashplane(f"{line} --json --positive Healthy").json
    np.testing.assert_allclose(other["coef"], -pooled_svm(TABLE), atol=1e-2)


def test_three_registries_and_a_biobank(nashplane):
    assert_pooled(nashplane(f"solve {saved(registries())} --label disease --C 1 --json").json)
    files = saved([each[FEATURES] for each in registries()])
    grouped = nashplane(f"solve {files} --C 1 --json --class-names case,case,case,control")
    assert_pooled(grouped.json)
    assert (grouped.json["classes"], grouped.err) == (["case", "control"], "")
    apart = nashplane(f"solve {files} --C 1 --json")
    assert len(apart.json["classes"]) == 4
    assert "each of the 4 sites is taken as a class" in apart.err


def test_one_class_files_with_labels_keep_their_order_and_names(nashplane):
    files = saved(registries()[:1:-1])
    assert nashplane(f"solve {files} --label disease --json").json["classes"] == ["s0", "s1"]
    files = saved(hospitals(TABLE)[:2])
    found = nashplane(f"solve {files} --label disease --class sick --json").json
    assert found["classes"] == ["s0", "s1"]


def test_a_registry_with_no_label_column_joins_the_hospitals(nashplane):
    sites = hospitals(TABLE)
    sites[2] = sites[2][FEATURES]
    line = f"solve {saved(sites)} --C 1 --json"
    assert_pooled(nashplane(f"{line} --label disease --class-names Sick").json)
    assert "s2.csv: it has no column 'disease'" in nashplane(f"{line} --label disease").err
    assert nashplane(f"{line} --label illness --class-names sick --ignore disease").code == 2


def test_two_sites_that_are_not_two_classes_are_pointed_out(nashplane):
    files = saved(registries()[:2])
    assert "only the label 'sick'" in nashplane(f"solve {files} --label disease --dry-run").err
    files = saved([each.rename(columns={"disease": "Outcome"}) for each in hospitals(TABLE)[:2]])
    assert "'Outcome' is used as a feature" in nashplane(f"solve {files} --dry-run").err
    assert "Outcome" not in nashplane(f"solve {files} --label outcome -o model.json").err
    assert "its column 'Outcome' holds several" in nashplane(f"evaluate model.json {files}").err


@pytest.mark.parametrize(
    ("spellings", "flags", "classes"),
    [
        ((["0", "1"], ["0.0", "+1"]), "", [1, 0]),
        ((["no", "Very ill"], ["NO ", "very_ill"]), "--positive VERY_ILL", ["Very ill", "no"]),
        ((["no", "yes"], ["0", "1"]), "--classes yes/1,no/0", ["yes", "no"]),
        ((["0", "1", "0", "2"], ["0", "1"]), "--classes 1/2,0", [1, 0]),
        ((["-", "n/a+"], ["-", "n/a+"]), "--classes n/a+,-", ["n/a+", "-"]),
    ],
)
def test_labels_are_matched_across_sites(nashplane, spellings, flags, classes):
    found = nashplane(f"solve {saved(relabelled(*spellings))} --label disease --C 1 --json {flags}")
    assert found.json["classes"] == classes
    assert_pooled(found.json)


@pytest.mark.parametrize(
    "spellings",
    [
        (["no", "yes"], ["0", "1"]),
        (["-1", "1"], ["0", "1"]),
        (["B", "M"], ["benign", "malignant"]),
        (["benign", "malignant"], ["benign", "malignent"]),
        (["healthy", "sick"], ["gesund", "krank"]),
        (["healthy", "sick"], ["1", "2"]),
        (["healthy", "sick"], ["healthy", "sick"], ["healthy", "ill"]),
        (["case"], ["case"], ["cases"], ["control"]),
    ],
)
def test_labels_that_look_like_other_spellings_are_refused(nashplane, spellings):
    ran = nashplane(f"solve {saved(relabelled(*spellings))} --label disease")
    assert ran.code == 2
    assert "spell their labels differently" in ran.err


def test_classes_that_never_share_a_site_are_pointed_out_until_they_are_listed(nashplane):
    line = f"solve {saved(relabelled(['flu', 'well'], ['cold', 'well']))} --label disease --dry-run"
    assert "no site holds both 'flu' and 'cold'" in nashplane(line).err
    assert nashplane(f"{line} --classes flu,cold,well").err == ""


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--classes sick,well", "s0.csv has the label 'healthy', which is not among --classes"),
        ("--classes sick,healthy,dead", "no site has a row with the label 'dead'"),
        ("--classes sick/healthy,healthy", "under two classes"),
        ("--positive dead", "no row has the label 'dead'"),
        ("--class-names a,b,a,b", "name their classes themselves"),
    ],
)
def test_classes_that_do_not_fit_the_labels_are_refused(nashplane, flags, message):
    ran = nashplane(f"solve {saved(hospitals(TABLE))} --label disease {flags}")
    assert (ran.code, message in ran.err) == (2, True), ran.err


def test_too_many_sites_are_refused_before_any_is_opened(nashplane):
    ran = nashplane("solve", *(f"absent{at}.csv" for at in range(257)))
    assert "257 sites are more than the limit of 256" in ran.err


@pytest.mark.parametrize(
    ("ours", "theirs", "words"),
    [
        (70 + 12 * TABLE.level, 154 + 26 * TABLE.level, "has the mean"),
        (TABLE.level, 100 * TABLE.level, "has the deviation"),
        (np.resize([*"MMFF"], 240), np.resize(["male", "female"], 240), "has no value in common"),
    ],
)
def test_a_habit_of_one_site_shows_within_a_class(nashplane, ours, theirs, words):
    sites = [TABLE.assign(weight=each) for each in (ours, ours, theirs)]
    line = f"solve {saved(sites)} --label disease --dry-run"
    assert f"'weight' {words}" in nashplane(line).err
    assert "s2.csv" in nashplane(line).err
    assert nashplane(line.replace("s2.csv", "")).err == ""


def test_a_separating_column_is_suspect_only_where_class_and_site_go_together(nashplane):
    def marked(sites):
        return saved([s.assign(marker=s.age + 99 * (s.disease == "sick")) for s in sites])

    flags = "--label disease --dry-run"
    assert "by itself" in nashplane(f"solve {marked(registries())} {flags}").err
    assert "by itself" not in nashplane(f"solve {marked(hospitals(TABLE))} {flags}").err


def test_evaluation_reports_each_site_beside_the_total(nashplane):
    nashplane(f"solve {saved(hospitals(TABLE))} --label disease -o model.json")
    model, held_out = load_model("model.json"), study(400, seed=1)
    sites = hospitals(held_out)
    line = f"evaluate model.json {saved(sites)} --label disease"
    found = nashplane(f"{line} --json").json
    for own, rows in zip([*found["sites"], found], [*sites, held_out], strict=True):
        assert own["accuracy"] == pytest.approx(np.mean(model.predict(rows) == rows.disease))
        if rows.disease.nunique() == 2:
            expected = roc_auc_score(rows.disease == "sick", model.decision_function(rows))
            assert own["auc"] == pytest.approx(expected, abs=0.01)
    assert (found["sites"][2]["specificity"], found["sites"][2]["auc"]) == (None, None)
    assert nashplane(line).out.splitlines()[-2].split()[:3] == ["s3.csv", "0", "1"]
    named = evaluate(model, dict(zip("abcd", sites, strict=True)), label="disease")
    assert [each.name for each in named.sites] == [*"abcd"]
    assert named.accuracy == found["accuracy"]


def test_evaluation_groups_one_class_sites_by_name(nashplane):
    files = saved([each[FEATURES] for each in registries()])
    names = "--class-names case,case,case,control"
    nashplane(f"solve {files} {names} -o model.json")
    assert nashplane(f"evaluate model.json {files} {names} --json").json["weights"] == [120, 120]
    assert "--class-names" in nashplane(f"evaluate model.json {files}").err


@pytest.mark.slow
def test_served_sites_of_any_mix_and_their_audit(nashplane, tmp_path):
    sites = hospitals(TABLE)
    sites[2] = sites[2][FEATURES]
    files = saved(sites).split()
    assert nashplane("provision kits --players s0 s1 s2 s3").code == 0
    with ExitStack() as stack:
        players = []
        for at, file in enumerate(files):
            flags = f"{file} --exact --kit kits/s{at} --listen 127.0.0.1:0 --transcript t{at}"
            flags += " --label disease" * (at != 2)
            players.append(stack.enter_context(served(tmp_path, *flags.split())))
        line = f"solve {' '.join(each.address for each in players)} --kit kits/coordinator --C 1"
        assert "no label tells the class of 's2@" in nashplane(line).err
        assert_pooled(nashplane(f"{line} --class-names sick --json").json)
        players[1].process.kill()
        lost = nashplane(f"{line} --class-names sick --wait 0.5")
        assert lost.code == 5
    report = json.loads(nashplane("audit t0 s0.csv --label disease --json").out)
    assert report["rows"] == len(sites[0])
    assert report["equal_rows"]
