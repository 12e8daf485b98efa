"""Runs on a host with nothing but loopback, with every address that they use traced."""

import json
import sys

import pytest
from support.needs import require

from .network import NASHPLANE, Network, addresses_in, traced, wait_until

pytestmark = pytest.mark.root

LOOPBACK = {"127.0.0.1", "::1"}
# Ray reads its switches on import, and the thread that starts it may not last.
AWKWARD_PROGRAM = """
import json, signal, threading, ray
from nashplane import Hull, solve

def play():
    return solve(Hull([[2, 0], [3, 1]]), Hull([[-2, 0], [-3, 1]]), backend="ray")

thread = threading.Thread(target=play)
thread.start()
thread.join()
print(json.dumps({"upper": play().upper}))
assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
"""
SOLVE = [*NASHPLANE, "solve", "a.csv", "b.csv", "--hard-margin", "--json", "--backend"]


@pytest.mark.parametrize(
    "command",
    [
        pytest.param([*SOLVE, "grpc"], id="grpc"),
        pytest.param([*SOLVE, "ray"], id="ray", marks=pytest.mark.ray),
        pytest.param(
            [sys.executable, "-c", AWKWARD_PROGRAM], id="ray-imported-first", marks=pytest.mark.ray
        ),
    ],
)
def test_a_run_uses_only_loopback_and_leaves_no_process(tmp_path, command):
    require("ip", "strace")
    (tmp_path / "a.csv").write_text("x,y\n2,0\n3,1\n")
    (tmp_path / "b.csv").write_text("x,y\n-2,0\n-3,1\n")
    with Network() as network:
        alone = network.host("alone")
        assert alone.run("ip", "route").stdout == ""
        done = alone.run(*traced(tmp_path / "trace"), *command, cwd=tmp_path, check=False)
        assert done.returncode == 0, done.stderr
        wait_until(lambda: not alone.pids(), "the players to end", 30)
    assert json.loads(done.stdout)["upper"] == pytest.approx(4)
    used = addresses_in(tmp_path / "trace")
    assert {call for call, _, _ in used} >= {"bind", "connect"}
    assert {address for _, address, _ in used} <= LOOPBACK
    # A resolver on loopback would pass a name on to the outside.
    assert 53 not in {port for _, _, port in used}
