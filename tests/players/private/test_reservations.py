"""A run holds its share of a budget before it starts, and never loses the budget by that."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from support.privacy import private_holder, release

from nashplane import InputError
from nashplane.audit.review import review
from nashplane.cli.main import main
from nashplane.errors import PlayerError, RefusedError
from nashplane.players.transcript import Recorder
from nashplane.protocol import Request
from nashplane.protocol.game import Describe
from nashplane.protocol.private import Reserve, Reserved
from nashplane.protocol.scores import Histogram
from nashplane.protocol.vetting import VettedPlayer
from nashplane.rows.memory import Rows
from nashplane.transport.local import LocalPlayer

ROWS = [[1, 2], [3, 4]]
MINUTE, DAY = 60, 24 * 60 * 60


def reserve(holder, share, run="a"):
    return holder.answer(Request(Reserve(share), run=run)).spent


def spend(holder, share, run="a", id=""):
    return holder.answer(replace(release(share=share, id=id), run=run))


def policy(holder):
    return holder.answer(Request(Describe())).policy


def shares(holder):
    return pytest.approx((policy(holder).remaining, policy(holder).reserved))


@pytest.fixture
def wait(monkeypatch):
    now = [1_800_000_000]
    monkeypatch.setattr(time, "time", lambda: now[0])
    return lambda seconds: now.__setitem__(0, now[0] + seconds)


def test_a_run_pays_from_its_reservation_and_others_from_the_rest():
    holder = private_holder(ROWS)
    assert reserve(holder, 0.6) == 0
    spend(holder, 0.5)
    assert shares(holder) == (0.4, 0.1)
    with pytest.raises(RefusedError, match=r"10\.00% of it is left in this run's reservation"):
        spend(holder, 0.2)
    for stranger in ("", "b"):
        with pytest.raises(RefusedError, match=r"an unfinished run holds 10\.00% until 2"):
            spend(holder, 0.45, stranger)
    spend(holder, 0.4, "b")
    holder.answer(Request(Histogram(np.ones(2), 0.0, np.zeros(1)), run="a"))
    assert [each.share for each in holder.ledger.entries()] == pytest.approx([0.5, 0.4, 0.1])


def test_a_reservation_counts_what_was_spent_and_replaces_the_last(tmp_path):
    holder = private_holder(ROWS, ledger=tmp_path / "ledger")
    reserve(holder, 1.0)
    spend(holder, 0.25)
    holder = private_holder(ROWS, ledger=tmp_path / "ledger")
    assert (reserve(holder, 1.0), shares(holder)) == (0.25, (0, 0.75))
    assert (reserve(holder, 0.0), shares(holder)) == (0.25, (0.75, 0))
    reserve(holder, 0.5, "b")
    assert reserve(holder, 0.5) == 0.25
    with pytest.raises(RefusedError, match="unfinished run"):
        reserve(holder, 0.6)
    assert shares(holder) == (0, 0.75)


def test_a_stored_answer_is_free_under_any_run():
    holder = private_holder(ROWS)
    first = spend(holder, 1.0, run="")
    assert (spend(holder, 1.0, run="resumed").values == first.values).all()


def test_of_many_coordinators_at_once_only_one_gets_the_whole_budget(tmp_path):
    holders = [private_holder(ROWS, ledger=tmp_path / "ledger") for _ in range(2)]

    def attempt(number):
        try:
            return reserve(holders[number % 2], 1.0, str(number)) == 0
        except RefusedError:
            return False

    with ThreadPoolExecutor(8) as threads:
        assert sum(threads.map(attempt, range(16))) == 1
    assert policy(holders[0]).ledger == policy(holders[1]).ledger != ""
    assert policy(private_holder(ROWS, ledger=tmp_path / "b")).ledger != policy(holders[0]).ledger
    assert policy(private_holder(ROWS)).ledger == ""


def test_an_unused_reservation_lapses_in_minutes_and_a_used_one_in_days(wait):
    holder = private_holder(ROWS)
    reserve(holder, 1.0)
    wait(9 * MINUTE)
    with pytest.raises(RefusedError, match="until 2027-01-15T08:10:00"):
        reserve(holder, 1.0, "b")
    wait(2 * MINUTE)
    reserve(holder, 1.0, "b")
    with pytest.raises(RefusedError):
        spend(holder, 0.1)
    spend(holder, 0.1, "b")
    wait(6 * DAY)
    assert shares(holder) == (0, 0.9)
    wait(2 * DAY)
    assert shares(holder) == (0.9, 0)
    assert reserve(holder, 1.0, "b") == 0.1


def test_a_clock_that_is_set_back_revives_no_reservation(wait):
    holder = private_holder(ROWS)
    reserve(holder, 1.0)
    wait(DAY)
    spend(holder, 1.0, "")
    wait(-DAY)
    with pytest.raises(RefusedError):
        spend(holder, 0.5)


def test_the_holder_can_end_a_reservation_while_it_serves(tmp_path, capsys):
    holder = private_holder(ROWS, ledger=tmp_path / "ledger")
    reserve(holder, 1.0)
    spend(holder, 0.25)
    assert main(["audit", str(tmp_path / "ledger")]) == 0
    assert "An unfinished run holds 75.0% until" in capsys.readouterr().out
    assert main(["audit", str(tmp_path / "ledger"), "--release", "--json"]) == 0
    report = json.loads(capsys.readouterr().out)["ledger"]
    assert (report["spent"]["share"], report["released"], report["reserved"]) == (0.25, 0.75, 0)
    assert shares(holder) == (0.75, 0)


@pytest.mark.parametrize(
    ("share", "run"), [(np.nan, "a"), (-0.1, "a"), (1.5, "a"), (0.5, ""), (0.5, "a" * 999)]
)
def test_an_unsound_reservation_is_refused(share, run):
    holder = private_holder(ROWS)
    with pytest.raises(InputError):
        reserve(holder, share, run)
    assert shares(holder) == (1, 0)


def test_vetting_and_the_audit_know_reservations_and_counts(tmp_path):
    recorder = Recorder(private_holder(ROWS), tmp_path / "transcript")
    player = VettedPlayer(LocalPlayer(recorder, "holder", threaded=False))
    counting, reserving = release("count"), Request(Reserve(0.5), run="a")
    for request in (Request(Describe()), reserving, counting, replace(counting, run="a")):
        player.ask(request).result()
    found = review(tmp_path / "transcript", Rows(np.array(ROWS, float)))
    assert (found.exact, found.share, found.replies["reserve"]) == (0, 0.25, 1)
    with pytest.raises(PlayerError, match="impossible share"):
        player.vet(reserving, Reserved(1.5))
