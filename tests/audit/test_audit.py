"""The audit against a brute-force search that knows only the points that were sent."""

import json
import shutil
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from support.privacy import classes, private_holder, release, write_csv
from support.sites import holder_of, saved, study

from nashplane import Hull, InputError, solve
from nashplane.audit.review import review
from nashplane.cli.main import main
from nashplane.errors import RefusedError
from nashplane.players.exact import ExactHolder
from nashplane.players.transcript import Recorder, read_transcript
from nashplane.protocol import Batch, Request
from nashplane.protocol.game import Describe, Extreme, Extremes
from nashplane.protocol.tally import Tally
from nashplane.rows.memory import Rows
from nashplane.sources.table import read_table
from nashplane.transport.local import LocalPlayer

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "transcript"


def recorded(holder, path):
    recorder = Recorder(holder, path)
    recorder.answer(Request(Describe()))
    return recorder


def play(holder, other, path, **settings):
    return solve(Hull(other), LocalPlayer(Recorder(holder, path), "audited", False), **settings)


def sent_points(path):
    answers = [reply.answer for reply in read_transcript(path)]
    return np.unique(np.vstack([a.points for a in answers if isinstance(a, Extremes)]), axis=0)


def audit(capsys, *arguments):
    assert main(["audit", *map(str, arguments)]) == 0
    return capsys.readouterr().out


@pytest.mark.parametrize("as_stored", [np.asarray, sparse.csr_array])
def test_under_a_hard_margin_replies_are_rows(path, as_stored):
    other, rows = classes((60, 60), apart=9)
    play(ExactHolder(Hull(as_stored(rows))), other, path)
    distances = np.abs(rows[:, None] - sent_points(path)).max(axis=2)
    expected = tuple(np.flatnonzero(distances.min(axis=1) < 1e-12))
    assert len(expected) > 2
    assert review(path, Rows(as_stored(rows))).disclosure.equal_rows == expected


def test_a_blend_of_two_rows_isolates_them(path):
    rows = classes((9, 9))[0]
    recorded(ExactHolder(Hull(rows)), path).answer(Request(Extreme(np.ones((1, 5)), 1.5)))
    found = review(path, Rows(rows)).disclosure
    assert set(found.isolated_rows) == set(rows.sum(axis=1).argsort()[:2])


@pytest.mark.parametrize("k", [16.0, 16.3])
def test_pairs_that_isolate_rows_are_those_that_brute_force_finds(path, k):
    rows = classes((40, 40))[0]
    normals = 1 + 0.3 * np.random.default_rng(0).standard_normal((40, 5))
    recorded(ExactHolder(Hull(rows)), path).answer(Request(Extreme(normals, k)))
    differences, pairs, expected = rows[:, None] - rows, 0, set()
    for p, q in combinations(sent_points(path), 2):
        for weight in {1, k % 1, 1 - k % 1} - {0}:
            hits = np.argwhere(np.abs(k * (p - q) - weight * differences).max(axis=2) < 1e-9)
            hits = [hit for hit in hits if hit[0] != hit[1]]
            pairs += len(hits)
            expected.update(np.ravel(hits).tolist())
    found = review(path, Rows(rows)).disclosure
    assert pairs > 0
    assert (found.isolating_pairs, set(found.isolated_rows)) == (pairs, expected)
    assert (found.equal_rows, found.rebuilt) == ((), found.points)


def test_two_values_of_k_isolate_one_row_and_all_its_copies(path):
    rows = np.array([[0, 7.0], [1, 2], [2, 9], [3, 1], [2, 9], [8, 8], [-1, 3]])
    holder = recorded(ExactHolder(Hull(rows)), path)
    for k in (3.0, 4.0):
        holder.answer(Request(Extreme(np.array([[1.0, 0]]), k)))
    assert review(path, Rows(rows)).disclosure.isolated_rows == (2, 4)


def test_the_same_questions_disclose_rows_without_noise_and_none_with_it(tmp_path):
    rows, found = classes((40, 40))[0], {}
    normals = 1 + 0.3 * np.random.default_rng(0).standard_normal((20, 5))
    for name, holder in {"exact": ExactHolder(Hull(rows)), "private": private_holder(rows)}.items():
        recorder = recorded(holder, tmp_path / name)
        for k in (1.0, 12.0):
            for normal in normals:
                recorder.answer(release("extreme", 0.02, 5, radius=99.0, normal=normal, k=k))
        found[name] = review(tmp_path / name, Rows(rows))
    assert found["exact"].disclosure.equal_rows
    assert found["exact"].disclosure.isolated_rows
    assert (found["private"].disclosure.points, found["private"].disclosure.rows) == (40, ())
    assert (found["private"].exact, found["private"].share) == (0, pytest.approx(0.8))


def test_a_transcript_is_private_keeps_refusals_and_outlives_a_torn_line(path):
    holder = recorded(private_holder([[1, 2]]), path)
    holder.answer(release())
    with path.open("ab") as file:
        file.write(b'{"time": "20')
    holder = Recorder(private_holder([[1, 2]]), path)
    holder.answer(release())
    with pytest.raises(RefusedError):
        holder.answer(Request(Extreme(np.ones((1, 2)))))
    found = review(path, Rows(np.array([[1.0, 2]])))
    assert found.replies == {"describe": 1, "sum": 2, "unreadable": 1, "refusal": 1}
    assert path.stat().st_mode & 0o777 == 0o600


def test_another_file_is_never_appended_to(tmp_path):
    table = write_csv(tmp_path / "a.csv", "x,y", [[1, 2]])
    with pytest.raises(InputError, match="not a transcript"):
        Recorder(private_holder([[1, 2]]), table)
    assert table.read_text() == "x,y\n1,2\n"


def test_the_command_names_rows_when_the_sites_order_their_columns_differently(
    tmp_path, path, capsys
):
    first = write_csv(tmp_path / "a.csv", "age,dose", [[60, 1], [70, 2]])
    second = write_csv(tmp_path / "b.csv", "dose,age", [[9, 20], [1, 50], [5, 5]])
    seats = [ExactHolder(read_table(first)), Recorder(ExactHolder(read_table(second)), path)]
    solve(*(LocalPlayer(each, str(n), False) for n, each in enumerate(seats)))
    assert 2 in json.loads(audit(capsys, path, second, "--json"))["equal_rows"]
    assert "were exact" in audit(capsys, path, second)
    write_csv(second, "dose,age", [[8, 21], [2, 51], [6, 6]])
    assert "reproduce none" in audit(capsys, path, second)
    assert main(["audit", str(path), str(first)]) == 2


def test_the_command_lists_a_ledger(tmp_path, capsys):
    holder = private_holder([[1, 2]], ledger=tmp_path / "ledger")
    for name, statistic in enumerate(("sum", "sum", "spread")):
        holder.answer(release(statistic, id=str(name)))
    lines = audit(capsys, tmp_path / "ledger").splitlines()
    assert "75.0% of the budget of epsilon 1" in lines[0]
    assert [line.split()[1:] for line in lines[2:]] == [
        ["sum", "2", "50.00%"],
        ["spread", "1", "25.00%"],
    ]
    assert main(["audit", "--ledger", str(tmp_path / "missing")]) == 2
    assert not (tmp_path / "missing").exists()


def test_a_transcript_of_version_1_opens_and_a_newer_one_is_refused(path):
    shutil.copy(FIXTURES / "version-1.transcript", path)
    rows = Rows(np.array([[1.0, 2], [3, 4]]))
    assert review(path, rows).disclosure.equal_rows == (0,)
    path.write_bytes(path.read_bytes().replace(b'"version": 1', b'"version": 2'))
    with pytest.raises(InputError, match="newer release"):
        review(path, rows)


def test_a_bin_that_holds_one_row_discloses_it_by_its_place_in_the_table(path, capsys):
    table = study(60)
    (file,) = saved([table]).split()
    holder, normal = recorded(holder_of(file), path), np.array([[1.0, 0, 0]])
    requests, expected = [], []
    for label, rows in table.groupby("disease"):
        ages = rows.age.sort_values()
        # The three lowest bins hold ten rows, one and two.
        edges = ages.rolling(2).mean().iloc[[10, 11, 13]].to_numpy()[None]
        requests.append(Request(Tally(normal, edges, np.zeros(3), 10.0), label=label))
        expected.append(ages.index[10:13] + 1)
    holder.answer(Request(Batch(tuple(requests))))
    found = json.loads(audit(capsys, path, file, "--label", "disease", "--json"))
    assert found["equal_rows"] == sorted(each[0] for each in expected)
    assert found["isolated_rows"] == sorted(np.concatenate(expected))
    assert (found["rows"], found["replies"]["tally"]) == (60, 2)
