"""Blocking calls on a lasting thread.

gRPC's own futures start a thread for every call, which shows in short rounds, and an executor's
thread would keep Python from exiting while a player is silent.
"""

import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue

Errands = SimpleQueue[tuple[Callable[[], bytes], Future[bytes]] | None]


class Courier:
    """Makes calls in the order given. Its thread ends when it is no longer referred to."""

    def __init__(self) -> None:
        self._errands: Errands = SimpleQueue()
        threading.Thread(target=_run, args=[self._errands], name="nashplane", daemon=True).start()
        weakref.finalize(self, self._errands.put, None)

    def send(self, call: Callable[[], bytes]) -> Future[bytes]:
        outcome: Future[bytes] = Future()
        self._errands.put((call, outcome))
        return outcome


def _run(errands: Errands) -> None:
    for call, outcome in iter(errands.get, None):
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)
