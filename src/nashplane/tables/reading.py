"""A table's rows, block by block, as checked numbers and category codes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from nashplane.arrays import Floats, Indices
from nashplane.columns.study import Column
from nashplane.tables.blocks import (
    BLOCK_CELLS,
    Block,
    CellBlock,
    Matrix,
    MatrixBlock,
    Report,
    Table,
    dense,
    refuse,
)
from nashplane.tables.categories import Coder, value_key
from nashplane.tables.cells import is_missing, is_number, parse_number, why_not_a_number
from nashplane.tables.dates import PATTERNS, parse_date
from nashplane.tables.formats import TableFile, open_table
from nashplane.tables.gaps import with_gaps
from nashplane.tables.options import TableOptions
from nashplane.tables.roles import Roles, named_by_schema, needed_names

NO_NUMBERS = "has a row with no numbers at all: remove any units, notes or second header"
CODED_GAP = "has a missing-value code: fill it in or remove the row"


@dataclass(frozen=True)
class Part:
    """The features of a block: its numeric columns, and a column of codes for each text column.

    A gap is NaN among the numbers, and `GAP` among the codes.
    """

    block: Block
    numbers: Matrix
    codes: Indices


class _Fault(NamedTuple):
    column: str
    cause: str
    #: Positions in the block.
    rows: Indices
    cells: list[str]


class Reading:
    """Reads the features of a table. Every cell is a finite number, a category or a gap.

    Any other goes to `report`, and so does a gap unless the reading `keeps_gaps`.
    """

    def __init__(
        self,
        table: Table,
        roles: Roles,
        allow_unseen: bool = False,
        keeps_gaps: bool = False,
        report: Report = refuse,
    ) -> None:
        self.table, self.roles, self.keeps_gaps, self.report = table, roles, keeps_gaps, report
        self.coders = {
            index: Coder(
                replace(roles.column(index), categories=roles.categories[index]),
                allow_unseen,
                keeps_gaps,
                report,
            )
            for index in roles.features
            if index in roles.categories
        }
        self._numeric = roles.numeric
        self._dates = {at for at in self._numeric if at in roles.stated and roles.stated[at].date}
        self._plain = [at for at in self._numeric if at not in self._dates]

    def parts(self, numbers: Sequence[int] = (), texts: Sequence[int] = ()) -> Iterator[Part]:
        """Each block's features. Its `block` also serves the other `numbers` and `texts`."""
        wanted = [*self._plain, *numbers], [*self.coders, *self._dates, *texts]
        for block in self.table.blocks(*wanted):
            if len(block.rows):
                matrix = self._with_dates(block, self._numbers(block, self._plain, self.keeps_gaps))
                codes = np.empty((len(block.rows), len(self.coders)), np.int64)
                for column, (index, coder) in zip(codes.T, self.coders.items(), strict=True):
                    column[:] = coder.codes(block, index)
                yield Part(block, matrix, codes)

    def sizes(self, block: Block, indices: Sequence[int]) -> Floats:
        """Columns of weights, radii or error bars, which have no gap and are not negative."""
        sizes = dense(self._numbers(block, indices, keeps_gaps=False)).astype(np.float64)
        for column in np.flatnonzero((sizes < 0).any(axis=0)).tolist():
            rows = block.rows[sizes[:, column] < 0]
            self.report(f"column {self._name(indices[column])!r} must not be negative", rows)
        return sizes

    def report_outside(self, part: Part, report: Report) -> None:
        """Pass on the numbers that lie outside the schema's ranges."""
        for column, index in enumerate(self._numeric if self.roles.stated else ()):
            stated = self.roles.column(index)
            for end, side, sign in ((stated.low, "below", -1), (stated.high, "above", 1)):
                if end is not None:
                    values = dense(part.numbers[:, [column]])[:, 0]
                    if len(
                        rows := np.flatnonzero(np.isfinite(values) & (sign * values > sign * end))
                    ):
                        fault = f"column {stated.name!r} is {side} the schema's {end:g}"
                        report(fault, part.block.rows[rows], [f"{x:g}" for x in values[rows[:9]]])

    def _numbers(self, block: Block, indices: Sequence[int], keeps_gaps: bool) -> Matrix:
        matrix = block.numbers(indices)
        columns = _columns_to_inspect(matrix, keeps_gaps and _has_only_gaps(block, indices, matrix))
        faults = []
        for column in columns.tolist():
            index, stated = indices[column], self.roles.stated.get(indices[column])
            rows = np.flatnonzero(~np.isfinite(dense(matrix[:, [column]])[:, 0]))
            positions, texts = block.texts(index, rows)
            causes = {at: _fault(texts[at], stated, keeps_gaps) for at in np.unique(positions)}
            for cause in filter(None, dict.fromkeys(causes.values())):
                own = np.isin(positions, [at for at in causes if causes[at] == cause])
                cells = [texts[at] for at in positions[own]]
                faults.append(_Fault(self._name(index), cause, rows[own], cells))
        if faults and len(indices) > 1 and isinstance(matrix, np.ndarray):
            faults = _with_rows_of_text(faults, matrix)
        for name, cause, rows, cells in sorted(faults, key=lambda fault: fault.rows[0]):
            self.report(f"column {name!r} {cause}", block.rows[rows], cells)
        return self._without_codes(block, matrix, indices, keeps_gaps)

    def _without_codes(
        self, block: Block, matrix: Matrix, indices: Sequence[int], keeps_gaps: bool
    ) -> Matrix:
        """The matrix with a gap for each number that the schema lists as a missing-value code."""
        places = []
        for column, index in enumerate(indices if self.roles.stated else ()):
            if index in self.roles.stated and (codes := self.roles.stated[index].missing):
                numbers = np.array([parse_number(code) for code in codes], matrix.dtype)
                rows = np.flatnonzero(np.isin(dense(matrix[:, [column]]), numbers))
                if len(rows) and not keeps_gaps:
                    self.report(f"column {self._name(index)!r} {CODED_GAP}", block.rows[rows])
                places.append((rows, np.full(len(rows), column)))
        return with_gaps(matrix, *np.hstack(places)) if places else matrix

    def _with_dates(self, block: Block, plain: Matrix) -> Matrix:
        if not self._dates:
            return plain
        matrix = np.empty((len(block.rows), len(self._numeric)))
        matrix[:, [at not in self._dates for at in self._numeric]] = dense(plain)
        for column, index in enumerate(self._numeric):
            if index in self._dates:
                matrix[:, column] = self._years(block, index)
        return matrix

    def _years(self, block: Block, index: int) -> Floats:
        stated, (positions, texts) = self.roles.stated[index], block.texts(index)
        years = np.array([parse_date(text, stated.date) for text in texts])
        # A spreadsheet may have rewritten a code such as 1900-01-01 in its user's own order.
        gaps = np.isin(
            years, [parse_date(code, order) for code in stated.missing for order in PATTERNS]
        )
        gaps |= [is_missing(text) or _is_code(text, stated) for text in texts]
        years[gaps] = np.nan
        for wrong, cause in (
            (np.isnan(years) & ~gaps, f"a cell that is no date like {PATTERNS[stated.date]}"),
            (gaps & (not self.keeps_gaps), "a missing date: fill it in or remove the row"),
        ):
            if len(rows := block.rows[wrong[positions]]):
                self.report(f"column {stated.name!r} has {cause}", rows, [*compress(texts, wrong)])
        return years[positions]

    def _name(self, index: int) -> str:
        return self.roles.features.get(index) or self.table.names[index]


def open_for(
    path: TableFile,
    options: TableOptions,
    expected: Sequence[str] = (),
    streamed: bool = False,
    report: Report = refuse,
) -> Table:
    """The table in a file. If it has no header, the schema names its columns."""
    table = open_table(path, options.layout, expected or needed_names(options), streamed, report)
    return named_by_schema(table, options)


def _is_code(text: str, stated: Column | None) -> bool:
    return stated is not None and any(value_key(text) == value_key(code) for code in stated.missing)


def _fault(text: str, stated: Column | None, keeps_gaps: bool) -> str | None:
    """What is wrong with a cell that is no finite number."""
    if _is_code(text, stated):
        return None if keeps_gaps else CODED_GAP
    return None if keeps_gaps and is_missing(text) else why_not_a_number(text)


def _with_rows_of_text(faults: list[_Fault], matrix: Floats) -> list[_Fault]:
    """A row of units or notes is one fault, and not one for each of its cells."""
    has_no_number = np.isnan(matrix).min(axis=1)
    notes: dict[int, tuple[str, str]] = {}
    for each in faults:
        for at in np.flatnonzero(has_no_number[each.rows]).tolist():
            if not (
                is_missing(cell := each.cells[at]) or is_number(cell) or each.cause == CODED_GAP
            ):
                notes.setdefault(int(each.rows[at]), (each.column, cell))
    found = [_Fault(name, NO_NUMBERS, np.array([at]), [cell]) for at, (name, cell) in notes.items()]
    for each in faults:
        if (kept := ~np.isin(each.rows, list(notes))).any():
            found.append(each._replace(rows=each.rows[kept], cells=[*compress(each.cells, kept)]))
    return found


def _has_only_gaps(block: Block, indices: Sequence[int], matrix: Matrix) -> bool:
    """Whether every NaN is known to be a gap. It spares wide tables a look at each column."""
    if isinstance(block, CellBlock):
        rows, columns = np.nonzero(np.isnan(matrix))
        return all(map(is_missing, set(block.cells[rows, np.asarray(indices, int)[columns]])))
    return isinstance(block, MatrixBlock)


def _columns_to_inspect(matrix: Matrix, only_infinite: bool) -> Indices:
    def wrong(values: Floats) -> Matrix:
        return np.isinf(values) if only_infinite else ~np.isfinite(values)

    if not isinstance(matrix, np.ndarray):
        return np.unique(matrix.indices[wrong(matrix.data)])
    found, size = np.zeros(matrix.shape[1], bool), max(1, BLOCK_CELLS // max(1, matrix.shape[1]))
    for start in range(0, len(matrix), size):
        if (cells := wrong(matrix[start : start + size])).any():
            found |= cells.any(axis=0)
    return np.flatnonzero(found)
