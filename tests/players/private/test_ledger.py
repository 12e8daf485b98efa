"""The ledger across restarts, crashes, threads and processes."""

import resource
import shutil
import signal
import sqlite3
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support.privacy import private_holder, release, write_csv

from nashplane import InputError
from nashplane.accounting import Budget
from nashplane.errors import RefusedError
from nashplane.players.private.ledger import Ledger
from nashplane.players.private.opening import open_private_holder
from nashplane.protocol import Request
from nashplane.protocol.game import Describe
from nashplane.protocol.private import Reserve

ROWS = [[1, 2], [3, 4]]
VERSION_1 = Path(__file__).parent / "fixtures" / "version-1.ledger"
# Spends a budget in 200 parts, and prints each answer that it would have sent.
SPENDER = """
import contextlib, sys, numpy as np
from nashplane.accounting import Budget
from nashplane.errors import RefusedError
from nashplane.players.private.ledger import Ledger
ledger = Ledger(Budget(1.0), sys.argv[1])
with contextlib.suppress(RefusedError):
    for n in range(1000):
        key = f"{sys.argv[2]}{n}"
        ledger.charge(key.encode(), "sum", 1 / 200, lambda share: (np.array([n]), 1.0))
        print(key, flush=True)
        if n == 20 and sys.argv[2] == "pause":
            ledger.charge(b"unsent", "sum", 0.5, lambda _: print("inside", flush=True) or input())
"""


def spender(path, name):
    command = [sys.executable, "-c", SPENDER, str(path), name]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def remaining(holder):
    return holder.answer(Request(Describe())).policy.remaining


def test_a_budget_for_three_answers_across_a_restart_and_a_resend(tmp_path):
    questions = [release(share=1 / 3, id=str(n)) for n in range(4)]
    holder = private_holder(ROWS, ledger=tmp_path / "ledger")
    answers = [holder.answer(question) for question in questions[:2]]
    assert remaining(holder) == remaining(holder) == pytest.approx(1 / 3)
    holder = private_holder(ROWS, ledger=tmp_path / "ledger")
    assert (holder.answer(questions[1]).values == answers[1].values).all()
    assert remaining(holder) == pytest.approx(1 / 3)
    holder.answer(questions[2])
    with pytest.raises(RefusedError, match="budget"):
        holder.answer(questions[3])
    assert (holder.answer(questions[0]).values == answers[0].values).all()
    assert [entry.statistic for entry in holder.ledger.entries()] == ["sum"] * 3


def test_an_old_id_does_not_buy_a_new_question():
    holder = private_holder(ROWS)
    holder.answer(release(id="same"))
    holder.answer(release(id="same", radius=2.0))
    assert holder.ledger.remaining() == 0.5


def test_editing_the_rows_or_linking_the_file_keeps_the_ledger(tmp_path):
    bounds = write_csv(tmp_path / "bounds.csv", "column,low,high", [["x", 0, 9], ["y", 0, 9]])
    table = write_csv(tmp_path / "a.csv", "x,y", ROWS)
    holder = open_private_holder(table, bounds, 1.0)
    assert "NEW" in holder.summary()
    holder.answer(release())
    write_csv(table, "x,y", [*ROWS, [5, 6]])
    (tmp_path / "link.csv").symlink_to(table)
    holder = open_private_holder(tmp_path / "link.csv", bounds, 1.0)
    assert remaining(holder) == 0.75
    assert "NEW" not in holder.summary()
    assert (tmp_path / "a.csv.ledger").stat().st_mode & 0o777 == 0o600


def test_a_restart_cannot_change_the_budget(tmp_path):
    Ledger(Budget(1.0), tmp_path / "ledger")
    with pytest.raises(InputError, match="holds a budget of epsilon 1,"):
        Ledger(Budget(2.0), tmp_path / "ledger")


@pytest.mark.parametrize("kept", [0, 50, 4096 + 50])
def test_a_ledger_that_was_cut_off_is_refused_and_left_alone(tmp_path, kept):
    path = tmp_path / "ledger"
    private_holder(ROWS, ledger=path).answer(release())
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError, match="damaged"):
        Ledger(Budget(1.0), path)
    assert path.stat().st_size == kept


def test_no_answer_leaves_once_the_ledger_has_been_deleted(tmp_path):
    holder = private_holder(ROWS, ledger=tmp_path / "ledger")
    (tmp_path / "ledger").unlink()
    with pytest.raises(RefusedError, match="ledger cannot be used"):
        holder.answer(release())


def test_threads_share_one_budget_and_one_answer_to_each_request(tmp_path):
    holders = [private_holder(ROWS, ledger=tmp_path / "ledger") for _ in range(2)]

    def ask(n):
        try:
            return holders[n % 2].answer(release(share=0.1, id=str(n // 4))).values.tobytes()
        except RefusedError:
            return None

    with ThreadPoolExecutor(8) as threads:
        answers = [answer for answer in threads.map(ask, range(80)) if answer]
    assert (len(set(answers)), len(answers), holders[0].ledger.remaining()) == (10, 40, 0)


def test_two_processes_that_start_together_share_one_budget(tmp_path):
    rivals = [spender(tmp_path / "ledger", name) for name in "ab"]
    sent = [line for rival in rivals for line in rival.communicate()[0].split()]
    assert [rival.returncode for rival in rivals] == [0, 0]
    assert len(sent) == len(Ledger(None, tmp_path / "ledger").entries()) == 200


def test_every_answer_sent_before_a_kill_is_on_record(tmp_path):
    with spender(tmp_path / "ledger", "pause") as process:
        sent = list(iter(process.stdout.readline, "inside\n"))
        process.send_signal(signal.SIGKILL)
    ledger = Ledger(Budget(1.0), tmp_path / "ledger")
    assert len(ledger.entries()) == len(sent) == 21
    assert ledger.charge(b"pause20", "sum", 1 / 200, None)[0] == [20]


def execute(path, statement):
    with closing(sqlite3.connect(path)) as database, database:
        return database.execute(statement).fetchall()


def test_a_ledger_of_version_1_is_upgraded_whole_and_a_newer_one_is_refused(tmp_path):
    path = shutil.copy(VERSION_1, tmp_path)
    ((stored,),) = execute(path, "SELECT answer FROM answers")
    assert Ledger(None, path).remaining() == 0.75
    assert Path(path).read_bytes() == VERSION_1.read_bytes()
    holder = private_holder(ROWS, ledger=path)
    assert holder.answer(replace(release(id="stored"), run="new")).values.tobytes() == stored
    assert [(each.statistic, each.share) for each in holder.ledger.entries()] == [("sum", 0.25)]
    holder.answer(release(id="next"))
    assert (Ledger(None, path).remaining(), Ledger(None, path).name) == (0.5, holder.ledger.name)
    assert execute(path, "PRAGMA user_version") == [(3,)]
    execute(path, "PRAGMA user_version = 4")
    with pytest.raises(InputError, match="newer release"):
        Ledger(None, path)


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE answers SET share = share / 2",
        "UPDATE answers SET share = -share",
        "UPDATE answers SET share = 1e-150, statistic = 'extreme'",
        "UPDATE answers SET statistic = 'sun'",
        "UPDATE answers SET answer = x'000000000000f87f'",
        "UPDATE answers SET rowid = 2",
        "UPDATE budget SET epsilon = 4",
        "DELETE FROM budget",
    ],
)
def test_a_ledger_of_version_1_that_contradicts_itself_is_refused_and_left_alone(tmp_path, damage):
    path = Path(shutil.copy(VERSION_1, tmp_path))
    execute(path, damage)
    before = path.read_bytes()
    with pytest.raises(InputError, match="damaged"):
        Ledger(Budget(1.0), path)
    assert path.read_bytes() == before


@pytest.fixture
def used(tmp_path):
    holder = private_holder(ROWS, ledger=tmp_path / "ledger")
    holder.answer(Request(Reserve(0.9), run="run"))
    holder.answer(replace(release(share=0.7), run="run"))
    holder.answer(release(share=0.05))
    return holder


def test_every_flipped_bit_in_a_share_is_refused(used):
    path, share = used.ledger.path, struct.pack(">d", 0.7)
    data = path.read_bytes()
    # In the answer, and in the run's total, which is the last copy that was written.
    for start in (data.index(share), data.index(share + struct.pack(">d", 0.9))):
        for bit in range(64):
            damaged = bytearray(data)
            damaged[start + bit // 8] ^= 1 << bit % 8
            path.write_bytes(damaged)
            with pytest.raises(InputError, match="damaged"):
                Ledger(None, path)


def test_a_flipped_bit_anywhere_is_refused_or_changes_nothing(used, tmp_path):
    def contents(ledger):
        answers = execute(ledger.path, "SELECT * FROM answers")
        return ledger.budget, ledger.name, ledger.balance(), answers

    data, expected, refused = used.ledger.path.read_bytes(), contents(used.ledger), 0
    for place in np.flatnonzero(np.frombuffer(data, np.uint8)).tolist():
        damaged = bytearray(data)
        damaged[place] ^= 1 << place % 8
        (tmp_path / "copy").write_bytes(damaged)
        try:
            assert contents(Ledger(None, tmp_path / "copy")) == expected
        except InputError:
            refused += 1
    assert refused > 400


@pytest.mark.parametrize(
    "rows", ["answers WHERE rowid = 1", "answers WHERE rowid = 2", "answers", "runs", "budget"]
)
def test_a_missing_row_is_refused(used, rows):
    execute(used.ledger.path, f"DELETE FROM {rows}")
    with pytest.raises(InputError, match="damaged"):
        Ledger(None, used.ledger.path)


@pytest.mark.parametrize("damage", ["runs SET spent = 0", "answers SET answer = zeroblob(16)"])
def test_damage_while_serving_is_refused(used, damage):
    execute(used.ledger.path, f"UPDATE {damage}")
    with pytest.raises(RefusedError, match="damaged"):
        used.answer(release(share=0.05))


def test_commits_are_synced_on_every_system(used):
    for setting, value in {"synchronous": 3, "fullfsync": 1, "busy_timeout": 600_000}.items():
        assert used.ledger._database.execute(f"PRAGMA {setting}").fetchone() == (value,)


@pytest.mark.parametrize("room", [0, 5000])
def test_a_full_disk_leaves_no_half_made_ledger(tmp_path, room):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(InputError, match=r"rows\.ledger cannot be made"):
            Ledger(Budget(1.0), tmp_path / "rows.ledger")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(tmp_path.iterdir())
    assert Ledger(Budget(1.0), tmp_path / "rows.ledger").is_new
