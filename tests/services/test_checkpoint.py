"""Resuming a run from its stored answers."""

import shutil
import stat
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from services.helpers import Scripted, classes, local, vetted

from nashplane import Hull, InputError, PlayerError, solve
from nashplane.accounting import Budget
from nashplane.players.private.bounds import Bounds
from nashplane.players.private.holder import PrivateHolder
from nashplane.players.private.ledger import Ledger
from nashplane.protocol import Request
from nashplane.protocol.game import Describe, Description, Extreme
from nashplane.rows.memory import Rows
from nashplane.transport.checkpoint import checkpointed
from nashplane.transport.journal import HEADER, MAGIC

A, B = classes()


class CrashError(Exception):
    pass


def crash_at(number):
    def twist(turn, *_):
        if turn == number:
            raise CrashError

    return twist


@pytest.fixture
def path(tmp_path):
    """The checkpoint of a run in which the second player's fourth answer never arrived."""
    with pytest.raises(CrashError):
        solve(Hull(A), local(B, crash_at(4)), nu=0.7, checkpoint=tmp_path / "run")
    return tmp_path / "run"


def test_a_resumed_run_asks_only_what_is_missing(path, serve, reach, tmp_path):
    holder = Scripted(B)
    resumed = solve(Hull(A), reach(serve(holder)), nu=0.7, checkpoint=path)
    whole = solve(Hull(A), Hull(B), nu=0.7, checkpoint=tmp_path / "whole")
    assert resumed.status == "separated"
    assert resumed.upper == pytest.approx(whole.upper, rel=2e-6)
    assert len(resumed.history) == resumed.rounds
    assert len(holder.requests) == resumed.rounds - 2
    assert stat.S_IMODE(path.stat().st_mode) == 0o600

    again = solve(Hull(A), local(holder := Scripted(B)), nu=0.7, checkpoint=path)
    assert (again.lower, again.upper, again.rounds) == (
        resumed.lower,
        resumed.upper,
        resumed.rounds,
    )
    assert len(holder.requests) == 1


def test_a_crash_while_appending_loses_only_that_answer(path):
    path.write_bytes(path.read_bytes() + b"\x40\x01\0\0\0\0\0\0torn" * 1000)
    for _ in range(2):
        assert solve(Hull(A), Hull(B), nu=0.7, checkpoint=path).status == "separated"


def test_one_changed_cell_is_refused(path):
    changed = B.copy()
    changed[17, 2] += 1e-9
    with pytest.raises(InputError, match="rows or settings of the second player have changed"):
        solve(Hull(A), Hull(changed), nu=0.7, checkpoint=path)


def test_other_settings_are_refused(path):
    before = path.read_bytes()
    with pytest.raises(InputError, match="other settings"):
        solve(Hull(A), Hull(B), nu=0.8, checkpoint=path)
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda data: data[:-1], "cut off"),
        (lambda data: data[: HEADER.size], "cut off"),
        (lambda data: data[:5], "cut off"),
        (lambda data: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:], "damaged"),
        (lambda data: data.replace(MAGIC + b"\1", MAGIC + b"\2"), "version 2: upgrade"),
        (lambda data: b"age,dose\n60,1\n", "not a checkpoint"),
    ],
)
def test_a_spoiled_file_is_refused_and_kept(path, spoil, cause):
    path.write_bytes(spoiled := spoil(path.read_bytes()))
    with pytest.raises(InputError, match=cause):
        solve(Hull(A), Hull(B), nu=0.7, checkpoint=path)
    assert path.read_bytes() == spoiled


def test_two_runs_cannot_share_a_file(path):
    with checkpointed([], path), pytest.raises(InputError, match="another run"):
        solve(Hull(A), Hull(B), nu=0.7, checkpoint=path)


def test_a_new_answer_must_agree_with_the_replayed_ones(tmp_path):
    def retreat(turn, request, answer):
        return turn == 2 and replace(answer, points=(answer.points + B.mean(axis=0)) / 2)

    def play(twist, turns):
        with checkpointed([vetted(B, twist)], tmp_path / "run") as (player,):
            for question in [Describe()] + [Extreme(np.ones((1, 5)))] * turns:
                player.ask(Request(question)).result()

    play(None, 1)
    with pytest.raises(PlayerError, match="contradicts"):
        play(retreat, 2)
    play(None, 2)


def test_a_private_run_resumes_without_paying_twice(tmp_path):
    rows = classes(rows=4000, columns=3)

    def play(twist):
        holders = [Scripted(own, each) for own, each in zip(rows, (None, twist), strict=True)]
        for seat, holder in enumerate(holders):
            ledger = Ledger(Budget(4.0, 1e-6), tmp_path / f"{seat}.ledger")
            holder.holder = PrivateHolder(Rows(rows[seat]), Bounds.of(-5, 5, 3), ledger)
        result = solve(*map(vetted, holders), checkpoint=tmp_path / "run", allowance=0.5)
        return result, [each.answer(Request(Describe())).policy.remaining for each in holders]

    with pytest.raises(CrashError):
        play(crash_at(4))
    (result, left), (again, still_left) = play(None), play(None)
    assert left == still_left == pytest.approx([0.5, 0.5])
    np.testing.assert_array_equal(again.coef, result.coef)


def test_a_version_1_checkpoint_opens(tmp_path):
    class Unchanged:
        def answer(self, request):
            assert isinstance(request.question, Describe)
            return Description((), 2, ("age", "dose"), fingerprint="f")

    path = shutil.copy(Path(__file__).parent / "fixtures" / "checkpoint-v1", tmp_path)
    with checkpointed([local(Unchanged())], path) as (player,):
        player.ask(Request(Describe())).result()
        assert player.ask(Request(Extreme(np.eye(2)))).result().points.tolist() == [
            [60, 1],
            [61, 0],
        ]
