"""Sharing the processor's cores between players."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  SciPy brings a BLAS of its own, which must be loaded to be seen.

    return ThreadpoolController().select(user_api="blas").lib_controllers


class _Users:
    lock = threading.Lock()
    count = 0
    #: The libraries that had more than one thread, and how many.
    before: tuple[tuple[Any, int], ...] = ()


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Keep BLAS to one thread a caller: its idle threads spin, and would slow the other player."""
    with _Users.lock:
        if not _Users.count:
            _Users.before = tuple((each, n) for each in _blas() if (n := each.num_threads) != 1)
            for library, _ in _Users.before:
                library.set_num_threads(1)
        _Users.count += 1
    try:
        yield
    finally:
        with _Users.lock:
            _Users.count -= 1
            if not _Users.count:
                for library, threads in _Users.before:
                    library.set_num_threads(threads)
