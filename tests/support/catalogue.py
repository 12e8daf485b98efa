"""Every space and every set, each beside its definition in CVXPY. A new one is one line."""

import cvxpy as cp
import numpy as np
from scipy import sparse
from scipy.linalg import sqrtm

from nashplane import (
    AffineImage,
    Ball,
    Box,
    Ellipsoid,
    ErrorBars,
    Hull,
    Lebesgue,
    Lp,
    Mahalanobis,
    MinkowskiSum,
    OracleSet,
    Polytope,
    Sobolev,
    Space,
)
from nashplane.sets.affine import MetricBall
from nashplane.spaces.charted import ChartedSpace

D = 6
inf = np.inf
rng = np.random.default_rng(0)
WEIGHTS = rng.uniform(0.3, 3, D)
COVARIANCE = np.cov(rng.normal(size=(D, 3 * D)))
ROOT = sqrtm(COVARIANCE)
GRID = np.cumsum(rng.uniform(0.1, 1, D))
AXES = ([0, 0.7], [2, 1.5, 0.2])
CENTER = rng.normal(size=D)
FACETS, LIMITS = rng.normal(size=(30, D)), rng.uniform(0.5, 1, 30)
THIN, WIDE = rng.normal(size=(D, 2)), rng.normal(size=(D, 9)) / 3
ROWS = rng.normal(size=(12, D))
RADII, BARS = rng.uniform(0, 1, 12), rng.uniform(0, 0.3, (12, D))
SHARES = rng.uniform(0.5, 2, 12)


class BlendedNorm(Space):
    """A user's smooth norm: the root sum of squares of a 3-norm and a 1.5-norm of two halves."""

    def norm(self, point):
        return np.hypot(Lp(3).norm(point[:3]), Lp(1.5).norm(point[3:]))

    def dual_norm(self, normal):
        return np.hypot(Lp(1.5).norm(normal[:3]), Lp(3).norm(normal[3:]))

    def duality_map(self, point):
        return np.r_[Lp(3).duality_map(point[:3]), Lp(1.5).duality_map(point[3:])]


class TwoLargest(Space):
    """A user's norm that is not smooth: the sum of the two largest absolute entries."""

    smooth = False

    def norm(self, point):
        return np.sort(np.abs(point))[-2:].sum()

    def dual_norm(self, normal):
        return max(np.abs(normal).max(), np.abs(normal).sum() / 2)

    def duality_map(self, point):
        ranks = np.abs(point).argsort().argsort()
        return self.norm(point) * np.sign(point) * (ranks >= len(point) - 2)


class RunningSums(ChartedSpace):
    """A user's norm given by a matrix."""

    def matrix(self, dimension):
        return np.tri(dimension)


def integral_norm(x, p, axes, length=0.0):
    """The trapezoid rule, cell by cell, for one or two axes."""
    shape = [len(axis) for axis in axes]
    steps = [np.abs(np.diff(axis)) for axis in axes]
    masses = [np.r_[step, 0] / 2 + np.r_[0, step] / 2 for step in steps]
    terms = []
    for place, node in enumerate(np.ndindex(*shape)):
        mass = np.prod([masses[axis][at] for axis, at in enumerate(node)])
        terms.append(mass ** (1 / p) * x[place])
        for axis, at in enumerate(node):
            if length and at + 1 < shape[axis]:
                step, after = steps[axis][at], place + int(np.prod(shape[axis + 1 :]))
                slope = (x[after] - x[place]) / step
                terms.append((mass / masses[axis][at] * step) ** (1 / p) * length * slope)
    return cp.norm(cp.hstack(terms), p)


def spaces_of(p):
    stretch = WEIGHTS if p == inf else WEIGHTS ** (1 / p)
    even = [np.linspace(0, 1, 3)]
    return {
        "lp": (Lp(p), lambda x: cp.norm(x, p)),
        "weighted": (Lp(p, WEIGHTS), lambda x: cp.norm(cp.multiply(stretch, x), p)),
        "mahalanobis": (Mahalanobis(COVARIANCE, p), lambda x: cp.norm(np.linalg.inv(ROOT) @ x, p)),
        "lebesgue": (Lebesgue(p, GRID), lambda x: integral_norm(x, p, [GRID])),
        "sobolev": (Sobolev(p, GRID, length=0.7), lambda x: integral_norm(x, p, [GRID], 0.7)),
        "image": (Sobolev(p, AXES), lambda x: integral_norm(x, p, AXES, 1)),
        "channels": (
            Sobolev(p, channels=2),
            lambda x: cp.norm(cp.hstack([integral_norm(x[c::2], p, even, 1) for c in (0, 1)]), p),
        ),
    }


#: name: (the space, its norm as a CVXPY expression)
SPACES = {
    **{f"{name}-{p}": each for p in (1, 1.5, 2, 3, inf) for name, each in spaces_of(p).items()},
    "pixels": (Lebesgue(2, shape=(2, 3)), lambda x: integral_norm(x, 2, [[0, 1], [0, 0.5, 1]])),
    "own-smooth": (
        BlendedNorm(),
        lambda x: cp.norm(cp.hstack([cp.norm(x[:3], 3), cp.norm(x[3:], 1.5)])),
    ),
    "own-kinked": (TwoLargest(), lambda x: cp.sum_largest(cp.abs(x), 2)),
    "own-matrix": (RunningSums(3), lambda x: cp.norm(cp.cumsum(x), 3)),
}


def ball(radius, p):
    return lambda x, t: [cp.norm(x, p) <= radius * t]


def box(low, high):
    return lambda x, t: [x >= low * t, x <= high * t]


def image(inner, matrix, offset=0.0):
    def contains(x, t):
        y = cp.Variable(matrix.shape[1])
        return [x == matrix @ y + offset * t, *inner(y, t)]

    return contains


def plus(first, second):
    def contains(x, t):
        y = cp.Variable(D)
        return first(y, t) + second(x - y, t)

    return contains


def hull(rows, cap=1.0, moves=None, weights=1.0):
    """`moves(i, x, t)` holds where x lies in t times row i's uncertainty."""

    def contains(x, t):
        shares = cp.Variable(len(rows), nonneg=True)
        rules = [cp.sum(shares) == t, shares <= cap * weights * t]
        if moves is None:
            return [*rules, x == shares @ rows]
        moved = cp.Variable(rows.shape)
        for i in range(len(rows)):
            rules += moves(i, moved[i], shares[i])
        return [*rules, x == shares @ rows + cp.sum(moved, axis=0)]

    return contains


def simplex_corner(normal):
    return np.eye(len(normal))[normal.argmin()]


def simplex(x, t):
    return [x >= 0, cp.sum(x) == t]


def facets(x, t):
    return [FACETS @ x <= LIMITS * t]


#: name: (the set, the CVXPY constraints under which x lies in t times it)
SETS = {
    **{f"ball-{p}": (Ball(0.8, p), ball(0.8, p)) for p in (1, 1.5, 2, 3, inf)},
    **{
        f"metric-ball-{p}": (
            MetricBall(COVARIANCE, 0.5, p),
            lambda x, t, p=p: [cp.norm(ROOT @ x, p) <= 0.5 * t],
        )
        for p in (1, 2, 3, inf)
    },
    "point": (Ball(0, center=CENTER), lambda x, t: [x == CENTER * t]),
    "ellipsoid": (Ellipsoid(COVARIANCE, CENTER), image(ball(1, 2), ROOT, CENTER)),
    "disc": (Ellipsoid(THIN @ THIN.T), image(ball(1, 2), THIN)),
    "cube": (Box(-0.2, 0.5), box(-0.2, 0.5)),
    "box": (Box(-WEIGHTS / 3, 0.1), box(-WEIGHTS / 3, 0.1)),
    "polytope": (Polytope(FACETS, LIMITS), facets),
    "simplex": (Polytope(-sparse.eye_array(D), np.zeros(D), np.ones((1, D)), [1]), simplex),
    "sum": (MinkowskiSum(Ball(0.3), Box(0, WEIGHTS / 3)), plus(ball(0.3, 2), box(0, WEIGHTS / 3))),
    "padded-hull": (MinkowskiSum(Hull(ROWS), Ball(0.2, 3)), plus(hull(ROWS), ball(0.2, 3))),
    "zonotope": (AffineImage(Box(-1, 1), WIDE, CENTER), image(box(-1, 1), WIDE, CENTER)),
    "flat-image": (AffineImage(Ball(1, 3), sparse.csr_array(THIN)), image(ball(1, 3), THIN)),
    "stretched": (AffineImage(Hull(ROWS), WEIGHTS / 3), hull(ROWS * WEIGHTS / 3)),
    "oracle": (OracleSet(simplex_corner, D), simplex),
    "round-oracle": (OracleSet(lambda w: -w, D), ball(1, 2)),
    "hull": (Hull(ROWS), hull(ROWS)),
    "reduced-hull": (Hull(ROWS, 0.3, weights=SHARES), hull(ROWS, 0.3, weights=SHARES)),
    "sparse-hull": (Hull(sparse.csr_array(ROWS * (ROWS > 0)), 0.25), hull(ROWS * (ROWS > 0), 0.25)),
    "uncertain-hull": (
        Hull(ROWS, 0.3, Ball(0.5, 3), RADII),
        hull(ROWS, 0.3, lambda i, x, t: ball(0.5 * RADII[i], 3)(x, t)),
    ),
    "error-bars": (
        Hull(ROWS, 0.3, ErrorBars(BARS)),
        hull(ROWS, 0.3, lambda i, x, t: box(-BARS[i], BARS[i])(x, t)),
    ),
}


def optimum(objective, constraints):
    problem = cp.Problem(objective, constraints)
    problem.solve(cp.CLARABEL)
    assert problem.status.startswith("optimal")
    return problem.value


def distance(first, second, norm=cp.norm):
    x, y = cp.Variable(D), cp.Variable(D)
    return optimum(cp.Minimize(norm(x - y)), first(x, 1) + second(y, 1))


def outside_by(contains, point):
    """How far a point is from a set."""
    return distance(contains, lambda x, t: [x == point])


def assert_certifies(result, expected):
    assert result.status == "separated", result.reason
    assert result.lower <= expected * (1 + 1e-6)
    assert result.upper >= expected * (1 - 1e-6)
