"""From what a user names as sites to parties: files of this machine, sets, and players elsewhere.

The solver and gRPC are imported late: --help needs neither, and files are read while they load.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from itertools import combinations
from operator import attrgetter
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any, TypeGuard

from nashplane.descriptions import is_set_file
from nashplane.errors import InputError, describe
from nashplane.protocol import Holder
from nashplane.tables.formats import blaming, format_of
from nashplane.tables.loading import Contents, load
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
    """A party for each class. `given` is how the user named them, or else `labels` is not empty."""

    parties: list["Party"]
    backend: str
    given: Sequence[object] = ()
    labels: Sequence[Any] = ()

    def class_names(self, players: Sequence[str]) -> list[Any]:
        """The shortest names that tell the parties apart. A player's is in its certificate."""
        if self.labels:
            return list(self.labels)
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


@contextmanager
def open_sites(
    given: Sequence[object],
    options: TableOptions,
    reach: Reach,
    positive: object = None,
    names: Sequence[str] = (),
) -> Iterator[Sites]:
    """A party for each site, or for each label of a single table with `positive` first.

    `names` fixes the files' columns. Beside a player that runs elsewhere, a file is served like
    one: its categories would reach that player, so they must be declared.
    """
    if (reach.listen is not None) != any(isinstance(each, JoiningSite) for each in given):
        raise InputError("--listen HOST:PORT and the names of the --sites that join go together")
    if len(given) == 1 and _is_file(given[0]) and not is_set_file(given[0]):
        yield _split_table(given[0], options, reach, positive)
        return
    if len(given) < 2:
        raise InputError("a game needs two parties: give the other one too, or a labelled table")
    if len(given) > MAX_CLASSES:
        raise InputError(f"{len(given)} parties are more than the limit of {MAX_CLASSES}")
    if positive is not None:
        raise InputError("--positive is for one table; of several parties the first is positive")
    files = {at: os.fspath(each) for at, each in enumerate(given) if _is_file(each)}
    sizes = {at: os.path.getsize(file) for at, file in files.items()}
    for first, second in combinations(files.values(), 2):
        if os.path.samefile(first, second):
            raise InputError(f"{first} and {second} are the same player: each class needs its own")
    if any(map(is_remote, given)) and reach.kit is None:
        raise InputError(
            "an address needs --kit DIR: the coordinator's folder from `nashplane provision`"
        )
    served = any(is_remote(each) or hasattr(each, "ask") for each in given)
    readers = {at: _FileReader(file, options, served, tuple(names)) for at, file in files.items()}
    large = [readers[at] for at in files if sizes[at] > AHEAD_BYTES and reach.backend == "local"]
    with ExitStack() as stack:
        stack.enter_context(_reading_ahead(large))
        parties: list[Any] = _connected(given, reach, stack)
        for at, file in files.items():
            is_quick = sizes[at] < QUICK_BYTES
            parties[at] = Recipe(SourceHolder(readers[at]), file, is_quick, trusted=True)
        yield Sites(parties, reach.backend, given)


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
    """Settings for tables never reach a player elsewhere, and must not seem to."""
    if options != TableOptions() and not any(_is_file(s) and not is_set_file(s) for s in given):
        raise InputError(
            "flags about columns, layout and uncertain rows apply to tables on this machine, and "
            "there are none here: a holder gives them to `nashplane player`"
        )


def _split_table(path: Any, options: TableOptions, reach: Reach, positive: object) -> Sites:
    from nashplane.sources.table import class_position, read_classes

    if options.only_class is not None:
        raise InputError("one table names its classes itself: --positive says which comes first")
    sources = read_classes(path, options)
    labels = list(sources)
    if positive is not None:
        labels.insert(0, labels.pop(class_position([*map(str, labels)], str(positive))))
    elif len(labels) == 2:
        labels.reverse()
    parties: list[Party] = [
        Recipe(SourceHolder(partial(_itself, sources[label])), f"class {label}", trusted=True)
        for label in labels
    ]
    return Sites(parties, reach.backend, labels=labels)


def _itself(source: "Source") -> "Source":
    return source


@dataclass(frozen=True)
class SourceHolder:
    """Builds an exact holder where its player runs."""

    source: Callable[[], "Source"]

    def __call__(self) -> Holder:
        from nashplane.players.exact import ExactHolder

        return ExactHolder(self.source())


@dataclass
class _FileReader:
    path: str
    options: TableOptions
    served: bool
    names: tuple[str, ...]
    ahead: Future[Contents] | None = None

    def __call__(self) -> "Source":
        from nashplane.sources.table import load_source, one_class, read_table

        try:
            if self.ahead is not None:
                with blaming(self.path):
                    return one_class(self.ahead.result(), self.options)
            if self.names:
                return read_table(self.path, self.options, served=self.served, names=self.names)
            return load_source(self.path, self.options, served=self.served)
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
                with blaming(each.path):
                    kind = (
                        None
                        if is_set_file(each.path)
                        else format_of(each.path, each.options.layout)
                    )
                # Threads must not import side by side, and only these readers need nothing more.
                if kind in ("csv", "parquet"):
                    import_module("nashplane.tables.arrow")
                    given = each.path, each.options, each.served, each.names
                    each.ahead = threads.submit(load, *given, stop=stop)
            yield
        finally:
            stop.set()
