"""The records show the play itself, from any start, and a stall is told as what it is."""

import json
from itertools import pairwise

import numpy as np
import pytest

from nashplane import Ball, Ellipsoid, Hull, InputError, Lp, Network, solve
from nashplane.coordinator.strategies import STRATEGIES
from nashplane.coordinator.strategies.simultaneous import Simultaneous
from nashplane.training.results import decode_result, encode_result

SETS = Ellipsoid(np.diag([9.0, 1.0])), Ball(1, center=[4, 4])


@pytest.mark.parametrize("network", [None, Network(loss=0.2, staleness=3)], ids=["clean", "late"])
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_payoffs_and_regrets_are_those_of_the_records_points(strategy, network):
    result = solve(*SETS, strategy=strategy, network=network, max_rounds=40)
    paid = [each for each in result.history if each.payoffs]
    assert len(paid) >= (3 if network else result.rounds - (result.stop == "round limit"))
    for record in paid:
        first, second = record.points
        distance = np.linalg.norm(first - second)
        normal = (first - second) / distance
        middle = normal @ (first + second) / 2
        own = np.array([-np.linalg.norm([3, 1] * normal) - middle, middle - normal @ [4, 4] - 1])
        assert record.payoffs == pytest.approx(own, abs=1e-9)
        assert record.regrets == pytest.approx(distance / 2 - own, abs=1e-9)
        assert (*record.normal, record.offset) == pytest.approx((*normal, middle), abs=1e-9)
    last = result.history[-1]
    assert np.array_equal(last.points, result.points)
    assert (last.payoffs, last.distance) == (result.payoffs, result.upper)


def test_damped_play_is_recorded_where_the_players_stand():
    balls, start = (Ball(1, center=[0, 0]), Ball(1, center=[4, 0])), np.array([[0, 1], [4, -0.5]])
    history = solve(*balls, strategy=Simultaneous(0.5), start=start).history
    centers, points = np.array([[0, 0], [4, 0]]), start
    for record in history[1:6]:
        assert np.array(record.points) == pytest.approx(points)
        toward = points[::-1] - centers
        points = (points + centers + toward / np.linalg.norm(toward, axis=1)[:, None]) / 2


def test_records_show_play_that_moves_away_again():
    wedge = Hull([[0, 2], [10, 1], [0, 5]]), Hull([[-30, 0], [12, 0], [-30, -5]])
    history = solve(*wedge, strategy="admm").history
    assert any(each.distance > each.upper * 1.0001 for each in history)
    assert all(new.upper <= old.upper * (1 + 1e-12) for old, new in pairwise(history))


def test_one_player_moves_alone():
    history = solve(*SETS, strategy="asynchronous").history[:-1]
    assert {(0,), (1,)} <= {each.moved for each in history} <= {(), (0,), (1,)}
    for old, new in pairwise(history):
        assert new.moved == tuple(i for i in (0, 1) if (old.points[i] != new.points[i]).any())


@pytest.mark.parametrize("strategy", ["fan", "gilbert", "best-response"])
def test_a_start_outside_the_sets_never_enters_the_bound(strategy):
    balls = Ball(1, center=[0, 0]), Ball(1, center=[3, 0])
    result = solve(*balls, strategy=strategy, start=[[1.5, 2], [1.5, 2]], tol=1e-3)
    assert np.array(result.history[1].points) == pytest.approx(np.array([[0.6, 0.8], [2.4, 0.8]]))
    assert result.status == "separated"
    assert all(each.upper >= 1 - 1e-12 for each in result.history)


@pytest.mark.parametrize("start", [[1, 2], [[1, 2]], [[1], [2]], [[1, 2], [3]], [[1, np.nan]] * 2])
def test_a_bad_start_is_refused(start):
    with pytest.raises(InputError, match="start"):
        solve(*SETS, start=start)


class Idle:
    def play(self, game):
        for _ in range(60):
            game.extremes(game.pair.normal[None])
            yield


def test_patience_is_a_setting_and_a_stall_is_not_blamed_on_floating_point():
    result = solve(*SETS, strategy=Idle(), patience=5)
    assert (result.stop, result.rounds) == ("stalled", 8)
    assert "stopped improving for 6 rounds, at a gap of 0.57: raise patience" in result.reason
    assert "no further move" in solve(*SETS, strategy=Idle(), patience=np.inf).reason


def test_records_that_were_stored_without_the_play_still_load():
    result = solve(*SETS)
    stored = json.loads(encode_result(result))
    for record in stored["history"]:
        del record["moved"], record["distance"]
    last = decode_result(json.dumps(stored).encode(), Lp(2)).history[-1]
    assert (last.regrets, last.moved) == (result.regrets, ())
