"""A private holder from its files: the table, the bounds and the ledger."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from nashplane.accounting import Budget
from nashplane.arrays import Floats
from nashplane.columns.names import find_names, listed
from nashplane.columns.study import StudySchema
from nashplane.errors import InputError
from nashplane.players.private.bounds import Bounds, declared_bounds, read_study
from nashplane.players.private.holder import PrivateHolder
from nashplane.players.private.reading import read_privately
from nashplane.players.private.recognition import labelled_path, ledger_for
from nashplane.players.private.record import opened_record
from nashplane.players.private.sketch import Sketcher
from nashplane.players.private.statistics import class_size
from nashplane.players.private.viewing import Selection
from nashplane.rows.memory import Rows
from nashplane.rows.store import RowStore
from nashplane.tables.options import MAX_CLASSES, TableOptions
from nashplane.tables.roles import needed_names

if TYPE_CHECKING:
    from nashplane.transport.ray.shards import ShardedRows

log = logging.getLogger("nashplane.player")

File = str | PathLike[str]
PLAIN = TableOptions()


def open_private_holder(
    files: File | Sequence[File],
    bounds: File | None,
    epsilon: float,
    delta: float | None = None,
    ledger: File | None = None,
    *,
    options: TableOptions = PLAIN,
    new_budget: str | None = None,
    store: Callable[..., "ShardedRows"] | None = None,
) -> PrivateHolder:
    """Read the columns that the bounds file names, and no name or category from the table.

    Rows that were served before keep their ledger, whatever `ledger` says, unless `new_budget`
    names another budget. `store(files, options, names=..., read=...)` holds the rows on shards.
    """
    budget = Budget.of(epsilon, delta)
    study = read_study(bounds, options)
    label = options.label or (study.label.name if study.label else None)
    # Sites may have bounds files that differ a little, so only a schema is published and compared.
    schema = options.schema or (None if study.is_only_bounds else study)
    options = replace(options, label=label, schema=schema)
    _check_options(options)
    names = needed_names(replace(options, schema=study))
    declared, labels = declared_bounds(study, names), _served_labels(options, study)
    closed = {options.label: labels} if options.label and labels else {}
    options = replace(options, categories={**declared.schema.text, **closed})
    tables = [files] if isinstance(files, str | PathLike) else list(files)
    beside = None if store else Path(f"{Path(tables[0]).resolve()}.ledger")
    if (wanted := beside if ledger is None else Path(ledger)) is None:
        raise InputError("a private holder over shards needs --ledger FILE, one for all the files")
    if new_budget is not None:
        wanted = labelled_path(wanted, new_budget)
    if store is None:
        (table,) = tables
        rows: Rows | ShardedRows = read_privately(table, options, names=names).rows(
            declared.columns
        )
    else:
        rows = store(tables, options, names=names, read=read_privately)
    _warn(rows, declared, labels or [options.only_class])
    with opened_record() as record:
        key = record.key
    sketcher = Sketcher(rows.count, declared, key)
    parts = [sketcher.part(rows)] if isinstance(rows, Rows) else rows.each(sketcher.part)
    with opened_record() as record:
        chosen = ledger_for(record, sketcher.whole(parts), budget, wanted, beside, new_budget or "")
    return PrivateHolder(rows, declared, chosen, options.only_class, labels, schema)


def _served_labels(options: TableOptions, study: StudySchema) -> tuple[str, ...]:
    """The classes of a site with several. Labels read from the rows would tell which ones occur."""
    if options.label is None or options.only_class is not None:
        return ()
    (at,) = find_names([options.label], study.names)
    stated = study.classes or (() if at is None else study.columns[at].categories)
    labels = next(iter(options.categories.values()), ()) or stated
    if not labels:
        raise InputError(
            "a private holder does not disclose which labels occur, so declare all that may: add "
            f"the line `{options.label},,,A|B` to the schema, under the header "
            f"column,low,high,categories, or give --categories '{options.label}=A,B'"
        )
    if len(labels) > MAX_CLASSES:
        raise InputError(f"a site has at most {MAX_CLASSES} classes, not {len(labels)}")
    return labels


def _outside(bounds: Bounds, code: int, rows: Rows) -> Floats:
    """For each column, the number of a class's rows that lie outside its bounds."""
    counts = np.zeros(bounds.dimension)
    for block, weights in Selection(bounds, code=code).cells(rows):
        counts += weights @ ((block < bounds.low) | (block > bounds.high))
    return counts


def _warn(rows: RowStore, bounds: Bounds, labels: Sequence[str | None]) -> None:
    """Likely slips go to the holder's own log. The coordinator must not be able to see them."""
    sizes = [
        rows.total(partial(class_size, Selection(bounds, code=code)))[0]
        for code in range(len(labels))
    ]
    for label, size in zip(labels, sizes, strict=True):
        if not size:
            log.warning("no row has the label %r, so its answers will be only noise", label)
    outside = sum(rows.total(partial(_outside, bounds, code)) for code in range(len(labels)))
    if clamped := np.flatnonzero(outside > sum(sizes) / 2).tolist():
        log.warning(
            "most values of column %s lie outside the bounds, and are clamped: check the units",
            listed([bounds.columns[index] for index in clamped]),
        )


def _check_options(options: TableOptions) -> None:
    of_label = find_names([options.label or ""], list(options.categories)) != [None]
    if options.columns or options.ignore or len(options.categories) > of_label:
        raise InputError(
            "a private holder takes its columns and categories from the bounds file, "
            "so leave out --columns, --ignore and --categories, except for those of its label"
        )
    if options.weights is not None:
        raise InputError("row weights (--weights) cannot be private: every row must count once")
    if options.is_uncertain:
        raise InputError("uncertain rows (a radius, a shape or error bars) cannot be private")
