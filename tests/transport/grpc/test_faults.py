"""Players that are late, slow, silent or restarted."""

import socket
import subprocess
import sys
import threading
from contextlib import ExitStack

import pytest
from support.services import PATIENCE, Scripted, classes, eventually, free_address

from nashplane import Hull, PlayerError, solve
from nashplane.protocol import Request
from nashplane.protocol.game import Describe
from nashplane.transport.grpc.kits import load_kit
from nashplane.transport.grpc.server import serving

pytestmark = pytest.mark.slow

A, B = classes()


def test_a_late_player_is_waited_for(serve, reach):
    address = free_address()
    late = threading.Timer(0.5, serve, [Scripted(B), "b"], {"listen": address})
    late.start()
    assert solve(Hull(A), reach(address, wait=PATIENCE), nu=0.7).status == "separated"
    late.join()


def test_a_player_that_never_starts_is_named_after_bounded_retries(reach):
    address = free_address()
    with pytest.raises(PlayerError, match=rf"^b@{address}: .*refused.*after \d attempts"):
        solve(Hull(A), reach(address, name="b", wait=1))


def test_a_port_that_stays_silent_is_given_up(reach):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        player = reach(f"b@127.0.0.1:{silent.getsockname()[1]}", deadline=0.3, wait=0.5)
        with pytest.raises(PlayerError, match=r"^b@.*no answer within 0.3 s"):
            solve(Hull(A), player)


def test_a_player_that_stops_answering_is_named(serve, reach, stack):
    release = threading.Event()
    address = serve(Scripted(B, lambda turn, *_: turn > 1 and release.wait(PATIENCE) and None), "b")
    stack.callback(release.set)
    solve(Hull(A), Hull(B), nu=0.7)
    with pytest.raises(PlayerError, match=r"^b@.*no answer within 2 s; gave up after one attempt"):
        solve(Hull(A), reach(address, deadline=2, wait=1), nu=0.7)


def test_an_overdue_request_is_sent_again_under_its_id(serve, reach, stack):
    release = threading.Event()
    holder = Scripted(B, lambda turn, *_: turn == 1 and release.wait(PATIENCE) and None)
    player = reach(serve(holder), deadline=1, wait=PATIENCE)
    stack.callback(release.set)
    assert player.ask(Request(Describe(), "once")).result().rows == len(B)
    assert len(holder.requests) >= 2
    assert {request.id for request in holder.requests} == {"once"}


def test_a_silent_player_does_not_keep_python_from_exiting(serve, stack, study):
    release = threading.Event()
    holder = Scripted(B, lambda *_: release.wait(2 * PATIENCE) and None)
    address = serve(holder)
    stack.callback(release.set)
    script = (
        "import sys, nashplane; from nashplane.protocol import Describe, Request\n"
        "player = nashplane.connect(*sys.argv[1:]); player.ask(Request(Describe())); input()"
    )
    arguments = [sys.executable, "-c", script, address, study / "coordinator"]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE) as coordinator:
        eventually(lambda: holder.requests)
        coordinator.communicate(b"\n", PATIENCE)
    assert coordinator.returncode == 0


@pytest.fixture
def restart_in_round_two(study, stack, reach):
    def play(rows, fingerprint):
        kit, running = load_kit(study / "b"), stack.enter_context(ExitStack())
        address = running.enter_context(serving(Scripted(B), kit, fingerprint="before"))

        def restart(record):
            if record.number == 2:
                running.close()
                running.enter_context(
                    serving(Scripted(rows), kit, address, fingerprint=fingerprint)
                )

        player = reach(address)
        return player, lambda: solve(Hull(A), player, nu=0.7, on_round=restart)

    return play


def test_a_restart_changes_nothing(restart_in_round_two):
    _, run = restart_in_round_two(B, "before")
    assert run().upper == pytest.approx(solve(Hull(A), Hull(B), nu=0.7).upper, rel=2e-6)


def test_a_restart_on_other_rows_ends_the_run_but_not_the_next(restart_in_round_two):
    player, run = restart_in_round_two(B * 0.999, "after")
    with pytest.raises(PlayerError, match=r"^b@.*restart with other rows"):
        run()
    assert solve(Hull(A), player, nu=0.7).status == "separated"
