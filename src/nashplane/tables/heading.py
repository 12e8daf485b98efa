"""The top of a table that people may have typed in: titles, the header, and the first data row.

A row is left out only where that is certain. Wherever one could be data, the user is asked.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from nashplane.columns.names import name_key, numbered
from nashplane.tables.blocks import error_at
from nashplane.tables.cells import (
    JUDGED_COLUMNS,
    Cell,
    any_number,
    cell_text,
    is_missing,
    is_number,
)
from nashplane.tables.options import Layout

Row = Sequence[Cell]
JUDGED_ROWS = 40
ASK_HEADER = "the first row could be names or data: say which with --header or --no-header"


@dataclass(frozen=True)
class Heading:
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


def commonest(counts: Sequence[int]) -> int:
    """The most frequent count; of several, the one that comes last."""
    return Counter(reversed(counts)).most_common(1)[0][0]


def find_heading(head: Mapping[int, Row], layout: Layout, expected: Sequence[str]) -> Heading:
    """Judge the first rows that are not blank, given by their numbers."""
    first = min(head) if layout.skip_rows is not None else _below_titles(head)
    below = [row for number, row in head.items() if number > first]
    is_header = layout.header
    if is_header is None:
        is_header = _is_header(head[first], below, () if layout.names else expected)
    if is_header is None:
        raise error_at(ASK_HEADER, first)
    if is_header:
        names = header_names(head[first], below[:JUDGED_ROWS])
        width = max([len(names), *map(extent, below[:1])])
        if width > max(len(names), len(head[first])):
            raise error_at(
                "the rows have more cells than the header: name the index column too, and quote "
                "cells that hold the delimiter, such as numbers with a decimal comma",
                first + 1,
            )
        return Heading(names, first + 1, width)
    # Rows with gaps look like titles, so with no header only comments and a caption are passed.
    above = [number for number in head if number < first and not _is_comment(head[number])]
    if first - 1 not in head and all(_fill(head[at]) == 1 and _is_text(head[at]) for at in above):
        above = []
    if above and _is_text(head[above[0]]) and layout.header is None:
        raise error_at(
            "the text above the numbers does not name every column: complete the header, or "
            "leave the text out with --skip-rows (with decimal commas, set --delimiter)",
            above[-1],
        )
    rows = [head[first], *below]
    length = commonest([len(row) for row in rows])
    width = max(len(layout.names), *(extent(row) for row in rows if len(row) == length))
    return Heading(None, min([first, *above]), min(width, length))


def _fill(row: Row) -> int:
    return sum(map(bool, map(cell_text, row)))


def _is_text(row: Row) -> bool:
    return not any(map(is_number, row[:JUDGED_COLUMNS]))


def _is_comment(row: Row) -> bool:
    start = cell_text(row[0])
    return (start.startswith("#") or start.lower() == "sep=") and _is_text(row[1:])


def _below_titles(head: Mapping[int, Row]) -> int:
    """The first row that is as full as the data, or lacks only the name of an index column."""
    body = list(head.values())[len(head) // 2 :][:JUDGED_ROWS]
    usual, length = (commonest(list(map(measure, body))) for measure in (extent, len))

    def is_full(row: Row) -> bool:
        return _fill(row) >= usual - (not cell_text(row[0]) or 1 < len(row) == length - 1)

    full = (number for number, row in head.items() if is_full(row))
    first = next(full, min(head))
    for after in full:
        # A title can be as full as a narrow table. A gap and then more text give it away.
        is_apart = first + 1 not in head or _is_comment(head[first])
        if not (is_apart and _is_text(head[after]) and not _is_text(body[-1])):
            break
        first = after
    return first


def _is_header(row: Row, below: Sequence[Row], expected: Sequence[str]) -> bool | None:
    """Whether a row is a header, or None if it could be either."""
    keys, cells = set(map(name_key, expected)), {name_key(cell_text(cell)) for cell in row}
    if keys and keys <= cells and not keys <= set(numbered(len(row))):
        return True
    if keys.isdisjoint(cells) and not keys <= set(numbered(len(row))) and not _is_text(row):
        return False
    if keys and all(map(_is_text, below)):
        return _is_text(row) and not keys.isdisjoint(cells)
    if not below:
        return _is_text(row)
    length, skipped = commonest([len(each) for each in below]), _has_row_names(row, below)
    rows = (each[skipped:JUDGED_COLUMNS] for each in below if len(each) == length)
    words, numbers, is_new = False, [], []
    for top, column in zip(row, zip(*rows, strict=True), strict=False):
        if is_number(top):
            numbers.append((top, column[:JUDGED_ROWS]))
        elif not is_missing(top) and not _is_text(column[:JUDGED_ROWS]):
            words = True
        elif not is_missing(top):
            values = {name_key(cell_text(cell)) for cell in set(column)}
            is_new.append((name_key(cell_text(top)) not in values, len(values) < len(column)))
    if not numbers:
        return words or (all(new for new, _ in is_new) and bool(is_new))
    tops = [cell_text(top) for top, _ in numbers]
    # pandas names unnamed columns 0, 1, 2, ...
    if tops == ["0", *numbered(len(tops) - 1)]:
        are_fractions = all("." in cell_text(cell) for _, column in numbers for cell in column)
        if words or not cell_text(row[0]) or (are_fractions and len(below) > 2 and len(tops) > 1):
            return True
    is_count = len(tops) > 1 and tops in (numbered(len(tops)), ["0", *numbered(len(tops) - 1)])
    # Words that no other row has, above columns whose own values repeat, are likely to be names.
    own = [new for new, repeats in is_new if repeats or is_count]
    is_doubtful = all(own) if own else is_count and len(tops) > 3 and len(below) > 2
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
