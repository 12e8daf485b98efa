"""A coordinator that listens, for players that dial out."""

import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, InvalidStateError, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from queue import SimpleQueue
from typing import Any

import grpc
from grpc import StatusCode

from nashplane.errors import InputError
from nashplane.transport.grpc import contract
from nashplane.transport.grpc.addresses import Address, checked_name, parse_coordinator
from nashplane.transport.grpc.certificates import COORDINATOR, Kit
from nashplane.transport.grpc.channels import (
    Diagnosis,
    caller_of,
    keepalive_options,
    open_server,
    session_of,
)
from nashplane.transport.grpc.connection import Connection, Timing, log
from nashplane.transport.grpc.kits import Location, load_kit
from nashplane.transport.grpc.limits import MAX_MESSAGE_BYTES
from nashplane.v1.join_pb2 import Call, Outcome

# Threads that no site can hold, so that a caller who is not expected is still told so.
SPARE_THREADS = 4
# A player that is already running dials within this time, so it is not yet late.
OPENING_SECONDS = 2 * contract.LONGEST_PAUSE
TWINS = "two players have joined with this site's kit: stop one, or give it another port to join"
_CODES = {code.value[0]: code for code in StatusCode}


@contextmanager
def listen(
    address: str,
    kit: Location | Kit,
    sites: Sequence[str],
    *,
    deadline: float = 600.0,
    wait: float = 30.0,
    keepalive: float = 10.0,
) -> Iterator[list[Connection]]:
    """Players that dial out with `nashplane player --join`, to pass to `solve`.

    Use it in a `with` block, for which the port stays open. A player is waited for when it is
    first asked.

    Parameters
    ----------
    address : str
        The HOST:PORT to listen on, such as 0.0.0.0:7700.
    kit : path
        The coordinator's folder from `nashplane provision`.
    sites : list of str
        The names in the players' certificates. No other player is taken.
    deadline, wait, keepalive : float
        As in `connect`.

    Yields
    ------
    list of Connection
        One for each name, in that order.

    Examples
    --------
    >>> from nashplane import listen, solve
    >>> with listen("0.0.0.0:7700", "study/coordinator", ["a", "b"]) as (a, b):  # doctest: +SKIP
    ...     result = solve(a, b)
    """
    timing, names = Timing(deadline, wait, keepalive), _checked_sites(sites)
    own = kit if isinstance(kit, Kit) else load_kit(kit)
    _check_can_listen(own)
    options = {**keepalive_options(keepalive), "grpc.max_receive_message_length": MAX_MESSAGE_BYTES}
    # A site holds one thread for its stream, and at most one more for a stream that may replace it.
    threads = ThreadPoolExecutor(2 * len(names) + SPARE_THREADS, "nashplane-listener")
    server, bound = open_server(parse_coordinator(address), own, threads, options)
    listener = _Listener(names)
    server.add_generic_rpc_handlers([listener.handlers()])
    with ExitStack() as stack:
        stack.callback(threads.shutdown, cancel_futures=True)
        server.start()
        stack.callback(lambda: server.stop(None).wait())
        yield [
            stack.enter_context(Connection(replace(bound, name=name), listener, timing))
            for name in names
        ]


def _checked_sites(sites: Sequence[str]) -> list[str]:
    if isinstance(sites, str) or not sites:
        raise InputError("a coordinator that listens needs a list of the sites that may join")
    names = [checked_name(str(name)) for name in sites]
    if COORDINATOR in names:
        raise InputError(f"{COORDINATOR} is not the name of a site")
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"the site {twice[0]} is named twice, so its rows would count twice")
    return names


def _check_can_listen(kit: Kit) -> None:
    if kit.name != COORDINATOR:
        raise InputError(f"only the coordinator's kit can listen, and this one is {kit.name}'s")
    if not kit.can_serve:
        raise InputError(
            "the coordinator's certificate can dial but not listen, and needs renewing. "
            "Where the study's authority is kept, run `nashplane provision STUDY --renew "
            "coordinator`, and copy STUDY/coordinator/certificate.pem into this kit. The players' "
            "kits stay as they are"
        )


class _CallError(grpc.RpcError):
    """How the call would have failed, had the coordinator dialled."""

    def __init__(self, code: StatusCode, details: str = "") -> None:
        self._code, self._details = code, details

    def code(self) -> StatusCode:
        return self._code

    def details(self) -> str:
        return self._details


class _Stream:
    """The `Link` that one player has opened."""

    def __init__(self, context: Any) -> None:
        self._context, self.session, self.has_twin = context, session_of(context), False
        self._calls: SimpleQueue[tuple[Call, Future[Outcome]] | None] = SimpleQueue()
        self.ended: Future[Any] = Future()
        if not context.add_callback(self._end):
            self._end()

    def call(self, method: str, message: bytes, session: str, timeout: float | None) -> bytes:
        if self.has_twin:
            raise _CallError(StatusCode.ALREADY_EXISTS, TWINS)
        reply = self._send(Call(method=method, message=message, session=session))
        wait([reply, self.ended], timeout, FIRST_COMPLETED)
        if not reply.done():
            is_lost = self.ended.done()
            raise _CallError(StatusCode.UNAVAILABLE if is_lost else StatusCode.DEADLINE_EXCEEDED)
        outcome = reply.result()
        if outcome.code:
            raise _CallError(_CODES.get(outcome.code, StatusCode.UNKNOWN), outcome.details)
        return outcome.message

    def outlasts(self, other: "_Stream") -> bool:
        """Whether this player still answers, now that `other` has joined."""
        reply = self._send(Call())
        wait([reply, self.ended, other.ended], None, FIRST_COMPLETED)
        return reply.done() and not reply.result().code

    def relay(self, outcomes: Iterator[Outcome]) -> Iterator[Call]:
        """The calls to send. The first is empty, and tells the player that it has been taken."""
        with suppress(grpc.RpcError, StopIteration):
            yield Call()
            next(outcomes)
            for call, reply in iter(self._calls.get, None):
                yield call
                reply.set_result(next(outcomes))

    def close(self) -> None:
        self._end()
        self._context.cancel()

    def _send(self, call: Call) -> Future[Outcome]:
        reply: Future[Outcome] = Future()
        self._calls.put((call, reply))
        return reply

    def _end(self) -> None:
        with suppress(InvalidStateError):
            self.ended.set_result(None)
        self._calls.put(None)


class _Listener:
    """The `Route` to the players that join: each site's stream, by the name in its certificate."""

    def __init__(self, names: Sequence[str]) -> None:
        self._admitting = {name: threading.Lock() for name in names}
        self._streams: dict[str | None, _Stream] = {}
        self._refused: set[str] = set()
        self._joined, self._opening_ends = threading.Condition(), time.monotonic() + OPENING_SECONDS

    def handlers(self) -> "grpc.GenericRpcHandler":
        _, service, method = contract.JOIN.split("/")
        join: Any = grpc.stream_stream_rpc_method_handler(
            self._join, Outcome.FromString, Call.SerializeToString
        )
        return grpc.method_handlers_generic_handler(service, {method: join})

    def open(self, address: Address) -> _Stream:
        with self._joined:
            patience = self._opening_ends - time.monotonic()
            stream = self._joined.wait_for(lambda: self._current(address.name), patience)
        if stream is None:
            raise _CallError(StatusCode.UNAVAILABLE)
        return stream

    def diagnose(self, address: Address) -> Diagnosis:
        others = [n for n in self._admitting if n != address.name and not self._current(n)]
        also = f" (also missing: {contract.printable(', '.join(others))})" if others else ""
        return Diagnosis(f"it has not joined{also}; if it is running, its own log says why")

    def _current(self, name: str | None) -> _Stream | None:
        stream = self._streams.get(name)
        return None if stream is None or stream.ended.done() else stream

    def _join(self, outcomes: Iterator[Outcome], context: Any) -> Iterator[Call]:
        name = caller_of(context)
        if name not in self._admitting:
            if name not in self._refused:
                self._refused.add(name)
                log.warning("refused %s, which is not among the sites", contract.printable(name))
            context.abort(StatusCode.PERMISSION_DENIED, f"it has not named {name} among its sites")
        if not self._admitting[name].acquire(blocking=False):
            context.abort(StatusCode.ALREADY_EXISTS, TWINS)
        try:
            stream = self._admit(name, context)
        finally:
            self._admitting[name].release()
        return stream.relay(outcomes)

    def _admit(self, name: str, context: Any) -> _Stream:
        """A player takes the place of one that is gone. Between two that run, nobody chooses."""
        new, old = _Stream(context), self._current(name)
        if old is not None and old.session != new.session and old.outlasts(new):
            old.has_twin = True
            context.abort(StatusCode.ALREADY_EXISTS, TWINS)
        if not new.ended.done():
            with self._joined:
                self._streams[name] = new
                self._joined.notify_all()
            if old is not None:
                old.close()
        return new
