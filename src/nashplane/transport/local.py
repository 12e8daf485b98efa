"""A player in the coordinator's own process."""

from concurrent.futures import Future
from contextlib import suppress
from functools import partial

from nashplane.protocol import Answer, Holder, Later, Pending, Request
from nashplane.transport.serial import SerialExecutor


def _wait(reply: Future[Answer]) -> Answer:
    while not reply.done():
        # Ctrl-C may land on another thread, and is only noticed between waits.
        with suppress(TimeoutError):
            reply.exception(timeout=0.1)
    return reply.result()


class LocalPlayer:
    """Answers on a thread, its own or a given one, or else on the caller's once that waits."""

    def __init__(self, holder: Holder, name: str, threaded: bool | SerialExecutor = True) -> None:
        self.name, self._holder = name, holder
        self._executor = SerialExecutor(name) if threaded is True else threaded or None

    def ask(self, request: Request) -> Pending:
        call = partial(self._holder.answer, request)
        return Later(partial(_wait, self._executor.submit(call)) if self._executor else call)

    def close(self) -> None:
        if self._executor:
            self._executor.close()
