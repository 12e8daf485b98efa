"""A holder's rows as a request's view asks for them. Each step of a view is taken here."""

from dataclasses import fields, replace
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from nashplane.arrays import Floats
from nashplane.errors import InputError, RefusedError
from nashplane.features.store import mapped
from nashplane.features.streaming import StreamedRows
from nashplane.protocol.view import NO_STEPS, Clamp, Fill, Gaps, RowView, step_name
from nashplane.rows.memory import Rows
from nashplane.rows.store import RowStore
from nashplane.sets.base import ConvexSet
from nashplane.sets.hull import Hull
from nashplane.sets.uncertainty import ErrorBars
from nashplane.sources.hashing import fold_of, in_split, resample_counts
from nashplane.sources.plain import Source
from nashplane.tables.gaps import filled

# Each cell gets a width, even in sparse rows.
MAX_INTERVALS = 1 << 27
SERVES_VIEWS = tuple(step_name(each.name) for each in fields(RowView))


@runtime_checkable
class ViewedElsewhere(Protocol):
    """A store whose parts each take the steps of a view where they are."""

    def viewed(self, view: RowView) -> RowStore | None:
        """The rows in this view, or None if it leaves none."""


class Seen(NamedTuple):
    """A source in a view. `set` is None if no row is left."""

    set: ConvexSet | None
    columns: tuple[str, ...]
    #: The gaps of a source that has any. Unless the view fills them, they are 0 in `set`.
    gaps: Gaps | None = None


def see(source: Source, columns: tuple[str, ...], view: RowView | None) -> Seen:
    """The source in these columns and this view, which has only its own class's weight."""
    own, names = source.select(columns), columns or source.columns
    if not (source.has_gaps or (view and replace(view, omit=()).steps)):
        return Seen(own, names)
    view = replace(view or NO_STEPS, omit=())
    if not isinstance(own, Hull):
        raise RefusedError("only a class of rows can be split, filled or mapped")
    check_view(view, own.dimension)
    if view.features and (own.uncertainty or (view.fill and view.fill.widths is not None)):
        raise RefusedError("uncertain rows cannot go through a kernel")
    shown = () if view.features else names
    choice = replace(view, fill=None, clamp=None, features=None)
    if (chosen := _chosen_store(own.rows, names, choice)) is None:
        return Seen(None, shown)
    gaps = Gaps(*chosen.total(_gap_sums)) if source.has_gaps else None
    view = replace(view, fill=(view.fill or Fill(np.zeros(own.dimension))) if gaps else None)
    if isinstance(chosen, Rows):
        return Seen(_hull(own, chosen, changed(chosen, view), view), shown, gaps)
    assert isinstance(own.rows, ViewedElsewhere)
    return Seen(_hull(own, chosen, own.rows.viewed(view), view), shown, gaps)


def kept(rows: Rows, names: tuple[str, ...], view: RowView) -> Rows | None:
    """The rows that the view keeps, with their new weights, in the same matrix."""
    if not (view.split or view.folds or view.weights or view.resample is not None):
        return rows
    weights = rows.weights * np.prod([each.factor for each in view.weights])
    if view.split:
        weights *= in_split(rows, names, view.split)
    if folds := view.folds:
        weights *= np.isin(fold_of(rows, names, folds.seed, folds.count), folds.chosen)
    if view.resample is not None:
        weights *= resample_counts(rows, view.resample)
    return Rows(rows.matrix, weights, rows.index) if weights.any() else None


def changed(rows: Rows, view: RowView) -> Rows | StreamedRows:
    """The rows filled, clamped and mapped."""
    rows = completed(rows, view)
    return mapped(rows, view.features) if view.features else rows


def completed(rows: Rows, view: RowView) -> Rows:
    """The rows filled and clamped."""
    if not (view.fill or view.clamp):
        return rows
    matrix = rows.matrix[rows.index]
    matrix = filled(matrix, view.fill.values) if view.fill else matrix
    return Rows(_clamped(matrix, view.clamp) if view.clamp else matrix, rows.weights)


def _chosen_store(rows: RowStore, names: tuple[str, ...], choice: RowView) -> RowStore | None:
    if isinstance(rows, Rows):
        return kept(rows, names, choice)
    if isinstance(rows, ViewedElsewhere):
        return rows.viewed(choice)
    raise RefusedError("a row store of your own cannot be split, filled or mapped")


def _hull(own: Hull, chosen: RowStore, rows: Any, view: RowView) -> Hull:
    """The hull of `rows`, which are the `chosen` ones of `own`, changed."""
    widths = view.fill and view.fill.widths
    if widths is not None:
        if own.uncertainty or not isinstance(chosen, Rows):
            raise RefusedError("gaps cannot be intervals in uncertain rows, or in shards")
        if chosen.is_sparse and chosen.count * chosen.dimension > MAX_INTERVALS:
            raise RefusedError(f"gaps can be intervals in at most {MAX_INTERVALS:,} sparse cells")
        marks = _gap_marks(chosen.matrix[chosen.index])
        return Hull(
            rows, own.cap, ErrorBars((marks.toarray() if chosen.is_sparse else marks) * widths)
        )
    hull = Hull(rows, own.cap)
    if own.uncertainty:
        hull.uncertainty = moved = own.uncertainty.fresh(rows)
        if moved.sizes.ndim and isinstance(own.rows, Rows) and isinstance(chosen, Rows):
            places = np.empty(own.rows.matrix.shape[0], np.int64)
            places[own.rows.index] = np.arange(own.rows.count)
            moved.sizes = moved.sizes[places[chosen.index]]
    return hull


def _gap_marks(matrix: Any) -> Any:
    """1 at each gap, and 0 elsewhere."""
    if isinstance(matrix, np.ndarray):
        return np.isnan(matrix)
    return type(matrix)((np.isnan(matrix.data), matrix.indices, matrix.indptr), matrix.shape)


def _gap_sums(rows: Rows) -> Floats:
    """Gaps are counted themselves, so that rounding leaves none in a column that is whole."""
    sums, zeros = np.zeros((2, rows.dimension)), np.zeros(rows.dimension)
    for block, weights in rows.blocks():
        sums += [weights @ _gap_marks(block), weights @ filled(block, zeros)]
    return sums


def _clamped(matrix: Any, clamp: Clamp) -> Any:
    if isinstance(matrix, np.ndarray):
        return np.clip(matrix, clamp.low, clamp.high)
    if (clamp.low > 0).any() or (clamp.high < 0).any():
        return _clamped(matrix.toarray(), clamp)
    cells = np.clip(matrix.data, clamp.low[matrix.indices], clamp.high[matrix.indices])
    return type(matrix)((cells, matrix.indices, matrix.indptr), matrix.shape)


def check_view(view: RowView, dimension: int) -> None:
    """Refuse a view that does not fit rows of this dimension."""
    for step in filter(None, (view.fill, view.clamp)):
        for name, vector in vars(step).items():
            if vector is not None and not (
                vector.shape == (dimension,) and np.isfinite(vector).all()
            ):
                raise InputError(f"the view's {name} must be {dimension} finite numbers")
    if view.features and view.features.dimension != dimension:
        raise InputError(f"the feature map must take {dimension} columns")
    if view.clamp and (view.clamp.low > view.clamp.high).any():
        raise InputError("the view's low must be at most its high")
    if view.split and not 0 <= view.split.low <= view.split.high <= 1:
        raise InputError("a split holds out a range within 0 and 1")
    if not all(0 < each.factor < np.inf for each in view.weights):
        raise InputError("a class's weight must be a positive number")
