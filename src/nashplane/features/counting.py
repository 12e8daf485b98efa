"""A holder's answer to a `ColumnHistogram`."""

from functools import partial

import numpy as np

from nashplane.arrays import Floats
from nashplane.protocol.features import ColumnCounts, ColumnHistogram
from nashplane.rows.memory import Rows
from nashplane.rows.store import RowStore


def count_columns(store: RowStore, question: ColumnHistogram) -> ColumnCounts:
    """Raises `InputError` for a question that does not fit the rows."""
    question.check(store.dimension)
    return ColumnCounts(store.total(partial(_counts, question)))


def _counts(question: ColumnHistogram, rows: Rows) -> Floats:
    counts = np.zeros((len(question.columns), question.edges.shape[1] + 1))
    stored = rows.matrix[:, list(question.columns)][rows.index].tocsc() if rows.is_sparse else None
    for at, (column, edges) in enumerate(zip(question.columns, question.edges, strict=True)):
        if stored is None:
            values, weights = rows.matrix[rows.index, column], rows.weights
        else:
            own = slice(*stored.indptr[at : at + 2])
            values, weights = stored.data[own], rows.weights[stored.indices[own]]
            if len(values) < rows.count:
                counts[at, edges.searchsorted(0.0)] = max(0.0, rows.weight - weights.sum())
        counts[at] += np.bincount(edges.searchsorted(values), weights, len(edges) + 1)
    return counts
