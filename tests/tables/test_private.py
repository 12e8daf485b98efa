"""One line of a private table never changes how another is read."""

import itertools
from dataclasses import replace

import numpy as np
import openpyxl
import pandas as pd
import pytest
from support.privacy import budget, release
from support.tables import read, refusal, write

from nashplane.errors import InputError
from nashplane.players.private import statistics
from nashplane.players.private.holder import ROUNDING_MARGIN
from nashplane.players.private.opening import open_private_holder
from nashplane.protocol import Request
from nashplane.protocol.codec import encode_answer
from nashplane.protocol.game import Describe
from nashplane.protocol.scores import Histogram
from nashplane.tables.options import Layout, TableOptions

NUMBERS = ["1.234", "1,234", "1,5", "0.5", "7", "1.234,5", "1,234.5", "1 234", '"2,5"', "-0", "1e3"]
WORDS = ["yes", "Yes", "no", "1.0", "NA", "", '"yes', 'no"', "a;b", "a,b", "a\tb", "# c", "x", "y"]
WHOLE_LINES = ["", " ", ",,", ";;", "Title", "# note", "sep=;", '"', "1 1:2", "1 0:2 3:1", "PAR1"]
WHOLE_LINES += ["x,y,c", "x;y;c", "\ufeff1,2,yes", "1,5;2;yes", "1;2,5,yes", "Total,9,9"]

# The header, the usual row, how two numbers and a word make a line, and the flags.
LABELLED = {"label": "c", "only_class": "yes"}
NUMBERED = {"label": "3", "only_class": "yes", "layout": Layout(header=False)}
DIALECTS = {
    "commas": ("x,y,c", "1.{:03},2,yes", "{},{},{}", LABELLED),
    "three decimals": ("x;y;c", "1.{:03};1.876;yes", "{};{};{}", {}),
    "decimal commas": ("x;y;c", "1,{:03};0,5;yes", "{};{};{}", LABELLED),
    "whole numbers": ("x\ty\tc", "{}\t2\tyes", "{}\t{}\t{}", {}),
    "quotes": ('"x","y","c"', '"1.{:03}",2,"yes"', "{},{},{}", {}),
    "thousands": ("x;y;c", "1.{:03};2;yes", "{};{};{}", {"layout": Layout(decimal=",")}),
    "no header": (None, "1.{:03},2,yes", "{},{},{}", NUMBERED),
    "no header, either delimiter": (None, "1,{:02};2;yes,a,b", "{};{};{}", NUMBERED),
    "no header, spaces": (None, "1.{:03} 2 yes", "{} {} {}", NUMBERED),
    "libsvm": (None, "1 1:1.{:03} 2:2", "1 1:{} 2:{}", {"layout": Layout(format="libsvm")}),
}


@pytest.fixture
def observe(monkeypatch, tmp_path):
    """A table's handshake, and its statistics without noise, in units of their sensitivity."""
    monkeypatch.setattr("nashplane.players.private.holder.add_gaussian_noise", lambda v, _: v)
    write("bounds.csv", "column,low,high\nx,-3000,3000\ny,-3000,3000\n")
    counter, share, normal = itertools.count(), 0.05, np.array([1.0, -0.5])
    unit = budget(1.0).mu * share**0.5 / ROUNDING_MARGIN

    def observe(lines, options):
        folder = tmp_path / str(next(counter))
        folder.mkdir()
        monkeypatch.setenv("NASHPLANE_HOME", str(folder))
        table = write(folder / "t.csv", "\n".join(lines) + "\n")
        holder = open_private_holder(table, "bounds.csv", 1.0, options=options)
        own = holder.answer(Request(Describe(fingerprint=True)))
        own = replace(own, instance="", policy=replace(own.policy, ledger=""))
        names = ["count", "extreme", *statistics.SUMS]
        asked = [release(name, share, radius=1000.0, normal=normal, k=5.0) for name in names]
        found = [each.values / each.deviation for each in map(holder.answer, asked)]
        scores = holder.answer(Request(Histogram(normal, 0.0, np.geomspace(0.1, 1e3, 5), share)))
        return encode_answer(own), [
            each / unit for each in (*found, scores.counts / scores.deviation)
        ]

    return observe


@pytest.mark.slow
@pytest.mark.parametrize(
    ("dialect", "count"),
    [*((name, 40) for name in DIALECTS), ("three decimals", 21_000), ("no header", 21_000)],
)
def test_no_line_moves_a_statistic_beyond_its_sensitivity(observe, dialect, count):
    header, usual, pattern, settings = DIALECTS[dialect]
    random, options = np.random.default_rng(count), TableOptions(**settings)
    lines = [header] * bool(header) + [usual.format(n) for n in random.integers(99, size=count)]
    handshake, before = observe(lines, options)
    drawn = [
        random.choice([pattern, pattern, "{},{},{}", "{};{};{}"]).format(
            *random.choice(NUMBERS, 2), random.choice(WORDS)
        )
        for _ in range(25 if count < 100 else 0)
    ]
    others = [usual.format(0), pattern.format("1,5", "1.250", "yes"), "", "x,y,c", '1,2,"yes']
    others += [*drawn, *WHOLE_LINES] if drawn else []
    accepted = 0
    for place, other in itertools.product([0, 1, len(lines) - 9, len(lines) - 1], others):
        try:
            seen, after = observe([*lines[:place], other, *lines[place + 1 :]], options)
        except InputError:
            continue
        accepted += 1
        assert seen == handshake, (place, other)
        for first, second in zip(before, after, strict=True):
            assert np.linalg.norm(first - second) <= 1 + 1e-6, (place, other)
    assert accepted >= 3


def private(path, **settings):
    return read(path, **{"names": ("x", "y"), "private": True, **settings}).matrix().tolist()


@pytest.mark.parametrize(
    "content",
    [
        "x,y\n1.5,2\n1.234,4\n",
        "Y;id;X\r\n2;a,b;1,5\r\n4;c;1,234",
        '\ufeff"x","y"\n"1,5",2\n"1,234",4\n',
        ",x,y,\n0,1.5,2,\n1,1.234,4,\n",
        "x\ty\n1.5\t2\n1.234\t4\n".encode("utf-16"),
        "  x   y\n1.5   2\n1.234 4\n",
    ],
)
def test_ordinary_tables_need_no_flag(content):
    assert private(write("t.csv", content)) == [[1.5, 2], [1.234, 4]]


@pytest.mark.parametrize("text", ["1.5,2\n3,4\n", "1,5;2\n3;4\n"])
def test_bounds_that_number_the_columns_need_no_header(text):
    assert private(write("t.csv", text), names=("1", "2")) == [[1.5, 2], [3, 4]]


@pytest.mark.parametrize(
    ("text", "flag", "given", "settled"),
    [
        ("1234,2\n", "--no-header", {}, {"header": False}),
        ('5" pipes\n\nx,y\n1234,2\n', "--skip-rows", {}, {"skip_rows": 2}),
        ("x;y\n1.234;2,0\n", "--decimal", {}, {"decimal": ","}),
        ("1 1:1234 2:2\n", "--format libsvm", {}, {"format": "libsvm"}),
        ("# made here\n1 1:1234 2:2\n", "--skip-rows", {"format": "libsvm"}, {"skip_rows": 1}),
        (
            "1234,2,a\n1,2,a;b\n",
            "--delimiter",
            {"header": False, "label": "3", "only_class": "a"},
            {"delimiter": ","},
        ),
    ],
)
def test_doubt_names_the_flag(text, flag, given, settled):
    write("t.csv", text)
    assert flag in refusal("t.csv", names=("x", "y"), private=True, **given)
    rows = read("t.csv", names=("x", "y"), private=True, **given, **settled).matrix()
    assert [rows[0, 0], rows[0, 1]] == [1234, 2]


@pytest.mark.parametrize("count", [2, 25_000])
@pytest.mark.parametrize(
    ("lines", "cause"),
    [("\n", "blank rows"), (",,\n", "blank rows"), ('1,2,"a\n3,4,b"\n', "quote")],
)
def test_every_line_is_one_row(count, lines, cause):
    write("t.csv", "x,y,note\n" + "1,2,a\n" * count + lines)
    message = refusal("t.csv", names=("x", "y"), private=True)
    assert cause in message
    assert message.endswith(f"(row {count + 2})")


def test_a_label_is_compared_with_the_class_alone():
    others = "".join(f"0,0,other {n}\n" for n in range(2000))
    write("t.csv", "x,y,c\n1,2,1.0\n3,4,+1\n" + others)
    assert private("t.csv", label="c", only_class="1") == [[1, 2], [3, 4]]


def test_workbooks_and_parquet_follow_the_same_rules():
    frame = pd.DataFrame({"x": ["1.234", "1.876"], "y": ["2,5", "0,5"]})
    frame.to_parquet("t.parquet")
    frame.to_excel("t.xlsx", index=False)
    for path in ("t.parquet", "t.xlsx"):
        assert "--decimal" in refusal(path, names=("x", "y"), private=True)
        assert private(path, decimal=",") == [[1234, 2.5], [1876, 0.5]]
    book = openpyxl.load_workbook("t.xlsx")
    book.active.insert_rows(3)
    book.create_sheet("Notes")
    book.save("t.xlsx")
    assert "--sheet" in refusal("t.xlsx", names=("x", "y"), private=True)
    assert "blank rows" in refusal("t.xlsx", names=("x", "y"), private=True, sheet="Sheet1")
