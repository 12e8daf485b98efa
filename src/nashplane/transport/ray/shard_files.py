"""What runs in a shard's actor: its files, loaded there and watched for changes."""

import hashlib
import os
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from nashplane.errors import InputError
from nashplane.protocol.game import Category
from nashplane.protocol.view import RowView, is_same
from nashplane.rows.memory import Rows
from nashplane.sources.table import MixedTable, TableSource
from nashplane.sources.viewing import changed, kept

Reader = Callable[[str], TableSource]


@dataclass(frozen=True)
class Heading:
    """What the driver learns of a file. `digest` is the SHA-256 of its bytes."""

    columns: tuple[str, ...]
    categories: tuple[Category, ...]
    digest: str
    labels: tuple[str, ...] = ()
    has_gaps: bool = False
    unlabelled: int = 0
    study: str = ""
    left_out: tuple[str, ...] = ()
    places: tuple[int, ...] = ()


class _File:
    def __init__(self, path: str, read: Reader, digest: str) -> None:
        self._path, self._stamp = path, self._current_stamp(path)
        # A changed file is not even parsed, so that no error describes its new contents.
        if digest and digest != self._digest():
            raise self._changed()
        self.table = read(path)
        table, digest = self.table, digest or self._digest()
        labels = tuple(table.held) if isinstance(table, MixedTable) else ()
        self.heading = Heading(
            table.columns,
            table.categories,
            digest,
            labels,
            table.has_gaps,
            table.unlabelled,
            table.study,
            table.left_out,
            table.places,
        )
        if self._current_stamp(path) != self._stamp:
            raise self._changed()
        with open(path, "rb") as file:
            self._is_mapped = (
                file.read(len(np.lib.format.MAGIC_PREFIX)) == np.lib.format.MAGIC_PREFIX
            )

    def of_class(self, label: str) -> list["_File"]:
        """This file with only the rows that have this label, unless it has none."""
        own = copy(self)
        if isinstance(self.table, MixedTable) and (table := self.table.of_class(label)):
            own.table = table
            return [own]
        return []

    def check(self) -> None:
        """An array is mapped, not copied, so a write to its file would change the rows in play."""
        if self._is_mapped and (stamp := self._current_stamp(self._path)) != self._stamp:
            if self._digest() != self.heading.digest:
                raise self._changed()
            self._stamp = stamp

    @staticmethod
    def _current_stamp(path: str) -> tuple[int, int] | None:
        if not os.path.exists(path):
            return None
        status = os.stat(path)
        return status.st_size, status.st_ctime_ns

    def _digest(self) -> str:
        if not os.path.exists(self._path):
            return ""
        with open(self._path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def _changed(self) -> InputError:
        error = InputError("a shard's file has changed or gone since it was first loaded")
        error.add_note(self._path)
        return error


class ShardFiles:
    """One actor's files. After a restart, `digests` are those that they must still have."""

    def __init__(self, paths: Sequence[str], read: Reader, digests: Sequence[str]) -> None:
        self._classes: dict[str, ShardFiles] = {}
        self._files = [_File(path, read, each) for path, each in zip(paths, digests, strict=True)]
        #: The columns and the view in which the shards are.
        self._asked: tuple[tuple[str, ...], RowView] | None = None
        self._shards: list[Any] = []

    def headings(self) -> list[Heading]:
        return [file.heading for file in self._files]

    def for_class(self, label: str, method: str, *arguments: object) -> list[Any]:
        """Call a method as if the files held only the rows with this label."""
        if label not in self._classes:
            own = self._classes[label] = copy(self)
            own._files = [part for file in self._files for part in file.of_class(label)]
            own._asked = None
        return getattr(self._classes[label], method)(*arguments)

    def pid(self) -> list[int]:
        return [os.getpid()]

    def uncertainty(self, columns: tuple[str, ...], omit: tuple[str, ...]) -> list[Any]:
        """The shape in which each file's rows may move."""
        return [file.table.without(omit).uncertainty(columns) for file in self._files]

    def ask(
        self, columns: tuple[str, ...], view: RowView, function: Callable[[Rows], Any]
    ) -> list[Any]:
        """What a function gives for each file's rows, in these coordinates and this view."""
        for file in self._files:
            file.check()
        if not (self._asked and columns == self._asked[0] and is_same(view, self._asked[1])):
            self._asked, self._shards = None, []
            for table in (file.table.without(view.omit) for file in self._files):
                if rows := kept(table.rows(columns), columns, view):
                    self._shards.append(changed(rows, view))
            self._asked = columns, view
        return [function(rows) for rows in self._shards]
