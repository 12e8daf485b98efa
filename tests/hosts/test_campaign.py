"""The short form of the fault campaign."""

import json
import subprocess
import sys

import pytest
from support.needs import require

from .containers import ROOT
from .network import Network

pytestmark = pytest.mark.root

# These seeds have every kind of fault between them, on links too slow for a game to outrun one.
SEEDS = ["6", "16", "22", "51"]


def test_each_run_recovers_or_names_the_player():
    require("ip", "nft", "vde_switch", "wirefilter")
    command = [sys.executable, "-m", "tests.hosts.campaign", *SEEDS]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    runs = [json.loads(line) for line in done.stdout.splitlines()]
    assert len(runs) == len(SEEDS)
    survived = {fault for run in runs if run["outcome"] == "recovered" for fault in run["faults"]}
    assert "kill coordinator" in survived
    assert {"kill first", "partition second", "kill west", "partition east"} <= survived
    undisturbed = [run for run in runs if not any("kill" in fault for fault in run["faults"])]
    assert {run["same_bits"] for run in undisturbed} == {True}
    assert "named the lost player" in {run["outcome"] for run in runs}


def test_the_firewall_lets_connections_out_and_none_in(tmp_path):
    require("ip", "nft")
    listen = "import socket; s = socket.create_server(('', 7700)); print('up'); s.accept()"
    dial = "import socket, sys; socket.create_connection((sys.argv[1], 7700), 1)"
    with Network() as network:
        inside, outside = network.host("inside", "wan"), network.host("outside", "wan")
        inside.close_ports()
        inside.lose(0)
        for host in (inside, outside):
            options = {"log": tmp_path / host.namespace, "ready": "up"}
            host.serve(sys.executable, "-uc", listen, **options)
        inside.run(sys.executable, "-c", dial, outside.address)
        assert (
            "timed out"
            in outside.run(sys.executable, "-c", dial, inside.address, check=False).stderr
        )
