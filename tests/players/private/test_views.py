"""A private holder's guarantee in every view of its rows, and the budget of held-out rows."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.privacy import private_holder, private_site, release, write_csv

from nashplane import InputError
from nashplane.errors import RefusedError
from nashplane.features.kernel import JointScale, Kernel
from nashplane.players.private import statistics
from nashplane.players.private.bounds import Bounds
from nashplane.players.private.labelled import LabelledRows
from nashplane.players.private.ledger import Ledger
from nashplane.players.private.opening import open_private_holder
from nashplane.players.private.viewing import Selection
from nashplane.protocol import Request
from nashplane.protocol.codec import encode_answer
from nashplane.protocol.features import KERNELS
from nashplane.protocol.game import Describe
from nashplane.protocol.private import TOTALS, View
from nashplane.protocol.scores import Histogram
from nashplane.protocol.view import Clamp, ClassWeight, Fill, Folds, RowView, Split
from nashplane.rows.memory import Rows

NAMES = ["count", "extreme", "histogram", *statistics.SUMS]
SIZE = 3
BOUNDS = Bounds.of(-1e6, 1e6, SIZE)
SEEDS = st.integers(0, 2**32)


def feature_map(kernel):
    ones = np.ones(SIZE)
    return Kernel(kernel, n_features=12).map_at(JointScale(0 * ones, ones, -3 * ones, 3 * ones))


def neighbours(random):
    """Tables with gaps and ties whose first rows differ in their cells, their labels or both."""
    rows = random.normal(size=(random.integers(1, 30), SIZE)).round(random.integers(2))
    rows[0] *= random.choice([1, 1e5])
    other, codes = rows.copy(), np.tile(random.integers(-1, 3, size=len(rows)), (2, 1))
    codes[:, 0] = 0, random.choice([-1, 0, 0, 1, 2])
    gaps = np.tile(random.random(rows.shape) < 0.2, (2, 1, 1))
    other[0], gaps[1, 0] = random.choice([-1, 1, 0.5]) * rows[0], random.random(SIZE) < 0.3
    tables = np.where(gaps, np.nan, [rows, other])
    return [LabelledRows(*each) for each in zip(tables, codes, strict=True)]


def any_view(random):
    kernel, reach = random.choice([None, None, *KERNELS]), random.choice([0.5, 1e9], SIZE)
    return RowView(
        fill=Fill(random.normal(size=SIZE) * random.choice([1, 1e200])),
        clamp=Clamp(-reach, reach) if random.integers(2) else None,
        features=kernel and feature_map(kernel),
    )


def any_statistic(name, view, seed, **fields):
    random, selection = np.random.default_rng(seed), Selection(BOUNDS, view)
    size = selection.dimension
    normal, radius = random.normal(size=size), random.choice([1e-3, 1])
    if name == "histogram":
        return statistics.of_histograms([(Histogram(normal, 0.0, np.arange(-1.0, 2)), selection)])
    asked = release(name, size=size, radius=radius, normal=normal, k=2.5, **fields).question
    return statistics.of_release(asked, selection, 30, range(1, 1 + len(asked.others)))


def distance(statistic, tables):
    first, second = map(statistic.compute, tables)
    return np.linalg.norm(first - second) / statistic.sensitivity


@pytest.mark.parametrize("name", NAMES)
@settings(max_examples=30)
@given(SEEDS)
def test_no_fill_clamp_or_feature_map_lets_a_release_exceed_its_sensitivity(name, seed):
    random = np.random.default_rng(seed)
    assert distance(any_statistic(name, any_view(random), seed), neighbours(random)) <= 1 + 1e-9


@pytest.mark.parametrize("name", TOTALS)
@settings(max_examples=30)
@given(SEEDS, st.booleans())
def test_three_classes_in_one_release_stay_within_its_sensitivity(name, seed, apart):
    random = np.random.default_rng(seed)
    statistic = any_statistic(name, any_view(random), seed, beside=("b", "c"), apart=apart)
    assert distance(statistic, neighbours(random)) <= 1 + 1e-9


@pytest.mark.parametrize("name", NAMES)
@settings(max_examples=30)
@given(SEEDS)
def test_both_sides_of_a_split_together_lose_no_more_than_one(name, seed):
    random = np.random.default_rng(seed)
    view, tables = any_view(random), neighbours(random)
    sides = [replace(view, split=Split(seed, 0, 0.5, held_out)) for held_out in (False, True)]
    losses = [distance(any_statistic(name, each, seed), tables) ** 2 for each in sides]
    assert sum(losses) <= 1 + 1e-9


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_rows_features_do_not_depend_on_where_it_stands(kernel):
    random, selection = (
        np.random.default_rng(0),
        Selection(BOUNDS, RowView(features=feature_map(kernel))),
    )
    rows, order = random.normal(size=(203, SIZE)), random.permutation(203)
    assert selection.seen(rows)[order].tobytes() == selection.seen(rows[order]).tobytes()
    assert selection.seen(rows[:1]).tobytes() == selection.seen(rows)[:1].tobytes()


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        (release("count", beside=("1", "1")), "different classes"),
        (release("count", beside=("0", "1")), "different classes"),
        (release("count", beside=("1",), against="2"), "beside each other only"),
        (release("hinge", normal=np.ones(2), beside=("1", "2")), "beside each other only"),
        (replace(release(), view=RowView(folds=Folds(0, 2, (0,)))), "cannot cover RowView.folds"),
        (replace(release(), view=RowView(resample=0)), "cannot cover RowView.resample"),
        (replace(release(), view=RowView(weights=(ClassWeight("0", 9),))), "RowView.weights"),
        (replace(release(), view=RowView(fill=Fill(np.ones(2), np.ones(2)))), "intervals"),
        (replace(release(), view=RowView(fill=Fill(np.full(2, np.nan)))), "finite"),
        (replace(release(), view=RowView(omit=("age",))), "no column 'age'"),
    ],
)
def test_what_the_guarantee_does_not_cover_is_refused_at_no_cost(asked, cause):
    site = private_site(np.eye(2), np.arange(2), "site", declared=("0", "1", "2"))
    with pytest.raises(InputError, match=cause):
        site.holder.answer(replace(asked, label="0"))
    assert site.ledger.remaining() == 1


@pytest.fixture
def serve(tmp_path, monkeypatch):
    monkeypatch.setattr("nashplane.players.private.holder.add_gaussian_noise", lambda v, _: v)
    declared = [["age", 0, 100, ""], ["ward", "", "", "east|west"]]
    bounds = write_csv(tmp_path / "bounds.csv", "column,low,high,categories", declared)
    return lambda name, lines: open_private_holder(
        write_csv(tmp_path / name, "age,ward", lines), bounds, 1.0
    )


def test_the_handshake_is_the_same_with_gaps_and_without(serve):
    def handshake(holder):
        own = holder.answer(Request(Describe(fingerprint=True)))
        return encode_answer(replace(own, instance="", policy=replace(own.policy, ledger="")))

    whole, holed = [[30, "east"], [40, "west"]], [["", "east"], [50, ""]]
    assert handshake(serve("whole.csv", whole)) == handshake(serve("holed.csv", holed))


def test_a_gap_takes_the_fill_also_in_another_sites_category_and_else_the_ranges_middle(serve):
    holder, columns = (
        serve("a.csv", [["", "east"], [30, ""]]),
        ("ward=north", "ward=west", "ward=east", "age"),
    )
    view = RowView(fill=Fill(np.array([0.5, 0.2, 0.3, 60])))
    asked = replace(release(size=4, radius=1000.0), columns=columns, view=view)
    assert 1000 * holder.answer(asked).values == pytest.approx([0.5, 0.2, 1.3, 90])
    alone = replace(release(size=1, radius=1000.0), view=RowView(omit=("ward",)))
    assert 1000 * holder.answer(alone).values == pytest.approx([80])


def on_side(share, held_out, seed=0, id=""):
    return replace(release(share=share, id=id), view=RowView(split=Split(seed, 0, 0.3, held_out)))


def test_held_out_rows_may_spend_what_the_training_rows_did_and_no_more(tmp_path):
    rows = np.random.default_rng(0).normal(size=(50, 2))
    private_holder(rows, ledger=tmp_path / "ledger").answer(on_side(0.75, False))
    holder = private_holder(rows, ledger=tmp_path / "ledger")
    own = holder.answer(replace(on_side(1, True), question=Describe()))
    assert (own.rows, own.weight, own.policy.remaining) == (50, None, 0.75)
    with pytest.raises(RefusedError, match="does not cover"):
        holder.answer(on_side(0.5, True, seed=1))
    answer = holder.answer(on_side(0.5, True))
    assert answer.deviation == pytest.approx(
        2 / Ledger(None, tmp_path / "ledger").budget.mu / math.sqrt(0.5), rel=0.002
    )
    assert holder.ledger.remaining() == 0.25
    with pytest.raises(RefusedError, match="does not cover"):
        holder.answer(on_side(0.5, True, id="again"))
    holder.answer(on_side(0.25, True, id="the rest"))
    assert holder.ledger.remaining() == 0.25
    holder.answer(on_side(0.25, True, id="from the whole budget"))
    assert holder.ledger.remaining() == 0


def test_a_new_export_parts_the_rows_anew_and_so_has_no_held_out_budget(tmp_path):
    rows = np.random.default_rng(0).normal(size=(50, 2))
    private_holder(rows, ledger=tmp_path / "ledger").answer(on_side(1.0, False))
    with pytest.raises(RefusedError, match="does not cover"):
        private_holder(rows.round(3), ledger=tmp_path / "ledger").answer(on_side(0.1, True))


def test_spending_on_all_rows_gives_held_out_ones_nothing():
    holder = private_holder(np.eye(2))
    holder.answer(release(share=1.0))
    with pytest.raises(RefusedError, match="does not cover"):
        holder.answer(on_side(0.1, True))


def test_leaving_a_column_out_does_not_move_a_row_across_a_split(monkeypatch):
    monkeypatch.setattr("nashplane.players.private.holder.add_gaussian_noise", lambda v, _: v)
    holder, split = (
        private_holder(Rows(np.random.default_rng(0).normal(size=(99, 2)))),
        Split(0, 0, 0.5),
    )
    both = replace(release(radius=99.0), view=RowView(split=split))
    one = replace(
        release(radius=99.0, view=View(np.zeros(1), np.ones(1))), view=RowView(("2",), split)
    )
    assert holder.answer(one).values == pytest.approx(holder.answer(both).values[:1])
