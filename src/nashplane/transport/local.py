"""A player in the coordinator's own process."""

import threading
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue

from nashplane.protocol import Answer, Holder, Later, Pending, Request

Reply = SimpleQueue[Answer | BaseException]


def _wait(reply: Reply) -> Answer:
    while True:
        # Ctrl-C may land on another thread, and is only noticed between waits.
        with suppress(Empty):
            answer = reply.get(timeout=0.1)
            if isinstance(answer, BaseException):
                raise answer
            return answer


class LocalPlayer:
    """Answers on a thread of its own, or on the caller's once the caller waits for the answer."""

    def __init__(self, holder: Holder, name: str, threaded: bool = True) -> None:
        self.name, self._holder, self._threaded = name, holder, threaded
        self._requests: SimpleQueue[tuple[Request, Reply] | None] = SimpleQueue()
        if threaded:
            threading.Thread(target=self._serve, name=name, daemon=True).start()

    def ask(self, request: Request) -> Pending:
        if not self._threaded:
            return Later(partial(self._holder.answer, request))
        reply: Reply = SimpleQueue()
        self._requests.put((request, reply))
        return Later(partial(_wait, reply))

    def close(self) -> None:
        self._requests.put(None)

    def _serve(self) -> None:
        for request, reply in iter(self._requests.get, None):
            try:
                reply.put(self._holder.answer(request))
            except BaseException as error:
                reply.put(error)
