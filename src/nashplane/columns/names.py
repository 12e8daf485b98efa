"""How the names of columns and categories compare, whoever typed them."""

import unicodedata
from collections import Counter
from collections.abc import Sequence

from nashplane.errors import InputError

SHOWN = 6


def name_key(text: str) -> str:
    """`text` without the differences that people do not mean: case, spacing and a final stop."""
    words = unicodedata.normalize("NFKC", text).casefold().replace("_", " ").split()
    return " ".join(words).removesuffix(".")


def find_names(wanted: Sequence[str], available: Sequence[str]) -> list[int | None]:
    """Each wanted name's index: spelled the same or, if that leaves no doubt, by its key."""
    if len(wanted) in (0, len(available)) and all(map(str.__eq__, wanted, available)):
        return list(range(len(wanted)))
    exact = {name: index for index, name in enumerate(available)}
    indices = [exact.get(name) for name in wanted]
    if None not in indices:
        return indices
    taken = set(indices)
    free = [(name_key(name), index) for index, name in enumerate(available) if index not in taken]
    counts = Counter(key for key, _ in free)
    loose = {key: index for key, index in free if counts[key] == 1}
    return [
        loose.pop(name_key(name), None) if index is None else index
        for name, index in zip(wanted, indices, strict=True)
    ]


def unmatched(
    ours: Sequence[str], theirs: Sequence[str], found: Sequence[int | None] | None = None
) -> tuple[list[str], list[str]]:
    """The names that only `ours` has, and those that only `theirs` has."""
    found = find_names(ours, theirs) if found is None else found
    taken = set(found)
    return (
        [name for name, index in zip(ours, found, strict=True) if index is None],
        [name for index, name in enumerate(theirs) if index not in taken],
    )


def require_names(wanted: Sequence[str], available: Sequence[str], complaint: str) -> list[int]:
    """The index of each name that a model needs."""
    found = find_names(wanted, available)
    if None in found:
        missing = listed(unmatched(wanted, available)[0])
        raise InputError(f"{complaint} {missing}, which the model needs")
    return [index for index in found if index is not None]


def numbered(width: int) -> list[str]:
    """The names of columns that have none."""
    return [str(index + 1) for index in range(width)]


def listed(names: Sequence[str]) -> str:
    """The first few names, quoted, for a message."""
    shown = ", ".join(repr(name[:60]) for name in names[:SHOWN])
    return shown if len(names) <= SHOWN else f"{shown} and {len(names) - SHOWN:,} more"
