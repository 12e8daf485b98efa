"""Tables of typed-in cells, as a delimited file or a sheet holds them."""

from collections.abc import Iterator, Sequence
from itertools import islice, zip_longest

import numpy as np

from nashplane.columns.limits import MAX_COLUMNS
from nashplane.columns.names import numbered
from nashplane.errors import InputError
from nashplane.tables.blocks import (
    BLOCK_CELLS,
    Block,
    Blocks,
    CellBlock,
    Report,
    Table,
    check_blank_rows,
    distinct,
    refuse,
)
from nashplane.tables.cells import (
    ASK_DECIMAL,
    POINT,
    Notation,
    find_notation,
    holds_text,
    is_number,
)
from nashplane.tables.heading import Row, extent, find_heading
from nashplane.tables.options import Layout
from nashplane.tables.private import private_heading

#: The first rows show the header: so many that are not blank, and fewer of a wide table.
SAMPLE_ROWS, SAMPLE_CELLS, FEWEST_SAMPLE_ROWS = 1000, 20_000, 8
#: Rows with their numbers in the file.
Rows = Iterator[tuple[int, Row]]


class Grid:
    """What the first rows of a table show, and how to read the rest of it."""

    def __init__(
        self,
        rows: Rows,
        layout: Layout,
        expected: Sequence[str],
        delimiter: str = ",",
        report: Report = refuse,
    ) -> None:
        head: dict[int, Row] = {}
        for number, row in _filled(rows, layout.skip_rows or 0, private=False):
            if len(row) > MAX_COLUMNS:
                raise InputError(f"it has more columns than the limit of {MAX_COLUMNS:,}")
            head[number] = row
            if len(head) >= max(FEWEST_SAMPLE_ROWS, min(SAMPLE_ROWS, SAMPLE_CELLS // len(row))):
                break
        if not head:
            raise InputError("there are no rows")
        self.heading = (private_heading if layout.private else find_heading)(head, layout, expected)
        self.body = [row for number, row in head.items() if number >= self.heading.start]
        if not self.body:
            raise InputError("there is a header, but there are no rows below it")
        self._layout, self._delimiter, self._report = layout, delimiter, report
        #: None until a number with a mark is met, since whole numbers show no notation.
        self.notation: Notation | None = None

    def blocks(self, rows: Rows, numeric: Sequence[int], last: int = 0) -> Iterator[Block]:
        """The data among these rows. `last` is the number of the last row of data before them."""
        _, start, width = self.heading
        below = (each for each in rows if each[0] >= start)
        fitted = self._fitted(_filled(below, max(last, start - 1), self._layout.private))
        while some := dict(islice(fitted, max(1, BLOCK_CELLS // 8 // width))):
            judged = cells = list(some.values())
            if self.notation is None:
                judged = self.body + cells
                self.notation = find_notation(judged, numeric, self._delimiter, self._layout)
            notation = self.notation or POINT
            pointed = (row[at] for row in judged if len(row) >= width for at in notation.pointed)
            if any(
                is_number(cell) for cell in map(str, pointed) if "." not in cell and "," not in cell
            ):
                raise InputError(ASK_DECIMAL)
            yield CellBlock(np.array(list(some)), np.array(cells, object), notation)

    def _fitted(self, rows: Rows) -> Rows:
        width = self.heading.width
        for number, row in rows:
            if len(row) == width:
                yield number, row
            elif (len(row) > width or self._layout.padded) and extent(row) <= width:
                yield number, [*row, *[""] * width][:width]
            else:
                self._report(
                    f"a row has {'fewer' if len(row) < width else 'more'} cells than the table's "
                    f"{width} columns: name every column, remove any note or total (--skip-rows "
                    "passes a title), and quote cells with a delimiter (or set --delimiter)",
                    [number],
                )

    def table(self, blocks: Blocks) -> Table:
        """The table whose rows `blocks` reads."""
        names, _, width = self.heading
        columns = list(zip_longest(*self.body, fillvalue=""))[:width]
        columns += [("",) * len(self.body)] * (width - len(columns))
        verdicts = dict(enumerate(map(holds_text, map(set, columns))))
        # A column that starts with gaps is judged by its first values, however late they come.
        empty = [index for index, verdict in verdicts.items() if verdict is None]
        for block in blocks((), empty) if empty else ():
            verdicts |= {index: holds_text(block.texts(index)[1]) for index in empty}
            if not (empty := [index for index in empty if verdicts[index] is None]):
                break
        return Table(
            numbered(width) if names is None else names + [""] * (width - len(names)),
            names is not None,
            blocks,
            lambda index: distinct(columns[index]),
            frozenset(index for index, verdict in verdicts.items() if verdict),
        )


def _filled(rows: Rows, last: int, private: bool) -> Rows:
    """The rows that are not blank. The one before them had the number `last`."""
    for number, row in rows:
        if extent(row):
            last = number
            yield number, row
        else:
            check_blank_rows(number - last, number, private)
