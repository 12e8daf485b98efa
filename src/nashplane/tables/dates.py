"""Dates as numbers: the year with its fraction, so that a weight is one for each year."""

import calendar
import math
import re
from collections.abc import Iterable
from datetime import datetime, timedelta

from nashplane.columns.study import DateOrder

#: How a schema's file writes each order.
PATTERNS: dict[DateOrder, str] = {"ymd": "YYYY-MM-DD", "dmy": "DD/MM/YYYY", "mdy": "MM/DD/YYYY"}
# Not from `calendar`, whose names follow the locale.
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
PART = r"(\d{1,4}|[a-z]{3,9})"
TIME = r"(?:[t ] *(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))? *([ap]m)? *(?:z|utc|[-+]\d\d:?\d\d)?)?"
SEPARATED = re.compile(rf"{PART}[-/., ]+{PART}[-/., ]+{PART}{TIME}")
# As in 20210131, 31012021 and 31jan2021.
JOINED = {
    True: re.compile(rf"(\d{{4}})(\d\d)(\d\d){TIME}"),
    False: re.compile(rf"(\d\d?)(\d\d|[a-z]{{3}})(\d{{4}}){TIME}"),
}


def parse_date(text: str, order: DateOrder) -> float:
    """The year of a date, or NaN. A year in front or a month by its name overrules the `order`.

    A year needs four digits, since 1/2/30 could lie in either century. Time zones are ignored.
    """
    text = text.strip().lower()
    found = SEPARATED.fullmatch(text) or JOINED[order == "ymd" and text[:8].isdigit()].fullmatch(
        text
    )
    if not found:
        return math.nan
    *parts, hour, minute, second, half = found.groups()
    if len(parts[0]) == 4 and parts[0].isdigit():
        order = "ymd"
    elif not (parts[0] + parts[1]).isdigit():
        order = "dmy" if parts[0].isdigit() else "mdy"
    year, month, day = (parts[order.index(letter)] for letter in "ymd")
    hours = int(hour or 0) % 12 + 12 * (half == "pm") if half else int(hour or 0)
    try:
        number = int(month) if month.isdigit() else MONTHS.index(month[:3]) + 1
        moment = datetime(int(year), number, int(day), hours, int(minute or 0))
    except ValueError:
        return math.nan
    passed = moment - datetime(moment.year, 1, 1) + timedelta(seconds=float(second or 0))
    length = timedelta(365 + calendar.isleap(moment.year))
    return moment.year + passed / length if len(year) == 4 else math.nan


def fitting_orders(texts: Iterable[str]) -> list[DateOrder]:
    """The orders under which every one of these texts is a date."""
    orders = list(PATTERNS)
    for text in texts:
        if not (orders := [each for each in orders if not math.isnan(parse_date(text, each))]):
            break
    return orders
