"""Telling the same rows from other people's, with a band of doubt between the two."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from nashplane.players.private import sketch as sketches
from nashplane.players.private.bounds import Bounds
from nashplane.players.private.likeness import Likeness, likeness
from nashplane.rows.memory import Rows

KINDS = {
    "one number": lambda random, n: random.normal(size=(n, 1)),
    "numbers": lambda random, n: random.lognormal(size=(n, 30)),
    "four flags": lambda random, n: random.integers(2, size=(n, 4)),
    "rare flags": lambda random, n: random.random((n, 12)) < 0.1,
    "scores": lambda random, n: random.integers(1, 6, (n, 4)),
    "survey": lambda random, n: np.c_[random.integers(18, 90, n), random.poisson(2, (n, 2))],
}


def sketch(rows, key=b"key", parts=1, store=Rows):
    size = rows.shape[1]
    bounds = Bounds.of(0, 1, size, [f"x{place}" for place in range(size)])
    sketcher = sketches.Sketcher(len(rows), bounds, key)
    return sketcher.whole([sketcher.part(store(p * 1.0)) for p in np.array_split(rows, parts)])


@pytest.fixture
def sampled(monkeypatch):
    monkeypatch.setattr(sketches, "KEPT_ROWS", dict.fromkeys(sketches.KEPT_ROWS, 256))


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("sizes", [(200, 200), (2000, 2000), (2000, 1800), (5000, 200)])
def test_independent_samples_are_other_rows_however_many_they_share(kind, sizes):
    random = np.random.default_rng(0)
    for _ in range(5):
        assert likeness(*(sketch(KINDS[kind](random, n)) for n in sizes)) == Likeness.OTHER


def test_a_class_that_keeps_to_the_common_rows_of_another_is_other_rows():
    random = np.random.default_rng(0)
    cases, controls = (random.random((n, 15)) < p for n, p in ((20_000, 0.2), (500, 0.02)))
    assert {row.tobytes() for row in controls} <= {row.tobytes() for row in cases}
    assert likeness(sketch(cases), sketch(controls)) == Likeness.OTHER


def test_an_index_column_does_not_make_two_tables_the_same():
    random = np.random.default_rng(0)
    tables = (np.c_[np.arange(500), random.normal(size=(500, 8))] for _ in range(2))
    assert likeness(*map(sketch, tables)) == Likeness.OTHER


@pytest.mark.parametrize("kind", KINDS)
def test_a_shuffled_copy_with_a_few_edits_is_the_same_rows(kind):
    random = np.random.default_rng(1)
    rows = KINDS[kind](random, 2000)
    edited = np.vstack([random.permutation(rows[4:]), KINDS[kind](random, 3)])
    assert likeness(sketch(rows), sketch(edited)) == Likeness.SAME


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "four flags"])
def test_a_table_with_a_twentieth_removed_is_never_taken_for_others(kind):
    rows = KINDS[kind](np.random.default_rng(1), 2000)
    assert likeness(sketch(rows), sketch(rows[100:])) > Likeness.OTHER


@pytest.mark.usefixtures("sampled")
def test_long_tables_keep_the_same_sample_in_any_order_parts_or_storage():
    random = np.random.default_rng(2)
    rows = random.normal(size=(4000, 3)).round(2)
    whole = sketch(rows)
    other = sketch(random.permutation(rows), parts=3, store=lambda p: Rows(sparse.csr_array(p)))
    for aspect, tally in whole.items():
        assert len(tally.entries) < 512
        assert tally.entries.tobytes() == other[aspect].entries.tobytes()
    assert likeness(whole, sketch(rows[:1500])) == Likeness.SAME


def test_sketches_under_two_keys_have_no_hash_in_common():
    rows = np.vstack([np.zeros(2), np.eye(2)])
    first, second = (
        {value for tally in sketch(rows, key).values() for value in tally.entries["hash"]}
        for key in (b"one", b"two")
    )
    assert first
    assert not first & second


@pytest.mark.slow
@given(
    st.sampled_from(list(KINDS)),
    st.sampled_from([1, 2, 3, 8, 25, 60, 300]),
    st.sampled_from([1, 2]),
    st.sampled_from([8, 1, 0]),
    st.integers(0, 2**32),
)
def test_no_one_line_leads_from_the_same_rows_to_others(kind, count, stride, decimals, seed):
    random = np.random.default_rng(seed)
    served = KINDS[kind](random, count)[:, :3] * 1.0
    known, rows = sketch(served), served[::stride].round(decimals)
    last = likeness(known, sketch(rows))
    for place in range(len(rows)):
        rows[place] = KINDS[kind](random, 1)[0, :3]
        last, before = likeness(known, sketch(rows)), last
        assert abs(last - before) <= 1
        if last == Likeness.OTHER:
            break
