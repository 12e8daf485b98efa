"""Which column of a table is what: a feature, the label, a weight, an error bar, or left out."""

import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from nashplane.columns.names import find_names, listed, name_key, unmatched
from nashplane.columns.study import Column
from nashplane.errors import InputError
from nashplane.tables.blocks import Table
from nashplane.tables.identifiers import Reason, no_features
from nashplane.tables.leading import leading_values
from nashplane.tables.options import TableOptions

LABEL_NAMES = frozenset({"label", "class", "target", "outcome", "y"})


@dataclass(frozen=True)
class Roles:
    """Column indices. `features` maps each index to its name, in the order of the coordinates.

    `categories` has the features that are text, each with its declared values or (); the user
    called those in `declared` text. `bars` maps a feature to the column of its error bars.
    `stated` has what the study's schema says about the features and the label. The columns in
    `left_out` were found to be no features, and `notes` has whatever else was decided unasked.
    """

    features: dict[int, str]
    categories: dict[int, tuple[str, ...]]
    declared: frozenset[int]
    label: int | None
    weights: int | None
    radii: int | None
    bars: dict[int, int]
    stated: dict[int, Column]
    left_out: dict[int, Reason]
    notes: list[str]

    def column(self, index: int) -> Column:
        """What is stated about a feature, under the feature's name."""
        name = self.features[index]
        return replace(self.stated[index], name=name) if index in self.stated else Column(name)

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


def needed_names(options: TableOptions) -> list[str]:
    """The schema's features, without those that the flags leave out or use in another way."""
    if options.schema is None:
        return []
    names = [each.name for each in options.schema.features]
    if options.columns:
        if unknown := unmatched(options.columns, names)[0]:
            raise InputError(f"the schema has no feature {listed(unknown)} for --columns")
        names = [names[at] for at in find_names(options.columns, names) if at is not None]
    others = [*options.ignore, options.label, options.weights, options.radius_column]
    if options.error_suffix:
        others += [name + options.error_suffix for name in names]
    if not (names := unmatched(names, [name for name in others if name])[0]):
        raise InputError("no column is left to use")
    return names


def named_by_schema(table: Table, options: TableOptions) -> Table:
    """A table with no header, under the schema's names if it has all the schema's columns."""
    study = options.schema
    if study is None or table.named:
        return table
    # A name that is a number says where its column is.
    if any(name.isdigit() and name != str(at + 1) for at, name in enumerate(study.names)):
        return table
    width = len(table.names) if table.label is None else table.label
    count = len(study.columns)
    if width == count or (width == count + 1 and _is_after_last_delimiter(table, count)):
        names = [*study.names, *table.names[width:]]
        return replace(table, names=names, named=True)
    needs_label = study.label and table.label is None and not options.label_is_optional
    if needs_label and not any(map(str.isdigit, study.names)):
        raise InputError(
            f"it has no header and {width} columns, but the schema lists {len(study.columns)}: "
            "list every column in the file's order, or name the file's own with --names"
        )
    return table


def roles_of(
    table: Table,
    options: TableOptions,
    expected: Sequence[str] = (),
    find_label: bool = False,
) -> Roles:
    """The role of each column. `expected` fixes the features, their order and their spelling."""

    def locate(name: str | None, flag: str) -> int | None:
        return None if name is None else places_of(table, [name], flag)[0]

    study, label, notes = options.schema, _named_label(table, options), []
    if label is None and find_label:
        label = _usual_label(table)
        notes.append(f"the label is {table.names[label]!r}; --label names another")
    weights = locate(options.weights, "--weights")
    radii = locate(options.radius_column, "--radius-column")
    bars = _error_bars(table, options.error_suffix)
    # One list serves all sites, so a site need not have every column that is ignored.
    taken = {label, weights, radii, *bars.values(), *find_names(options.ignore, table.names)}
    free = [at for at in range(len(table.names)) if at not in taken]
    left_out: dict[int, Reason] = {}
    if not expected and (unknown := unmatched(options.ignore, table.names)[0]):
        notes.append(f"it has no column {listed(unknown)} to ignore")
    if study and not expected:
        expected = needed_names(options)
        unlisted = unmatched([table.names[at] for at in free if table.names[at]], study.names)[0]
        if unlisted and table.named:
            notes.append(f"left out {listed(unlisted)}, which the schema does not list")
    if expected:
        features = _expected_features(table, expected, free)
    elif options.columns:
        chosen = places_of(table, options.columns, "--columns")
        features = {at: table.names[at] for at in chosen if at not in taken}
    else:
        free = [at for at in free if table.names[at] or any(table.sample(at)[1])]
        if free and _is_after_last_delimiter(table, free[-1]):
            free.pop()
        wanted = set(find_names(list(options.categories), table.names))
        left_out = no_features(table, [at for at in free if at not in wanted])
        features = {at: table.names[at] for at in free if at not in left_out}
        if left_out and not features:
            index, reason = next(iter(left_out.items()))
            raise InputError(f"no column is left to use without {table.names[index]!r}, {reason}")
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
    used = features if label is None else {**features, label: table.names[label]}
    stated = _stated(used, options)
    if study and study.label and label is not None:
        stated[label] = study.label
    declared |= {
        at: stated[at].categories for at in features if at in stated and stated[at].categories
    }
    # With expected columns, text where numbers belong is an error and not a new category.
    marked = table.metadata.categorical
    text = {} if expected else {at: () for at in features if at in table.text or at in marked}
    bars = {at: bar for at, bar in bars.items() if at in features and at not in {*text, *declared}}
    categories, known = {**text, **declared}, frozenset(declared) | marked
    return Roles(features, categories, known, label, weights, radii, bars, stated, left_out, notes)


def _is_after_last_delimiter(table: Table, index: int) -> bool:
    """Whether a column with no header is only the nothing after a delimiter that ends each line."""
    if table.named or index != len(table.names) - 1 or any(table.sample(index)[1]):
        return False
    return not leading_values(table, [index])[index]


def _named_label(table: Table, options: TableOptions) -> int | None:
    """The label that the format, the flag or the schema names."""
    stated = options.schema and options.schema.label
    if stated and options.label and find_names([options.label], [stated.name]) == [None]:
        raise InputError(f"the schema's label is {stated.name!r}, so leave out --label")
    name = stated.name if stated else options.label
    if table.label is not None or name is None:
        return table.label
    if options.label_is_optional:
        return find_names([name], table.names)[0]
    return places_of(table, [name], "the schema's label" if stated else "--label")[0]


def _stated(used: dict[int, str], options: TableOptions) -> dict[int, Column]:
    if (study := options.schema) is None:
        return {}
    found = zip(used, find_names(list(used.values()), study.names), strict=True)
    return {index: study.columns[at] for index, at in found if at is not None}


def usual_labels(names: Sequence[str]) -> list[str]:
    """Those of the columns that are named as a label usually is."""
    keys = [name_key(name) for name in names]
    # Beside x, y is a coordinate.
    usual = LABEL_NAMES - {"y"} if "x" in keys else LABEL_NAMES
    return [name for name, key in zip(names, keys, strict=True) if key in usual]


def _usual_label(table: Table) -> int:
    if table.metadata.output is not None:
        return table.metadata.output
    usual = usual_labels(table.names)
    indices = [index for index, name in enumerate(table.names) if name in usual]
    if len(indices) != 1:
        raise InputError(
            "one table needs a column with each row's class: name it, as in "
            f"--label {shlex.quote(table.names[-1])}, or give one file for each class"
        )
    return indices[0]


def _expected_features(table: Table, expected: Sequence[str], free: list[int]) -> dict[int, str]:
    indices = find_names(expected, table.names)
    if not table.named and None in indices:
        if len(free) == len(expected) + 1 and _is_after_last_delimiter(table, free[-1]):
            free = free[:-1]
        if len(free) != len(expected):
            raise InputError(
                f"it has no header and {len(free)} columns, but {len(expected)} are needed: "
                f"{listed(expected)}"
            )
        return dict(zip(free, expected, strict=True))
    if missing := [name for name, index in zip(expected, indices, strict=True) if index is None]:
        raise InputError(f"it has no column {listed(missing)}")
    return {at: name for at, name in zip(indices, expected, strict=True) if at is not None}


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
