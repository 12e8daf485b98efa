"""From a path to a table, whatever its format."""

import io
import lzma
import math
import shutil
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from xml.parsers.expat import ExpatError

from nashplane.columns.names import name_key
from nashplane.errors import InputError
from nashplane.tables.blocks import Block, Report, Table, dense, refuse
from nashplane.tables.cells import cell_text, is_number
from nashplane.tables.frames import InMemory
from nashplane.tables.matrices import libsvm_table, numpy_table
from nashplane.tables.options import Layout
from nashplane.tables.private import private_format
from nashplane.tables.signatures import START_BYTES, recognise
from nashplane.tables.unpacking import DAMAGED, Opener, is_packed, opener_for

FilePath = str | PathLike[str]
TableFile = FilePath | InMemory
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
            raise InputError(f"{path}: {DAMAGED}") from None
        raise


def open_table(
    path: TableFile,
    layout: Layout,
    expected: Sequence[str] = (),
    streamed: bool = False,
    report: Report = refuse,
) -> Table:
    """The table in a file. `expected` has the names that its header should hold, if known.

    A row of text or of a sheet that has too few or too many cells goes to `report`.
    """
    if (layout.skip_rows or 0) < 0:
        raise InputError("--skip-rows must not be negative")
    if layout.transpose and layout.private:
        raise InputError(
            "a private table needs a row for each sample, so that no sample decides how another "
            "is read: save it that way, and leave out --transpose"
        )
    table = _open(path, layout, expected, streamed, report)
    return _renamed(table, layout.names) if layout.names else table


def _open(
    path: TableFile, layout: Layout, expected: Sequence[str], streamed: bool, report: Report
) -> Table:
    # A format's reader is imported only when it is needed, for start-up time.
    if isinstance(path, InMemory) or Path(path).is_dir():
        from nashplane.tables.parquet import folder_table, parquet_table

        if isinstance(path, InMemory):
            return parquet_table(io.BytesIO(path.data), len(path.data), layout, expected)
        return folder_table(Path(path), layout, expected)
    path = Path(path)
    opener, kind, size = opener_for(path), format_of(path, layout), path.stat().st_size
    if layout.private and not layout.format:
        kind = private_format(kind, expected)
    if layout.transpose and kind not in ("csv", "parquet", "excel", "numpy"):
        raise InputError(f"--transpose does not apply to {kind}, which has a sample in each row")
    match kind:
        case "csv":
            from nashplane.tables.delimited import delimited_table

            return delimited_table(opener, layout, expected, report)
        case "libsvm":
            return libsvm_table(opener, layout, expected)
        case "numpy":
            return numpy_table(_seekable(path, opener), size, layout, streamed)
        case "parquet":
            from nashplane.tables.parquet import parquet_table

            return parquet_table(_seekable(path, opener), size, layout, expected)
        case "excel":
            from nashplane.tables.workbook import workbook_table

            return workbook_table(_in_memory(opener), size, layout, expected, report)
        case "arff":
            from nashplane.tables.arff import arff_table

            return arff_table(opener, size, layout)
        case _:
            from nashplane.tables.statistical import statistical_table

            return statistical_table(kind, _seekable(path, opener), path, layout)


def format_of(path: FilePath, layout: Layout) -> str:
    """The format that the user named, or else the one that the file's first bytes show."""
    path = Path(path)
    if layout.format or path.is_dir():
        return layout.format or "parquet"
    with opener_for(path)() as file:
        start = file.read(START_BYTES)
    return recognise(start, (path.with_suffix("") if is_packed(path) else path).suffix.lower())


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


def read_cells(path: FilePath, numeric: Sequence[str]) -> list[dict[str, str]]:
    """A small table with a header as text, one dictionary a row, keyed by `name_key`.

    Under the `numeric` keys, numbers have a decimal point and no marks between thousands.
    """
    rows: list[dict[str, str]] = []
    with blaming(path):
        table = open_table(path, Layout(header=True, padded=True))
        keys, indices = [name_key(name) for name in table.names], range(len(table.names))
        if len(set(keys) - {""}) < len(keys) - keys.count(""):
            raise InputError("two columns have the same name")
        for block in table.blocks([at for at in indices if keys[at] in numeric], indices):
            columns = [_cells(block, at, keys[at] in numeric) for at in indices]
            rows += [dict(zip(keys, row, strict=True)) for row in zip(*columns, strict=True)]
    return rows


def _cells(block: Block, index: int, is_numeric: bool) -> list[str]:
    codes, values = block.texts(index)
    cells = [values[code] for code in codes]
    for row, number in enumerate(dense(block.numbers([index]))[:, 0].tolist() * is_numeric):
        if is_number(cells[row]) and not cells[row].strip("+-").isalnum():
            if math.isnan(number):
                raise InputError(
                    f"{cells[row]} could have decimals or thousands: write every number with the "
                    "same decimal mark, and with no mark between thousands"
                )
            cells[row] = cell_text(number)
    return cells
