import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nashplane.studies.experiments.base import Resources
from nashplane.studies.experiments.game import GameRun
from nashplane.studies.experiments.lying import LyingRun
from nashplane.studies.experiments.privacy import PrivacyRun
from nashplane.studies.experiments.problems import share_rows
from nashplane.studies.experiments.wasserstein import FlipsRun, MinimiserRun
from nashplane.studies.projection import Projection
from nashplane.studies.rates import fit_rates


def measures(run):
    return run.measure(Resources()).measures


@settings(max_examples=25)
@given(
    seed=st.integers(0, 1000),
    data=st.sampled_from(["polytopes", "ellipsoids"]),
    dimension=st.integers(1, 6),
    margin=st.sampled_from([1e-2, 1.0]),
    conditioning=st.sampled_from([1.0, 30.0]),
    p=st.sampled_from([1, 1.5, 2, np.inf]),
)
def test_generated_sets_lie_their_margin_apart(**settings):
    found = measures(GameRun(rows=41, **settings))
    assert found["status"] == "separated"
    assert found["upper"] == pytest.approx(settings["margin"], rel=2e-6)


def test_uncertainty_and_caps_reach_the_sets():
    plain = {"seed": 0, "data": "polytopes", "rows": 40, "margin": 1, "p": 3}
    assert measures(GameRun(**plain, uncertainty=0.2))["upper"] == pytest.approx(0.6, rel=2e-6)
    by_cap, by_nu = (measures(GameRun(**plain, **soft)) for soft in ({"cap": 0.1}, {"nu": 0.5}))
    assert by_cap["upper"] == pytest.approx(by_nu["upper"], rel=2e-6)
    assert by_cap["upper"] > 1.1


@pytest.mark.parametrize(("strategy", "trips"), [("simultaneous", 5), ("best-response", 9)])
def test_responses_in_turn_pay_two_delays_a_round(strategy, trips):
    run = GameRun(
        seed=0, nu=0.3, rows=100, margin=0.1, strategy=strategy, delay=1e4, max_rounds=5, tol=0
    )
    found = measures(run)
    assert (found["rounds"], found["trips"]) == (5, trips)
    assert found["seconds"] // 1e4 == trips


def test_rates_recover_known_laws():
    rounds = np.arange(1.0, 60)
    geometric = fit_rates(rounds, np.minimum(3 * 0.8**rounds, 1))
    assert (geometric["law"], geometric["factor"]) == ("geometric", pytest.approx(0.8))
    power = fit_rates(rounds, 0.5 / rounds**2)
    assert (power["law"], power["order"]) == ("power", pytest.approx(2))
    assert fit_rates(rounds, np.maximum(0.5**rounds, 0.01))["law"] == "stalled"
    assert np.isnan(fit_rates(rounds, np.ones(59))["factor"])


def test_a_fit_leaves_out_the_transient_and_its_interval_covers_the_truth():
    rounds, covered = np.arange(1.0, 100), 0
    for seed in range(200):
        # Each round's factor varies, so the errors add up from round to round.
        wander = np.exp(np.random.default_rng(seed).normal(0, 0.03, 99).cumsum())
        fit = fit_rates(rounds, (0.9 * 0.4**rounds + 1e-3 * 0.9**rounds) * wander)
        assert fit["factor_high"] - fit["factor_low"] < 0.07
        covered += fit["factor_low"] < 0.9 < fit["factor_high"]
    assert covered > 175


def best_responses(**settings):
    run = GameRun(data="ellipsoids", strategy="best-response", start="random", **settings)
    return measures(run)


@pytest.mark.parametrize("margin", [0.03, 0.1, 0.25])
def test_discs_converge_at_the_predicted_rate(margin):
    found = best_responses(seed=0, dimension=2, margin=margin)
    assert found["predicted"] == pytest.approx((1 + margin) ** -4)
    assert found["factor"] == pytest.approx(found["predicted"], rel=0.01)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("dimension", "margin"), [(2, 0.05), (3, 0.1), (6, 0.05)])
def test_ellipsoids_converge_at_the_predicted_rate(seed, dimension, margin):
    found = best_responses(seed=seed, dimension=dimension, margin=margin, conditioning=3, tol=1e-9)
    assert found["factor"] == pytest.approx(found["predicted"], rel=0.01)


@pytest.mark.parametrize("change", [{"p": 3}, {"loss": 0.1}])
def test_no_rate_is_predicted_beyond_the_theory(change):
    assert np.isnan(best_responses(seed=0, dimension=2, **change)["predicted"])


def test_sites_share_the_rows_and_reach_the_pooled_distance():
    plain = {"seed": 0, "data": "gaussian", "rows": 200, "dimension": 3, "margin": 3, "nu": 0.4}
    pooled, shared = (measures(GameRun(**plain, **more)) for more in ({}, {"sites": 3, "skew": 1}))
    assert shared["upper"] == pytest.approx(pooled["upper"], rel=2e-6)
    assert shared["bytes"] > pooled["bytes"]
    random = np.random.default_rng(0)
    rows = random.normal(size=(3000, 1))
    spreads = [
        np.std([part.mean() for part in share_rows(rows, 3, skew, random)]) for skew in (0, 0.5, 1)
    ]
    assert spreads[0] < 0.1 < spreads[1] < 0.8 < spreads[2]


@pytest.mark.parametrize("fault", [{"noise": 1e-3}, {"bits": 10}])
def test_distorted_replies_leave_a_gap_around_the_true_distance(fault):
    found = measures(GameRun(seed=0, data="ellipsoids", dimension=3, max_rounds=40, **fault))
    assert 0.95 < found["lower"] < 1 - 1e-4 < 1 + 1e-4 < found["upper"] < 1.05


@pytest.mark.parametrize("data", ["ellipsoids", "polytopes"])
@pytest.mark.parametrize("lie", ["inflate", "approach"])
def test_claiming_to_be_nearer_wins_half_of_the_claim(data, lie):
    found = measures(LyingRun(seed=0, data=data, rows=40, dimension=3, margin=2, lie=lie, size=0.6))
    assert found == pytest.approx({"gain": 0.3, "harm": 0.3}, abs=1e-3)


def test_a_lie_sideways_between_discs_has_its_closed_form():
    found = measures(LyingRun(seed=0, dimension=2, margin=1, lie="sideways", size=0.5))
    claimed = np.hypot(3, 0.5)
    # The true centre lies 9 / claimed along the new normal, and the boundary at claimed / 2.
    assert found["gain"] == pytest.approx(9 / claimed - claimed / 2 - 1.5, abs=1e-3)


def test_a_projection_extends_a_known_cost():
    rows = np.array([1e3, 1e4, 1e5])
    rounds = np.array([10, 11, 12])
    runs = pd.DataFrame({"rows": rows, "rounds": rounds, "trips": rounds, "bytes": 1e6 * rounds})
    seconds = rounds * (0.01 + 1e-7 * rows + 0.5)
    runs = runs.assign(seconds=seconds, delay=0.5, status="separated", data="gaussian")
    table = Projection(machines=(1, 100), delay=0.1, megabits=80).apply(runs, [])
    assert table["projected rounds"].tolist() == [16, 16]
    assert table["projected seconds computing"].tolist() == pytest.approx([16 * 100.01, 16 * 1.01])
    assert table["projected seconds on the link"].tolist() == pytest.approx([3.2, 3.2])


@pytest.mark.parametrize("epsilon", [8, np.inf])
def test_a_generous_budget_nears_the_bayes_accuracy(epsilon):
    # Means three deviations apart allow 93.3%.
    found = measures(PrivacyRun(seed=0, rows=6000, dimension=3, margin=3, epsilon=epsilon))
    assert found["accuracy"] == pytest.approx(0.933, abs=0.03)


def test_the_ramp_survives_flips_that_ruin_the_hinge():
    ramp, hinge = (
        FlipsRun(seed=0, flipped=0.3, loss=loss, test_rows=20_000).measure(Resources())
        for loss in ("ramp", "hinge")
    )
    assert ramp.measures["test_error"] < 0.06
    assert hinge.measures["test_error"] > 0.25
    lower_half = np.array(ramp.curve["level"]) <= 0.5
    assert (np.subtract(ramp.curve["cvar"], hinge.curve["cvar"])[lower_half] >= 0).all()


def test_few_rows_leave_several_minimisers_and_many_leave_one():
    settings = {"seed": 0, "dimension": 10, "instances": 2, "starts": 6}
    assert measures(MinimiserRun(**settings, max_rows=100))["rows_needed"] == np.inf
    found = measures(MinimiserRun(**settings))
    assert 200 <= found["rows_needed"] <= 3200
    assert found["rows_in_paper"] == 1600
