"""Small products for compiled loops, where a call to BLAS would cost more than the work."""

from nashplane.arrays import Floats
from nashplane.compiled import compiled_leaf


@compiled_leaf
def inner(first: Floats, second: Floats) -> float:
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@compiled_leaf
def multiply(matrix: Floats, rows: int, vector: Floats, out: Floats) -> None:
    """out[:rows] = matrix[:rows] @ vector, four rows at a time to share the loads."""
    for row in range(0, rows - 3, 4):
        w, x, y, z = matrix[row], matrix[row + 1], matrix[row + 2], matrix[row + 3]
        a = b = c = d = 0.0
        for i in range(len(vector)):
            a += w[i] * vector[i]
            b += x[i] * vector[i]
            c += y[i] * vector[i]
            d += z[i] * vector[i]
        out[row], out[row + 1], out[row + 2], out[row + 3] = a, b, c, d
    for row in range(rows - rows % 4, rows):
        out[row] = inner(matrix[row], vector)


@compiled_leaf
def subtract_rows(matrix: Floats, rows: int, factors: Floats, vector: Floats) -> None:
    """vector -= factors[:rows] @ matrix[:rows]."""
    for row in range(0, rows - 3, 4):
        w, x, y, z = matrix[row], matrix[row + 1], matrix[row + 2], matrix[row + 3]
        a, b, c, d = factors[row], factors[row + 1], factors[row + 2], factors[row + 3]
        for i in range(len(vector)):
            vector[i] -= a * w[i] + b * x[i] + c * y[i] + d * z[i]
    for row in range(rows - rows % 4, rows):
        w, a = matrix[row], factors[row]
        for i in range(len(vector)):
            vector[i] -= a * w[i]
