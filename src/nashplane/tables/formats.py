"""From a path to a table, whatever its format."""

import io
import lzma
import math
import re
import shutil
import zipfile
import zlib
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from xml.parsers.expat import ExpatError

from nashplane.columns.names import name_key
from nashplane.errors import InputError
from nashplane.tables.blocks import Table
from nashplane.tables.cells import NUMBER, PLAIN, Notation
from nashplane.tables.delimited import DelimitedFile
from nashplane.tables.frames import InMemory
from nashplane.tables.matrices import libsvm_table, numpy_table
from nashplane.tables.options import Layout
from nashplane.tables.private import private_format
from nashplane.tables.unpacking import Opener, is_packed, opener_for

FilePath = str | PathLike[str]
TableFile = FilePath | InMemory
SIGNATURES = {b"PAR1": "parquet", b"\x93NUMPY": "numpy", b"\xd0\xcf\x11\xe0": "excel"}
# Any comments and rows of zeros, and then a label with its first index:value.
LIBSVM_START = re.compile(
    rb"(?:(?:#[^\n]*+|[-+\d. \t\r]*+)\n)*+ *[-+]?[\d.e]+[ \t]+(?:qid:\d+ +)?\d+:[-+.\w]+\s"
)
DAMAGE = (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, ExpatError)


@contextmanager
def blaming(path: TableFile) -> Iterator[None]:
    """Name the file in whatever goes wrong with it. Libraries' messages could quote a cell."""
    try:
        yield
    except InputError as error:
        error.args = (f"{path}: {error}",)
        raise
    except UnicodeError:
        raise InputError(
            f"{path}: the text is not in the expected encoding: save it as UTF-8, or name its "
            "encoding, as in --encoding cp1252"
        ) from None
    except Exception as error:
        is_unreadable = isinstance(error, OSError) and error.errno is None
        if is_unreadable or isinstance(error, DAMAGE) or type(error).__module__ == "pyarrow.lib":
            raise InputError(f"{path}: it is damaged, cut short or in another format") from None
        raise


def open_table(
    path: TableFile, layout: Layout, expected: Sequence[str] = (), streamed: bool = False
) -> Table:
    """The table in a file. `expected` has the names that its header should hold, if known."""
    if (layout.skip_rows or 0) < 0:
        raise InputError("--skip-rows must not be negative")
    if isinstance(path, InMemory):
        from nashplane.tables.arrow import parquet_table

        table = parquet_table(io.BytesIO(path.data), len(path.data), layout)
        return _renamed(table, layout.names) if layout.names else table
    opener = opener_for(Path(path))
    kind, size = format_of(path, layout), Path(path).stat().st_size
    if layout.private and not layout.format:
        kind = private_format(kind, expected)
    # Arrow and the workbook reader are imported only for their own formats, for start-up time.
    if kind == "csv":
        table = DelimitedFile(opener, layout, expected).table()
    elif kind == "libsvm":
        table = libsvm_table(opener, layout, expected)
    elif kind == "numpy":
        table = numpy_table(_seekable(Path(path), opener), size, layout.sheet, streamed)
    elif kind == "parquet":
        from nashplane.tables.arrow import parquet_table

        table = parquet_table(_seekable(Path(path), opener), size, layout)
    else:
        from nashplane.tables.workbook import workbook_table

        table = workbook_table(_in_memory(opener), size, layout, expected)
    return _renamed(table, layout.names) if layout.names else table


def format_of(path: FilePath, layout: Layout) -> str:
    """The format that the user named, or else the one that the file's first bytes show."""
    if layout.format:
        return layout.format
    with opener_for(Path(path))() as file:
        start = file.read(4096)
    if start.startswith(b"PK\x03\x04"):
        return "numpy" if b".npy" in start[:300] else "excel"
    for signature, kind in SIGNATURES.items():
        if start.startswith(signature):
            return kind
    return "libsvm" if LIBSVM_START.match(start.removeprefix(BOM_UTF8) + b"\n") else "csv"


def _seekable(path: Path, opener: Opener) -> str | io.BytesIO:
    return _in_memory(opener) if is_packed(path) else str(path)


def _in_memory(opener: Opener) -> io.BytesIO:
    content = io.BytesIO()
    with opener() as file:
        shutil.copyfileobj(file, content)
    content.seek(0)
    return content


def _renamed(table: Table, names: Sequence[str]) -> Table:
    width = len(table.names) if table.label is None else table.label
    if len(names) != width:
        raise InputError(f"it has {width} columns, but --names lists {len(names)}")
    return replace(table, names=[*names, *table.names[width:]], named=True)


def read_cells(path: FilePath, layout: Layout | None = None) -> list[dict[str, str]]:
    """A small table with a header as text, one dictionary a row, keyed by `name_key`.

    Numbers have a decimal point and no marks between thousands.
    """
    rows: list[dict[str, str]] = []
    with blaming(path):
        table = open_table(path, replace(layout or Layout(), header=True))
        keys, indices = [name_key(name) for name in table.names], range(len(table.names))
        if len(set(keys) - {""}) < len(keys) - keys.count(""):
            raise InputError("two columns have the same name")
        for block in table.blocks((), indices):
            columns = []
            for index in indices:
                codes, values = block.texts(index)
                values = [_plain(text, index, table.notation) for text in values]
                columns.append([values[code] for code in codes])
            rows += [dict(zip(keys, row, strict=True)) for row in zip(*columns, strict=True)]
    return rows


def _plain(text: str, index: int, notation: Notation) -> str:
    if not NUMBER[notation.decimal].fullmatch(text):
        return text
    if math.isnan(notation.parse(text, index)):
        raise InputError(
            f"{text} could have decimals or thousands: write every number with the same decimal "
            "mark, and with no mark between thousands"
        )
    return text.translate(PLAIN[notation.decimal])
