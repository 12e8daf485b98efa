"""Blocking calls on a lasting thread.

gRPC's own futures start a thread for every call, which shows in short rounds, and the standard
executor's thread would keep Python from exiting while a player is silent.
"""

import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, TypeVar

Outcome = TypeVar("Outcome")
Calls = SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None]


class SerialExecutor:
    """Makes calls in the order given. Its thread ends on `close`, or when it is collected."""

    def __init__(self, name: str) -> None:
        self._calls: Calls = SimpleQueue()
        threading.Thread(target=_run, args=[self._calls], name=name, daemon=True).start()
        self.close = weakref.finalize(self, self._calls.put, None)

    def submit(self, call: Callable[[], Outcome]) -> Future[Outcome]:
        outcome: Future[Outcome] = Future()
        self._calls.put((call, outcome))
        return outcome


def _run(calls: Calls) -> None:
    for call, outcome in iter(calls.get, None):
        try:
            outcome.set_result(call())
        except BaseException as error:
            outcome.set_exception(error)
