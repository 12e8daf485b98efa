"""Tables of typed-in cells, as a delimited file or a sheet holds them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from nashplane.columns.limits import MAX_COLUMNS
from nashplane.columns.names import numbered
from nashplane.errors import InputError
from nashplane.tables.blocks import (
    BLOCK_CELLS,
    Block,
    Blocks,
    CellBlock,
    Table,
    check_blank_rows,
    error_at,
)
from nashplane.tables.cells import Notation, find_notation, holds_text
from nashplane.tables.heading import Heading, Row, find_heading, is_blank
from nashplane.tables.options import Layout
from nashplane.tables.private import private_heading


@dataclass(frozen=True)
class Grid:
    """What the first rows of a table show, and how to read the rest of it."""

    heading: Heading
    notation: Notation
    sample: CellBlock
    private: bool

    @classmethod
    def of(
        cls, rows: Sequence[Row], layout: Layout, expected: Sequence[str], delimiter: str = ","
    ) -> "Grid":
        """Judge a table by its first `rows`."""
        if any(len(row) > MAX_COLUMNS for row in rows):
            raise InputError(f"it has more columns than the limit of {MAX_COLUMNS:,}")
        heading = (private_heading if layout.private else find_heading)(rows, layout, expected)
        body = rows[heading.start :]
        notation = find_notation(body, delimiter, layout)
        filled = list(_filled(body, heading.start + 1, heading.width, layout.private))
        sample = _block(filled, heading.width, notation)
        if not len(sample.rows):
            raise InputError("there is a header, but there are no rows below it")
        return cls(heading, notation, sample, layout.private)

    def blocks(self, rows: Iterable[Row], first_row: int) -> Iterator[Block]:
        """Data rows as blocks. The first has the number `first_row`."""
        remaining = _filled(rows, first_row, self.heading.width, self.private)
        size = max(1, BLOCK_CELLS // 8 // self.heading.width)
        while some := list(islice(remaining, size)):
            yield _block(some, self.heading.width, self.notation)

    def table(self, blocks: Blocks) -> Table:
        """The table whose rows `blocks` reads."""
        names, width = self.heading.names, self.heading.width
        columns = self.sample.cells.T.tolist()
        return Table(
            numbered(width) if names is None else names + [""] * (width - len(names)),
            names is not None,
            blocks,
            self.sample.texts,
            frozenset(index for index, cells in enumerate(columns) if holds_text(cells)),
            notation=self.notation,
        )


def _filled(
    rows: Iterable[Row], first_row: int, width: int, private: bool
) -> Iterator[tuple[int, Row]]:
    """The rows that are not blank, each with its number."""
    last = first_row - 1
    for number, row in enumerate(rows, first_row):
        if is_blank(row):
            check_blank_rows(number - last, number, private)
            continue
        if len(row) < width or not is_blank(row[width:]):
            raise error_at(
                f"a row has {'fewer' if len(row) < width else 'more'} cells than the table's "
                f"{width} columns: remove any note or total, and quote cells with a delimiter "
                "(or set --delimiter)",
                number,
            )
        last = number
        yield number, row[:width]


def _block(rows: Sequence[tuple[int, Row]], width: int, notation: Notation) -> CellBlock:
    numbers = np.array([number for number, _ in rows], np.int64)
    return CellBlock(
        numbers, np.array([row for _, row in rows], object).reshape(-1, width), notation
    )
