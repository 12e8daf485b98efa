"""The files of Stata, SPSS and SAS, with their value labels and declared missing values."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyreadstat

from nashplane.errors import InputError
from nashplane.tables.blocks import BLOCK_CELLS, Metadata, Table
from nashplane.tables.cells import cell_text
from nashplane.tables.columnar import columnar_table
from nashplane.tables.options import Layout
from nashplane.tables.unpacking import DAMAGED, check_unpacked_size

READERS: dict[str, Any] = {
    "stata": pyreadstat.read_dta,
    "spss": pyreadstat.read_sav,
    "sas": pyreadstat.read_sas7bdat,
    "xpt": pyreadstat.read_xport,
}
SAS = ("sas", "xpt")


def statistical_table(kind: str, source: Any, path: Path, layout: Layout) -> Table:
    """The table in `source`, which is the file at `path` or its unpacked bytes.

    A column is categorical if each of its values has a label. Otherwise its codes are numbers, as
    with an age whose only label is "90 or more".
    """
    size = path.stat().st_size
    # A transport file does not state its count of rows, but it has whole records of 80 bytes.
    if kind == "xpt" and (size if isinstance(source, str) else len(source.getbuffer())) % 80:
        raise InputError(DAMAGED)
    try:
        read = partial(_read, READERS[kind], source, encoding=layout.encoding)
        about = read(metadataonly=True)[1]
        columns = _columns(read, about, size)
        sets = _catalogue(path, layout) if kind in SAS else about.value_labels
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, OverflowError) as error:
        if "encoding" in str(error):
            raise UnicodeError from None
        raise InputError(DAMAGED) from None
    labels, categorical = {}, set()
    for index, name in enumerate(columns.schema.names):
        # A SAS format's name may be followed by a width, as in SEX8.
        called = about.variable_to_label.get(name, "")
        if own := sets.get(called.rstrip("0123456789.") if kind in SAS else called):
            labels[index] = {cell_text(code): label.strip() for code, label in own.items()}
            # The rows of a private table decide nothing: its schema says which columns are text.
            values = [] if layout.private else columns[index].unique().drop_null().to_pylist()
            if values and all(value in own or value == "" for value in values):
                categorical.add(index)

    def batches(indices: Sequence[int], size: int) -> Iterator[Sequence[Any]]:
        return (batch.columns for batch in columns.select(indices).to_batches(size))

    metadata = Metadata(categorical=frozenset(categorical))
    return columnar_table(columns.schema, batches, layout, metadata, labels)


def _read(reader: Any, source: Any, **options: Any) -> tuple[dict[str, list[Any]], Any]:
    if not isinstance(source, str):
        source.seek(0)
    cells, about = reader(source, output_format="dict", **options)
    return cells, about


def _columns(read: Any, about: Any, size: int) -> Any:
    """All the rows as an Arrow table. Declared missing values are nulls."""
    if not about.number_columns:
        raise InputError("it has no columns")
    check_unpacked_size((about.number_rows or 0) * about.number_columns, size)
    kinds = {name: "float32" for name, of in about.readstat_variable_types.items() if of == "float"}
    parts: list[Any] = []
    done = 0
    while True:
        # The library gives Python objects, which are large, so the rows come in parts. Each part
        # may cost a pass over those before it, so the parts grow.
        limit = max(1, BLOCK_CELLS // about.number_columns, done // 2)
        cells, _ = read(row_offset=done, row_limit=limit)
        arrays = {name: pa.array(values, from_pandas=True) for name, values in cells.items()}
        for name in kinds:
            if arrays[name].type == pa.float64():
                arrays[name] = arrays[name].cast(kinds[name])
        parts.append(pa.table(arrays))
        done += len(parts[-1])
        check_unpacked_size(sum(part.nbytes for part in parts) // 8, size)
        if len(parts[-1]) < limit or done == about.number_rows:
            return pa.concat_tables(parts, promote_options="permissive")


def _catalogue(path: Path, layout: Layout) -> Any:
    """SAS keeps value labels in a file of their own."""
    for beside in (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")):
        if beside.exists():
            try:
                found = _read(pyreadstat.read_sas7bcat, str(beside), encoding=layout.encoding)
            except pyreadstat.ReadstatError:
                raise InputError(f"its catalogue of labels, {beside}, is damaged") from None
            return found[1].value_labels
    return {}
