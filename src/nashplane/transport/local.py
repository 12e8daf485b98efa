"""A player in the coordinator's own process."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from nashplane.protocol import Answer, Holder, Pending, Request


@dataclass(frozen=True)
class _Deferred:
    holder: Holder
    request: Request

    def result(self) -> Answer:
        return self.holder.answer(self.request)


class LocalPlayer:
    """Answers on a thread of its own, or on the caller's where that takes less than a hand-over."""

    def __init__(self, holder: Holder, name: str, threaded: bool = True) -> None:
        self.name, self._holder = name, holder
        self._thread = ThreadPoolExecutor(1, "nashplane-player") if threaded else None

    def ask(self, request: Request) -> Pending:
        if self._thread is None:
            return _Deferred(self._holder, request)
        return self._thread.submit(self._holder.answer, request)

    def close(self) -> None:
        if self._thread is not None:
            self._thread.shutdown(wait=False, cancel_futures=True)
