"""Awkward numbers against exact arithmetic and CVXPY, with every answer vetted.

The long form is `NASHPLANE_CASES=10000 pytest -s --timeout 0` on this file.
"""

import os
from collections import Counter
from dataclasses import dataclass
from fractions import Fraction

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse
from support.rational import exact, least_difference, shortest_difference
from support.references import TIGHT

from nashplane import Hull, Lp, solve
from nashplane.players.exact import ExactHolder
from nashplane.protocol.vetting import VettedPlayer
from nashplane.transport.local import LocalPlayer

pytestmark = pytest.mark.slow

CASES = int(os.environ.get("NASHPLANE_CASES", "150"))
TOL = 1e-6
# What docs/algorithm.md allows a bound and an overlap, as a share of each column's range.
ROUNDING, TOUCHING = 2.5e-13, 1e-12


@dataclass
class Case:
    rows: list
    weights: list
    layouts: list
    options: dict
    #: The columns that were made constant, up to rounding.
    constant: np.ndarray
    #: Whether an interior-point solver can be trusted on the centred rows.
    is_mild: bool


def draw(seed):
    rng = np.random.default_rng(seed)
    size, counts = rng.integers(1, 4), rng.integers(1, 9, 2)
    rows = [rng.normal(size=(count, size)) for count in counts]
    rows[0] += rng.choice([0.5, 2, 4]) * rng.normal(size=size)
    if rng.random() < 0.3:
        rows = [each.round() for each in rows]
    units = 10.0 ** (rng.integers(-6, 7, size) * (rng.random() < 0.3))
    offsets = rng.choice([0, 0, 0, 0, 2020, 2e7, 1.7e9, -1e12, 1e15], size)
    rows = [(each + offsets) * units if seed % 2 else each * units + offsets for each in rows]
    constant = np.zeros(size, bool)
    if rng.random() < 0.4:
        level = rng.choice([1, 14.62, 1 / 3, 1.7e15])
        columns = [np.full(count, level) for count in counts]
        if (kind := rng.integers(3)) == 1:
            columns[0] += np.spacing(level) * rng.integers(-1, 2, counts[0])
        elif kind == 2:
            columns[0] = columns[0].astype(np.float32)
        rows = [np.column_stack(parts) for parts in zip(rows, columns, strict=True)]
        constant = np.append(constant, True)
    rows = [each.astype(np.float32) if rng.random() < 0.15 else each for each in rows]
    orders = rng.choice([0, 0, 1, 6, 30])
    weights = [10 ** (orders * rng.uniform(-0.5, 0.5, count)) for count in counts]
    totals = [each.sum() for each in weights]
    share = rng.choice([1, rng.random(), rng.random(), 10 ** rng.uniform(-orders - 1, 0)])
    margins = [{}, {"nu": share * 2 * min(totals) / sum(totals)}, {"C": 10 ** rng.uniform(-2, 2)}]
    options = margins[seed % 3] | {
        "standardize": bool(rng.integers(2)),
        "space": Lp(rng.choice([2, 2, 2, 2, 2, 1, 3, np.inf])),
        "strategy": "best-response" if rng.random() < 0.04 else "fan",
    }
    layouts = [sparse.csr_array if rng.random() < 0.3 else np.asarray for _ in rows]
    return Case(rows, weights, layouts, options, constant, orders <= 1 and (units == 1).all())


def play(case):
    hulls = [
        Hull(layout(rows), weights=weights)
        for layout, rows, weights in zip(case.layouts, case.rows, case.weights, strict=True)
    ]
    players = [VettedPlayer(LocalPlayer(ExactHolder(hull), "honest", False)) for hull in hulls]
    limit = 300 if case.options["strategy"] == "fan" else 20
    return solve(*players, tol=TOL, max_rounds=limit, **case.options)


def norm(vector, p):
    return float(np.linalg.norm(vector.astype(float), p))


def check(case, result):
    pooled, space = np.vstack(case.rows).astype(float), case.options["space"]
    ranges = np.ptp(pooled, axis=0)
    scale = exact(np.ones(len(ranges)) if result.scale is None else result.scale)
    is_hard = not {"nu", "C"} & set(case.options)
    first, second = classes = [
        (exact(rows), exact(weights), Fraction(weights.min() if is_hard else result.k))
        for rows, weights in zip(case.rows, case.weights, strict=True)
    ]

    def width(normal):
        """The slab along a normal, and the rounding that is allowed along it."""
        length = norm(normal * scale, space.q) or 1
        slab = float(least_difference(first, second, normal) @ normal) / length
        return slab, ROUNDING * (np.abs(normal).astype(float) @ ranges / length + abs(slab))

    shortest = shortest_difference(first, second, scale)
    slab, slack = width(exact(result.normal))
    assert result.lower == 0 or (slab > 0 and result.lower <= slab + slack), "false lower bound"
    for normal in (exact(result.normal), shortest / scale):
        slab, slack = width(normal)
        assert slab - slack <= result.upper, "false upper bound"
    if result.status == "overlapping":
        # A column may be off by the rounding of its sums and its values, or all of a constant one.
        stored = 2 * np.spacing(np.abs(pooled).max(axis=0))
        single = 8 * np.spacing(np.abs(pooled).max(axis=0).astype(np.float32))
        is_constant = case.constant | (ranges <= single) & (result.normal == 0)
        allowed = 2 * TOUCHING * ranges + stored + ranges * is_constant + 1e-300
        miss = shortest_difference(first, second, exact(allowed))
        assert miss @ miss <= len(miss), "false overlap"
    if result.status == "separated" and result.C is None:
        assert shortest.any(), "false separation"
        assert 0 <= result.upper - result.lower <= TOL * result.upper * (1 + 1e-9)
    if result.C is not None:
        slab, slack = width(shortest / scale)
        check_objective(result, classes, scale, max(slab - slack, 0), norm(shortest, space.p))
    if case.is_mild and (space.p != 2 or result.C is not None):
        check_against_cvxpy(case, result, classes, scale)


def check_objective(result, classes, scale, least_distance, most_distance):
    (first, ours, _), (second, theirs, _) = classes
    low, high = result.objective
    C, k, coef = result.C, result.k, exact(result.coef)
    dual = 2 * C * k - (C * k * most_distance) ** 2 / 2
    assert dual <= high * (1 + 1e-8), "false upper bound on the objective"
    scores = first @ coef, second @ coef
    hinge = min(
        ours @ np.maximum(1 - scores[0] - b, 0) + theirs @ np.maximum(1 + scores[1] + b, 0)
        for b in [*(1 - scores[0]), *(-1 - scores[1])]
    )
    primal = norm(coef * scale, result.space.q) ** 2 / 2 + C * float(hinge)
    assert low <= primal * (1 + 1e-8), "false lower bound on the objective"
    assert low <= max(2 * C * k - (C * k * least_distance) ** 2 / 2, 0) + 1e-8 * high
    if result.status != "undecided":
        assert high - low <= TOL * high * (1 + 1e-9), "false status"


def check_against_cvxpy(case, result, classes, scale):
    origin = classes[0][0][0]
    first, second = (((rows - origin) / scale).astype(float) for rows, _, _ in classes)
    if max(np.abs(first).max(), np.abs(second).max()) > 1e3:
        return
    if result.C is None:
        shares = [cp.Variable(len(rows), nonneg=True) for rows in (first, second)]
        limits = [cp.sum(each) == 1 for each in shares]
        for each, (_, weights, k) in zip(shares, classes, strict=True):
            limits.append(each <= np.minimum((weights / k).astype(float), 1) * (1 + 1e-12))
        distance = cp.norm(shares[0] @ first - shares[1] @ second, result.space.p)
        problem, (low, high) = (
            cp.Problem(cp.Minimize(distance), limits),
            (result.lower, result.upper),
        )
    else:
        normal, offset = cp.Variable(first.shape[1]), cp.Variable()
        hinge = case.weights[0] @ cp.pos(1 - first @ normal - offset)
        hinge += case.weights[1] @ cp.pos(1 + second @ normal + offset)
        objective = cp.square(cp.norm(normal, result.space.q)) / 2 + result.C * hinge
        problem, (low, high) = cp.Problem(cp.Minimize(objective)), result.objective
    value = problem.solve(**TIGHT)
    if problem.status == cp.OPTIMAL:
        assert low - 1e-7 * (1 + low) <= value <= high + 1e-7 * (1 + high), "CVXPY disagrees"


def test_no_false_bound_no_false_status_and_no_blame():
    endings = Counter()
    for seed in range(CASES):
        try:
            result = play(case := draw(seed))
            check(case, result)
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
        endings[result.status.value] += 1
        if result.status == "undecided":
            endings[f"undecided: {result.reason[:48]}"] += 1
    print(*(f"{count:6} {ending}" for ending, count in sorted(endings.items())), sep="\n")
    # To claim nothing would pass every check.
    assert endings["separated"] > 0.5 * CASES
    assert endings["overlapping"] > 0.05 * CASES
