"""The coordinator's handle on a player that runs elsewhere."""

import logging
import math
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from typing import Any, Self, TypeVar

import grpc

from nashplane.errors import InputError, PlayerError, RefusedError
from nashplane.protocol import Answer, Pending, Request, codec
from nashplane.protocol.game import Describe
from nashplane.transport.grpc import contract
from nashplane.transport.grpc.addresses import Address, checked_name, parse_address
from nashplane.transport.grpc.certificates import Kit
from nashplane.transport.grpc.channels import diagnose, open_channel
from nashplane.transport.grpc.kits import Location, load_kit
from nashplane.transport.serial import SerialExecutor
from nashplane.v1 import player_pb2

GREETING_SECONDS = 10.0
FIRST_PAUSE, LONGEST_PAUSE = 0.05, 1.0

log = logging.getLogger("nashplane.coordinator")
Outcome = TypeVar("Outcome")


def connect(
    address: str,
    kit: Location | Kit,
    name: str | None = None,
    *,
    deadline: float = 600.0,
    wait: float = 30.0,
    keepalive: float = 10.0,
) -> "Connection":
    """A player that runs elsewhere, to pass to `solve`. It is contacted when it is first asked.

    Parameters
    ----------
    address : str
        HOST:PORT or NAME@HOST:PORT.
    kit : path
        The coordinator's folder from `nashplane provision`.
    name : str, optional
        With a name, here or in the address, no other player of the study is accepted.
    deadline : float, default 600
        The seconds that one answer may take.
    wait : float, default 30
        The seconds for which a player that is late or lost is tried.
    keepalive : float, default 10
        A player counts as lost once the link has been silent for three times this many seconds.

    Returns
    -------
    Connection
        Close it, or use it in a `with` block.

    Examples
    --------
    >>> from nashplane import Hull, connect, solve
    >>> with connect("first@127.0.0.1:7700", "study/coordinator") as first:  # doctest: +SKIP
    ...     result = solve(first, Hull([[0, 0], [0, 2]]))
    """
    parsed = parse_address(address)
    if name is not None:
        if parsed.name not in (None, checked_name(name)):
            raise InputError(f"the address {address} names another player than {name}")
        parsed = replace(parsed, name=checked_name(name))
    if not (deadline > 0 and wait >= 0):
        raise InputError(f"deadline must be above 0 and wait at least 0, not {deadline} and {wait}")
    if not contract.MIN_KEEPALIVE_SECONDS <= keepalive <= 3600:
        raise InputError(f"keepalive must be from 1 to 3600 seconds, not {keepalive}")
    own = kit if isinstance(kit, Kit) else load_kit(kit)
    return Connection(parsed, own, deadline, wait, keepalive)


class Connection:
    """A `Player` over mutual TLS. It serves one run at a time, and any number in turn."""

    def __init__(
        self, address: Address, kit: Kit, deadline: float, wait: float, keepalive: float
    ) -> None:
        self.name = f"{address.name}@{address}" if address.name else str(address)
        self._address, self._kit = address, kit
        self._deadline, self._wait, self._keepalive = deadline, wait, keepalive
        self._channel: grpc.Channel | None = None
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
        if self._channel is not None:
            self._channel.close()
        self._channel = self._ask = None

    def _greet(self) -> None:
        if self._ask is not None:
            return
        self.close()
        self._channel = open_channel(self._address, self._kit, self._keepalive)
        greeting = player_pb2.Greeting(
            oldest_version=contract.OLDEST_VERSION, newest_version=contract.NEWEST_VERSION
        )
        greet: Any = self._channel.unary_unary(f"/{contract.SERVICE}/Greet")
        reply = greet(greeting.SerializeToString(), timeout=min(self._deadline, GREETING_SECONDS))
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
            executor = SerialExecutor(self.name)
            ask: Any = partial(
                self._channel.unary_unary(f"/{contract.SERVICE}/Ask"),
                timeout=None if math.isinf(self._deadline) else self._deadline,
                metadata=((contract.SESSION_KEY, self._welcome.session),),
            )
            self._ask = lambda data: executor.submit(partial(ask, data))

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
        give_up, pause, attempts = math.inf, FIRST_PAUSE, 0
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
            time.sleep(pause)
            pause = min(2 * pause, LONGEST_PAUSE)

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
        diagnosis = diagnose(self._address, self._kit)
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
