"""A whole table in memory: the numbers, codes, weights and labels of all its rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from nashplane.arrays import Indices
from nashplane.columns.names import unmatched
from nashplane.columns.study import StudySchema
from nashplane.errors import InputError
from nashplane.protocol.game import Category
from nashplane.tables.blocks import Matrix, dense
from nashplane.tables.categories import GAP
from nashplane.tables.gaps import has_gaps


@dataclass(frozen=True)
class Contents:
    """`inputs` names the features, and `categories` those that are text; the rest are `numbers`.

    `extras` may hold each row's "weights", "radii", "bars" and "labels", the last as positions
    in `classes`, or -1 for the rows of a private table that are not of its one class. Columns
    that are not `named` are matched by position.

    A gap is NaN among the `numbers`, and `GAP` among the `codes`. A column that has only gaps could
    be of either kind: it is one of the `numbers`, and has a `Category` with no values.
    """

    inputs: tuple[str, ...]
    named: bool
    categories: tuple[Category, ...]
    numbers: Matrix
    codes: Indices
    extras: dict[str, Any] = field(default_factory=dict)
    classes: tuple[str, ...] = ()
    #: The schema by which the table was read.
    study: StudySchema | None = None
    #: How many rows have no label. They are left out, or in a private table belong to no class.
    unlabelled: int = 0
    #: The columns that were found to be no features. Another site may have kept them.
    left_out: tuple[str, ...] = ()

    @property
    def numeric(self) -> list[str]:
        """The names of the columns of `numbers`."""
        text = set(self._text)
        return [name for name in self.inputs if name not in text]

    @property
    def _text(self) -> list[str]:
        return [each.column for each in self.categories if each.values]

    @property
    def has_gaps(self) -> bool:
        """Whether any feature has a missing cell."""
        return has_gaps(self.numbers) or bool(self.codes.min(initial=0) == GAP)

    def without(self, names: Sequence[str]) -> "Contents":
        """The table without those of these features that it has."""
        inputs = unmatched(self.inputs, names)[0]
        if len(inputs) == len(self.inputs):
            return self
        if not inputs:
            raise InputError("no column is left to use")
        kept = set(inputs)
        numeric, text = (
            [at for at, name in enumerate(own) if name in kept]
            for own in (self.numeric, self._text)
        )
        is_dense = isinstance(self.numbers, np.ndarray)
        return replace(
            self,
            inputs=tuple(inputs),
            categories=tuple(each for each in self.categories if each.column in kept),
            numbers=self.numbers.take(numeric, axis=1) if is_dense else self.numbers[:, numeric],
            codes=self.codes[:, text],
            extras={
                name: each[:, numeric] if name == "bars" else each
                for name, each in self.extras.items()
            },
        )

    def of_class(self, position: int) -> "Contents":
        """The rows with one label."""
        rows = np.flatnonzero(self.extras["labels"] == position)
        return replace(
            self,
            numbers=self.numbers[rows],
            codes=self.codes[rows],
            extras={name: each[rows] for name, each in self.extras.items() if name != "labels"},
            classes=(self.classes[position],),
        )


def with_empty_columns(contents: Contents, may_be_text: bool) -> Contents:
    """Leave open the kind of each column that has no value, since other sites may have some."""
    numbers, text = contents.numbers, {each.column: each.values for each in contents.categories}
    numeric = [name for name in contents.inputs if name not in text]
    if may_be_text and isinstance(numbers, np.ndarray):
        starts_empty = np.flatnonzero(np.isnan(numbers[0]))
        text |= {numeric[at]: () for at in starts_empty if np.isnan(numbers[:, at]).all()}
    if all(text.values()):
        return contents
    categories = tuple(Category(name, text[name]) for name in contents.inputs if name in text)
    is_known = [bool(each.values) for each in contents.categories]
    result = replace(contents, named=True, categories=categories, codes=contents.codes[:, is_known])
    if all(is_known):
        return result
    was_numeric = np.isin(result.numeric, numeric)

    def widened(matrix: Matrix, value: float) -> Matrix:
        whole = np.full((matrix.shape[0], len(was_numeric)), value)
        whole[:, was_numeric] = dense(matrix)
        return whole

    bars = {name: widened(each, 0.0) for name, each in result.extras.items() if name == "bars"}
    return replace(result, numbers=widened(numbers, np.nan), extras=result.extras | bars)
