"""The program of a player that `spawn` starts. Its standard streams are pipes to its parent."""

import json
import logging
import os
import pickle
import sys
import threading
import time
from typing import Any

import numpy as np
from cryptography import x509
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from nashplane.errors import InputError, RefusedError
from nashplane.transport.grpc.certificates import Kit
from nashplane.transport.grpc.limits import MAX_MESSAGE_BYTES, Limits
from nashplane.transport.grpc.server import serving
from nashplane.transport.grpc.service import log

# The only caller is the parent, whose input these are.
OWN_LIMITS = Limits(request_bytes=MAX_MESSAGE_BYTES, dimension=MAX_MESSAGE_BYTES)
WATCH_SECONDS = 0.2


def main(parent: int) -> None:
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    reports = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Whatever a user's own set prints must stay out of the pipe.
    log.setLevel(logging.ERROR)  # The parent raises refusals itself.

    def report(kind: str, text: str, *notes: str) -> None:
        print(json.dumps([kind, text, *notes]), file=reports, flush=True)

    try:
        kit, build = _receive()
        holder = build()
        del build
        with serving(holder, kit, limits=OWN_LIMITS) as address:
            report("listening", address)
            sys.stdin.buffer.read()
            os._exit(0)
    except (BrokenPipeError, _OrphanedError):
        os._exit(0)
    except OSError as error:
        report("invalid", f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except InputError as error:
        kind = "refused" if isinstance(error, RefusedError) else "invalid"
        report(kind, str(error), *getattr(error, "__notes__", ()))
    except Exception as error:
        log.exception("a player failed at start-up")
        report("failed", f"{type(error).__name__}: {error}")


class _OrphanedError(Exception):
    """The parent ended before it had sent the whole recipe."""


def _end_with(parent: int) -> None:
    """The pipe is no sure sign: it is not read during a build, and a fork may keep it open."""
    while os.getppid() == parent:
        time.sleep(WATCH_SECONDS)
    os._exit(0)


def _receive() -> tuple[Kit, Any]:
    """The kit and the recipe. Only the parent can write to this pipe, so unpickling is safe."""
    orders: Any = sys.stdin.buffer
    line = orders.readline()
    if not line.endswith(b"\n"):
        raise _OrphanedError
    header = json.loads(line)
    parts = [np.empty(size, np.uint8).data for size in header["sizes"]]
    if any(orders.readinto(part) < len(part) for part in parts):
        raise _OrphanedError
    authority, key, certificate = (pem.encode() for pem in header["kit"])
    own_key: Any = load_pem_private_key(key, None)
    kit = Kit(own_key, *map(x509.load_pem_x509_certificate, (certificate, authority)))
    return kit, pickle.loads(parts[0], buffers=parts[1:])
