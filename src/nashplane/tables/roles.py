"""Which column of a table is what: a feature, the label, a weight, an error bar, or left out."""

import logging
import re
import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from nashplane.columns.names import find_names, listed, name_key
from nashplane.errors import InputError
from nashplane.tables.blocks import Table
from nashplane.tables.options import TableOptions

log = logging.getLogger(__name__)

LABEL_NAMES = frozenset({"label", "class", "target", "outcome", "y"})
INDEX_NAME = re.compile(r"|unnamed: 0(\.\d+)?|\.\.\.1|index level \d+")
IDENTIFIER_NAME = re.compile(
    r"(.+[ .-])?(id|uuid)|index|idx|#|no|nr|mrn|row( ?(number|num|no|names?|id))?"
)
CAMEL_CASE_IDENTIFIER = re.compile(r".*[a-z](ID|Id)")


@dataclass(frozen=True)
class Roles:
    """Column indices. `features` maps each index to its name, in the order of the coordinates.

    `categories` has the features that are text, each with its declared values or (); the user
    called those in `declared` text. `bars` maps a feature to the column of its error bars.
    """

    features: dict[int, str]
    categories: dict[int, tuple[str, ...]]
    declared: frozenset[int]
    label: int | None
    weights: int | None
    radii: int | None
    bars: dict[int, int]

    @property
    def numeric(self) -> list[int]:
        """The features that are numbers."""
        return [index for index in self.features if index not in self.categories]


def places_of(table: Table, names: Sequence[str], flag: str) -> list[int]:
    """Where the columns are that a flag names."""
    indices = find_names(names, table.names)
    missing = [name for name, index in zip(names, indices, strict=True) if index is None]
    if missing:
        has = listed(table.names) if table.named else f"no header, so use 1 to {len(table.names)}"
        raise InputError(f"it has no column {listed(missing)} for {flag}; it has {has}")
    return [index for index in indices if index is not None]


def assign_roles(
    path: object,
    table: Table,
    options: TableOptions,
    expected: Sequence[str] = (),
    find_label: bool = False,
) -> Roles:
    """The role of each column. `expected` fixes the features, their order and their spelling."""

    def locate(name: str | None, flag: str) -> int | None:
        return None if name is None else places_of(table, [name], flag)[0]

    label = table.label
    if label is None and options.label is not None and options.label_is_optional:
        (label,) = find_names([options.label], table.names)
    elif label is None:
        label = locate(options.label, "--label")
    if label is None and find_label:
        label = _usual_label(path, table)
    weights = locate(options.weights, "--weights")
    radii = locate(options.radius_column, "--radius-column")
    bars = _error_bars(table, options.error_suffix)
    # One list serves all sites, so a site need not have every column that is ignored.
    taken = {label, weights, radii, *bars.values(), *find_names(options.ignore, table.names)}
    free = [at for at in range(len(table.names)) if at not in taken]
    if expected:
        features = _expected_features(table, expected, free)
    else:
        _note_unknown(path, table, options.ignore)
        if options.columns:
            chosen = [
                at for at in places_of(table, options.columns, "--columns") if at not in taken
            ]
        else:
            chosen = _without_identifiers(path, table, free, options)
        features = {at: table.names[at] for at in chosen}
    _check_features(table, features)
    order = list(features)
    found = find_names(list(options.categories), list(features.values()))
    unused = [name for name, at in zip(options.categories, found, strict=True) if at is None]
    places_of(table, unused, "--categories")
    declared = {
        order[at]: values
        for at, values in zip(found, options.categories.values(), strict=True)
        if at is not None
    }
    # With expected columns, text where numbers belong is an error and not a new category.
    text = {} if expected else {at: () for at in features if at in table.text}
    bars = {at: bar for at, bar in bars.items() if at in features and at not in {*text, *declared}}
    return Roles(features, {**text, **declared}, frozenset(declared), label, weights, radii, bars)


def usual_labels(names: Sequence[str]) -> list[str]:
    """Those of the columns that are named as a label usually is."""
    keys = [name_key(name) for name in names]
    # Beside x, y is a coordinate.
    usual = LABEL_NAMES - {"y"} if "x" in keys else LABEL_NAMES
    return [name for name, key in zip(names, keys, strict=True) if key in usual]


def _usual_label(path: object, table: Table) -> int:
    usual = usual_labels(table.names)
    indices = [index for index, name in enumerate(table.names) if name in usual]
    if len(indices) != 1:
        raise InputError(
            "one table needs a column with each row's class: name it, as in "
            f"--label {shlex.quote(table.names[-1])}, or give one file for each class"
        )
    log.warning("note: %s: the label is %r; --label names another", path, table.names[indices[0]])
    return indices[0]


def _note_unknown(path: object, table: Table, ignored: Sequence[str]) -> None:
    indices = find_names(ignored, table.names)
    if unknown := [name for name, index in zip(ignored, indices, strict=True) if index is None]:
        log.warning("note: %s has no column %s to ignore", path, listed(unknown))


def _expected_features(table: Table, expected: Sequence[str], free: list[int]) -> dict[int, str]:
    indices = find_names(expected, table.names)
    if not table.named and None in indices:
        if len(free) != len(expected):
            raise InputError(
                f"it has no header and {len(free)} columns, but {len(expected)} are needed: "
                f"{listed(expected)}"
            )
        return dict(zip(free, expected, strict=True))
    if missing := [name for name, index in zip(expected, indices, strict=True) if index is None]:
        raise InputError(f"it has no column {listed(missing)}")
    return {at: name for at, name in zip(indices, expected, strict=True) if at is not None}


def _without_identifiers(
    path: object, table: Table, free: list[int], options: TableOptions
) -> list[int]:
    if not table.named:
        return free
    declared = set(find_names(list(options.categories), table.names))
    kept = []
    for index in free:
        name = table.names[index]
        key = name_key(name)
        if not name and not any(table.sample(index)[1]):
            continue
        if INDEX_NAME.fullmatch(key) and (name or index == 0):
            log.warning("note: %s: left out column %d, an index with no name", path, index + 1)
        elif index not in declared and _is_identifier(table, index, key):
            log.warning(
                "note: %s: left out %r, an identifier; --columns can bring it back", path, name
            )
        else:
            kept.append(index)
    return kept


def _is_identifier(table: Table, index: int, key: str) -> bool:
    """Whether a column is named like an identifier, and starts with values that never repeat."""
    if not (IDENTIFIER_NAME.fullmatch(key) or CAMEL_CASE_IDENTIFIER.fullmatch(table.names[index])):
        return False
    codes, values = table.sample(index)
    is_whole = index in table.text or all(value.removesuffix(".0").isdigit() for value in values)
    return is_whole and len(values) == len(codes)


def _error_bars(table: Table, suffix: str | None) -> dict[int, int]:
    if suffix is None:
        return {}
    indices = find_names([name + suffix for name in table.names], table.names)
    bars = {index: bar for index, bar in enumerate(indices) if bar is not None and bar != index}
    if not bars:
        raise InputError(f"no column is named as another one followed by {suffix!r}")
    return bars


def _check_features(table: Table, features: dict[int, str]) -> None:
    if not features:
        raise InputError("no column is left to use")
    if unnamed := [index for index, name in features.items() if not name]:
        raise InputError(
            f"column {unnamed[0] + 1} has values but no name: name it in the header, or choose the "
            "others with --columns (if numbers have decimal commas, they need quotes)"
        )
    counts = Counter(table.names)
    if repeated := [table.names[index] for index in features if counts[table.names[index]] > 1]:
        raise InputError(f"more than one column is named {repeated[0]!r}")
