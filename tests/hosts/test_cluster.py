"""One holder on a two-node Ray cluster, served over gRPC to a coordinator on a third host."""

import json
import os
import signal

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
