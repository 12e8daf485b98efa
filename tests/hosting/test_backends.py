"""Spaces and sets give the same answers in other processes, the user's own included."""

import numpy as np
import pytest
from support.catalogue import COVARIANCE, RADII, ROWS, SETS, SPACES, D
from support.services import REMOTE_BACKENDS

from nashplane import Ball, Hull, MinkowskiSum, NashSVC, OracleSet, solve
from nashplane.hosting.seating import seated
from nashplane.sets.affine import MetricBall

KINDS = ("box", "polytope", "zonotope", "metric-ball-3", "round-oracle", "error-bars")
NORMS = ("weighted-3", "mahalanobis-2", "lebesgue-1.5", "image-3", "channels-2", "pixels")

pytestmark = pytest.mark.parametrize("backend", REMOTE_BACKENDS)


def test_every_kind_of_set_and_space_crosses_to_another_process(backend):
    everything = MinkowskiSum(*(SETS[name][0] for name in KINDS))
    far = Hull(ROWS + 30, 0.3, OracleSet(lambda w: -0.5 * w, D), RADII)
    own = SPACES["own-smooth"][0]
    games = [(SPACES[name][0], "best-response") for name in NORMS]
    games += [(own, "best-response"), (SPACES["sobolev-1"][0], "fan")]
    with seated([everything, far], backend, [own]) as players:
        for space, strategy in games:
            result = solve(*players, space, strategy=strategy, tol=1e-4)
            assert result.status == "separated"
            assert result.upper == pytest.approx(solve(everything, far, space).upper, rel=1e-4)


def test_the_estimator_hosts_its_classes_elsewhere(backend):
    rows, labels = np.vstack([ROWS, ROWS + 2]), np.arange(24) < 12
    settings = {"nu": 0.3, "uncertainty": MinkowskiSum(MetricBall(COVARIANCE, 0.1), Ball(0.1, 1))}
    here, there = (
        NashSVC(**settings, backend=each).fit(rows, labels, radii=np.tile(RADII, 2))
        for each in ("local", backend)
    )
    assert there.coef_ == pytest.approx(here.coef_, abs=1e-3)
