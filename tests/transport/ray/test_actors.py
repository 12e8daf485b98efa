"""Players as Ray actors. All tests in this process share one Ray."""

import logging
import os
import subprocess
import sys
import threading
import time
from functools import partial

import numpy as np
import psutil
import pytest
from hosts.network import wait_until

from nashplane import Ball, ConvexSet, Hull, InputError, Lp, PlayerError, solve
from nashplane.errors import RefusedError
from nashplane.players.exact import ExactHolder
from nashplane.protocol import Request
from nashplane.protocol.game import Describe
from nashplane.transport.ray.actors import host_actors
from nashplane.transport.ray.runtime import shared_ray
from nashplane.transport.ray.tasks import map_unordered
from nashplane.transport.recipe import Recipe

pytestmark = pytest.mark.ray

HELLO = Request(Describe())


class Obedient:
    """A holder whose every answer is what `action` returns."""

    def __init__(self, action):
        self.action = action

    def answer(self, request):
        return self.action()


def doing(action, name="site"):
    return Recipe(partial(Obedient, action), name)


def test_ray_plays_the_same_game_as_one_process_and_prints_nothing(capfd):
    random = np.random.default_rng(0)
    # The first class is large enough to travel through shared memory.
    classes = Hull(random.normal(1, 1, (30_000, 5))), Hull(random.normal(0, 1, (20_000, 5)))
    there, here = (solve(*classes, nu=0.6, backend=backend) for backend in ("ray", "local"))
    assert there.status == "separated"
    assert there.upper == pytest.approx(here.upper, rel=1e-6)
    assert capfd.readouterr().out == ""


def test_each_player_has_a_process_that_the_next_run_reuses():
    runs = []
    for _ in range(2):
        with host_actors([doing(os.getpid), doing(os.getpid)]) as players:
            runs.append({player.ask(HELLO).result() for player in players})
    assert len(runs[0] - {os.getpid()}) == 2
    assert runs[0] == runs[1]


class Diamond(ConvexSet):
    dimension = 2

    def extreme_points(self, normals):
        print("a user's own noise")
        corners = np.array([[3.0, 0], [4, 1], [5, 0], [4, -1]])
        return corners[(normals @ corners.T).argmin(axis=1)]


class Cubic(Lp):
    def __init__(self):
        super().__init__(3)


def test_a_users_own_set_and_space_work(capfd):
    result = solve(Diamond(), Ball(1), Cubic(), strategy="best-response", backend="ray")
    assert result.upper == pytest.approx(2, rel=1e-6)
    assert capfd.readouterr().out == ""


def test_relative_paths_follow_the_callers_folder(tmp_path, monkeypatch):
    for position in (3.0, 7.0):
        (folder := tmp_path / str(position)).mkdir()
        monkeypatch.chdir(folder)
        np.save("rows.npy", [[position]])
        recipe = Recipe(lambda: ExactHolder(Hull(np.load("rows.npy"))), "rows.npy")
        assert solve(recipe, Hull([[0]]), backend="ray").upper == position


def refuse():
    error = RefusedError("not today")
    error.add_note("row 3")
    raise error


def test_bad_input_keeps_its_type_and_text():
    with pytest.raises(InputError, match=r"^the first player: .*NaN"):
        solve(Hull([[np.nan]]), Hull([[0]]), backend="ray")
    with pytest.raises(RefusedError) as caught, host_actors([Recipe(refuse, "site")]):
        pass
    assert (str(caught.value), caught.value.__notes__) == ("not today", ["row 3"])
    with pytest.raises(InputError, match="site cannot be sent"):
        host_actors([doing(threading.Lock())]).__enter__()


def test_remarks_reach_the_callers_log(caplog):
    remark = doing(lambda: logging.getLogger("nashplane.tables").warning("left out %s", "id"))
    with host_actors([remark]) as (player,):
        player.ask(HELLO).result()
    assert "left out id" in caplog.text


def test_a_fault_names_the_player_and_leaves_stdout_alone(caplog, capfd):
    caplog.set_level(logging.INFO, "nashplane.ray")
    recipes = [doing(lambda: 1 / 0, "north"), doing(partial(os._exit, 1), "south")]
    with host_actors(recipes) as (north, south):
        with pytest.raises(PlayerError, match=r"^north: failed with ZeroDivisionError"):
            north.ask(HELLO).result()
        with pytest.raises(PlayerError, match=r"^south: lost its Ray actor"):
            south.ask(HELLO).result()
    wait_until(lambda: "worker died" in caplog.text, "Ray's notice", 60)
    assert capfd.readouterr().out == ""


def test_a_silent_player_times_out_and_is_ended(tmp_path):
    def hang():
        (tmp_path / str(os.getpid())).touch()
        time.sleep(600)

    with host_actors([doing(hang)], deadline=1) as (player,):
        pending = player.ask(HELLO)
        wait_until(lambda: any(tmp_path.iterdir()), "the question to arrive")
        with pytest.raises(PlayerError, match=r"^site: gave no answer in 1 s"):
            pending.result()
    (marker,) = tmp_path.iterdir()
    wait_until(lambda: not psutil.pid_exists(int(marker.name)), "the actor to end")


def test_jobs_are_spread_and_their_errors_come_back():
    assert sorted(map_unordered(lambda n: n * n, range(6))) == [0, 1, 4, 9, 16, 25]
    assert list(map_unordered(abs, [])) == []
    with pytest.raises(RefusedError):
        list(map_unordered(lambda _: refuse(), [1]))


def test_one_process_uses_one_ray():
    address = shared_ray().get_runtime_context().gcs_address
    assert address.startswith("127.0.0.1:")
    assert shared_ray(address).is_initialized()
    with pytest.raises(InputError, match="already uses"):
        shared_ray("127.0.0.1:1")


def test_a_missing_extra_is_named():
    script = (
        "import sys; sys.modules['ray'] = None; from nashplane import Hull, solve;"
        "solve(Hull([[1]]), Hull([[0]]), backend='ray')"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "InputError: Ray is not installed" in done.stderr
