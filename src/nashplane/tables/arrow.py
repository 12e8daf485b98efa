"""Tables that Arrow reads: Parquet files, and the bulk of a large CSV file."""

import codecs
import io
import re
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import islice, zip_longest
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
from pyarrow import compute, csv, parquet

from nashplane.arrays import Indices
from nashplane.errors import InputError
from nashplane.tables.blocks import BLOCK_CELLS, Block, Matrix, Table, distinct
from nashplane.tables.cells import POINT, Notation, find_notation, holds_text
from nashplane.tables.options import MAX_LINE, Layout
from nashplane.tables.unpacking import check_unpacked_size

CSV_BLOCK_BYTES = 1 << 22
SAMPLE_ROWS = 200
LINE_END = re.compile(rb"\r\n?|\n")


def _is_numeric(kind: Any) -> bool:
    return pa.types.is_integer(kind) or kind in (pa.float32(), pa.float64())


@dataclass(frozen=True)
class ArrowBlock:
    """Arrow arrays by their index in the table."""

    rows: Indices
    arrays: dict[int, Any]
    notation: Notation

    def without_blank_rows(self) -> "ArrowBlock":
        """The rows that have at least one cell."""
        if not all(array.null_count for array in self.arrays.values()):
            return self
        filled = reduce(compute.or_, (array.is_valid() for array in self.arrays.values()))
        arrays = {index: array.filter(filled) for index, array in self.arrays.items()}
        kept = np.from_dlpack(compute.indices_nonzero(filled)).astype(np.int64)
        return ArrowBlock(self.rows[kept], arrays, self.notation)

    def numbers(self, indices: Sequence[int]) -> Matrix:
        if not (len(indices) and len(self.rows)):
            return np.empty((len(self.rows), len(indices)))
        batch = pa.RecordBatch.from_arrays(
            [self._numeric(at) for at in indices], [""] * len(indices)
        )
        matrix = batch.to_tensor(null_to_nan=True).to_numpy()
        return matrix if matrix.dtype.kind == "f" else matrix.astype(np.float64)

    def texts(self, index: int) -> tuple[Indices, list[str]]:
        array = self.arrays[index]
        try:
            encoded = array.cast(pa.large_string()).dictionary_encode(null_encoding="encode")
        except pa.ArrowException:
            raise InputError(
                f"column {index + 1} has the type {array.type}, which is neither a number nor "
                "text: leave it out with --ignore"
            ) from None
        values = [(value or "").strip() for value in encoded.dictionary.to_pylist()]
        return np.from_dlpack(encoded.indices).astype(np.int64), values

    def _numeric(self, index: int) -> Any:
        array = self.arrays[index]
        if _is_numeric(array.type):
            return array
        if pa.types.is_floating(array.type):
            return array.cast(pa.float32())
        codes, values = self.texts(index)
        notation = POINT if pa.types.is_decimal(array.type) else self.notation
        numbers = np.array([notation.parse(value, index) for value in values])[codes]
        # pa.array would import pandas.
        return pa.Array.from_buffers(pa.float64(), len(numbers), [None, pa.py_buffer(numbers)])


@dataclass(frozen=True)
class PlainCsv:
    """Delimited text with one row on each line, and nothing unusual in its numbers or quotes.

    Arrow forgives what Python's `csv` refuses, so it is trusted only where the two must agree.
    Text with a `banned` character is not plain, and neither is a `private` table's blank row.
    """

    encoding: str
    delimiter: str
    banned: str
    notation: Notation
    lines_above: int
    private: bool

    def blocks(
        self, file: BinaryIO, numeric: Sequence[bool], width: int, first_row: int
    ) -> Generator[Block, None, int | None]:
        """Yields blocks while the text is plain. If it stops early, returns the lines it read.

        `numeric` has an entry for each cell of a line. Those after the first `width` are empty.
        """
        done = 0
        for text in self._pieces(file):
            arrays = self._parse(text, numeric)
            if arrays is None or any(each.null_count < len(each) for each in arrays[width:]):
                return done
            lines = _count_lines(text)
            rows = np.arange(lines)
            if len(arrays[0]) < lines:
                rows = np.flatnonzero(list(map(bool, text.splitlines())))
            # There are fewer rows than these where a quoted cell runs over several lines.
            if len(arrays[0]) != len(rows):
                return done
            block = ArrowBlock(first_row + done + rows, dict(enumerate(arrays)), self.notation)
            block = block.without_blank_rows()
            if len(block.rows) < (lines if self.private else 1):
                return done
            yield block
            done += lines
        return None

    def _pieces(self, file: BinaryIO) -> Iterator[bytes]:
        """The lines of data in UTF-8, some megabytes at a time."""
        if not codecs.lookup(self.encoding).name.startswith("utf-8"):
            file = io.BufferedReader(
                pa.transcoding_input_stream(pa.input_stream(file), self.encoding, "utf-8")
            )
        above, is_first = self.lines_above, True
        while text := _read_lines(file):
            if is_first:
                text, is_first = text.removeprefix(codecs.BOM_UTF8), False
            if above:
                ends = [end.end() for end in islice(LINE_END.finditer(text), above)]
                text, above = (
                    text[ends[-1] if len(ends) == above else len(text) :],
                    above - len(ends),
                )
            if text:
                yield text

    def _parse(self, text: bytes, numeric: Sequence[bool]) -> list[Any] | None:
        # A piece of this length may end in mid-line, and Arrow would drop a byte-order mark.
        if len(text) >= MAX_LINE or text.startswith(codecs.BOM_UTF8):
            return None
        if any(mark.encode() in text for mark in self.banned):
            return None
        if self.delimiter == " " and b"  " in text:
            return None
        if b'"' in text and not _is_quoted_plainly(text, self.delimiter):
            return None
        kinds = {str(at): pa.float64() if each else pa.string() for at, each in enumerate(numeric)}
        try:
            table = csv.read_csv(
                pa.BufferReader(text),
                csv.ReadOptions(
                    column_names=list(kinds), block_size=len(text) + 1, use_threads=False
                ),
                csv.ParseOptions(delimiter=self.delimiter),
                csv.ConvertOptions(
                    column_types=kinds,
                    null_values=[""],
                    strings_can_be_null=True,
                    decimal_point=self.notation.decimal,
                ),
            )
        except pa.ArrowInvalid:
            return None
        if not table.num_rows:
            return None
        arrays: list[Any] = table.combine_chunks().to_batches()[0].columns
        return arrays


def _read_lines(file: BinaryIO) -> bytes:
    """The next whole lines. Measuring them first, where that is possible, saves a copy."""
    if not file.seekable():
        return file.read(CSV_BLOCK_BYTES) + file.readline(MAX_LINE)
    start = file.tell()
    file.seek(start + CSV_BLOCK_BYTES)
    rest = len(file.readline(MAX_LINE))
    file.seek(start)
    return file.read(CSV_BLOCK_BYTES + rest)


def _count_lines(text: bytes) -> int:
    characters = np.frombuffer(text, np.uint8)
    ends = characters == ord("\n")
    if b"\r" in text:
        ends[:-1] |= (characters[:-1] == ord("\r")) & ~ends[1:]
    return int(np.count_nonzero(ends[:-1])) + 1


def _is_quoted_plainly(text: bytes, delimiter: str) -> bool:
    """Whether each pair of quotes spans a whole cell, or meets the next pair as in "a""b"."""
    characters = np.frombuffer(text, np.uint8)
    quotes = np.flatnonzero(characters == ord('"'))
    # At either end of the text a quote is clipped to itself, which counts as an edge.
    beside = [
        characters.take(at, mode="clip").tobytes() for at in (quotes[::2] - 1, quotes[1::2] + 1)
    ]
    edges = b'"\r\n' + delimiter.encode()
    return len(quotes) % 2 == 0 and not b"".join(beside).translate(None, edges)


def parquet_table(source: Any, size: int, layout: Layout) -> Table:
    """A Parquet file of `size` bytes."""
    # By default Arrow keeps all that it has read, which a stream of rows does not need.
    file = parquet.ParquetFile(source, pre_buffer=False, buffer_size=1 << 16)
    stored, notation = file.schema_arrow.names, POINT
    check_unpacked_size(file.metadata.num_rows * len(stored), size)
    if len(set(stored)) < len(stored):
        raise InputError("two columns have the same name")

    def read(indices: Sequence[int], size: int) -> Iterator[Block]:
        first_row = 1
        for batch in file.iter_batches(size, columns=[stored[index] for index in indices]):
            rows = np.arange(first_row, first_row + batch.num_rows)
            yield ArrowBlock(rows, dict(zip(indices, batch.columns, strict=True)), notation)
            first_row += batch.num_rows

    def blocks(numbers: Sequence[int], texts: Sequence[int]) -> Iterator[Block]:
        indices = sorted({*numbers, *texts})
        return read(indices, max(256, BLOCK_CELLS // len(indices)))

    def sample(index: int) -> tuple[Indices, list[str]]:
        block = next(read([index], SAMPLE_ROWS), None)
        return distinct([]) if block is None else block.texts(index)

    def is_text(index: int, kind: Any) -> bool:
        opaque = pa.types.is_nested(kind) or "binary" in str(kind)
        return opaque or (not _is_numeric(kind) and holds_text(sample(index)[1]))

    kinds = file.schema_arrow.types
    text = frozenset(at for at, kind in enumerate(kinds) if is_text(at, kind))
    spelled = {
        at: sample(at) for at, kind in enumerate(kinds) if "string" in str(kind) and at not in text
    }
    columns = [
        [spelled[at][1][code] for code in spelled[at][0]] if at in spelled else []
        for at in range(max(spelled, default=-1) + 1)
    ]
    notation = find_notation(zip_longest(*columns, fillvalue=""), ",", layout)
    return Table([name.strip() for name in stored], True, blocks, sample, text, notation=notation)
