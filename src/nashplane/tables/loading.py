"""A whole table in memory: the numbers, codes, weights and labels of all its rows."""

from collections.abc import Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass, field, replace
from threading import Event
from typing import Any

import numpy as np

from nashplane.arrays import Floats, Indices
from nashplane.columns.names import find_names, listed, unmatched
from nashplane.columns.study import Column, StudySchema
from nashplane.errors import InputError
from nashplane.protocol.game import Category
from nashplane.tables.blocks import Block, Matrix, MatrixBlock, Report, Table, dense, refuse
from nashplane.tables.categories import GAP, UNSEEN, Coder, value_key, why_no_categories
from nashplane.tables.cells import is_missing, is_number
from nashplane.tables.findings import Findings
from nashplane.tables.formats import TableFile
from nashplane.tables.gaps import has_gaps
from nashplane.tables.identifiers import Reason, is_named_as_identifier, numbers_rows
from nashplane.tables.leading import LEADING_VALUES, with_late_kinds
from nashplane.tables.options import TableOptions
from nashplane.tables.reading import Reading, open_for
from nashplane.tables.review import ends_with_totals, likely_codes
from nashplane.tables.roles import Roles, assign_roles, say


@dataclass(frozen=True)
class Contents:
    """`inputs` names the features, and `categories` those that are text; the rest are `numbers`.

    `extras` may hold each row's "weights", "radii", "bars" and "labels", the last as positions
    in `classes`, or -1 for the rows of a private table that are not of its one class. Columns
    that are not `named` are matched by position.

    A gap is NaN among the `numbers`, and `GAP` among the `codes`. A column that has only gaps could
    be of either kind: it is one of the `numbers`, and has a `Category` with no values.
    """

    inputs: tuple[str, ...]
    named: bool
    categories: tuple[Category, ...]
    numbers: Matrix
    codes: Indices
    extras: dict[str, Any] = field(default_factory=dict)
    classes: tuple[str, ...] = ()
    #: The schema by which the table was read.
    study: StudySchema | None = None
    #: How many rows have no label. They are left out, or in a private table belong to no class.
    unlabelled: int = 0
    #: The columns that were found to be no features. Another site may have kept them.
    left_out: tuple[str, ...] = ()

    @property
    def numeric(self) -> list[str]:
        """The names of the columns of `numbers`."""
        text = set(self._text)
        return [name for name in self.inputs if name not in text]

    @property
    def _text(self) -> list[str]:
        return [each.column for each in self.categories if each.values]

    @property
    def has_gaps(self) -> bool:
        """Whether any feature has a missing cell."""
        return has_gaps(self.numbers) or bool(self.codes.min(initial=0) == GAP)

    def without(self, names: Sequence[str]) -> "Contents":
        """The table without those of these features that it has."""
        inputs = unmatched(self.inputs, names)[0]
        if len(inputs) == len(self.inputs):
            return self
        if not inputs:
            raise InputError("no column is left to use")
        kept = set(inputs)
        numeric, text = (
            [at for at, name in enumerate(own) if name in kept]
            for own in (self.numeric, self._text)
        )
        is_dense = isinstance(self.numbers, np.ndarray)
        return replace(
            self,
            inputs=tuple(inputs),
            categories=tuple(each for each in self.categories if each.column in kept),
            numbers=self.numbers.take(numeric, axis=1) if is_dense else self.numbers[:, numeric],
            codes=self.codes[:, text],
            extras={
                name: each[:, numeric] if name == "bars" else each
                for name, each in self.extras.items()
            },
        )

    def of_class(self, position: int) -> "Contents":
        """The rows with one label."""
        rows = np.flatnonzero(self.extras["labels"] == position)
        return replace(
            self,
            numbers=self.numbers[rows],
            codes=self.codes[rows],
            extras={name: each[rows] for name, each in self.extras.items() if name != "labels"},
            classes=(self.classes[position],),
        )


class _Stack:
    """Blocks of rows, one below the other. Dense ones share a buffer that grows where it is."""

    def __init__(self) -> None:
        self._blocks: list[Matrix] = []
        self._buffer = bytearray()
        self._count = 0

    def add(self, block: Matrix) -> None:
        self._count += block.shape[0]
        if not self._blocks or not isinstance(block, np.ndarray):
            self._blocks.append(block)
            return
        first = self._blocks[0]
        for each in (block,) if self._buffer else (first, block):
            self._buffer += np.ascontiguousarray(each, first.dtype).ravel().data

    def whole(self) -> Matrix:
        first = self._blocks[0]
        if first.shape[0] == self._count:
            return first
        if isinstance(first, np.ndarray):
            return np.frombuffer(self._buffer, first.dtype).reshape(self._count, *first.shape[1:])
        from scipy import sparse  # Slow to import, and dense tables do not need it.

        return sparse.vstack(self._blocks, "csr")


def load(
    path: TableFile,
    options: TableOptions,
    served: bool,
    expected: Sequence[str] = (),
    find_label: bool = False,
    stop: Event | None = None,
) -> Contents:
    """Read and check every row. A `served` table takes no category from its rows.

    Another thread can `stop` the reading.
    """
    table = open_for(path, options, expected)
    try:
        loaded = load_table(table, options, served, expected, find_label, stop)
    except InputError:
        # Looking ahead for the kinds of columns that start empty would slow every other table.
        if expected or options.schema or (settled := with_late_kinds(table)) is table:
            raise
        loaded = load_table(settled, options, served, expected, find_label, stop)
    say(path, loaded.notes)
    say(path, loaded.warnings, "warning")
    return loaded.contents


@dataclass
class Loaded:
    """A table's contents, and what its holder should know about them."""

    contents: Contents
    roles: Roles
    #: By the columns' names.
    left_out: dict[str, Reason]
    notes: list[str]
    warnings: list[str] = field(default_factory=list)
    #: For each column, the values that seem to stand for a gap.
    codes: dict[str, list[str]] = field(default_factory=dict)


def load_table(
    table: Table,
    options: TableOptions,
    served: bool = False,
    expected: Sequence[str] = (),
    find_label: bool = False,
    stop: Event | None = None,
    faults: Findings | None = None,
) -> Loaded:
    """As `load`. With `faults`, it gathers them there, and takes a bad cell for no value."""
    roles = assign_roles("", table, options, expected, find_label)
    undeclared = [roles.features[at] for at, values in roles.categories.items() if not values]
    if served and undeclared:
        raise InputError(
            f"column {undeclared[0]!r} holds text, and a player never offers values that it read "
            f"from its rows: declare them with --categories '{undeclared[0]}=A,B,...' or in a "
            "schema, or leave the column out with --ignore"
        )
    reading = Reading(table, roles, False, options.keeps_gaps, faults or refuse)
    outside = Findings()
    contents, last = _read_all(reading, options, stop, faults or outside)
    contents = replace(contents, named=contents.named or bool(expected))
    left_out = {table.names[at]: reason for at, reason in roles.left_out.items()}
    loaded = Loaded(contents, roles, left_out, list(roles.notes))
    _review_categories(reading, loaded)
    if not options.layout.private:  # Its holder clamps, and has its own word on that.
        loaded.warnings += outside.lines()
    is_open = not (expected or options.schema)
    if isinstance(contents.numbers, np.ndarray) and contents.numbers.size:
        _check_last_row(reading, contents, last)
        if is_open and not options.columns:
            _review_identifiers(table, loaded)
        _review_codes(loaded)
    loaded.notes += [
        f"left out {repr(name) if name else 'column 1'}, {reason}"
        for name, reason in loaded.left_out.items()
    ]
    contents = replace(loaded.contents, left_out=tuple(filter(None, loaded.left_out)))
    loaded.contents = _with_empty_columns(contents, is_open and not isinstance(last, MatrixBlock))
    return loaded


def _read_all(
    reading: Reading, options: TableOptions, stop: Event | None, outside: Report
) -> tuple[Contents, Block]:
    """The contents, and the last block."""
    roles, labels = reading.roles, label_coder(reading, options)
    sized: dict[str, Sequence[int | None]] = {
        "weights": [roles.weights],
        "radii": [roles.radii],
        "bars": [*roles.bars.values()],
    }
    sizes = {name: [at for at in indices if at is not None] for name, indices in sized.items()}
    stacks: dict[str, _Stack] = {}
    size_indices, unlabelled = [at for indices in sizes.values() for at in indices], 0
    texts = [0] * _may_end_with_note(roles) if roles.label is None else [roles.label]
    for part in reading.parts(size_indices, texts):
        if stop is not None and stop.is_set():
            raise CancelledError
        reading.report_outside(part, outside)
        found = {"numbers": part.numbers, "codes": part.codes}
        found |= {name: reading.sizes(part.block, at) for name, at in sizes.items() if at}
        if roles.label is not None:
            found["labels"] = labels.codes(part.block, roles.label)
            lacking = found["labels"] == GAP
            unlabelled += int(lacking.sum())
            if options.layout.private:  # Its number of rows is public.
                found["labels"][lacking] = UNSEEN
            elif lacking.any():
                found = {name: block[np.flatnonzero(~lacking)] for name, block in found.items()}
        for name, block in found.items():
            stacks.setdefault(name, _Stack()).add(block)
    if not stacks:
        raise InputError("there are no rows")
    extras = {name: stack.whole() for name, stack in stacks.items()}
    numbers, codes = extras.pop("numbers"), extras.pop("codes")
    if not len(codes):
        raise InputError(f"no row has a label in column {labels.column!r}")
    for column, coder in zip(codes.T, reading.coders.values(), strict=True):
        column[:] = coder.sort(column)
    if roles.label is not None:
        extras["labels"] = labels.sort(extras["labels"])
    if roles.bars:
        widths = np.zeros(numbers.shape)
        widths[:, [roles.numeric.index(index) for index in roles.bars]] = extras["bars"]
        extras["bars"] = widths
    contents = Contents(
        tuple(roles.features.values()),
        reading.table.named or bool(options.schema or reading.coders),
        tuple(Category(coder.column, tuple(coder.values)) for coder in reading.coders.values()),
        numbers,
        codes,
        extras,
        () if roles.label is None else tuple(labels.values),
        options.schema,
        unlabelled,
    )
    return contents, part.block


def label_coder(reading: Reading, options: TableOptions) -> Coder:
    """A private table's labels are each compared with `only_class`, and never with each other."""
    index, is_private = reading.roles.label, options.layout.private
    name = reading.table.names[index or 0]
    column = Column(name) if index is None else reading.roles.stated.get(index, Column(name))
    # A format may name its own label column otherwise, and the list must still be closed.
    found = find_names([name, options.label or name], list(options.categories))
    declared = [[*options.categories.values()][at] for at in found if at is not None]
    if declared and not column.spellings:
        column = Column(name, categories=declared[0], missing=column.missing)
    if is_private and options.only_class is not None:
        wanted = options.only_class.strip()
        spellings = [
            (text, wanted) for text, own in column.spellings if value_key(own) == value_key(wanted)
        ]
        column = Column(name, categories=(wanted,), spellings=tuple(spellings))
    allow_unseen = is_private and options.only_class is not None
    return Coder(replace(column, role="label"), allow_unseen, reading.keeps_gaps, reading.report)


def _with_empty_columns(contents: Contents, may_be_text: bool) -> Contents:
    """Leave open the kind of each column that has no value, since other sites may have some."""
    numbers, text = contents.numbers, {each.column: each.values for each in contents.categories}
    numeric = [name for name in contents.inputs if name not in text]
    if may_be_text and isinstance(numbers, np.ndarray):
        starts_empty = np.flatnonzero(np.isnan(numbers[0]))
        text |= {numeric[at]: () for at in starts_empty if np.isnan(numbers[:, at]).all()}
    if all(text.values()):
        return contents
    categories = tuple(Category(name, text[name]) for name in contents.inputs if name in text)
    is_known = [bool(each.values) for each in contents.categories]
    result = replace(contents, named=True, categories=categories, codes=contents.codes[:, is_known])
    if all(is_known):
        return result
    was_numeric = np.isin(result.numeric, numeric)

    def widened(matrix: Matrix, value: float) -> Matrix:
        whole = np.full((matrix.shape[0], len(was_numeric)), value)
        whole[:, was_numeric] = dense(matrix)
        return whole

    bars = {name: widened(each, 0.0) for name, each in result.extras.items() if name == "bars"}
    return replace(result, numbers=widened(numbers, np.nan), extras=result.extras | bars)


def _review_categories(reading: Reading, loaded: Loaded) -> None:
    roles = reading.roles
    for codes, (index, coder) in zip(loaded.contents.codes.T, reading.coders.items(), strict=True):
        count = np.count_nonzero(codes != GAP)
        if index not in roles.declared and (why := why_no_categories(coder.values, int(count))):
            reading.report(f"column {coder.column!r} {why}", ())
        if coder.merged:
            loaded.notes.append(
                f"in {coder.column!r}, values that differ only in case or spacing count as one; "
                "--categories can keep them apart"
            )


def _check_last_row(reading: Reading, contents: Contents, last: Block) -> None:
    """Totals and notes below a table must not pass for a row with gaps."""
    if ends_with_totals(contents.numbers):
        reading.report("the last row is the total of the others: remove it", last.rows[-1:])
    elif _may_end_with_note(reading.roles) and np.isnan(contents.numbers[-1]).all():
        codes, texts = last.texts(0)
        if not (is_missing(texts[codes[-1]]) or is_number(texts[codes[-1]])):
            fault = "the last row has text and no numbers, like a note: remove it"
            reading.report(fault, last.rows[-1:])


def _may_end_with_note(roles: Roles) -> bool:
    """Text in the first cell is a fault among numbers, and a row with no label is left out."""
    return roles.label is None and len(numeric := roles.numeric) > 1 and 0 not in numeric


def _review_identifiers(table: Table, loaded: Loaded) -> None:
    """Leave out the numbers that identify rows. Without a header that would shift the others."""
    contents, found = loaded.contents, list[str]()
    numeric, start = contents.numeric, contents.numbers[:LEADING_VALUES]
    for column in _columns_that_vary_in_whole_numbers(start):
        name = numeric[column]
        verdict = numbers_rows(name, contents.numbers[:, column], name == table.names[0])
        if verdict and table.named and len(found) + 1 < len(contents.inputs):
            found.append(name)
        elif verdict is not False and len(contents.inputs) > 1:
            loaded.warnings.append(
                f"column {name!r} counts the rows or names them, like an identifier; if it is one, "
                "use --ignore"
            )
    loaded.left_out |= dict.fromkeys(found, Reason.IDENTIFIER)
    loaded.contents = contents.without(found)
    loaded.warnings += [
        f"column {name!r} is named like an identifier, but is used as a feature; if it is one, "
        "use --ignore"
        for name in (loaded.contents.inputs if table.named else ())
        if is_named_as_identifier(name)
    ]


def _columns_that_vary_in_whole_numbers(start: Floats) -> list[int]:
    whole = np.flatnonzero(~(start[:8] % 1 > 0).any(axis=0))
    gaps = np.diff(np.sort(start[:100, whole], axis=0), axis=0)
    return whole[(gaps > 0).sum(axis=0) > (gaps == 0).sum(axis=0)].tolist()


def _review_codes(loaded: Loaded) -> None:
    numeric, study = loaded.contents.numeric, loaded.contents.study
    ranges = {each.name: (each.low, each.high) for each in study.features} if study else {}
    for column, codes in likely_codes(loaded.contents.numbers).items():
        # A range in the schema has had its say.
        if None in ranges.get(numeric[column], (None,)):
            loaded.codes[numeric[column]] = codes
    named: dict[str, list[str]] = {}
    for name, codes in loaded.codes.items():
        named.setdefault(" and ".join(codes), []).append(name)
    for shown, names in named.items():
        loaded.warnings.append(
            f"{shown} in {listed(names)} may stand for a missing value, but is used "
            "as a number. If it does, list it under `missing` in a schema (--schema), which "
            "`nashplane check FILE --draft study.csv` starts"
        )
