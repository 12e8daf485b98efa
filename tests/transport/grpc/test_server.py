"""A served player's limits, errors, versions and health."""

import threading
from contextlib import ExitStack

import grpc
import numpy as np
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from support.services import PATIENCE, Scripted, classes, eventually

from nashplane import Ball, InputError, PlayerError
from nashplane.errors import RefusedError
from nashplane.protocol import Request, codec
from nashplane.protocol.game import Describe, Extreme
from nashplane.transport.grpc.addresses import parse_address
from nashplane.transport.grpc.channels import check_health, open_channel
from nashplane.transport.grpc.kits import load_kit
from nashplane.transport.grpc.limits import Limits
from nashplane.transport.grpc.server import serving
from nashplane.v1 import player_pb2, player_pb2_grpc

A, _ = classes()


@pytest.fixture
def channel_to(study, stack):
    kit = load_kit(study / "coordinator")
    return lambda address: stack.enter_context(open_channel(parse_address(address), kit))


def raising(error):
    def twist(*_):
        raise error

    return Scripted(A, twist)


def test_the_generated_stub_is_a_client(serve, channel_to):
    stub = player_pb2_grpc.PlayerStub(channel_to(serve(Scripted(A))))
    welcome = stub.Greet(player_pb2.Greeting(oldest_version=1, newest_version=7))
    assert (welcome.version, welcome.name) == (1, "a")
    request = player_pb2.Request(describe={})
    reply = stub.Ask(request, metadata=[("nashplane-session", welcome.session)])
    assert reply.description.rows == len(A)
    with pytest.raises(grpc.RpcError, match="not been greeted"):
        stub.Ask(request)


def test_a_coordinator_with_no_common_version_is_told_to_upgrade(serve, channel_to):
    stub = player_pb2_grpc.PlayerStub(channel_to(serve(Scripted(A))))
    with pytest.raises(grpc.RpcError, match=r"versions 1 to 1 .* 5 to 7: upgrade"):
        stub.Greet(player_pb2.Greeting(oldest_version=5, newest_version=7))


def test_an_unplanned_error_leaves_without_its_text(serve, reach, caplog):
    player = reach(serve(raising(ValueError("could not convert 'Jane, 61.5'"))))
    with pytest.raises(PlayerError, match=r"^a@.*its own log") as caught:
        player.ask(Request(Describe())).result()
    assert "Jane" not in repr(caught.value) + repr(caught.value.__context__)
    assert "Jane" in caplog.text


@pytest.mark.parametrize("kind", [InputError, RefusedError])
def test_a_refusal_keeps_its_type_but_not_its_local_notes(serve, reach, kind):
    error = kind("größe is\n\x1b[2Jmissing " + "é" * 20_000)
    error.add_note("row 17")
    with pytest.raises(InputError, match=r"größe is  \[2Jmissing") as caught:
        reach(serve(raising(error))).ask(Request(Describe())).result()
    assert type(caught.value) is kind
    assert not hasattr(caught.value, "__notes__")


@pytest.mark.parametrize(
    ("question", "cause"),
    [
        (Extreme(np.ones((5, 2))), "at most 4 normals, not 5"),
        (Extreme(np.ones((1, 200))), "requests of up to 1000 bytes"),
        (Describe(dimension=10**12), "dimension must be from 1"),
        (Describe(dimension=-1), "dimension must be from 1"),
    ],
)
def test_a_request_past_a_limit_never_reaches_the_holder(serve, reach, question, cause):
    holder = Scripted(Ball(1))
    player = reach(serve(holder, limits=Limits(request_bytes=1000, fan=4)))
    with pytest.raises(RefusedError, match=cause):
        player.ask(Request(question)).result()
    assert not holder.requests
    assert player.ask(Request(Extreme(np.ones((4, 2))))).result().points.shape == (4, 2)


@pytest.mark.parametrize(
    ("data", "code"),
    [
        (codec.encode_request(Request(Extreme(np.ones((1, 200))))), "RESOURCE_EXHAUSTED"),
        (b"\xff\xff", "INVALID_ARGUMENT"),
    ],
    ids=["too large", "malformed"],
)
def test_the_server_does_not_rely_on_its_clients_checks(serve, channel_to, data, code):
    holder = Scripted(Ball(1))
    channel = channel_to(serve(holder, limits=Limits(request_bytes=1000)))
    greeting = player_pb2.Greeting(oldest_version=1, newest_version=1)
    session = [("nashplane-session", player_pb2_grpc.PlayerStub(channel).Greet(greeting).session)]
    with pytest.raises(grpc.RpcError) as caught:
        channel.unary_unary("/nashplane.v1.Player/Ask")(data, metadata=session)
    assert caught.value.code().name == code
    assert not holder.requests


def test_a_busy_player_turns_requests_away_and_stays_healthy(serve, reach, study):
    release = threading.Event()
    holder = Scripted(A, lambda *_: release.wait(PATIENCE) and None)
    address = serve(holder, limits=Limits(concurrent=1))
    first = reach(address).ask(Request(Describe()))
    eventually(lambda: holder.requests)
    with pytest.raises(PlayerError, match="busy with 1 requests"):
        reach(address, wait=0).ask(Request(Describe())).result()
    check_health(parse_address(address), load_kit(study / "a"))
    patient = reach(address).ask(Request(Describe()))
    release.set()
    assert first.result().rows == patient.result().rows == len(A)
    assert len(holder.requests) == 2


def test_shutdown_reports_itself_and_finishes_the_call_in_hand(study, reach, channel_to):
    release = threading.Event()
    holder, running = Scripted(A, lambda *_: release.wait(PATIENCE) and None), ExitStack()
    address = running.enter_context(serving(holder, load_kit(study / "a")))
    states = health_pb2_grpc.HealthStub(channel_to(address)).Watch(health_pb2.HealthCheckRequest())
    assert next(states).status == health_pb2.HealthCheckResponse.SERVING
    pending = reach(address, wait=0).ask(Request(Describe()))
    eventually(lambda: holder.requests)
    stopping = threading.Thread(target=running.close)
    stopping.start()
    assert next(states).status == health_pb2.HealthCheckResponse.NOT_SERVING
    states.cancel()
    release.set()
    assert pending.result().rows == len(A)
    stopping.join()


def test_two_players_cannot_share_a_port(serve):
    with pytest.raises(InputError, match="the port is taken"):
        serve(Scripted(A), "b", listen=serve(Scripted(A)))


def test_the_coordinators_kit_cannot_serve(serve):
    with pytest.raises(InputError, match="its own kit"):
        serve(Scripted(A), "coordinator")
