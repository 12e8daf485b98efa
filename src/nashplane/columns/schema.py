"""A table's columns, and the one place where those of two tables are aligned.

Sites differ in their mix of classes, so any difference in their columns would be learned as signal.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from nashplane.arrays import Indices
from nashplane.columns.limits import MAX_CATEGORIES, MAX_COLUMNS
from nashplane.columns.names import find_names, listed, name_key, numbered, require_names, unmatched
from nashplane.errors import InputError
from nashplane.protocol.game import Category

ABSENT = -1


class Named(Protocol):
    """Whatever carries a schema's two fields, such as a player's description or a result."""

    @property
    def columns(self) -> tuple[str, ...]: ...

    @property
    def categories(self) -> tuple[Category, ...]: ...


class Alignment(NamedTuple):
    """How a table's coordinates lie in another list of coordinates."""

    #: For each of the table's coordinates, its index in the list, or `ABSENT`.
    indices: Indices
    #: The table's coordinates that the list lacks.
    missing: list[str]
    #: The list's coordinates that the table lacks, apart from those that are zero in all its rows.
    unknown: list[str]


def coordinate(column: str, value: str) -> str:
    """The name of the coordinate that is 1 where a text column has this value, and else 0."""
    return f"{column}={value}"


@dataclass(frozen=True)
class Schema:
    """The coordinates of a table's rows, and the columns that they come from.

    The `inputs` are the table's own columns. A numeric one is one coordinate, and a text one is a
    coordinate for each of its `categories`. `columns` names the coordinates, as in messages and
    model files. Without names, tables are matched by position.
    """

    columns: tuple[str, ...] = ()
    categories: tuple[Category, ...] = ()

    @classmethod
    def of(cls, named: Named) -> Self:
        return cls(named.columns, named.categories)

    @classmethod
    def from_inputs(cls, inputs: Sequence[str], categories: Sequence[Category]) -> Self:
        """The schema of a table with these columns, of which `categories` are text."""
        text = {each.column: each.values for each in categories}
        columns: list[str] = []
        for name in inputs:
            columns += [coordinate(name, value) for value in text[name]] if name in text else [name]
        if len(columns) > MAX_COLUMNS:
            raise InputError(
                f"the columns and categories are more than the limit of {MAX_COLUMNS:,}"
            )
        if len(set(columns)) < len(columns):
            raise InputError("a column is named like a category of another, as column=value")
        return cls(tuple(columns), tuple(categories))

    @classmethod
    def indexed(cls, start: int, stop: int) -> Self:
        """The schema of a LIBSVM file. An index that a file never mentions is zero there."""
        return cls(tuple(f"{index}:" for index in range(start, stop)))

    @classmethod
    def joint(cls, names: Sequence[str], sites: Sequence[Named]) -> Self:
        """The schema that all sites will use, in the order and spelling of the first."""
        named = [
            (name, cls.of(site)) for name, site in zip(names, sites, strict=True) if site.columns
        ]
        if not named:
            return cls()
        ranges = [span for _, schema in named if (span := schema.index_range)]
        if len(ranges) == len(named):
            return cls.indexed(
                min(span.start for span in ranges), max(span.stop for span in ranges)
            )
        for other in named[1:]:
            _check_same_inputs(*named[0], *other)
        first_name, first = named[0]
        if first.categories and len(named) < len(sites):
            unnamed = names[[bool(site.columns) for site in sites].index(False)]
            raise InputError(
                f"{first_name} has text in {listed(list(first.text))}, but {unnamed} has only "
                "numbers, in columns with no names"
            )
        return cls.from_inputs(first.inputs, _joint_categories(sites))

    @cached_property
    def text(self) -> dict[str, tuple[str, ...]]:
        """Each text column's categories."""
        return {each.column: each.values for each in self.categories}

    @cached_property
    def origins(self) -> tuple[str, ...]:
        """For each coordinate, the input that it comes from."""
        text = {coordinate(name, each): name for name in self.text for each in self.text[name]}
        return tuple(text.get(name, name) for name in self.columns) if text else self.columns

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        """The columns that a table has before its text is encoded."""
        return tuple(dict.fromkeys(self.origins)) if self.text else self.columns

    @property
    def numeric(self) -> list[str]:
        """The inputs that hold numbers."""
        return [name for name in self.inputs if name not in self.text]

    @cached_property
    def is_category(self) -> NDArray[np.bool_]:
        """For each coordinate, whether it stands for a category."""
        return np.array([name in self.text for name in self.origins], bool)

    @cached_property
    def index_range(self) -> range | None:
        """The indices of a LIBSVM file's schema, or None for any other."""
        if self.columns[:1] not in (("0:",), ("1:",)):
            return None
        start = int(self.columns[0][0])
        stop = start + len(self.columns)
        return range(start, stop) if self.columns == self.indexed(start, stop).columns else None

    def or_numbered(self, dimension: int) -> "Schema":
        """This schema or, if it has no names, one with the columns' numbers as their names."""
        return self if self.columns else Schema(tuple(numbered(dimension)))

    def align(self, columns: Sequence[str]) -> Alignment:
        """Find each coordinate in `columns`, which may add other categories or LIBSVM indices."""
        found = find_names(self.columns, columns)
        indices = np.array([ABSENT if index is None else index for index in found], np.int64)
        missing, extra = unmatched(self.columns, columns, found)
        if extra and self.index_range and Schema(tuple(columns)).index_range:
            extra = []
        prefixes = tuple(name_key(coordinate(name, "")) for name in self.text)
        unknown = [name for name in extra if not name_key(name).startswith(prefixes)]
        return Alignment(indices, missing, unknown)

    def order(self, columns: Sequence[str]) -> Indices:
        """The index here of each of `columns`, which must be these coordinates in any order."""
        indices = self.align(columns).indices
        if not np.array_equal(np.sort(indices), np.arange(len(columns))):
            extra, missing = unmatched(self.columns, columns)
            raise InputError(
                f"the columns differ: {sorted(missing)} are missing, and {sorted(extra)} are extra"
            )
        return np.argsort(indices)

    def check_serves(self, model: "Schema", subject: str) -> None:
        """Refuse a table that lacks one of a model's inputs, or holds it as the other kind."""
        if not (self.index_range and model.index_range):
            require_names(list(model.text), list(self.text), f"{subject} no text column")
            require_names(model.numeric, self.numeric, f"{subject} no numeric column")


def _joint_categories(sites: Sequence[Named]) -> list[Category]:
    """Each text column with the categories of all sites, spelled as by the first that has them."""
    joint: dict[str, list[str]] = {}
    for site in sites:
        known = list(joint)
        indices = find_names([each.column for each in site.categories], known)
        for own, index in zip(site.categories, indices, strict=True):
            values = joint.setdefault(own.column if index is None else known[index], [])
            values += unmatched(own.values, values)[0]
            if len(values) > MAX_CATEGORIES:
                raise InputError(
                    f"column {own.column!r} has more than the limit of {MAX_CATEGORIES:,} "
                    "categories over all sites: leave it out with --ignore"
                )
    return [Category(column, tuple(values)) for column, values in joint.items()]


def _check_same_inputs(first_name: str, first: Schema, second_name: str, second: Schema) -> None:
    indices = find_names(first.inputs, second.inputs)
    own = zip((first_name, second_name), unmatched(first.inputs, second.inputs), strict=True)
    if differences := [f"only {name} has {listed(columns)}" for name, columns in own if columns]:
        advice = "rename them, or use --ignore or --columns"
        if any(all(map(str.isdigit, schema.inputs)) for schema in (first, second)):
            advice = "a file with no header needs --names"
        raise InputError(f"the columns differ: {', and '.join(differences)}; {advice}")
    for name, index in zip(first.inputs, indices, strict=True):
        if index is not None and (name in first.text) != (second.inputs[index] in second.text):
            text, numbers = (first_name, second_name)[:: 1 if name in first.text else -1]
            raise InputError(f"column {name!r} holds text at {text} but numbers at {numbers}")
