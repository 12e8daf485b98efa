"""The one way that inner loops are compiled, and the cache that keeps them between runs."""

import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
from numba.core.caching import FunctionCache, IndexDataCacheFile

Function = TypeVar("Function", bound=Callable[..., Any])

#: Sums may be reordered, which lets them use vector instructions. NaN and inf keep working.
FAST_SUMS = {"fastmath": {"reassoc", "contract", "nsz"}}
_OPTIONS = {"nogil": True, "error_model": "numpy", **FAST_SUMS}

#: Turns a literal into a plain integer. Numba would compile each callee once more for the literal.
integer: Callable[[int], int] = np.int64  # type: ignore[assignment]

_COMPILES = re.compile(rb"\n(?:from|import) (?:numba|nashplane\.compiled)\b")
_IMPORTS_CONSTANT = re.compile(rb"\nfrom nashplane\.(\S+) import (?:\([^)]*|.*)\b[A-Z][A-Z\d_]+\b")


def compiled_sources() -> dict[str, bytes]:
    """The text of each module that has compiled code, or a constant that such a module imports."""
    package = Path(__file__).parent
    texts = {
        ".".join(file.relative_to(package).with_suffix("").parts).removesuffix(".__init__"): (
            file.read_bytes()
        )
        for file in package.rglob("[!.]*.py")
    }
    names = [name for name, text in texts.items() if _COMPILES.search(text)]
    for name in names:
        imported = {each.decode() for each in _IMPORTS_CONSTANT.findall(texts[name])}
        names.extend(imported.intersection(texts).difference(names))
    return {name: texts[name] for name in sorted(names)}


# Machine code holds its callees and constants, but Numba watches only a function's own file.
_STAMP = hashlib.sha256(b"".join(compiled_sources().values())).digest()


class _CacheFiles(IndexDataCacheFile):  # type: ignore[misc]
    """One function's entries, each marked with what it was compiled from and for.

    Numba writes its index first and reuses file names. After a failed write, or two at once, the
    index can point to other code.
    """

    def save(self, key: object, data: object) -> None:
        super().save(key, (self._source_stamp, key, data))

    def load(self, key: object) -> object:
        with suppress(Exception):  # A missing or damaged entry is compiled again.
            stamp, saved_key, data = super().load(key)
            if (stamp, saved_key) == (self._source_stamp, key):
                return data
        return None

    def _load_index(self) -> Any:
        with suppress(Exception):  # It is damaged, or names a type that an upgrade removed.
            return super()._load_index()
        return {}


class _Cache(FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = _STAMP, self._impl.locator.get_source_stamp()
        self._cache_file = _CacheFiles(self.cache_path, self._impl.filename_base, stamp)

    def save_overload(self, signature: object, result: object) -> None:
        with suppress(OSError):  # A full disk only costs the next run its time to compile.
            super().save_overload(signature, result)


def compiled(function: Function, **options: Any) -> Function:
    """Compile on first use, cache on disk if possible, and let other threads run meanwhile."""
    dispatcher = numba.njit(**_OPTIONS | options)(function)
    with suppress(RuntimeError):  # Numba found no folder that it can write to.
        dispatcher._cache = _Cache(function)
    return dispatcher


def compiled_leaf(function: Function) -> Function:
    """As `compiled`, for loops that allocate nothing: their slices skip reference counting."""
    return compiled(function, _nrt=False)
