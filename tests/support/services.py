"""Real players for the tests: served on threads of this process, or by the command."""

import os
import re
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np
import pytest

from nashplane import Hull
from nashplane.players.exact import ExactHolder
from nashplane.protocol.vetting import VettedPlayer
from nashplane.transport.local import LocalPlayer

PATIENCE = 120
REMOTE_BACKENDS = [
    pytest.param("grpc", marks=pytest.mark.slow),
    pytest.param("ray", marks=pytest.mark.ray),
]
BACKENDS = ["local", *REMOTE_BACKENDS]


def classes(seed=0, rows=60, columns=5):
    generator = np.random.default_rng(seed)
    return generator.normal(size=(2, rows, columns)) + np.array([0.8, 0])[:, None, None]


class Scripted:
    """An honest holder whose answers pass through `twist(turn, request, answer)`."""

    def __init__(self, own, twist=None):
        self.holder = ExactHolder(Hull(own) if isinstance(own, np.ndarray) else own)
        self.twist, self.requests = twist, []

    def answer(self, request):
        self.requests.append(request)
        turn, answer = len(self.requests), self.holder.answer(request)
        return (self.twist and self.twist(turn, request, answer)) or answer


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"127.0.0.1:{server.getsockname()[1]}"


def eventually(condition):
    give_up = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < give_up, "the condition never came true"
        time.sleep(0.02)
    return found


def command(*arguments):
    return [sys.executable, "-m", "nashplane", *map(str, arguments)]


class Served:
    """`nashplane player` in a process of its own."""

    def __init__(self, process, log):
        self.process, self._log = process, log

    @property
    def log(self):
        return self._log.read_text()

    @property
    def address(self):
        def listening():
            assert self.process.poll() is None, self.log
            return re.search(r"listening on (\S+)", self.log)

        return eventually(listening)[1]


@contextmanager
def served(folder, *arguments):
    log = folder / f"{os.urandom(4).hex()}.log"
    with log.open("w") as errors:
        process = subprocess.Popen(command("player", *arguments), stderr=errors, cwd=folder)
    try:
        yield Served(process, log)
    finally:
        process.kill()
        process.wait()


def local(own, twist=None, name="B"):
    holder = own if hasattr(own, "answer") else Scripted(own, twist)
    return LocalPlayer(holder, name, threaded=False)


def vetted(own, twist=None, name="B"):
    return VettedPlayer(local(own, twist, name))
