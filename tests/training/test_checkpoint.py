"""Resuming a run from its checkpoint, in this release and in one that asks other questions."""

import json
import shutil
import sqlite3
import stat
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support.training import Cut, accuracy, classes, private_players

from nashplane import (
    Ball,
    ChartedSpace,
    Hull,
    InputError,
    PlayerError,
    Polytope,
    fit,
    solve,
    solve_ramp,
)
from nashplane.coordinator.private import moves, schedule, whitening
from nashplane.coordinator.strategies import fan, gaussian
from nashplane.players.exact import ExactHolder
from nashplane.protocol.game import Extremes
from nashplane.training.store import Store
from nashplane.transport.local import LocalPlayer

A, B = np.random.default_rng(0).normal([[[0.8]], [[0]]], size=(2, 60, 9))
VERSION_1 = Path(__file__).parent / "fixtures" / "version-1"


def second(cut_at=None, rows=B):
    player = LocalPlayer(holder := Cut(ExactHolder(Hull(rows)), cut_at), "B", threaded=False)
    player.asked = holder.asked
    return player


@pytest.fixture
def path(tmp_path):
    """The checkpoint of a run in which the second player's fourth answer never arrived."""
    with pytest.raises(PlayerError):
        solve(Hull(A), second(4), nu=0.7, checkpoint=tmp_path / "run")
    return tmp_path / "run"


def test_a_resumed_run_asks_only_what_is_missing_and_a_finished_one_nothing(path):
    resumed = solve(Hull(A), player := second(), nu=0.7, checkpoint=path)
    assert resumed.status == "separated"
    assert resumed.upper == pytest.approx(solve(Hull(A), Hull(B), nu=0.7).upper, rel=2e-6)
    assert len(resumed.history) == resumed.rounds == 1 + 3 + len(player.asked)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600

    again = solve(Hull(A), player := second(), nu=0.7, checkpoint=path)
    np.testing.assert_equal(vars(again) | {"history": ()}, vars(resumed) | {"history": ()})
    np.testing.assert_equal(*([vars(each) for each in run.history] for run in (again, resumed)))
    assert not player.asked


def test_a_higher_limit_or_a_finer_tolerance_goes_on_from_the_same_file(tmp_path):
    settings = {"nu": 0.7, "checkpoint": tmp_path / "run"}
    assert solve(Hull(A), Hull(B), max_rounds=3, **settings).status == "undecided"
    assert solve(Hull(A), Hull(B), tol=1e-2, **settings).gap > 1e-8
    assert solve(Hull(A), Hull(B), tol=1e-8, **settings).gap <= 1e-8


def test_an_exact_run_goes_on_from_its_last_normal_in_a_release_with_other_questions(
    tmp_path, monkeypatch
):
    with pytest.raises(PlayerError):
        solve(Hull(A), before := second(4), nu=0.7, checkpoint=tmp_path / "run")
    monkeypatch.setattr(gaussian, "RIDGES", np.array([0, 1.0]))
    monkeypatch.setattr(fan, "STEPS", fan.STEPS[::2])
    result = solve(Hull(A), after := second(), nu=0.7, checkpoint=tmp_path / "run")
    assert result.upper == pytest.approx(solve(Hull(A), Hull(B), nu=0.7).upper, rel=2e-6)
    np.testing.assert_allclose(after.asked[0].normals[0], before.asked[-1].normals[0])


def test_one_changed_cell_is_refused(path):
    changed = B.copy()
    changed[17, 2] += 1e-9
    with pytest.raises(InputError, match="rows or settings of B have changed"):
        solve(Hull(A), second(rows=changed), nu=0.7, checkpoint=path)


def test_other_settings_are_refused(path):
    before = path.read_bytes()
    with pytest.raises(InputError, match=r"other settings \(its margin\)"):
        solve(Hull(A), Hull(B), nu=0.8, checkpoint=path)
    assert path.read_bytes() == before


def with_a_flipped_answer(data):
    with closing(sqlite3.connect(":memory:")) as database:
        database.deserialize(data)
        query = "SELECT name, value FROM entries WHERE name LIKE '%answer%'"
        name, value = database.execute(query).fetchone()
        flipped = value[:50] + bytes([value[50] ^ 1]) + value[51:]
        with database:
            database.execute("UPDATE entries SET value = ? WHERE name = ?", (flipped, name))
        return database.serialize()


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda data: data[:-4096], "cut off"),
        (lambda data: data[:200], "cut off"),
        (with_a_flipped_answer, "damaged"),
        (lambda data: data[:63] + b"\4" + data[64:], "version 4: upgrade"),
        (lambda data: data[:68] + b"else" + data[72:], "not a checkpoint"),
        (lambda data: b"age,dose\n60,1\n", "not a checkpoint"),
        (lambda _: (VERSION_1 / "exact" / "run").read_bytes()[:-1], "cut off"),
        (lambda _: (VERSION_1 / "exact" / "run").read_bytes()[:-1] + b"!", "damaged"),
    ],
)
def test_a_spoiled_file_is_refused_and_kept(path, spoil, cause):
    path.write_bytes(spoiled := spoil(path.read_bytes()))
    with pytest.raises(InputError, match=cause):
        solve(Hull(A), Hull(B), nu=0.7, checkpoint=path)
    assert path.read_bytes() == spoiled


def test_two_runs_cannot_share_a_file(path):
    with closing(Store(path)), pytest.raises(InputError, match="another run"):
        solve(Hull(A), Hull(B), nu=0.7, checkpoint=path)


def test_a_new_answer_must_agree_with_the_replayed_ones(path):
    class Retreating(ExactHolder):
        def answer(self, request):
            answer = super().answer(request)
            if isinstance(answer, Extremes):
                return replace(answer, points=(answer.points + B.mean(axis=0)) / 2, thresholds=None)
            return answer

    with pytest.raises(PlayerError, match="B: contradicts itself"):
        solve(Hull(A), LocalPlayer(Retreating(Hull(B)), "B", False), nu=0.7, checkpoint=path)


def paid_once(players):
    """Whether the budgets are spent, and on the same questions at both holders."""
    ours, theirs = ([(e.statistic, e.share) for e in each.ledger.entries()] for each in players)
    return ours == theirs and sum(share for _, share in ours) == pytest.approx(1)


@pytest.mark.slow
@pytest.mark.parametrize("cut_at", [1, 5, 9, 17])
@pytest.mark.parametrize("train", [solve, solve_ramp])
def test_a_private_run_goes_on_in_a_release_with_other_questions(
    tmp_path, monkeypatch, train, cut_at
):
    rows = classes()
    with pytest.raises(PlayerError):
        train(*private_players(tmp_path, rows, cut_at), checkpoint=tmp_path / "run")
    monkeypatch.setattr(whitening, "SPREAD_FLOOR", 0.8)
    monkeypatch.setattr(
        whitening, "FROM_BOUNDS", [(name, 1.5 * part) for name, part in whitening.FROM_BOUNDS]
    )
    monkeypatch.setattr(schedule, "OPENING_ROUNDS", 5)
    monkeypatch.setattr(moves, "TURN", 0.2)
    monkeypatch.setitem(moves.SIGMAS, "ramp", 0.9)
    result = train(*(players := private_players(tmp_path, rows)), checkpoint=tmp_path / "run")
    assert result.status == "trained"
    assert accuracy(result, *rows) > 0.94
    assert paid_once(players)
    assert len(players[0].ledger.entries()) == result.rounds - 1
    assert len(players[1].asked) == result.rounds - cut_at

    monkeypatch.undo()
    again = train(*(players := private_players(tmp_path, rows)), checkpoint=tmp_path / "run")
    np.testing.assert_array_equal(again.coef, result.coef)
    assert not players[0].asked


def stored(name, tmp_path):
    folder = shutil.copytree(VERSION_1 / name, tmp_path / name)
    return folder, json.loads((VERSION_1 / "planes.json").read_text()).get(name)


@pytest.mark.parametrize(
    ("name", "train", "settings", "other"),
    [
        ("finished", solve, {}, {"nu": 0.5}),
        ("finished-nu", solve, {"nu": 0.1, "allowance": 0.5}, {"allowance": 0.4}),
        ("finished-ramp", solve_ramp, {}, {"max_rounds": 12}),
    ],
)
def test_a_finished_run_of_version_1_gives_its_model_again(tmp_path, name, train, settings, other):
    folder, plane = stored(name, tmp_path)
    players = private_players(folder, classes())
    left = players[0].ledger.remaining()
    with pytest.raises(InputError, match="other settings"):
        train(*players, checkpoint=folder / "run", **settings | other)
    for _ in range(2):
        result = train(*players, checkpoint=folder / "run", **settings)
        np.testing.assert_allclose([*result.coef, result.intercept], plane, rtol=1e-7)
    assert not players[0].asked
    assert players[0].ledger.remaining() == left


def test_an_unfinished_private_run_of_version_1_goes_on(tmp_path):
    folder, _ = stored("unfinished", tmp_path)
    result = solve(*(players := private_players(folder, classes())), checkpoint=folder / "run")
    assert result.status == "trained"
    assert accuracy(result, *classes()) > 0.94
    assert len(players[1].asked) <= result.rounds - 12
    assert players[1].ledger.remaining() < 0.05


def test_three_classes_of_version_1_go_on_with_their_second_pair(tmp_path):
    folder, plane = stored("three-classes", tmp_path)
    model = fit(private_players(folder, rows := classes(3)), checkpoint=folder / "run")
    np.testing.assert_allclose([*model.planes[0].coef, model.planes[0].intercept], plane, rtol=1e-7)
    for (first, other), result in zip(model.pairs, model.results, strict=True):
        assert accuracy(result, rows[first], rows[other]) > 0.94


def test_an_exact_run_of_version_1_goes_on(tmp_path):
    folder, _ = stored("exact", tmp_path)
    hulls = [Hull(rows) for rows in classes(rows=60, apart=1.5)]
    result = solve(*hulls, nu=0.7, checkpoint=folder / "run")
    assert result.upper == pytest.approx(solve(*hulls, nu=0.7).upper, rel=2e-6)
    assert result.status == "separated"


def test_a_finished_run_is_not_given_again_for_another_norm_of_the_same_name(tmp_path):
    class Stretched(ChartedSpace):
        def __init__(self, factor):
            super().__init__()
            self.factor = factor

        def matrix(self, dimension):
            return np.diag(np.geomspace(1, self.factor, dimension))

    for factor in (1, 5, 5):
        settings = {"space": Stretched(factor), "nu": 0.7}
        kept = solve(Hull(A), Hull(B), checkpoint=tmp_path / "run", **settings)
        assert kept.upper == pytest.approx(solve(Hull(A), Hull(B), **settings).upper, rel=2e-6)


def cut_square(cut):
    return Polytope([[1, 0], [0, 1], [-1, 0], [0, -1], [-1, -1]], [6, 6, -4, -4, -8 - cut])


def one_uncertain_row(radius):
    rows = [[5, 5], [3, 20], [20, 3], [20, 20]]
    return Hull(rows, uncertainty=Ball(1), radii=[radius, 1, 1, 1])


@pytest.mark.parametrize("make", [cut_square, one_uncertain_row])
def test_a_change_that_the_fingerprint_misses_gets_its_own_certificate(tmp_path, make):
    for size in (0.2, 0.9, 0.9):
        result = solve(make(size), Hull([[0, 0]]), checkpoint=tmp_path / "run")
        exact = (8 + size) / 2**0.5 if make is cut_square else 50**0.5 - size
        assert (result.lower, result.upper) == pytest.approx((exact, exact), rel=2e-6)
