"""Reading all the rows of a table into memory."""

import logging
from collections.abc import Sequence
from concurrent.futures import CancelledError
from dataclasses import replace
from threading import Event

import numpy as np

from nashplane.columns.names import find_names
from nashplane.columns.study import Column
from nashplane.errors import InputError
from nashplane.protocol.game import Category
from nashplane.tables.blocks import Block, Matrix, MatrixBlock, Report, Table, refuse
from nashplane.tables.categories import GAP, UNSEEN, Coder, value_key
from nashplane.tables.contents import Contents, with_empty_columns
from nashplane.tables.findings import Findings
from nashplane.tables.formats import TableFile
from nashplane.tables.leading import with_late_kinds
from nashplane.tables.options import TableOptions
from nashplane.tables.reading import Reading, open_for
from nashplane.tables.review import Loaded, may_end_with_note, review
from nashplane.tables.roles import LABEL_NAMES, Roles, needed_names, roles_of
from nashplane.tables.transposed import transposition_hint

log = logging.getLogger(__name__)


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
    for level, sentences in (("note", loaded.notes), ("warning", loaded.warnings)):
        for sentence in sentences:
            log.warning("%s: %s: %s", level, path, sentence)
    return loaded.contents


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
    label = options.schema.label.name if options.schema and options.schema.label else options.label
    wanted = [*([label] if label else LABEL_NAMES if find_label else ()), *expected]
    is_settled = options.layout.private or options.layout.transpose
    hint = "" if is_settled else transposition_hint(table, [*wanted, *needed_names(options)])
    try:
        roles = roles_of(table, options, expected, find_label)
        loaded = _load(table, roles, options, served, bool(expected), stop, faults)
    except InputError as error:
        error.args = (f"{error}; {hint}",) if hint else error.args
        raise
    loaded.warnings += [hint] * bool(hint)
    return loaded


def _load(
    table: Table,
    roles: Roles,
    options: TableOptions,
    served: bool,
    is_expected: bool,
    stop: Event | None,
    faults: Findings | None,
) -> Loaded:
    undeclared = [roles.features[at] for at, values in roles.categories.items() if not values]
    if served and undeclared:
        raise InputError(
            f"column {undeclared[0]!r} holds text, and a player never offers values that it read "
            f"from its rows: declare them with --categories '{undeclared[0]}=A,B,...' or in a "
            "schema, or leave the column out with --ignore"
        )
    reading = Reading(table, roles, False, options.keeps_gaps, faults or refuse)
    outside, is_open = Findings(), not (is_expected or options.schema)
    contents, last = _read_all(reading, options, stop, faults or outside)
    contents = replace(contents, named=contents.named or is_expected)
    loaded = review(reading, contents, last, options, is_open)
    if not options.layout.private:  # Its holder clamps, and has its own word on that.
        loaded.warnings += outside.lines()
    may_be_text = is_open and not isinstance(last, MatrixBlock)
    loaded.contents = with_empty_columns(loaded.contents, may_be_text)
    return loaded


def _read_all(
    reading: Reading, options: TableOptions, stop: Event | None, outside: Report
) -> tuple[Contents, Block]:
    """The contents, and the last block."""
    roles, labels = reading.roles, _label_coder(reading, options)
    sized: dict[str, Sequence[int | None]] = {
        "weights": [roles.weights],
        "radii": [roles.radii],
        "bars": [*roles.bars.values()],
    }
    sizes = {name: [at for at in indices if at is not None] for name, indices in sized.items()}
    stacks: dict[str, _Stack] = {}
    size_indices, unlabelled = [at for indices in sizes.values() for at in indices], 0
    texts = [0] * may_end_with_note(roles) if roles.label is None else [roles.label]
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


def _label_coder(reading: Reading, options: TableOptions) -> Coder:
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
