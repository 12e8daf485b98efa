"""A holder that opens no port: it dials the coordinator, and answers on that connection."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import replace
from queue import SimpleQueue
from typing import Any

import grpc

from nashplane.protocol import Holder
from nashplane.threads import single_threaded_blas
from nashplane.transport.grpc import contract
from nashplane.transport.grpc.addresses import Address, parse_coordinator
from nashplane.transport.grpc.certificates import COORDINATOR, Kit
from nashplane.transport.grpc.channels import diagnose, open_channel
from nashplane.transport.grpc.limits import MAX_MESSAGE_BYTES, Limits
from nashplane.transport.grpc.service import (
    DEFAULT_LIMITS,
    GRACE_SECONDS,
    SPARE_THREADS,
    Service,
    log,
    report,
)
from nashplane.v1.join_pb2 import Call, Outcome

# What a Call adds to its request: the method's name, the session and their lengths.
ENVELOPE_BYTES = 64
# How long the coordinator gets to hang up on a player that is stopping.
PARTING_SECONDS = 0.5
# Finding out why the coordinator is out of reach takes a connection of its own.
DIAGNOSIS_SECONDS = 10.0
Outbox = SimpleQueue[Outcome | None]


@contextmanager
def joining(
    holder: Holder,
    kit: Kit,
    coordinator: str,
    limits: Limits = DEFAULT_LIMITS,
    fingerprint: str = "",
    keepalive: float = contract.KEEPALIVE_SECONDS,
) -> Iterator[None]:
    """As `serving`, for one run after another of a coordinator that listens at HOST:PORT."""
    address = replace(parse_coordinator(coordinator), name=COORDINATOR)
    dialler = _Dialler(Service(holder, kit, limits, fingerprint), address, kit, limits, keepalive)
    with single_threaded_blas():
        dialler.start()
        try:
            yield
        finally:
            dialler.stop()


class _Dialler(threading.Thread):
    """Keeps one stream to the coordinator open, and opens the next whenever it ends."""

    def __init__(
        self, service: Service, address: Address, kit: Kit, limits: Limits, keepalive: float
    ) -> None:
        super().__init__(name="nashplane-dialler", daemon=True)
        self._service, self._address, self._kit, self._keepalive = service, address, kit, keepalive
        self._largest = min(limits.request_bytes + ENVELOPE_BYTES, MAX_MESSAGE_BYTES)
        # Answers have threads of their own, so that a slow one cannot hide the end of a stream.
        self._threads = ThreadPoolExecutor(limits.concurrent + SPARE_THREADS, "nashplane-player")
        self._in_hand: list[Future[None]] = []
        self._stopping, self._lock = threading.Event(), threading.Lock()
        self._stream: Any = None
        self._cause, self._next_diagnosis = "", 0.0

    def run(self) -> None:
        pauses, logged = contract.pauses(), ""
        while not self._stopping.is_set():
            cause = self._dial()
            if cause is None:
                log.info("the connection to the coordinator has ended")
                pauses, logged = contract.pauses(), ""
            elif cause != logged and not self._stopping.is_set():
                log.warning("the coordinator %s: %s; still trying", self._address, cause)
                logged = cause
            self._stopping.wait(next(pauses))

    def stop(self) -> None:
        with self._lock:
            self._stopping.set()
        if self._in_hand and wait(self._in_hand, 0).not_done:
            wait(self._in_hand, GRACE_SECONDS - PARTING_SECONDS)
            self.join(PARTING_SECONDS)
        if self._stream is not None:
            self._stream.cancel()
        self._threads.shutdown(wait=False, cancel_futures=True)

    def _dial(self) -> str | None:
        """Answer until the stream ends. Returns the reason, unless it just ran its course."""
        outbox: Outbox = SimpleQueue()
        turn = threading.Semaphore()

        def outcomes() -> Iterator[Outcome]:
            for outcome in iter(outbox.get, None):
                turn.release()
                yield outcome

        with open_channel(self._address, self._kit, self._keepalive, self._largest) as channel:
            join = channel.stream_stream(contract.JOIN, Outcome.SerializeToString, Call.FromString)
            with self._lock:
                if self._stopping.is_set():
                    return None
                session = ((contract.SESSION_KEY, self._service.session),)
                self._stream = stream = join(outcomes(), metadata=session)
            was_taken = False
            try:
                for call in stream:
                    # Calls that did not wait their turn would pile up here, past every limit.
                    if not turn.acquire(blocking=False):
                        return "it sent a call before the last one was answered"
                    if not was_taken:
                        log.info("joined the coordinator at %s", self._address)
                    was_taken = True
                    self._take(call, outbox)
            except grpc.RpcError:
                pass
            finally:
                outbox.put(None)
        if was_taken or self._stopping.is_set():
            return None
        if stream.code() != grpc.StatusCode.UNAVAILABLE:
            return contract.printable(stream.details() or "it hung up")
        if time.monotonic() >= self._next_diagnosis:
            self._cause = diagnose(self._address, self._kit).cause
            self._next_diagnosis = time.monotonic() + DIAGNOSIS_SECONDS
        return self._cause

    def _take(self, call: Call, outbox: Outbox) -> None:
        with self._lock:
            if self._stopping.is_set():
                outbox.put(Outcome(code=grpc.StatusCode.UNAVAILABLE.value[0]))
            elif not call.method:
                outbox.put(Outcome())
            else:
                self._in_hand = [each for each in self._in_hand if not each.done()]
                self._in_hand.append(self._threads.submit(self._answer, call, outbox))

    def _answer(self, call: Call, outbox: Outbox) -> None:
        peer = str(self._address)
        try:
            reply = self._service.call(call.method, lambda: call.message, call.session, peer)
            outbox.put(Outcome(message=reply))
        except Exception as error:
            code, text = report(error, peer)
            outbox.put(Outcome(code=code.value[0], details=text))
