"""Play over a network that loses, delays and changes replies."""

import numpy as np
import pytest
from support.networks import assert_true_bounds

from nashplane import (
    Ball,
    Ellipsoid,
    Hull,
    InputError,
    Mahalanobis,
    Network,
    Strategic,
    Team,
    gain_from_lying,
    solve,
)
from nashplane.coordinator.network import Link
from nashplane.players.exact import ExactHolder
from nashplane.protocol import Request
from nashplane.protocol.game import Extreme
from nashplane.transport.local import LocalPlayer

ROWS = np.random.default_rng(0).normal(size=(2, 40, 4)) * [1, 2, 0.5, 1]
ROWS[0] += [3, 3, 1, 0]
SMOOTH = Ellipsoid(np.diag([9.0, 1.0])), Ball(1, center=[4, 4])
HULLS = Hull(ROWS[0], 0.125), Hull(ROWS[1], 0.125)


@pytest.mark.parametrize("seed", range(48))
def test_the_distance_lies_within_the_bounds_in_every_round(seed):
    assert_true_bounds(seed)


@pytest.mark.parametrize("sets", [SMOOTH, HULLS], ids=["smooth", "hulls"])
@pytest.mark.parametrize("network", [Network(loss=0.3), Network(staleness=5)], ids=["loss", "late"])
@pytest.mark.parametrize("strategy", ["fan", "simultaneous"])
def test_lost_or_stale_replies_cost_only_rounds(strategy, network, sets):
    result, clean = (solve(*sets, strategy=strategy, network=each) for each in (network, None))
    assert result.status == "separated"
    assert result.upper == pytest.approx(clean.upper, rel=2e-6)
    assert result.rounds > clean.rounds
    assert result.regrets == pytest.approx((0, 0), abs=1e-4)


def test_the_seed_fixes_the_run():
    def bounds(seed):
        network = Network(loss=0.3, staleness=2, noise=1e-4, seed=seed)
        return [(each.lower, each.upper) for each in solve(*SMOOTH, network=network).history]

    assert bounds(1) == bounds(1) != bounds(2)


@pytest.mark.parametrize("noise", [1e-2, 1e-4])
@pytest.mark.parametrize(
    "settings", [{}, {"nu": 0.5, "standardize": True}, {"space": Mahalanobis(np.eye(4) + 0.5)}]
)
def test_noise_leaves_a_gap_of_its_own_size_and_is_named(noise, settings):
    result, clean = (
        solve(*HULLS, network=Network(noise=noise), **settings),
        solve(*HULLS, **settings),
    )
    assert (result.stop, "network's noise" in result.reason) == ("stalled", True)
    assert result.lower < clean.lower <= clean.upper < result.upper < result.lower + 30 * noise


def test_noise_hides_whether_sets_meet():
    result = solve(Hull(ROWS[0]), Hull(ROWS[0] + 0.5), network=Network(noise=1e-3))
    assert (result.status, result.lower) == ("undecided", 0)
    assert "overlap, or are nearer than the network's noise" in result.reason


def test_a_team_plays_behind_one_link():
    team = Team(Hull(ROWS[0, :15]), Hull(ROWS[0, 15:]))
    result = solve(team, Hull(ROWS[1]), nu=0.4, network=Network(loss=0.3, staleness=2))
    assert result.status == "separated"
    assert result.upper == pytest.approx(solve(*map(Hull, ROWS), nu=0.4).upper, rel=2e-6)


def test_a_link_rounds_to_its_grid_and_knows_its_error():
    ball, normals = Ball(1, center=[4, 4]), np.random.default_rng(0).normal(size=(64, 2))
    player = LocalPlayer(ExactHolder(ball), "ball", threaded=False)
    link = Link(player, Network(bits=2), ball.moments(2), [])
    points = link.ask(Request(Extreme(normals))).result().points
    assert np.unique(points) == pytest.approx([3, 11 / 3, 13 / 3, 5])
    assert link.error == pytest.approx([1 / 3, 1 / 3])
    assert 0.3 < np.abs(points - ball.extreme_points(normals)).max() <= 1 / 3


def test_records_count_the_bits_and_the_delay_of_each_trip():
    network = Network(delay=1000, bits=16)
    first, second = solve(*SMOOTH, strategy="best-response", network=network).history[:2]
    # Each player sends a response and an extreme point, of two coordinates each.
    assert second.bytes_received == 2 * 2 * 2 * 16 / 8
    assert (first.seconds // 1000, second.seconds // 1000) == (1, 3)
    assert solve(*SMOOTH, network=Network(delay=1000), time_limit=2500).stop == "time limit"


def test_a_checkpoint_tells_networks_apart(tmp_path):
    path, network = tmp_path / "run", Network(loss=0.3)
    first = solve(*HULLS, network=network, checkpoint=path)
    again = solve(*HULLS, network=network, checkpoint=path)
    assert [each.moved for each in again.history] == [each.moved for each in first.history]
    with pytest.raises(InputError, match="its network"):
        solve(*HULLS, checkpoint=path)


@pytest.mark.parametrize(
    "setting", [{"loss": 1}, {"noise": np.nan}, {"bits": 0}, {"staleness": 1.5}, {"delay": "1"}]
)
def test_a_bad_network_is_refused(setting):
    with pytest.raises(InputError, match=f"the network's {next(iter(setting))} must be"):
        Network(**setting)


@pytest.mark.parametrize(
    ("lie", "gain"),
    [
        ({"inflate": 1}, 0.5),
        ({"shift": [-1, 0]}, 0.5),
        ({"shift": [1, 0]}, -0.5),
        # The plane is halfway to (5, 12), 13 away, and the true center scores 25/13 along it.
        ({"shift": [0, 12]}, 25 / 13 - 1 - 6.5 - 1.5),
    ],
)
def test_a_lie_is_measured_on_the_true_set(lie, gain):
    found = gain_from_lying(Strategic(Ball(1, center=[5, 0]), **lie), Ball(1))
    assert (found.honest, found.gain) == pytest.approx((1.5, gain), abs=1e-6)


def test_a_lie_that_reaches_the_other_set_has_no_payoff():
    with pytest.raises(InputError, match="the claimed set gives no hyperplane"):
        gain_from_lying(Strategic(Ball(1, center=[5, 0]), inflate=4), Ball(1))
