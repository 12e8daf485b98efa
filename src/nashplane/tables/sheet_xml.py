"""What Calamine does not tell about a sheet, read from the XML of an .xlsx or .ods file.

Calamine sets memory aside for a sheet's whole rectangle, so that is measured first. It also shows
a formula with no stored value as an empty cell.
"""

import re
from collections.abc import Callable
from functools import cache
from pathlib import PurePosixPath
from xml.etree import ElementTree
from xml.parsers import expat
from zipfile import ZipFile

from nashplane.errors import InputError
from nashplane.tables.options import FREE_SHEET_CELLS, MAX_SPARSENESS

XLSX_INDEX, ODS_CONTENT = "xl/workbook.xml", "content.xml"
Attributes = dict[str, str]


class _Extent:
    """The rectangle from A1 that holds a sheet's filled cells."""

    def __init__(self) -> None:
        self.rows = self.columns = self.filled = 0

    def add(self, row: int, column: int) -> None:
        self.rows, self.columns = max(self.rows, row), max(self.columns, column)
        self.filled += 1

    def check(self) -> None:
        if self.rows * self.columns > FREE_SHEET_CELLS + MAX_SPARSENESS * self.filled:
            raise InputError(
                f"a sheet spans {self.rows:,} rows and {self.columns:,} columns, more than the "
                f"limit of {FREE_SHEET_CELLS:,} cells plus {MAX_SPARSENESS} for each that is "
                "filled: delete any stray cell far from the table"
            )


def _scan(archive: ZipFile, member: str, start: Callable[[str, Attributes], None]) -> None:
    parser = expat.ParserCreate()
    parser.StartElementHandler = start
    with archive.open(member) as file:
        parser.ParseFile(file)


@cache
def _column_number(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**power for power, letter in enumerate(letters[::-1]))


def _member(archive: ZipFile, sheet: str) -> str:
    index = ElementTree.fromstring(archive.read(XLSX_INDEX))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    entries = {each.get("name"): each.attrib for each in index.iterfind(".//{*}sheet")}
    (link,) = (value for key, value in entries[sheet].items() if re.search(r"\bid$", key))
    target = {each.attrib["Id"]: each.attrib["Target"] for each in links}[link]
    members = {name.lower(): name for name in archive.namelist()}
    path = PurePosixPath("/" if target.startswith("xl/") else "/xl", target)
    return members[str(path)[1:].lower()]


def check_xlsx_sheet(archive: ZipFile, sheet: str) -> set[int]:
    """Refuse a sheet that is too large. Returns the rows where a formula should leave a value."""
    extent, formulas = _Extent(), dict[int, int]()
    row = column = 0
    is_text = False

    def start(tag: str, attributes: Attributes) -> None:
        nonlocal row, column, is_text
        tag = tag.rpartition(":")[2]
        if tag == "c":
            letters = attributes.get("r", "").rstrip("0123456789")
            column = _column_number(letters[:4].upper()) or column + 1
            row = int(attributes["r"][len(letters) :]) if letters else row
            is_text = attributes.get("t") == "str"
        elif tag in ("v", "is"):
            extent.add(row, column)
            # A formula can give empty text, and its row is then blank on the screen too.
            if is_text and formulas.get(row) == column:
                del formulas[row]
        elif tag == "f":
            extent.add(row, column)
            formulas.setdefault(row, column)
        elif tag == "row":
            row, column = int(attributes.get("r", row + 1)), 0

    _scan(archive, _member(archive, sheet), start)
    extent.check()
    return set(formulas)


def check_ods(archive: ZipFile) -> None:
    """Refuse a workbook in which any sheet is too large: Calamine loads them all."""
    extents = [_Extent()]
    row = column = 0

    def start(tag: str, attributes: Attributes) -> None:
        nonlocal row, column
        if tag == "table:table":
            extents.append(_Extent())
            row = 0
        elif tag == "table:table-row":
            row, column = row + int(attributes.get("table:number-rows-repeated", 1)), 0
        elif tag.endswith("table-cell"):
            column += int(attributes.get("table:number-columns-repeated", 1))
            if "office:value-type" in attributes or "table:formula" in attributes:
                extents[-1].add(row, column)

    _scan(archive, ODS_CONTENT, start)
    for extent in extents:
        extent.check()
