"""The layout of a private table, which no row of data may decide.

A guess from the rows would let one row change how all the others are read, and so move a
statistic by more than its noise covers. The flags, the bounds file and the header decide instead.
The rows can only get a table refused.
"""

import csv
from collections.abc import Sequence
from contextlib import suppress

from nashplane.columns.names import find_names, listed, numbered
from nashplane.columns.schema import Schema
from nashplane.errors import InputError
from nashplane.tables.blocks import error_at
from nashplane.tables.heading import Heading, Row, extent, header_names, is_blank
from nashplane.tables.options import DELIMITERS, Layout


def private_format(found: str, expected: Sequence[str]) -> str:
    """The format. One line can make text look like LIBSVM, so there the columns' names decide."""
    if found in ("csv", "libsvm") and Schema(tuple(expected)).index_range:
        return "libsvm"
    if found == "libsvm":
        raise InputError("a private table in LIBSVM text needs --format libsvm")
    return found


def has_header(layout: Layout, expected: Sequence[str]) -> bool:
    """Whether there is a header: yes, unless the flags or the bounds name the columns without."""
    if layout.header is not None:
        return layout.header
    return not (layout.names or set(expected) == set(numbered(len(expected))))


def private_heading(rows: Sequence[Row], layout: Layout, expected: Sequence[str]) -> Heading:
    """The first row that is not skipped is the header, or else the first row of data."""
    start = layout.skip_rows or 0
    if start >= len(rows):
        raise InputError("there are no rows")
    first = rows[start]
    if not has_header(layout, expected):
        if _lacking(first, layout.names or expected) == [] and layout.header is None:
            raise error_at(
                "the first row could be names or data: say which with --header or --no-header",
                start + 1,
            )
        return Heading(None, start, len(layout.names) or max(1, extent(first)))
    if layout.names:
        return Heading(list(layout.names), start + 1, len(layout.names))
    if lacking := _lacking(first, expected):
        raise error_at(
            f"it has no column {listed(lacking)} in its first row. The layout of a private table "
            "is never guessed: give --no-header if it has no header, or --skip-rows N if there "
            "are lines above the header",
            start + 1,
        )
    names = header_names(first)
    return Heading(names, start + 1, len(names))


def private_delimiter(line: str, layout: Layout, expected: Sequence[str]) -> tuple[str, str]:
    """The delimiter that the first line shows, and the characters that no line may then hold.

    A header shows it by naming the columns. A row of data shows only the first delimiter that it
    holds, so every other row must show the same.
    """
    marks = "".join(DELIMITERS) + " "
    if has_header(layout, expected) and not layout.names:
        for mark in "," + marks:
            with suppress(csv.Error):
                cells = next(csv.reader([line], delimiter=mark, skipinitialspace=True), [])
                if not _lacking(cells, expected):
                    return mark, ""
        # The header is at fault, and `private_heading` will say so.
        return next((mark for mark in marks if mark in line), ","), ""
    mark = next((mark for mark in marks if mark in line), " ")
    return mark, marks[: marks.index(mark)]


def _lacking(row: Row, names: Sequence[str]) -> list[str]:
    indices = find_names(names, [] if is_blank(row) else header_names(row))
    return [name for name, index in zip(names, indices, strict=True) if index is None]
