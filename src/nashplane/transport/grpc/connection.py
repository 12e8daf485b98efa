"""The coordinator's handle on a player that runs elsewhere, whichever of them dialled."""

import logging
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol, Self, TypeVar

import grpc

from nashplane.errors import InputError, PlayerError, RefusedError
from nashplane.protocol import Answer, Pending, Request, codec
from nashplane.protocol.game import Describe
from nashplane.transport.grpc import contract
from nashplane.transport.grpc.addresses import Address, checked_name
from nashplane.transport.grpc.channels import Diagnosis
from nashplane.transport.serial import SerialExecutor
from nashplane.v1 import player_pb2

GREETING_SECONDS = 10.0

log = logging.getLogger("nashplane.coordinator")
Outcome = TypeVar("Outcome")


@dataclass(frozen=True)
class Timing:
    """The seconds that `connect` and `listen` take."""

    deadline: float
    wait: float
    keepalive: float

    def __post_init__(self) -> None:
        if not (self.deadline > 0 and self.wait >= 0):
            raise InputError(
                f"deadline must be above 0 and wait at least 0, not {self.deadline} and {self.wait}"
            )
        contract.check_keepalive(self.keepalive)


class Link(Protocol):
    """One connection with a player whose certificate has been checked."""

    def call(self, method: str, message: bytes, session: str, timeout: float | None) -> bytes:
        """The player's reply, or else a `grpc.RpcError`."""

    def close(self) -> None:
        """End the link, and any call on it."""


class Route(Protocol):
    """Where links come from: the coordinator dials, or the player does."""

    def open(self, address: Address) -> Link:
        """A link to the player of that name, or else a `grpc.RpcError`."""

    def diagnose(self, address: Address) -> Diagnosis:
        """Why no greeting gets through."""


class Connection:
    """A `Player` over mutual TLS. It serves one run at a time, and any number in turn."""

    def __init__(self, address: Address, route: Route, timing: Timing) -> None:
        self.name = f"{address.name}@{address}" if address.name else str(address)
        self._address, self._route = address, route
        self._deadline, self._wait = timing.deadline, timing.wait
        self._link: Link | None = None
        self._ask: Callable[[bytes], Future[bytes]] | None = None
        self._welcome = player_pb2.Welcome()
        self._playing: str | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Connection to {self.name}>"

    def identity(self) -> str:
        """The name in the player's certificate."""
        self._retry(self._greet)
        return self._welcome.name

    def ask(self, request: Request) -> Pending:
        return _Call(self, request)

    def close(self) -> None:
        """Drop the link and any call on it. A later question connects again."""
        if self._link is not None:
            self._link.close()
        self._link = self._ask = None

    def _greet(self) -> None:
        if self._ask is not None:
            return
        self.close()
        self._link = link = self._route.open(self._address)
        greeting = player_pb2.Greeting(
            oldest_version=contract.OLDEST_VERSION, newest_version=contract.NEWEST_VERSION
        )
        limit = min(self._deadline, GREETING_SECONDS)
        reply = link.call(contract.GREET, greeting.SerializeToString(), "", limit)
        try:
            self._welcome = codec.parse(player_pb2.Welcome, reply)
            claimed = checked_name(self._welcome.name)
            checked_name(self._welcome.session)  # It must be fit to go back as metadata.
        except InputError:
            raise PlayerError(self.name, "sent a malformed welcome") from None
        if not contract.OLDEST_VERSION <= self._welcome.version <= contract.NEWEST_VERSION:
            raise PlayerError(self.name, f"chose the unknown version {self._welcome.version}")
        if self._address.name is None:
            # From here on TLS holds the player to the name that it gave.
            self._address = replace(self._address, name=claimed)
            self.name = f"{claimed}@{self._address}"
            self._greet()
        elif claimed != self._address.name:
            raise PlayerError(self.name, f"calls itself {claimed}, against its certificate")
        else:
            executor, session = SerialExecutor(self.name), self._welcome.session
            timeout = self._deadline if self._deadline < threading.TIMEOUT_MAX else None
            ask = partial(link.call, contract.ASK)
            self._ask = lambda data: executor.submit(partial(ask, data, session, timeout))

    def _send(self, data: bytes, opens_run: bool) -> Future[bytes]:
        self._greet()
        assert self._ask is not None
        if opens_run or self._playing is None:
            self._playing = self._welcome.fingerprint
        if self._playing != self._welcome.fingerprint:
            raise PlayerError(self.name, "came back from a restart with other rows or settings")
        if len(data) > self._welcome.max_request_bytes:
            raise RefusedError(
                f"{self.name}: accepts requests of up to {self._welcome.max_request_bytes} bytes, "
                f"not {len(data)}; its holder can raise --max-request-mib"
            )
        return self._ask(data)

    def _retry(self, attempt: Callable[[], Outcome]) -> Outcome:
        """Repeat `attempt`, with growing pauses, until it works or the wait is over."""
        give_up, pauses, attempts = math.inf, contract.pauses(), 0
        while True:
            started, attempts = time.monotonic(), attempts + 1
            try:
                return attempt()
            except grpc.RpcError as error:
                # Time spent on an answer that never came has been waited already.
                overdue = error.code() == grpc.StatusCode.DEADLINE_EXCEEDED
                give_up = min(give_up, (started if overdue else time.monotonic()) + self._wait)
                cause = self._transient_cause(error)
                # A player that restarted between two questions is there, and costs no waiting.
                if attempts == 1 and error.code() == grpc.StatusCode.FAILED_PRECONDITION:
                    continue
            if time.monotonic() >= give_up:
                tries = f"{attempts} attempts" if attempts > 1 else "one attempt"
                raise PlayerError(self.name, f"{cause}; gave up after {tries}")
            if attempts == 1:
                log.warning("%s: %s; trying for up to %g s", self.name, cause, self._wait)
            time.sleep(next(pauses))

    def _transient_cause(self, error: grpc.RpcError) -> str:
        """What went wrong, if it may pass. Anything else is raised."""
        code, text = error.code(), contract.printable(error.details() or "")
        was_greeted = self._ask is not None
        if code in contract.REFUSALS:
            raise contract.REFUSALS[code](f"{self.name}: {text}") from None
        self.close()
        if code == grpc.StatusCode.UNIMPLEMENTED:
            raise PlayerError(self.name, f"does not serve {contract.SERVICE}") from None
        if code not in contract.TRANSIENT:
            raise PlayerError(self.name, text) from None
        if code in (grpc.StatusCode.RESOURCE_EXHAUSTED, grpc.StatusCode.FAILED_PRECONDITION):
            return text
        if code == grpc.StatusCode.DEADLINE_EXCEEDED:
            limit = self._deadline if was_greeted else min(self._deadline, GREETING_SECONDS)
            return f"it gave no answer within {limit:g} s"
        if was_greeted:
            return "the connection was lost"
        diagnosis = self._route.diagnose(self._address)
        if diagnosis.lasting:
            raise PlayerError(self.name, diagnosis.cause) from None
        return diagnosis.cause


class _Call:
    """A request on its way. It is sent again from `result`, so Ctrl-C ends the retries too."""

    def __init__(self, connection: Connection, request: Request) -> None:
        self._connection, self._data = connection, codec.encode_request(request)
        self._opens_run = isinstance(request.question, Describe)
        self._answer: Answer | None = None
        self._first: Future[bytes] | None = Future()
        try:
            self._first = connection._send(self._data, self._opens_run)
        except (grpc.RpcError, InputError, PlayerError) as error:
            self._first.set_exception(error)

    def _attempt(self) -> bytes:
        call, self._first = self._first, None
        return (call or self._connection._send(self._data, self._opens_run)).result()

    def result(self) -> Answer:
        if self._answer is None:
            reply = self._connection._retry(self._attempt)
            try:
                self._answer = codec.decode_answer(reply)
            except InputError as error:
                raise PlayerError(self._connection.name, f"sent a bad reply: {error}") from None
        return self._answer
