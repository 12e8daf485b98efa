"""Columns that are no features, where no schema says so: identifiers, indices and dates.

An identifier often follows the site or the order of enrolment, and so the class. Leaving out a real
feature does harm too, so a column is left out only with a note, and in doubt gets a warning.
"""

import re
from collections.abc import Sequence
from enum import StrEnum

import numpy as np

from nashplane.arrays import Floats
from nashplane.columns.names import name_key
from nashplane.tables.blocks import Table
from nashplane.tables.cells import DATE, disguised_numbers, is_missing
from nashplane.tables.dates import fitting_orders
from nashplane.tables.leading import leading_values

# With fewer values, it may be chance that none repeats.
IDENTIFIER_ROWS = 20
# An identifier has more than this share of distinct values. A few people come twice.
DISTINCT_SHARE = 0.9
# Measured whole numbers would repeat about this often, and these never do.
EXPECTED_REPEATS = 10
INDEX_NAME = re.compile(r"|unnamed: 0(\.\d+)?|\.\.\.1|index level \d+")
IDENTIFIER_NAME = re.compile(
    r"(.+ )?(id|[gu]uid|identifier)( .+)?|index|idx|no|nr|mrn|row ?(number|num|no|names?|id)?"
)
MAY_MATCH = re.compile("id|index|n[or]|mrn|row", re.IGNORECASE)
#: Names that identifiers share with counts and amounts.
DOUBTFUL_NAME = re.compile(r".*(id|key|code|serial|number)|.+ (no|nr|num)")
#: Quantities that a design may step through, one value a row.
QUANTITY_NAME = re.compile(r"(.+ )?(age|year|month|week|day|hour|time|dose|rank|score)s?( .+)?")
#: In lower case only, since R calls an unnamed index X.
COORDINATE_NAME = re.compile(r"[xyzt]_?\d*")
# Few measurements are whole numbers as large as this, and many record numbers are.
LARGE = 500_000


class Reason(StrEnum):
    """Why a column is left out, and how to have it back."""

    INDEX = "the table's index; --columns can bring it back"
    IDENTIFIER = "an identifier; --columns can bring it back"
    FREE_TEXT = "which has a different text in nearly every row; --categories can bring it back"
    DATES = "which holds dates or times; a schema can make dates a feature (--schema)"


def _words(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+", name_key(spaced)))


def is_named_as_identifier(name: str) -> bool:
    # Most names of a wide table are settled before they are taken apart.
    return name == "#" or bool(MAY_MATCH.search(name) and IDENTIFIER_NAME.fullmatch(_words(name)))


def is_nearly_distinct(distinct: int, count: int) -> bool:
    """Whether so many `distinct` values among `count` are too many for categories."""
    return distinct >= IDENTIFIER_ROWS and distinct > DISTINCT_SHARE * count


def no_features(table: Table, free: Sequence[int]) -> dict[int, Reason]:
    """Those of the `free` columns that the file's metadata, its header or its text rule out."""
    reasons, doubtful = {}, []
    for index in free:
        name = table.names[index]
        is_index = table.named and INDEX_NAME.fullmatch(name_key(name)) and (name or index == 0)
        if is_index or index in table.metadata.index:
            reasons[index] = Reason.INDEX
        elif index in table.metadata.dates:
            reasons[index] = Reason.DATES
        elif (table.named and is_named_as_identifier(name)) or (
            index in table.text - table.metadata.categorical and _may_be_no_categories(table, index)
        ):
            doubtful.append(index)
    for index, values in leading_values(table, doubtful).items():
        if reason := _judge(table.names[index], values, index in table.text):
            reasons[index] = reason
    return dict(sorted(reasons.items()))


def _may_be_no_categories(table: Table, index: int) -> bool:
    """A look at the first rows, which spares most text columns a second reading."""
    codes, texts = table.sample(index)
    given = [not is_missing(text) for text in texts]
    values = [text for text, is_given in zip(texts, given, strict=True) if is_given]
    return 2 * len(values) >= sum(given[code] for code in codes) or _are_dates(values)


def _are_dates(values: Sequence[str]) -> bool:
    dates = sum(bool(DATE.match(value) or fitting_orders([value])) for value in values[:100])
    return dates > len(values[:100]) / 2


def _judge(name: str, values: Sequence[str], is_text: bool) -> Reason | None:
    distinct = list(dict.fromkeys(values))
    is_varied = is_nearly_distinct(len(distinct), len(values))
    if values and is_named_as_identifier(name) and (is_varied or len(distinct) == len(values)):
        has_fractions = any(re.fullmatch(r"-?\d*[.,]\d*[1-9]\d*", value) for value in distinct)
        return None if has_fractions and not is_text else Reason.IDENTIFIER
    if is_text and _are_dates(distinct):
        return Reason.DATES
    # Amounts such as $1,200 are a feature, and their refusal says how to write them.
    return Reason.FREE_TEXT if is_text and is_varied and not disguised_numbers(distinct) else None


def numbers_rows(name: str, values: Floats, is_first: bool) -> bool | None:
    """Whether these numbers were given out to the rows and not measured, or None in doubt."""
    values = values[~np.isnan(values)]
    if len(values) < 8 or (values % 1).any() or values.min() < 0:
        return False
    steps, gaps = np.diff(values), np.diff(np.sort(values))
    if len(values) < IDENTIFIER_ROWS:
        return None if is_first and values[0] <= 1 and (steps == 1).all() else False
    if not is_nearly_distinct(int(np.count_nonzero(gaps)) + 1, len(values)):
        return False
    digits = {len(str(int(end))) for end in (values.min(), values.max())}
    is_named = bool(DOUBTFUL_NAME.fullmatch(_words(name)))
    if gaps.all():
        is_crowded = len(values) / (2 * np.median(gaps)) >= EXPECTED_REPEATS
        is_serial = len(digits) == 1 and (steps > 0).all()
        if is_crowded or (is_first and (is_serial or is_named)):
            is_quantity = COORDINATE_NAME.fullmatch(name) or QUANTITY_NAME.fullmatch(_words(name))
            return None if is_quantity else True
    return None if is_named or (is_first and np.median(values) > LARGE) else False
