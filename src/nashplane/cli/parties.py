"""From the words on a command line to parties: files of this machine, and players elsewhere."""

import argparse
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib import import_module
from itertools import combinations
from threading import Event
from typing import TYPE_CHECKING

from nashplane.cli.main import describe
from nashplane.descriptions import is_set_file
from nashplane.errors import InputError
from nashplane.tables.formats import blaming, format_of
from nashplane.tables.loading import Contents, load
from nashplane.tables.options import TableOptions
from nashplane.transport.grpc.addresses import is_address

if TYPE_CHECKING:
    from nashplane.players.source import Source
    from nashplane.protocol import Holder
    from nashplane.transport.hosting import Party

# A file below this size is answered faster than a thread wakes.
QUICK_BYTES = 100_000
AHEAD_BYTES = 1_000_000


def add_party_flags(parser: argparse.ArgumentParser) -> None:
    """Where files are hosted, and how players that run elsewhere are reached."""
    add = parser.add_argument_group("players").add_argument
    add(
        "--backend",
        choices=("local", "grpc", "ray"),
        default="local",
        help="host each file in this process, in a process of its own, or in a Ray actor",
    )
    add("--kit", metavar="DIR", help="the coordinator's kit, which addresses need")
    for flag, default, text in (
        ("--wait", 30.0, "how long to keep trying a player that is late or lost"),
        ("--deadline", 600.0, "how long one answer may take"),
        ("--keepalive", 10.0, "how often to test a silent link"),
    ):
        add(flag, type=float, default=default, metavar="SECONDS", help=f"{text} ({default:g})")


def is_remote(text: str) -> bool:
    """Whether a word is a player's address. A file of that name comes first."""
    return not os.path.exists(text) and is_address(text)


@contextmanager
def open_parties(
    texts: Sequence[str], args: argparse.Namespace, options: TableOptions, names: Sequence[str] = ()
) -> Iterator[list["Party"]]:
    """A connection for each address, and for each file a recipe that its player's process runs.

    `names` fixes the files' columns. Beside a player that runs elsewhere, a file is served like
    one: its categories would reach that player, so they must be declared.
    """
    files = [text for text in texts if not is_remote(text)]
    sizes = {file: os.path.getsize(file) for file in files}
    for first, second in combinations(files, 2):
        if os.path.samefile(first, second):
            raise InputError(f"{first} and {second} are the same player: each class needs its own")
    served = len(files) < len(texts)
    if served and args.kit is None:
        raise InputError(
            "an address needs --kit DIR: the coordinator's folder from `nashplane provision`"
        )
    with ExitStack() as stack:
        readers = {file: _FileReader(file, options, served, tuple(names)) for file in files}
        if args.backend == "local":
            large = [reader for file, reader in readers.items() if sizes[file] > AHEAD_BYTES]
            stack.enter_context(_reading_ahead(large))
        from nashplane.transport.hosting import Recipe

        parties: list[Party] = []
        for text in texts:
            if text in readers:
                parties.append(Recipe(SourceHolder(readers[text]), text, sizes[text] < QUICK_BYTES))
                continue
            from nashplane.transport.grpc.client import connect

            limits = {"wait": args.wait, "deadline": args.deadline, "keepalive": args.keepalive}
            parties.append(stack.enter_context(connect(text, args.kit, **limits)))
        yield parties


@dataclass(frozen=True)
class SourceHolder:
    """Builds an exact holder where its player runs."""

    source: Callable[[], "Source"]

    def __call__(self) -> "Holder":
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
        from nashplane.tables.source import load_source, one_class, read_table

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
