"""Private play over teams, and over sites that hold several classes."""

from functools import partial

import numpy as np
import pytest
from scipy.stats import norm
from sklearn.decomposition import PCA
from sklearn.svm import NuSVC
from support.privacy import budget, classes, private_player, private_site
from support.training import Cut

from nashplane import Hull, InputError, PlayerError, Team, evaluate, fit, solve
from nashplane.errors import RefusedError
from nashplane.players.exact import ExactHolder
from nashplane.players.labelled import LabelledHolder
from nashplane.protocol.private import Release
from nashplane.transport.local import LocalPlayer

pytestmark = pytest.mark.usefixtures("seeded_noise")

APART = 2.5
BEST = norm.cdf(APART / 2)
#: The share of each of two classes that each of four sites holds. The last has one class only.
SHARES = np.array([[0.7, 0.2, 0.1, 0.0], [0.05, 0.15, 0.4, 0.4]])


def table(size=4000, seed=0):
    """Rows, labels of which 1 is the positive one, and each row's site."""
    first, second = classes((size, size), 3, APART, seed)
    random = np.random.default_rng(seed)
    places = [random.choice(4, size, p=each) for each in SHARES]
    return np.vstack([second, first]), np.repeat([0, 1], size), np.concatenate(places)


def sites(epsilon=1.0, folder=None):
    X, y, place = table()
    ledgers = [folder and folder / f"{at}.ledger" for at in range(4)]
    return [
        private_site(X[place == at], y[place == at], f"site {at}", epsilon, ledger=ledgers[at])
        for at in range(4)
    ]


def exact_site(X, y, name):
    holders = {str(label): ExactHolder(Hull(X[y == label])) for label in set(y)}
    return LocalPlayer(LabelledHolder(holders), name, threaded=False)


def accuracy(model):
    X, y, _ = table(20_000, seed=1)
    return np.mean(model.predict(X) == y)


@pytest.mark.parametrize("settings", [{}, {"loss": "ramp"}, {"nu": 0.35}])
def test_skewed_sites_come_near_the_best_accuracy_and_pay_once_a_round(settings):
    players = sites()
    model = fit(players, **settings)
    (result,) = model.results
    assert accuracy(model) > BEST - 0.012
    assert [each.epsilon for each in result.spend] == pytest.approx([1] * 4)
    for each in players:
        assert each.ledger.remaining() == 0
        assert len(each.ledger.entries()) == result.rounds - 1


def test_only_the_counts_and_the_last_means_are_sent_class_by_class():
    players = sites()
    watched = Cut(players[0].holder)
    fit([LocalPlayer(watched, "watched", threaded=False), *players[1:]])
    assert all(isinstance(each, Release) and each.against for each in watched.asked)
    assert [each.statistic for each in watched.asked if each.apart] == ["count", "sum"]


def test_exact_and_private_sites_mix_and_each_keeps_its_own_budget():
    X, y, place = table()
    own = [(X[place == at], y[place == at]) for at in range(4)]
    players = [
        private_site(*own[0], "both", 2.0),
        exact_site(*own[1], "exact"),
        private_site(own[2][0], 1 - own[2][1], "other order", 0.5, ("1", "0")),
        private_player(own[3][0], 1.0, "one class"),
    ]
    model = fit(players, class_names=["1"], allowance=0.5)
    assert accuracy(model) > BEST - 0.015
    assert [each and each.budget for each in model.results[0].spend] == [2, None, 0.5, 1]
    assert [players[at].ledger.remaining() for at in (0, 2, 3)] == pytest.approx([0.5] * 3)


def test_one_class_sites_form_teams():
    first, second = classes((4000, 4000), 3, APART)
    ours = Team(private_player(first[:1000], name="a"), Hull(first[1000:]))
    theirs = Team(*(private_player(second[at::2], name=f"b{at}") for at in range(2)))
    result = solve(ours, theirs)
    X, y, _ = table(20_000, seed=1)
    assert np.mean((X @ result.coef + result.intercept > 0) == y) > BEST - 0.012


def test_one_site_can_hold_both_classes():
    X, y, _ = table()
    assert accuracy(fit([private_site(X, y, "alone")])) > BEST - 0.012


@pytest.mark.parametrize("nu", [0.45, 0.7])
def test_a_given_nu_gives_the_margin_of_the_pooled_nu_svm(nu):
    X, y, place = table()
    # Private play measures the margin in whitened coordinates.
    X = PCA(whiten=True).fit_transform(X)
    players = [private_site(X[place == at], y[place == at], str(at), 8.0) for at in range(4)]
    (result,) = fit(players, nu=nu).results
    scores, reference = X @ result.coef + result.intercept, NuSVC(nu=nu, kernel="linear")
    pooled = reference.fit(X[::4], y[::4]).decision_function(X)
    assert result.nu == pytest.approx(nu)
    assert np.mean((2 * y - 1) * scores < 1) == pytest.approx(nu, abs=0.07)
    assert np.corrcoef(scores, pooled)[0, 1] > 0.99
    assert scores.std() == pytest.approx(pooled.std(), rel=0.15)


def test_a_nu_at_which_the_hulls_overlap_is_raised():
    model = fit(sites(), nu=0.02)
    assert "nu was raised" in model.results[0].reason
    assert model.results[0].nu > 2 * (1 - BEST)
    assert accuracy(model) > BEST - 0.012


def test_a_nu_that_would_take_nearly_a_whole_class_is_lowered():
    (result,) = fit(sites(), nu=0.95).results
    assert "nu was lowered" in result.reason
    assert result.nu == pytest.approx(0.8, abs=0.03)


def test_a_site_that_cannot_count_its_tail_is_named_before_a_given_nu_costs_anything(monkeypatch):
    monkeypatch.setattr("nashplane.players.exact.ROW_QUESTIONS", ("Loss", "Histogram", "Release"))
    players = [*sites(), exact_site(*table(100)[:2], "old")]
    with pytest.raises(RefusedError, match="old runs an older release"):
        fit(players, nu=0.35)
    assert all(each.ledger.remaining() == 1 for each in players[:4])
    assert accuracy(fit(players)) > BEST - 0.012


def test_many_classes_split_each_sites_budget_over_its_own_games():
    random, held = np.random.default_rng(0), ["abc", "ab", "c"]
    centres, players = dict(zip("abc", 4 * np.eye(3), strict=True)), []
    for labels in held:
        y = random.integers(len(labels), size=3000)
        X = random.normal(size=(3000, 3)) + np.array([centres[each] for each in labels])[y]
        players.append(private_site(X, y, labels, 2.0, tuple(labels)))
    model = fit(players)
    assert model.predict(4 * np.eye(3)).tolist() == ["a", "b", "c"]
    assert [each.ledger.remaining() for each in players] == [0, 0, 0]
    assert [len(each.spend) for each in model.results] == [2, 3, 3]


def test_a_dry_run_states_each_sites_charge_and_a_signal_with_every_sites_noise():
    players = sites()
    preview = fit(players, dry_run=True)
    assert [each.site for each in preview.charges] == [each.name for each in players]
    assert preview.signal == pytest.approx(2000 * budget(1.0).mu / np.sqrt(3 * 4 / 2))
    assert all(each.ledger.remaining() == 1 for each in players)


@pytest.mark.parametrize(("lost", "settings"), [(1, {}), (9, {}), (14, {"nu": 0.35})])
def test_a_run_that_loses_a_site_resumes_and_pays_for_nothing_twice(tmp_path, lost, settings):
    players, run = sites(folder=tmp_path), partial(fit, **settings)
    with pytest.raises(PlayerError):
        run([*players[:3], LocalPlayer(Cut(players[3].holder, lost), "site 3", threaded=False)])
    assert 0 < players[0].ledger.balance().spent < 0.5
    players = sites(folder=tmp_path)
    model = run(players)
    assert accuracy(model) > BEST - 0.012
    for each in players:
        assert each.ledger.balance().spent == pytest.approx(1)
        assert len(each.ledger.entries()) == model.results[0].rounds - 1


def test_one_site_with_other_bounds_is_named_at_no_cost():
    X, y, _ = table(100)
    players = [*sites(), private_site(X, y, "odd", bound=100.0)]
    with pytest.raises(InputError, match=r"site 0 and odd declare.*-10 to 10 against -100 to 100"):
        fit(players)
    assert all(each.ledger.remaining() == 1 for each in players)


def test_an_exact_site_outside_the_private_bounds_is_named():
    X, y, _ = table(100)
    with pytest.raises(InputError, match="site 0 and far declare"):
        fit([*sites(), exact_site(X + 50, y, "far")], dry_run=True)


def test_two_labels_of_a_private_site_cannot_be_one_class():
    X, y, _ = table(100)
    site = private_site(X, y, "three", declared=("0", "1", "2"))
    with pytest.raises(RefusedError, match="three is private"):
        fit([site], classes=["0", "1/2"])


def test_evaluation_over_sites_is_near_the_truth_for_three_charges():
    model, players = fit(sites(8.0)), sites(2.0)
    X, y, _ = table()
    found = evaluate(model, players)
    assert found.accuracy == pytest.approx(np.mean(model.predict(X) == y), abs=0.015)
    assert found.weights == pytest.approx((4000, 4000), rel=0.03)
    assert [len(each.ledger.entries()) for each in players] == [3] * 4
    assert [each.ledger.remaining() for each in players] == [0] * 4
