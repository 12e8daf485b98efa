"""A first guess at the normal, from the moments in the handshake."""

from statistics import NormalDist

import numpy as np
from scipy.linalg import lapack

from nashplane.arrays import Floats
from nashplane.coordinator.game import Game

RIDGES = np.array([0, 0.03, 0.3, 3])


def gaussian_normals(game: Game) -> Floats | None:
    """The best normal if both classes were Gaussian, then some nearer the means' difference.

    The reduced hull of a Gaussian class is an ellipsoid, and a few reweighted solves find the
    direction between two of those.
    """
    covariances = []
    for each, k in zip(game.match.descriptions, game.ks, strict=True):
        moments = each.moments
        if not moments or moments.correlation is None or moments.deviation is None:
            return None
        assert each.weight and each.k  # noqa: PT018
        share = min(max((k or each.k) / each.weight, 0.5 / (each.rows or 1)), 0.999)
        depth = NormalDist().pdf(NormalDist().inv_cdf(share)) / share
        covariances.append(depth**2 * game.frame.covariance(moments.deviation, moments.correlation))
    difference = game.means[0] - game.means[1]
    length = float(np.sqrt(difference @ difference))
    normal, identity = difference / length, np.eye(game.dimension)
    floor = np.diag(1e-8 * (covariances[0] + covariances[1]).diagonal()) + 1e-24 * identity
    for _ in range(3):
        reaches = [np.sqrt(abs(normal @ each @ normal)) + 1e-12 * length for each in covariances]
        hessian = (covariances[0] + floor) / reaches[0] + (covariances[1] + floor) / reaches[1]
        hessian += max(float(normal @ difference - sum(reaches)), 0) * identity
        _, normal, failed = lapack.dposv(hessian, difference)
        if failed:
            return None
        normal /= np.sqrt(normal @ normal)
    others = [
        lapack.dposv(hessian + ridge * length * identity, difference)[1] for ridge in RIDGES[1:]
    ]
    return np.array([normal, *others])
