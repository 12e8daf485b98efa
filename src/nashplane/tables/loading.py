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
from nashplane.columns.names import find_names
from nashplane.errors import InputError
from nashplane.protocol.game import Category
from nashplane.tables.blocks import Matrix, error_at
from nashplane.tables.categories import Coder, TooManyValuesError, check_is_categorical
from nashplane.tables.formats import TableFile, open_table
from nashplane.tables.options import TableOptions
from nashplane.tables.reading import Reading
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
    """

    inputs: tuple[str, ...]
    named: bool
    categories: tuple[Category, ...]
    numbers: Matrix
    codes: Indices
    extras: dict[str, Any] = field(default_factory=dict)
    classes: tuple[str, ...] = ()

    @property
    def numeric(self) -> list[str]:
        """The names of the columns of `numbers`."""
        text = {each.column for each in self.categories}
        return [name for name in self.inputs if name not in text]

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
    table = open_table(path, options.layout, expected)
    roles = assign_roles(path, table, options, expected, find_label)
    undeclared = [roles.features[at] for at, values in roles.categories.items() if not values]
    if served and undeclared:
        raise InputError(
            f"column {undeclared[0]!r} holds text, and a player never offers values that it read "
            f"from its rows: declare them with --categories '{undeclared[0]}=A,B,...', or leave "
            "the column out with --ignore"
        )
    reading, labels = Reading(table, roles), _label_coder(table.names[roles.label or 0], options)
    sized: dict[str, Sequence[int | None]] = {
        "weights": [roles.weights],
        "radii": [roles.radii],
        "bars": [*roles.bars.values()],
    }
    sizes = {name: [at for at in indices if at is not None] for name, indices in sized.items()}
    stacks: dict[str, _Stack] = {}
    size_indices, last_row = [at for indices in sizes.values() for at in indices], 0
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
        for name, block in found.items():
            stacks.setdefault(name, _Stack()).add(block)
        last_row = part.block.rows[-1]
    if not stacks:
        raise InputError("there are no rows")
    extras = {name: stack.whole() for name, stack in stacks.items()}
    numbers, codes = extras.pop("numbers"), extras.pop("codes")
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
        table.named or bool(expected) or bool(reading.coders),
        tuple(Category(coder.column, tuple(coder.values)) for coder in reading.coders.values()),
        numbers,
        codes,
        extras,
        () if roles.label is None else tuple(labels.values),
    )
    if isinstance(numbers, np.ndarray) and numbers.size and len(numbers) >= TELLING_ROWS:
        _refuse_totals(numbers, last_row)
        if not expected and not options.columns:
            _note_counter(path, contents)
    return contents


def _label_coder(column: str, options: TableOptions) -> Coder:
    """A private table's labels are each compared with `only_class`, and never with each other."""
    if options.layout.private and options.only_class is not None:
        return Coder(column, [options.only_class.strip()], allow_unseen=True)
    if options.layout.private and (declared := options.categories.get(options.label or "")):
        # A format may name its own label column otherwise, and the list must still be closed.
        return Coder(column, declared)
    (found,) = find_names([column], list(options.categories))
    return Coder(column, () if found is None else list(options.categories.values())[found])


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
