"""CSV, TSV and their kin. Arrow reads the plain bulk of a large file, and `csv` all the rest."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from nashplane.errors import InputError
from nashplane.tables.blocks import Block, Table, error_at
from nashplane.tables.cells import is_number
from nashplane.tables.grid import Grid
from nashplane.tables.heading import commonest, is_blank
from nashplane.tables.options import DELIMITERS, MAX_LINE, Layout
from nashplane.tables.private import has_header, private_delimiter
from nashplane.tables.unpacking import Opener

SAMPLE_CHARACTERS = 1 << 17
SAMPLE_LINES = 8
MAX_SAMPLE_LINES = 20_000
# Arrow sets aside about 10 kB for each column.
MAX_ARROW_COLUMNS = 5_000


class DelimitedFile:
    """A file of delimited text, judged by its first lines."""

    def __init__(self, opener: Opener, layout: Layout, expected: Sequence[str]) -> None:
        self._opener, self._private = opener, layout.private
        self._encoding = layout.encoding or "utf-8-sig"
        # The first bytes of a private table may name the encoding only if they are no row's.
        if not (layout.encoding or (layout.private and not has_header(layout, expected))):
            with opener() as file:
                self._encoding = json.detect_encoding(file.read(4))
        lines, skipped = self._lines(), layout.skip_rows or 0
        head = _head(lines, skipped)
        if layout.delimiter:
            self._delimiter, self._banned = layout.delimiter, ""
        elif layout.private:
            first = "".join(head[skipped : skipped + 1])
            self._delimiter, self._banned = private_delimiter(first, layout, expected)
        else:
            self._delimiter, self._banned = _delimiter(head[skipped:]), ""
        rows: list[list[str]] = [[] for _ in head[:skipped]]
        ends = list(range(len(rows) + 1))
        # A quoted cell may run on past the last line of the head.
        for row, end in self._records(chain(head[skipped:], lines), skipped + 1):
            rows.append(row)
            ends.append(skipped + end)
            if ends[-1] >= len(head):
                break
        self._is_whole = next(lines, None) is None
        self._grid = Grid.of(rows, layout, expected, self._delimiter)
        self._lines_above = ends[self._grid.heading.start]
        self._cells_a_line = len(rows[self._grid.sample.rows[0] - 1])

    def table(self) -> Table:
        """The file as a table."""
        return self._grid.table(self._blocks)

    def _lines(self) -> Iterator[str]:
        with self._opener() as file:
            try:
                text = io.TextIOWrapper(file, self._encoding, newline="")
            except LookupError:
                raise InputError(f"there is no text encoding called {self._encoding!r}") from None
            while line := text.readline(MAX_LINE):
                if len(line) == MAX_LINE:
                    raise InputError(f"a line is longer than the limit of {MAX_LINE:,} characters")
                yield line

    def _blocks(self, numbers: Sequence[int], texts: Sequence[int]) -> Iterator[Block]:
        if self._is_whole:
            yield self._grid.sample
            return
        first_row, done = self._grid.heading.start + 1, 0
        if self._cells_a_line <= MAX_ARROW_COLUMNS:
            from nashplane.tables.arrow import PlainCsv  # Small files do not wait for Arrow.

            plain = PlainCsv(
                self._encoding,
                self._delimiter,
                self._banned,
                self._grid.notation,
                self._lines_above,
                self._private,
            )
            wanted = set(numbers) - set(texts)
            numeric = [index in wanted for index in range(self._cells_a_line)]
            with self._opener() as file:
                stopped = yield from plain.blocks(
                    file, numeric, self._grid.heading.width, first_row
                )
            if stopped is None:
                return
            done = stopped
        lines = islice(self._lines(), self._lines_above + done, None)
        rows = (row for row, _ in self._records(lines, first_row + done))
        yield from self._grid.blocks(rows, first_row + done)

    def _records(self, lines: Iterable[str], first_row: int) -> Iterator[tuple[list[str], int]]:
        """Each row with the count of lines read so far. The first has the number `first_row`."""
        reader = csv.reader(lines, delimiter=self._delimiter, skipinitialspace=True, strict=True)
        count = 0
        try:
            for row in reader:
                if self._private and reader.line_num > count + 1:
                    raise error_at(
                        "a quote is not closed on its own line, as a private table needs",
                        first_row + count,
                    )
                if self._banned and not set(self._banned).isdisjoint("".join(row)):
                    raise error_at(
                        "the rows do not all show the same delimiter: name it with --delimiter",
                        first_row + count,
                    )
                yield row, reader.line_num
                count += 1
        except csv.Error:
            raise error_at(
                "a quote is misplaced or never closed, or a cell has more than "
                f"{csv.field_size_limit():,} characters",
                first_row + count,
            ) from None


def _head(lines: Iterator[str], skipped: int) -> list[str]:
    head = list(islice(lines, skipped))
    size = count = 0
    for line in islice(lines, MAX_SAMPLE_LINES):
        head.append(line)
        if line.strip(" ,;\t\r\n"):
            size, count = size + len(line), count + 1
        if size > SAMPLE_CHARACTERS and count >= SAMPLE_LINES:
            break
    if any("\0" in line for line in head):
        raise InputError("it holds NUL bytes, so it is not plain text in a known format")
    return head


def _delimiter(head: Sequence[str]) -> str:
    """The delimiter under which the most lines have the same number of cells."""
    if head and head[0].lower().startswith("sep=") and len(head[0].rstrip("\r\n")) == 5:
        return head[0][4]

    def agreement(delimiter: str) -> int:
        try:
            rows = list(csv.reader(head[:200], delimiter=delimiter, skipinitialspace=True))
        except csv.Error:
            return 0
        rows = [row for row in rows if not is_blank(row)]
        lengths = [len(row) for row in rows] or [1]
        usual = commonest(lengths)
        # Words have spaces between them too.
        if usual == 1 or (delimiter == " " and not any(map(is_number, rows[-1]))):
            return 0
        return lengths.count(usual)

    scores = {delimiter: agreement(delimiter) for delimiter in DELIMITERS}
    if any(scores.values()):
        return max(scores, key=lambda delimiter: scores[delimiter])
    return " " if agreement(" ") else ","
