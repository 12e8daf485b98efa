"""Tables that have a sample in each column, and a feature in each row."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from nashplane.columns.names import unmatched
from nashplane.errors import InputError
from nashplane.tables.blocks import Metadata, Table, error_at
from nashplane.tables.cells import any_number
from nashplane.tables.grid import Grid, Rows
from nashplane.tables.heading import Row, extent
from nashplane.tables.options import Layout

HINT = "its samples seem to be in columns: if so, give --transpose"
FEWEST_SAMPLES, JUDGED_SAMPLES = 4, 30


def columns_of(rows: Rows, kind: Any) -> Callable[[], Iterable[Row]]:
    """A way to read the columns of rows, which are kept meanwhile in arrays of this `kind`."""
    kept: dict[int, Any] = {number: np.array(row, kind) for number, row in rows if extent(row)}
    if not kept:
        raise InputError("there are no rows")
    first, width = min(kept), max(map(extent, kept.values()))
    if len(kept[first]) == width - 1:
        # R leaves out the cell above the row names.
        kept[first] = np.insert(kept[first], 0, "")
    for number in (number for number, row in kept.items() if len(row) < width):
        raise error_at(
            f"a row has fewer cells than the {width} of the longest: remove any note, or pass a "
            "title with --skip-rows",
            number,
        )
    cells = np.array([kept.pop(number)[:width] for number in list(kept)], kind)
    return lambda: (column.tolist() for column in cells.T)


def transposed_table(
    columns: Callable[[], Iterable[Row]],
    layout: Layout,
    expected: Sequence[str],
    delimiter: str = ",",
) -> Table:
    """The table whose rows are these `columns` of a file. Its first column may name the samples."""
    grid = Grid(enumerate(columns(), 1), replace(layout, skip_rows=0), expected, delimiter)
    table = grid.table(lambda numbers, _: grid.blocks(enumerate(columns(), 1), numbers))
    codes, values = table.sample(0)
    is_index = table.named and 0 in table.text and len(values) == len(codes)
    return replace(table, metadata=Metadata(frozenset([0] * is_index)))


def transposition_hint(table: Table, wanted: Sequence[str]) -> str:
    """Advice for a table that seems to have its samples in columns, or else "".

    It has one column that names the rows. Either a row has a name that is `wanted` for a column,
    or the rows differ far more than the columns, as features do and samples do not.
    """
    first = min(table.metadata.index, default=0)
    if not table.named or first not in table.text or len(table.names) <= FEWEST_SAMPLES:
        return ""
    codes, names = table.sample(first)
    if len(names) < len(codes):
        return ""
    absent = unmatched(wanted, table.names)[0]
    if len(unmatched(absent, names)[0]) < len(absent):
        return HINT
    others = [index for index in range(len(table.names)) if index != first]
    if table.text != {first} or len(names) < FEWEST_SAMPLES:
        return ""
    columns = (table.sample(index) for index in others[:JUDGED_SAMPLES])
    cells = np.array(
        [[any_number(texts[code]) for code in codes[:200]] for codes, texts in columns]
    )
    cells = cells[:, np.isfinite(cells).all(axis=0)]
    if cells.shape[1] < FEWEST_SAMPLES:
        return ""
    # Ranks keep a few large rows from deciding.
    ranks = np.searchsorted(np.sort(cells, axis=None), cells)
    between_rows, between_columns = (ranks.mean(axis=axis).var() for axis in (0, 1))
    return HINT if between_rows > 0.75 * ranks.var() > 25 * between_columns else ""
