"""What a user should know about the rows being scored: gaps, and values unlike training's."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping

import numpy as np

from nashplane.arrays import Floats, Indices
from nashplane.columns.names import SHOWN, find_names, listed
from nashplane.models.document import Model
from nashplane.tables.blocks import Matrix, dense

FILLED, OUTSIDE, FAR, CLAMPED = "filled", "out of range", "far from training", "clamped"
SHOWN_ROWS = 10

#: The rows and the coordinates of some cells.
Cells = tuple[Indices, Indices]


def filled_note(cells: Mapping[str, float]) -> str:
    """From each column's number of gaps."""
    total = float(sum(cells.values()))
    return f"filled {total:,.6g} missing cell{'s' * (total != 1)} as in training: {_counts(cells)}"


def _counts(cells: Mapping[str, float]) -> str:
    most = Counter(cells).most_common(SHOWN)
    shown = ", ".join(f"{count:,.6g} in {listed([name])}" for name, count in most)
    return shown + f" and others in {len(cells) - SHOWN:,} more columns" * (len(cells) > SHOWN)


class Remarks:
    """Looks over blocks of rows in a model's coordinates, whose gaps are NaN."""

    def __init__(self, model: Model) -> None:
        scorer, size = model.scorer(), model.dimension
        schema = scorer.schema.or_numbered(size)
        self._model, self._names = model, schema.origins
        # A gap in a text column is in each of its coordinates, and counts once.
        self._is_first = np.r_[True, np.array(self._names[1:]) != np.array(self._names[:-1])]
        everything = np.outer([-np.inf, np.inf], np.ones(size))
        self._declared = everything.copy()
        columns = scorer.study.features if scorer.study else ()
        places = find_names([each.name for each in columns], schema.columns)
        for column, at in zip(columns, places, strict=True):
            for side, end in enumerate((column.low, column.high)):
                if at is not None and end is not None:
                    self._declared[side, at] = end
        self._ranges = {
            kind: np.where(schema.is_category, everything, ends)
            for kind, ends in (
                (OUTSIDE, self._declared),
                (FAR, model.usual),
                (CLAMPED, model.clamp),
            )
            if ends is not None and np.isfinite(ends).any()
        }
        self._counts = defaultdict[str, Counter[int]](Counter)
        self._first_rows = defaultdict[tuple[str, int], list[int]](list)

    def add(self, rows: Matrix, numbers: Indices) -> dict[str, Cells]:
        """Note a block, whose rows have these `numbers` in their file. Gives its cells by kind."""
        gaps = _cells(rows, lambda values, at: np.isnan(values) & self._is_first[at])
        found = {FILLED: gaps} | {
            kind: _cells(rows, lambda values, at, e=ends: (values < e[0, at]) | (values > e[1, at]))
            for kind, ends in self._ranges.items()
        }
        if OUTSIDE in found and FAR in found:
            far, outside = (
                np.ravel_multi_index(found[kind], rows.shape) for kind in (FAR, OUTSIDE)
            )
            is_new = ~np.isin(far, outside)
            found[FAR] = found[FAR][0][is_new], found[FAR][1][is_new]
        for kind, (at, columns) in found.items():
            order = np.lexsort((at, columns))
            for column, start, count in zip(*_runs(columns[order]), strict=True):
                self._counts[kind][column] += count
                first = self._first_rows[kind, column]
                first += numbers[
                    at[order[start : start + count][: SHOWN_ROWS - len(first)]]
                ].tolist()
        return found

    def by_row(self, found: dict[str, Cells], count: int) -> list[str]:
        """A block's cells as one text for each row."""
        texts: list[list[str]] = [[] for _ in range(count)]
        for kind, (at, columns) in found.items():
            for row, column in zip(at.tolist(), columns.tolist(), strict=True):
                texts[row].append(f"{self._names[column]} {kind}")
        return ["; ".join(each) for each in texts]

    def lines(self) -> Iterator[str]:
        """What to say once all blocks are in."""
        if filled := self._by_name(FILLED):
            yield f"note: {filled_note(filled)}"
        if clamped := self._by_name(CLAMPED):
            yield f"note: values were clamped as in private training: {_counts(clamped)}"
        for kind in (OUTSIDE, FAR):
            counts = self._counts[kind]
            for column, count in counts.most_common(SHOWN):
                first = self._first_rows[kind, column]
                rows = ", ".join(map(str, first))
                rows += f" and {count - len(first):,} more" * (count > len(first))
                yield f"warning: {self._fault(kind, column)} in row{'s' * (count > 1)} {rows}"
            if len(counts) > SHOWN:
                yield f"warning: {len(counts) - SHOWN:,} more columns have values that are {kind}"

    def _by_name(self, kind: str) -> dict[str, int]:
        return {self._names[column]: count for column, count in self._counts[kind].items()}

    def _fault(self, kind: str, column: int) -> str:
        name, model = listed([self._names[column]]), self._model
        if kind == OUTSIDE:
            low, high = self._declared[:, column]
            return f"{name} is outside the schema's range, {low:g} to {high:g},"
        known = ""
        if model.center and model.spread:
            known = f" (mean {model.center[column]:.4g}, deviation {model.spread[column]:.3g})"
        return f"{name} is far from the training rows{known}"


def _runs(ordered: Indices) -> list[list[int]]:
    """The distinct values, where each starts, and how often it comes."""
    return [each.tolist() for each in np.unique(ordered, return_index=True, return_counts=True)]


def _cells(rows: Matrix, is_odd: Callable[..., Floats]) -> Cells:
    """The cells for which `is_odd(values, coordinates)` holds."""
    if isinstance(rows, np.ndarray):
        return np.divmod(np.flatnonzero(is_odd(rows, slice(None))), rows.shape[1])
    stored = rows.tocoo()
    odd = is_odd(stored.data, stored.col) & (stored.data != 0)
    odd_zeros = np.flatnonzero(is_odd(np.zeros(rows.shape[1]), slice(None)))
    at, columns = np.nonzero(dense(rows[:, odd_zeros]) == 0)
    return np.r_[stored.row[odd], at], np.r_[stored.col[odd], odd_zeros[columns]]
