"""A player's side of the calls Greet and Ask, whichever end dialled."""

import logging
import secrets
import threading
import time
from collections.abc import Callable

import grpc

from nashplane.errors import InputError, RefusedError
from nashplane.protocol import Holder, codec
from nashplane.protocol.game import Describe
from nashplane.transport.grpc import contract
from nashplane.transport.grpc.certificates import COORDINATOR, Kit
from nashplane.transport.grpc.limits import Limits
from nashplane.v1 import player_pb2

# Below the 10 s that Docker allows between SIGTERM and SIGKILL.
GRACE_SECONDS = 8.0
# Threads that answers cannot take, so that a busy player still refuses and reports health.
SPARE_THREADS = 4
DEFAULT_LIMITS = Limits()

log = logging.getLogger("nashplane.player")


class Service:
    """Answers within its limits. Whoever calls it has checked that the peer is the coordinator."""

    def __init__(self, holder: Holder, kit: Kit, limits: Limits, fingerprint: str) -> None:
        if kit.name == COORDINATOR:
            raise InputError("a player needs its own kit, not the coordinator's")
        self._holder, self._name, self._limits = holder, kit.name, limits
        self._fingerprint, self.session = fingerprint, secrets.token_hex(8)
        self._slots = threading.Semaphore(limits.concurrent)

    def call(self, method: str, receive: Callable[[], bytes], session: object, peer: str) -> bytes:
        """The reply to the message that `receive` gives, which is read only if there is room."""
        if not self._slots.acquire(blocking=False):
            raise contract.BusyError(f"is busy with {self._limits.concurrent} requests, its limit")
        try:
            if method == contract.GREET:
                return self._greet(receive(), peer)
            if method == contract.ASK:
                return self._ask(receive(), session)
            raise RefusedError(f"has no call named {method!r}: upgrade its Nashplane")
        finally:
            self._slots.release()

    def _greet(self, data: bytes, peer: str) -> bytes:
        greeting = codec.parse(player_pb2.Greeting, data)
        version = min(greeting.newest_version, contract.NEWEST_VERSION)
        if version < max(greeting.oldest_version, contract.OLDEST_VERSION):
            raise RefusedError(
                f"speaks versions {contract.OLDEST_VERSION} to {contract.NEWEST_VERSION} of the "
                f"protocol, and the coordinator {greeting.oldest_version} to "
                f"{greeting.newest_version}: upgrade the older Nashplane"
            )
        log.info("the coordinator connected from %s with version %d", peer, version)
        return player_pb2.Welcome(
            version=version,
            name=self._name,
            max_request_bytes=self._limits.request_bytes,
            fingerprint=self._fingerprint,
            session=self.session,
        ).SerializeToString()

    def _ask(self, data: bytes, session: object) -> bytes:
        if session != self.session:
            raise contract.NotGreetedError("has not been greeted since it started")
        started = time.perf_counter()
        request = codec.decode_request(data)
        self._limits.check(request)
        reply = codec.encode_answer(self._holder.answer(request))
        log.log(
            logging.INFO if isinstance(request.question, Describe) else logging.DEBUG,
            "answered %s %.60r: %d bytes in, %d out, %.1f ms",
            *(type(request.question).__name__, request.id, len(data), len(reply)),
            1000 * (time.perf_counter() - started),
        )
        return reply


def report(error: Exception, peer: str) -> tuple[grpc.StatusCode, str]:
    """Log why a call failed, and return what the peer may learn of it."""
    code, text = contract.status_of(error)
    if isinstance(error, InputError):
        log.warning("refused %s: %s", peer, text)
    else:
        log.error("failed while answering %s", peer, exc_info=error)
    return code, text
