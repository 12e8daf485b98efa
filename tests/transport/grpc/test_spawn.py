"""Players that `solve` starts as processes of their own."""

import os
import signal
import subprocess
import sys
import threading
from functools import partial

import numpy as np
import psutil
import pytest
from scipy import sparse
from support.services import PATIENCE, Scripted, classes, eventually

from nashplane import Ball, Hull, InputError, PlayerError, solve
from nashplane.players.exact import ExactHolder
from nashplane.transport.local import LocalPlayer
from nashplane.transport.recipe import Recipe

pytestmark = pytest.mark.slow

A, B = classes()

SCRIPT = """
import sys, time
import numpy as np
from nashplane import Ball, ConvexSet, solve
from nashplane.transport.recipe import Recipe

class Point(ConvexSet):
    dimension = 2
    def extreme_points(self, normals):
        print("a set may print")
        return np.tile([3.0, 4.0], (len(normals), 1))

def announce(*_, path=sys.argv[-1]):
    open(path, "w").close()
    time.sleep(600)

if sys.argv[1] == "solve":
    print(round(solve(Point(), Ball(1), backend="grpc").upper, 5))
elif sys.argv[1] == "playing":
    solve(Point(), Ball(1), backend="grpc", on_round=announce)
else:
    solve(Recipe(announce, "slow"), Ball(1), backend="grpc")
"""


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_players_are_processes_on_loopback_that_end_with_the_run():
    before, started, hosts = set(psutil.Process().children()), set(), set()

    def look(_):
        started.update(set(psutil.Process().children()) - before)
        hosts.update(link.laddr.ip for child in started for link in child.net_connections())

    frozen = np.asfortranarray(A, np.float32)
    frozen.flags.writeable = False
    sets = Hull(frozen), Hull(sparse.csr_array(B))
    found = solve(*sets, nu=0.7, backend="grpc", on_round=look)
    assert found.status == "separated"
    assert found.upper == pytest.approx(solve(*sets, nu=0.7).upper, rel=2e-6)
    assert len(started) == 2
    assert {host.removeprefix("::ffff:") for host in hosts} == {"127.0.0.1"}
    assert all(map(has_ended, started))


def test_one_row_each_of_600_000_columns():
    row = np.ones((1, 600_000))
    result = solve(Hull(row), Hull(-row), backend="grpc")
    assert result.status == "separated"
    assert result.upper == pytest.approx(2 * np.sqrt(600_000))


@pytest.mark.parametrize("form", ["script", "-c"])
def test_a_program_needs_no_main_guard(tmp_path, form):
    (tmp_path / "job.py").write_text(SCRIPT)
    start = ["job.py"] if form == "script" else ["-c", SCRIPT]
    done = subprocess.run(
        [sys.executable, *start, "solve"], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (0, "4.0\n"), done.stderr
    assert set(done.stderr.splitlines()) <= {"a set may print"}


@pytest.mark.parametrize(
    ("stage", "number"),
    [("playing", signal.SIGINT), ("playing", signal.SIGKILL), ("building", signal.SIGKILL)],
)
def test_children_end_with_their_parent(tmp_path, stack, stage, number):
    ready = tmp_path / "ready"
    # A shell's background jobs inherit an ignored SIGINT.
    script = f"import signal; signal.signal(2, signal.default_int_handler)\n{SCRIPT}"
    parent = psutil.Popen([sys.executable, "-c", script, stage, ready], stderr=subprocess.DEVNULL)
    stack.callback(lambda: has_ended(parent) or parent.kill())
    eventually(ready.exists)
    children = parent.children()
    parent.send_signal(number)
    parent.wait(PATIENCE)
    assert len(children) == 2
    eventually(lambda: all(map(has_ended, children)))


def refuse():
    error = InputError("b.csv: the column dose has an empty cell")
    error.add_note("row 17")
    raise error


def test_a_bad_file_reaches_the_user_as_it_would_in_process():
    with pytest.raises(InputError, match=r"^b\.csv: the column dose has an empty cell") as caught:
        solve(Ball(1), Recipe(refuse, "b.csv"), backend="grpc")
    assert caught.value.__notes__ == ["row 17"]


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (partial(os._exit, 3), "ended at start-up with status 3"),
        (partial(int, "x"), "failed at start-up: ValueError"),
        (partial(Scripted, B, lambda turn, *_: turn == 2 and os._exit(1)), "gave up"),
    ],
    ids=["exits at once", "fails to build", "exits in round 2"],
)
def test_a_child_that_fails_is_named(build, cause):
    first = LocalPlayer(ExactHolder(Hull(A)), "A")
    with pytest.raises(PlayerError, match=f"^B: .*{cause}"):
        solve(first, Recipe(build, "B"), nu=0.7, backend="grpc")


def test_a_set_that_cannot_travel_is_refused():
    ball = Ball(1)
    ball.lock = threading.Lock()
    with pytest.raises(InputError, match="second player cannot be sent"):
        solve(Hull(A), ball, backend="grpc")
