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
    {"", "na", "n/a", "<na>", "nan", "-nan", "null", "none", "?", "-", "--", "."}
    | {"#n/a", "#div/0!", "#name?", "#null!", "#num!", "#ref!", "#value!"}
)
# Among text these are answers: no drug, a negative test.
MISSING_TEXT = MISSING - {"none", "-"}
ASK_DECIMAL = (
    "numbers written like 1,234 or 1.234 could have decimals or thousands: name the decimal mark "
    "with --decimal . or --decimal , (a schema takes no flag: write it with no mark for thousands)"
)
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
    `grouped` in thousands, or in all for None. Every other number has one possible value. The
    `pointed` columns have shown only numbers like 1.234. Points between thousands come with another
    delimiter than the comma, and leave the smaller numbers without one.
    """

    decimal: str = "."
    grouped: frozenset[int] | None = None
    pointed: tuple[int, ...] = ()

    def parse(self, cell: Cell, index: int) -> float:
        """The number in a cell of this column, or NaN."""
        if isinstance(cell, str) and OTHER_MARK[self.decimal] in cell:
            is_grouped = self.grouped is None or index in self.grouped
            if not is_grouped and len(_fitting_marks(cell)) > 1:
                return math.nan
        return parse_number(cell, self.decimal)


POINT = Notation()


def _fitting_marks(text: str) -> list[str]:
    return [mark for mark, pattern in NUMBER.items() if pattern.fullmatch(text.strip())]


def any_number(cell: Cell) -> float:
    """The number in a cell whose notation is not known yet, where a comma marks decimals."""
    return parse_number(cell, "," if "," in cell_text(cell) else ".")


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


def holds_text(column: Iterable[Cell]) -> bool | None:
    """Whether none of these cells of a column is a number, or None if they are all missing."""
    found = None
    for cell in column:
        if is_number(cell):
            return False
        found = found or cell_text(cell).lower() not in MISSING_TEXT or None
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
    if is_missing(text):
        return "has an empty cell or a missing value, such as NA: fill it in or remove the row"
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


def find_notation(
    rows: Sequence[Sequence[Cell]], numeric: Sequence[int], delimiter: str, layout: Layout
) -> Notation | None:
    """The notation that the user named or the `numeric` columns show, or None if they show none.

    No column of a private table is taken to be grouped, so there the rows decide only whether a
    cell is refused, and never what it is worth.
    """
    if layout.decimal:
        return Notation(layout.decimal)
    votes, width = Counter[str](), max(numeric, default=0) + 1
    # Each number with a mark: its column, its text, and the decimal marks that it could have.
    found: list[tuple[int, str, list[str]]] = []
    for row in (row for row in rows if len(row) >= width):
        own = [
            (at, text, _fitting_marks(text))
            for at in numeric[:JUDGED_COLUMNS]
            if isinstance(text := row[at], str) and ("." in text or "," in text)
        ]
        if not own:
            continue
        found += own
        # Each row votes as it would be read alone, so that one odd row cannot rescale the others.
        sure = {fits[0] for _, _, fits in own if len(fits) == 1}
        votes.update(sure or {"." if "." in text else "," for _, text, fits in own if fits})
        if sure and votes.total() >= max(VOTING_ROWS, VOTING_CELLS / len(numeric)):
            break
    if not votes:
        return None
    mark = "," if votes[","] > votes["."] else "."
    fractions = {at for at, text, fits in found if mark in text and fits}
    if sure_texts := [text for _, text, fits in found if fits == [mark]]:
        has_thousands = any(OTHER_MARK[mark] in text for text in sure_texts)
        grouped = set(numeric) - (set() if has_thousands else fractions)
        return Notation(mark, frozenset(() if layout.private else grouped))
    if mark == ",":
        raise InputError(ASK_DECIMAL)
    return Notation(mark, frozenset(), tuple(fractions if delimiter != "," else ()))
