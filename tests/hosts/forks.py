"""Commands in forks of one process, which has done their imports and loaded their compiled loops.

gRPC does not survive a fork once it runs, so that process itself must never open a channel.
"""

import gc
import multiprocessing
from contextlib import ExitStack, redirect_stdout
from io import StringIO

from nashplane.cli import player  # noqa: F401
from nashplane.cli.main import main as nashplane
from nashplane.cli.player_settings import read_settings
from nashplane.hosting.player_holder import open_holder
from nashplane.transport.grpc import client, listener  # noqa: F401

FORKS = multiprocessing.get_context("fork")


def warm_up(files, nu):
    """Do here what a player and a coordinator do with these tables, whose label is `sick`."""
    files = list(map(str, files))
    with ExitStack() as stack, redirect_stdout(StringIO()):
        open_holder(
            read_settings(None, {"files": files[:1], "exact": True, "label": "sick"}), stack
        )
        assert nashplane(["solve", *files, "--label", "sick", "--nu", str(nu), "--json"]) == 0
    # A collection in a fork would copy every page that it has inherited.
    gc.freeze()
