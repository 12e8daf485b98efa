"""One descent by a SciPy solver, which owns the loop. Each new point costs one round."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import optimize

from nashplane.arrays import Floats
from nashplane.coordinator.ramp.objective import Objective, Smoothing, Visit
from nashplane.protocol.game import MAX_CURVED_DIMENSION

# A trust region damps Newton's method by adding to the Hessian's diagonal.
SOLVERS = {"lbfgs": "L-BFGS-B", "cg": "CG", "newton": "trust-exact"}
# The rounds before a descent asks for the Hessian, and the least eigenvalue that it takes from one.
PATIENCE = 25
FLATTEST = 1e-2


class _AbandonedError(Exception):
    """Leaves SciPy's loop, even within a line search."""


class Descent:
    """Minimises over start + basis @ z, until `hopeless` says so of its best visit."""

    #: The visits with the least smoothed objective and with the least exact one.
    best: Visit
    best_exact: Visit

    def __init__(
        self,
        objective: Objective,
        smoothing: Smoothing,
        solver: str,
        start: Floats,
        basis: Any,
        hopeless: Callable[[Visit], bool] | None = None,
    ) -> None:
        """Spends the round that visits the start."""
        self._objective, self._smoothing, self._solver = objective, smoothing, solver
        self._basis, self._hopeless, self._size = basis, hopeless, objective.size_near(start)
        self.best = self.best_exact = objective.visit(
            start, smoothing, self._size, solver == "newton"
        )
        self.abandoned = False

    def run(self, tol: float, max_iter: int) -> bool:
        """Descend until the gradient is below `tol`, relatively. False if iterations ran out."""
        return self._minimize(self._basis, tol, max_iter)

    def run_with_restarts(self, tol: float, rounds: int) -> bool:
        """As `run`, within about `rounds`. A slow descent restarts in the metric of the Hessian.

        The moments describe all rows, but near a solution only those at the loss's kinks count.
        """
        exchange, size = self._objective.match.exchange, len(self.best.point)
        if self._solver == "newton" or size > MAX_CURVED_DIMENSION:
            return self.run(tol, rounds)
        last, patience = exchange.rounds + rounds, PATIENCE + size // 8
        basis, decrement = self._basis, 1.0
        while not self._minimize(basis, tol * decrement, min(patience, last - exchange.rounds)):
            if exchange.rounds >= last:
                return False
            here = self._visit(self.best.point, curved=True)
            values, vectors = np.linalg.eigh(
                self._basis.T @ here.hessian @ self._basis / here.value
            )
            basis = self._basis @ (vectors / np.sqrt(np.maximum(np.abs(values), FLATTEST)))
            # SciPy's first step has length 1, and this makes it Newton's.
            decrement = float(np.linalg.norm(basis.T @ here.gradient)) / here.value
            basis *= decrement
        return True

    def _minimize(self, basis: Any, tol: float, max_iter: int) -> bool:
        start, origin, transposed = self.best, np.zeros(len(self.best.point)), basis.T
        curved, last = self._solver == "newton", {origin.tobytes(): start}

        def visit(z: Floats) -> Visit:
            if (key := z.tobytes()) not in last:
                if self._hopeless and self._hopeless(self.best):
                    raise _AbandonedError
                last.clear()
                last[key] = self._visit(start.point + basis @ z, curved)
            return last[key]

        # SciPy's tolerances are absolute, and a small radius gives a small objective.
        unit = max(start.value, 1e-100)
        options: dict[str, float] = {"gtol": tol, "maxiter": max(1, max_iter)}
        if self._solver == "lbfgs":
            options |= {"ftol": tol**2, "maxcor": 20, "maxfun": max_iter, "maxls": 40}
        try:
            found = optimize.minimize(
                lambda z: visit(z).value / unit,
                origin,
                method=SOLVERS[self._solver],
                jac=lambda z: transposed @ visit(z).gradient / unit,
                hess=(lambda z: transposed @ visit(z).hessian @ basis / unit) if curved else None,
                options=options,
            )
        except _AbandonedError:
            self.abandoned = True
            return True
        return bool(found.status != 1)

    def _visit(self, point: Floats, curved: bool) -> Visit:
        visit = self._objective.visit(point, self._smoothing, self._size, curved)
        if visit.value <= self.best.value:
            self.best = visit
        if visit.exact < self.best_exact.exact:
            self.best_exact = visit
        return visit
