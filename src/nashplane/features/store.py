"""A holder's rows, seen through a feature map."""

import numpy as np
from scipy import sparse

from nashplane.features.maps import features_of
from nashplane.protocol.features import FeatureMap
from nashplane.rows.memory import BLOCK_ENTRIES, Rows


def mapped(rows: Rows, spec: FeatureMap) -> Rows:
    """The features of the rows. Equal rows become one, with the sum of their weights."""
    rows.moments()  # It refuses NaN and infinity, which clipping would hide.
    rows, features = merged(rows), features_of(spec)
    step = max(1, BLOCK_ENTRIES // spec.n_features)
    blocks = [
        features(rows.matrix[rows.index[at : at + step]]) for at in range(0, rows.count, step)
    ]
    stack = sparse.vstack if sparse.issparse(blocks[0]) else np.vstack
    return Rows(stack(blocks), rows.weights)


def merged(rows: Rows) -> Rows:
    """Each different row once, with the weight of all its copies."""
    keys = rows.centered_scores(np.cos(np.arange(rows.dimension))[None], rows.index)[0]
    order = np.argsort(keys, kind="stable")
    keys, index, is_new = keys[order], rows.index[order], np.ones(rows.count, np.bool_)
    alike = 1 + np.flatnonzero(keys[1:] == keys[:-1])
    for at in np.array_split(alike, 1 + len(alike) * rows.entries // rows.count // BLOCK_ENTRIES):
        is_new[at] = (rows.matrix[index[at]] != rows.matrix[index[at - 1]]).sum(axis=1) > 0
    firsts = np.flatnonzero(is_new)
    weights, back = np.add.reduceat(rows.weights[order], firsts), np.argsort(order[firsts])
    return Rows(rows.matrix, weights[back], index[firsts][back])
