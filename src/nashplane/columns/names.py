"""How the names of columns and categories compare, whoever typed them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

from nashplane.columns.limits import MAX_COLUMNS
from nashplane.errors import InputError
from nashplane.protocol.game import Category

SHOWN = 6


def name_key(text: str) -> str:
    """`text` without the differences that people do not mean: case, spacing and a final stop."""
    words = unicodedata.normalize("NFKC", text).casefold().replace("_", " ").split()
    return " ".join(words).removesuffix(".")


def find_names(wanted: Sequence[str], available: Sequence[str]) -> list[int | None]:
    """Where each wanted name is: spelled the same or, if that leaves no doubt, by its key."""
    if len(wanted) in (0, len(available)) and all(map(str.__eq__, wanted, available)):
        return list(range(len(wanted)))
    exact = {name: place for place, name in enumerate(available)}
    places = [exact.get(name) for name in wanted]
    if None not in places:
        return places
    taken = set(places)
    free = [(name_key(name), place) for place, name in enumerate(available) if place not in taken]
    counts = Counter(key for key, _ in free)
    loose = {key: place for key, place in free if counts[key] == 1}
    return [
        loose.pop(name_key(name), None) if place is None else place
        for name, place in zip(wanted, places, strict=True)
    ]


def coordinate(column: str, value: str) -> str:
    """The name of the coordinate that is 1 where a text column has this value, and else 0."""
    return f"{column}={value}"


def coordinates_of(inputs: Sequence[str], categories: Sequence[Category]) -> tuple[str, ...]:
    """The coordinates of a table with these columns, of which `categories` are text."""
    values = {each.column: each.values for each in categories}
    names: list[str] = []
    for name in inputs:
        names += [coordinate(name, value) for value in values[name]] if name in values else [name]
    if len(names) > MAX_COLUMNS:
        raise InputError(f"the columns and categories are more than the limit of {MAX_COLUMNS:,}")
    if len(set(names)) < len(names):
        raise InputError("a column is named like a category of another, as column=value")
    return tuple(names)


def inputs_of(columns: Sequence[str], categories: Sequence[Category]) -> tuple[str, ...]:
    """The inverse of `coordinates_of`."""
    if not categories:
        return tuple(columns)
    owners = {
        coordinate(each.column, value): each.column for each in categories for value in each.values
    }
    return tuple(dict.fromkeys(owners.get(name, name) for name in columns))


def indexed_names(start: int, stop: int) -> tuple[str, ...]:
    """The names of a LIBSVM file's columns. One that a file never mentions is zero there."""
    return tuple(f"{index}:" for index in range(start, stop))


def index_range(names: Sequence[str]) -> tuple[int, int] | None:
    """The inverse of `indexed_names`, or None for other names."""
    if not names or names[0] not in ("0:", "1:") or not re.fullmatch(r"\d+:", names[-1]):
        return None
    start = int(names[0][0])
    stop = start + len(names)
    return (start, stop) if tuple(names) == indexed_names(start, stop) else None


def listed(names: Sequence[str]) -> str:
    """The first few names, quoted, for a message."""
    shown = ", ".join(repr(name[:60]) for name in names[:SHOWN])
    return shown if len(names) <= SHOWN else f"{shown} and {len(names) - SHOWN:,} more"
