"""`nashplane player` as its operator runs it, with the coordinator in this process."""

import signal
import subprocess

import numpy as np
import pytest
from support.services import PATIENCE, classes, command, free_address, served

from nashplane import Ball, Hull, InputError, PlayerError, solve
from nashplane.cli.main import main
from nashplane.cli.player_settings import read_settings
from nashplane.protocol import Request
from nashplane.protocol.game import Describe, Extreme, Project, SpaceSpec
from nashplane.protocol.scores import Histogram

A, B = classes()

OWN_CODE = """
import numpy as np
from nashplane import Ball, Space

class Doubled(Space):
    def norm(self, point): return 2 * np.linalg.norm(point)
    def dual_norm(self, normal): return np.linalg.norm(normal) / 2
    def duality_map(self, vector): return 4 * vector

def region():
    return Ball(1, center=[3, 4])
"""

# B takes 5 s to answer, in C code that keeps every other Python thread from running.
SLOW_CODE = """
import ctypes
from nashplane import ConvexSet

class Slow(ConvexSet):
    def extreme_points(self, normals):
        if len(normals) == 1:
            ctypes.PyDLL(None).sleep(5)
        return 0 * normals
"""


def write_table(path, rows, names="vwxyz"):
    np.savetxt(path, rows, delimiter=",", header=",".join(names), comments="")
    return path


@pytest.mark.slow
def test_a_configured_player_serves_is_probed_and_stops_on_sigterm(tmp_path, study, reach, capsys):
    (tmp_path / "site").mkdir()
    write_table(tmp_path / "site" / "rows.csv", B)
    config, address = tmp_path / "site" / "player.toml", free_address()
    config.write_text(
        f"files = ['rows.csv']\nkit = '{study / 'b'}'\nlisten = '{address}'\nexact = true\n"
        "transcript = 'sent'\nlog_level = 'error'\n"
    )
    probe = ["player", "--probe", "--config", str(config)]
    assert main(probe) == 1
    assert "unhealthy" in capsys.readouterr().err
    with served(tmp_path, "--config", config, "--log-level", "debug") as player:
        assert player.address == address
        result = solve(Hull(A), reach(f"b@{address}"), nu=0.7)
        assert main(probe) == 0
        player.process.send_signal(signal.SIGTERM)
        assert player.process.wait(PATIENCE) == 0
    assert result.upper == pytest.approx(solve(Hull(A), Hull(B), nu=0.7).upper, rel=2e-6)
    assert player.log.count(" answered ") == result.rounds
    assert player.log.endswith("stopped\n")
    assert (tmp_path / "site" / "sent").stat().st_size > 0


@pytest.mark.slow
def test_a_killed_player_is_named_or_replaced(tmp_path, study, reach, stack):
    address = free_address()
    arguments = [write_table(tmp_path / "b.csv", B), "--exact", "--kit", study / "b"]
    running = [stack.enter_context(served(tmp_path, *arguments, "--listen", address))]

    def play(restart, wait):
        def interrupt(record):
            if record.number == 1:
                running[-1].process.kill()
                running[-1].process.wait()
                if restart:
                    again = served(tmp_path, *arguments, "--listen", address)
                    running.append(stack.enter_context(again))

        return solve(Hull(A), reach(running[-1].address, wait=wait), nu=0.7, on_round=interrupt)

    assert play(True, PATIENCE).upper == pytest.approx(solve(Hull(A), Hull(B), nu=0.7).upper, 2e-6)
    write_table(tmp_path / "b.csv", B[1:])
    with pytest.raises(PlayerError, match=f"^b@{address}: came back .* other rows"):
        play(True, PATIENCE)


@pytest.mark.slow
def test_keep_alives_tell_a_frozen_player_from_a_slow_one(tmp_path, study, reach):
    (tmp_path / "own.py").write_text(SLOW_CODE)
    flags = ["--set", "own.py:Slow", "--listen", "127.0.0.1:0"]
    with served(tmp_path, "--exact", "--kit", study / "b", *flags) as player:
        link = reach(player.address, keepalive=1, wait=0, deadline=np.inf)
        slow = Request(Extreme(np.ones((1, 2))))
        assert link.ask(slow).result().points.shape == (1, 2)
        player.process.send_signal(signal.SIGSTOP)
        with pytest.raises(PlayerError, match=r"^b@.*connection was lost"):
            link.ask(slow).result()


@pytest.mark.slow
def test_solve_exits_with_the_name_of_a_player_that_is_gone(tmp_path, study):
    table, address = write_table(tmp_path / "a.csv", A), free_address()
    flags = ["--kit", study / "coordinator", "--wait", 0.5]
    done = subprocess.run(
        command("solve", table, f"b@{address}", *flags), capture_output=True, text=True
    )
    assert done.returncode == 5
    assert f"error: b@{address}: it cannot be reached" in done.stderr


@pytest.mark.slow
def test_a_private_player_charges_a_repeated_request_once(tmp_path, study, reach):
    write_table(tmp_path / "b.csv", B)
    (tmp_path / "bounds.csv").write_text(
        "column,low,high\n" + "".join(f"{c},-5,5\n" for c in "vwxyz")
    )
    flags = ["--epsilon", 1, "--bounds", "bounds.csv", "--listen", "127.0.0.1:0"]
    with served(tmp_path, "b.csv", "--kit", study / "b", *flags) as player:
        link = reach(player.address)
        request = Request(Histogram(np.ones(5), 0.0, np.zeros(1), share=0.25), "once")
        first, second = (link.ask(request).result().counts for _ in range(2))
        description = link.ask(Request(Describe(fingerprint=True))).result()
    np.testing.assert_array_equal(first, second)
    assert description.policy.remaining == pytest.approx(0.75)
    assert (description.moments, description.fingerprint) == (None, "")


@pytest.mark.slow
def test_a_holder_installs_its_own_set_and_space(tmp_path, study, reach):
    (tmp_path / "own.py").write_text(OWN_CODE)
    exec(OWN_CODE, own := {})
    flags = ["--set", "own.py:region", "--space", "own.py:Doubled", "--listen", "127.0.0.1:0"]
    with served(tmp_path, "--exact", "--kit", study / "a", *flags) as player:
        link = reach(player.address)
        result = solve(link, Ball(0), own["Doubled"](), strategy="best-response")
        with pytest.raises(InputError, match="neither built in nor installed"):
            link.ask(Request(Project(np.zeros(2), SpaceSpec("own.py:Doubled")))).result()
    assert result.upper == pytest.approx(8)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("a.csv", "choose what this player may disclose"),
        ("a.csv --bounds b.csv", "choose what this player may disclose"),
        ("a.csv --exact --epsilon 1", "two policies"),
        ("a.csv --exact --ledger spent", "two policies"),
        ("--exact", "give the file to serve"),
        ("--set own.py:region --epsilon 1", "cannot be made private"),
        ("a.csv --exact --listen 7700", "not an address"),
        ("a.csv --exact --max-fan 0", "max_fan: input should be greater"),
        ("a.csv --exact", "give --kit"),
    ],
)
def test_unclear_flags_are_refused(flags, cause, capsys):
    assert main(["player", *flags.split()]) == 2
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("epsilom = 1", "epsilom is not a setting"),
        ("[player]\nexact = true", "player is not a setting"),
        ("[table]\nlabel = 'x'", "table is not a setting"),
        ("exact = 'no'", "exact: input should be a valid boolean"),
        ("epsilon = true", "epsilon: input should be a valid number"),
        ("ignore = 'id'", "ignore: input should be a list"),
        ("format = 'word'", "format"),
        ("delimiter = 'ab'", "delimiter"),
        ("max-fan = 3\nmax_fan = 4", "twice"),
        ("kit = ", "not valid TOML"),
        ("a = " + "[" * 5000, "nested too deeply"),
        ("#" * 2**21, "exceeds 1 MiB"),
    ],
    ids=range(12),
)
def test_a_wrong_configuration_names_its_fault(tmp_path, text, cause):
    (tmp_path / "player.toml").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_settings(tmp_path / "player.toml")


def test_a_configuration_saved_on_windows_describes_its_table(tmp_path):
    lines = ["file = 'a.csv'", "class = 1", "label = 'y'", "skip-rows = 2", "delimiter = 'tab'"]
    lines += ["set = 'mine.sets:region'", "[categories]", "job = ['cook', 'clerk']"]
    (tmp_path / "player.toml").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    settings = read_settings(tmp_path / "player.toml", {"label": "z"})
    assert (settings.files, settings.set) == ((str(tmp_path / "a.csv"),), "mine.sets:region")
    assert (settings.table.label, settings.table.only_class) == ("z", "1")
    assert (settings.table.layout.skip_rows, settings.table.layout.delimiter) == (2, "\t")
    assert settings.table.categories == {"job": ("cook", "clerk")}
