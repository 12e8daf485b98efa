"""Tables whose columns have types of their own, as in Parquet and the statistical formats."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import Any

import numpy as np
import pyarrow as pa

from nashplane.arrays import Indices
from nashplane.errors import InputError
from nashplane.tables.arrow import as_arrow, as_numpy
from nashplane.tables.blocks import BLOCK_CELLS, Matrix, Metadata, Table, distinct
from nashplane.tables.cells import POINT, Notation, cell_text, find_notation, holds_text
from nashplane.tables.options import Layout

SAMPLE_ROWS = 1000
#: Gives the columns with these indices as Arrow arrays, at most so many rows at a time.
Batches = Callable[[Sequence[int], int], Iterator[Sequence[Any]]]
#: For some columns, the label of each code.
ValueLabels = Mapping[int, Mapping[str, str]]


@dataclass(frozen=True)
class ColumnBlock:
    """Arrow arrays by their index in the table."""

    rows: Indices
    arrays: dict[int, Any]
    notation: Notation
    labels: ValueLabels = field(default_factory=dict)

    def numbers(self, indices: Sequence[int]) -> Matrix:
        if not (len(indices) and len(self.rows)):
            return np.empty((len(self.rows), len(indices)))
        batch = pa.RecordBatch.from_arrays(list(map(self._numeric, indices)), [""] * len(indices))
        matrix = batch.to_tensor(null_to_nan=True).to_numpy()
        return matrix if matrix.dtype.kind == "f" else matrix.astype(np.float64)

    def texts(self, index: int, rows: Indices | None = None) -> tuple[Indices, list[str]]:
        array, labels = self.arrays[index], self.labels.get(index, {})
        array = array if rows is None else array.take(as_arrow(np.ascontiguousarray(rows)))
        try:
            array = array if array.type == pa.float64() else array.cast(pa.large_string())
        except pa.ArrowException:
            raise InputError(
                f"column {index + 1} has the type {array.type}, which is neither a number nor "
                "text: leave it out with --ignore"
            ) from None
        coded = array.dictionary_encode(null_encoding="encode")
        values = ("" if each is None else cell_text(each) for each in coded.dictionary.to_pylist())
        return as_numpy(coded.indices).astype(np.int64), [labels.get(each, each) for each in values]

    def _numeric(self, index: int) -> Any:
        array = self.arrays[index]
        if pa.types.is_integer(array.type) or pa.types.is_floating(array.type):
            return array.cast(pa.float32()) if array.type == pa.float16() else array
        codes, values = replace(self, labels={}).texts(index)
        notation = POINT if pa.types.is_decimal(array.type) else self.notation
        return as_arrow(np.array([notation.parse(value, index) for value in values])[codes])


def columnar_table(
    schema: Any, batches: Batches, layout: Layout, metadata: Metadata, labels: ValueLabels
) -> Table:
    """The table with this Arrow schema. `metadata` has what the columns' types do not show."""
    kinds, notation = schema.types, POINT
    if len(set(schema.names)) < len(kinds):
        raise InputError("two columns have the same name")

    def read(indices: Sequence[int], size: int) -> Iterator[ColumnBlock]:
        first = 1
        for arrays in batches(indices, size):
            rows = first + np.arange(len(arrays[0]))
            yield ColumnBlock(rows, dict(zip(indices, arrays, strict=True)), notation, labels)
            first += len(rows)

    def blocks(numbers: Sequence[int], texts: Sequence[int]) -> Iterator[ColumnBlock]:
        indices = sorted({*numbers, *texts})
        return read(indices, max(256, BLOCK_CELLS // len(indices)))

    def sample(index: int) -> tuple[Indices, list[str]]:
        block = next(read([index], SAMPLE_ROWS), None)
        return distinct([]) if block is None else block.texts(index)

    def having(*tests: Callable[[Any], bool]) -> set[int]:
        return {at for at, kind in enumerate(kinds) if any(test(kind) for test in tests)}

    dates = having(pa.types.is_date, pa.types.is_time, pa.types.is_timestamp)
    categorical = metadata.categorical | having(pa.types.is_dictionary)
    text = dates | categorical | having(pa.types.is_nested, lambda kind: "binary" in str(kind))
    spelled: list[list[str]] = [[] for _ in kinds]
    for index in having(lambda kind: "string" in str(kind) or "extension" in str(kind)) - text:
        # A column that starts with gaps is judged by its first values, however late they come.
        for block in read([index], SAMPLE_ROWS):
            codes, values = block.texts(index)
            if verdict := holds_text(values):
                text.add(index)
            elif verdict is not None:
                spelled[index] = [values[code] for code in codes]
            if verdict is not None:
                break
    rows, numeric = list(zip_longest(*spelled, fillvalue="")), np.flatnonzero([*map(len, spelled)])
    notation = find_notation(rows, numeric.tolist(), ",", layout) or Notation(grouped=frozenset())
    return Table(
        [name.strip() for name in schema.names],
        True,
        blocks,
        sample,
        frozenset(text),
        metadata=replace(metadata, dates=frozenset(dates), categorical=categorical),
    )
