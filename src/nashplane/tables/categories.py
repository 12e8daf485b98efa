"""Text columns: from cells to codes, and from codes to one coordinate for each category."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nashplane.arrays import Indices
from nashplane.columns.limits import MAX_CATEGORIES
from nashplane.columns.names import find_names, listed, name_key
from nashplane.columns.study import Column
from nashplane.errors import InputError
from nashplane.tables.blocks import Block, Report, refuse
from nashplane.tables.cells import MISSING_TEXT, disguised_numbers, is_missing, parse_number
from nashplane.tables.identifiers import is_nearly_distinct

Label = str | int
#: The codes of a value that is no known category, and of a missing one.
UNSEEN, GAP = -1, -2
MISSING_CATEGORY = (
    "a missing value, such as NA: fill it in or remove the row (if it is a category, list it "
    "with the others in --categories or the schema)"
)


def value_key(text: str) -> str:
    """The key of a value, under which the codes 1, +1 and 1.0 are the same too."""
    number = parse_number(text) if len(text) < 16 else np.nan
    return repr(number) if number == number and text[-1].isdigit() else name_key(text)


class Coder:
    """Numbers the values of one text column, block by block.

    The column's `categories` are a closed list. Without them, values are collected, and those that
    differ only in case or spacing are one. A mark such as NA is a gap unless it is declared.
    """

    def __init__(
        self,
        column: Column,
        allow_unseen: bool = False,
        keeps_gaps: bool = False,
        report: Report = refuse,
    ) -> None:
        self.column, self.values = column.name, list(column.categories)
        self._is_closed, self._report = bool(self.values), report
        self._allowed = {UNSEEN: allow_unseen, GAP: keeps_gaps}
        own = {value: code for code, value in enumerate(self.values)}
        self._exact = {text: own[value] for text, value in column.spellings} | own
        self._exact |= dict.fromkeys(column.missing, GAP)
        self._loose: dict[str, int] = {}
        for text, code in self._exact.items():
            if self._loose.setdefault(value_key(text), code) != code:
                self._loose[value_key(text)] = UNSEEN
        self._unseen = _unseen_fault(column)
        #: Whether two spellings were taken for one value.
        self.merged = False

    def codes(self, block: Block, column: int) -> Indices:
        """The code of each row of a block."""
        indices, texts = block.texts(column)
        codes = np.array([self._code(text) for text in texts], np.int64)
        faults: dict[str, list[int]] = {}
        for index in np.flatnonzero(codes < 0).tolist():
            if codes[index] == GAP and not self._allowed[GAP]:
                cause = MISSING_CATEGORY if texts[index] else "an empty cell"
                faults.setdefault(f"column {self.column!r} has {cause}", []).append(index)
            elif not self._allowed[codes[index]]:
                faults.setdefault(self._unseen, []).append(index)
        for fault, own in faults.items():
            self._report(fault, block.rows[np.isin(indices, own)], [texts[at] for at in own])
        return codes[indices]

    def _code(self, text: str) -> int:
        if text in self._exact:
            return self._exact[text]
        key, is_mark = value_key(text), text.lower() in MISSING_TEXT
        if self._is_closed:
            return self._loose.get(key, GAP if is_mark else UNSEEN) if text else GAP
        if is_mark or self._loose.get(key) == GAP:
            return GAP
        if key in self._loose:
            self.merged = True
        elif len(self.values) == MAX_CATEGORIES:
            return UNSEEN
        else:
            self._loose[key] = len(self.values)
            self.values.append(text)
        return self._exact.setdefault(text, self._loose[key])

    def sort(self, codes: Indices) -> Indices:
        """Put collected values in an order that does not depend on the rows', and recode."""
        if self._is_closed:
            return codes
        order = sorted(range(len(self.values)), key=lambda code: name_key(self.values[code]))
        self.values = [self.values[code] for code in order]
        return np.append(np.argsort(order), [GAP, UNSEEN])[codes]


def _unseen_fault(column: Column) -> str:
    if column.categories:
        return f"column {column.name!r} has a value that is not among its categories"
    if column.role == "label":
        return f"the label {column.name!r} has more than {MAX_CATEGORIES:,} values"
    return (
        f"column {column.name!r} has more than the limit of {MAX_CATEGORIES:,} categories: if it "
        "is an identifier or free text, leave it out with --ignore"
    )


def why_no_categories(values: Sequence[str], count: int) -> str | None:
    """What is wrong with a column in whose `count` cells these texts were found, if anything."""
    given = [value for value in values if not is_missing(value)]
    advice = "or name the column in --ignore (or in --categories, if its values are categories)"
    if given and (kind := disguised_numbers(given)):
        cure = "give their format in a schema" if "dates" in kind else "make them plain numbers"
        return f"holds {kind}: {cure}, {advice}"
    if is_nearly_distinct(len(values), count):
        return (
            "has a different text in nearly every row, so it is an identifier and no feature: "
            "leave it out with --ignore"
        )
    return None


def as_labels(texts: Sequence[str]) -> list[Any]:
    """Labels as whole numbers if all of them are, and otherwise as they were written."""
    numbers = [parse_number(text) if text[-1:].isdigit() else np.nan for text in texts]
    are_whole = all(number.is_integer() and abs(number) < 1e15 for number in numbers)
    return [int(number) for number in numbers] if are_whole else list(texts)


def class_position(classes: Sequence[str], wanted: str) -> int:
    """Which of the labels a user means."""
    if not classes:
        raise InputError("--class needs --label")
    (index,) = find_names([wanted], classes)
    if index is None:
        keys = [value_key(each) for each in classes]
        if not wanted or value_key(wanted) not in keys:
            raise InputError(f"no row has the label {listed([wanted])}")
        index = keys.index(value_key(wanted))
    return index


def class_order(texts: Sequence[str], positive: object, is_sorted: bool = True) -> dict[Any, int]:
    """The labels in the order of play, each with its place in `texts`.

    The `positive` one comes first. Of two that are sorted, that is by default the later.
    """
    labels, order = as_labels(texts), list(range(len(texts)))
    if is_sorted:
        order.sort(key=labels.__getitem__, reverse=len(order) == 2)
    if positive is not None:
        order.insert(0, order.pop(order.index(class_position(texts, str(positive)))))
    return {labels[at]: at for at in order}
