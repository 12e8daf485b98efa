"""The game in exact rational arithmetic, for classes of a few rows."""

from fractions import Fraction

import numpy as np


def exact(values):
    """Floats as the fractions that they are."""
    return np.vectorize(Fraction, [object])(np.asarray(values, np.float64))


def tail(rows, weights, k, normal):
    """The mean of the weight k of rows with the least scores."""
    k = left = min(k, weights.sum())
    total = 0 * rows[0]
    for place in np.argsort(rows @ normal):
        taken = min(left, weights[place])
        total, left = total + taken * rows[place], left - taken
    return total / k


def least_difference(first, second, normal):
    """The x1 - x2 with the least score. Each class is (rows, weights, k)."""
    return tail(*first, normal) - tail(*second, -normal)


def affine_weights(points):
    """The weights of the point nearest the origin on the affine hull, by Gauss and Jordan."""
    edges = points[1:] - points[0]
    system = np.column_stack([edges @ edges.T, -(edges @ points[0])])
    for row in range(len(edges)):
        pivot = system[row] / system[row, row]
        system = system - np.outer(system[:, row], pivot)
        system[row] = pivot
    return np.array([Fraction(1) - system[:, -1].sum(), *system[:, -1]])


def shortest_difference(first, second, scale):
    """The shortest (x1 - x2) / scale in the Euclidean norm, by Wolfe's algorithm."""
    point = least_difference(first, second, scale) / scale
    corral, weights = point[None], np.array([Fraction(1)])
    while True:
        new = least_difference(first, second, point / scale) / scale
        if new @ point >= point @ point:
            return point
        corral, weights = np.vstack([corral, new]), np.append(weights, Fraction(0))
        while ((goal := affine_weights(corral)) < 0).any():
            step = min(w / (w - g) for w, g in zip(weights, goal, strict=True) if g < 0)
            weights = weights + step * (goal - weights)
            corral, weights = corral[weights > 0], weights[weights > 0]
        corral, weights = corral[goal > 0], goal[goal > 0]
        point = weights @ corral
