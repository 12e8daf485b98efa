"""Excel and OpenDocument workbooks."""

from collections.abc import Sequence
from typing import BinaryIO

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from nashplane.errors import InputError
from nashplane.names import find_names, listed
from nashplane.tables.blocks import Table
from nashplane.tables.cells import Cell
from nashplane.tables.grid import Grid
from nashplane.tables.options import Layout

SAMPLE_ROWS = 1000
NOTE_ROWS = 30


def _cell(value: object) -> Cell:
    return value if isinstance(value, float) else str(value)


def workbook_table(file: BinaryIO, layout: Layout, expected: Sequence[str]) -> Table:
    """The chosen sheet, or the only visible one with a table. Formulas give their values."""
    try:
        book = CalamineWorkbook.from_filelike(file)
        sheet = _sheet(book, _sheet_name(book, layout.sheet))
        above, left = sheet.start or (0, 0)
        rows = [list(map(_cell, row[left:])) for row in sheet.to_python(skip_empty_area=False)]
    except CalamineError:
        raise InputError("it is damaged, protected by a password, or not a workbook") from None
    grid = Grid.of(rows[: above + (layout.skip_rows or 0) + SAMPLE_ROWS], layout, expected)
    start = grid.heading.start
    return grid.table(lambda *_: grid.blocks(rows[start:], start + 1))


def _sheet(book: CalamineWorkbook, name: str) -> CalamineSheet:
    return book.get_sheet_by_name(name, load_merged_cells=False)


def _holds_table(sheet: CalamineSheet) -> bool:
    """Whether a sheet is more than empty or a few lines of notes."""
    if sheet.height > NOTE_ROWS or (sheet.height > 1 and sheet.width > 1):
        return True
    return any(isinstance(cell, float) for row in sheet.to_python() for cell in row)


def _sheet_name(book: CalamineWorkbook, chosen: str | None) -> str:
    names = book.sheet_names
    if chosen is not None:
        (place,) = find_names([chosen], names)
        if place is None:
            raise InputError(f"it has no sheet {chosen!r}, only {listed(names)}")
        return names[place]
    used = [each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
    if len(used) > 1:
        used = [name for name in used if _holds_table(_sheet(book, name))]
    if len(used) > 1:
        raise InputError(f"it has the sheets {listed(used)}: choose one with --sheet")
    return (used or names)[0]
