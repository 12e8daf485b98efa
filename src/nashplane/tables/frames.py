"""A data frame as a table, which is read by the same rules as a Parquet file."""

from dataclasses import dataclass, field
from typing import Any

from nashplane.errors import InputError


@dataclass(frozen=True)
class InMemory:
    """The bytes of a Parquet file, and the name that stands for its path in messages."""

    name: str
    data: bytes = field(repr=False)

    def __str__(self) -> str:
        return self.name


def is_frame(site: object) -> bool:
    """Whether this is a table of pandas, Polars or Arrow."""
    return hasattr(type(site), "columns") and hasattr(type(site), "__arrow_c_stream__")


def in_memory(frame: Any, name: str) -> InMemory:
    """The frame's columns, without a pandas index."""
    import pyarrow as pa  # Slow to import, and files may not need it.
    from pyarrow import parquet

    try:
        if hasattr(type(frame), "iloc"):
            frame = pa.Table.from_pandas(frame.rename(columns=str), preserve_index=False)
        stream = pa.BufferOutputStream()
        parquet.write_table(pa.table(frame), stream, compression="none", use_dictionary=False)
    except (pa.ArrowException, ValueError) as error:
        raise InputError(
            f"{name}: each column needs a name of its own and values of one type: {error.args[-1]}"
        ) from None
    return InMemory(name, stream.getvalue().to_pybytes())
