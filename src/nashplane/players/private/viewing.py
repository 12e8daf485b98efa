"""Rows as a request sees them: filled, clamped, mapped, shifted and measured, a block at a time.

What happens to a row must depend on that row alone. BLAS rounds a product differently at different
positions, which splits ties and which an ill-conditioned map could magnify, so it is used only to
add up terms that have already been clipped.
"""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from nashplane.arrays import Floats
from nashplane.features.maps import features_of
from nashplane.players.private.bounds import Bounds
from nashplane.players.private.labelled import class_weights
from nashplane.protocol.private import Release
from nashplane.protocol.view import NO_STEPS, RowView, is_same
from nashplane.rows.memory import Rows
from nashplane.sources.hashing import in_split

BLOCK_ENTRIES = 1 << 16
# Sparse rows and features are kept in dense form up to this many entries.
KEPT_ENTRIES = 1 << 26

Mapped = NDArray[np.float32]

# A game asks many questions through one view, and mapping is the dearest step.
_last_view: WeakKeyDictionary[Rows, tuple[object, list[Mapped]]] = WeakKeyDictionary()
_last_split: WeakKeyDictionary[Rows, tuple[object, NDArray[np.bool_]]] = WeakKeyDictionary()


def row_scores(block: Floats, normal: Floats) -> Floats:
    """<row, normal> for each row, rounded alike wherever the row stands."""
    return np.einsum("ij,j->i", block, np.ascontiguousarray(normal))


def row_products(block: Floats, matrix: Floats) -> Floats:
    """block @ matrix, rounded alike for every row: SciPy's sparse product takes one at a time."""
    count, size = block.shape
    places = np.tile(np.arange(size), count), np.arange(count + 1) * size
    return sparse.csr_array((block.ravel(), *places), block.shape) @ matrix


def dense_blocks(rows: Rows, bounds: Bounds, entries: int = BLOCK_ENTRIES) -> Iterator[Floats]:
    """The rows in order, as small dense copies in the coordinates of `bounds`. A gap is NaN."""
    size = max(64, entries // bounds.dimension)
    for start in range(0, rows.count, size):
        part = rows.matrix[rows.index[start : start + size]]
        block = part.toarray() if rows.is_sparse else part
        if bounds.indices is not None:
            block = np.where(bounds.indices >= 0, block[:, bounds.indices], 0.0)
            block[:, bounds.foreign] *= 0
        yield np.ascontiguousarray(block, np.float64)


def table_digest(bounds: Bounds, rows: Rows) -> Floats:
    """The SHA-256 of all cells, as numbers that add up over shards."""
    digest = hashlib.sha256()
    for block in dense_blocks(rows, bounds):
        digest.update(block.data)
    return np.frombuffer(digest.digest(), np.uint32).astype(np.float64)


@dataclass(frozen=True)
class Selection:
    """The class `code` in a request's view, and in the coordinates of `bounds`.

    `names` are those of the stored columns. A split hashes them all, whatever a request leaves out.
    """

    bounds: Bounds
    view: RowView = NO_STEPS
    code: int = 0
    names: tuple[str, ...] = ()

    @property
    def dimension(self) -> int:
        return self.view.features.n_features if self.view.features else self.bounds.dimension

    def weights(self, rows: Rows) -> Floats:
        """Each row's weight in the class, and on the view's side of its split."""
        weights, split = class_weights(rows, self.code), self.view.split
        if split is None:
            return weights
        last = _last_split.get(rows)
        if last is None or last[0] != (split, self.names):
            last = _last_split[rows] = (split, self.names), in_split(rows, self.names, split)
        return weights * last[1]

    def cells(self, rows: Rows) -> Iterator[tuple[Floats, Floats]]:
        """Blocks of the rows as they are, with their weights."""
        weights, start = self.weights(rows), 0
        entries = BLOCK_ENTRIES * self.bounds.dimension // self.dimension
        for block in dense_blocks(rows, self.bounds, min(entries, BLOCK_ENTRIES)):
            yield block, weights[start : start + len(block)]
            start += len(block)

    def seen(self, block: Floats) -> Floats:
        """Cells after the view's steps. Where it names no fill, a gap is its range's middle."""
        view, bounds = self.view, self.bounds
        if (gaps := np.isnan(block)).any():
            block = np.where(gaps, view.fill.values if view.fill else bounds.middle, block)
        if view.clamp:
            block = block.clip(view.clamp.low, view.clamp.high)
        return features_of(view.features)(block, row_products) if view.features else block


@dataclass(frozen=True)
class Block:
    """Shifted rows with their lengths, their scores, and the factors that put them in the unit
    ball once the radius counts as 1. A row that overflowed on its way here is zero."""

    rows: Floats
    weights: Floats
    lengths: Floats
    scores: Floats
    clipping: Floats


@dataclass(frozen=True)
class Transform:
    """Applies functions of a block to all the rows of one process."""

    question: Release
    selection: Selection

    def total(self, function: Callable[[Block], Floats], rows: Rows) -> Floats:
        with np.errstate(all="ignore"):
            return np.asarray(sum(map(function, self._blocks(rows))))

    def each(self, function: Callable[[Block], Floats], rows: Rows) -> Floats:
        with np.errstate(all="ignore"):
            return np.concatenate([function(block) for block in self._blocks(rows)])

    def _blocks(self, rows: Rows) -> Iterator[Block]:
        question, all_weights, start = self.question, self.selection.weights(rows), 0
        for mapped in self._mapped(rows):
            block = mapped.astype(np.float64)
            if question.shift is not None:
                block -= question.shift
            lengths = np.sqrt(np.einsum("ij,ij->i", block, block))
            overflowed = ~np.isfinite(lengths)
            block[overflowed] = lengths[overflowed] = 0
            scores = np.empty(0) if question.normal is None else row_scores(block, question.normal)
            weights = all_weights[start : start + len(block)]
            yield Block(block, weights, lengths, scores, 1 / np.maximum(lengths, question.radius))
            start += len(block)

    def _mapped(self, rows: Rows) -> Iterable[Mapped]:
        selection = self.selection
        blocks = (self._map(block) for block, _ in selection.cells(rows))
        if rows.count * selection.dimension > max(KEPT_ENTRIES, 2 * rows.entries):
            return blocks
        key = self.question.view, selection.view, selection.bounds
        last = _last_view.pop(rows, None)
        if last is None or not is_same(last[0], key):
            del last  # Two copies at once would be the peak of memory.
            last = key, list(blocks)
        _last_view[rows] = last
        return last[1]

    def _map(self, cells: Floats) -> Mapped:
        view, bounds = self.question.view, self.selection.bounds
        block = self.selection.seen(cells.clip(bounds.low, bounds.high))
        block = (block - view.center) * view.scale
        if view.matrix is not None:
            block = row_products(block, view.matrix)
        return np.ascontiguousarray(block, np.float32)
