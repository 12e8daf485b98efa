"""A Parquet file, or a folder of them as Spark, Dask and Arrow write it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from nashplane.columns.names import listed
from nashplane.errors import InputError
from nashplane.tables.arrow import as_arrow
from nashplane.tables.blocks import Metadata, Table
from nashplane.tables.columnar import columnar_table
from nashplane.tables.options import Layout
from nashplane.tables.transposed import transposed_table
from nashplane.tables.unpacking import check_unpacked_size

NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class _Part:
    """One file. Folders named `column=value` above it give it `constants`."""

    source: Any
    constants: Mapping[str, str] = field(default_factory=dict)


def parquet_table(source: Any, size: int, layout: Layout, expected: Sequence[str]) -> Table:
    """The table in a path or an open file of `size` bytes."""
    return _joined([_Part(source)], size, layout, expected)


def folder_table(folder: Path, layout: Layout, expected: Sequence[str]) -> Table:
    """The rows of all the files in a folder and below it, in the order of their names."""
    parts = []
    for path in sorted(folder.rglob("*")):
        inner = path.relative_to(folder)
        # Such names mark the writers' own logs and checksums.
        if path.is_dir() or any(name[0] in "._" and "=" not in name for name in inner.parts):
            continue
        with path.open("rb") as file:
            if file.read(4) != b"PAR1":
                raise InputError(
                    f"a folder is read only if it holds just Parquet files, and {inner} is not one"
                )
        pairs = (map(unquote, name.split("=", 1)) for name in inner.parts[:-1] if "=" in name)
        parts.append(_Part(path, {key: value.replace(NO_PARTITION, "") for key, value in pairs}))
    if not parts:
        raise InputError("it is a folder with no Parquet file in it")
    for log in ("_delta_log", ".hoodie"):
        if (folder / log).exists():
            raise InputError(
                f"its {log} may mark some of its rows as deleted: export the table as plain Parquet"
            )
    return _joined(parts, sum(part.source.stat().st_size for part in parts), layout, expected)


def _joined(parts: Sequence[_Part], size: int, layout: Layout, expected: Sequence[str]) -> Table:
    @lru_cache(1)
    def opened(source: Any) -> Any:
        # By default Arrow keeps all that it has read, which a stream of rows does not need.
        return parquet.ParquetFile(source, pre_buffer=False, buffer_size=1 << 16)

    schemas, cells = [], 0
    for part in parts:
        file = opened(part.source)
        own = file.schema_arrow
        for name in part.constants:
            own = own if name in own.names else own.append(pa.field(name, pa.string()))
        schemas.append(own)
        cells += file.metadata.num_rows * len(own)
        if odd := sorted(set(own.names) ^ set(schemas[0].names)):
            raise InputError(
                f"only one of {parts[0].source} and {part.source} has the column {listed(odd)}"
            )
    check_unpacked_size(cells, size)
    try:
        schema = pa.unify_schemas(schemas, promote_options="permissive") if parts[1:] else own
    except pa.ArrowException as error:
        raise InputError(f"its files give a column different types: {error}") from None
    names, kinds = schema.names, schema.types

    def batches(indices: Sequence[int], size: int) -> Iterator[Sequence[Any]]:
        for part in parts:
            for batch in opened(part.source).iter_batches(
                size, columns=[names[at] for at in indices]
            ):
                arrays = dict(zip(batch.schema.names, batch.columns, strict=True))
                for name in part.constants.keys() - arrays.keys():
                    first = as_arrow(np.zeros(batch.num_rows, np.int8))
                    arrays[name] = as_arrow(part.constants[name].encode()).take(first)
                yield [_cast(arrays[names[at]], kinds[at]) for at in indices]

    frame = schema.pandas_metadata or {}
    categories = [
        each.get("field_name")
        for each in frame.get("columns", ())
        if each.get("pandas_type") == "categorical"
    ]
    index, categorical = (
        frozenset(at for at, name in enumerate(names) if name in some)
        for some in (frame.get("index_columns", ()), categories)
    )
    table = columnar_table(schema, batches, layout, Metadata(index, categorical=categorical), {})
    if not layout.transpose:
        return table

    def columns() -> Iterator[list[str]]:
        for at in sorted(range(len(names)), key=lambda at: at not in index):
            parts = (block.texts(at) for block in table.blocks((), [at]))
            yield [names[at], *(values[code] for codes, values in parts for code in codes.tolist())]

    return transposed_table(columns, layout, expected)


def _cast(array: Any, kind: Any) -> Any:
    return array if array.type == kind else array.cast(kind, safe=False)
