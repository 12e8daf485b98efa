"""The intervals against their textbook forms, and their coverage in simulation."""

from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from support.risk import blobs, hulls

from nashplane import evaluate
from nashplane.coordinator import histograms
from nashplane.models.intervals import auc_interval, share_interval

MODEL = np.eye(3)[0], 0.0


@given(st.integers(1, 10**6), st.floats(0, 1))
def test_an_exact_share_has_wilsons_interval(rows, share):
    right = round(share * rows)
    expected = stats.binomtest(right, rows).proportion_ci(method="wilson")
    assert share_interval(right / rows, rows, np.zeros(1), [True]) == pytest.approx(
        expected, abs=1e-9
    )


def test_many_rows_give_delongs_interval():
    X, y = blobs(rows=3000, gap=1, positive=0.2)
    wins = 2 * X[y > 0, :1] > X[y < 0, 0]
    X[y > 0] *= 2
    error = np.sqrt(sum(wins.mean(axis).var(ddof=1) / wins.shape[1 - axis] for axis in (0, 1)))
    expected = wins.mean() + 1.96 * error * np.array([-1, 1])
    assert evaluate(MODEL, *hulls(X, y)).auc_interval == pytest.approx(expected, abs=0.15 * error)


@pytest.mark.parametrize("size", [1, 10, 1000])
def test_a_perfect_ranking_still_leaves_doubt(size):
    low, high = auc_interval(np.array([[0.0, size], [size, 0]]), 1.0, 0.0)
    assert high == 1
    assert 1 - 4 / size < low < 1 - 0.5 / size


def test_rows_with_weights_have_no_interval():
    X, y = blobs()
    found = evaluate(MODEL, *hulls(X, y, np.resize([0.5, 1.5], 200)))
    assert found.accuracy_interval is found.auc_interval is found.sites[0].accuracy_interval is None


@pytest.mark.slow
@pytest.mark.parametrize("case", [(100, 0.3, 1.5, None), (500, 0.3, 1.5, 1.0)])
def test_each_interval_covers_92_to_98_percent(seeded_noise, monkeypatch, case):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    monkeypatch.setattr(histograms, "REPLICATES", 20)
    covered, random = import_module("benchmarks.intervals").covered, np.random.default_rng(0)
    total, *sites = np.mean([covered(random, case) for _ in range(300)], axis=0)
    for coverage in (*total, *np.mean(sites, axis=0)):
        assert 0.92 <= coverage <= 0.98
