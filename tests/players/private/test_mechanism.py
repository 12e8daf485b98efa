"""The whole mechanism with its real noise, which fails here by chance once in 100,000 runs."""

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import brentq
from support.privacy import private_holder, release

from nashplane.accounting import Budget
from nashplane.players.private import holder as policy
from nashplane.players.private import noise
from nashplane.protocol import Request
from nashplane.protocol.scores import Histogram

pytestmark = pytest.mark.slow

EPSILON, DELTA, TRIALS = 2.0, 1e-6, 400


def mu_of(epsilon, delta):
    """Balle and Wang's exact condition for the Gaussian mechanism."""
    cdf = stats.norm.cdf
    return brentq(
        lambda mu: (
            cdf(mu / 2 - epsilon / mu) - np.exp(epsilon) * cdf(-mu / 2 - epsilon / mu) - delta
        ),
        1e-4,
        10,
    )


def guess_sign(holder):
    """Spend the whole budget on the questions that best tell the last row's +1e6 from -1e6.

    Each answer is weighted by its share of the log likelihood ratio.
    """
    flat = np.zeros(1)
    total = holder.answer(release("sum", size=1))
    mean = holder.answer(release("extreme", size=1, normal=flat, k=4.0))
    slope = holder.answer(release("hinge", size=1, normal=flat))
    bins = holder.answer(Request(Histogram(np.ones(1), 0.0, np.array([-1.0, 1.0]), 0.25)))
    assert holder.ledger.remaining() == 0
    return np.sign(
        total.values[0] / 2 + mean.values[0] * 2 + slope.values[0] / 2
        + (bins.counts[2] - bins.counts[0]) / 2
    )  # fmt: skip


def breaks_the_guarantee():
    """Whether the guesses are right more often than the guarantee allows, beyond doubt."""
    right = sum(
        guess_sign(private_holder([[0], [0], [0], [sign * 1e6]], EPSILON, bound=1e6)) == sign
        for sign in (1, -1) * (TRIALS // 2)
    )
    allowed = stats.norm.cdf(mu_of(EPSILON, DELTA) / 2)
    return stats.binomtest(int(right), TRIALS, allowed, alternative="greater").pvalue < 1e-6


def test_the_best_guess_about_a_row_is_no_better_than_the_guarantee_allows():
    assert not breaks_the_guarantee()


def test_that_test_fails_when_the_noise_is_cut_to_a_quarter(monkeypatch):
    def quartered(values, deviation):
        return noise.add_gaussian_noise(values, deviation / 4)

    monkeypatch.setattr(policy, "add_gaussian_noise", quartered)
    assert breaks_the_guarantee()


def test_a_row_of_zeros_passes_clipping_and_gets_gaussian_noise_of_the_stated_width():
    answer = private_holder(np.zeros((1, 5000))).answer(release("sum", 0.5, size=5000))
    assert answer.deviation == pytest.approx(2 / (mu_of(1, DELTA) * 0.5**0.5), rel=2e-3)
    assert stats.kstest(answer.values / answer.deviation, "norm").pvalue > 1e-6


def test_seeding_numpy_does_not_fix_the_noise():
    answers = []
    for _ in range(2):
        np.random.seed(0)  # noqa: NPY002
        answers.append(private_holder([[1, 2]]).answer(release()).values)
    assert (answers[0] != answers[1]).all()


def test_opendp_agrees_with_what_an_answer_is_charged():
    answer = private_holder(np.zeros((1, 300))).answer(release("sum", 1e-7, size=300))
    rho = noise.unit_gaussian(300).map(2 / answer.deviation)
    assert 0.99 < rho / (1e-7 * mu_of(1, DELTA) ** 2 / 2) <= 1


@pytest.mark.parametrize("epsilon", [0.01, 1, 8])
def test_shares_convert_to_epsilon_by_the_exact_gaussian_accountant(epsilon):
    whole = Budget(epsilon)
    assert whole.mu == pytest.approx(mu_of(epsilon, DELTA))
    assert mu_of(whole.epsilon_of(0.25), DELTA) == pytest.approx(whole.mu / 2)
    assert (whole.epsilon_of(0), whole.epsilon_of(1)) == (0, epsilon)
