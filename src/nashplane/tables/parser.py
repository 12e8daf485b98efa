"""The CSV parser, which is Arrow's. Its text is whole lines that each end in "\\n".

`split` reads any rows as text. Where the rows are all alike, `columns` reads them far more quickly.
"""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute, csv

from nashplane.tables.arrow import as_arrow, as_numpy
from nashplane.tables.cells import POINT, Notation
from nashplane.tables.columnar import ColumnBlock

#: The commonest of `MISSING`. Each costs time in every column, and `split` reads the others.
GAPS = ["", "NA", "N/A", "#N/A", "NULL", "?", "."]
# Arrow sets aside some kilobytes for each column.
MAX_TYPED_COLUMNS = 5_000


def well_quoted(text: bytes, delimiter: str, one_line: bool = False) -> bytes:
    """The rows before the first misplaced or open quote. Arrow would read "1.5"2 as 1.52."""
    mark, pad = re.escape(delimiter), "" if delimiter == " " else " *"
    inside = '[^"\n]*' if one_line else '[^"]*'
    cell = f'{pad}(?:"{inside}(?:""{inside})*"{pad}|[^" {mark}\n][^{mark}\n]*|)'
    rows = f"^(?:(?:{cell}{mark})*{cell}\n)*"
    # Arrow's regular expressions are the quicker, but only Python's tell where they stop.
    if b'"' not in text or compute.match_substring_regex(as_arrow(text), rows + "$")[0].as_py():
        return text
    found = re.match(rows.replace("*", "*+").encode(), text)
    return found[0] if found else b""


def split(text: bytes, delimiter: str, line: int) -> Iterator[tuple[int, list[str]]]:
    """The rows of `well_quoted` text that starts at this `line`, each after its line's number.

    Arrow gets one cell a line and a mark after each row, so that rows may have any length.
    """
    lines = b"\0\n" + text.replace(b"\n", b"\n\0\n").replace(delimiter.encode(), b"\n")
    if (is_quoted := b'"' in text) and b"\n " in lines:
        # To Arrow, a quote after a space is part of the text.
        lines = re.sub(rb'\n *("[^"]*+(?:""[^"]*+)*+")', rb"\n\1", lines)
    # The check of the encoding is left to Python, whose error tells it from damage.
    options = {"null_values": ["\0"], "strings_can_be_null": True, "check_utf8": False}
    # Empty lines are empty cells, except that a run of spaces is one delimiter.
    (cells,) = _read(lines, delimiter, [pa.string()], delimiter == " ", **options)
    if is_quoted:
        cells = compute.replace_substring(cells, "\n", delimiter)
        cells = compute.replace_substring(cells, f"{delimiter}\0{delimiter}", "\n")
    ends = as_numpy(compute.indices_nonzero(cells.is_null()))
    for start, end in pairwise(map(int, ends)):
        yield line, (row := cells[start + 1 : end].to_pylist())
        line += 1 + ("".join(row).count("\n") if is_quoted else 0)


def columns(
    text: bytes,
    lines: range,
    delimiter: str,
    numeric: Sequence[bool],
    width: int,
    notation: Notation | None,
) -> ColumnBlock | None:
    """The rows of `well_quoted` text, or None unless `split` must give the same.

    So each line is empty or has a cell for each entry of `numeric`, the numeric cells hold a gap
    or a plain number, and those after the first `width` are empty.
    """
    if not width <= len(numeric) <= MAX_TYPED_COLUMNS or _is_padded(text, delimiter):
        return None
    pointed = set(notation.pointed if notation else ())
    kinds = [
        pa.float64() if each and at not in pointed else pa.string()
        for at, each in enumerate(numeric)
    ]
    try:
        # No text holds a "\r", so until there is a notation only whole numbers pass.
        decimal = notation.decimal if notation else "\r"
        arrays = _read(text, delimiter, kinds, True, null_values=GAPS, decimal_point=decimal)
        for at in filter(numeric.__getitem__, pointed):
            if as_numpy(compute.find_substring(arrays[at], ".")).min(initial=0) < 0:
                return None
            arrays[at] = arrays[at].cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    rows = np.arange(lines.start, lines.stop)
    if len(arrays[0]) < len(rows):
        rows = rows[list(map(bool, text.split(b"\n")[:-1]))]
    # A quoted cell may run over several lines, and a row of gaps may be blank or not.
    if len(arrays[0]) == len(rows) and all(_is_empty(each).all() for each in arrays[width:]):
        for is_blank in accumulate(map(_is_empty, arrays[:width]), np.logical_and):
            if len(rows) and not is_blank.any():
                return ColumnBlock(rows, dict(enumerate(arrays)), notation or POINT)
    return None


def _is_padded(text: bytes, delimiter: str) -> bool:
    """Whether Arrow would keep spaces that `split` drops, or drop a byte-order mark."""
    spaced = ["  ", "\n ", " \n"] if delimiter == " " else [delimiter + " ", "\n "] * (b'"' in text)
    is_spaced = any(b" " in text and each.encode() in text for each in spaced)
    return is_spaced or text.startswith((b" ", BOM_UTF8))


def _is_empty(array: Any) -> Any:
    if array.type == pa.string():
        return as_numpy(compute.binary_length(compute.utf8_trim_whitespace(array))) == 0
    return as_numpy(array.is_null().cast(pa.uint8())) == 1


def _read(
    text: bytes, delimiter: str, kinds: Sequence[Any], skips_empty: bool, **options: Any
) -> list[Any]:
    types = {str(at): kind for at, kind in enumerate(kinds)}
    table = csv.read_csv(
        pa.BufferReader(text),
        csv.ReadOptions(column_names=list(types), block_size=len(text) + 1, use_threads=False),
        csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=skips_empty),
        csv.ConvertOptions(column_types=types, **options),
    )
    return [each.chunk(0) if each.num_chunks == 1 else each.combine_chunks() for each in table]
