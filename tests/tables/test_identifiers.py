"""With no schema: which columns are left out, which get a warning, and which are let be."""

import numpy as np
import pandas as pd
import pytest
from support.tables import read, refusal

from nashplane.tables.loading import load
from nashplane.tables.options import TableOptions

COUNT = 120
RANDOM = np.random.default_rng(0)
BASE = pd.DataFrame({"u": RANDOM.normal(size=COUNT), "v": RANDOM.normal(size=COUNT)})
COUNTER = np.arange(1, COUNT + 1)
SCATTERED = RANDOM.choice(np.arange(10**6, 10**7, 997), COUNT, replace=False)
DAYS = pd.date_range("2021-01-01", periods=COUNT // 4).repeat(4)


def saved(name, values, first=True):
    frame = BASE.copy()
    frame.insert(0 if first else 2, name, values)
    frame.to_csv("t.csv", index=False)
    return "t.csv"


@pytest.mark.parametrize(
    ("name", "values", "first"),
    [
        ("row.names", np.delete(np.arange(1, COUNT + 2), 50), True),
        ("seqn", 83732 + RANDOM.choice(2 * COUNT, COUNT, replace=False), False),
        ("seqn", np.sort(SCATTERED), True),
        ("ID_Number", SCATTERED, False),
        ("subjectID", np.r_[SCATTERED[:-3], SCATTERED[:3]], False),
        ("Sample code number", SCATTERED, True),
        ("Teilnehmer", COUNTER % 40 + 1000 * (COUNTER // 40) + 1000.0, False),
        ("case", [f"P-{each}" for each in SCATTERED], False),
        ("seen", DAYS.strftime("%Y-%m-%d"), False),
        ("seen", DAYS.strftime("%d.%m.%Y %H:%M"), True),
        ("seen", DAYS.strftime("%b %d, %Y"), False),
        ("seen", [None] * 100 + [*DAYS[:20].strftime("%d%b%Y")], False),
    ],
)
def test_what_is_no_feature_is_left_out_with_a_note(name, values, first, caplog):
    contents = load(saved(name, values, first), TableOptions(), served=True)
    assert (contents.inputs, contents.left_out) == (("u", "v"), (name,))
    np.testing.assert_allclose(contents.numbers, BASE)
    assert caplog.text.count(f"left out {name!r}") == 1


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("income", RANDOM.choice(np.arange(5000, 200_000), COUNT, replace=False)),
        ("income", np.sort(RANDOM.choice(np.arange(5000, 200_000), COUNT, replace=False))),
        ("age", np.sort(RANDOM.integers(18, 90, COUNT))),
        ("visit number", RANDOM.integers(1, 5, COUNT)),
        ("uric acid", RANDOM.normal(5, 1, COUNT)),
        ("body mass index", RANDOM.normal(25, 3, COUNT)),
        ("saturation", RANDOM.integers(88, 100, COUNT)),
        ("change", RANDOM.integers(-9, 10, COUNT)),
    ],
)
def test_a_real_feature_is_let_be(name, values, caplog):
    assert read(saved(name, values)).columns == (name, "u", "v")
    assert not caplog.text


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("year", COUNTER + 1900),
        ("x1", COUNTER),
        ("platelet number", SCATTERED),
        ("patient_id", COUNTER // 3),
    ],
)
def test_a_doubtful_column_is_kept_with_a_warning(name, values, caplog):
    assert name in read(saved(name, values, first=False)).columns
    assert f"warning: t.csv: column {name!r}" in caplog.text


def test_measured_whole_numbers_are_almost_never_taken_for_identifiers():
    random = np.random.default_rng(1)
    for count in (20, 50, 200):
        spans = np.geomspace(count, count**2, 300).astype(int)
        frame = pd.DataFrame(random.integers(spans, size=(count, 300))).add_prefix("m")
        frame.to_csv("t.csv", index=False)
        assert len(read("t.csv").columns) == 300


def test_what_was_left_out_can_be_brought_back():
    assert read(saved("seqn", COUNTER), columns=("seqn", "u")).columns == ("seqn", "u")
    saved("case", [f"P-{each}" for each in SCATTERED])
    assert len(read("t.csv", categories={"case": ()}).columns) == COUNT + 2


def test_amounts_in_every_row_are_no_identifier():
    assert "a currency" in refusal(saved("cost", [f"${each}" for each in SCATTERED]))


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        (RANDOM.normal(120, 15, COUNT), [-999]),
        (RANDOM.normal(0, 1, COUNT), [-99]),
        (RANDOM.integers(0, 2, COUNT), [-9]),
        (RANDOM.integers(1, 6, COUNT), [98, 99]),
        (RANDOM.normal(70, 10, COUNT), [999.9]),
        (np.full(COUNT, -9), [-9]),
    ],
)
def test_a_likely_code_gets_a_warning_with_the_cure(values, codes, caplog):
    read(saved("w", np.r_[values[len(codes) :], codes]))
    assert f"{' and '.join(map(str, codes))} in 'w' may stand for a missing value" in caplog.text
    assert "--schema" in caplog.text
