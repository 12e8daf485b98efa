"""The shortest way to a hyperplane: the point at which a dual norm is attained."""

from typing import Any

import numpy as np
from scipy import optimize, sparse
from scipy.sparse.linalg import spsolve

from nashplane.arrays import Floats
from nashplane.spaces.base import Space
from nashplane.spaces.lp import Lp, p_gradients


def shortest_move(space: Space, normal: Floats) -> Floats:
    """The x of least norm with <x, normal> = 1. The normal must not be zero."""
    size = len(normal)
    chart, image = space.chart(size)
    matrix = sparse.eye_array(size, format="csc") if chart is None else sparse.csc_array(chart)
    unit = normal / space.dual_norm(normal)
    if isinstance(image, Lp) and matrix.shape[0] == size:
        point = spsolve(matrix, p_gradients(spsolve(matrix.T, unit), image.q))
    elif isinstance(image, Lp) and not image.smooth:
        point = _by_simplex(matrix, unit, image.p)
    else:
        # The minimiser is where the duality mapping gives the normal. The start is exact for p = 2.
        point = optimize.minimize(
            lambda x: (space.norm(x) ** 2 / 2 - unit @ x, space.duality_map(x) - unit),
            spsolve(sparse.csc_array(matrix.T @ matrix), unit),
            jac=True,
            method="L-BFGS-B",
            options={"ftol": 0, "gtol": 0, "maxcor": 30},
        ).x
    return point / (point @ normal)


def _by_simplex(matrix: Any, normal: Floats, p: float) -> Floats:
    """Minimise the sum of the bounds on |matrix @ x|, which share one bound for p = inf."""
    count, size = matrix.shape
    covers = sparse.eye_array(count) if p == 1 else sparse.csr_array(np.ones((count, 1)))
    bounds = covers.shape[1]
    return optimize.linprog(
        np.repeat([0, 1], [size, bounds]),
        A_ub=sparse.block_array([[matrix, -covers], [-matrix, -covers]]),
        b_ub=np.zeros(2 * count),
        A_eq=np.append(normal, np.zeros(bounds))[None],
        b_eq=[1],
        bounds=(None, None),
    ).x[:size]
