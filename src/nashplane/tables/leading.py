"""The first values of columns, for what a table's first few rows leave in doubt."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nashplane.columns.limits import MAX_CATEGORIES
from nashplane.errors import InputError
from nashplane.tables.blocks import Table
from nashplane.tables.cells import JUDGED_COLUMNS, holds_text, is_missing

# If most of so many values differ, they are too many to be categories.
LEADING_VALUES = 2 * MAX_CATEGORIES


def leading_values(table: Table, indices: Sequence[int]) -> dict[int, list[str]]:
    """The first cells of these columns that are not missing, however far down they lie."""
    found: dict[int, list[str]] = {index: [] for index in indices}
    for block in table.blocks((), indices) if indices else ():
        for index, values in found.items():
            if len(values) < LEADING_VALUES:
                codes, texts = block.texts(index)
                given = np.array([not is_missing(text) for text in texts], bool)
                values += [texts[code] for code in codes[given[codes]][:LEADING_VALUES]]
        if all(len(values) >= LEADING_VALUES for values in found.values()):
            break
    return {index: values[:LEADING_VALUES] for index, values in found.items()}


def with_late_kinds(table: Table) -> Table:
    """The table in which a column that starts with gaps is text if its later values are."""
    judged = range(min(len(table.names), JUDGED_COLUMNS))
    starts_empty = [index for index in judged if _starts_empty(table, index)]
    late = {at: own for at, own in leading_values(table, starts_empty).items() if own}
    text = table.text - late.keys() | {at for at, own in late.items() if holds_text(own)}
    return table if text == table.text else replace(table, text=frozenset(text))


def _starts_empty(table: Table, index: int) -> bool:
    try:
        return all(map(is_missing, table.sample(index)[1]))
    except InputError:  # It holds neither numbers nor text.
        return False
