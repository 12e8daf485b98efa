"""A study's schema: what every site's table holds, and how its cells are written.

It is public, and says nothing about any row. `Schema` has the coordinates that follow from it.
"""

import json
import math
from collections import Counter
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal, Self

from nashplane.columns.limits import MAX_CATEGORIES, MAX_COLUMNS
from nashplane.columns.names import listed, name_key
from nashplane.errors import InputError

#: Of the schema's file and of its JSON.
VERSION = 1
Role = Literal["feature", "label", "identifier", "ignored"]
#: The order of the year, month and day, or "" for a column that holds no dates.
DateOrder = Literal["", "ymd", "dmy", "mdy"]


@dataclass(frozen=True)
class Column:
    """One column. It holds text if it has `categories`, and otherwise numbers or dates.

    `spellings` pairs another way to write a category with that category. `missing` has the codes
    that stand for a missing cell. A date is read as a year with its fraction, such as 2021.5.
    """

    __pydantic_config__: ClassVar[Any] = {"extra": "forbid"}

    name: str
    role: Role = "feature"
    low: float | None = None
    high: float | None = None
    categories: tuple[str, ...] = ()
    spellings: tuple[tuple[str, str], ...] = ()
    missing: tuple[str, ...] = ()
    date: DateOrder = ""

    def __post_init__(self) -> None:
        ends = [end for end in (self.low, self.high) if end is not None]
        if not all(map(math.isfinite, ends)) or ends != sorted(ends):
            raise InputError(f"the bounds of column {self.name!r} must have low <= high")
        if self.categories and (ends or self.date):
            other = "a low and a high" if ends else "a date"
            raise InputError(f"give {self.name!r} {other} or categories, not both")
        names = set(self.categories)
        if len(names) < len(self.categories) or "" in names or len(names) > MAX_CATEGORIES:
            raise InputError(
                f"the categories of {self.name!r} must be distinct, not empty, and at most "
                f"{MAX_CATEGORIES:,} in number"
            )
        if not names.issuperset(category for _, category in self.spellings):
            raise InputError(f"column {self.name!r} has a spelling of a category that it lacks")

    def _facts(self) -> dict[str, object]:
        """What decides how the column is read. Only classes have an order that matters."""
        categories = [name_key(each) for each in self.categories]
        return {
            "role": self.role,
            "range": (self.low, self.high),
            "categories": categories if self.role == "label" else set(categories),
            "spellings": {(name_key(one), name_key(other)) for one, other in self.spellings},
            "missing-value codes": set(map(name_key, self.missing)),
            "date format": self.date,
        }


@dataclass(frozen=True)
class StudySchema:
    """The columns, in the order of a file with no header. A draft was made from some rows."""

    __pydantic_config__: ClassVar[Any] = {"extra": "forbid"}

    columns: tuple[Column, ...]
    is_draft: bool = False

    def __post_init__(self) -> None:
        if not 0 < len(self.features) <= MAX_COLUMNS:
            raise InputError(f"a schema needs from 1 to {MAX_COLUMNS:,} features")
        if repeated := [name for name, count in Counter(self.names).items() if count > 1]:
            raise InputError(f"the schema names column {listed(repeated)} twice")
        if len(labels := [each.name for each in self.columns if each.role == "label"]) > 1:
            raise InputError(f"only one column can be the label, not {listed(labels)}")

    @property
    def names(self) -> list[str]:
        return [each.name for each in self.columns]

    @property
    def features(self) -> tuple[Column, ...]:
        return tuple(each for each in self.columns if each.role == "feature")

    @cached_property
    def label(self) -> Column | None:
        return next((each for each in self.columns if each.role == "label"), None)

    @property
    def classes(self) -> tuple[str, ...]:
        """The label's categories. The first is the positive class."""
        return self.label.categories if self.label else ()

    @property
    def is_only_bounds(self) -> bool:
        """Whether it gives ranges and categories, and says nothing else about reading a table."""
        return all(
            each.role == "feature" and not (each.spellings or each.missing or each.date)
            for each in self.columns
        )

    def difference(self, other: "StudySchema") -> str | None:
        """The first way in which two schemas read a table differently, if there is one."""
        ours, theirs = (
            {name_key(each.name): each for each in (*study.features, study.label) if each}
            for study in (self, other)
        )
        for key, column in (ours | theirs).items():
            if key not in ours or key not in theirs:
                return f"only one of them uses column {listed([column.name])}"
            facts = theirs[key]._facts()
            for fact, value in ours[key]._facts().items():
                if value != facts[fact]:
                    return f"they differ in the {fact} of column {listed([column.name])}"
        return None

    def to_json(self) -> str:
        """One line, the same for equal schemas. Whatever a column leaves unsaid is left out."""
        columns = [
            {name: value for name, value in asdict(each).items() if value not in (None, (), "")}
            for each in self.columns
        ]
        return json.dumps({"version": VERSION, "columns": columns, "is_draft": self.is_draft})

    @classmethod
    def from_json(cls, text: str) -> Self:
        """The schema that `to_json` wrote, checked, since a peer or a file supplies it."""
        from pydantic import TypeAdapter  # Imported here for start-up time.

        try:
            given = TypeAdapter(dict[str, Any]).validate_json(text)
            version = given.pop("version", None)
            if version == VERSION:
                return TypeAdapter(cls).validate_python(given)
        except ValueError:
            raise InputError("the study's schema is damaged") from None
        raise InputError(f"the study's schema is not of version {VERSION}: upgrade Nashplane")
