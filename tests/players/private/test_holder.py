"""What a private holder refuses, and what it declares."""

from dataclasses import replace

import numpy as np
import pytest
from support.privacy import private_holder, release, write_csv

from nashplane import InputError, Lp
from nashplane.accounting import Budget
from nashplane.errors import RefusedError
from nashplane.players.private.bounds import declared_bounds, read_study
from nashplane.players.private.opening import open_private_holder
from nashplane.protocol import Request
from nashplane.protocol.codec import encode_answer
from nashplane.protocol.game import Category, Describe, Extreme, Project
from nashplane.protocol.private import View
from nashplane.protocol.scores import Histogram, Loss
from nashplane.rows.memory import Rows
from nashplane.tables.options import Layout, TableOptions

ROWS, ONES, EDGES = [[1, 2], [3, 4], [5, 6]], np.ones(2), np.array([5.0, 9.0])
BOUNDS = "column,low,high,categories\nage,0,100,\njob,,,cook|pilot\ndose,0,10,\n"


@pytest.mark.parametrize(
    "question",
    [
        Extreme(np.ones((1, 2))),
        Project(ONES, Lp(2).spec()),
        Loss(ONES, 0.0, "ramp", 0.05),
        Histogram(ONES, 0.0, EDGES, 0.1, sums=True),
        release("median").question,
    ],
)
def test_exact_and_unknown_questions_are_refused_at_no_cost(question):
    holder = private_holder(ROWS)
    with pytest.raises(RefusedError):
        holder.answer(Request(question))
    assert holder.ledger.remaining() == 1


@pytest.mark.parametrize(
    "fields",
    [
        *({"share": share} for share in (0.0, -0.5, 1e-12, 1.5, np.nan, np.inf)),
        *({"radius": radius} for radius in (0.0, -1.0, 1e-200, np.nan, np.inf)),
        *({"k": k} for k in (0.0, 0.5, 3.5, np.nan)),
        {"normal": None},
        {"normal": np.array([np.nan, 0])},
        {"normal": np.ones(3)},
        {"shift": np.array([np.inf, 0])},
        {"view": View(ONES, ONES, np.ones((2, 3)))},
        {"view": View(np.ones((3, 2)), ONES)},
        {"offset": np.nan},
        {"sigma": 0.0},
        {"span": 1.0},
    ],
    ids=str,
)
def test_an_unsound_request_is_refused_in_words_that_do_not_depend_on_the_rows(fields):
    messages = set()
    for rows in (ROWS, np.zeros((3, 2))):
        holder = private_holder(rows)
        with pytest.raises(InputError) as refusal:
            holder.answer(release("extreme", **{"normal": ONES, **fields}))
        messages.add(str(refusal.value))
        assert holder.ledger.remaining() == 1
    assert len(messages) == 1


@pytest.mark.parametrize("epsilon", [np.nan, 0, -1, np.inf, "1", None])
def test_an_impossible_epsilon_is_refused(epsilon):
    with pytest.raises(InputError, match="epsilon must be"):
        Budget(epsilon)


@pytest.mark.parametrize("delta", [np.nan, 0, -1e-6, 1])
def test_an_impossible_delta_is_refused(delta):
    with pytest.raises(InputError, match="delta must be"):
        Budget(1, delta)


def test_the_handshake_is_the_same_for_any_rows_of_the_same_number():
    sent = {
        encode_answer(replace(private_holder(rows).answer(Request(Describe(2, True))), instance=""))
        for rows in (ROWS, np.zeros((3, 2)), np.full((3, 2), 1e9))
    }
    assert len(sent) == 1


def test_a_histogram_is_noisy_and_takes_what_is_left_unless_told_otherwise():
    holder = private_holder(np.repeat(ROWS, [100, 200, 300], axis=0), 4.0)
    holder.answer(release(share=0.5))
    answer = holder.answer(Request(Histogram(ONES, 0.0, EDGES)))
    assert answer.counts == pytest.approx([100, 200, 300], abs=6 * answer.deviation)
    assert (answer.counts % 1).all()
    assert (answer.sums, holder.ledger.remaining()) == (None, 0)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [(Rows(np.eye(2), [1, 2]), "weights"), (Rows(np.array([[np.inf, 0]])), "finite")],
)
def test_rows_that_would_break_the_sensitivity_are_refused_before_serving(rows, cause):
    with pytest.raises(InputError, match=cause):
        private_holder(rows)


@pytest.fixture
def bounds(tmp_path):
    (tmp_path / "bounds.csv").write_text(BOUNDS)
    return tmp_path / "bounds.csv"


def test_private_play_without_bounds_is_refused(tmp_path):
    with pytest.raises(InputError, match="needs bounds"):
        open_private_holder(write_csv(tmp_path / "a.csv", "x,y", ROWS), None, 1.0)
    assert [path.name for path in tmp_path.iterdir()] == ["a.csv"]


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ("age,job,dose", [[61, "cook", 2], [300, "cook", 3]]),
        ("Dose,name,AGE,job", [[2, "Quill", 61, "cook"], [3, "Marsh", 300, "cook"]]),
        ("", [[61, "cook", 2], [300, "cook", 3]]),
    ],
)
def test_names_and_categories_come_from_the_bounds_file_alone(tmp_path, bounds, header, rows):
    table, options = (
        write_csv(tmp_path / "a.csv", header, rows),
        TableOptions(Layout(header=None if header else False)),
    )
    holder = open_private_holder(table, bounds, 1e6, options=options)
    description = holder.answer(Request(Describe()))
    assert description.columns == ("age", "job=cook", "job=pilot", "dose")
    assert description.categories == (Category("job", ("cook", "pilot")),)
    assert description.rows == 2
    asked = replace(
        release("sum", size=5, view=View(np.zeros(5), np.array([1, 10, 10, 0.1, 10])), radius=20.0),
        columns=("dose", "job=nurse", "job=cook", "Age", "job=pilot"),
    )
    assert 20 * holder.answer(asked).values == pytest.approx([5, 0, 20, 16.1, 0], abs=0.4)
    with pytest.raises(InputError, match="no column 'name'"):
        holder.answer(Request(Describe(), columns=("name",)))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (TableOptions(weights="dose"), "weights"),
        (TableOptions(radius=0.1), "uncertain"),
        (TableOptions(ignore=("dose",)), "--ignore"),
    ],
)
def test_options_that_cannot_be_private_are_refused_by_name(tmp_path, bounds, options, cause):
    table = write_csv(tmp_path / "a.csv", "age,job,dose", [[61, "cook", 2]])
    with pytest.raises(InputError, match=cause):
        open_private_holder(table, bounds, 1.0, options=options)


def test_an_undeclared_category_stops_the_holder_before_it_serves(tmp_path, bounds):
    table = write_csv(tmp_path / "a.csv", "age,job,dose", [[61, "cook", 2], [50, "juggler", 1]])
    with pytest.raises(InputError, match="job") as refusal:
        open_private_holder(table, bounds, 1.0)
    assert "juggler" not in str(refusal.value)


def read_bounds(path):
    study = read_study(path, TableOptions())
    return declared_bounds(study, study.names)


def test_a_bounds_file_may_be_saved_as_spreadsheets_save_it(tmp_path):
    path = tmp_path / "bounds.csv"
    path.write_bytes("Column;Low;High\r\ndose ; -0,5 ; 2,25\r\nage;0;1e2\r\n".encode("utf-8-sig"))
    read = read_bounds(path)
    assert read.columns == ("dose", "age")
    assert (list(read.low), list(read.high)) == ([-0.5, 0], [2.25, 100])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("column,low,high\nage,9,1\n", "'age' must have low <= high"),
        ("column,low,high\nage,0,\n", "'age' needs numbers"),
        ("column,low,high\nage,0,old\n", "'age' needs numbers"),
        ("column,low,high\nage,0,inf\n", "'age' needs numbers"),
        ("column,low,high\nage,0,1\nage,0,2\n", "twice"),
        ("column,low,high,categories\nage,0,1,a|b\n", "not both"),
        ("age,0,1\ndose,0,2\n", "column,low,high"),
        ("column,low,high\n", "bounds.csv"),
        ("column,low,high\n" + "".join(f"c{n},0,1\n" for n in range(10_001)), "at most 10,000"),
    ],
    ids=lambda text: text[:40],
)
def test_a_faulty_bounds_file_is_refused_with_the_cause(tmp_path, text, cause):
    (tmp_path / "bounds.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_bounds(tmp_path / "bounds.csv")
