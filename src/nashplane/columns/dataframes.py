"""The names of a data frame's columns."""

from collections.abc import Hashable, Sequence
from typing import Any


def labels_of(table: Any) -> tuple[str, ...]:
    """A data frame's column labels as text, whatever their type; () for an array."""
    labels = list(getattr(table, "columns", ()))
    if all(isinstance(label, str) for label in labels):
        return tuple(labels)
    if not all(isinstance(label, Hashable) for label in labels):
        return ()
    texts = tuple(
        str(int(label) if isinstance(label, float) and label.is_integer() else label)
        for label in labels
    )
    # Unnamed frames that were joined side by side repeat their numbers.
    return texts if len(set(texts)) == len(texts) else ()


def column_names(table: Any, against: Sequence[str] = ()) -> tuple[str, ...]:
    """The names by which a table's columns are matched `against` others, or () for by position.

    pandas numbers unnamed columns 0, 1, 2... Those are names only against the same numbers.
    """
    labels = labels_of(table)
    is_default = labels and labels == numbering(len(labels)) and table.columns[0] != "0"
    return () if is_default and set(labels) != set(against) else labels


def numbering(count: int) -> tuple[str, ...]:
    """The labels of a frame whose columns were never named."""
    return tuple(map(str, range(count)))


def is_shuffled_numbering(names: Sequence[str]) -> bool:
    """Whether these are an unnamed frame's labels, in another order."""
    numbers = numbering(len(names))
    return tuple(names) != numbers and set(names) == set(numbers)
