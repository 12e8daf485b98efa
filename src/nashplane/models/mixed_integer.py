"""The global optimum of the robust problem (32) on few rows, as a mixed-integer linear program.

A row either pays its hinge loss or is given up at a price of 1, which lifts its constraint by a
big M. The dual norm is linear for p = 1 and p = inf.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.spatial.distance import cdist

from nashplane.arrays import Floats
from nashplane.coordinator.risk import Risk
from nashplane.errors import InputError
from nashplane.rows.memory import Rows
from nashplane.spaces.lp import Lp

MAX_ROWS = 300
MAX_COLUMNS = 1000
# HiGHS accepts a binary within 1e-6 of 0. Times a larger M, that frees a row at no price.
MAX_BIG_M = 1e5
SECONDS = 60.0


@dataclass(frozen=True, eq=False)
class Optimum:
    """A classifier, its worst-case error, and a bound below that of every linear classifier."""

    coef: Floats
    intercept: float
    objective: float
    bound: float

    @property
    def is_proved(self) -> bool:
        return self.objective - self.bound <= 1e-5 * self.objective + 2e-6


def global_optimum(
    positive: Rows, negative: Rows, radius: float, p: float, scale: Floats | None = None
) -> Optimum:
    """Minimise the worst-case error within `radius`, in the p-norm of the columns over `scale`."""
    if p not in (1, np.inf):
        raise InputError(f"the mixed-integer solver needs p = 1 or inf, not {p}")
    count, size = positive.count + negative.count, positive.dimension
    if count > MAX_ROWS or size > MAX_COLUMNS:
        raise InputError(
            f"the mixed-integer solver takes at most {MAX_ROWS} rows and {MAX_COLUMNS} columns, "
            f"not {count} and {size}"
        )
    origin = positive.moments().mean / 2 + negative.moments().mean / 2
    unit = np.ones(size) if scale is None else scale
    classes = [
        (each.centered(each.index) + each.center - origin) / unit for each in (positive, negative)
    ]
    total = positive.weight + negative.weight
    shares = np.append(positive.weights, negative.weights) / total
    # A constant has the smaller class's share as its error, so no optimum pays more for its norm.
    longest = min(positive.weight, negative.weight) / total / radius
    # Beating it takes a correct row in each class, and the others' scores lie near that row's.
    reaches = np.concatenate([cdist(rows, rows, "minkowski", p=p).max(axis=1) for rows in classes])
    big = np.maximum(1 + longest * reaches, 2)
    if big.max() > MAX_BIG_M:
        raise InputError(
            f"the radius is too small for the mixed-integer solver: its big M would be "
            f"{big.max():.3g}, and above {MAX_BIG_M:g} it reports false optima"
        )
    signs = np.repeat([1.0, -1.0], [positive.count, negative.count])
    # The program's normal is relative to this, which keeps its entries near 1 in any units.
    width = float(np.abs(np.vstack(classes)).max()) or 1.0
    signed = signs[:, None] * np.column_stack([np.vstack(classes) / width, np.ones(count)])
    point, bound = _solve(signed, shares, big, radius / width, longest * width, p)
    normal, scores = point[:-1] / width, np.maximum(signed @ point, 0)
    norm = Lp(p).dual_norm(normal)
    distances = scores / norm if norm else np.where(scores > 0, np.inf, 0)
    coef = normal / unit
    objective = Risk(distances, shares).worst_case_error(radius)
    return Optimum(coef, float(point[-1] - coef @ origin), objective, bound)


def _solve(
    signed: Floats, shares: Floats, big: Floats, radius: float, longest: float, p: float
) -> tuple[Floats, float]:
    """The variables are (w, b), bounds on the |w_j|, each row's hinge loss, and its binary."""
    count, size = len(signed), signed.shape[1] - 1
    covers = sparse.csr_array(np.ones((size, 1))) if p == 1 else sparse.eye_array(size)
    bounds, picks = covers.shape[1], sparse.eye_array(size, size + 1)
    matrix = sparse.block_array(
        [
            [signed, None, sparse.eye_array(count), sparse.diags_array(big)],
            [picks, covers, None, None],
            [-picks, covers, None, None],
        ]
    )
    sizes = size + 1, bounds, count, count
    costs = np.concatenate([np.zeros(size + 1), np.full(bounds, radius), shares, shares])
    low, high = np.repeat([-np.inf, 0, 0, 0], sizes), np.repeat([np.inf, longest, 1, 1], sizes)
    constraints = LinearConstraint(matrix, np.repeat([1, 0], [count, 2 * size]))

    def minimize(**settings: Any) -> Any:
        return milp(costs, constraints=constraints, bounds=Bounds(low, high), **settings)

    found = minimize(
        integrality=np.repeat([0, 0, 0, 1], sizes),
        options={"mip_rel_gap": 0, "time_limit": SECONDS},
    )
    if found.x is None:
        raise InputError(f"the mixed-integer solver found no solution: {found.message}")
    # With the binaries exactly 0 or 1, no constraint is loosened by their tolerance.
    low[-count:] = high[-count:] = found.x[-count:].round()
    polished = minimize().x
    return (found.x if polished is None else polished)[: size + 1], float(found.mip_dual_bound)
