"""A holder's rows, seen through a feature map."""

import gc
import threading
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from nashplane.features.maps import features_of
from nashplane.features.streaming import StreamedRows
from nashplane.protocol.features import FeatureMap
from nashplane.rows.memory import BLOCK_ENTRIES, Rows

#: The most bytes of features that one process keeps, for all its classes and sites together.
MAX_KEPT_BYTES = 1 << 30
# A dense value's bytes; a sparse one's with its column, twice while blocks are joined.
DENSE_BYTES, SPARSE_BYTES = 8, 24

# The bytes that each living store has claimed.
_claims: WeakKeyDictionary[object, int] = WeakKeyDictionary()
_lock = threading.Lock()


def mapped(rows: Rows, spec: FeatureMap) -> Rows | StreamedRows:
    """The features of the rows. Equal rows become one, with the sum of their weights."""
    rows.moments()  # It refuses NaN and infinity, which clipping would hide.
    streamed = StreamedRows(merged(rows), features_of(spec))
    size = streamed.count * streamed.width * (SPARSE_BYTES if streamed.is_sparse else DENSE_BYTES)
    if not _claim(streamed, size):
        return streamed
    if streamed.is_sparse:
        matrix = sparse.vstack([block for _, block in streamed.blocks()])
    else:
        matrix = np.empty((streamed.count, streamed.dimension))
        for at, block in streamed.blocks():
            matrix[at] = block
    kept = Rows(matrix, streamed.weights)
    with _lock:
        _claims[kept] = _claims.pop(streamed)
    return kept


def _claim(owner: object, size: int) -> bool:
    """Set bytes aside for as long as `owner` lives, if the limit leaves so many."""
    with _lock:
        if size <= MAX_KEPT_BYTES < size + sum(_claims.values()):
            gc.collect()  # A store that was dropped may still wait for the collector.
        if fits := size + sum(_claims.values()) <= MAX_KEPT_BYTES:
            _claims[owner] = size
        return fits


def merged(rows: Rows) -> Rows:
    """Each different row once, with the weight of all its copies.

    They are sorted by a projection, so that the order in which they came changes nothing.
    """
    keys = rows.centered_scores(np.cos(np.arange(rows.dimension))[None], rows.index)[0]
    order = np.argsort(keys, kind="stable")
    keys, index, is_new = keys[order], rows.index[order], np.ones(rows.count, np.bool_)
    alike = 1 + np.flatnonzero(keys[1:] == keys[:-1])
    for at in np.array_split(alike, 1 + len(alike) * rows.entries // rows.count // BLOCK_ENTRIES):
        is_new[at] = (rows.matrix[index[at]] != rows.matrix[index[at - 1]]).sum(axis=1) > 0
    firsts = np.flatnonzero(is_new)
    return Rows(rows.matrix, np.add.reduceat(rows.weights[order], firsts), index[firsts])
