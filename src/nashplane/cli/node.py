"""Run one node of a Ray cluster for a holder's shards, until it is stopped.

Without --join it is the head. Every other node needs a copy of the head's ~/.ray/auth_token.
Whoever has that token can run any code on the cluster, and its traffic is not encrypted.
"""

import argparse
import signal
import sys
import threading

from nashplane.errors import PlayerError
from nashplane.transport.ray.runtime import cluster_node


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--bind",
        required=True,
        metavar="IP",
        help="this machine's address on the cluster's network",
    )
    role = parser.add_mutually_exclusive_group()
    role.add_argument("--port", type=int, default=6379, help="the head's port (default: 6379)")
    role.add_argument("--join", metavar="HOST:PORT", help="join the head at this address")
    parser.add_argument("--name", help="a file written PATH@NAME is opened on this node")


def run(args: argparse.Namespace) -> int:
    stop = threading.Event()
    with cluster_node(args.bind, args.port, args.join, args.name) as running:
        signal.signal(signal.SIGTERM, lambda *_: stop.set())
        print(f"node ready in the cluster at {running.address}", file=sys.stderr, flush=True)
        while not stop.wait(1):
            if not running.remaining_processes_alive():
                raise PlayerError("this node", "has stopped, as it does when the head is lost")
    return 0
