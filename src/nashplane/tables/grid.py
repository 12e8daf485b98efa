"""Tables of typed-in cells, as a delimited file or a sheet holds them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from nashplane.errors import InputError
from nashplane.tables.blocks import BLOCK_CELLS, Block, Blocks, CellBlock, Table, error_at, numbered
from nashplane.tables.cells import decimal_mark, holds_text
from nashplane.tables.heading import Heading, Row, find_heading, is_blank
from nashplane.tables.options import MAX_COLUMNS, Layout


@dataclass(frozen=True)
class Grid:
    """What the first rows of a table show, and how to read the rest of it."""

    heading: Heading
    decimal: str
    sample: CellBlock

    @classmethod
    def of(
        cls, rows: Sequence[Row], layout: Layout, expected: Sequence[str], delimiter: str = ","
    ) -> "Grid":
        """Judge a table by its first `rows`."""
        if any(len(row) > MAX_COLUMNS for row in rows):
            raise InputError(f"it has more columns than the limit of {MAX_COLUMNS:,}")
        heading = find_heading(rows, layout, expected)
        body = rows[heading.start :]
        decimal = layout.decimal or decimal_mark(body, delimiter)
        sample = _block(body, heading.start + 1, heading.width, decimal)
        if not len(sample.rows):
            raise InputError("there is a header, but there are no rows below it")
        return cls(heading, decimal, sample)

    def blocks(self, rows: Iterable[Row], first_row: int) -> Iterator[Block]:
        """Data rows as blocks. The first has the number `first_row`."""
        remaining = iter(rows)
        size = max(1, BLOCK_CELLS // 8 // self.heading.width)
        while some := list(islice(remaining, size)):
            yield _block(some, first_row, self.heading.width, self.decimal)
            first_row += len(some)

    def table(self, blocks: Blocks) -> Table:
        """The table whose rows `blocks` reads."""
        names, width = self.heading.names, self.heading.width
        columns = self.sample.cells.T.tolist()
        return Table(
            numbered(width) if names is None else names + [""] * (width - len(names)),
            names is not None,
            blocks,
            self.sample.texts,
            frozenset(place for place, cells in enumerate(columns) if holds_text(cells)),
            decimal=self.decimal,
        )


def _block(rows: Sequence[Row], first_row: int, width: int, decimal: str) -> CellBlock:
    kept, numbers = [], []
    for number, row in enumerate(rows, first_row):
        if is_blank(row):
            continue
        if len(row) < width or not is_blank(row[width:]):
            raise error_at(
                f"a row has {'fewer' if len(row) < width else 'more'} cells than the table's "
                f"{width} columns: remove any note or total, and quote cells with a delimiter",
                number,
            )
        kept.append(row[:width])
        numbers.append(number)
    return CellBlock(
        np.array(numbers, np.int64), np.array(kept, object).reshape(-1, width), decimal
    )
