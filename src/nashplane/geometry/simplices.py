"""Quadratic programs over a product of simplices: Wolfe's active-set method, with costs.

Minimise |r|^2 / 2 + <costs, weights>, where r = weights @ atoms and the weights of each group are
non-negative and sum to 1. Each group has a base atom. The other active atoms' differences from
their bases are kept as Q R, and r comes from projecting with Q. A Gram matrix would square the
condition number, and lose sets whose distance is 1e-8 of their extent.
"""

from typing import NamedTuple

import numpy as np

from nashplane.arrays import Floats, Indices
from nashplane.compiled import compiled

DEPENDENT = 1e-14
OPTIMAL = 1e-14


class _Factor(NamedTuple):
    """Row i of `q` and column i of `r` belong to atom `members[i]`; `size[0]` are in use."""

    q: Floats
    r: Floats
    members: Indices
    bases: Indices
    size: Indices


@compiled
def _dot(first: Floats, second: Floats) -> float:
    total = 0.0
    for place in range(len(first)):
        total += first[place] * second[place]
    return total


@compiled
def _subtract(target: Floats, factor: float, source: Floats) -> None:
    for place in range(len(target)):
        target[place] -= factor * source[place]


@compiled
def _orthogonalize(q: Floats, size: int, vector: Floats, along: Floats) -> float:
    """Remove from `vector` its parts `along` the rows of q; return its squared length."""
    for row in range(size):
        along[row] = 0.0
    length = _dot(vector, vector)
    for _ in range(2):
        for row in range(size):
            part = _dot(q[row], vector)
            along[row] += part
            _subtract(vector, part, q[row])
        before, length = length, _dot(vector, vector)
        if length > 1e-3 * before:
            break
    return length


@compiled
def _append(factor: _Factor, atoms: Floats, atom: int, base: int, scratch: Floats) -> bool:
    """Add an atom. A dependent one gets a tiny pivot, so that the next step swaps it in."""
    size = factor.size[0]
    vector = factor.q[size]
    for place in range(len(vector)):
        vector[place] = atoms[atom, place] - atoms[base, place]
    floor = DEPENDENT * np.sqrt(_dot(vector, vector)) + 1e-100
    length = np.sqrt(_orthogonalize(factor.q, size, vector, scratch))
    independent = length > floor and size < len(vector)
    for place in range(len(vector)):
        vector[place] = vector[place] / length if independent else 0.0
    for row in range(size):
        factor.r[row, size] = scratch[row]
        factor.r[size, row] = 0.0
    factor.r[size, size] = length if independent else floor
    factor.members[size] = atom
    factor.size[0] += 1
    return independent


@compiled
def _rotate(upper: Floats, lower: Floats, cosine: float, sine: float) -> None:
    for place in range(len(upper)):
        a, b = upper[place], lower[place]
        upper[place], lower[place] = cosine * a + sine * b, cosine * b - sine * a


@compiled
def _remove(factor: _Factor, column: int) -> None:
    size, r = factor.size[0] - 1, factor.r
    for row in range(size + 1):
        entries = r[row, max(column, row - 1) : size + 1]
        for place in range(len(entries) - 1):
            entries[place] = entries[place + 1]
    for row in range(column, size):
        factor.members[row] = factor.members[row + 1]
        length = np.hypot(r[row, row], r[row + 1, row])
        cosine, sine = r[row, row] / length, r[row + 1, row] / length
        _rotate(r[row, row:size], r[row + 1, row:size], cosine, sine)
        _rotate(factor.q[row], factor.q[row + 1], cosine, sine)
    factor.size[0] = size


@compiled
def _rebase(factor: _Factor, groups: Indices, group: int) -> None:
    """Drop a group's base and make its first other member the base."""
    first = -1
    for column in range(factor.size[0]):
        if groups[factor.members[column]] == group:
            if first < 0:
                first = column
            else:
                for row in range(first + 1):
                    factor.r[row, column] -= factor.r[row, first]
    factor.bases[group] = factor.members[first]
    _remove(factor, first)


@compiled
def _affine_minimum(
    factor: _Factor, atoms: Floats, costs: Floats, groups: Indices, residual: Floats, out: Floats
) -> None:
    """The members' weights and r at the minimum, were weights free to be negative."""
    size, r = factor.size[0], factor.r
    for place in range(len(residual)):
        residual[place] = 0.0
    for base in factor.bases:
        _subtract(residual, -1.0, atoms[base])
    _orthogonalize(factor.q, size, residual, out)
    pull = np.empty(size)
    for row in range(size):
        atom = factor.members[row]
        pull[row] = costs[atom] - costs[factor.bases[groups[atom]]]
    for row in range(size):
        if pull[row] != 0:
            pull[row] /= r[row, row]
            _subtract(pull[row + 1 :], pull[row], r[row, row + 1 : size])
            _subtract(residual, pull[row], factor.q[row])
    for row in range(size - 1, -1, -1):
        known = _dot(r[row, row + 1 : size], out[row + 1 : size])
        out[row] = -(out[row] + pull[row] + known) / r[row, row]


@compiled
def _descend(
    factor: _Factor,
    atoms: Floats,
    costs: Floats,
    groups: Indices,
    weights: Floats,
    residual: Floats,
    target: Floats,
) -> None:
    """Move toward the affine minimum, dropping each atom whose weight reaches zero on the way."""
    base_target = np.empty(len(factor.bases))
    while True:
        _affine_minimum(factor, atoms, costs, groups, residual, target)
        size, step, blocking = factor.size[0], 1.0, -1
        for group in range(len(base_target)):
            base_target[group] = 1.0
        for column in range(size):
            base_target[groups[factor.members[column]]] -= target[column]
        for place in range(size + len(base_target)):
            atom = factor.members[place] if place < size else factor.bases[place - size]
            goal = target[place] if place < size else base_target[place - size]
            if goal < 0 and weights[atom] <= step * (weights[atom] - goal):
                step, blocking = weights[atom] / (weights[atom] - goal), place
        for place in range(size + len(base_target)):
            atom = factor.members[place] if place < size else factor.bases[place - size]
            goal = target[place] if place < size else base_target[place - size]
            moved = weights[atom] + step * (goal - weights[atom])
            weights[atom] = 0.0 if place == blocking else max(moved, 0.0)
        if blocking < 0:
            return
        if blocking < size:
            _remove(factor, blocking)
        else:
            _rebase(factor, groups, blocking - size)


@compiled
def _start(atoms: Floats, groups: Indices, weights: Floats, scratch: Floats) -> _Factor:
    """Factor the atoms that have weight; dependent ones pass theirs to their base."""
    room = min(len(atoms), atoms.shape[1] + 1)
    count = 0
    for group in groups:
        count = max(count, group + 1)
    bases, size = np.full(count, -1), np.zeros(1, np.int64)
    for atom in range(len(atoms)):
        if bases[groups[atom]] < 0 or weights[atom] > weights[bases[groups[atom]]]:
            bases[groups[atom]] = atom
    q, r = np.empty((room, atoms.shape[1])), np.empty((room, room))
    factor = _Factor(q, r, np.empty(room, np.int64), bases, size)
    for base in bases:
        weights[base] = 1.0
    for atom in range(len(atoms)):
        base = bases[groups[atom]]
        if weights[atom] > 0 and atom != base:
            if _append(factor, atoms, atom, base, scratch):
                weights[base] -= weights[atom]
            else:
                size[0] -= 1
                weights[atom] = 0.0
    return factor


@compiled
def minimize_along(
    atoms: Floats, cost_rows: Floats, groups: Indices, start: Floats
) -> tuple[Floats, Floats]:
    """The weights and r for each row of costs, each solved from the one before it.

    Groups are numbered from 0. `start` is a guess: weights that sum to at most 1 in each group.
    """
    count, dimension = atoms.shape
    weights, scratch = start.copy(), np.empty(min(count, dimension + 1))
    factor = _start(atoms, groups, weights, scratch)
    spans, slopes = np.empty(count), np.empty(count)
    for atom in range(count):
        base, total = factor.bases[groups[atom]], 1e-300
        for place in range(dimension):
            total += (atoms[atom, place] - atoms[base, place]) ** 2
        spans[atom] = total**-0.25
    all_weights, residuals = (
        np.empty((len(cost_rows), count)),
        np.empty((len(cost_rows), dimension)),
    )
    for problem in range(len(cost_rows)):
        costs, residual = cost_rows[problem], residuals[problem]
        refused = np.zeros(count, np.bool_)
        _descend(factor, atoms, costs, groups, weights, residual, scratch)
        for _ in range(10 * count + 50):
            for atom in range(count):
                slopes[atom] = _dot(atoms[atom], residual) + costs[atom]
            entering, best = -1, 0.0
            for atom in range(count):
                base_slope = slopes[factor.bases[groups[atom]]]
                gain = base_slope - slopes[atom]
                if weights[atom] == 0 and not refused[atom] and gain > OPTIMAL * abs(base_slope):
                    priority = gain * min(spans[atom], 1e30)
                    if priority > best:
                        entering, best = atom, priority
            if entering < 0 or factor.size[0] == len(factor.members):
                break
            independent = _append(factor, atoms, entering, factor.bases[groups[entering]], scratch)
            size = factor.size[0]
            _descend(factor, atoms, costs, groups, weights, residual, scratch)
            # Rounding can make a useless atom look attractive: it gains no weight, or swaps none.
            refused[entering] = weights[entering] == 0 or (
                not independent and factor.size[0] == size
            )
            if refused[entering] and factor.size[0] == size:
                factor.size[0] -= 1
                weights[factor.bases[groups[entering]]] += weights[entering]
                weights[entering] = 0.0
                _descend(factor, atoms, costs, groups, weights, residual, scratch)
        for atom in range(count):
            all_weights[problem, atom] = weights[atom]
    return all_weights, residuals


def nearest_to_origin(atoms: Floats, groups: Indices, start: Floats) -> tuple[Floats, Floats]:
    """The weights and position of the point nearest the origin in the sum of the groups' hulls."""
    weights, residuals = minimize_along(atoms, np.zeros((1, len(atoms))), groups, start)
    return weights[0], residuals[0]
