"""One separation problem, every contestant's way to solve it, and the judge of their normals."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse
from sklearn.svm import LinearSVC, NuSVC

from nashplane import Ball, Hull, Lp, Result, solve


@dataclass(frozen=True, eq=False)
class Problem:
    """The nu-SVM (nu = None: the hard margin) in a p-norm, with rows uncertain within a ball."""

    name: str
    rows: Any
    labels: np.ndarray
    nu: float | None
    p: float = 2
    radius: float = 0
    ball_p: float = 2

    @cached_property
    def classes(self) -> tuple[Any, Any]:
        return self.rows[self.labels > 0], self.rows[self.labels < 0]

    @property
    def k(self) -> float:
        return self.nu * len(self.labels) / 2 if self.nu else 1

    def margin(self, normal: np.ndarray) -> float:
        """The width of the slab that a normal really attains, by sorting all the scores."""
        width = -2 * self.radius * np.linalg.norm(normal, Lp(self.ball_p).q)
        for sign, part in zip((1, -1), self.classes, strict=True):
            scores = np.sort(sign * (part @ normal))
            width += np.clip(self.k - np.arange(len(scores)), 0, 1) @ scores / self.k
        return float(width / np.linalg.norm(normal, Lp(self.p).q))

    def ours(self, **options: Any) -> Result:
        uncertainty = Ball(self.radius, self.ball_p) if self.radius else None
        hulls = (Hull(part, 1 / self.k, uncertainty) for part in self.classes)
        return solve(*hulls, Lp(self.p), **options)

    def nu_svc(self, tol: float) -> np.ndarray:
        model = NuSVC(nu=2 * self.k / len(self.labels), kernel="linear", tol=tol, cache_size=2000)
        normal = model.fit(self._with_narrow_indices(), self.labels).coef_
        return (normal.toarray() if sparse.issparse(normal) else normal)[0]

    def linear_svc(self, C: float) -> np.ndarray:
        with warnings.catch_warnings(action="ignore"):
            return (
                LinearSVC(C=C, loss="hinge").fit(self._with_narrow_indices(), self.labels).coef_[0]
            )

    def snap_ml(self, C: float) -> np.ndarray:
        from snapml import SupportVectorMachine

        model = SupportVectorMachine(regularizer=1 / C, fit_intercept=True, n_jobs=2)
        return np.ravel(model.fit(self.rows, self.labels).coef_).astype(np.float64)

    def clarabel_primal(self) -> np.ndarray:
        normal, reach = cp.Variable(self.rows.shape[1]), 0
        width = 0
        if self.radius:
            reach = 2 * self.radius * cp.norm(normal, Lp(self.ball_p).q)
        for sign, part in zip((1, -1), self.classes, strict=True):
            level = cp.Variable()
            width += self.k * level - cp.sum(cp.pos(level - sign * (part @ normal)))
        unit = cp.norm(normal, Lp(self.p).q) <= 1
        _solve(cp.Problem(cp.Maximize(width - self.k * reach), [unit]))
        return normal.value

    def clarabel_dual(self) -> np.ndarray:
        shares = [cp.Variable(part.shape[0], bounds=[0, 1]) for part in self.classes]
        between = (self.classes[0].T @ shares[0] - self.classes[1].T @ shares[1]) / self.k
        constraints = [cp.sum(each) == self.k for each in shares]
        if self.radius:
            move = cp.Variable(self.rows.shape[1])
            between += move
            constraints.append(cp.norm(move, self.ball_p) <= 2 * self.radius)
        difference = cp.Variable(self.rows.shape[1])
        link = between == difference
        _solve(cp.Problem(cp.Minimize(cp.norm(difference, self.p)), [link, *constraints]))
        return link.dual_value

    def _with_narrow_indices(self) -> Any:
        rows = self.rows
        if sparse.issparse(rows):
            parts = rows.data, rows.indices.astype(np.int32), rows.indptr.astype(np.int32)
            return sparse.csr_matrix(parts, shape=rows.shape)
        return rows


def _solve(problem: cp.Problem) -> None:
    with warnings.catch_warnings(action="ignore"):
        problem.solve("CLARABEL")


def ellipsoid_distance(axes: list[np.ndarray], centers: list[np.ndarray]) -> float:
    """The distance between two ellipsoids by CVXPY with Clarabel."""
    units = [cp.Variable(3), cp.Variable(3)]
    between = centers[0] + axes[0] @ units[0] - centers[1] - axes[1] @ units[1]
    problem = cp.Problem(cp.Minimize(cp.norm(between)), [cp.norm(each) <= 1 for each in units])
    _solve(problem)
    return float(problem.value)
