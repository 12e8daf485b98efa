"""A holder's file as a set that answers in any joint list of columns."""

from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any, Self

import numpy as np
from scipy import sparse

from nashplane.arrays import Floats
from nashplane.columns.schema import ABSENT, Schema
from nashplane.descriptions import is_set_file, read_set
from nashplane.errors import InputError
from nashplane.rows.memory import Rows
from nashplane.sets.affine import AffineImage
from nashplane.sets.ball import Ball
from nashplane.sets.base import ConvexSet
from nashplane.sets.hull import Hull
from nashplane.sets.named import in_column_order
from nashplane.sets.uncertainty import ErrorBars
from nashplane.sources.plain import PlainSource, Source, remaining
from nashplane.tables.blocks import Matrix
from nashplane.tables.categories import class_position, value_key
from nashplane.tables.contents import Contents
from nashplane.tables.coordinates import Placement
from nashplane.tables.formats import FilePath, TableFile, blaming
from nashplane.tables.frames import InMemory
from nashplane.tables.loading import load
from nashplane.tables.options import MAX_CLASSES, TableOptions

DEFAULTS = TableOptions()


class TableSource:
    """One class of rows. A text column is one coordinate for each category, and never moves."""

    def __init__(self, contents: Contents, options: TableOptions) -> None:
        self._hold(contents, Schema.from_inputs(contents.inputs, contents.categories))
        self.unlabelled, self.left_out = contents.unlabelled, contents.left_out
        is_plain = contents.named or (
            not contents.classes and contents.inputs[-1] == str(len(contents.inputs))
        )
        self.places = () if is_plain else tuple(map(int, contents.inputs))
        self.study = contents.study.to_json() if contents.study else ""
        self.count: int = len(contents.codes)
        self.weights: Floats | None = _column(contents, "weights", None)
        self._radii = _column(contents, "radii", 1.0)
        if options.radius is not None:
            if not 0 <= options.radius < np.inf:
                raise InputError(f"the radius must be a number of at least 0, not {options.radius}")
            self._radii = self._radii * options.radius
        self._shape = _shape(contents, options)

    def _hold(self, contents: Contents, schema: Schema) -> None:
        self._contents, self._schema, self.categories = contents, schema, contents.categories
        self.columns, self.has_gaps = schema.columns if contents.named else (), contents.has_gaps

    def without(self, inputs: tuple[str, ...]) -> Self:
        """The same rows, without these of their columns."""
        if not inputs:
            return self
        other, numeric = copy(self), self._contents.numeric
        other._hold(self._contents.without(inputs), remaining(self._schema, inputs))
        if self._shape is not None and self._shape.dimension is not None:
            kept = np.flatnonzero(np.isin(numeric, other._contents.numeric))
            other._shape = AffineImage(self._shape, sparse.eye_array(len(numeric)).tocsr()[kept])
        return other

    def matrix(self, columns: Sequence[str] = ()) -> Matrix:
        """The rows in these coordinates, or in their own for ()."""
        return Placement.of(self._schema, columns).rows(
            self._contents.numbers, self._contents.codes
        )

    def rows(self, columns: Sequence[str] = ()) -> Rows:
        """The same with their weights, as a store."""
        return Rows(self.matrix(columns), self.weights)

    def select(self, columns: tuple[str, ...]) -> Hull:
        """The hull of the rows in these coordinates."""
        placement = Placement.of(self._schema, columns)
        rows = placement.rows(self._contents.numbers, self._contents.codes)
        return Hull(rows, 1.0, self._uncertainty(placement), self._radii, self.weights)

    def uncertainty(self, columns: Sequence[str] = ()) -> ConvexSet | ErrorBars | None:
        """The shape in which the rows may move, in these coordinates."""
        return self._uncertainty(Placement.of(self._schema, columns))

    def _uncertainty(self, placement: Placement) -> ConvexSet | ErrorBars | None:
        indices, shape = placement.numeric, self._shape
        is_placed = indices != ABSENT  # A column with only gaps may be text at other sites.
        if "bars" in self._contents.extras:
            widths = np.zeros((self.count, placement.width))
            widths[:, indices[is_placed]] = self._contents.extras["bars"][:, is_placed]
            return ErrorBars(widths)
        is_aligned = np.array_equal(indices, np.arange(placement.width))
        if (
            shape is None
            or is_aligned
            or (shape.dimension is None and not self._schema.text and is_placed.all())
        ):
            return shape
        entries = np.ones(is_placed.sum()), (indices[is_placed], np.flatnonzero(is_placed))
        return AffineImage(shape, sparse.csr_array(entries, (placement.width, len(indices))))


class MixedTable(TableSource):
    """A labelled table, whose classes are views of its rows. `held` has their rows by label."""

    def __init__(self, contents: Contents, options: TableOptions, label: str = "") -> None:
        super().__init__(contents, options)
        self._options, self._label = options, label
        self.held = {
            contents.classes[at]: np.flatnonzero(contents.extras["labels"] == at)
            for at in _held_classes(contents)
        }

    def of_class(self, label: str) -> "MixedTable | None":
        """The same table, whose `rows` are those with this label, if it has any."""
        own = [each for each in self.held if value_key(each) == value_key(label)]
        return MixedTable(self._contents, self._options, own[0]) if own else None

    def rows(self, columns: Sequence[str] = ()) -> Rows:
        index = self.held.get(self._label)
        weights = self.weights if index is None or self.weights is None else self.weights[index]
        return Rows(self.matrix(columns), weights, index)


def _held_classes(contents: Contents) -> list[int]:
    """A class that is declared but absent, or whose rows all weigh 0, is not held."""
    if not contents.classes:
        return []
    weights = np.bincount(contents.extras["labels"], _column(contents, "weights", None))
    if (count := np.count_nonzero(weights)) > MAX_CLASSES:
        raise InputError(f"its labels must name from 2 to {MAX_CLASSES} classes, not {count}")
    return np.flatnonzero(weights).tolist()


def _column(contents: Contents, name: str, default: Any) -> Any:
    return contents.extras[name][:, 0] if name in contents.extras else default


def _shape(contents: Contents, options: TableOptions) -> ConvexSet | None:
    if not options.is_uncertain:
        if options.uncertainty_p is not None:
            raise InputError("--uncertainty-p needs --radius or --radius-column")
        return None
    numeric = contents.numeric
    if not numeric:
        raise InputError("only numbers can be uncertain, and every column holds text")
    if options.uncertainty is None:
        return Ball(1.0, 2 if options.uncertainty_p is None else options.uncertainty_p)
    shape = in_column_order(read_set(options.uncertainty), numeric if contents.named else ())
    if shape.dimension not in (None, len(numeric)):
        raise InputError(
            f"the uncertainty has dimension {shape.dimension}, but {len(numeric)} columns "
            "hold numbers"
        )
    return shape


def read_table(
    path: FilePath,
    options: TableOptions = DEFAULTS,
    *,
    served: bool = True,
    names: Sequence[str] = (),
) -> TableSource:
    """The class in a file. A `served` one offers only the categories that `options` declares.

    `names` fixes the columns, their order and their spelling, so that no name comes from the
    file. A file with no header must then have exactly these columns.
    """
    with blaming(path):
        return one_class(load(path, options, served, names), options)


def one_class(contents: Contents, options: TableOptions) -> TableSource:
    """The rows that `options` chooses by their label, or all if they have but one."""
    if options.only_class is not None:
        contents = contents.of_class(class_position(contents.classes, options.only_class))
    elif len(contents.classes) > 1:
        raise InputError(
            f"its labels name {len(contents.classes)} classes, but one is needed here: "
            "choose it with --class"
        )
    return TableSource(contents, options)


def classes_of(contents: Contents, options: TableOptions) -> dict[str, TableSource]:
    """A site's classes by their labels, or its rows under "" if they have none."""
    if options.only_class is not None:
        places = [class_position(contents.classes, options.only_class)]
    elif len(contents.classes) < 2 or not (places := _held_classes(contents)):
        return {"".join(contents.classes[:1]): TableSource(contents, options)}
    return {contents.classes[at]: TableSource(contents.of_class(at), options) for at in places}


def read_mixed(
    path: FilePath, options: TableOptions, *, served: bool = True, names: Sequence[str] = ()
) -> MixedTable:
    """As `read_table`, for a shard that may hold any classes."""
    with blaming(path):
        return MixedTable(load(path, options, served, names), options)


def read_site(
    path: TableFile,
    options: TableOptions = DEFAULTS,
    *,
    served: bool = True,
    names: Sequence[str] = (),
    find_label: bool = False,
) -> Mapping[str, Source]:
    """Each class of a table as in `read_table`, or the set that a .toml or .json file describes."""
    if not isinstance(path, InMemory) and is_set_file(path):
        return {"": PlainSource(read_set(path))}
    with blaming(path):
        return classes_of(load(path, options, served, names, find_label), options)
