"""Every fault of a table at once, found by the same reading as in training, and a draft schema."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from nashplane.arrays import Indices
from nashplane.columns.names import listed, unmatched
from nashplane.columns.study import Column, StudySchema
from nashplane.errors import InputError, describe
from nashplane.tables.blocks import Table
from nashplane.tables.categories import GAP, class_order
from nashplane.tables.contents import Contents
from nashplane.tables.dates import fitting_orders
from nashplane.tables.findings import Findings
from nashplane.tables.formats import TableFile
from nashplane.tables.identifiers import Reason
from nashplane.tables.leading import LEADING_VALUES, leading_values, with_late_kinds
from nashplane.tables.loading import load_table
from nashplane.tables.options import MAX_CLASSES, TableOptions
from nashplane.tables.reading import open_for
from nashplane.tables.review import Loaded
from nashplane.tables.roles import needed_names, usual_labels

# A column with at most so many different whole numbers may hold codes.
FEW_VALUES = 8


@dataclass(frozen=True)
class Checked:
    """A table and its faults. It is not `loaded` if one of them stopped the reading."""

    table: Table
    faults: list[str]
    loaded: Loaded | None


def check_table(path: TableFile, options: TableOptions) -> Checked:
    """Read a table as far as can be done, whatever its faults."""
    faults, ragged = Findings(), dict[str, set[int]]()

    def note_ragged(fault: str, rows: Indices | Sequence[int], cells: Sequence[str] = ()) -> None:
        # The first rows may be read more than once.
        known = ragged.setdefault(fault, set())
        faults(fault, [row for row in rows if row not in known])
        known.update(rows)

    table = open_for(path, options, report=note_ragged)
    try:
        if options.schema is None:
            table = with_late_kinds(table)
        elif table.named:
            options = _without_absent(table, options, faults)
        has_label = table.metadata.output is not None or len(usual_labels(table.names)) == 1
        find_label = has_label and options.schema is None
        loaded = load_table(table, options, find_label=find_label, faults=faults)
    except InputError as error:
        return Checked(table, [*faults.lines(), f"{describe(error)}; the check ends there"], None)
    if (count := len(loaded.contents.classes)) > MAX_CLASSES:
        faults(f"the label has {count} values, but at most {MAX_CLASSES} can be classes", ())
    return Checked(table, faults.lines(), loaded)


def _without_absent(table: Table, options: TableOptions, faults: Findings) -> TableOptions:
    """Report the schema's columns that the table lacks, so that the others can still be read."""
    assert options.schema is not None
    label = options.schema.label if table.label is None else None
    absent = unmatched([*needed_names(options), *([label.name] if label else [])], table.names)[0]
    for name in absent:
        faults(f"it has no column {listed([name])}", ())
    if not absent:
        return options
    kept = [each for each in options.schema.columns if each.name not in absent]
    if not any(each.role == "feature" for each in kept):
        raise InputError(f"its columns are {listed(table.names)}")
    columns = unmatched(options.columns, absent)[0]
    return replace(options, schema=StudySchema(tuple(kept)), columns=tuple(columns))


def gap_counts(contents: Contents) -> dict[str, int]:
    """How many gaps each feature has, in the table's order."""
    numbers = contents.numbers
    if isinstance(numbers, np.ndarray):
        numeric = np.isnan(numbers).sum(axis=0)
    else:
        numeric = np.bincount(numbers.indices[np.isnan(numbers.data)], None, numbers.shape[1])
    counts = dict(zip(contents.numeric, numeric.tolist(), strict=True))
    text = [name for name in contents.inputs if name not in counts]
    counts |= zip(text, (contents.codes == GAP).sum(axis=0).tolist(), strict=True)
    return {name: counts[name] for name in contents.inputs}


def draft_schema(table: Table, loaded: Loaded) -> tuple[StudySchema, dict[str, str]]:
    """A schema that reads the table as it was loaded, and a note for each column to look at.

    It has no ranges: the least and greatest values are rows' own, and too narrow for other sites.
    """
    contents, roles, notes = loaded.contents, loaded.roles, {}
    text = {each.column: each.values for each in contents.categories}
    numeric = {name: at for at, name in enumerate(contents.numeric)}
    dates = leading_values(table, [at for at, why in roles.left_out.items() if why is Reason.DATES])
    columns: dict[str, Column] = {}
    for index, name in enumerate(table.names):
        if not name or index == table.label or name in columns:
            continue
        if index == roles.label:
            classes = tuple(contents.classes[at] for at in _class_order(contents))
            columns[name] = Column(name, "label", categories=classes)
            notes[name] = "list every class of the study, the positive one first"
        elif index in dates:
            orders = fitting_orders(dates[index])
            order = "ymd" if len(orders) == 3 else orders[0] if len(orders) == 1 else ""
            columns[name] = Column(name, "ignored", date=order)
            notes[name] = "dates: to use them, make it a feature and check the format under date"
        elif name in loaded.left_out:
            columns[name] = Column(name, "identifier")
        elif name in text:
            columns[name] = Column(name, categories=text[name])
            notes[name] = "add any other site's categories" if text[name] else "no values here"
        elif name in loaded.codes:
            columns[name] = Column(name, missing=tuple(loaded.codes[name]))
            notes[name] = "check that what stands under missing is no real value"
        elif name in numeric:
            columns[name] = Column(name)
            if _may_be_codes(contents, numeric[name]):
                notes[name] = "a few whole numbers: if they are codes, list them under categories"
        else:
            columns[name] = Column(name, "ignored")
    return StudySchema(tuple(columns.values()), is_draft=True), notes


def _class_order(contents: Contents) -> list[int]:
    return list(class_order(contents.classes, None).values())


def _may_be_codes(contents: Contents, column: int) -> bool:
    if not isinstance(contents.numbers, np.ndarray):
        return False
    values = np.unique(contents.numbers[:LEADING_VALUES, column])
    values = values[~np.isnan(values)]
    return 2 < len(values) <= FEW_VALUES and not (values % 1).any()
