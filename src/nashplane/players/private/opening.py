"""A private holder from its files: the table, the bounds and the ledger."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

from nashplane.accounting import Budget
from nashplane.errors import InputError
from nashplane.players.private.bounds import read_bounds
from nashplane.players.private.holder import PrivateHolder
from nashplane.players.private.ledger import Ledger
from nashplane.players.private.reading import read_privately
from nashplane.rows.store import RowStore
from nashplane.tables.options import TableOptions

File = str | PathLike[str]
PLAIN = TableOptions()


def ledger_beside(table: File) -> Path:
    """A table's default ledger. It goes by the path, so editing the rows does not reset it."""
    return Path(f"{Path(table).resolve()}.ledger")


def open_private_holder(
    files: File | Sequence[File],
    bounds: File | None,
    epsilon: float,
    delta: float | None = None,
    ledger: File | None = None,
    *,
    options: TableOptions = PLAIN,
    store: Callable[..., RowStore] | None = None,
) -> PrivateHolder:
    """Read the columns that the bounds file names, and no name or category from the table.

    `store(files, options, names=..., read=...)` holds the rows elsewhere, as on Ray shards.
    """
    budget, (names, declared) = Budget.of(epsilon, delta), read_bounds(bounds)
    _check_options(options)
    options = replace(options, categories={c.column: c.values for c in declared.categories})
    tables = [files] if isinstance(files, str | PathLike) else list(files)
    if store is None:
        (table,) = tables
        rows: RowStore = read_privately(table, options, names=names).rows(declared.columns)
        ledger = ledger_beside(table) if ledger is None else ledger
    elif ledger is None:
        raise InputError("a private holder over shards needs --ledger FILE, one for all the files")
    else:
        rows = store(tables, options, names=names, read=read_privately)
    return PrivateHolder(rows, declared, Ledger(budget, ledger), options.only_class)


def _check_options(options: TableOptions) -> None:
    if options.columns or options.ignore or options.categories:
        raise InputError(
            "a private holder takes its columns and categories from the bounds file, "
            "so leave out --columns, --ignore and --categories"
        )
    if options.weights is not None:
        raise InputError("row weights (--weights) cannot be private: every row must count once")
    if options.is_uncertain:
        raise InputError("uncertain rows (a radius, a shape or error bars) cannot be private")
