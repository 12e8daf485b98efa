"""One holder on a two-node Ray cluster, served over gRPC to a coordinator on a third host."""

import json
import os
import signal
import subprocess
import sys

import numpy as np
import psutil
import pytest
from support.needs import require

from nashplane import Hull, solve
from nashplane.transport.grpc.kits import provision

from .network import NASHPLANE, Network, addresses_in, traced, wait_until

pytestmark = [pytest.mark.ray, pytest.mark.root]


def test_a_holder_on_two_nodes_plays_as_one_and_survives_a_lost_actor(tmp_path):
    require("ip", "strace", "unshare")
    random = np.random.default_rng(0)
    first, second = random.normal(1, 1, (12_000, 4)), random.normal(0, 1, (5000, 4))
    np.save(tmp_path / "second.npy", second)
    provision(tmp_path / "kits")
    (tmp_path / "rows").mkdir()
    environment = os.environ | {"HOME": str(tmp_path), "RAY_AUTH_MODE": "token"}

    def serve(host, name, *words, ready, before=()):
        command = [*before, *traced(tmp_path / f"{name}.trace"), *NASHPLANE, *words]
        log = tmp_path / f"{name}.log"
        return host.serve(*command, log=log, ready=ready, cwd=tmp_path, env=environment)

    with Network() as network:
        head, worker = network.host("head", "lan", "wan"), network.host("worker", "lan")
        coordinator, cluster = network.host("coordinator", "wan"), f"{head.address}:6379"
        for host, name, rows, role in (
            (head, "head", first[:5000], []),
            (worker, "worker", first[5000:], ["--join", cluster]),
        ):
            # Each node sees its own file at rows/part.npy, and nothing else sees either.
            (tmp_path / name).mkdir()
            np.save(tmp_path / name / "part.npy", rows)
            disk = ["unshare", "--mount", "sh", "-c", f'mount --bind {name} rows && exec "$@"', "-"]
            words = ["node", "--bind", host.address, "--name", name, *role]
            serve(host, name, *words, ready="node ready", before=disk)
        listen = f"{head.addresses['wan']}:7700"
        words = ["player", "rows/part.npy@head", "rows/part.npy@worker", "--exact"]
        words += ["--ray-address", cluster, "--kit", "kits/first", "--listen", listen]
        serve(head, "player", *words, ready="listening on")

        def distance():
            words = ["solve", listen, "second.npy", "--kit", "kits/coordinator", "--nu", 0.5]
            done = coordinator.run(*NASHPLANE, *words, "--json", cwd=tmp_path, check=False)
            assert done.returncode == 0, done.stderr
            return json.loads(done.stdout)["upper"]

        expected = pytest.approx(solve(Hull(first), Hull(second), nu=0.5).upper, rel=1e-6)
        assert distance() == expected
        (actor,) = (pid for pid in worker.pids() if psutil.Process(pid).name() == "ray::_Host")
        os.kill(actor, signal.SIGKILL)
        assert distance() == expected
        assert "is being loaded again" in (tmp_path / "player.log").read_text()

        (node,) = (p for p in map(psutil.Process, worker.pids()) if p.cmdline()[:3] == NASHPLANE)
        node.terminate()
        wait_until(lambda: not worker.pids(), "the node's processes to end", 60)

    own = {"127.0.0.1", "::1", *head.addresses.values(), worker.address}
    for name, peer in (("head", worker), ("worker", head), ("player", worker)):
        used = {use for use in addresses_in(tmp_path / f"{name}.trace") if use[0] != "bind"}
        assert peer.address in {address for _, address, _ in used}
        assert {use for use in used if use[1] not in own or use[2] == 53} == set()


LOSE_A_NODE = """
import sys, numpy
from nashplane import Hull, PlayerError, solve
from nashplane.transport.ray.shards import ShardedRows

def pause(record):
    if record.number == 2:
        print("playing", flush=True)
        input()

other = Hull(numpy.load("second.npy"))
shared = ShardedRows(["one.npy@head", "two.npy@worker"], address=sys.argv[1])
local = ShardedRows(["rows/part.npy@worker"])
print(solve(Hull(shared), other, nu=0.5, on_round=pause).upper)
try:
    solve(Hull(local), other, nu=0.5)
except PlayerError as error:
    print(error)
"""


def test_a_lost_nodes_shards_move_only_to_the_same_files(tmp_path):
    require("ip", "nft", "unshare")
    random = np.random.default_rng(0)
    first, second = random.normal(1, 1, (3000, 4)), random.normal(0, 1, (2000, 4))
    # The head has other rows at rows/part.npy than the worker, which sees its own disk there.
    files = {"one": first[:1000], "two": first[1000:], "rows/part": first + 1, "disk/part": first}
    for name, rows in {**files, "second": second}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        np.save(tmp_path / f"{name}.npy", rows)
    environment = os.environ | {"HOME": str(tmp_path), "RAY_AUTH_MODE": "token"}
    options = {"cwd": tmp_path, "env": environment}
    disk = ["unshare", "--mount", "sh", "-c", 'mount --bind disk rows && exec "$@"', "-"]
    with Network() as network:
        head, worker = network.host("head", "lan"), network.host("worker", "lan")
        cluster = f"{head.address}:6379"
        for host, name, before, role in (
            (head, "head", [], []),
            (worker, "worker", disk, ["--join", cluster]),
        ):
            words = [*before, *NASHPLANE, "node", "--bind", host.address, "--name", name, *role]
            host.serve(*words, log=tmp_path / f"{name}.log", ready="node ready", **options)
        log, pipes = tmp_path / "log", {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        holder = head.start(
            sys.executable, "-c", LOSE_A_NODE, cluster, log=log, text=True, **pipes, **options
        )
        assert holder.stdout.readline() == "playing\n", log.read_text()
        worker.lose(100)
        worker.kill_all()
        said = holder.communicate("\n", 240)[0].splitlines()
    assert len(said) == 2, log.read_text()
    assert float(said[0]) == pytest.approx(solve(Hull(first), Hull(second), nu=0.5).upper, rel=2e-6)
    assert said[1].startswith("the shard rows/part.npy: lost its node worker, and no other node")


@pytest.mark.parametrize(
    ("words", "code", "message"),
    [
        (["--bind", "0.0.0.0"], 2, "need one address"),
        (["--bind", "127.0.0.1", "--name", "no/slash"], 2, "a node's name"),
        (["--bind", "127.0.0.1", "--join", "head"], 2, "HOST:PORT"),
        (["--bind", "127.0.0.1", "--join", "127.0.0.1:6379"], 5, "cannot be joined"),
    ],
)
def test_a_node_that_cannot_start_says_why(words, code, message):
    require("ip")
    with Network() as network:
        done = network.host("alone").run(*NASHPLANE, "node", *words, check=False)
    assert (done.returncode, message in done.stderr) == (code, True), done.stderr
