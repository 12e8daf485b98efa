"""The layout of a private table, which no row of data may decide.

A guess from the rows would let one row change how all the others are read, and so move a
statistic by more than its noise covers. The flags, the bounds file and the header decide instead.
The rows can only get a table refused.
"""

from collections.abc import Mapping, Sequence

from nashplane.columns.names import find_names, listed, numbered
from nashplane.columns.schema import Schema
from nashplane.errors import InputError
from nashplane.tables.blocks import error_at
from nashplane.tables.heading import ASK_HEADER, Heading, Row, header_names
from nashplane.tables.options import Layout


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


def private_heading(head: Mapping[int, Row], layout: Layout, expected: Sequence[str]) -> Heading:
    """The first row that is not skipped is the header, or else the first row of data."""
    start = (layout.skip_rows or 0) + 1
    first = head.get(start, [])
    if not has_header(layout, expected):
        if not lacking(first, layout.names or expected) and layout.header is None:
            raise error_at(ASK_HEADER, start)
        return Heading(None, start, len(layout.names) or max(1, len(first)))
    if layout.names:
        return Heading(list(layout.names), start + 1, len(layout.names))
    if absent := lacking(first, expected):
        raise error_at(
            f"it has no column {listed(absent)} in its first row. The layout of a private table "
            "is never guessed: give --no-header if it has no header, or --skip-rows N if there "
            "are lines above the header",
            start,
        )
    names = header_names(first)
    return Heading(names, start + 1, len(names))


def lacking(row: Row, names: Sequence[str]) -> list[str]:
    """The names that a row, taken for a header, does not have."""
    indices = find_names(names, header_names(row))
    return [name for name, index in zip(names, indices, strict=True) if index is None]
