"""What a user can say about a file. Whatever is left unsaid is read from the file itself."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from nashplane.columns.study import StudySchema
from nashplane.errors import InputError

FORMATS = ("csv", "parquet", "excel", "numpy", "libsvm", "arff", "stata", "spss", "sas", "xpt")
#: In order of preference, since a comma may be a decimal mark.
DELIMITERS = ("\t", ";", "|", ",")
#: A gap takes its column's joint mean, is refused, or is an interval.
MISSING_POLICIES = ("mean", "refuse", "robust")
MAX_CLASSES = 32
MAX_SITES = 256
#: Characters in one line of text.
MAX_LINE = 1 << 26
#: Blank rows, one after another. A spreadsheet has no more rows than this.
MAX_BLANK_ROWS = 1 << 20
#: A compressed file may unpack to this many bytes, and `MAX_PACKING` more for each of its own.
FREE_UNPACKED_BYTES = 1 << 26
MAX_PACKING = 250
#: A sheet may span this many cells from A1, and `MAX_SPARSENESS` more for each that is filled.
FREE_SHEET_CELLS = 2_000_000
MAX_SPARSENESS = 10


@dataclass(frozen=True)
class Layout:
    """How a table was saved. `names` replaces its header, or stands in for a missing one.

    A `private` table has exactly one row on each line, and no row decides how another is read.
    """

    format: str | None = None
    header: bool | None = None
    names: tuple[str, ...] = ()
    skip_rows: int | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    transpose: bool = False
    private: bool = False
    #: Whether a row may stop short of its last cells, as in a schema that was typed by hand.
    padded: bool = False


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
    #: Whether a table may lack the `label` column, because its class is named in another way.
    label_is_optional: bool = False
    schema: StudySchema | None = None
    #: One of `MISSING_POLICIES`. None stands for the first.
    missing: str | None = None

    def __post_init__(self) -> None:
        if self.missing not in (None, *MISSING_POLICIES):
            raise InputError(f"missing must be one of {', '.join(MISSING_POLICIES)}")

    @property
    def keeps_gaps(self) -> bool:
        """Whether a missing cell is read as a gap, for others to fill."""
        return self.missing != "refuse"

    def for_private_holder(self) -> "TableOptions":
        """The same, with no row deciding how another is read."""
        return replace(self, layout=replace(self.layout, private=True))

    @property
    def is_uncertain(self) -> bool:
        """Whether the rows may move."""
        sizes = (self.radius, self.radius_column, self.uncertainty, self.error_suffix)
        return any(size is not None for size in sizes)
