"""Sharing the processor's cores between players."""

import os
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
    process = os.getpid()


def _stop_idle_threads(library: Any) -> None:
    """A fork stops OpenBLAS's threads, and any limit starts them again, to spin for a tenth of a
    second. This is what the fork did, and it is safe while no other thread can be using them."""
    if threading.active_count() == 1 and hasattr(library.dynlib, "blas_thread_shutdown_"):
        library.dynlib.blas_thread_shutdown_()


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Keep BLAS to one thread a caller: its idle threads spin, and would slow the other player."""
    with _Users.lock:
        if not _Users.count:
            _Users.before = tuple((each, n) for each in _blas() if (n := each.num_threads) != 1)
            is_forked, _Users.process = _Users.process != os.getpid(), os.getpid()
            for library, _ in _Users.before:
                library.set_num_threads(1)
                if is_forked:
                    _stop_idle_threads(library)
        _Users.count += 1
    try:
        yield
    finally:
        with _Users.lock:
            _Users.count -= 1
            if not _Users.count:
                for library, threads in _Users.before:
                    library.set_num_threads(threads)
