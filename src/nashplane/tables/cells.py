"""Single cells: which are numbers, how they are written, and why one is not a number."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from nashplane.errors import InputError
from nashplane.tables.options import Layout

#: Text as it was typed, or a number that a workbook stored as one.
Cell = str | float

# So many columns show how a table is written.
JUDGED_COLUMNS = 2000
# So many rows with a mark, and so many cells in those rows, show which is the decimal mark.
VOTING_ROWS, VOTING_CELLS = 10, 1000
MISSING = frozenset(
    {"", "na", "n/a", "<na>", "nan", "null", "none", "?", "-", "--", "."}
    | {"#n/a", "#div/0!", "#name?", "#null!", "#num!", "#ref!", "#value!"}
)
# Among text these are answers: no drug, a negative test.
MISSING_TEXT = MISSING - {"none", "-"}
OTHER_MARK = {".": ",", ",": "."}
WORDS = {"true": 1.0, "false": 0.0, "inf": math.inf, "-inf": -math.inf, "infinity": math.inf}
MINUS = "\u2212"
SPACERS = " '\u2019\u00a0\u202f\u2009"


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{thousands}{SPACERS}]\d{{3}})+)"
    return re.compile(
        rf"[-+{MINUS}]?(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?"
    )


NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
PLAIN = {
    ".": str.maketrans(MINUS, "-", "," + SPACERS),
    ",": str.maketrans(MINUS + ",", "-.", "." + SPACERS),
}
DATE = re.compile(
    r"(\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\w{1,3}\3\d{4}|\d\d?/\d\d?/\d\d|\d\d?:\d\d)"
)
DECORATED = re.compile(r"[-+(]?[$€£¥]?\s?-?\d[\d.,' ]*\s?[$€£¥%)-]?")
DECORATIONS = "numbers with brackets, a currency or percent sign, or a misplaced mark"
WITH_UNIT = re.compile(r"[-+]?\d[\d.,]*\s?([^\W\d_][^\d]{0,7}|°\w?)")


def parse_number(cell: Cell, decimal: str = ".") -> float:
    """The number in a cell, or NaN. Thousands may be grouped; true and false are 1 and 0."""
    if not isinstance(cell, str):
        return cell
    text = cell.strip()
    if NUMBER[decimal].fullmatch(text):
        return float(text.translate(PLAIN[decimal]))
    return WORDS.get(text.lower(), math.nan)


@dataclass(frozen=True)
class Notation:
    """How a table writes its numbers.

    With a decimal comma, 1.234 is either 1234 or a slip. It is read only in the columns that are
    `grouped` in thousands, or in all for None. Every other number has one possible value.
    """

    decimal: str = "."
    grouped: frozenset[int] | None = None

    def parse(self, cell: Cell, index: int) -> float:
        """The number in a cell of this column, or NaN."""
        if isinstance(cell, str) and OTHER_MARK[self.decimal] in cell:
            is_grouped = self.grouped is None or index in self.grouped
            if not is_grouped and len(_fitting_marks(cell.strip())) > 1:
                return math.nan
        return parse_number(cell, self.decimal)


POINT = Notation()


def _fitting_marks(text: str) -> list[str]:
    return [mark for mark, pattern in NUMBER.items() if pattern.fullmatch(text)]


def is_number(cell: Cell) -> bool:
    """Whether a cell is a number under either decimal mark."""
    if not isinstance(cell, str):
        return not math.isnan(cell)
    text = cell.strip()
    return bool(NUMBER["."].fullmatch(text) or NUMBER[","].fullmatch(text)) or text.lower() in WORDS


def cell_text(cell: Cell) -> str:
    """A cell as trimmed text, with the number 3.0 as 3."""
    return cell.strip() if isinstance(cell, str) else repr(cell or abs(cell)).removesuffix(".0")


def is_missing(cell: Cell) -> bool:
    """Whether a cell is empty, or holds one of the usual marks for a missing number."""
    return cell_text(cell).lower() in MISSING


def holds_text(column: Iterable[Cell]) -> bool:
    """Whether these cells of a column are text: none is a number, and not all are missing."""
    found = False
    for cell in column:
        if is_number(cell):
            return False
        found = found or cell_text(cell).lower() not in MISSING_TEXT
    return found


def disguised_numbers(values: Sequence[str]) -> str | None:
    """What the distinct values of a text column really are, if they are no categories."""
    if any(is_number(value) for value in values):
        return "both numbers and text"
    if all(DATE.match(value) for value in values):
        return "dates or times"
    if all(DECORATED.fullmatch(value) for value in values):
        return DECORATIONS
    units = {found[1] if (found := WITH_UNIT.fullmatch(value)) else None for value in values}
    if len(values) > 1 and len(units) == 1 and None not in units:
        return "numbers with their unit"
    return None


def why_not_a_number(text: str) -> str:
    """What is wrong with a cell in a column of numbers, without quoting it."""
    if not text:
        return "has an empty cell: fill it in or remove the row"
    if is_missing(text):
        return "has a missing value, such as NaN or NA: fill it in or remove the row"
    if math.isinf(parse_number(text)):
        return "has an infinite value"
    if is_number(text):
        return (
            "has a number with a doubtful or different decimal mark: correct it, or set --decimal"
        )
    if DECORATED.fullmatch(text):
        return f"has {DECORATIONS}: write plain numbers, such as -1234.5"
    return (
        "has text among its numbers: correct the cell, remove any row that is not data, or name "
        "the column in --ignore or --categories"
    )


def find_notation(rows: Iterable[Sequence[Cell]], delimiter: str, layout: Layout) -> Notation:
    """The notation that the user named, or else the one that these rows show.

    No column of a private table is taken to be grouped, so there the rows decide only whether a
    cell is refused, and never what it is worth.
    """
    if layout.decimal:
        return Notation(layout.decimal)
    votes: Counter[str] = Counter()
    fractions, grouped, doubtful = ({mark: set[int]() for mark in NUMBER} for _ in range(3))
    whole = set()
    for row in rows:
        certain, possible = set(), set()
        for index, cell in enumerate(row[:JUDGED_COLUMNS]):
            text = cell.strip() if isinstance(cell, str) else ""
            if "." not in text and "," not in text:
                if text.isdigit():
                    whole.add(index)
            elif len(fits := _fitting_marks(text)) == 1:
                certain.add(mark := fits[0])
                (grouped if OTHER_MARK[mark] in text else fractions)[mark].add(index)
            elif fits:
                possible.add(mark := "." if "." in text else ",")
                doubtful[mark].add(index)
        # Each row votes as it would be read alone, so that one odd row cannot rescale the others.
        votes.update(certain or possible)
        is_enough = votes.total() >= max(VOTING_ROWS, VOTING_CELLS / max(1, len(row)))
        if is_enough and any(fractions.values()):
            break
    mark = "," if votes[","] > votes["."] else "."
    if fractions[mark] or grouped[mark]:
        plain = set() if grouped[mark] else fractions[mark] | doubtful[mark]
        indices = () if layout.private else set(range(JUDGED_COLUMNS)) - plain
        return Notation(mark, frozenset(indices))
    # Points between thousands come with semicolons, and leave the smaller numbers without one.
    if mark == "," or (delimiter != "," and doubtful["."] & whole):
        raise InputError(
            "numbers written like 1,234 or 1.234 could have decimals or thousands: name the "
            "decimal mark with --decimal . or --decimal ,"
        )
    return Notation(mark, frozenset())
