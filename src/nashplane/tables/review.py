"""What a table shows once it is all read: identifiers, codes for gaps, a last row of totals."""

import re
from dataclasses import dataclass, field, replace

import numpy as np

from nashplane.arrays import Floats
from nashplane.columns.names import listed
from nashplane.tables.blocks import Block, Table
from nashplane.tables.categories import GAP, why_no_categories
from nashplane.tables.cells import JUDGED_COLUMNS, is_missing, is_number
from nashplane.tables.contents import Contents
from nashplane.tables.identifiers import Reason, is_named_as_identifier, numbers_rows
from nashplane.tables.options import TableOptions
from nashplane.tables.reading import Reading
from nashplane.tables.roles import Roles

# With fewer rows, a last row that sums the others may be chance.
TELLING_ROWS = 8
END_COLUMNS = 200
#: As in -9, 99, 999.9, 9998 and -888.
CODE = re.compile(r"-9|-?(9+[987]|888+|777+)(\.9+)?")


@dataclass
class Loaded:
    """A table's contents, and what its holder should know about them."""

    contents: Contents
    roles: Roles
    #: By the columns' names.
    left_out: dict[str, Reason]
    notes: list[str]
    warnings: list[str] = field(default_factory=list)
    #: For each column, the values that seem to stand for a gap.
    codes: dict[str, list[str]] = field(default_factory=dict)


def review(
    reading: Reading, contents: Contents, last: Block, options: TableOptions, is_open: bool
) -> Loaded:
    """Look over the rows, which end with `last`. A table `is_open` if nothing fixes its columns."""
    table, roles = reading.table, reading.roles
    left_out = {table.names[at]: reason for at, reason in roles.left_out.items()}
    loaded = Loaded(contents, roles, left_out, list(roles.notes))
    _review_categories(reading, loaded)
    if isinstance(contents.numbers, np.ndarray) and contents.numbers.size:
        _check_last_row(reading, contents, last)
        if is_open and not options.columns:
            _review_identifiers(table, loaded)
        _review_codes(loaded)
    loaded.notes += [
        f"left out {repr(name) if name else 'column 1'}, {reason}"
        for name, reason in loaded.left_out.items()
    ]
    loaded.contents = replace(loaded.contents, left_out=tuple(filter(None, loaded.left_out)))
    return loaded


def _review_categories(reading: Reading, loaded: Loaded) -> None:
    roles = reading.roles
    for codes, (index, coder) in zip(loaded.contents.codes.T, reading.coders.items(), strict=True):
        count = np.count_nonzero(codes != GAP)
        if index not in roles.declared and (why := why_no_categories(coder.values, int(count))):
            reading.report(f"column {coder.column!r} {why}", ())
        if coder.merged:
            loaded.notes.append(
                f"in {coder.column!r}, values that differ only in case or spacing count as one; "
                "--categories can keep them apart"
            )


def _check_last_row(reading: Reading, contents: Contents, last: Block) -> None:
    """Totals and notes below a table must not pass for a row with gaps."""
    if _ends_with_totals(contents.numbers):
        reading.report("the last row is the total of the others: remove it", last.rows[-1:])
    elif may_end_with_note(reading.roles) and np.isnan(contents.numbers[-1]).all():
        codes, texts = last.texts(0)
        if not (is_missing(texts[codes[-1]]) or is_number(texts[codes[-1]])):
            fault = "the last row has text and no numbers, like a note: remove it"
            reading.report(fault, last.rows[-1:])


def may_end_with_note(roles: Roles) -> bool:
    """Text in the first cell is a fault among numbers, and a row with no label is left out."""
    return roles.label is None and len(numeric := roles.numeric) > 1 and 0 not in numeric


def _review_identifiers(table: Table, loaded: Loaded) -> None:
    """Leave out the numbers that identify rows. Without a header that would shift the others."""
    contents, found = loaded.contents, list[str]()
    numeric = contents.numeric
    for column in _varied_whole_numbers(contents.numbers):
        name = numeric[column]
        verdict = numbers_rows(name, contents.numbers[:, column], name == table.names[0])
        if verdict and table.named and len(found) + 1 < len(contents.inputs):
            found.append(name)
        elif verdict is not False and len(contents.inputs) > 1:
            loaded.warnings.append(
                f"column {name!r} counts the rows or names them, like an identifier; if it is one, "
                "use --ignore"
            )
    loaded.left_out |= dict.fromkeys(found, Reason.IDENTIFIER)
    loaded.contents = contents.without(found)
    loaded.warnings += [
        f"column {name!r} is named like an identifier, but is used as a feature; if it is one, "
        "use --ignore"
        for name in (loaded.contents.inputs if table.named else ())
        if is_named_as_identifier(name)
    ]


def _varied_whole_numbers(numbers: Floats) -> list[int]:
    """The columns that start as identifiers would. A wide table has those near its ends."""
    columns = np.arange(numbers.shape[1])
    columns = np.union1d(columns[:END_COLUMNS], columns[-END_COLUMNS:])
    start = numbers[:100, columns]
    gaps = np.diff(np.sort(start, axis=0), axis=0)
    is_varied = (gaps > 0).sum(axis=0) > (gaps == 0).sum(axis=0)
    return columns[is_varied & ~(start % 1 > 0).any(axis=0)].tolist()


def _review_codes(loaded: Loaded) -> None:
    numeric, study = loaded.contents.numeric, loaded.contents.study
    ranges = {each.name: (each.low, each.high) for each in study.features} if study else {}
    for column, codes in _likely_codes(loaded.contents.numbers).items():
        # A range in the schema has had its say.
        if None in ranges.get(numeric[column], (None,)):
            loaded.codes[numeric[column]] = codes
    named: dict[str, list[str]] = {}
    for name, codes in loaded.codes.items():
        named.setdefault(" and ".join(codes), []).append(name)
    for shown, names in named.items():
        loaded.warnings.append(
            f"{shown} in {listed(names)} may stand for a missing value, but is used "
            "as a number. If it does, list it under `missing` in a schema (--schema), which "
            "`nashplane check FILE --draft study.csv` starts"
        )


def _likely_codes(numbers: Floats) -> dict[int, list[str]]:
    """For each column, the values at its ends that look like codes and lie far from the rest."""
    ends = np.array([np.fmin.reduce(numbers), np.fmax.reduce(numbers)])
    suspects = [end for end in np.unique(ends).tolist() if CODE.fullmatch(f"{end:.7g}")]
    columns = np.flatnonzero(np.isin(ends, suspects).any(axis=0))[:JUDGED_COLUMNS].tolist()
    return {column: codes for column in columns if (codes := _codes_among(numbers[:, column]))}


def _codes_among(column: Floats) -> list[str]:
    values = np.unique(column[~np.isnan(column)])
    ends = {*values[:3].tolist(), *values[-3:].tolist()}
    suspects = sorted(end for end in ends if CODE.fullmatch(f"{end:.7g}"))
    others = values[~np.isin(values, suspects)]
    if not len(others):
        return [f"{each:.7g}" for each in suspects if each < 0 or each > 900]
    low, high = float(others[0]), float(others[-1])
    # A few values say little about how far the others can reach.
    reach = (high - low) * max(0.5, 10 / np.isin(column, others).sum())
    return [
        f"{each:.7g}"
        for each in suspects
        if each < 0 <= low or each < low - max(reach, -low) or each > high + max(reach, high / 2)
    ]


def _ends_with_totals(numbers: Floats) -> bool:
    """Whether the last row sums the others, as a spreadsheet's often does. It may skip columns."""
    last = numbers[-1]
    summed = np.flatnonzero(~np.isnan(last))
    if len(numbers) < TELLING_ROWS or np.count_nonzero(last[summed]) < 2 - np.isnan(last).any():
        return False
    # A total stands out in some column, and an ordinary row then costs no pass over the others.
    if not (np.abs(last) > np.fmax.reduce(np.abs(numbers[:-1][:100]))).any():
        return False
    with np.errstate(all="ignore"):
        return all(np.isclose(np.nansum(numbers[:-1, at]), last[at], 1e-4, 0) for at in summed)
