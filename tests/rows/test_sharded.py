"""The mathematics of shards, in memory, against a sort of the pooled rows."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from nashplane import Ball, Hull, InputError, Lp, solve
from nashplane.rows import tallies
from nashplane.rows.memory import Rows
from nashplane.rows.sharded import ShardedStore


class Trips:
    """Shards in this process. It counts trips and bytes, and can restart the shards each trip."""

    def __init__(self, parts, weights=None, forgetful=False):
        self.rows = [
            Rows(*each) for each in zip(parts, weights or [None] * len(parts), strict=True)
        ]
        self.forgetful = forgetful
        self.count = self.bytes = 0

    def __call__(self, function):
        replies = [function(rows.fresh() if self.forgetful else rows) for rows in self.rows]
        self.count += 1
        self.bytes += len(pickle.dumps((function, replies)))
        return replies


def sorted_tail(rows, weights, normal, k):
    """The mean of the tail with ties shared equally, its last score, and the first outside it."""
    levels, places = np.unique(rows @ normal, return_inverse=True)
    masses = np.bincount(places, weights)
    shares = np.clip((k - np.cumsum(masses) + masses) / masses, 0, 1)
    last = levels[shares > 0][-1]
    return shares[places] * weights @ rows / k, last, next(iter(levels[shares < 1]), last)


@settings(max_examples=80, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 10_000),
    sizes=st.lists(st.integers(1, 300), min_size=1, max_size=4),
    spread=st.sampled_from([1, 3, 1000]),
    share=st.floats(0, 1),
    skewed=st.booleans(),
    forgetful=st.booleans(),
)
def test_tails_and_thresholds_equal_the_pooled_ones(seed, sizes, spread, share, skewed, forgetful):
    random = np.random.default_rng(seed)
    # Whole numbers make scores exact, so that ties are ties; shards lie apart, and some are sparse.
    parts = [random.integers(0, spread + 1, (n, 3)) + random.integers(2) * spread for n in sizes]
    weights = [4.0 ** (random.geometric(0.6, n) - 2) if skewed else np.ones(n) for n in sizes]
    rows, pooled = np.vstack(parts), np.concatenate(weights)
    normals = np.vstack([random.integers(-9, 10, (3, 3)), np.zeros(3)])
    k = max(np.round(2 * share * pooled.sum()) / 2, 0.25)
    k = min(k, pooled.sum())
    stored = [sparse.csr_array(part) if random.random() < 0.3 else part for part in parts]
    with pytest.MonkeyPatch.context() as patch:
        # Small shards are then screened too, and read in several blocks.
        patch.setattr(tallies, "SCREENED_FROM", 20)
        patch.setattr(tallies, "BLOCK_ROWS", 50)
        store = ShardedStore(Trips(stored, weights, forgetful))
        found = store.tails(normals, k, curvature=bool(seed % 2))
        threshold = store.threshold(_FirstScores(normals[0]), k)
    for normal, point, thresholds in zip(normals, found.points, found.thresholds, strict=True):
        mean, last, following = sorted_tail(rows, pooled, normal, k)
        # Rows that tie at the k-th score may share its weight in any way.
        scores = rows @ normal
        slack = np.ptp(rows[scores == last], axis=0) * (1 - pooled[scores < last].sum() / k)
        assert (np.abs(point - mean) <= slack * (last == following) + 1e-9 * spread).all()
        found_scores = [point @ normal, *thresholds]
        assert found_scores == pytest.approx([mean @ normal, last, following], abs=1e-10 * spread)
    assert threshold == sorted_tail(rows, pooled, normals[0], k)[1]


class _FirstScores:
    def __init__(self, normal):
        self.normal = normal

    def __call__(self, rows):
        return rows.scores(self.normal)


def test_a_hard_margin_returns_the_row_itself():
    rows = np.random.default_rng(0).normal(1e3, 1, (9000, 4))
    normals = np.random.default_rng(1).normal(size=(5, 4))
    found = ShardedStore(Trips(np.split(rows, 3))).tails(normals, 1.0)
    np.testing.assert_array_equal(found.points, rows[(rows @ normals.T).argmin(axis=0)])


@pytest.mark.parametrize(("shift", "scale"), [(0, 1), (1e9, 1), (0, 1e160)])
def test_moments_equal_the_pooled_ones(shift, scale):
    random = np.random.default_rng(2)
    rows = random.normal(size=(90, 3)) @ random.normal(size=(3, 3))
    rows = np.column_stack([rows[rows[:, 0].argsort()], np.ones(90)])
    moments = ShardedStore(Trips(np.split(rows * scale + shift, [1, 30]))).moments()
    np.testing.assert_allclose((moments.mean - shift) / scale, rows.mean(axis=0), atol=1e-6)
    np.testing.assert_allclose(moments.deviation / scale, rows.std(axis=0), rtol=1e-6)
    np.testing.assert_allclose(moments.correlation[:3, :3], np.corrcoef(rows[:, :3].T), atol=1e-6)
    np.testing.assert_array_equal(moments.low, (rows * scale + shift).min(axis=0))
    np.testing.assert_array_equal(moments.high, (rows * scale + shift).max(axis=0))


def test_curvature_matches_a_gaussian_even_when_shards_are_sorted_by_a_column():
    rows = np.random.default_rng(3).normal(size=(60_000, 30))
    store = ShardedStore(Trips(np.split(rows[rows[:, 1].argsort()], 6)))
    curvature = store.tails(np.eye(30)[:1], 30_000.0, curvature=True).curvature
    # The lower half's mean is -sqrt(2 / pi) w / |w|.
    np.testing.assert_allclose(curvature.diagonal()[1:], np.sqrt(2 / np.pi), rtol=0.3)
    assert curvature[0, 0] < 0.01


def test_what_moves_does_not_grow_with_the_rows():
    random = np.random.default_rng(4)
    normals, costs = random.normal(size=(8, 5)), []
    for count in (100_000, 2_000_000):
        trips = Trips(np.split(random.normal(size=(count, 5)), 4))
        store = ShardedStore(trips)
        store.moments()
        trips.count = trips.bytes = 0
        store.tails(normals, count / 3, curvature=True)
        assert trips.count <= 8
        costs.append(trips.bytes / trips.count)
    assert costs[1] < 1.15 * costs[0]


@pytest.mark.parametrize(
    ("options", "uncertainty"),
    [
        ({"nu": 0.5, "standardize": True}, None),
        ({"nu": 0.6, "space": Lp(1.5)}, Ball(0.05)),
        ({"C": 0.01}, None),
        ({"nu": 0.7, "strategy": "best-response", "tol": 1e-4}, None),
    ],
)
def test_the_game_ends_as_it_does_unsplit(options, uncertainty):
    random = np.random.default_rng(5)
    first, second = random.normal(1, 1, (7000, 4)), random.normal(0, 1, (6000, 4))
    store = ShardedStore(Trips(np.split(first, [10, 3000])))
    split = solve(Hull(store, uncertainty=uncertainty), Hull(second), **options)
    whole = solve(Hull(first, uncertainty=uncertainty), Hull(second), **options)
    assert split.status == whole.status == "separated"
    assert split.upper == pytest.approx(whole.upper, rel=1e-3 if "C" in options else 1e-4)
    np.testing.assert_allclose(split.normal, whole.normal, atol=0.02)


def test_bad_shards_are_refused():
    with pytest.raises(InputError, match=r"columns differ: \[2, 3\]"):
        ShardedStore(Trips([np.ones((1, 2)), np.ones((1, 3))]))
    with pytest.raises(InputError, match="NaN"):
        ShardedStore(Trips([[[1.0]], [[np.nan]]])).tails(np.ones((1, 1)), 1.0)


@pytest.mark.parametrize("nu", [0.05, 0.19, 0.2])
@pytest.mark.parametrize("level", [0.1, 0.7])
def test_shards_that_touch_in_many_equal_rows_overlap(level, nu):
    steps = np.repeat([0, 1.3, 2.9], [60_001, 200_000, 40_000])[:, None]
    stores = (ShardedStore(Trips(np.array_split(level + sign * steps, 2))) for sign in (1, -1))
    assert solve(*map(Hull, stores), nu=nu).status == "overlapping"
