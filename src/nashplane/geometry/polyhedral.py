"""The restricted game where the duality mapping is set-valued: a linear program."""

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from nashplane.arrays import Floats, Indices
from nashplane.geometry.simplices import nearest_to_origin
from nashplane.geometry.smooth import bundle_margin
from nashplane.spaces.base import Space

CUTS = 300
TIGHT = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}


def _least_bound(
    scores: Floats, bounded_by: Floats, groups: Indices
) -> tuple[Floats, Floats] | None:
    """Minimise the sum of bounds t subject to scores @ weights <= bounded_by @ t."""
    count, bounds = len(groups), bounded_by.shape[1]
    sums = np.hstack([np.eye(2)[:, groups], np.zeros((2, bounds))])
    found = linprog(
        np.r_[np.zeros(count), np.ones(bounds)],
        A_ub=sparse.hstack([sparse.csr_array(scores), -sparse.csr_array(bounded_by)]),
        b_ub=np.zeros(len(scores)),
        A_eq=sums,
        b_eq=np.ones(2),
        options={"presolve": False, **TIGHT},
    )
    return (found.x[:count], -found.ineqlin.marginals) if found.success else None


def nearest_polyhedral(p: float, atoms: Floats, groups: Indices) -> tuple[Floats, Floats]:
    """The nearest pair for p = 1 or inf, with the program's dual solution as the normal."""
    weights, residual = nearest_to_origin(atoms, groups, np.zeros(len(atoms)))
    if bundle_margin(atoms, groups, residual) <= 0:
        return weights, residual
    size = atoms.shape[1]
    scaled = atoms.T / np.linalg.norm(residual)
    each = sparse.eye_array(size) if p == 1 else sparse.csr_array(np.ones((size, 1)))
    found = _least_bound(np.vstack([scaled, -scaled]), sparse.vstack([each, each]), groups)
    return (weights, residual) if found is None else (found[0], found[1][:size] - found[1][size:])


def nearest_by_cuts(
    space: Space, atoms: Floats, groups: Indices, start: Floats
) -> tuple[Floats, Floats]:
    """Kelley's cutting planes, for a norm that is known only by its duality mapping."""
    weights, normal = nearest_to_origin(atoms, groups, start)
    if bundle_margin(atoms, groups, normal) <= 0:
        return weights, normal
    best, upper = weights, space.norm(weights @ atoms)
    cuts = [normal / space.dual_norm(normal)]
    for _ in range(CUTS):
        cut = space.duality_map(weights @ atoms)
        cuts.append(cut / space.dual_norm(cut))
        found = _least_bound(np.array(cuts) @ atoms.T / upper, np.ones((len(cuts), 1)), groups)
        if found is None:
            break
        weights, normal = found[0], found[1] @ np.array(cuts)
        if space.norm(weights @ atoms) < upper:
            best, upper = weights, space.norm(weights @ atoms)
        if bundle_margin(atoms, groups, normal) >= (1 - 1e-9) * upper:
            break
    return best, normal
