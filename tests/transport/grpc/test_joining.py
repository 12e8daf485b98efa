"""Players that dial out, and the coordinator that listens for them."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from queue import SimpleQueue

import grpc
import numpy as np
import pytest
from support.services import PATIENCE, Scripted, classes, eventually, free_address

from nashplane import Ball, Hull, InputError, PlayerError, connect, fit, listen, solve
from nashplane.errors import RefusedError
from nashplane.protocol import Request, codec
from nashplane.protocol.game import Describe, Extreme
from nashplane.transport.grpc import contract
from nashplane.transport.grpc.addresses import parse_address
from nashplane.transport.grpc.certificates import Authority, new_key
from nashplane.transport.grpc.channels import open_channel, open_server, session_of
from nashplane.transport.grpc.joining import joining
from nashplane.transport.grpc.kits import load_kit
from nashplane.transport.grpc.limits import Limits
from nashplane.transport.grpc.listener import OPENING_SECONDS
from nashplane.v1.join_pb2 import Call, Outcome
from nashplane.v1.player_pb2 import Welcome

pytestmark = pytest.mark.slow

A, B = classes()


def describe(player, name=""):
    return player.ask(Request(Describe(), name)).result()


@pytest.fixture
def address():
    return free_address()


@pytest.fixture
def join(study, stack, address):
    """Starts a player that dials out, and returns what stops it."""

    def start(holder, name="a", kit=None, **options):
        running = stack.enter_context(ExitStack())
        running.enter_context(joining(holder, kit or load_kit(study / name), address, **options))
        return running.close

    return start


@pytest.fixture
def expect(study, stack, address):
    return lambda *names, **timing: stack.enter_context(
        listen(address, study / "coordinator", names, **{"wait": PATIENCE, **timing})
    )


def test_joined_players_serve_one_coordinator_after_another(join, study, address):
    join(Scripted(A), "a"), join(Scripted(B), "b")
    for nu in (0.6, 0.8):
        with listen(address, study / "coordinator", ["a", "B"], wait=PATIENCE) as players:
            found = solve(*players, nu=nu)
            assert [each.identity() for each in players] == ["a", "b"]
        assert found.upper == pytest.approx(solve(Hull(A), Hull(B), nu=nu).upper, rel=2e-6)


def test_fit_mixes_players_that_join_and_that_listen(join, serve, study, address):
    join(Scripted(A), "a")
    sites = ["a", serve(Scripted(B), "b")]
    model = fit(sites, listen=address, kit=study / "coordinator", nu=0.7, wait=PATIENCE)
    assert model.classes == ["a", "b"]
    assert model.results[0].upper == pytest.approx(solve(Hull(A), Hull(B), nu=0.7).upper, rel=2e-6)


def test_a_late_player_is_waited_for(join, expect):
    late = threading.Timer(OPENING_SECONDS + 0.3, join, [Scripted(A)])
    late.start()
    assert describe(*expect("a")).rows == len(A)
    late.join()


def test_a_running_player_is_not_reported_as_late(join, expect, caplog):
    join(Scripted(A))
    eventually(lambda: "cannot be reached" in caplog.text)
    assert describe(*expect("a", wait=0)).rows == len(A)
    assert "has not joined" not in caplog.text


def test_sites_that_never_join_are_named(expect, address):
    a, _, _ = expect("a", "b", "c", wait=0.2)
    with pytest.raises(PlayerError, match=rf"^a@{address}: it has not joined \(also missing: b, c"):
        describe(a)


def test_a_player_that_is_not_named_is_refused_until_it_is(join, study, address, caplog):
    join(holder := Scripted(B), "b")
    with listen(address, study / "coordinator", ["a"], wait=0) as (a,):
        eventually(lambda: "has not named b among its sites" in caplog.text)
        with pytest.raises(PlayerError, match="has not joined"):
            describe(a)
    assert not holder.requests
    with listen(address, study / "coordinator", ["b"], wait=PATIENCE) as (b,):
        assert describe(b).rows == len(B)


def test_a_player_of_another_study_is_not_taken_and_says_why(join, expect, caplog):
    (a,) = expect("a", wait=0)
    join(Scripted(A), kit=Authority.create(new_key()).new_kit("a"))
    eventually(lambda: "another authority" in caplog.text)
    with pytest.raises(PlayerError, match="has not joined"):
        describe(a)


def test_a_foreign_certificate_is_not_taken_even_if_it_trusts_the_coordinator(
    join, expect, study, caplog
):
    (a,) = expect("a", wait=0)
    foreign = Authority.create(new_key()).new_kit("a")
    join(Scripted(A), kit=replace(foreign, authority=load_kit(study / "a").authority))
    eventually(lambda: "drops the connection" in caplog.text)
    with pytest.raises(PlayerError, match="has not joined"):
        describe(a)


@pytest.fixture
def pose(study, stack, address):
    """Listens with a kit, and handles each stream with a function of the test's own."""

    def start(name, handle):
        threads = stack.enter_context(ThreadPoolExecutor(2))
        server, _ = open_server(parse_address(address), load_kit(study / name), threads, {})
        methods = {"Join": grpc.stream_stream_rpc_method_handler(handle)}
        service = grpc.method_handlers_generic_handler("nashplane.v1.Coordinator", methods)
        server.add_generic_rpc_handlers([service])
        server.start()
        stack.callback(server.stop, 0)

    return start


def test_another_holder_cannot_pose_as_the_coordinator(join, pose, caplog):
    calls = []
    pose("b", lambda *_: calls.append(1) or iter(()))
    join(Scripted(A))
    eventually(lambda: "the player there is b, not coordinator" in caplog.text)
    assert not calls


def test_calls_cannot_pile_up_at_a_player(join, pose, stack, caplog):
    def ask_twice(outcomes, context):
        message = codec.encode_request(Request(Describe()))
        call = Call(method="Ask", message=message, session=session_of(context))
        yield from [call.SerializeToString()] * 2
        yield from outcomes

    release = threading.Event()
    pose("coordinator", ask_twice)
    join(Scripted(A, lambda *_: release.wait(PATIENCE) and None))
    stack.callback(release.set)
    eventually(lambda: "before the last one was answered" in caplog.text)


def test_a_player_cannot_greet_under_another_name(expect, study, address, stack):
    (a,) = expect("a")
    outbox = SimpleQueue()
    stack.callback(outbox.put, None)
    coordinator = parse_address(f"coordinator@{address}")
    channel = stack.enter_context(open_channel(coordinator, load_kit(study / "a")))
    stream = channel.stream_stream(contract.JOIN, Outcome.SerializeToString, Call.FromString)
    calls = stream(iter(outbox.get, None))
    outbox.put(Outcome())
    outbox.put(Outcome(message=Welcome(version=1, name="b", session="s").SerializeToString()))
    assert next(calls) == Call()
    with pytest.raises(PlayerError, match="calls itself b, against its certificate"):
        describe(a)


def test_a_coordinator_cannot_pose_as_a_player(expect, study, address):
    expect("a")
    with pytest.raises(PlayerError, match="a coordinator listens there"):
        describe(connect(address, study / "coordinator", wait=PATIENCE))


def test_two_running_players_with_one_kit_are_not_chosen_between(join, expect, caplog):
    (a,) = expect("a")
    join(Scripted(A))
    describe(a)
    stop = join(twin := Scripted(B))
    eventually(lambda: "two players have joined" in caplog.text)
    stop()
    with pytest.raises(PlayerError, match=r"^a@.*two players have joined"):
        describe(a)
    assert not twin.requests
    assert describe(a).rows == len(A)


@pytest.mark.parametrize("fingerprint", ["same", "other"])
def test_a_restart_is_survived_only_on_the_same_rows(join, expect, fingerprint):
    (b,) = expect("b")
    stop = join(Scripted(B), "b", fingerprint="same")

    def restart(record):
        if record.number == 2:
            stop()
            join(Scripted(B), "b", fingerprint=fingerprint)

    if fingerprint == "other":
        with pytest.raises(PlayerError, match=r"^b@.*restart with other rows"):
            solve(Hull(A), b, nu=0.7, on_round=restart)
    else:
        found = solve(Hull(A), b, nu=0.7, on_round=restart)
        assert found.upper == pytest.approx(solve(Hull(A), Hull(B), nu=0.7).upper, rel=2e-6)


def test_an_overdue_request_is_sent_again_under_its_id(join, expect, stack):
    release = threading.Event()
    join(holder := Scripted(A, lambda turn, *_: turn == 1 and release.wait(PATIENCE) and None))
    stack.callback(release.set)
    assert describe(*expect("a", deadline=1), "once").rows == len(A)
    assert len(holder.requests) >= 2
    assert {request.id for request in holder.requests} == {"once"}


@pytest.mark.parametrize(
    ("normals", "cause"), [((5, 2), "at most 4 normals"), ((1, 200), "up to 1000 bytes")]
)
def test_a_request_past_a_limit_never_reaches_the_holder(join, expect, normals, cause):
    (a,) = expect("a")
    join(holder := Scripted(Ball(1)), limits=Limits(request_bytes=1000, fan=4))
    with pytest.raises(RefusedError, match=cause):
        a.ask(Request(Extreme(np.ones(normals)))).result()
    assert not holder.requests
    assert a.ask(Request(Extreme(np.ones((1, 120))))).result().points.shape == (1, 120)


def test_messages_past_the_default_size_of_grpc_pass_both_ways(join, expect):
    (a,) = expect("a")
    join(Scripted(Ball(1)))
    points = a.ask(Request(Extreme(np.ones((1, 1_000_000))))).result().points
    assert np.allclose(abs(points), 1e-3)


def test_an_unplanned_error_leaves_without_its_text(join, expect, caplog):
    (a,) = expect("a")
    join(Scripted(A, lambda *_: float("Jane")))
    with pytest.raises(PlayerError, match=r"^a@.*its own log") as caught:
        describe(a)
    assert "Jane" not in repr(caught.value) + repr(caught.value.__context__)
    assert "Jane" in caplog.text


def test_a_player_that_stops_finishes_the_call_in_hand(join, expect):
    (a,) = expect("a")
    release = threading.Event()
    stop = join(holder := Scripted(A, lambda *_: release.wait(PATIENCE) and None))
    a.identity()
    pending = a.ask(Request(Describe()))
    eventually(lambda: holder.requests)
    threading.Timer(0.2, release.set).start()
    stop()
    assert pending.result().rows == len(A)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"sites": []}, "a list of the sites"),
        ({"sites": "ab"}, "a list of the sites"),
        ({"sites": ["a", "A"]}, "named twice"),
        ({"sites": ["coordinator"]}, "not the name of a site"),
        ({"sites": ["a.csv"]}, "cannot name a party"),
        ({"address": "a@127.0.0.1:0"}, "with no name"),
        ({"kit": "a"}, "only the coordinator's kit"),
        ({"keepalive": 0}, "keepalive"),
    ],
)
def test_bad_arguments_are_refused(study, arguments, cause):
    given = {"address": "127.0.0.1:0", "kit": "coordinator", "sites": ["a"], **arguments}
    with pytest.raises(InputError, match=cause), listen(**given | {"kit": study / given["kit"]}):
        pass
