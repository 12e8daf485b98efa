"""A whole table in memory: the numbers, codes, weights and labels of all its rows."""

import logging
from collections.abc import Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass, field, replace
from threading import Event
from typing import Any

import numpy as np

from nashplane.arrays import Indices
from nashplane.columns.limits import MAX_CATEGORIES
from nashplane.columns.names import find_names, unmatched
from nashplane.columns.study import Column, StudySchema
from nashplane.errors import InputError
from nashplane.protocol.game import Category
from nashplane.tables.blocks import Matrix, MatrixBlock, dense, error_at
from nashplane.tables.categories import (
    GAP,
    UNSEEN,
    Coder,
    TooManyValuesError,
    check_is_categorical,
    value_key,
)
from nashplane.tables.formats import TableFile
from nashplane.tables.gaps import has_gaps
from nashplane.tables.options import TableOptions
from nashplane.tables.reading import Reading, open_for
from nashplane.tables.roles import assign_roles

log = logging.getLogger(__name__)
# With fewer rows, a column that counts them or a last row that sums them may be chance.
TELLING_ROWS = 8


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
    roles = assign_roles(path, table, options, expected, find_label)
    undeclared = [roles.features[at] for at, values in roles.categories.items() if not values]
    if served and undeclared:
        raise InputError(
            f"column {undeclared[0]!r} holds text, and a player never offers values that it read "
            f"from its rows: declare them with --categories '{undeclared[0]}=A,B,...', or leave "
            "the column out with --ignore"
        )
    reading = Reading(table, roles, keeps_gaps=options.keeps_gaps)
    labels = label_coder(reading, options)
    sized: dict[str, Sequence[int | None]] = {
        "weights": [roles.weights],
        "radii": [roles.radii],
        "bars": [*roles.bars.values()],
    }
    sizes = {name: [at for at in indices if at is not None] for name, indices in sized.items()}
    stacks: dict[str, _Stack] = {}
    size_indices, last_row = [at for indices in sizes.values() for at in indices], 0
    unlabelled, may_be_text = 0, False
    for part in reading.parts(size_indices, () if roles.label is None else [roles.label]):
        if stop is not None and stop.is_set():
            raise CancelledError
        found = {"numbers": part.numbers, "codes": part.codes}
        found |= {name: reading.sizes(part.block, at) for name, at in sizes.items() if at}
        if roles.label is not None:
            try:
                found["labels"] = labels.codes(part.block, roles.label)
            except TooManyValuesError:
                raise InputError(
                    f"the label {labels.column!r} has more than {MAX_CATEGORIES:,} values"
                ) from None
            lacking = found["labels"] == GAP
            unlabelled += int(lacking.sum())
            if options.layout.private:  # Its number of rows is public.
                found["labels"][lacking] = UNSEEN
            elif lacking.any():
                found = {name: block[np.flatnonzero(~lacking)] for name, block in found.items()}
        for name, block in found.items():
            stacks.setdefault(name, _Stack()).add(block)
        last_row = part.block.rows[-1]
        may_be_text = not (isinstance(part.block, MatrixBlock) or expected or options.schema)
    if not stacks:
        raise InputError("there are no rows")
    extras = {name: stack.whole() for name, stack in stacks.items()}
    numbers, codes = extras.pop("numbers"), extras.pop("codes")
    if not len(codes):
        raise InputError(f"no row has a label in column {labels.column!r}")
    for column, (index, coder) in zip(codes.T, reading.coders.items(), strict=True):
        column[:] = coder.sort(column)
        if not roles.categories[index]:
            _review_categories(path, coder, len(codes), index in roles.declared)
    if roles.label is not None:
        extras["labels"] = labels.sort(extras["labels"])
    if roles.bars:
        widths = np.zeros(numbers.shape)
        widths[:, [roles.numeric.index(index) for index in roles.bars]] = extras["bars"]
        extras["bars"] = widths
    contents = Contents(
        tuple(roles.features.values()),
        table.named or bool(expected or options.schema) or bool(reading.coders),
        tuple(Category(coder.column, tuple(coder.values)) for coder in reading.coders.values()),
        numbers,
        codes,
        extras,
        () if roles.label is None else tuple(labels.values),
        options.schema,
        unlabelled,
    )
    if isinstance(numbers, np.ndarray) and numbers.size and len(numbers) >= TELLING_ROWS:
        _refuse_totals(numbers, last_row)
        if not (expected or options.columns or options.schema):
            _note_counter(path, contents)
    return _with_empty_columns(contents, may_be_text)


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
    return Coder(column, allow_unseen, reading.keeps_gaps, reading.report)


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


def _review_categories(path: TableFile, coder: Coder, rows: int, is_declared: bool) -> None:
    if not is_declared:
        check_is_categorical(coder.column, coder.values, rows)
    if coder.merged:
        log.warning(
            "note: %s: in %r, values that differ only in case or spacing count as one; "
            "--categories can keep them apart",
            path,
            coder.column,
        )


def _refuse_totals(numbers: Matrix, row: int) -> None:
    """A spreadsheet's last row often sums the others."""
    last = numbers[-1]
    # A total stands out in some column, and an ordinary row then costs no pass over the others.
    if np.count_nonzero(last) < 2 or (np.abs(last) <= np.abs(numbers[:-1][:100]).max(0)).all():
        return
    with np.errstate(all="ignore"):
        for columns in (slice(1), slice(None)):
            if not np.allclose(numbers[:-1, columns].sum(axis=0), last[columns], 1e-4, 0):
                return
    raise error_at("the last row is the total of the others: remove it", row)


def _note_counter(path: TableFile, contents: Contents) -> None:
    first = contents.numbers[:1000, 0]
    if len(contents.inputs) > 1 and first[0] in (0, 1) and (np.diff(first) == 1).all():
        log.warning(
            "warning: %s: column %r counts the rows, like an index; if it is one, use --ignore",
            path,
            contents.numeric[0],
        )
