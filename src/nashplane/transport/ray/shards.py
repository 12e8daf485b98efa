"""One holder's rows, split over Ray actors that each load their own files."""

import hashlib
import logging
import os
import random
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from operator import attrgetter
from os import PathLike
from typing import Any, NoReturn, Self

from nashplane.arrays import Indices
from nashplane.columns.schema import Schema
from nashplane.errors import InputError, PlayerError
from nashplane.protocol.view import NO_STEPS, RowView
from nashplane.rows.memory import Rows
from nashplane.rows.sharded import ShardedStore, Trip
from nashplane.sets.hull import Hull
from nashplane.sources.plain import Source, remaining
from nashplane.sources.table import DEFAULTS, TableSource, read_table
from nashplane.tables.categories import value_key
from nashplane.tables.options import MAX_CLASSES, TableOptions
from nashplane.transport.ray.runtime import NODE_LABEL, NODE_NAME, shared_ray
from nashplane.transport.ray.shard_files import Heading, Reader, ShardFiles
from nashplane.transport.ray.workers import Call, LostError, Worker

RELOADS = 2
# The label that Ray gives every node, named or not.
NODE_ID = "ray.io/node-id"

log = logging.getLogger("nashplane.shards")


class _Actor:
    """The files of one actor, which is replaced when it is lost."""

    def __init__(self, paths: list[str], node: str | None, read: Reader, folder: str) -> None:
        self.paths, self._node, self._read, self._folder = paths, node, read, folder
        self.headings: list[Heading] = []
        self.worker, self._loaded = Worker(f"the shard {paths[0]}", node, folder=folder), False

    def load(self) -> Call:
        digests = [each.digest for each in self.headings] or [""] * len(self.paths)
        return self.worker.build(partial(ShardFiles, self.paths, self._read, digests))

    def describe(self, loading: Call) -> None:
        loading.result()
        self.headings, self._loaded = self.worker.call("headings").result(), True

    def send(self, *message: Any) -> Call | None:
        return self.worker.call(*message) if self._loaded else None

    def receive(self, call: Call | None, *message: Any) -> list[Any]:
        """The reply to `call` or, if the actor is lost, that of a new one to the same message."""
        if call is not None:
            with suppress(LostError):
                return call.result()
        for _ in range(RELOADS - 1):
            with suppress(LostError):
                return self._after_reloading(*message)
        return self._after_reloading(*message)

    def _after_reloading(self, *message: Any) -> list[Any]:
        log.warning("%s has lost its actor, and is being loaded again", self.worker.name)
        self._reload()
        return self.worker.call(*message).result()

    def _reload(self) -> None:
        """Load on the files' own node, or else on any other that has the very same files."""
        name, failures, self._loaded = self.worker.name, [], False
        nodes = (each for each in self.worker.ray.nodes() if each["Alive"])
        alive = {each["NodeID"]: each["Labels"].get(NODE_LABEL) for each in nodes}
        # At random, so that a lost node's shards do not all move to one other node.
        for node in sorted(alive, key=lambda each: (alive[each] != self._node, random.random())):
            self.worker.close()
            self.worker = Worker(name, node, folder=self._folder, label=NODE_ID)
            try:
                return self.describe(self.load())
            except (InputError, PlayerError, OSError) as error:
                failures.append(error)
        if failures and self._node in (None, *alive.values()):
            raise failures[0]
        raise PlayerError(name, f"lost its node {self._node}, and no other node has the same files")


class _Cluster:
    """All of a holder's actors. A trip goes to every one at the same time."""

    def __init__(self, groups: list[tuple[list[str], str | None]], read: Reader) -> None:
        self.actors: list[_Actor] = []
        self._lock, self._closed = threading.Lock(), False
        try:
            self.actors.extend(_Actor(paths, node, read, os.getcwd()) for paths, node in groups)
            for actor, loading in [(actor, actor.load()) for actor in self.actors]:
                actor.describe(loading)
        except BaseException:
            self.close()
            raise

    def trip(self, *message: Any) -> list[Any]:
        with self._lock:
            if self._closed:
                raise InputError("these shards have been closed")
            calls = [(actor, actor.send(*message)) for actor in self.actors]
            return [reply for actor, call in calls for reply in actor.receive(call, *message)]

    def close(self) -> None:
        self._closed = True
        for actor in self.actors:
            actor.worker.close()


class _NamedRows(ShardedStore):
    """The cluster's rows in one list of coordinates and one view, or those with a `label`."""

    def __init__(
        self, cluster: _Cluster, columns: tuple[str, ...], label: str = "", view: RowView = NO_STEPS
    ) -> None:
        self._cluster, self.columns, self._label, self._view = cluster, columns, label, view
        super().__init__(self._trip_in(view))

    def _trip_in(self, view: RowView) -> Trip:
        chosen = ("for_class", self._label) if self._label else ()
        return partial(self._cluster.trip, *chosen, "ask", self.columns, view)

    def reordered(self, order: Indices) -> "_NamedRows":
        columns = tuple(self.columns[place] for place in order)
        return _NamedRows(self._cluster, columns, self._label, self._view)

    def viewed(self, view: RowView) -> "_NamedRows | None":
        """The rows in this view, which each shard takes where it is. None if it leaves no row."""
        view = replace(view, omit=self._view.omit)
        if not self._trip_in(view)(attrgetter("count")):
            return None
        return _NamedRows(self._cluster, self.columns, self._label, view)

    def __reduce__(self) -> NoReturn:
        raise InputError(
            "sharded rows already live in Ray actors and cannot move: leave the backend at "
            "'local', or serve their files with `nashplane player`"
        )


class ShardedRows(_NamedRows):
    """The rows of several files as one store, for `Hull(store)`, and as a holder's source.

    Ray actors load and hold the files. Closing the store ends them.

    Parameters
    ----------
    files : sequence of paths
        PATH@NODE is opened on the node of that name, and any other file wherever Ray has room.
        Columns are matched by name.
    options : TableOptions, optional
        How the files were saved, and what their columns mean.
    address : str, optional
        The HOST:PORT of a running cluster. By default, Ray starts on this machine.
    names : sequence of str, optional
        The columns to read, if they are fixed in advance.
    served : bool, default True
        Whether others will see the categories, which must then be declared in `options`.
    actors : int, optional
        The most actors that one node's files share. By default, one for each core.
    read : callable, optional
        Reads one file, and takes the same arguments as `read_table`.

    Examples
    --------
    >>> from nashplane import Hull, solve
    >>> with ShardedRows(["cases-1.csv", "cases-2.csv"]) as cases:  # doctest: +SKIP
    ...     result = solve(Hull(cases), Hull([[0, 0], [0, 2]]))
    """

    def __init__(
        self,
        files: Sequence[str | PathLike[str]],
        options: TableOptions = DEFAULTS,
        address: str | None = None,
        *,
        names: Sequence[str] = (),
        served: bool = True,
        actors: int | None = None,
        read: Callable[..., TableSource] = read_table,
    ) -> None:
        if options.radius_column or options.error_suffix:
            raise InputError("rows that are split over shards share one radius: use --radius")
        if actors is not None and actors < 1:
            raise InputError(f"shards need at least one actor, not {actors}")
        groups = _grouped(_by_node(files), shared_ray(address), actors)
        cluster = _Cluster(groups, partial(read, options=options, served=served, names=names))
        try:
            paths = [path for actor in cluster.actors for path in actor.paths]
            headings = [heading for actor in cluster.actors for heading in actor.headings]
            _check_all_or_none_named(paths, headings)
            schema = Schema.joint(paths, headings)
            super().__init__(cluster, schema.columns)
        except BaseException:
            cluster.close()
            raise
        self.categories, self._options = schema.categories, options
        self._labels = [heading.labels for heading in headings]
        self.has_gaps = any(each.has_gaps for each in headings)
        self.unlabelled, self.study = sum(each.unlabelled for each in headings), headings[0].study
        self.left_out, self.places = headings[0].left_out, headings[0].places
        digests = "".join(sorted(heading.digest for heading in headings))
        self.digest = hashlib.sha256(digests.encode()).hexdigest()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._cluster.close()

    @property
    def bytes_moved(self) -> int:
        """All that has passed between this process and the present actors."""
        return sum(actor.worker.bytes_moved for actor in self._cluster.actors)

    def pids(self) -> list[int]:
        """The id of each actor's process on its node."""
        return self._cluster.trip("pid")

    def each(self, function: Callable[[Rows], Any]) -> list[Any]:
        """What `function` gives for each file's rows, computed where they are."""
        return list(self._trip(function))

    def classes(self) -> dict[str, Source]:
        """Each class by its label, if the files were read by `read_mixed`. Or else all under ""."""
        labels = {value_key(label): label for own in self._labels[::-1] for label in own}
        if labels and not all(self._labels):
            raise InputError("some of the shards have labels, and others have none")
        if len(labels) > MAX_CLASSES:
            raise InputError(f"the shards' labels name more than {MAX_CLASSES} classes")
        found = {label: _Class(self, label) for _, label in sorted(labels.items())}
        return {**found} or {self._options.only_class or "": self}

    def without(self, inputs: tuple[str, ...]) -> Source:
        """The shards without these of their columns, as a holder's source."""
        return _Class(self, "", inputs)

    def select(self, columns: tuple[str, ...], label: str = "", omit: tuple[str, ...] = ()) -> Hull:
        """The hull in these coordinates, with the uncertainty that the options give."""
        rows: _NamedRows = self
        if label or omit or columns not in ((), self.columns):
            rows = _NamedRows(self._cluster, columns or self.columns, label, RowView(omit))
        if not self._options.is_uncertain:
            return Hull(rows)
        shape = self._cluster.trip("uncertainty", rows.columns, omit)[0]
        radius = self._options.radius
        return Hull(rows, uncertainty=shape, radii=1.0 if radius is None else radius)


class _Class:
    """One class of the shards, or all their rows, without some columns. It is a holder's source."""

    def __init__(self, shards: ShardedRows, label: str, omit: tuple[str, ...] = ()) -> None:
        self._shards, self._label, self._omit = shards, label, omit
        schema = remaining(Schema.of(shards), omit) if omit else Schema.of(shards)
        self.columns, self.categories = schema.columns, schema.categories
        self.has_gaps, self.unlabelled = shards.has_gaps, shards.unlabelled
        self.study, self.left_out, self.places = shards.study, shards.left_out, shards.places

    def select(self, columns: tuple[str, ...]) -> Hull:
        return self._shards.select(columns or self.columns, self._label, self._omit)

    def without(self, inputs: tuple[str, ...]) -> "_Class":
        return _Class(self._shards, self._label, inputs)


def _check_all_or_none_named(paths: list[str], headings: list[Heading]) -> None:
    examples = {bool(each.columns): path for path, each in zip(paths, headings, strict=True)}
    if len(examples) > 1:
        raise InputError(
            f"{examples[True]} names its columns and {examples[False]} does not, so they cannot be "
            "matched: give both a header, or use --names"
        )


def _by_node(files: Sequence[str | PathLike[str]]) -> dict[str | None, list[str]]:
    if isinstance(files, str | PathLike) or not files:
        raise InputError("shards need a list of at least one file")
    paths: dict[str | None, list[str]] = {}
    seen = set()
    for text in (os.fspath(file) for file in files):
        path, _, suffix = text.rpartition("@")
        is_pinned = path and NODE_NAME.fullmatch(suffix) and not os.path.exists(text)
        path, node = (path, suffix) if is_pinned else (text, None)
        if (place := (os.path.realpath(path), node)) in seen:
            raise InputError(f"{text} is given twice, so its rows would count twice")
        seen.add(place)
        paths.setdefault(node, []).append(path)
    return paths


def _grouped(
    paths: dict[str | None, list[str]], ray: Any, actors: int | None
) -> list[tuple[list[str], str | None]]:
    """Deal each node's files out to its actors."""
    cores: dict[str | None, int] = {None: int(ray.cluster_resources().get("CPU", 1))}
    for node in ray.nodes():
        if node["Alive"] and NODE_LABEL in node["Labels"]:
            cores[node["Labels"][NODE_LABEL]] = int(node["Resources"].get("CPU", 1))
    groups = []
    for name, own in paths.items():
        if name not in cores:
            known = ", ".join(sorted(filter(None, cores))) or "none"
            raise InputError(f"the cluster has no node called {name}; its named nodes: {known}")
        count = min(len(own), actors or max(cores[name], 1))
        groups += [(own[start::count], name) for start in range(count)]
    return groups
