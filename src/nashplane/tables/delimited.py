"""CSV, TSV and their kin: which delimiter a file has, and its rows, a piece at a time."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np
from numpy.dtypes import StringDType

from nashplane.tables.blocks import Block, Report, Table, error_at
from nashplane.tables.cells import is_number
from nashplane.tables.grid import Grid
from nashplane.tables.heading import extent, usual_length
from nashplane.tables.options import DELIMITERS, MAX_LINE, Layout
from nashplane.tables.parser import columns, split, well_quoted
from nashplane.tables.private import has_header, lacking
from nashplane.tables.transposed import columns_of, transposed_table
from nashplane.tables.unpacking import Opener, text_pieces

#: The first rows show the delimiter: so many, and fewer of a wide table.
JUDGED_ROWS, FEWEST_JUDGED_ROWS = 200, 3


def delimited_table(
    opener: Opener, layout: Layout, expected: Sequence[str], report: Report
) -> Table:
    """A file of delimited text. Its rows are numbered by their lines."""
    if layout.private and not has_header(layout, expected):
        # The first bytes may name the encoding only if they are no row's.
        layout = replace(layout, encoding=layout.encoding or "utf-8-sig")
    head, banned = b"", ""
    for piece in text_pieces(opener, layout):
        if (head := head + piece).count(b"\n") >= FEWEST_JUDGED_ROWS:
            break
    if layout.private and not layout.delimiter:
        delimiter, banned = _private_delimiter(head[: head.find(b"\n") + 1], layout, expected)
    else:
        delimiter = layout.delimiter or _delimiter(head, layout.padded)
    pieces = partial(_pieces, opener, layout, delimiter, banned)
    rows = (row for lines, text in pieces() for row in split(text, delimiter, lines.start))
    if layout.transpose:
        return transposed_table(columns_of(rows, StringDType), layout, expected, delimiter)
    grid = Grid(rows, layout, expected, delimiter, report)
    _, start, width = grid.heading

    def blocks(numbers: Sequence[int], texts: Sequence[int]) -> Iterator[Block]:
        wanted, last = {*numbers} - {*texts}, start - 1
        numeric = [index in wanted for index in range(len(grid.body[0]))]
        for lines, text in pieces():
            found = None
            if lines.start >= start:
                found = columns(text, lines, delimiter, numeric, width, grid.notation)
            # It is the grid that refuses a blank line in a private table.
            if found is None or (layout.private and len(found.rows) < len(lines)):
                some = grid.blocks(split(text, delimiter, lines.start), numbers, last)
            else:
                some = iter([found])
            for block in some:
                last = block.rows[-1]
                yield block

    return grid.table(blocks)


def _pieces(
    opener: Opener, layout: Layout, delimiter: str, banned: str
) -> Iterator[tuple[range, bytes]]:
    """Whole rows of text, with the numbers of their lines."""
    line, rest = (layout.skip_rows or 0) + 1, b""
    for piece in text_pieces(opener, layout):
        if found := [piece.index(mark) for mark in banned.encode() if mark in piece]:
            raise error_at(
                "the rows do not all show the same delimiter: name it with --delimiter",
                line + piece.count(b"\n", 0, min(found)),
            )
        # A quoted cell may run on into the next piece.
        if text := well_quoted(rest := rest + piece, delimiter, one_line=layout.private):
            count = int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))
            yield range(line, line := line + count), text
        if len(rest := rest[len(text) :]) > (0 if layout.private else MAX_LINE):
            break
    if rest:
        end = "not closed on its own line, as a private table needs"
        raise error_at(f"a quote is misplaced or {end if layout.private else 'never closed'}", line)


def _first_rows(text: bytes, delimiter: str, count: int) -> list[list[str]]:
    rows = (row for _, row in split(well_quoted(text, delimiter), delimiter, 1))
    return list(islice(filter(extent, rows), count))


def _delimiter(head: bytes, padded: bool) -> str:
    """The delimiter under which the most lines have the same number of cells."""
    if stated := re.match(rb'(?i)sep=([^"\n])\n', head):
        return stated[1].decode()

    def agreement(delimiter: str) -> int:
        rows = _first_rows(head * (ord(delimiter) in head), delimiter, 1 if padded else JUDGED_ROWS)
        usual = usual_length(rows or [[]])
        # Words have spaces between them too.
        if usual < 2 or (delimiter == " " and not any(map(is_number, rows[-1]))):
            return 0
        return sum(len(row) == usual for row in rows)

    scores = {delimiter: agreement(delimiter) for delimiter in DELIMITERS}
    if any(scores.values()):
        return max(scores, key=scores.__getitem__)
    return " " if agreement(" ") else ","


def _private_delimiter(line: bytes, layout: Layout, expected: Sequence[str]) -> tuple[str, str]:
    """The delimiter that the first line shows, and the characters that no line may then hold.

    A header shows it by naming the columns. A row of data shows only the first delimiter that it
    holds, so every other row must show the same.
    """
    marks = "".join(DELIMITERS) + " "
    if has_header(layout, expected) and not layout.names:
        for mark in "," + marks:
            if not lacking(next(iter(_first_rows(line, mark, 1)), []), expected):
                return mark, ""
        # The header is at fault, and `private_heading` will say so.
        return next((mark for mark in marks if ord(mark) in line), ","), ""
    mark = next((mark for mark in marks if ord(mark) in line), " ")
    return mark, marks[: marks.index(mark)]
