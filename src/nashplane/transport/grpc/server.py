"""A holder as a gRPC service that answers the coordinator of its study, and nobody else."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from nashplane.errors import RefusedError
from nashplane.protocol import Holder
from nashplane.threads import single_threaded_blas
from nashplane.transport.grpc import contract
from nashplane.transport.grpc.addresses import parse_address
from nashplane.transport.grpc.certificates import COORDINATOR, Kit
from nashplane.transport.grpc.channels import caller_of, open_server, session_of
from nashplane.transport.grpc.limits import Limits
from nashplane.transport.grpc.service import (
    DEFAULT_LIMITS,
    GRACE_SECONDS,
    SPARE_THREADS,
    Service,
    log,
    report,
)


def _handle(service: Service, method: str, requests: Iterator[bytes], context: Any) -> bytes:
    peer = context.peer()
    try:
        # TLS admits every certificate of the study, the other holders' among them.
        if (caller := caller_of(context)) != COORDINATOR:
            raise RefusedError(f"answers only the coordinator, and the caller's kit is {caller}'s")
        return service.call(method, lambda: next(requests, b""), session_of(context), peer)
    except grpc.RpcError:
        log.warning("a request was cut off, or was over the limit on size")
        code, text = grpc.StatusCode.CANCELLED, "did not receive the whole request"
    except Exception as error:
        code, text = report(error, peer)
    return context.abort(code, text)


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
    service = Service(holder, kit, limits, fingerprint)
    options = {
        "grpc.max_concurrent_streams": limits.concurrent + SPARE_THREADS,
        "grpc.max_receive_message_length": limits.request_bytes,
        # Frees what is held for a coordinator that vanished.
        "grpc.keepalive_time_ms": 20_000,
    }
    threads = ThreadPoolExecutor(limits.concurrent + SPARE_THREADS, "nashplane-player")
    server, address = open_server(parse_address(listen), kit, threads, options)
    # On the wire these are unary calls. Taking the request as a stream of one lets the caller
    # and the load be checked before gRPC receives it.
    methods: dict[str, Any] = {
        method: grpc.stream_unary_rpc_method_handler(partial(_handle, service, method))
        for method in (contract.GREET, contract.ASK)
    }
    server.add_generic_rpc_handlers(
        [grpc.method_handlers_generic_handler(contract.SERVICE, methods)]
    )
    status = health.HealthServicer()
    status.set(contract.SERVICE, health_pb2.HealthCheckResponse.SERVING)
    health_pb2_grpc.add_HealthServicer_to_server(status, server)
    with single_threaded_blas():
        server.start()
        try:
            yield str(address)
        finally:
            status.enter_graceful_shutdown()
            server.stop(GRACE_SECONDS).wait()
            threads.shutdown(wait=False, cancel_futures=True)
