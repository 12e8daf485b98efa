"""From what a user names as sites to parties: files of this machine, sets, and players elsewhere.

The solver and gRPC are imported late: --help needs neither, and files are read while they load.
"""

import logging
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from operator import attrgetter
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any, TypeGuard

from nashplane.columns.names import unmatched
from nashplane.descriptions import is_set_file
from nashplane.errors import InputError, describe
from nashplane.hosting.team import Team, sites_of
from nashplane.protocol import Holder
from nashplane.tables.categories import class_order, value_key
from nashplane.tables.contents import Contents
from nashplane.tables.formats import blaming, format_of, open_table
from nashplane.tables.frames import InMemory, in_memory, is_frame
from nashplane.tables.loading import load
from nashplane.tables.options import MAX_CLASSES, TableOptions
from nashplane.tables.unpacking import is_packed
from nashplane.transport.grpc.addresses import JoiningSite, is_address
from nashplane.transport.recipe import Recipe

if TYPE_CHECKING:
    from nashplane.hosting.seating import Party
    from nashplane.sources.plain import Source

# A file below the first size is answered faster than a thread wakes. One above the second is worth
# a thread to read it.
QUICK_BYTES, AHEAD_BYTES = 100_000, 1_000_000
# The modules that read the formats which are read ahead.
READERS = {"csv": "delimited", "parquet": "parquet"}
UNUSED_LABEL = (
    "warning: %s is taken for one class, but its column %r holds several of the model's classes: "
    "if that is the label, give --label"
)

NO_OPTIONS = TableOptions()

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Reach:
    """Where files and sets are hosted; how players are reached, as in `connect` and `listen`."""

    backend: str = "local"
    kit: Any = None
    listen: str | None = None
    wait: float = 30.0
    deadline: float = 600.0
    keepalive: float = 10.0


@dataclass(frozen=True)
class Sites:
    """The parties, and how the user named them. One table is a party for each of its `labels`."""

    parties: list["Party"]
    backend: str
    given: Sequence[object] = ()
    labels: Sequence[Any] = ()
    #: The label that the user wants first.
    positive: object = None
    options: TableOptions = NO_OPTIONS

    @property
    def has_tables(self) -> bool:
        """Whether any site is a table on this machine, which has been read with the `options`."""
        return any(map(_is_table, sites_of(self.given)))

    def class_names(self, players: Sequence[str]) -> list[Any]:
        """The shortest names that tell the parties apart. A player's is in its certificate."""
        files = {at: Path(each) for at, each in enumerate(self.given) if _is_file(each)}
        files = {
            at: path.with_suffix("") if is_packed(path) else path for at, path in files.items()
        }
        others = [name.partition("@")[0] for name in players]
        if not files and not any("@" in name for name in players):
            return [1, -1] if len(players) == 2 else list(range(len(players)))
        for short in (attrgetter("stem"), attrgetter("parent.name")):
            names = [short(files[at]) if at in files else name for at, name in enumerate(others)]
            if all(names) and len(set(names)) == len(names):
                return names
        return list(players)


def is_remote(site: object) -> bool:
    """Whether a site joins, or is a player's address. A file of that name comes first."""
    if isinstance(site, JoiningSite):
        return True
    return isinstance(site, str) and not os.path.exists(site) and is_address(site)


def _is_file(site: object) -> TypeGuard[str | os.PathLike[str]]:
    return isinstance(site, str | os.PathLike) and not is_remote(site)


def _is_table(site: Any) -> bool:
    return is_frame(site) or (_is_file(site) and not is_set_file(site))


@contextmanager
def open_sites(
    given: Sequence[Any],
    options: TableOptions,
    reach: Reach,
    positive: object = None,
    names: Sequence[str] = (),
    keys: Sequence[object] = (),
    class_names: Sequence[object] | None = None,
) -> Iterator[Sites]:
    """A party for each site or team, or for each label of a single table with `positive` first.

    `names` fixes the files' columns, and `keys` are what the parties are called. Beside a player
    that runs elsewhere, a file is served like one: its categories would reach that player, so they
    must be declared. Fewer `class_names` than parties are for those that lack the label column.
    """
    sites = sites_of(given)
    if (reach.listen is not None) != any(isinstance(each, JoiningSite) for each in sites):
        raise InputError("--listen HOST:PORT and the names of the --sites that join go together")
    called = keys if len(keys) == len(sites) else [f"table {at + 1}" for at in range(len(sites))]
    tables: dict[int, str | InMemory] = {
        at: os.fspath(each) if _is_file(each) else in_memory(each, str(called[at]))
        for at, each in enumerate(sites)
        if _is_file(each) or is_frame(each)
    }
    if len(given) == 1 and _is_table(given[0]):
        yield _split_table(given, tables[0], options, reach, positive, names)
        return
    if len(given) < 2 and not any(is_remote(each) or _is_player(each) for each in given):
        raise InputError("a game needs two parties: give the other one too, or a labelled table")
    sizes = _sizes(tables)
    if any(map(is_remote, sites)) and reach.kit is None:
        raise InputError(
            "an address needs --kit DIR: the coordinator's folder from `nashplane provision`"
        )
    served = any(is_remote(each) or _is_player(each) for each in sites)
    options = replace(options, label_is_optional=0 < len(class_names or ()) < len(given))
    readers = {at: _FileReader(each, options, served, tuple(names)) for at, each in tables.items()}
    large = [readers[at] for at in tables if sizes[at] > AHEAD_BYTES and reach.backend == "local"]
    with ExitStack() as stack:
        stack.enter_context(_reading_ahead(large))
        sites = _connected(sites, reach, stack)
        for at, table in tables.items():
            is_quick = sizes[at] < QUICK_BYTES
            sites[at] = Recipe(SourceHolder(readers[at]), str(table), is_quick, trusted=True)
        opened = iter(sites)
        parties = [
            Team(*(next(opened) for _ in each.sites)) if isinstance(each, Team) else next(opened)
            for each in given
        ]
        yield Sites(parties, reach.backend, given, (), positive, options)


def _is_player(site: object) -> bool:
    return callable(getattr(site, "ask", None))


def _sizes(tables: Mapping[int, str | InMemory]) -> dict[int, int]:
    """Each table's bytes. A file that is given twice is refused."""
    sizes, seen = {}, dict[tuple[int, int], int]()
    for at, table in tables.items():
        if isinstance(table, InMemory):
            sizes[at] = len(table.data)
            continue
        status = os.stat(table)
        if (first := seen.setdefault((status.st_dev, status.st_ino), at)) != at:
            raise InputError(f"{tables[first]} and {table} are the same player: give each once")
        sizes[at] = status.st_size
    return sizes


def _connected(given: Sequence[object], reach: Reach, stack: ExitStack) -> list[Any]:
    """The sites, with a connection in place of each address and of each site that joins."""
    parties = list(given)
    remote = {
        at: each for at, each in enumerate(given) if isinstance(each, str) and is_remote(each)
    }
    if not remote:
        return parties
    from nashplane.transport.grpc.client import connect
    from nashplane.transport.grpc.listener import listen

    timing = {name: getattr(reach, name) for name in ("wait", "deadline", "keepalive")}
    names = [each for each in remote.values() if isinstance(each, JoiningSite)]
    if reach.listen is not None:
        joined = stack.enter_context(listen(reach.listen, reach.kit, names, **timing))
    for at, site in remote.items():
        if isinstance(site, JoiningSite):
            parties[at] = joined[names.index(site)]
        else:
            parties[at] = stack.enter_context(connect(site, reach.kit, **timing))
    return parties


def check_has_tables(given: Sequence[object], options: TableOptions) -> None:
    """Most settings for tables never reach a player elsewhere, and must not seem to."""
    others = replace(options, columns=(), ignore=(), missing=None, schema=None)
    if others != NO_OPTIONS and not any(map(_is_table, sites_of(given))):
        raise InputError(
            "flags about labels, layout and uncertain rows apply to tables on this machine, and "
            "there are none here: a holder gives them to `nashplane player`"
        )


def warn_of_unused_labels(
    given: Sequence[object], options: TableOptions, inputs: Sequence[str], classes: Sequence[object]
) -> None:
    """Point out a file that is taken for one class, though a column of it names several."""
    wanted = {value_key(str(each)) for each in classes}
    for path in (each for each in sites_of(given) if _is_file(each) and _is_table(each)):
        table = open_table(path, options.layout, inputs)
        if table.named and table.label is None:
            for name in unmatched(table.names, [*inputs, *options.ignore])[0] if inputs else ():
                with suppress(InputError):  # A column that is not text names no class.
                    found = {
                        *map(value_key, filter(None, table.sample(table.names.index(name))[1]))
                    }
                    if len(found) > 1 and found <= wanted:
                        log.warning(UNUSED_LABEL, path, name)
                        return


def _split_table(
    given: Sequence[object],
    table: str | InMemory,
    options: TableOptions,
    reach: Reach,
    positive: object,
    names: Sequence[str],
) -> Sites:
    from nashplane.sources.table import read_site

    if options.only_class is not None:
        raise InputError("one table names its classes itself: --positive says which comes first")
    classes = [*read_site(table, options, served=False, names=names, find_label=True).items()]
    if len(classes) < 2:
        raise InputError(f"{table}: its labels must name from 2 to {MAX_CLASSES} classes, not 1")
    first = options.schema.classes[:1] if options.schema else ()
    if positive is None and first and first[0] in dict(classes):
        positive = first[0]
    order = class_order([text for text, _ in classes], positive)
    parties: list[Party] = [
        Recipe(SourceHolder(partial(dict, [classes[at]])), f"class {label}", trusted=True)
        for label, at in order.items()
    ]
    return Sites(parties, reach.backend, given, list(order), positive, options)


@dataclass(frozen=True)
class SourceHolder:
    """Builds an exact holder of some `classes`, by their labels, where its player runs."""

    classes: Callable[[], Mapping[str, "Source"]]

    def __call__(self) -> Holder:
        from nashplane.players.labelled import exact_site

        return exact_site(self.classes())


@dataclass
class _FileReader:
    path: str | InMemory
    options: TableOptions
    served: bool
    names: tuple[str, ...]
    ahead: Future[Contents] | None = None

    def __call__(self) -> Mapping[str, "Source"]:
        from nashplane.sources.table import classes_of, read_site

        try:
            # The whole table is let go, since each class keeps a copy of its rows.
            ahead, self.ahead = self.ahead, None
            if ahead is not None:
                with blaming(self.path):
                    return classes_of(ahead.result(), self.options)
            return read_site(self.path, self.options, served=self.served, names=self.names)
        except (InputError, OSError) as error:
            # The user of this command holds the file, so the row may be named in any process.
            raise InputError(describe(error)) from None


@contextmanager
def _reading_ahead(readers: Sequence[_FileReader]) -> Iterator[None]:
    """Read large files at the same time, and while the solver's libraries load."""
    stop = Event()
    with ThreadPoolExecutor() as threads:
        try:
            for each in readers:
                if isinstance(each.path, InMemory):
                    continue
                with blaming(each.path):
                    kind = (
                        None
                        if is_set_file(each.path)
                        else format_of(each.path, each.options.layout)
                    )
                # Threads must not import side by side, and only these readers need nothing more.
                if kind in READERS:
                    import_module(f"nashplane.tables.{READERS[kind]}")
                    given = each.path, each.options, each.served, each.names
                    each.ahead = threads.submit(load, *given, stop=stop)
            yield
        finally:
            stop.set()
