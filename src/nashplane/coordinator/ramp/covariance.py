"""The covariance of both classes' rows in the frame, which shapes descents and the default alpha.

Narrow rows come with their correlations. For wide ones, a few rounds find the leading directions.
"""

from typing import Any

import numpy as np
from scipy.sparse.linalg import LinearOperator

from nashplane.arrays import Floats
from nashplane.coordinator.frame import Frame
from nashplane.protocol.game import MAX_CURVED_DIMENSION
from nashplane.protocol.scores import Loss, LossValue

MAX_DIRECTIONS = 24
# The search for directions ends at one with less than this many times the variance of the rest.
STANDS_OUT = 16
# The directions speed up a descent only if they leave less than this share of the variance.
LITTLE_LEFT = 0.1
# Smoothed this much, the hinge is a parabola to eight digits, with the covariance as its Hessian.
WIDE_SIGMA = 1e5


class Covariance:
    """The whole matrix if the handshake gives it, or else leading directions plus a diagonal."""

    def __init__(self, frame: Frame) -> None:
        self._frame, moments = frame, frame.match.moments()
        weights = np.array(frame.match.weights("the ramp loss"))
        self.weight, self.shares = float(weights.sum()), weights / weights.sum()
        self._center = self.shares @ [each.mean for each in moments]
        self.mean = frame.directions(self._center)
        gap = frame.directions(moments[0].mean - moments[1].mean)
        self._between = np.sqrt(self.shares.prod()) * gap
        deviations = np.sqrt(self.shares)[:, None] * [each.deviation for each in moments]
        self._matrix: Floats | None = None
        if frame.dimension <= MAX_CURVED_DIMENSION and all(
            each.correlation is not None for each in moments
        ):
            self._matrix = np.outer(self._between, self._between)
            for deviation, each in zip(deviations, moments, strict=True):
                self._matrix += frame.covariance(deviation, np.asarray(each.correlation))
            self.variances: Floats = self._matrix.diagonal()
        elif frame.is_plain:
            self.variances = self._between**2 + (frame.directions(deviations) ** 2).sum(axis=0)
        else:
            self.variances = frame.reach**2 / 3
        # The correlations' leading eigenvalues and eigenvectors, and the mean of all the others.
        self._values, self._vectors, self._rest = np.zeros(0), np.zeros((frame.dimension, 0)), 1.0

    def explore(self) -> None:
        """Lanczos' method on wide rows' correlations, at one round for each direction."""
        exchange, steps = self._frame.match.exchange, _inverse_roots(self.variances)
        if self._matrix is not None or not self._frame.is_plain or exchange.rounds_left < 10:
            return
        count, vector = int(np.count_nonzero(self.variances)), self._between * steps
        vectors, images, at_zero = self._vectors, self._vectors, self._gradient(0 * steps)
        for found in range(1, int(min(MAX_DIRECTIONS, count - 1, exchange.rounds_left / 5)) + 1):
            length = np.linalg.norm(vector)
            for _ in range(2):  # Once is not enough in floating point.
                vector = vector - vectors @ (vector @ vectors)
            if not np.linalg.norm(vector) > 1e-4 * length:
                return
            vectors = np.column_stack([vectors, vector / np.linalg.norm(vector)])
            vector = (self._gradient(vectors[:, -1] * steps) - at_zero) * steps
            images = np.column_stack([images, vector])
            self._values, turn = np.linalg.eigh(vectors.T @ images)
            self._vectors = vectors @ turn
            self._rest = max(1e-6, (count - self._values.sum()) / (count - found))
            if found > 2 and vector @ vectors[:, -1] < STANDS_OUT * self._rest:
                return

    def _gradient(self, normal: Floats) -> Floats:
        """One round: the covariance times `normal`, plus a constant."""
        frame = self._frame
        coef = frame.original_normals(normal) / frame.unit
        question = Loss(coef, -float(coef @ self._center), "hinge", WIDE_SIGMA)
        sums = frame.match.total(question, LossValue).gradient
        return frame.directions(sums[:-1] - sums[-1] * self._center) * 4 * WIDE_SIGMA / self.weight

    def spectrum(self, rows: float) -> Floats:
        """The eigenvalues, for standardised columns. So many `rows` span no more directions."""
        if self._matrix is not None:
            return np.linalg.eigvalsh(self._matrix).clip(0) * self._frame.unit**2
        others = int(np.count_nonzero(self.variances)) - len(self._values)
        spanned = max(1, min(others, int(rows) - len(self._values)))
        return np.append(self._values.clip(0), np.full(spanned, self._rest * others / spanned))

    def whitening(self, ridge: float) -> Any:
        """A matrix B for which a unit step z moves the scores at a point + B z by about 1."""
        size = len(self.mean)
        if self._matrix is not None:
            basis = np.eye(size + 1)
            basis[:-1, :-1] = _inverse_root(self._matrix + ridge * np.eye(size))
            basis[-1, :-1] = -self.mean @ basis[:-1, :-1]
            return basis
        rest, count = (self._rest, None) if self._rest < LITTLE_LEFT else (1.0, 0)
        steps = _inverse_roots(rest * self.variances + ridge)
        factor = (self._vectors * np.sqrt((self._values - rest).clip(0)))[:, :count]
        axes, sizes, _ = np.linalg.svd((steps * np.sqrt(self.variances))[:, None] * factor, False)
        changes = axes * (1 / np.hypot(1, sizes) - 1)

        def forward(z: Floats) -> Floats:
            z = z.ravel()
            normal = steps * (z[:-1] + changes @ (z[:-1] @ axes))
            return np.append(normal, z[-1] - self.mean @ normal)

        def backward(gradient: Floats) -> Floats:
            gradient = gradient.ravel()
            scaled = steps * (gradient[:-1] - self.mean * gradient[-1])
            return np.append(scaled + changes @ (scaled @ axes), gradient[-1])

        operator = LinearOperator((size + 1, size + 1), forward, backward, dtype=np.float64)
        # Up to this width, descents multiply the basis by Hessians.
        return operator if size > MAX_CURVED_DIMENSION else operator @ np.eye(size + 1)


def _inverse_roots(values: Floats) -> Floats:
    return 1 / np.sqrt(np.where(values > 0, values, 1))


def _inverse_root(matrix: Floats) -> Floats:
    """A B with B' matrix B = I. Scaling first keeps columns of very different sizes accurate."""
    steps = _inverse_roots(matrix.diagonal())
    values, vectors = np.linalg.eigh(matrix * steps * steps[:, None])
    return steps[:, None] * (vectors / np.sqrt(np.maximum(values, 1e-10))) @ vectors.T
