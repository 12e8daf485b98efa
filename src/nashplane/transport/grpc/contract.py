"""What both ends agree on beyond the schema: versions, and the status code of each error."""

from collections.abc import Iterator

from grpc import StatusCode

from nashplane.errors import InputError, RefusedError
from nashplane.v1 import player_pb2

SERVICE: str = player_pb2.DESCRIPTOR.services_by_name["Player"].full_name
GREET, ASK = "Greet", "Ask"
JOIN = "/nashplane.v1.Coordinator/Join"
# The newest grows whenever a peer that ignored a change would give or read a wrong answer.
OLDEST_VERSION = NEWEST_VERSION = 1
SESSION_KEY = "nashplane-session"
MIN_KEEPALIVE_SECONDS, KEEPALIVE_SECONDS, MAX_KEEPALIVE_SECONDS = 1.0, 10.0, 3600.0
FIRST_PAUSE, LONGEST_PAUSE = 0.05, 1.0
# gRPC drops a status whose text passes 8 KiB once escaped.
MAX_ERROR_CHARACTERS = 600

#: With a fixed window and large frames, an answer needs no pings or window updates of its own.
LINK_OPTIONS = {
    "grpc.http2.bdp_probe": 0,
    "grpc.http2.lookahead_bytes": 1 << 22,
    "grpc.http2.max_frame_size": 1 << 20,
    "grpc.enable_channelz": 0,
}

REFUSALS: dict[StatusCode, type[InputError]] = {
    StatusCode.PERMISSION_DENIED: RefusedError,
    StatusCode.INVALID_ARGUMENT: InputError,
}
#: Faults that may pass, so that the request is worth sending again.
TRANSIENT = (
    StatusCode.UNAVAILABLE,
    StatusCode.DEADLINE_EXCEEDED,
    StatusCode.RESOURCE_EXHAUSTED,
    StatusCode.CANCELLED,
    StatusCode.FAILED_PRECONDITION,
)


class NotGreetedError(RefusedError):
    """The caller has not greeted this service, or only one that ran here before."""


class BusyError(RefusedError):
    """The player has as many requests in hand as it allows."""


_TRANSIENT_ERRORS = {
    StatusCode.FAILED_PRECONDITION: NotGreetedError,
    StatusCode.RESOURCE_EXHAUSTED: BusyError,
}


def status_of(error: Exception) -> tuple[StatusCode, str]:
    """All that leaves a player about an error. The text of an unplanned one may hold rows."""
    for code, kind in (_TRANSIENT_ERRORS | REFUSALS).items():
        if isinstance(error, kind):
            return code, printable(str(error))
    return StatusCode.INTERNAL, "failed while answering; its own log has the cause"


def check_keepalive(seconds: float) -> None:
    if not MIN_KEEPALIVE_SECONDS <= seconds <= MAX_KEEPALIVE_SECONDS:
        raise InputError(f"keepalive must be from 1 to 3600 seconds, not {seconds}")


def pauses() -> Iterator[float]:
    """The seconds between one attempt to reach a peer and the next."""
    pause = FIRST_PAUSE
    while True:
        yield pause
        pause = min(2 * pause, LONGEST_PAUSE)


def printable(text: str) -> str:
    """A peer's words as one short line that cannot steer a terminal or forge a log entry."""
    return "".join(each if each.isprintable() else " " for each in text[:MAX_ERROR_CHARACTERS])
