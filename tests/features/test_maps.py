"""The feature maps, against their kernels, their own bounds, and stored values."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel

from nashplane import InputError
from nashplane.features.kernel import JointScale, Kernel
from nashplane.features.maps import features_of
from nashplane.protocol.features import FeatureMap

STORED = Path(__file__).parent / "fixtures" / "maps.json"
KINDS = [("rbf", 40), ("rbf", 7), ("poly", None), ("poly", 20), ("poly", 6), ("poly", 2)]
KINDS += [("spline", None), ("spline", 4)]


def example(name, count, seed=0, gamma=None):
    """A map of four columns of unlike scales, and rows of which some are clipped."""
    rng = np.random.default_rng(seed)
    scale = 10.0 ** rng.integers(-3, 4, 4)
    center = scale * [0, 0, 1.5, -2]
    joint = JointScale(center, scale, center - 2 * scale, center + 3 * scale)
    rows = (center + 1.5 * scale * rng.normal(size=(200, 4))) * (rng.random((200, 4)) < 0.7)
    spec = Kernel(name, gamma, count, seed).map_at(joint)
    return spec, rows, (rows.clip(joint.low, joint.high) - center) / scale


@pytest.mark.parametrize("case", json.loads(STORED.read_text()), ids=lambda c: c["map"]["kernel"])
def test_a_stored_map_gives_its_stored_features(case):
    """Saved models depend on it. Never write this file again: add a kernel name instead."""
    found = features_of(FeatureMap.from_json(case["map"]))(np.array(case["rows"]))
    np.testing.assert_allclose(found, case["features"], rtol=1e-11, atol=1e-12)


def test_rbf_approaches_its_kernel():
    spec, rows, z = example("rbf", 8000, gamma=0.3)
    features = features_of(spec)(rows)
    np.testing.assert_allclose(features @ features.T, rbf_kernel(z, gamma=0.3), atol=0.05)
    np.testing.assert_allclose(np.linalg.norm(features, axis=1), 1)


def test_poly_is_its_kernel_when_all_monomials_fit():
    spec, rows, z = example("poly", None, gamma=0.3)
    features = features_of(spec)(rows)
    assert spec.n_features == 4 + 10 + 20
    wanted = polynomial_kernel(z, gamma=0.3)
    np.testing.assert_allclose(1 + features @ features.T, wanted, atol=1e-12)


def test_a_degree_that_does_not_fit_is_right_on_average():
    spec, rows, z = example("poly", 12, gamma=0.3)
    drawn = [features_of(replace(spec, seed=seed))(rows[:8]) for seed in range(1500)]
    products = 0.3 * z[:8] @ z[:8].T
    wanted = 3 * products + 3 * products**2
    mean = np.mean([each @ each.T for each in drawn], axis=0)
    np.testing.assert_allclose(mean, wanted, atol=0.05 * wanted.max())


def test_a_spline_score_is_the_sum_of_its_curves():
    spec, rows, _ = example("spline", None)
    features, coef = features_of(spec), np.random.default_rng(0).normal(size=spec.n_features)
    curves = features.curves(coef)
    added = sum(np.interp(column, *curve) for column, curve in zip(rows.T, curves, strict=True))
    np.testing.assert_allclose(features(rows) @ coef, added, atol=1e-12)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("name", "count"), KINDS)
def test_the_bounds_hold_and_every_form_of_the_rows_agrees(name, count, seed):
    spec, rows, _ = example(name, count, seed)
    features, rng = features_of(spec), np.random.default_rng(seed)
    found, (low, high), coef = features(rows), features.box, rng.normal(size=spec.n_features)
    assert found.shape == (200, spec.n_features)
    assert ((low - 1e-12 <= found) & (found <= high + 1e-12)).all()
    assert np.linalg.norm(found, axis=1).max() <= features.norm_bound * (1 + 1e-12)
    moves = rng.normal(size=rows.shape) * 10.0 ** rng.uniform(-3, 1, (200, 1))
    changes = (features(rows + moves * spec.scale) - found) / np.linalg.norm(moves, axis=1)[:, None]
    assert np.linalg.norm(changes, axis=1).max() <= features.lipschitz * (1 + 1e-9)
    assert np.abs(changes @ coef).max() <= features.slope(coef) * (1 + 1e-9)
    assert abs(features(sparse.csr_array(rows)) - found).max() < 1e-11
    assert FeatureMap.from_json(json.loads(json.dumps(spec.to_json()))) == spec


@pytest.mark.parametrize(
    "change",
    [
        {"kernel": "sigmoid"},
        {"n_features": 10**9},
        {"n_features": 2.5},
        {"gamma": float("nan")},
        {"seed": -1},
        {"scale": [1, 1, 0, 1]},
        {"scale": [1]},
        {"center": [0, 0, "a", 0]},
        {"low": [1e9] * 4},
        {"kernel": "spline"},
        {"kernel": "spline", "knots": [[1, 0]] * 4, "n_features": 4},
        {"degree": 2},
    ],
    ids=str,
)
def test_a_damaged_map_is_refused(change):
    with pytest.raises(InputError):
        FeatureMap.from_json(example("rbf", 40)[0].to_json() | change)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (("gauss",), "unknown kernel"),
        (("rbf", 0), "gamma must"),
        (("rbf", "scale"), "gamma must"),
        (("rbf", None, 2.5), "n_features must"),
        (("spline", 1.0), "not to spline"),
        (("linear", 1.0), "gamma needs a kernel"),
        (("linear", None, 5), "n_features needs a kernel"),
    ],
)
def test_bad_settings_are_refused(settings, cause):
    with pytest.raises(InputError, match=cause):
        Kernel.of(*settings)
