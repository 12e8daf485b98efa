"""The top of a table that people may have typed in: titles, the header, and the first data row.

A row is left out only where that is certain. Wherever one could be data, the user is asked.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from statistics import mode
from typing import NamedTuple

from nashplane.columns.names import name_key, numbered
from nashplane.tables.blocks import error_at
from nashplane.tables.cells import Cell, any_number, cell_text, is_missing, is_number
from nashplane.tables.options import Layout

Row = Sequence[Cell]
JUDGED_ROWS, JUDGED_COLUMNS = 40, 2000
ASK_HEADER = "the first row could be names or data: say which with --header or --no-header"


class Heading(NamedTuple):
    """The header's names, if there is one, and the number of the row where the data start."""

    names: list[str] | None
    start: int
    width: int


def extent(row: Row) -> int:
    """A row's length without the empty cells at its end."""
    length = len(row)
    while length and not cell_text(row[length - 1]):
        length -= 1
    return length


def usual_length(rows: Sequence[Row]) -> int:
    """The most frequent number of cells; of several, the one that comes last."""
    return mode(map(len, reversed(rows)))


def find_heading(head: Mapping[int, Row], layout: Layout, expected: Sequence[str]) -> Heading:
    """Judge the first rows that are not blank, given by their numbers."""
    top, first = _below_titles(head) if layout.skip_rows is None else (min(head), min(head))
    row, below = head[first], [each for number, each in head.items() if number > first]
    is_header = layout.header
    if is_header is None:
        is_header = _is_header(row, below, () if layout.names else expected)
    if is_header is None:
        raise error_at(ASK_HEADER, first)
    if not is_header:
        # What looked like titles may be rows with gaps.
        if top < first and _is_text(head[top]) and layout.header is None:
            raise error_at(
                "the text at the top does not name every column: complete the header, or give "
                "--skip-rows for a title, --no-header for data, or --delimiter for decimal commas",
                top,
            )
        length = usual_length([row, *below])
        # Where `names` are one short, the rows may end in a delimiter.
        return Heading(None, top, length - (len(layout.names) == length - 1 >= extent(row)))
    names = header_names(row, below)
    return Heading(names, first + 1, max(len(names), min(len(row), extent([*below, ()][0]))))


def _is_text(row: Row) -> bool:
    return not any(map(is_number, row[:JUDGED_COLUMNS]))


def _below_titles(head: Mapping[int, Row]) -> tuple[int, int]:
    """The first row below any comments, and the row below any titles that may be the header."""
    top, last, fullest = min(head), head[max(head)], 0
    width = min(JUDGED_COLUMNS, max(map(extent, list(head.values())[len(head) // 2 :])))
    for number, after in pairwise(head):
        row, start, is_apart = head[number], cell_text(head[number][0]), after > number + 1
        filled = sum(map(bool, map(cell_text, row[:JUDGED_COLUMNS])))
        is_comment = start.startswith(("#", "sep=")) and not is_missing(start) and _is_text(row[1:])
        # A header may lack the name of an index column. A title may be as full as a narrow table.
        is_short = filled < width - (not start or (len(row) == width - 1 > 1 and not is_comment))
        is_over_words = (is_comment or is_apart) and _is_text(head[after]) and not _is_text(last)
        if not (is_short or is_over_words):
            return top, number if _is_text(row) or fullest < 2 else top
        if top == number and (is_comment or (is_apart and filled == 1 and _is_text(row))):
            top = after
        fullest = max(fullest, filled)
    return top, top


def _is_header(row: Row, below: Sequence[Row], expected: Sequence[str]) -> bool | None:
    """Whether a row is a header, or None if it could be either."""
    keys, cells = set(map(name_key, expected)), {name_key(cell_text(cell)) for cell in row}
    if not keys <= set(numbered(len(row))):
        if keys <= cells or (keys & cells and _is_text(row)):
            return True
        if not keys & cells and (not _is_text(row) or all(map(_is_text, below))):
            return False
    if not below:
        return _is_text(row)
    length, skipped = usual_length(below), _has_row_names(row, below)
    rows = (each[skipped:JUDGED_COLUMNS] for each in below if len(each) == length)
    # A word is likely to be a name if it is above numbers, or above other words that repeat.
    words, numbers, is_new = False, [], []
    for top, column in zip(row, zip(*rows, strict=True), strict=False):
        if is_number(top):
            numbers.append((top, column[:JUDGED_ROWS]))
        elif not is_missing(top) and not (words := words or not _is_text(column[:JUDGED_ROWS])):
            values = {name_key(cell_text(cell)) for cell in set(column)}
            is_new.append((name_key(cell_text(top)) not in values, len(values) < len(column)))
    if not numbers:
        return words or (bool(is_new) and all(new for new, _ in is_new))
    tops = [cell_text(top) for top, _ in numbers]
    # pandas names unnamed columns 0, 1, 2, ..., and a questionnaire its items 1, 2, 3, ...
    from_zero = tops == ["0", *numbered(len(tops) - 1)]
    counts = len(tops) > 1 and (from_zero or tops == numbered(len(tops)))
    are_fractions = all("." in cell_text(cell) for _, column in numbers for cell in column)
    if from_zero and (words or not cell_text(row[0]) or (counts and are_fractions and below[2:])):
        return True
    own = [new for new, repeats in is_new if repeats or counts]
    is_doubtful = all(own) if own else counts and len(tops) > 3 and len(below) > 2
    return None if words or is_doubtful or _is_a_scale(numbers) else False


def _is_a_scale(columns: Sequence[tuple[Cell, Row]]) -> bool:
    """Whether the top cells run one way and lie far from the rest, as wavelengths or years do."""
    tops = [any_number(top) for top, _ in columns]
    if len(tops) < 3 or len(columns[0][1]) < 4 or sorted(set(tops)) not in (tops, tops[::-1]):
        return False
    outside = 0
    for top, (_, cells) in zip(tops, columns, strict=True):
        rest = [any_number(cell) for cell in cells if is_number(cell)] or [top]
        outside += not 2 * min(rest) - max(rest) <= top <= 2 * max(rest) - min(rest)
    steps = {round(after - before, 6) for before, after in pairwise(tops)}
    return outside > len(tops) / 2 or (len(tops) > 12 and len(steps) == 1)


def _has_row_names(header: Row, below: Sequence[Row]) -> bool:
    """Whether the rows start with a name or number that the header skips, as R writes them."""
    if len(header) < 2 or max(map(extent, below), default=0) != len(header) + 1:
        return False
    firsts = [cell_text(row[0]) for row in below if len(row) > len(header)]
    if all(first.isdecimal() for first in firsts):
        return len(firsts) == len(below) and all(a < b for a, b in pairwise(map(int, firsts)))
    return len(set(firsts)) == len(below) and _is_text(firsts)


def header_names(header: Row, below: Sequence[Row] = ()) -> list[str]:
    """The names in a header. The rows `below` may show that it skips a column of row names."""
    names = [" ".join(cell_text(cell).split()) for cell in header[: extent(header)]] or [""]
    if names[0] == "#" and below and len(names) == extent(below[0]) + 1:
        del names[0]
    # NumPy's savetxt writes its header as a comment.
    names[0] = names[0].removeprefix("# ")
    return [""] * _has_row_names(names, below) + names
