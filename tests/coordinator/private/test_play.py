"""The private game against the best possible accuracy, and the checks before it spends."""

import pickle

import numpy as np
import pytest
from scipy import sparse
from scipy.stats import norm
from support.privacy import accuracy, classes, private_player, sharded, write_csv

from nashplane import Ball, Hull, InputError, Lp, NashSVC, PlayerError, fit, solve, solve_ramp
from nashplane.accounting import Budget
from nashplane.coordinator.private.spending import SmallDataWarning
from nashplane.errors import RefusedError
from nashplane.hosting.private import private_recipe
from nashplane.models.synthetic import FlippedProblem
from nashplane.players.private.opening import open_private_holder
from nashplane.protocol.private import Released
from nashplane.transport.local import LocalPlayer

pytestmark = pytest.mark.usefixtures("seeded_noise")


def players(rows, epsilons=(1.0, 1.0)):
    return [private_player(*each) for each in zip(rows, epsilons, "AB", strict=True)]


def solve_within(rows, epsilon, bounds):
    return solve(*(private_recipe(Hull(each), "A", Budget(epsilon), bounds) for each in rows))


def bayes_accuracy(sizes, apart):
    share, threshold = sizes[0] / sum(sizes), apart / 2 + np.log(sizes[1] / sizes[0]) / apart
    return share * norm.sf(threshold - apart) + (1 - share) * norm.cdf(threshold)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("sizes", "apart", "epsilon", "loss"),
    [
        ((500, 500), 4.0, 1.0, 0.06),
        ((3000, 3000), 2.0, 1.0, 0.01),
        ((3000, 3000), 2.0, 8.0, 0.005),
        ((500, 9000), 1.5, 1.0, 0.01),
        ((1500, 600), 0.8, 1.0, 0.02),
    ],
)
def test_accuracy_is_near_the_best_possible(sizes, apart, epsilon, loss):
    results = [solve(*players(classes(sizes, apart=apart), (epsilon,) * 2)) for _ in range(4)]
    held_out = classes([size * 100_000 // sum(sizes) for size in sizes], apart=apart, seed=1)
    assert (
        np.mean([accuracy(each, *held_out) for each in results])
        > bayes_accuracy(sizes, apart) - loss
    )


def test_the_result_claims_no_certificate_and_states_each_holders_spend():
    first, second = players(classes(), (1.0, 4.0))
    result = solve(first, second)
    assert (result.status, result.lower, result.upper) == ("trained", None, None)
    assert [(each.epsilon, each.delta, each.budget) for each in result.spend] == [
        (1, 1e-6, 1),
        (4, 1e-6, 4),
    ]
    assert first.ledger.remaining() == second.ledger.remaining() == 0
    assert result.rounds == len(result.history) == len(first.ledger.entries()) + 1
    midpoint = np.mean(result.points, axis=0)
    assert midpoint @ result.normal == pytest.approx(result.offset)
    assert midpoint @ result.coef == pytest.approx(-result.intercept)
    with pytest.raises(RefusedError, match="A has spent its whole privacy budget"):
        solve(first, second)


def test_an_allowance_is_a_share_of_what_is_left_and_is_announced_first():
    first, second = players(classes())
    half = solve(first, second, allowance=0.5).spend[0].epsilon
    assert first.ledger.remaining() == pytest.approx(0.5)
    assert 0.5 < half < 0.5**0.5
    preview = fit([first, second], allowance=0.5, dry_run=True)
    assert "(25% of its budget, leaving 25%)" in str(preview)
    assert first.ledger.remaining() == pytest.approx(0.5)


def test_small_classes_are_warned_of_before_anything_is_spent():
    first, second = players(classes((30, 500)))
    assert "and they have 30 and 500" in fit([first, second], dry_run=True).warning
    with pytest.warns(SmallDataWarning), pytest.MonkeyPatch.context() as patch:  # noqa: PT031
        patch.setattr(first.ledger, "charge", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            solve(first, second)


@pytest.mark.filterwarnings("ignore::nashplane.coordinator.private.spending.SmallDataWarning")
@pytest.mark.parametrize("epsilon", [1e-4, 1.0, 1e6])
@pytest.mark.parametrize(
    "rows", [([[1.0]], [[-1.0]]), (np.zeros((50, 3)),) * 2, (np.full((9, 2), 1e300), np.eye(2))]
)
def test_degenerate_classes_give_a_finite_model(rows, epsilon):
    result = solve(*players(rows, (epsilon, epsilon)))
    assert np.isfinite([*result.coef, result.intercept, *np.ravel(result.points)]).all()


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"C": 1.0}, "C cannot be private"),
        ({"space": Lp(1)}, r"Lp\(1\) cannot be private"),
        ({"strategy": "best-response"}, "best-response cannot be private"),
        ({"nu": 1.5}, "nu = 1.5 is impossible"),
        ({"max_rounds": 9}, "max_rounds of at least 10"),
        *(({"allowance": share}, "allowance") for share in (0, 1.5, np.nan, 1e-9)),
    ],
)
def test_what_cannot_be_played_is_refused_by_name_at_no_cost(settings, named):
    first, second = players(classes())
    with pytest.raises(InputError, match=named):
        solve(first, second, **settings)
    assert first.ledger.remaining() == second.ledger.remaining() == 1


@pytest.mark.parametrize("limit", [10, 15, 25])
def test_a_limit_on_rounds_shortens_the_plan_and_wastes_no_budget(limit):
    first, second = players(classes())
    assert solve(first, second, max_rounds=limit).rounds == limit
    assert first.ledger.remaining() == 0


def test_a_given_nu_is_played_as_given():
    rows = classes()
    result = solve(*players(rows), nu=0.25)
    assert (result.nu, result.k) == (0.25, 500)
    assert accuracy(result, *rows) > norm.cdf(1.5) - 0.02


@pytest.mark.parametrize("nu", [0.02, 0.3])
def test_a_nu_below_the_usable_range_is_raised_and_the_result_says_so(nu):
    rows = classes(apart=1.0)
    result = solve(*players(rows), nu=nu)
    assert result.nu > 2 * norm.sf(0.5)
    assert f"so nu was raised to {result.nu:.3g}" in result.reason
    assert accuracy(result, *rows) > norm.cdf(0.5) - 0.02


def test_an_exact_holder_can_play_a_private_one():
    rows = classes()
    result = solve(Hull(rows[0]), private_player(rows[1]))
    assert result.spend[0] is None
    assert result.spend[1].epsilon == 1
    assert accuracy(result, *rows) > norm.cdf(1.5) - 0.015


@pytest.mark.parametrize(
    ("other", "named"),
    [(Ball(1, center=np.zeros(5)), "class of rows"), (Hull(np.eye(5), 1, Ball(1)), "uncertain")],
)
def test_other_sets_are_refused_against_a_private_holder(other, named):
    with pytest.raises(RefusedError, match=named):
        solve(other, private_player(classes()[0]))


def test_a_malformed_answer_names_the_player(monkeypatch):
    first, second = players(classes())
    monkeypatch.setattr(
        second.ledger, "charge", lambda *_: vars(Released(np.ones(9), 1.0)).values()
    )
    with pytest.raises(PlayerError, match=r"B: sent Released\.values with shape"):
        solve(first, second)


def test_shards_play_like_one_table():
    rows = classes()
    result = solve(*players([sharded(each) for each in rows]))
    assert accuracy(result, *rows) > norm.cdf(1.5) - 0.015


@pytest.mark.slow
def test_sites_may_order_columns_and_declare_categories_differently(tmp_path):
    random, seats = np.random.default_rng(0), []
    for name, mean, wards, step in (("A", 6, "east|north", 1), ("B", 3, "west|north|east", -1)):
        declared = [["dose", 0, 10, ""], ["ward", "", "", wards]][::step]
        bounds = write_csv(tmp_path / f"{name}-bounds.csv", "column,low,high,categories", declared)
        rows = zip(random.normal(mean, 1, 1000), random.choice(wards.split("|"), 1000), strict=True)
        table = write_csv(tmp_path / f"{name}.csv", "dose,ward", rows)
        seats.append(LocalPlayer(open_private_holder(table, bounds, 4.0), name, threaded=False))
    result = solve(*seats)
    assert result.columns == ("dose", "ward=east", "ward=north", "ward=west")
    assert result.categories[0].values == ("east", "north", "west")
    dose, east, north, west = result.coef
    assert west < min(east, north)
    assert -(east + result.intercept) / dose == pytest.approx(4.3, abs=0.4)


def test_units_do_not_matter():
    scale, shift = np.array([1e-9, 1, 1e9, 3, 1e-3]), np.array([0, 1e6, 0, -50, 7])
    rows = [each * scale + shift for each in classes()]
    result = solve_within(rows, 1.0, (shift - 10 * scale, shift + 10 * scale))
    assert accuracy(result, *rows) > norm.cdf(1.5) - 0.015


def test_sparse_rows_too_wide_to_whiten():
    random = np.random.default_rng(0)
    rates = np.full((2, 1, 600), 0.01)
    rates[0, :, :20] = rates[1, :, 20:40] = 0.2
    rows = [sparse.csr_array(random.random((2000, 600)) < each).astype(float) for each in rates]
    result = solve_within(rows, 4.0, (0, 1))
    assert accuracy(result, *rows) > 0.95


def test_the_private_ramp_loss_survives_wrong_labels_that_mislead_the_game():
    problem = FlippedProblem("isotropic", 10, seed=0)
    (X, y), (held_X, held_y) = problem.sample(10_000, flipped=0.3), problem.sample(10_000)
    rows, held_out = [X[y > 0], X[y < 0]], [held_X[held_y > 0], held_X[held_y < 0]]
    seats = [private_player(each, bound=30) for each in rows]
    with pytest.raises(RefusedError, match="radius cannot be private"):
        solve_ramp(*seats, radius=0.1)
    ramp = solve_ramp(*seats)
    assert seats[0].ledger.remaining() == 0
    game = solve(*(private_player(each, bound=30) for each in rows))
    assert accuracy(ramp, *held_out) > 0.93 > accuracy(game, *held_out)


@pytest.mark.slow
@pytest.mark.parametrize("allowance", [1.0, 0.6])
def test_each_holders_allowance_is_split_evenly_over_its_pairs(allowance):
    seats = [private_player(rows) for rows in [*classes(), *classes(seed=1)]]
    model = fit(seats, allowance=allowance)
    third = Budget(1.0).epsilon_of(allowance / 3)
    assert [e.epsilon for each in model.results for e in each.spend] == pytest.approx([third] * 12)
    assert [each.ledger.remaining() for each in seats] == pytest.approx([1 - allowance] * 4)


def test_the_estimator_keeps_nothing_that_grows_with_the_rows_or_names_one():
    random = np.random.default_rng(0)
    y = random.integers(3, size=9000)
    X = random.standard_normal((9000, 3)) + 5 * np.eye(3)[y]
    model = NashSVC(epsilon=2.0, bounds=(-10, 10)).fit(X, y)
    assert model.score(X, y) > 0.99
    assert all(1 < spend.epsilon < 2**0.5 for each in model.results_ for spend in each.spend)
    stored = pickle.dumps(model)
    assert len(stored) < X.nbytes
    assert not any(value.tobytes() in stored for value in X[:, 0])
    with pytest.raises(InputError, match="needs bounds"):
        NashSVC(epsilon=1.0).fit(X, y)
