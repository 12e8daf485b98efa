"""Rows as a request sees them: clamped, mapped, shifted and measured, a block at a time.

What happens to a row must depend on that row alone. BLAS rounds a product differently at different
positions, which splits ties and which an ill-conditioned map could magnify, so it is used only to
add up terms that have already been clipped.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from nashplane.arrays import Floats
from nashplane.players.private.bounds import Bounds
from nashplane.players.private.labelled import class_weights
from nashplane.protocol.private import Release
from nashplane.rows.memory import Rows

BLOCK_ENTRIES = 1 << 16
# Sparse rows are kept in dense form up to this many entries.
KEPT_ENTRIES = 1 << 26

Mapped = NDArray[np.float32]

# A game asks many questions through one view, and mapping is the dearest step.
_last_view: WeakKeyDictionary[Rows, tuple[list[bytes], list[Mapped]]] = WeakKeyDictionary()


def row_scores(block: Floats, normal: Floats) -> Floats:
    """<row, normal> for each row, rounded alike wherever the row stands."""
    return np.einsum("ij,j->i", block, np.ascontiguousarray(normal))


def dense_blocks(
    rows: Rows, bounds: Bounds, clamp: bool = True, entries: int = BLOCK_ENTRIES
) -> Iterator[Floats]:
    """The rows in order, as small dense copies in the coordinates of `bounds`."""
    size = max(64, entries // bounds.dimension)
    for start in range(0, rows.count, size):
        part = rows.matrix[rows.index[start : start + size]]
        block = part.toarray() if rows.is_sparse else part
        if bounds.indices is not None:
            block = np.where(bounds.indices >= 0, block[:, bounds.indices], 0)
        block = np.ascontiguousarray(block, np.float64)
        yield block.clip(bounds.low, bounds.high) if clamp else block


def weighted_blocks(rows: Rows, bounds: Bounds, code: int) -> Iterator[tuple[Floats, Floats]]:
    """The same without clamping, and with each row's weight in the class."""
    weights, start = class_weights(rows, code), 0
    for block in dense_blocks(rows, bounds, clamp=False):
        yield block, weights[start : start + len(block)]
        start += len(block)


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
    """Applies functions of a block to all the rows of one process, as the class `code`."""

    question: Release
    bounds: Bounds
    code: int

    def total(self, function: Callable[[Block], Floats], rows: Rows) -> Floats:
        with np.errstate(all="ignore"):
            return np.asarray(sum(map(function, self._blocks(rows))))

    def each(self, function: Callable[[Block], Floats], rows: Rows) -> Floats:
        with np.errstate(all="ignore"):
            return np.concatenate([function(block) for block in self._blocks(rows)])

    def _blocks(self, rows: Rows) -> Iterator[Block]:
        question, all_weights, start = self.question, class_weights(rows, self.code), 0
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
        view, bounds = self.question.view, self.bounds
        blocks = map(self._map, dense_blocks(rows, bounds))
        if rows.count * bounds.dimension > max(KEPT_ENTRIES, 2 * rows.entries):
            return blocks
        parts = view.center, view.scale, view.matrix, bounds.low, bounds.high, bounds.indices
        key = [b"" if part is None else part.tobytes() for part in parts]
        last = _last_view.pop(rows, None)
        if last is None or last[0] != key:
            del last  # Two copies at once would be the peak of memory.
            last = key, list(blocks)
        _last_view[rows] = last
        return last[1]

    def _map(self, block: Floats) -> Mapped:
        view = self.question.view
        block = (block - view.center) * view.scale
        if view.matrix is not None:
            # SciPy's sparse product takes one row at a time.
            count, size = block.shape
            places = np.tile(np.arange(size), count), np.arange(count + 1) * size
            block = sparse.csr_array((block.ravel(), *places), block.shape) @ view.matrix
        return np.ascontiguousarray(block, np.float32)
