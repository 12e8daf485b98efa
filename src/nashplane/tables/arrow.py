"""Tables that Arrow reads: Parquet files, and the bulk of a large CSV file."""

import io
import os
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
from pyarrow import compute, csv, parquet

from nashplane.arrays import Indices
from nashplane.errors import InputError
from nashplane.tables.blocks import BLOCK_CELLS, Block, Matrix, Table, distinct
from nashplane.tables.cells import decimal_mark, holds_text, parse_number

CSV_BLOCK_BYTES = 1 << 22
SAMPLE_ROWS = 200


def _is_numeric(kind: Any) -> bool:
    return pa.types.is_integer(kind) or kind in (pa.float32(), pa.float64())


@dataclass(frozen=True)
class ArrowBlock:
    """Arrow arrays by their place in the table."""

    rows: Indices
    arrays: dict[int, Any]
    decimal: str

    @classmethod
    def of(cls, batch: Any, places: Sequence[int], first_row: int, decimal: str) -> "ArrowBlock":
        """The columns of a batch whose first row has this number."""
        rows = np.arange(first_row, first_row + batch.num_rows)
        return cls(rows, dict(zip(places, batch.columns, strict=True)), decimal)

    def without_blank_rows(self) -> "ArrowBlock":
        """The rows that have at least one cell."""
        if not all(array.null_count for array in self.arrays.values()):
            return self
        filled = reduce(compute.or_, (array.is_valid() for array in self.arrays.values()))
        arrays = {place: array.filter(filled) for place, array in self.arrays.items()}
        kept = np.from_dlpack(compute.indices_nonzero(filled)).astype(np.int64)
        return ArrowBlock(self.rows[kept], arrays, self.decimal)

    def numbers(self, places: Sequence[int]) -> Matrix:
        if not (len(places) and len(self.rows)):
            return np.empty((len(self.rows), len(places)))
        batch = pa.RecordBatch.from_arrays([self._numeric(at) for at in places], [""] * len(places))
        matrix = batch.to_tensor(null_to_nan=True).to_numpy()
        return matrix if matrix.dtype.kind == "f" else matrix.astype(np.float64)

    def texts(self, place: int) -> tuple[Indices, list[str]]:
        array = self.arrays[place]
        try:
            encoded = array.cast(pa.large_string()).dictionary_encode(null_encoding="encode")
        except pa.ArrowException:
            raise InputError(
                f"column {place + 1} has the type {array.type}, which is neither a number nor "
                "text: leave it out with --ignore"
            ) from None
        values = [(value or "").strip() for value in encoded.dictionary.to_pylist()]
        return np.from_dlpack(encoded.indices).astype(np.int64), values

    def _numeric(self, place: int) -> Any:
        array = self.arrays[place]
        if _is_numeric(array.type):
            return array
        if pa.types.is_floating(array.type):
            return array.cast(pa.float32())
        codes, values = self.texts(place)
        decimal = "." if pa.types.is_decimal(array.type) else self.decimal
        numbers = np.array([parse_number(value, decimal) for value in values])[codes]
        # pa.array would import pandas.
        return pa.Array.from_buffers(pa.float64(), len(numbers), [None, pa.py_buffer(numbers)])


@dataclass(frozen=True)
class PlainCsv:
    """Delimited text with one row on each line, and nothing unusual in its numbers."""

    encoding: str
    delimiter: str
    decimal: str
    lines_above: int

    def blocks(
        self, file: BinaryIO, numeric: Sequence[bool], width: int, first_row: int
    ) -> Generator[Block, None, int | None]:
        """Yields blocks while the text is plain. If it stops early, returns the lines it read.

        `numeric` has an entry for each cell of a line. Those after the first `width` are empty.
        """
        done = 0
        try:
            for batch in self._open(file, numeric):
                arrays = batch.columns
                if any(_is_quoted_oddly(array) for array in arrays if array.type == pa.string()):
                    return done
                if any(array.null_count < len(array) for array in arrays[width:]):
                    return done
                block = ArrowBlock.of(batch, range(len(arrays)), first_row + done, self.decimal)
                yield block.without_blank_rows()
                done += batch.num_rows
        except pa.ArrowInvalid:
            return done
        return None

    def _open(self, file: BinaryIO, numeric: Sequence[bool]) -> Any:
        kinds = {str(at): pa.float64() if each else pa.string() for at, each in enumerate(numeric)}
        # Arrow's own threads read a plain file without waiting for Python's lock.
        is_plain = isinstance(getattr(file, "raw", None), io.FileIO)
        return csv.open_csv(
            pa.OSFile(os.fspath(file.name)) if is_plain else file,
            csv.ReadOptions(
                column_names=list(kinds),
                skip_rows=self.lines_above,
                encoding=self.encoding.removesuffix("-sig"),
                block_size=CSV_BLOCK_BYTES,
            ),
            csv.ParseOptions(delimiter=self.delimiter, ignore_empty_lines=False),
            csv.ConvertOptions(
                column_types=kinds,
                null_values=[""],
                strings_can_be_null=True,
                decimal_point=self.decimal,
            ),
        )


def _is_quoted_oddly(strings: Any) -> bool:
    """Arrow lets a stray quote swallow the lines after it, and keeps one that follows a space."""
    data = strings.buffers()[2]
    characters = data.to_pybytes() if data else b""
    return any(mark in characters for mark in (b"\n", b"\r", b'"'))


def parquet_table(source: Any, decimal: str | None) -> Table:
    """A Parquet file."""
    # By default Arrow keeps all that it has read, which a stream of rows does not need.
    file = parquet.ParquetFile(source, pre_buffer=False, buffer_size=1 << 16)
    stored = file.schema_arrow.names
    if len(set(stored)) < len(stored):
        raise InputError("two columns have the same name")

    def read(places: Sequence[int], size: int) -> Iterator[Block]:
        first_row = 1
        for batch in file.iter_batches(size, columns=[stored[place] for place in places]):
            yield ArrowBlock.of(batch, places, first_row, decimal or ".")
            first_row += batch.num_rows

    def blocks(numbers: Sequence[int], texts: Sequence[int]) -> Iterator[Block]:
        places = sorted({*numbers, *texts})
        return read(places, max(256, BLOCK_CELLS // len(places)))

    def sample(place: int) -> tuple[Indices, list[str]]:
        block = next(read([place], SAMPLE_ROWS), None)
        return distinct([]) if block is None else block.texts(place)

    def is_text(place: int, kind: Any) -> bool:
        opaque = pa.types.is_nested(kind) or "binary" in str(kind)
        return opaque or (not _is_numeric(kind) and holds_text(sample(place)[1]))

    kinds = file.schema_arrow.types
    text = frozenset(at for at, kind in enumerate(kinds) if is_text(at, kind))
    spelled = [at for at, kind in enumerate(kinds) if "string" in str(kind) and at not in text]
    decimal = decimal or decimal_mark([sample(place)[1] for place in spelled], ",")
    return Table([name.strip() for name in stored], True, blocks, sample, text, decimal=decimal)
