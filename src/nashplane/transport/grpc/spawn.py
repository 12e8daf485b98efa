"""Players as child processes: on loopback, with throw-away certificates, and ending with us."""

import json
import math
import pickle
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import IO, cast

from nashplane.errors import InputError, PlayerError, RefusedError
from nashplane.protocol import Player
from nashplane.transport.grpc.certificates import COORDINATOR, Authority, Kit, new_key
from nashplane.transport.grpc.client import connect
from nashplane.transport.packing import pack
from nashplane.transport.recipe import Recipe

# Unlike multiprocessing, this never runs the parent's script again. The child looks for modules
# where the parent does, and starts with none from its working folder (-P).
_START = (
    "import os, sys; parent = os.getppid(); sys.path[:] = sys.argv[1:]; "
    "from nashplane.transport.grpc.child import main; main(parent)"
)
# Nobody restarts a child, so only a hiccup is worth waiting for.
WAIT_SECONDS = 0.5


@contextmanager
def host_processes(recipes: Sequence[Recipe]) -> Iterator[list[Player]]:
    """Build each recipe's holder in a process of its own, all at the same time."""
    with ExitStack() as stack:
        children = [stack.enter_context(_Child(recipe.name)) for recipe in recipes]
        authority = Authority.create(new_key())
        for seat, (child, recipe) in enumerate(zip(children, recipes, strict=True)):
            child.send(recipe, authority.new_kit(f"seat-{seat}"))
        kit, players = authority.new_kit(COORDINATOR), list[Player]()
        for seat, child in enumerate(children):
            player = connect(
                child.address(), kit, f"seat-{seat}", deadline=math.inf, wait=WAIT_SECONDS
            )
            stack.enter_context(player).identity()
            player.name = child.name
            players.append(player)
        yield players


class _Child:
    def __init__(self, name: str) -> None:
        self.name = name
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _START, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            # A file may be a descriptor that the shell gave us, such as /dev/fd/63.
            close_fds=False,
            # Ctrl-C reaches only the parent, which then ends its children.
            start_new_session=True,
        )
        self._orders = cast(IO[bytes], self._process.stdin)
        self._reports = cast(IO[bytes], self._process.stdout)

    def __enter__(self) -> "_Child":
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        with suppress(BrokenPipeError):
            self._orders.close()
        self._reports.close()
        self._process.wait()

    def send(self, recipe: Recipe, kit: Kit) -> None:
        """Arrays go from their own memory into the pipe, with no copy in between."""
        buffers: list[pickle.PickleBuffer] = []
        try:
            build = pack(recipe.build, buffers.append)  # type: ignore[arg-type]
        except (pickle.PicklingError, TypeError) as error:
            raise InputError(f"{self.name} cannot be sent to another process: {error}") from None
        parts = [memoryview(build), *(buffer.raw() for buffer in buffers)]
        header = {"kit": [pem.decode() for pem in kit.pem()], "sizes": [len(p) for p in parts]}
        with suppress(BrokenPipeError):  # The child has ended, and `address` will say why.
            self._orders.write(json.dumps(header).encode() + b"\n")
            self._orders.writelines(parts)
            self._orders.flush()

    def address(self) -> str:
        """Wait until the child listens."""
        line = self._reports.readline()
        if not line:
            raise PlayerError(self.name, f"ended at start-up with status {self._process.wait()}")
        kind, text, *notes = json.loads(line)
        if kind == "failed":
            raise PlayerError(self.name, f"failed at start-up: {text}")
        if kind != "listening":
            error = (RefusedError if kind == "refused" else InputError)(text)
            for note in notes:
                error.add_note(note)
            raise error
        return text
