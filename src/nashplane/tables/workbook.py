"""Excel and OpenDocument workbooks."""

from collections.abc import Collection, Sequence
from io import BytesIO
from xml.etree.ElementTree import ParseError
from zipfile import ZipFile

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetVisibleEnum,
)

from nashplane.columns.names import find_names, listed
from nashplane.errors import InputError
from nashplane.tables.blocks import Report, Table
from nashplane.tables.cells import Cell
from nashplane.tables.grid import Grid
from nashplane.tables.heading import extent
from nashplane.tables.options import Layout
from nashplane.tables.sheet_xml import ODS_CONTENT, XLSX_INDEX, check_ods, check_xlsx_sheet
from nashplane.tables.transposed import columns_of, transposed_table
from nashplane.tables.unpacking import check_archive

NOTE_ROWS = 30
NO_VALUE = "#N/A"


def _cell(value: object) -> Cell:
    if isinstance(value, float):
        return value
    return NO_VALUE if isinstance(value, CellError) else str(value)


class _Book:
    """A workbook whose sheets are measured before they are loaded."""

    def __init__(self, file: BytesIO, size: int) -> None:
        self._xlsx = None
        if file.getvalue().startswith(b"PK"):
            archive = ZipFile(BytesIO(file.getvalue()))
            check_archive(archive, size)
            if XLSX_INDEX in archive.namelist():
                self._xlsx = archive
            elif ODS_CONTENT in archive.namelist():
                check_ods(archive)
        self._book = CalamineWorkbook.from_filelike(file)
        self.names = self._book.sheet_names
        self.visible = [
            each.name
            for each in self._book.sheets_metadata
            if each.visible == SheetVisibleEnum.Visible
        ]

    def sheet(self, name: str) -> tuple[CalamineSheet, Collection[int]]:
        """A sheet, and the numbers of the rows in which a formula should have left a value."""
        formulas = check_xlsx_sheet(self._xlsx, name) if self._xlsx else ()
        return self._book.get_sheet_by_name(name, load_merged_cells=False), formulas


def workbook_table(
    file: BytesIO, size: int, layout: Layout, expected: Sequence[str], report: Report
) -> Table:
    """The chosen sheet, or the only visible one with a table. Formulas give their values.

    An error, or a formula with no stored value, is a missing cell.
    """
    try:
        book = _Book(file, size)
        sheet, formulas = book.sheet(_sheet_name(book, layout))
        values = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    except InputError:
        raise
    except (CalamineError, ParseError, LookupError, ValueError):
        raise InputError("it is damaged, protected by a password, or not a workbook") from None
    # One row's cell could move the edge of a private table, and with it every numbered column.
    left = sheet.start[1] if sheet.start and not layout.private else 0
    rows = [list(map(_cell, row[left:])) for row in values]
    rows += [[]] * (max(formulas, default=0) - len(rows))
    for number in formulas:
        if not extent(rows[number - 1]):
            rows[number - 1] = [NO_VALUE] * max(1, sheet.width)
    below = list(enumerate(rows, 1))[layout.skip_rows :]
    if layout.transpose:
        return transposed_table(columns_of(iter(below), object), layout, expected)
    grid = Grid(iter(below), layout, expected, report=report)
    return grid.table(lambda numbers, _: grid.blocks(iter(below), numbers))


def _holds_table(sheet: CalamineSheet) -> bool:
    """Whether a sheet is more than empty or a few lines of notes."""
    if sheet.height > NOTE_ROWS or (sheet.height > 1 and sheet.width > 1):
        return True
    return any(isinstance(cell, float) for row in sheet.to_python() for cell in row)


def _sheet_name(book: _Book, layout: Layout) -> str:
    names, used = book.names, book.visible
    if layout.sheet is not None:
        (index,) = find_names([layout.sheet], names)
        if index is None:
            raise InputError(f"it has no sheet {layout.sheet!r}, only {listed(names)}")
        return names[index]
    if len(used) > 1 and not layout.private:
        used = [name for name in used if _holds_table(book.sheet(name)[0])]
    if len(used) > 1:
        raise InputError(f"it has the sheets {listed(used)}: choose one with --sheet")
    return (used or names)[0]
