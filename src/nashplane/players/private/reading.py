"""A private holder's table, read so that a row's class depends on that row's label alone."""

from collections.abc import Sequence

from nashplane.errors import InputError
from nashplane.players.private.labelled import LabelledRows
from nashplane.rows.memory import Rows
from nashplane.sources.table import TableSource, read_table
from nashplane.tables.contents import Contents
from nashplane.tables.formats import FilePath, blaming
from nashplane.tables.loading import load
from nashplane.tables.options import TableOptions


class _LabelledTable(TableSource):
    def __init__(self, contents: Contents, options: TableOptions) -> None:
        if not contents.classes:
            raise InputError("--class needs --label")
        super().__init__(contents, options)
        self._codes = contents.extras["labels"]

    def rows(self, columns: Sequence[str] = ()) -> Rows:
        return LabelledRows(self.matrix(columns), self._codes)


def read_privately(
    path: FilePath, options: TableOptions, *, served: bool = True, names: Sequence[str] = ()
) -> TableSource:
    """As `read_table`, but labels mark their rows and drop none. A class may have no row."""
    options = options.for_private_holder()
    if options.label is None and options.only_class is None:
        return read_table(path, options, served=served, names=names)
    with blaming(path):
        return _LabelledTable(load(path, options, served, names), options)
