"""The top of a table that people may have typed in: titles, the header, and the first data row.

A row is left out only where that is certain. Wherever one could be data, the user is asked.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, pairwise

from nashplane.columns.names import name_key, numbered
from nashplane.errors import InputError
from nashplane.tables.blocks import error_at
from nashplane.tables.cells import (
    JUDGED_COLUMNS,
    Cell,
    cell_text,
    is_missing,
    is_number,
    parse_number,
)
from nashplane.tables.options import Layout

Row = Sequence[Cell]
JUDGED_ROWS = 40


@dataclass(frozen=True)
class Heading:
    """The header's names, if there is one, and how many rows come before the data."""

    names: list[str] | None
    start: int
    width: int


def is_blank(row: Row) -> bool:
    """Whether a row has nothing in it."""
    return not any(map(cell_text, row))


def commonest(counts: Sequence[int]) -> int:
    """The most frequent count; of several, the one that comes last."""
    return Counter(reversed(counts)).most_common(1)[0][0]


def find_heading(rows: Sequence[Row], layout: Layout, expected: Sequence[str] = ()) -> Heading:
    """Judge a table's first rows. A row that holds all the `expected` names is a header."""
    skip = layout.skip_rows or 0
    filled = [at for at in range(skip, len(rows)) if not is_blank(rows[at])]
    if not filled:
        raise InputError("there are no rows")
    body = [rows[at] for at in filled[len(filled) // 2 :][:JUDGED_ROWS]]
    first = filled[0]
    if layout.skip_rows is None:
        first = _below_titles(rows, filled, body)
    rest = [rows[at] for at in filled if at > first]
    below = rest[:JUDGED_ROWS]
    if _is_header(rows[first], rest, layout, expected, first + 1):
        names = header_names(rows[first], below)
        width = max([len(names), *map(extent, below[:1])])
        if width > max(len(names), len(rows[first])):
            raise error_at(
                "the rows have more cells than the header: name the index column too, and quote "
                "cells that hold the delimiter, such as numbers with a decimal comma",
                first + 2,
            )
        return Heading(names, first + 1, width)
    above = [at for at in filled if at < first and not _is_comment(rows[at])]
    if above and above[-1] < first - 1 and all(_is_caption(rows[at]) for at in above):
        above = []
    if above and not any(map(is_number, rows[above[0]])) and layout.header is None:
        raise error_at(
            "the text above the numbers does not name every column: complete the header, or "
            "leave the text out with --skip-rows (with decimal commas, set --delimiter)",
            above[-1] + 1,
        )
    return Heading(None, min([first, *above]), commonest([extent(row) for row in body]))


def extent(row: Row) -> int:
    """A row's length without the empty cells at its end."""
    return next((at + 1 for at in reversed(range(len(row))) if cell_text(row[at])), 0)


def _fill(row: Row) -> int:
    return sum(map(bool, map(cell_text, row)))


def _is_comment(row: Row) -> bool:
    start = cell_text(row[0])
    return (start.startswith("#") or start.lower() == "sep=") and _only_text(row[1:])


def _is_caption(row: Row) -> bool:
    return _fill(row) == 1 and _only_text(row)


def _below_titles(rows: Sequence[Row], filled: list[int], body: Sequence[Row]) -> int:
    """The first row that is as full as the data, or lacks only the name of an index column."""
    usual = commonest([_fill(row) for row in body])
    length = commonest([len(row) for row in body])

    def is_full(row: Row) -> bool:
        unnamed_index = not cell_text(row[0]) or 1 < len(row) == length - 1
        return _fill(row) >= usual - unnamed_index

    full = list(islice((at for at in filled if is_full(rows[at])), JUDGED_ROWS)) or filled
    for at, after in pairwise(full):
        # A title can be as full as a narrow table. A gap and then more text give it away.
        is_title = after > at + 1 and _only_text(rows[after]) and not _only_text(body[-1])
        is_remark = _is_comment(rows[at]) and _only_text(rows[after]) and not _only_text(body[-1])
        if not (is_title or is_remark):
            return at
    return full[-1]


def _only_text(row: Row) -> bool:
    return not any(map(is_number, row[:JUDGED_COLUMNS]))


def _is_header(
    row: Row, rest: Sequence[Row], layout: Layout, expected: Sequence[str], number: int
) -> bool:
    below = rest[:JUDGED_ROWS]
    if layout.header is not None:
        return layout.header
    if expected and not layout.names:
        keys = {name_key(name) for name in expected}
        cells = [name_key(cell_text(cell)) for cell in row]
        if keys <= set(cells) and not all(key.isdigit() and int(key) <= len(row) for key in keys):
            return True
        if all(map(_only_text, below)):
            return not keys.isdisjoint(cells) and _only_text(row)
    if not below:
        return _only_text(row)
    verdict = _looks_like_names(row, below)
    if verdict is None or (not verdict and _has_words_of_its_own(row, rest)):
        raise error_at(
            "the first row could be names or data: say which with --header or --no-header", number
        )
    return verdict


def _has_words_of_its_own(row: Row, rest: Sequence[Row]) -> bool:
    """Whether the columns of categories all start with a word that no other row has."""
    verdicts = []
    for index, top in enumerate(row[:JUDGED_COLUMNS]):
        if not (is_number(top) or is_missing(top)):
            cells = [name_key(cell_text(each[index])) for each in rest if index < len(each)]
            # Among numbered columns a word needs no repeats below it to raise the doubt.
            if len(set(cells)) < len(cells) or _is_numbering(row):
                verdicts.append(name_key(cell_text(top)) not in cells)
    return all(verdicts) if verdicts else len(rest) >= 3 and len(row) >= 4 and _is_numbering(row)


def _is_numbering(row: Row) -> bool:
    """Whether the numbers in a row are 1, 2, 3, ..., like those of a questionnaire's items."""
    numbers = [cell_text(cell) for cell in row if is_number(cell)]
    return len(numbers) > 1 and numbers == numbered(len(numbers))


def _looks_like_names(row: Row, below: Sequence[Row]) -> bool | None:
    """Whether `row` is a header, or None if it could be either."""
    width = commonest([len(each) for each in below])
    columns = list(
        zip(*(each[:JUDGED_COLUMNS] for each in below if len(each) == width), strict=True)
    )
    pairs = list(zip(row, columns[_has_row_names(row, below) :], strict=False))
    numeric = [(top, rest) for top, rest in pairs if is_number(rest[-1]) or is_number(rest[0])]
    if not numeric:
        return not any(top in rest for top, rest in pairs if cell_text(top))
    numbers = [(top, rest) for top, rest in numeric if is_number(top)]
    has_words = any(not is_number(top) and not is_missing(top) for top, _ in numeric)
    if not numbers:
        return has_words
    tops = [cell_text(top) for top, _ in numbers]
    # pandas names unnamed columns 0, 1, 2, ...
    counts = tops == [str(index) for index in range(len(tops))]
    if counts and (has_words or not cell_text(row[0])):
        return True
    if counts and len(below) >= 3 and len(tops) > 1:
        if all("." in cell_text(cell) for _, rest in numbers for cell in rest):
            return True
        return None if len(tops) >= 4 else False
    return None if has_words or _is_a_scale(numbers) else False


def _is_a_scale(columns: Sequence[tuple[Cell, Sequence[Cell]]]) -> bool:
    """Whether the top cells run one way and lie far from the rest, as wavelengths or years do."""
    tops = [parse_number(top) for top, _ in columns]
    if len(tops) < 3 or len(columns[0][1]) < 4 or sorted(set(tops)) not in (tops, tops[::-1]):
        return False
    outside = 0
    for top, (_, cells) in zip(tops, columns, strict=True):
        rest = [parse_number(cell, "," if "," in cell_text(cell) else ".") for cell in cells]
        spread = max(rest) - min(rest)
        outside += not min(rest) - spread <= top <= max(rest) + spread
    return outside > len(tops) / 2 or (len(tops) > 12 and len(set(_steps(tops))) == 1)


def _steps(values: Sequence[float]) -> list[float]:
    return [round(after - before, 6) for before, after in pairwise(values)]


def _has_row_names(header: Row, below: Sequence[Row]) -> bool:
    """Whether the rows start with a name or number that the header skips, as R writes them."""
    if len(header) < 2 or any(extent(row) != len(header) + 1 for row in below):
        return False
    firsts = [cell_text(row[0]) for row in below]
    if all(first.isdigit() for first in firsts):
        return all(int(before) < int(after) for before, after in pairwise(firsts))
    return len(set(firsts)) == len(firsts) and _only_text(firsts)


def header_names(header: Row, below: Sequence[Row] = ()) -> list[str]:
    """The names in a header. The rows `below` may show that it skips a column of row names."""
    names = [" ".join(cell_text(cell).split()) for cell in header[: extent(header)]]
    if names[0] == "#" and below and len(names) == extent(below[0]) + 1:
        del names[0]
    # NumPy's savetxt writes its header as a comment.
    names[0] = names[0].removeprefix("# ")
    return [""] * (bool(below) and _has_row_names(names, below)) + names
