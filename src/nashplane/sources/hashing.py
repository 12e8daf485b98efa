"""Which rows a split or a fold holds, and how often a resample draws each.

A row's hash depends on its own cells and the names of their columns: not on the columns' order,
the site or the other rows. Stored models name their held-out rows by it, so it never changes.
It spreads rows evenly, and keeps nothing secret.
"""

import hashlib
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nashplane.arrays import Floats, Indices
from nashplane.columns.names import name_key, numbered
from nashplane.protocol.view import Split
from nashplane.rows.memory import Rows

Words = NDArray[np.uint64]
ODD = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


def in_split(rows: Rows, names: tuple[str, ...], split: Split) -> NDArray[np.bool_]:
    """For each row, whether it is on the side that `split` asks for."""
    places = _places(rows, names, f"split {split.seed}")
    return ((split.low <= places) & (places < split.high)) == split.held_out


def fold_of(rows: Rows, names: tuple[str, ...], seed: int, count: int) -> Indices:
    """Each row's fold, from 0."""
    return (_places(rows, names, f"folds {seed}") * count).astype(np.int64)


def resample_counts(rows: Rows, seed: int) -> Floats:
    """How often each row is drawn. The rows join the seed, so that sites draw independently."""
    sample = Rows(rows.matrix[rows.spaced(64)])
    entropy = [seed, rows.count, int(_digests(sample, ()).sum())]
    return np.random.default_rng(entropy).poisson(1.0, rows.count).astype(np.float64)


def _places(rows: Rows, names: tuple[str, ...], key: str) -> Floats:
    """Each row's hash under this key, as a number in [0, 1)."""
    return (_mixed(_mixed(_digests(rows, names)) ^ _words([key])) >> 11) * 2.0**-53


def _digests(rows: Rows, names: tuple[str, ...]) -> Words:
    """The sum of a word for each cell. A zero adds nothing, so sparse and dense rows agree."""
    keys = _column_keys(names or tuple(numbered(rows.dimension)))
    return np.concatenate([_block_digests(block, keys) for block, _ in rows.blocks()])


def _block_digests(block: Any, keys: Words) -> Words:
    is_dense = isinstance(block, np.ndarray)
    cells = (block if is_dense else block.data) + 0.0  # One kind of zero,
    cells[np.isnan(cells)] = np.nan  # and one kind of gap.
    words = _mixed(_mixed(cells.view(np.uint64)) * (keys if is_dense else keys[block.indices]))
    if is_dense:
        return words.sum(axis=1)
    return np.diff(np.append(np.uint64(0), words.cumsum())[block.indptr])


def _mixed(words: Words) -> Words:
    """The finaliser of SplitMix64, which takes 0 to 0."""
    words = (words ^ (words >> 30)) * ODD[0]
    words = (words ^ (words >> 27)) * ODD[1]
    words ^= words >> np.uint64(31)
    return words


@lru_cache(maxsize=1)
def _column_keys(names: tuple[str, ...]) -> Words:
    return _words([name_key(name) for name in names]) | np.uint64(1)


def _words(texts: list[str]) -> Words:
    digests = (hashlib.blake2b(text.encode(errors="replace"), digest_size=8) for text in texts)
    return np.frombuffer(b"".join(each.digest() for each in digests), "<u8")
