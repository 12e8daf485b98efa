"""The default ramp under wrong labels, on the kinds of table that trouble a descent."""

import numpy as np
import pytest
from scipy import optimize
from support.risk import hulls, smoothed_objective

from nashplane import WassersteinClassifier
from nashplane.api import meet
from nashplane.coordinator.frame import Frame
from nashplane.coordinator.ramp.covariance import Covariance
from nashplane.spaces.lp import EUCLIDEAN


def flipped(y, rng):
    return np.where(rng.permutation(len(y)) < len(y) / 5, -y, y)


def spectra(count, columns, rng, band=0.2):
    """A baseline and a slope make nearly all the variance, and one faint band gives the class."""
    grid, amounts = np.linspace(0, 1, columns), rng.normal(size=(count, 3))
    amounts[:, 2] += np.sign(amounts[:, 2])
    shapes = np.array([np.full(columns, 2.0), grid, band * np.exp(-(((grid - 0.4) / 0.1) ** 2))])
    return amounts @ shapes + 1e-3 * rng.normal(size=(count, columns)), np.sign(amounts[:, 2])


@pytest.mark.parametrize("band", [0.2, 0.02])
@pytest.mark.parametrize("columns", [100, 700])
def test_a_faint_band_among_columns_that_move_together_is_found(columns, band):
    rng = np.random.default_rng(0)
    (X, y), test = spectra(200, columns, rng, band), spectra(1000, columns, rng, band)
    assert WassersteinClassifier().fit(X, flipped(y, rng)).score(*test) > 0.95


@pytest.mark.parametrize("columns", [100, 700])
def test_the_search_does_as_well_as_a_descent_from_the_clean_labels_plane(columns):
    rng = np.random.default_rng(1)
    X, y = spectra(150, columns, rng)
    X, noisy = (X - X.mean(axis=0)) / X.std(axis=0), flipped(y, rng)
    clean = WassersteinClassifier(alpha=0.002).fit(X, y)
    terms = X, noisy, 0.002, 0.05, True
    start = np.append(clean.coef_, clean.intercept_)
    span = np.linalg.svd(np.column_stack([X, np.ones(len(X))]), False)[2][:4].T
    best = optimize.minimize(lambda z: smoothed_objective(start + span @ z, *terms), np.zeros(4))
    found = WassersteinClassifier(alpha=0.002).fit(X, noisy)
    assert smoothed_objective(np.append(found.coef_, found.intercept_), *terms) < best.fun + 0.005


@pytest.mark.parametrize("columns", [300, 600])
def test_as_many_columns_as_rows_do_not_learn_the_wrong_labels(columns):
    rng = np.random.default_rng(0)
    y = rng.choice([-1.0, 1.0], 1400)
    X = rng.normal(size=(1400, columns)) + np.outer(y, rng.normal(size=columns)) * 3 / columns**0.5
    noisy = flipped(y[:400], rng)
    default, weak = (
        WassersteinClassifier(alpha=alpha, standardize=True).fit(X[:400], noisy)
        for alpha in (None, 0.0025)
    )
    assert default.score(X[400:], y[400:]) > max(0.93, weak.score(X[400:], y[400:]) + 0.1)
    again = WassersteinClassifier(alpha=default.alpha_, standardize=True).fit(X[:400], noisy)
    np.testing.assert_allclose(again.coef_, default.coef_)
    shares = WassersteinClassifier().fit(X[:400], noisy, np.full(400, 1 / 400))
    assert shares.alpha_ == default.alpha_


def test_a_few_rounds_find_the_leading_eigenvalues_of_wide_rows():
    X, y = spectra(80, 600, np.random.default_rng(2))
    with meet(hulls(X + 1000, y)) as match:
        covariance = Covariance(Frame(match, EUCLIDEAN, match.joint_scale()))
        covariance.explore()
        assert match.exchange.rounds < 10
    found, true = np.sort(covariance.spectrum(80)), np.linalg.eigvalsh(np.corrcoef(X.T))
    np.testing.assert_allclose(found[-3:], true[-3:], rtol=1e-4)
    assert found.sum() == pytest.approx(600)
