"""Who may talk to whom, and what each refusal says. None of them waits for a late player."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import grpc
import pytest
from support.services import Scripted, classes

from nashplane import Hull, InputError, PlayerError, connect, solve
from nashplane.errors import RefusedError
from nashplane.protocol import Request
from nashplane.protocol.game import Describe
from nashplane.transport.grpc.certificates import Authority, new_key, tls_name
from nashplane.transport.grpc.kits import load_kit
from nashplane.transport.grpc.server import serving

A, B = classes()
# Longer than a test may take, so a refusal that waited would fail it.
FOR_EVER = 1e6
NO_PROXY = ("grpc.enable_http_proxy", 0)


def describe(player):
    return player.ask(Request(Describe())).result()


def test_served_players_give_the_local_result(serve, reach):
    first, second = reach(serve(Scripted(A), "a")), reach(serve(Scripted(B), "b"), name="B")
    for nu in (0.6, 0.8):
        found, expected = solve(first, second, nu=nu), solve(Hull(A), Hull(B), nu=nu)
        assert found.status == "separated"
        assert found.upper == pytest.approx(expected.upper, rel=2e-6)
    assert (first.identity(), second.identity()) == ("a", "b")
    assert first.name.startswith("a@127.0.0.1:")


def test_the_other_holder_cannot_ask(serve, study, caplog):
    holder = Scripted(A)
    with (
        connect(serve(holder), study / "b", wait=FOR_EVER) as player,
        pytest.raises(RefusedError, match=r"only the coordinator.*kit is b's"),
    ):
        describe(player)
    assert not holder.requests
    assert "kit is b's" in caplog.text


@pytest.mark.parametrize(
    ("caller", "code"),
    [
        ("the other holder", "PERMISSION_DENIED"),
        ("no certificate", "UNAVAILABLE"),
        ("another study's coordinator", "UNAVAILABLE"),
        ("plaintext", "UNAVAILABLE"),
    ],
)
def test_skipping_the_greeting_gets_no_answer_either(serve, study, caller, code):
    holder, (authority, *own) = Scripted(A), load_kit(study / "b").pem()
    foreign = Authority.create(new_key()).new_kit("coordinator").pem()[1:]
    proof = {"the other holder": own, "another study's coordinator": foreign}.get(caller, ())
    options = [("grpc.ssl_target_name_override", tls_name("a")), NO_PROXY]
    channel = (
        grpc.insecure_channel(serve(holder), [NO_PROXY])
        if caller == "plaintext"
        else grpc.secure_channel(
            serve(holder), grpc.ssl_channel_credentials(authority, *proof), options
        )
    )
    with channel, pytest.raises(grpc.RpcError) as caught:
        channel.unary_unary("/nashplane.v1.Player/Ask")(b"\x1a\x00", timeout=60)
    assert caught.value.code().name == code
    assert not holder.requests


def test_the_wrong_player_is_not_asked(serve, reach):
    holder = Scripted(A)
    with pytest.raises(PlayerError, match="the player there is a, not b"):
        describe(reach(f"b@{serve(holder)}", wait=FOR_EVER))
    assert not holder.requests


def test_another_player_cannot_take_over_an_address(study, serve, reach):
    with serving(Scripted(A), load_kit(study / "a")) as address:
        player = reach(address)
        describe(player)
    serve(Scripted(B), "b", listen=address)
    with pytest.raises(PlayerError, match="the player there is b, not a"):
        describe(player)


def test_a_foreign_authority_is_named(stack, reach):
    address = stack.enter_context(serving(Scripted(A), Authority.create(new_key()).new_kit("a")))
    with pytest.raises(PlayerError, match="another authority"):
        describe(reach(address, wait=FOR_EVER))


def test_an_expired_player_is_named(stack):
    authority = Authority.create(new_key())
    address = stack.enter_context(serving(Scripted(A), authority.new_kit("a", days=-0.5)))
    with pytest.raises(PlayerError, match="certificate has expired"):
        describe(connect(address, authority.new_kit("coordinator"), wait=FOR_EVER))


def test_a_coordinator_that_expires_while_it_runs_is_told(stack):
    authority = Authority.create(new_key())
    address = stack.enter_context(serving(Scripted(A), authority.new_kit("a")))
    with pytest.raises(PlayerError, match="own certificate has expired"):
        describe(connect(address, authority.new_kit("coordinator", days=-0.5), wait=FOR_EVER))


def test_a_plaintext_grpc_port_is_named(stack, reach):
    server = grpc.server(ThreadPoolExecutor(1))
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    stack.callback(server.stop, 0)
    with pytest.raises(PlayerError, match="plaintext"):
        describe(reach(f"127.0.0.1:{port}", wait=FOR_EVER))


def test_a_web_server_is_named(stack, reach):
    server = stack.enter_context(HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler))
    threading.Thread(target=server.serve_forever, args=[0.02]).start()
    stack.callback(server.shutdown)
    with pytest.raises(PlayerError, match="plaintext"):
        describe(reach(f"127.0.0.1:{server.server_port}", wait=FOR_EVER))


def test_the_same_player_twice_is_refused(serve, reach):
    address = serve(Scripted(A))
    with pytest.raises(InputError, match="are the same player"):
        solve(reach(address), reach(address))


def test_proxy_variables_are_ignored(serve, reach, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        for name in ("grpc_proxy", "https_proxy", "http_proxy"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{proxy.getsockname()[1]}")
        for name in ("no_proxy", "no_grpc_proxy"):
            monkeypatch.delenv(name, raising=False)
        assert describe(reach(serve(Scripted(A)), wait=0)).rows == len(A)


@pytest.mark.parametrize(
    "arguments",
    [
        {"address": "unix:/tmp/player"},
        {"address": "https://127.0.0.1:7700"},
        {"address": "127.0.0.1"},
        {"address": "127.0.0.1:70000"},
        {"address": "a@127.0.0.1:7700", "name": "b"},
        {"name": "*"},
        {"deadline": 0},
        {"wait": float("nan")},
        {"keepalive": 0.1},
    ],
)
def test_bad_arguments_are_refused(study, arguments):
    with pytest.raises(InputError):
        connect(**{"address": "127.0.0.1:7700", "kit": study / "coordinator", **arguments})
