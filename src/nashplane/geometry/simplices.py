"""Quadratic programs over a product of simplices: Wolfe's active-set method, with costs.

Minimise |r|^2 / 2 + <costs, weights>, where r = weights @ atoms and the weights of each group are
non-negative and sum to 1. Each group has a base atom. The differences of the other active atoms,
the members, from their bases are kept as Q R. Were weights free to be negative, the members' would
be -inv(R) h, and r would be the sum of the bases less Q h. A Gram matrix in place of Q would square
the condition number, and lose sets whose distance is 1e-8 of their extent.
"""

import numpy as np

from nashplane.arrays import Floats, Indices
from nashplane.compiled import compiled_leaf, integer
from nashplane.geometry.products import inner, multiply, subtract_rows

DEPENDENT = 1e-13


@compiled_leaf
def _project_out(q: Floats, size: int, vector: Floats, along: Floats, work: Floats) -> float:
    """Take from `vector` its parts `along` the first rows of q; return its squared length."""
    length = inner(vector, vector)
    for row in range(size):
        along[row] = 0.0
    for _ in range(2):
        multiply(q, size, vector, work)
        subtract_rows(q, size, work, vector)
        for row in range(size):
            along[row] += work[row]
        before, length = length, inner(vector, vector)
        if length > 1e-3 * before:
            break
    return length


@compiled_leaf
def _append(
    q: Floats, r: Floats, size: int, atom: Floats, base: Floats, along: Floats, work: Floats
) -> bool:
    """Add a member. A dependent one gets a tiny pivot, so that the next step swaps it in."""
    vector = q[size]
    for i in range(len(vector)):
        vector[i] = atom[i] - base[i]
    floor = DEPENDENT * np.sqrt(inner(vector, vector)) + 1e-100
    length = np.sqrt(_project_out(q, size, vector, along, work))
    independent = length > floor and size < len(vector)
    factor = 1 / length if independent else 0.0
    for i in range(len(vector)):
        vector[i] *= factor
    for row in range(size):
        r[row, size] = along[row]
    r[size, size] = length if independent else floor
    return independent


@compiled_leaf
def _rotate(upper: Floats, lower: Floats, cosine: float, sine: float) -> None:
    for i in range(len(upper)):
        a, b = upper[i], lower[i]
        upper[i], lower[i] = cosine * a + sine * b, cosine * b - sine * a


@compiled_leaf
def _remove(q: Floats, r: Floats, h: Floats, members: Indices, size: int, column: int) -> None:
    """Drop one of `size` members."""
    for row in range(size):
        entries = r[row, max(column, row - 1) : size]
        for i in range(len(entries) - 1):
            entries[i] = entries[i + 1]
    for row in range(column, size - 1):
        members[row] = members[row + 1]
        length = np.sqrt(r[row, row] ** 2 + r[row + 1, row] ** 2)
        cosine, sine = r[row, row] / length, r[row + 1, row] / length
        _rotate(r[row, row : size - 1], r[row + 1, row : size - 1], cosine, sine)
        _rotate(q[row], q[row + 1], cosine, sine)
        h[row], h[row + 1] = (
            cosine * h[row] + sine * h[row + 1],
            cosine * h[row + 1] - sine * h[row],
        )


@compiled_leaf
def _descend(
    q: Floats,
    r: Floats,
    h: Floats,
    members: Indices,
    size: int,
    bases: Indices,
    groups: Indices,
    weights: Floats,
    residual: Floats,
    goal: Floats,
) -> int:
    """Move to the affine minimum, dropping each atom whose weight reaches zero on the way.

    Returns the new number of members. `residual` follows the affine minimum.
    """
    while True:
        for group in range(len(bases)):
            goal[size + group] = 1.0
        for row in range(size - 1, -1, -1):
            known = inner(r[row, row + 1 : size], goal[row + 1 : size])
            goal[row] = -(h[row] + known) / r[row, row]
            goal[size + groups[members[row]]] -= goal[row]
        step, blocking = 1.0, integer(-1)
        for i in range(size + len(bases)):
            weight = weights[members[i] if i < size else bases[i - size]]
            if goal[i] < 0 and weight <= step * (weight - goal[i]):
                step, blocking = weight / (weight - goal[i]), i
        for i in range(size + len(bases)):
            atom = members[i] if i < size else bases[i - size]
            moved = weights[atom] + step * (goal[i] - weights[atom])
            weights[atom] = 0.0 if i == blocking else max(moved, 1e-300)
        if blocking < 0:
            return size
        if blocking >= size:
            # The group's first member becomes its base, which keeps R triangular.
            group, blocking = blocking - size, integer(-1)
            for column in range(size):
                if groups[members[column]] == group:
                    if blocking < 0:
                        blocking, bases[group] = column, members[column]
                        for row in range(column + 1):
                            h[row] += r[row, column]
                    else:
                        for row in range(blocking + 1):
                            r[row, column] -= r[row, blocking]
        _remove(q, r, h, members, size, blocking)
        size -= 1
        for i in range(len(residual)):
            residual[i] += h[size] * q[size, i]


@compiled_leaf
def _refresh(
    q: Floats,
    r: Floats,
    h: Floats,
    members: Indices,
    size: int,
    bases: Indices,
    groups: Indices,
    atoms: Floats,
    costs: Floats,
    residual: Floats,
    work: Floats,
) -> None:
    """Compute h and the affine minimum afresh, free of the rounding that updates gather."""
    for i in range(len(residual)):
        residual[i] = 0.0
    for group in range(len(bases)):
        for i in range(len(residual)):
            residual[i] += atoms[bases[group], i]
    _project_out(q, size, residual, h, work)
    for row in range(size):
        work[row] = costs[members[row]] - costs[bases[groups[members[row]]]]
    for row in range(size):
        pull = work[row] = work[row] / r[row, row]
        h[row] += pull
        later, entries = work[row + 1 : size], r[row, row + 1 : size]
        for i in range(len(later)):
            later[i] -= pull * entries[i]
    subtract_rows(q, size, work, residual)


@compiled_leaf
def _most_attractive(
    slopes: Floats, weights: Floats, groups: Indices, bases: Indices, priorities: Floats
) -> int:
    """The atom to bring in, or -1. Members' slopes equal their base's, so they show the noise."""
    noise = 0.0
    for atom in range(len(slopes)):
        if weights[atom] > 0:
            base = slopes[bases[groups[atom]]]
            noise = max(noise, abs(slopes[atom] - base) + 1e-15 * abs(base))
    entering, best = -1, 0.0
    for atom in range(len(slopes)):
        gain = slopes[bases[groups[atom]]] - slopes[atom]
        if gain > 8 * noise and gain * priorities[atom] > best:
            entering, best = atom, gain * priorities[atom]
    return entering


@compiled_leaf
def _minimize(
    atoms: Floats,
    cost_rows: Floats,
    groups: Indices,
    weights: Floats,
    bases: Indices,
    members: Indices,
    q: Floats,
    r: Floats,
    space: Floats,
    all_weights: Floats,
    residuals: Floats,
) -> None:
    count, size = len(atoms), integer(0)
    h, along, work, slopes, priorities = space[0], space[1], space[2], space[3, :count], space[4]
    for atom in range(count):
        if bases[groups[atom]] < 0 or weights[atom] > weights[bases[groups[atom]]]:
            bases[groups[atom]] = atom
    for group in range(len(bases)):
        weights[bases[group]] = 1.0
    for atom in range(count):
        base = bases[groups[atom]]
        if weights[atom] > 0 and atom != base:
            if _append(q, r, size, atoms[atom], atoms[base], along, work):
                members[size], size = atom, size + 1
                weights[base] = max(weights[base] - weights[atom], 1e-300)
            else:
                weights[atom] = 0.0
        total = 1e-60
        for i in range(atoms.shape[1]):
            total += (atoms[atom, i] - atoms[base, i]) ** 2
        priorities[atom] = total**-0.5
    for problem in range(len(cost_rows)):
        costs, residual, fresh = cost_rows[problem], residuals[problem], True
        for _ in range(10 * count + 50):
            if fresh:
                _refresh(q, r, h, members, size, bases, groups, atoms, costs, residual, work)
            before = size
            size = _descend(q, r, h, members, size, bases, groups, weights, residual, work)
            fresh = fresh and size == before
            multiply(atoms, count, residual, slopes)
            for atom in range(count):
                slopes[atom] += costs[atom]
            entering = _most_attractive(slopes, weights, groups, bases, priorities)
            if entering < 0 or size == len(members):
                if fresh:
                    break
                fresh = True
                continue
            base, fresh = bases[groups[entering]], False
            _append(q, r, size, atoms[entering], atoms[base], along, work)
            members[size], h[size] = entering, (slopes[entering] - slopes[base]) / r[size, size]
            fresh = h[size] ** 2 > 1e6 * inner(residual, residual)
            for i in range(len(residual)):
                residual[i] -= h[size] * q[size, i]
            size += 1
            if fresh:
                size = _descend(q, r, h, members, size, bases, groups, weights, residual, work)
        for atom in range(count):
            all_weights[problem, atom] = weights[atom]


def minimize_along(
    atoms: Floats, cost_rows: Floats, groups: Indices, start: Floats
) -> tuple[Floats, Floats]:
    """The weights and r for each row of costs, each solved from the one before it.

    Groups are numbered from 0. `start` is a guess: weights that sum to at most 1 in each group.
    """
    count, dimension = atoms.shape
    room, bases = min(count, dimension + 1), np.full(groups.max() + 1, -1)
    weights, residuals = np.empty(cost_rows.shape), np.empty((len(cost_rows), dimension))
    _minimize(
        atoms, cost_rows, groups, start.copy(), bases, np.empty(room, np.int64),
        np.empty((room, dimension)), np.empty((room, room)), np.empty((5, 2 * count)),
        weights, residuals,
    )  # fmt: skip
    return weights, residuals


def nearest_to_origin(atoms: Floats, groups: Indices, start: Floats) -> tuple[Floats, Floats]:
    """The weights and position of the point nearest the origin in the sum of the groups' hulls."""
    weights, residuals = minimize_along(atoms, np.zeros((1, len(atoms))), groups, start)
    return weights[0], residuals[0]
