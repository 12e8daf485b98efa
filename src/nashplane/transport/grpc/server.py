"""A holder as a gRPC service that answers the coordinator of its study, and nobody else."""

import logging
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from nashplane.errors import InputError, RefusedError
from nashplane.protocol import Holder, codec
from nashplane.protocol.game import Describe
from nashplane.threads import single_threaded_blas
from nashplane.transport.grpc import contract
from nashplane.transport.grpc.addresses import parse_address
from nashplane.transport.grpc.certificates import COORDINATOR, Kit
from nashplane.transport.grpc.limits import Limits
from nashplane.v1 import player_pb2

# Below the 10 s that Docker allows between SIGTERM and SIGKILL.
GRACE_SECONDS = 8.0
# Threads that answers cannot take, so that a busy player still refuses and reports health.
SPARE_THREADS = 4
DEFAULT_LIMITS = Limits()

log = logging.getLogger("nashplane.player")


class _Service:
    def __init__(self, holder: Holder, name: str, limits: Limits, fingerprint: str) -> None:
        self._holder, self._name, self._limits = holder, name, limits
        self._fingerprint, self._session = fingerprint, secrets.token_hex(8)
        self._slots = threading.Semaphore(limits.concurrent)

    def handlers(self) -> "grpc.GenericRpcHandler":
        # On the wire these are unary calls. Taking the request as a stream of one lets the
        # caller and the load be checked before gRPC receives it.
        return grpc.method_handlers_generic_handler(
            contract.SERVICE,
            {
                "Greet": grpc.stream_unary_rpc_method_handler(self._guarded(self._greet)),
                "Ask": grpc.stream_unary_rpc_method_handler(self._guarded(self._ask)),
            },
        )

    def _guarded(self, method: Callable[[bytes, Any], bytes]) -> Callable[[Any, Any], bytes]:
        def handle(requests: Iterator[bytes], context: Any) -> bytes:
            try:
                _check_caller(context)
                with self._slot():
                    return method(next(requests, b""), context)
            except grpc.RpcError:
                log.warning("a request was cut off, or was over the limit on size")
                code, text = grpc.StatusCode.CANCELLED, "did not receive the whole request"
            except Exception as error:
                code, text = contract.status_of(error)
                if isinstance(error, InputError):
                    log.warning("refused %s: %s", context.peer(), text)
                else:
                    log.exception("failed while answering %s", context.peer())
            return context.abort(code, text)

        return handle

    @contextmanager
    def _slot(self) -> Iterator[None]:
        if not self._slots.acquire(blocking=False):
            raise contract.BusyError(f"is busy with {self._limits.concurrent} requests, its limit")
        try:
            yield
        finally:
            self._slots.release()

    def _greet(self, data: bytes, context: Any) -> bytes:
        greeting = codec.parse(player_pb2.Greeting, data)
        version = min(greeting.newest_version, contract.NEWEST_VERSION)
        if version < max(greeting.oldest_version, contract.OLDEST_VERSION):
            raise RefusedError(
                f"speaks versions {contract.OLDEST_VERSION} to {contract.NEWEST_VERSION} of the "
                f"protocol, and the coordinator {greeting.oldest_version} to "
                f"{greeting.newest_version}: upgrade the older Nashplane"
            )
        log.info("the coordinator connected from %s with version %d", context.peer(), version)
        return player_pb2.Welcome(
            version=version,
            name=self._name,
            max_request_bytes=self._limits.request_bytes,
            fingerprint=self._fingerprint,
            session=self._session,
        ).SerializeToString()

    def _ask(self, data: bytes, context: Any) -> bytes:
        if (contract.SESSION_KEY, self._session) not in context.invocation_metadata():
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


def _check_caller(context: Any) -> None:
    """TLS admits every certificate of the study, the other holders' among them."""
    caller = b",".join(context.auth_context().get("x509_common_name", ())).decode(errors="replace")
    if caller != COORDINATOR:
        raise RefusedError(f"answers only the coordinator, and the caller's kit is {caller}'s")


@contextmanager
def serving(
    holder: Holder,
    kit: Kit,
    listen: str = "127.0.0.1:0",
    limits: Limits = DEFAULT_LIMITS,
    fingerprint: str = "",
) -> Iterator[str]:
    """Serve `holder` and yield its address. On leaving, calls in hand get time to finish.

    With the holder's `fingerprint`, a coordinator notices a restart on other rows.
    """
    if kit.name == COORDINATOR:
        raise InputError("a player needs its own kit, not the coordinator's")
    address, (authority, key, certificate) = parse_address(listen), kit.pem()
    credentials = grpc.ssl_server_credentials([(key, certificate)], authority, True)
    options = {
        **contract.LINK_OPTIONS,
        "grpc.max_concurrent_streams": limits.concurrent + SPARE_THREADS,
        "grpc.so_reuseport": 0,
        "grpc.max_receive_message_length": limits.request_bytes,
        "grpc.http2.min_ping_interval_without_data_ms": int(500 * contract.MIN_KEEPALIVE_SECONDS),
        # Frees what is held for a coordinator that vanished.
        "grpc.keepalive_time_ms": 20_000,
    }
    threads = ThreadPoolExecutor(limits.concurrent + SPARE_THREADS, "nashplane-player")
    handlers = [_Service(holder, kit.name, limits, fingerprint).handlers()]
    server = grpc.server(threads, handlers, options=list(options.items()))
    status = health.HealthServicer()
    status.set(contract.SERVICE, health_pb2.HealthCheckResponse.SERVING)
    health_pb2_grpc.add_HealthServicer_to_server(status, server)
    try:
        address = replace(address, port=server.add_secure_port(str(address), credentials))
    except RuntimeError:
        raise InputError(
            f"cannot listen on {address}: the port is taken, or the address is not this machine's"
        ) from None
    with single_threaded_blas():
        server.start()
        try:
            yield str(address)
        finally:
            status.enter_graceful_shutdown()
            server.stop(GRACE_SECONDS).wait()
            threads.shutdown(wait=False, cancel_futures=True)
