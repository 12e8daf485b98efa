"""Channels and ports with mutual TLS, and finding out why a channel does not connect."""

import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

import grpc
from cryptography import x509
from grpc_health.v1 import health_pb2, health_pb2_grpc

from nashplane.errors import InputError, PlayerError
from nashplane.transport.grpc.addresses import Address
from nashplane.transport.grpc.certificates import COORDINATOR, PEM, Kit, name_in, tls_name
from nashplane.transport.grpc.contract import (
    LINK_OPTIONS,
    MIN_KEEPALIVE_SECONDS,
    SERVICE,
    SESSION_KEY,
    printable,
)
from nashplane.transport.grpc.limits import MAX_MESSAGE_BYTES

PROBE_SECONDS = 3.0
# OpenSSL's codes for a certificate that is outside its dates.
_DATES = {9: "is not valid yet: check both clocks", 10: "has expired: have it renewed"}


def keepalive_options(seconds: float) -> dict[str, int]:
    """Ping at this interval, and drop a link that has been silent for three of them."""
    return {
        "grpc.keepalive_time_ms": int(1000 * seconds),
        "grpc.keepalive_timeout_ms": int(2000 * seconds),
        "grpc.http2.ping_timeout_ms": int(2000 * seconds),
        "grpc.http2.max_pings_without_data": 0,
    }


def open_channel(
    address: Address, kit: Kit, keepalive: float = 10.0, largest: int = MAX_MESSAGE_BYTES
) -> grpc.Channel:
    """A channel that only the party `address.name` of the kit's study can answer."""
    options = {
        **LINK_OPTIONS,
        **keepalive_options(keepalive),
        "grpc.ssl_target_name_override": tls_name(address.name),
        "grpc.max_receive_message_length": largest,
        # Contact nothing but the peer: no proxy, and no look-up of a configuration in DNS.
        "grpc.enable_http_proxy": 0,
        "grpc.service_config_disable_resolution": 1,
        # The caller retries on a new channel, which must not inherit an old one's back-off.
        "grpc.enable_retries": 0,
        "grpc.use_local_subchannel_pool": 1,
    }
    credentials = grpc.ssl_channel_credentials(*kit.pem())
    return grpc.secure_channel(f"dns:///{address}", credentials, list(options.items()))


def open_server(
    address: Address, kit: Kit, threads: ThreadPoolExecutor, own_options: dict[str, int]
) -> tuple[grpc.Server, Address]:
    """A server, not yet started, that admits the certificates of the kit's study, and its port."""
    authority, key, certificate = kit.pem()
    credentials = grpc.ssl_server_credentials([(key, certificate)], authority, True)
    options = {
        **LINK_OPTIONS,
        **own_options,
        "grpc.so_reuseport": 0,
        "grpc.http2.min_ping_interval_without_data_ms": int(500 * MIN_KEEPALIVE_SECONDS),
    }
    server = grpc.server(threads, options=list(options.items()))
    try:
        return server, replace(address, port=server.add_secure_port(str(address), credentials))
    except RuntimeError:
        raise InputError(
            f"cannot listen on {address}: the port is taken, or the address is not this machine's"
        ) from None


def caller_of(context: Any) -> str:
    """The name in the certificate that TLS has checked for a call."""
    return b",".join(context.auth_context().get("x509_common_name", ())).decode(errors="replace")


def session_of(context: Any) -> object:
    return dict(context.invocation_metadata()).get(SESSION_KEY)


@dataclass(frozen=True)
class Diagnosis:
    """Why a peer is out of reach, and whether waiting could help."""

    cause: str
    lasting: bool = False


def diagnose(address: Address, kit: Kit) -> Diagnosis:
    """Repeat the start of the TLS handshake, since gRPC reports its failures all alike."""
    if kit.certificate.not_valid_after_utc < datetime.now(UTC):
        return Diagnosis("the caller's own certificate has expired: have it renewed", lasting=True)
    context = ssl.create_default_context(cadata=kit.authority.public_bytes(PEM).decode())
    context.check_hostname = False
    context.set_alpn_protocols(["h2"])
    try:
        with (
            socket.create_connection((address.host, address.port), PROBE_SECONDS) as plain,
            context.wrap_socket(plain) as secured,
        ):
            found = name_in(x509.load_der_x509_certificate(secured.getpeercert(True) or b""))
    except ssl.SSLCertVerificationError as error:
        flaw = _DATES.get(error.verify_code, "is from another authority than this kit's study")
        return Diagnosis(f"its certificate {flaw}", lasting=True)
    except ssl.SSLEOFError:
        return Diagnosis("it closes the connection before TLS is set up")
    except ssl.SSLError:
        return Diagnosis("the port speaks plaintext, or another TLS than a study's", lasting=True)
    except OSError as error:
        return Diagnosis(f"it cannot be reached ({error.strerror or 'no response'})")
    if found == COORDINATOR != address.name:
        return Diagnosis("a coordinator listens there, not a player", lasting=True)
    if address.name not in (None, found):
        return Diagnosis(f"the player there is {printable(found)}, not {address.name}", True)
    return Diagnosis("it drops the connection; if it is running, check its clock and this kit")


def check_health(address: Address, kit: Kit) -> None:
    """Raise `PlayerError` unless the standard health check says that the player is serving."""
    with open_channel(address, kit) as channel:
        try:
            question = health_pb2.HealthCheckRequest(service=SERVICE)
            reply = health_pb2_grpc.HealthStub(channel).Check(question, timeout=PROBE_SECONDS)
        except grpc.RpcError:
            raise PlayerError(str(address), diagnose(address, kit).cause) from None
    if reply.status != health_pb2.HealthCheckResponse.SERVING:
        raise PlayerError(str(address), "it is shutting down")
