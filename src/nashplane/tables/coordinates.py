"""From a table's numbers and category codes to rows in the coordinates that all sites share."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nashplane.arrays import Indices
from nashplane.columns.limits import MAX_COLUMNS
from nashplane.columns.names import coordinate, find_names, index_range, listed, name_key
from nashplane.errors import InputError
from nashplane.protocol.game import Category
from nashplane.tables.blocks import Matrix
from nashplane.tables.categories import UNSEEN

# Rows are kept sparse where at most this share of their coordinates can be other than zero.
SPARSE_SHARE = 0.25


@dataclass(frozen=True)
class Placement:
    """Where a table's numeric columns and each category of its text columns go."""

    numeric: Indices
    categories: tuple[Indices, ...]
    width: int

    @classmethod
    def of(
        cls, numeric: Sequence[str], categories: Sequence[Category], columns: Sequence[str]
    ) -> "Placement":
        """The placement in `columns`, which may add categories that this table never has."""
        groups = [[coordinate(each.column, value) for value in each.values] for each in categories]
        own = [*numeric, *(name for group in groups for name in group)]
        if len(columns) > MAX_COLUMNS:
            raise InputError(f"the request names more columns than the limit of {MAX_COLUMNS:,}")
        places = find_names(own, columns)
        if None in places:
            lacking = [name for name, place in zip(own, places, strict=True) if place is None]
            raise InputError(f"the request lacks this player's columns {listed(lacking)}")
        if len(own) < len(columns) and not (index_range(own) and index_range(columns)):
            taken = set(places)
            prefixes = tuple(name_key(coordinate(each.column, "")) for each in categories)
            others = [name for place, name in enumerate(columns) if place not in taken]
            if unknown := [name for name in others if not name_key(name).startswith(prefixes)]:
                raise InputError(f"this player has no column {listed(unknown)}")
        ends = np.cumsum([len(numeric), *map(len, groups)])[:-1]
        first, *rest = np.split(np.array(places, np.int64), ends)
        return cls(first, tuple(rest), len(columns))

    def rows(self, numbers: Matrix, codes: Indices) -> Matrix:
        """The rows in the shared coordinates. They are `numbers` itself where that already fits."""
        count, stored = numbers.shape
        if stored == self.width:
            is_in_order = (np.diff(self.numeric) > 0).all()
            return numbers if is_in_order else _reordered(numbers, np.argsort(self.numeric))
        ones = np.empty_like(codes)
        for column, places in enumerate(self.categories):
            ones[:, column] = places[codes[:, column]]
        # An unseen value writes 0 to some category of its own column.
        seen = codes != UNSEEN
        if isinstance(numbers, np.ndarray) and stored + ones.shape[1] > SPARSE_SHARE * self.width:
            matrix = np.zeros((count, self.width), numbers.dtype)
            matrix[:, self.numeric] = numbers
            np.put_along_axis(matrix, ones, seen, axis=1)
            return matrix
        from scipy import sparse

        given, shape = sparse.csr_array(numbers), (count, self.width)
        spread = sparse.csr_array((given.data, self.numeric[given.indices], given.indptr), shape)
        starts = np.arange(count + 1) * ones.shape[1]
        return spread + sparse.csr_array((seen.ravel() * 1.0, ones.ravel(), starts), shape)


def _reordered(matrix: Matrix, order: Indices) -> Matrix:
    return matrix.take(order, axis=1) if isinstance(matrix, np.ndarray) else matrix[:, order]
