"""With --label, a row's label is covered like any other cell."""

import tempfile
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.privacy import budget, release, write_csv

from nashplane import Hull, InputError
from nashplane.players.exact import ExactHolder
from nashplane.players.private import statistics
from nashplane.players.private.holder import ROUNDING_MARGIN
from nashplane.players.private.opening import open_private_holder
from nashplane.protocol import Batch, Request
from nashplane.protocol.codec import encode_answer
from nashplane.protocol.game import Describe
from nashplane.protocol.scores import Histogram
from nashplane.tables.options import TableOptions
from nashplane.transport.ray.shards import ShardedRows

LABELS = st.sampled_from(["yes", "Yes", "no", "maybe", "1.5", "1.50", "+1", "1"])
LINES = st.tuples(st.integers(-3, 3), st.sampled_from([-1e6, -1, 0, 0.5, 1e6]), LABELS)


@pytest.fixture(autouse=True)
def _no_noise(monkeypatch):
    monkeypatch.setattr("nashplane.players.private.holder.add_gaussian_noise", lambda v, _: v)


def serve(folder, lines, wanted="yes"):
    bounds = write_csv(folder / "bounds.csv", "column,low,high", [["a", -9, 9], ["b", -9, 9]])
    table = write_csv(folder / "table.csv", "a,b,y", lines)
    options = TableOptions(label="y", only_class=wanted)
    return open_private_holder(table, bounds, 1.0, options=options)


def handshake(holder):
    own = holder.answer(Request(Describe(fingerprint=True)))
    names = own.instance.encode(), own.policy.ledger.encode()
    return encode_answer(own).replace(names[0], b"").replace(names[1], b"")


def replies(holder, normal, k):
    """Each statistic without its noise, in units of the sensitivity that its noise covers."""
    share, found = 0.05, []
    for name in ["count", "extreme", *statistics.SUMS]:
        answer = holder.answer(release(name, share, normal=normal, k=k))
        found.append((answer.values, answer.deviation))
    answer = holder.answer(Request(Histogram(normal, 0.0, np.arange(-2.0, 3), share)))
    found.append((answer.counts, answer.deviation))
    unit = budget(1.0).mu * share**0.5 / ROUNDING_MARGIN
    return [(values / (deviation * unit), deviation) for values, deviation in found]


@pytest.mark.slow
@settings(max_examples=40)
@given(st.lists(LINES, min_size=1, max_size=12), LINES, LABELS, st.data())
def test_replacing_a_line_or_its_label_stays_within_every_sensitivity(lines, line, wanted, data):
    place = data.draw(st.integers(0, len(lines) - 1))
    other = lines.copy()
    other[place] = (*lines[place][:2], line[2]) if data.draw(st.booleans()) else line
    normal = np.array(data.draw(st.tuples(st.integers(-1, 1), st.integers(-1, 1))), float)
    k, seen = data.draw(st.floats(1, len(lines))), []
    for table in (lines, other):
        with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
            patch.setenv("NASHPLANE_HOME", folder)
            holder = serve(Path(folder), table, wanted)
            seen.append((handshake(holder), replies(holder, normal, k)))
    assert seen[0][0] == seen[1][0]
    for (first, deviation), (second, same) in zip(seen[0][1], seen[1][1], strict=True):
        assert np.linalg.norm(first - second) <= 1 + 1e-6
        assert deviation == same


def test_the_handshake_counts_the_table_and_the_statistics_only_the_class(tmp_path):
    holder = serve(tmp_path, [[1, 0, "yes"], [0, 5, "no"], [3, 0, "YES"], [0, -5, "no"]])
    own = holder.answer(Request(Describe()))
    assert (own.rows, own.weight) == (4, None)
    assert holder.answer(release("count", 0.1)).values == [2]
    for k, mean in [(1, 0.1), (2, 0.2), (4, 0.1)]:
        asked = release("extreme", 0.1, radius=10.0, normal=np.ones(2), k=k)
        assert holder.answer(asked).values == pytest.approx([mean, 0])


def test_an_empty_class_is_served_like_any_other(tmp_path):
    holder = serve(tmp_path, [[1, 2, "no"], [3, 4, "no"]])
    assert not any(values.any() for values, _ in replies(holder, np.ones(2), 2.0))


def test_the_classes_of_one_table_share_a_ledger_but_no_answer(tmp_path):
    lines = [[1, 2, "yes"], [3, 4, "no"], [5, 6, "no"]]
    holders = [serve(tmp_path, lines, wanted) for wanted in ("yes", "no")]
    assert [each.answer(release("count", 0.5, id="same")).values for each in holders] == [[1], [2]]
    assert holders[0].ledger.remaining() == 0


def serve_site(folder, lines, declared="yes|no|maybe|1.5|1", **options):
    columns = [["a", -9, 9, ""], ["Y", "", "", declared], ["b", -9, 9, ""]]
    bounds = write_csv(folder / "bounds.csv", "column,low,high,categories", columns)
    table = write_csv(folder / "table.csv", "a,b,y", lines)
    return open_private_holder(table, bounds, 1.0, options=TableOptions(label="y", **options))


def joint(name, share, first="yes", second="no", **fields):
    return replace(release(name, share, against=second, **fields), label=first)


def histograms(share, normal, labels=("yes", "no", "maybe")):
    asked = Histogram(normal, 0.0, np.arange(-2.0, 3), share)
    return Request(Batch(tuple(Request(asked, label=each) for each in labels)))


@pytest.mark.slow
@settings(max_examples=25)
@given(st.lists(LINES, min_size=1, max_size=12), LINES, st.booleans(), st.data())
def test_one_line_of_a_site_with_several_classes_stays_within_every_charge(
    lines, line, apart, data
):
    place = data.draw(st.integers(0, len(lines) - 1))
    other = lines.copy()
    other[place] = (*lines[place][:2], line[2]) if data.draw(st.booleans()) else line
    normal = np.array(data.draw(st.tuples(st.integers(-1, 1), st.integers(-1, 1))), float)
    share, handshakes, seen = 0.1, [], []
    for table in (lines, other):
        with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
            patch.setenv("NASHPLANE_HOME", folder)
            site = serve_site(Path(folder), table)
            handshakes.append(handshake(site))
            names = ["count", *statistics.SUMS]
            answers = [
                site.answer(joint(name, share, normal=normal, apart=apart)) for name in names
            ]
            counts = [each.answer for each in site.answer(histograms(share, normal)).replies]
            found = [each.values / each.deviation for each in answers]
            seen.append([*found, np.hstack([each.counts / each.deviation for each in counts])])
            assert site.ledger.remaining() == pytest.approx(1 - share * len(seen[-1]))
    assert handshakes[0] == handshakes[1]
    for first, second in zip(*seen, strict=True):
        assert np.linalg.norm(first - second) <= budget(1.0).mu * share**0.5


def test_a_site_lists_its_declared_labels_and_no_size_of_a_class(tmp_path):
    site = serve_site(tmp_path, [[1, 0, "yes"], [0, 5, "no"], [3, 0, "YES"]], "no|maybe|yes")
    own = site.answer(Request(Describe()))
    assert (own.columns, own.weight) == (("a", "b"), None)
    held = [(each.label, each.description.rows, each.description.weight) for each in own.classes]
    assert held == [("no", 3, None), ("maybe", 3, None), ("yes", 3, None)]
    assert site.answer(joint("count", 0.1, apart=True)).values.tolist() == [2, 1]
    assert site.answer(joint("sum", 0.1, radius=10.0)).values == pytest.approx([0.4, 0.5])
    assert site.answer(replace(release("count", 0.1), label="maybe")).values == [0]


@pytest.mark.ray
def test_a_site_over_shards_counts_each_class_in_every_file(tmp_path):
    columns = [["a", -9, 9, ""], ["y", "", "", "yes|no"]]
    bounds = write_csv(tmp_path / "bounds.csv", "column,low,high,categories", columns)
    parts = [[1, "no"], [2, "no"]], [[3, "yes"], [4, "no"]]
    files = [write_csv(tmp_path / f"{at}.csv", "a,y", lines) for at, lines in enumerate(parts)]
    with ExitStack() as stack:
        site = open_private_holder(
            files,
            bounds,
            1.0,
            ledger=tmp_path / "ledger",
            options=TableOptions(label="y"),
            store=lambda *given, **named: stack.enter_context(ShardedRows(*given, **named)),
        )
        assert site.answer(joint("count", 0.1, size=1, apart=True)).values.tolist() == [1, 3]


@pytest.mark.parametrize("label", ["label", "2"])
def test_a_formats_own_labels_are_coded_by_the_declaration_and_not_by_the_rows(tmp_path, label):
    bounds = write_csv(tmp_path / "bounds.csv", "column,low,high", [["1", -9, 9]])
    np.savez(tmp_path / "table.npz", X=np.eye(2), y=[7, 7])
    options = TableOptions(label=label, categories={label: ("3", "7")})
    site = open_private_holder(tmp_path / "table.npz", bounds, 1.0, options=options)
    assert site.answer(joint("count", 0.1, "3", "7", size=1, apart=True)).values.tolist() == [0, 2]


def test_the_labels_must_be_declared_in_the_bounds_or_by_the_flag(tmp_path):
    lines = [[1, 0, "yes"], [0, 5, "no"]]
    with pytest.raises(InputError, match="does not disclose which labels occur"):
        serve_site(tmp_path, lines, "")
    with pytest.raises(InputError, match="not among its categories"):
        serve_site(tmp_path, lines, "yes|maybe")
    own = serve_site(tmp_path, lines, "", categories={"y": ("no", "yes")}).answer(
        Request(Describe())
    )
    assert [each.label for each in own.classes] == ["no", "yes"]


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        (release("sum"), "no class with the label ''"),
        (joint("sum", 0.1, second="other"), "no class with the label 'other'"),
        (joint("sum", 0.1, second="yes"), "different classes"),
        (joint("extreme", 0.1, normal=np.ones(2)), "is a sum"),
        (histograms(0.1, np.ones(2), ["yes", "yes"]), "each class at most once"),
    ],
)
def test_a_question_that_would_count_a_row_twice_or_names_no_class_is_free(tmp_path, asked, cause):
    site = serve_site(tmp_path, [[1, 0, "yes"], [0, 5, "no"]])
    with pytest.raises(InputError, match=cause):
        site.answer(asked)
    assert site.ledger.remaining() == 1


def test_an_exact_holder_counts_without_noise():
    answer = ExactHolder(Hull(np.eye(2), weights=[1, 2])).answer(release("count"))
    assert (answer.values, answer.deviation) == ([3], 0)
