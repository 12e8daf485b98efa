"""A study's schema as a small table, which people edit in a spreadsheet.

A bounds file is a schema with only the headings column, low, high and categories.
"""

import csv
import io
import logging
import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from typing import cast, get_args

from nashplane.columns.names import listed
from nashplane.columns.study import VERSION, Column, DateOrder, Role, StudySchema
from nashplane.errors import InputError
from nashplane.tables.categories import value_key
from nashplane.tables.cells import is_number, parse_number
from nashplane.tables.dates import PATTERNS, parse_date
from nashplane.tables.formats import FilePath, blaming, read_cells

log = logging.getLogger(__name__)

Row = Mapping[str, str]
HEADINGS = ("column", "role", "low", "high", "categories", "spellings", "missing", "date")
MARKS = ("version", "draft")
#: Headings for people, which are not read.
REMARKS = ("note", "notes", "description", "comment", "unit", "units", "")
DRAFT_MARK = "made from rows"
BAR = re.compile(r"(?<!\\)\|")
# A spreadsheet would run such a cell as a formula, unless an apostrophe stands before it.
FORMULA = re.compile(r"'*[=+\-@\t\r]")
SPOILT = re.compile(r"#NAME\?$|#ERROR!$|Err:\d+$")


def read_schema(path: FilePath) -> StudySchema:
    """The schema in a file of any format that a table can have."""
    typed = read_cells(path, numeric=("low", "high", "missing", "version"))
    rows = [{key: _unguarded(cell) for key, cell in row.items()} for row in typed]
    with blaming(path):
        _check_version(row.get("version", "") for row in rows)
        if not rows or not all(row.get("column") for row in rows):
            raise InputError("each row needs a name, under the header column,low,high")
        _check_headings(path, list(rows[0]))
        named: dict[str, list[Row]] = {}
        for row in rows:
            named.setdefault(row["column"], []).append(row)
        columns = tuple(_column(name, own) for name, own in named.items())
        return StudySchema(columns, any(row.get("draft") for row in rows))


def _check_version(cells: Iterable[str]) -> None:
    if other := [cell for cell in cells if cell and parse_number(cell) != VERSION]:
        raise InputError(
            f"it has the version {listed(other[:1])}, but this release reads version {VERSION}: "
            "correct it, or upgrade Nashplane"
        )


def _check_headings(path: FilePath, headings: Sequence[str]) -> None:
    known = HEADINGS + MARKS
    unknown = [each for each in headings if each not in known + REMARKS]
    for heading in unknown:
        lacking = [each for each in known if each not in headings]
        close = [each for each in lacking if each in heading.split()]
        if close := close or get_close_matches(heading, lacking, 1, 0.7):
            raise InputError(f"a schema has no heading {listed([heading])}: write {close[0]!r}")
    if unknown:
        log.warning(
            "note: %s: nothing under %s is read; the headings are %s",
            path,
            listed(unknown),
            ", ".join(HEADINGS),
        )


def _column(name: str, rows: Sequence[Row]) -> Column:
    """A column has one row, or one for each category that has other spellings."""
    if len(rows) > 1 and not all(row.get("categories") for row in rows):
        raise InputError(f"it names column {name!r} twice, which only its categories may do")

    if spoilt := [row[key] for row in rows for key in HEADINGS if SPOILT.match(row.get(key, ""))]:
        raise InputError(
            f"column {name!r} has {listed(spoilt[:1])}, where a spreadsheet took text for a "
            "formula: type it again, with an apostrophe in front"
        )

    def single(heading: str) -> str:
        cells = {row.get(heading, "").lower() for row in rows} - {""}
        if len(cells) > 1:
            raise InputError(f"column {name!r} has more than one {heading}")
        return "".join(cells)

    categories: list[str] = []
    spellings: list[tuple[str, str]] = []
    for row in rows:
        own, others = _items(row.get("categories", "")), _items(row.get("spellings", ""))
        if others and len(own) != 1:
            raise InputError(
                f"column {name!r} has spellings, so give each of its categories a row of its own"
            )
        categories += own
        spellings += [(other, own[0]) for other in others]
    missing = dict.fromkeys(code for row in rows for code in _items(row.get("missing", "")))
    date = _date_order(name, single("date"))
    column = Column(
        name,
        _role(name, single("role")),
        *_range(name, single("low"), single("high"), date),
        tuple(categories),
        tuple(dict.fromkeys(spellings)),
        tuple(missing),
        date,
    )
    _check_meanings(column)
    return column


def _items(cell: str) -> list[str]:
    return [item.strip().replace("\\|", "|") for item in BAR.split(cell) if item.strip()]


def _role(name: str, cell: str) -> Role:
    role = {"": "feature", "id": "identifier", "ignore": "ignored"}.get(cell, cell)
    if role not in get_args(Role):
        raise InputError(
            f"column {name!r} has the role {listed([cell])}: write one of {listed(get_args(Role))}"
        )
    return cast(Role, role)


def _date_order(name: str, cell: str) -> DateOrder:
    order = "".join(dict.fromkeys(re.sub(r"[-/.,% ]", "", cell)))
    if cell and order not in PATTERNS:
        raise InputError(
            f"column {name!r} has the date {listed([cell])}: write one of "
            f"{listed([*PATTERNS.values()])}"
        )
    return cast(DateOrder, order)


def _range(name: str, low: str, high: str, date: DateOrder) -> tuple[float | None, float | None]:
    def number(cell: str) -> float | None:
        value = float(cell) if re.fullmatch(r"[-+]?[\d.]+(e[-+]?\d+)?", cell) else math.nan
        if date and not 1000 <= value <= 9999:
            # A spreadsheet rewrites a date in its user's own order, which cannot be known here.
            value = parse_date(cell, "ymd")
        if not math.isfinite(value):
            raise ValueError
        return value

    try:
        return number(low) if low else None, number(high) if high else None
    except ValueError:
        wanted = "years, such as 1990," if date else "numbers"
        raise InputError(
            f"column {name!r} needs {wanted} under low and high, or categories such as a|b, "
            f"but has {low!r} and {high!r}"
        ) from None


def _check_meanings(column: Column) -> None:
    """No text may mean two things, and no list may pass for one code."""
    meanings = {(value_key(text), name) for text, name in column.spellings}
    meanings |= {(value_key(code), "") for code in column.missing}
    keys = {key for key, _ in meanings}
    meanings |= {(value_key(name), name) for name in column.categories if value_key(name) in keys}
    for key, count in Counter(key for key, _ in meanings).items():
        if count > 1:
            texts = (*(text for text, _ in column.spellings), *column.missing)
            text = next(each for each in texts if value_key(each) == key)
            raise InputError(f"in column {column.name!r}, {listed([text])} has two meanings")
    for code in column.missing:
        parts = re.split(r"[,;/\s]+", code)
        is_list = len(parts) > 1 and any(map(is_number, parts))
        if is_list and not (column.date and re.fullmatch(r"\d+/\d+/\d+", code)):
            raise InputError(
                f"column {column.name!r} has the missing-value code {listed([code])}: put | "
                "between codes, and write numbers with a decimal point"
            )
    if column.role == "label" and (column.date or (column.low, column.high) != (None, None)):
        raise InputError(f"the label {column.name!r} takes categories, and no range or date")


def schema_text(study: StudySchema, notes: Mapping[str, str]) -> str:
    """The file of a schema that has no spellings, with a note for some of its columns."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow([*HEADINGS, *MARKS, "note"])
    for each in study.columns:
        cells = (
            each.name,
            each.role,
            *("" if end is None else repr(end) for end in (each.low, each.high)),
            _joined(each.categories),
            "",
            _joined(each.missing),
            PATTERNS.get(each.date, ""),
            str(VERSION),
            DRAFT_MARK * study.is_draft,
            notes.get(each.name, ""),
        )
        writer.writerow(map(_guarded, cells))
    return text.getvalue()


def _joined(items: Iterable[str]) -> str:
    # The space keeps an item's last backslash from hiding the bar after it.
    return "|".join(item.replace("|", "\\|") + " " * item.endswith("\\") for item in items)


def _guarded(cell: str) -> str:
    return f"'{cell}" if FORMULA.match(cell) and math.isnan(parse_number(cell)) else cell


def _unguarded(cell: str) -> str:
    return cell.removeprefix("'") if FORMULA.match(cell) else cell
