"""Keyed hashes of a table's rows, by which the same rows are recognised in another file.

A sketch has a tally for each way of looking at a row: as it is, without its columns' names,
rounded, and one column at a time. A tally counts how often each hash occurs. In a long table it
keeps only a sample, which is chosen by value, so that two tables keep the same values.
"""

import hashlib
import hmac
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nashplane.arrays import Floats
from nashplane.columns.names import name_key
from nashplane.players.private.bounds import Bounds
from nashplane.players.private.viewing import dense_blocks
from nashplane.rows.memory import Rows

#: About the most rows that a tally of each kind keeps.
KEPT_ROWS = {"exact": 1 << 20, "unnamed": 1 << 14, "rounded": 1 << 14, "column": 1 << 11}
# The more columns are rounded together, the likelier it is that one of them rounds differently.
ROUNDED_COLUMNS = 16
SINGLE_COLUMNS = 64
DECIMALS, SIGNIFICANT_DIGITS = range(5), 3
#: A value of `level` L is in the sample that keeps one value in 2^L, and in all larger ones.
ENTRY = np.dtype([("hash", "<u8"), ("level", "u1"), ("count", "<u4")])

Codes = NDArray[np.uint64]
#: A way of looking at rows: its kind, and a keyed hash of the columns and rounding that it uses.
Aspect = tuple[str, str]


@dataclass(frozen=True)
class Tally:
    """The entries of at least this `level`, in the order of their hashes."""

    level: int
    entries: NDArray[Any]


Sketch = dict[Aspect, Tally]
Part = dict[Aspect, NDArray[Any]]


def _merged(entries: NDArray[Any]) -> NDArray[Any]:
    _, first, indices = np.unique(entries["hash"], return_index=True, return_inverse=True)
    merged = entries[first]
    merged["count"] = np.bincount(indices, entries["count"])
    return merged


class Sketcher:
    """Folds a row into a 64-bit code, by a random multiplier for each name, and hashes the code.

    `count` is the whole table's length. Only the names in `bounds` matter, and not their order.
    """

    def __init__(self, count: int, bounds: Bounds, key: bytes) -> None:
        self._bounds, self._key = bounds, key
        self._multipliers = np.array([self._number(name) for name in bounds.columns], np.uint64)
        inputs, numeric = bounds.schema.inputs, set(bounds.schema.numeric)
        indices = [at for at in np.argsort(self._multipliers) if bounds.columns[at] in numeric]
        self._rounded = np.array(indices[:ROUNDED_COLUMNS], np.int64)
        self._single = np.array(indices[:SINGLE_COLUMNS], np.int64)
        rounded = [bounds.columns[at] for at in self._rounded]
        aspects = [
            self._aspect("exact", inputs),
            self._aspect("unnamed", []),
            *(self._aspect("rounded", rounded, way) for way in range(len(DECIMALS) + 1)),
            *(self._aspect("column", [bounds.columns[at]]) for at in self._single),
        ]
        # The sample depends on the table's length alone, so no row decides about another.
        self._levels = {each: ((count - 1) // KEPT_ROWS[each[0]]).bit_length() for each in aspects}

    def _number(self, name: str) -> int:
        return int.from_bytes(hmac.digest(self._key, name_key(name).encode(), "sha256")[:8]) | 1

    def _aspect(self, kind: str, names: Sequence[str], way: int = 0) -> Aspect:
        text = ascii([kind, way, sorted(map(name_key, names))])
        return kind, hmac.digest(self._key, text.encode(), "sha256")[:8].hex()

    def whole(self, parts: Sequence[Part]) -> Sketch:
        """The sketch of the table that these parts make up."""
        return {
            aspect: Tally(level, _merged(np.concatenate([part[aspect] for part in parts])))
            for aspect, level in self._levels.items()
        }

    def part(self, rows: Rows) -> Part:
        """The entries for one part of the table."""
        kept = defaultdict[Aspect, bytearray](bytearray)
        for block in dense_blocks(rows, self._bounds, entries=1 << 18):
            with np.errstate(all="ignore"):
                for (aspect, level), codes in zip(
                    self._levels.items(), self._codes(block), strict=True
                ):
                    kept[aspect] += codes[codes <= (1 << 64 - level) - 1].data
        return {each: self._hashed(each, np.frombuffer(kept[each], np.uint64)) for each in kept}

    def _codes(self, block: Floats) -> Iterator[Codes]:
        """The rows' codes, for each aspect in turn."""
        bits, multipliers = _bits(block), self._multipliers
        yield bits @ multipliers
        yield np.einsum("ij,ij->i", bits, bits) * np.uint64(self._number(""))
        for rounded in _roundings(block[:, self._rounded]):
            yield _bits(rounded) @ multipliers[self._rounded]
        yield from bits.T[self._single] * multipliers[self._single, None]

    def _hashed(self, aspect: Aspect, codes: Codes) -> NDArray[Any]:
        codes, counts = np.unique(codes, return_counts=True)
        keyed = hashlib.blake2b(aspect[1].encode(), key=self._key, digest_size=8)
        data, hashes = codes.astype("<u8").tobytes(), bytearray()
        for start in range(0, len(data), 8):
            digest = keyed.copy()
            digest.update(data[start : start + 8])
            hashes += digest.digest()
        entries = np.empty(len(codes), ENTRY)
        entries["hash"], entries["count"] = np.frombuffer(hashes, "<u8"), counts
        entries["level"] = 64 - np.searchsorted(1 << np.arange(64, dtype=np.uint64), codes, "right")
        return entries


def _bits(values: Floats) -> Codes:
    """Each value as a float32, which every format keeps. Both zeros are 0, and add nothing."""
    values = np.where(np.isnan(values), np.nan, values)  # A gap has many patterns of bits.
    return (values.astype(np.float32) + np.float32(0)).view(np.uint32).astype(np.uint64)


def _roundings(values: Floats) -> Iterator[Floats]:
    for decimals in DECIMALS:
        yield np.rint(values * 10.0**decimals)
    sizes = np.floor(np.log10(np.abs(values).clip(1e-300)))
    unit = 10.0 ** (sizes + 1 - SIGNIFICANT_DIGITS)
    yield np.rint(values / unit) * unit
