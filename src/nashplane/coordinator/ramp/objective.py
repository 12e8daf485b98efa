"""The objectives (32) and (36) of Ho-Nguyen and Wright, with the loss summed by the players.

A point is a normal in the frame's coordinates, followed by the intercept. There the dual norm of
every built-in space is a plain q-norm.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from nashplane.arrays import Floats
from nashplane.coordinator.exchange import MAX_RECORDED_DIMENSION
from nashplane.coordinator.frame import Frame
from nashplane.coordinator.ramp.covariance import Covariance
from nashplane.errors import InputError
from nashplane.protocol.scores import Loss, LossValue
from nashplane.spaces.lp import Lp, p_gradients, p_hessian, p_norms

# About the mean second derivative of the loss at a solution. It only shapes the preconditioner.
TYPICAL_CURVATURE = 0.1


@dataclass(frozen=True)
class Smoothing:
    """The loss and its sigma, and the relative amount by which the norm's kinks are rounded."""

    loss: str
    sigma: float
    softness: float = 1e-9


@dataclass(frozen=True, eq=False)
class Visit:
    """A point that the players have answered. `exact` is the objective with no smoothing."""

    point: Floats
    value: float
    exact: float
    gradient: Floats
    hessian: Floats | None


class Objective:
    """strength * |w|^power / power + the mean loss: a radius for power 1, and alpha for 2."""

    def __init__(self, frame: Frame, covariance: Covariance, strength: float, power: int) -> None:
        if not isinstance(frame.space, Lp):
            raise InputError("the ramp loss needs a built-in space, such as Lp(p)")
        self.match, self._covariance = frame.match, covariance
        self.frame, self.power, self.q = frame, power, frame.space.q
        self.strength = strength / frame.unit / frame.unit ** (power - 1)
        self.weight, self.shares, self.mean = covariance.weight, covariance.shares, covariance.mean
        self._last: Visit | None = None
        self._whitening = lru_cache(maxsize=1)(covariance.whitening)

    def norm(self, point: Floats) -> float:
        return float(p_norms(point[:-1], self.q))

    def penalty(self, norm: float) -> float:
        return self.strength * norm * norm ** (self.power - 1) / self.power

    def loss(self, visit: Visit) -> float:
        """The mean loss, with no smoothing."""
        return visit.exact - self.penalty(self.norm(visit.point))

    def model(self, point: Floats) -> tuple[Floats, float]:
        """The coefficients and intercept in the players' units."""
        return self.frame.original_normals(point[:-1]) / self.frame.unit, float(point[-1])

    def visit(self, point: Floats, smoothing: Smoothing, size: float, curved: bool) -> Visit:
        """One round. `size` is the norm to which the smoothing's softness is relative."""
        question = Loss(*self.model(point), smoothing.loss, smoothing.sigma, curved)
        loss, weight = self.match.total(question, LossValue), self.weight
        value, slope, own = self._smoothed_penalty(point[:-1], smoothing.softness, size, curved)
        gradient, hessian = self._framed(loss.gradient) / weight, None
        gradient[:-1] += slope
        if loss.curvature is not None:
            hessian = self._framed(self._framed(loss.curvature).T) / weight
            hessian[:-1, :-1] += own
        exact = self.penalty(self.norm(point)) + loss.unsmoothed / weight
        self._last = visit = Visit(point, value + loss.value / weight, exact, gradient, hessian)
        return visit

    def record(self, visit: Visit | None = None) -> dict[str, Any]:
        """A visit, by default the last, as the fields of a round's record."""
        if (visit := visit or self._last) is None:
            return {}
        if self.match.dimension > MAX_RECORDED_DIMENSION:
            return {"objective": visit.exact}
        coef, intercept = self.model(visit.point)
        return {"objective": visit.exact, "normal": coef, "offset": -intercept}

    def size_near(self, point: Floats) -> float:
        """The point's norm, or for a zero normal one that would give scores of about 1."""
        return self.norm(point) or 1 / (float(np.sqrt(self._covariance.variances.max())) or 1)

    def whitening(self, size: float) -> Any:
        """A matrix B for which a unit step z moves the scores at point + B z by about 1."""
        ridge = self.strength * size ** (self.power - 2) / TYPICAL_CURVATURE
        return self._whitening(ridge)

    def _framed(self, derivatives: Floats) -> Floats:
        normals = self.frame.directions(derivatives[..., :-1])
        return np.concatenate([normals, derivatives[..., -1:]], axis=-1)

    def _smoothed_penalty(
        self, normal: Floats, softness: float, size: float, curved: bool
    ) -> tuple[float, Floats, Floats | float]:
        """The penalty and its derivatives, with |w_j| rounded at 0 and an infinite q made large."""
        q = min(self.q, 2 + 1 / softness)
        floor = softness * size / len(normal) ** (1 / q)
        sizes = np.hypot(normal, floor)
        norm, outer, inner = float(p_norms(sizes, q)), p_gradients(sizes, q), normal / sizes
        slope, factor = outer * inner, self.strength * norm ** (self.power - 1)
        hessian: Floats | float = 0.0
        if curved:
            hessian = np.diag(outer * (floor / sizes) ** 2 / sizes)
            hessian += p_hessian(sizes, q) * np.outer(inner, inner)
            hessian = factor * (hessian + (self.power - 1) * np.outer(slope, slope) / norm)
        return self.penalty(norm), factor * slope, hessian
