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

    A `Category` with no values marks a column that has only gaps. It counts as numeric, unless
    another site has text in it.
    """

    columns: tuple[str, ...] = ()
    categories: tuple[Category, ...] = ()

    @classmethod
    def of(cls, named: Named) -> Self:
        return cls(named.columns, named.categories)

    @classmethod
    def from_inputs(cls, inputs: Sequence[str], categories: Sequence[Category]) -> Self:
        """The schema of a table with these columns, of which `categories` are text."""
        text = {each.column: each.values for each in categories if each.values}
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
        _check_same_kinds(named)
        first = named[0][1]
        categories = _joint_categories(sites, first.inputs)
        if categories and len(named) < len(sites):
            unnamed = names[[bool(site.columns) for site in sites].index(False)]
            text_name, text = next(each for each in named if each[1].text)
            raise InputError(
                f"{text_name} has text in {listed(list(text.text))}, but {unnamed} has only "
                "numbers, in columns with no names"
            )
        return cls.from_inputs(first.inputs, categories)

    @cached_property
    def text(self) -> dict[str, tuple[str, ...]]:
        """Each text column's categories."""
        return {each.column: each.values for each in self.categories if each.values}

    @property
    def empty(self) -> list[str]:
        """The inputs that have only gaps, and so could be of either kind."""
        return [each.column for each in self.categories if not each.values]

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

    def without(self, inputs: Sequence[str]) -> "Schema":
        """The schema that lacks these inputs."""
        left = unmatched(self.inputs, inputs)[0]
        return self.from_inputs(left, [each for each in self.categories if each.column in left])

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
        open_ended = [*self.text, *(name for name in self.empty if name in missing)]
        added = _categories_among(extra, open_ended)
        missing = [name for name in missing if not added.get(name)]
        known = {extra[at] for own in added.values() for at in own}
        return Alignment(indices, missing, [name for name in extra if name not in known])

    def others(self, columns: Sequence[str], indices: Indices) -> dict[str, Indices]:
        """For each text or empty input, where `columns` has the categories that this table lacks.

        `indices` is where `align` has found this table's own coordinates.
        """
        free = np.setdiff1d(np.arange(len(columns)), indices)
        absent = [name for name in self.empty if indices[self.columns.index(name)] == ABSENT]
        found = _categories_among([columns[at] for at in free], [*self.text, *absent])
        return {name: free[own] for name, own in found.items()}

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
            require_names(list(model.text), [*self.text, *self.empty], f"{subject} no text column")
            require_names(model.numeric, self.numeric, f"{subject} no numeric column")


def _categories_among(columns: Sequence[str], inputs: Sequence[str]) -> dict[str, list[int]]:
    """For each input, the places of the coordinates that are named as its categories."""
    found: dict[str, list[int]] = {name: [] for name in inputs}
    owners = {name_key(coordinate(name, "")): name for name in inputs}
    for at, key in enumerate(map(name_key, columns if inputs else ())):
        prefixes = (key[: end + 1] for end, letter in enumerate(key) if letter == "=")
        for prefix in [each for each in prefixes if each in owners][-1:]:
            found[owners[prefix]].append(at)
    return found


def _joint_categories(sites: Sequence[Named], inputs: Sequence[str]) -> list[Category]:
    """Each text column with the categories of all sites, spelled as by the first that has them."""
    joint: dict[str, list[str]] = {}
    for site in sites:
        text = [each for each in site.categories if each.values]
        indices = find_names([each.column for each in text], inputs)
        for own, index in zip(text, indices, strict=True):
            values = joint.setdefault(own.column if index is None else inputs[index], [])
            values += unmatched(own.values, values)[0]
            if len(values) > MAX_CATEGORIES:
                raise InputError(
                    f"column {own.column!r} has more than the limit of {MAX_CATEGORIES:,} "
                    "categories over all sites: leave it out with --ignore"
                )
    return [Category(column, tuple(values)) for column, values in joint.items()]


def _check_same_inputs(first_name: str, first: Schema, second_name: str, second: Schema) -> None:
    own = zip((first_name, second_name), unmatched(first.inputs, second.inputs), strict=True)
    if differences := [f"only {name} has {listed(columns)}" for name, columns in own if columns]:
        advice = "rename them, or use --ignore or --columns"
        if any(all(map(str.isdigit, schema.inputs)) for schema in (first, second)):
            advice = "a file with no header needs --names"
        raise InputError(f"the columns differ: {', and '.join(differences)}; {advice}")


def _check_same_kinds(named: Sequence[tuple[str, Schema]]) -> None:
    inputs = named[0][1].inputs
    holders: dict[int | None, dict[bool, str]] = {}
    for site, schema in named if any(schema.text for _, schema in named) else ():
        empty = set(schema.empty)
        for name, index in zip(schema.inputs, find_names(schema.inputs, inputs), strict=True):
            kinds = holders.setdefault(index, {})
            if name not in empty:
                kinds.setdefault(name in schema.text, site)
            if len(kinds) == 2:
                raise InputError(
                    f"column {name!r} holds text at {kinds[True]} but numbers at {kinds[False]}"
                )
