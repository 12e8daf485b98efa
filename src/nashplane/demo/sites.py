"""The demo's two player processes. Starting one takes seconds, so each serves three holders.

A real site serves one table under one policy, with `nashplane player`.
"""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from nashplane.api import solve
from nashplane.arrays import Floats
from nashplane.demo.sample import CLASSES, draw
from nashplane.hosting.seating import seated
from nashplane.players.exact import ExactHolder
from nashplane.players.private.opening import open_private_holder
from nashplane.players.transcript import Recorder
from nashplane.protocol import Answer, Holder, Player, Request
from nashplane.protocol.game import Extreme
from nashplane.sets.ellipsoid import Ellipsoid
from nashplane.sets.hull import Hull
from nashplane.sources.table import read_table
from nashplane.transport.grpc.certificates import COORDINATOR
from nashplane.transport.grpc.client import connect
from nashplane.transport.grpc.kits import load_kit, provision
from nashplane.transport.grpc.server import serving
from nashplane.transport.recipe import Recipe

EPSILON = 1.0
POLICIES = ("exact", "private")

# A site's further servers last as long as its process.
_servers = ExitStack()


def transcript_path(folder: Path, name: str, policy: str) -> Path:
    """Where a site records its replies under one policy."""
    return folder / f"{name}-{policy}.transcript"


@contextmanager
def start_sites(folder: Path) -> Iterator[dict[str, list[Player]]]:
    """Both sites' players: for "tumours", and for the sample in `folder` under each policy."""
    provision(folder / "kits", CLASSES)
    recipes = [Recipe(partial(_open_site, folder, name), name) for name in CLASSES]
    with ExitStack() as stack:
        players = {"tumours": stack.enter_context(seated(recipes, "grpc"))}
        for name in CLASSES:
            for policy, address in json.loads((folder / f"{name}.json").read_text()).items():
                player = stack.enter_context(connect(address, folder / "kits" / COORDINATOR, name))
                player.identity()
                player.name = name
                players.setdefault(policy, []).append(player)
        yield players


def deliver_tumours(folder: Path, tumours: Sequence[Floats]) -> None:
    """Give each site its class, which it reads when it is first asked about it."""
    for name, rows in zip(CLASSES, tumours, strict=True):
        np.save(folder / f"{name}.npy", rows)


@dataclass
class _Tumours:
    path: Path

    @cached_property
    def _holder(self) -> Holder:
        return ExactHolder(Hull(np.load(self.path)))

    def answer(self, request: Request) -> Answer:
        return self._holder.answer(request)


def _open_site(folder: Path, name: str) -> Holder:
    """Runs in the site's process: serve the sample, and return the holder of the tumours."""
    # The sample is the same each time, and a lasting record would find its budget spent.
    os.environ["NASHPLANE_HOME"] = str(folder / "home")
    table, kit = folder / f"{name}.csv", load_kit(folder / "kits" / name)
    holders: list[Holder] = [
        ExactHolder(read_table(table)),
        open_private_holder(table, folder / "bounds.csv", EPSILON),
    ]
    addresses = {
        policy: _servers.enter_context(
            serving(Recorder(holder, transcript_path(folder, name, policy)), kit)
        )
        for policy, holder in zip(POLICIES, holders, strict=True)
    }
    (folder / f"{name}.json").write_text(json.dumps(addresses))
    _compile_half(name)
    return _Tumours(folder / f"{name}.npy")


def _compile_half(name: str) -> None:
    """On a first run each site compiles half of the loops, and finds the rest cached on disk."""
    if name == CLASSES[0]:
        rows = draw(name)
        ExactHolder(Hull(rows)).answer(Request(Extreme(rows[:8], 500.0, curvature=True)))
    else:
        solve(Ellipsoid([[1, 0], [0, 9]]), Ellipsoid([[4, 0], [0, 1]], [6, 6]))
