"""What a user can say about a file. Whatever is left unsaid is read from the file itself."""

from collections.abc import Mapping
from dataclasses import dataclass, field

FORMATS = ("csv", "parquet", "excel", "numpy", "libsvm")
MAX_COLUMNS = 1_000_000
#: For one text column, over all sites.
MAX_CATEGORIES = 1_000
MAX_CLASSES = 32
#: Characters in one line of text.
MAX_LINE = 1 << 26


@dataclass(frozen=True)
class Layout:
    """How a table was saved. `names` replaces its header, or stands in for a missing one."""

    format: str | None = None
    header: bool | None = None
    names: tuple[str, ...] = ()
    skip_rows: int | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None


@dataclass(frozen=True)
class TableOptions:
    """What a table's columns mean.

    `categories` declares text columns, each with its values or with () to read them from the
    rows. `only_class` keeps the rows with that `label`. Row i may move within `radius` times
    its `radius_column` times a shape: the set in the file `uncertainty`, the error bars in the
    columns that end in `error_suffix`, or else the unit ball of `uncertainty_p`.
    """

    layout: Layout = Layout()
    columns: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    categories: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    label: str | None = None
    only_class: str | None = None
    weights: str | None = None
    radius: float | None = None
    radius_column: str | None = None
    uncertainty_p: float | None = None
    uncertainty: str | None = None
    error_suffix: str | None = None

    @property
    def is_uncertain(self) -> bool:
        """Whether the rows may move."""
        sizes = (self.radius, self.radius_column, self.uncertainty, self.error_suffix)
        return any(size is not None for size in sizes)
