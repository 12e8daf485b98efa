"""The experiments of Ho-Nguyen and Wright, section 4, all on the smoothed objective (36)."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from nashplane.api import meet
from nashplane.arrays import Floats, Indices
from nashplane.coordinator.match import Match
from nashplane.coordinator.ramp.training import descend
from nashplane.models.risk import cvar, distances_to_error
from nashplane.models.synthetic import FlippedProblem
from nashplane.sets.hull import Hull
from nashplane.studies.experiments.base import Outcome, Resources, Run, check_size

TABLE_1 = {
    "isotropic": {5: 800, 10: 1600, 20: 1600, 40: 6400},
    "rotated": {5: 1600, 10: 1600, 20: 3200, 40: 6400},
    "laplace": {5: 1600, 10: 1600, 20: 6400, 40: 12800},
}
FEWEST_ROWS = 100
GRADIENT_TOL = 1e-6
LEVELS = np.linspace(0.025, 1, 40).round(3)


@contextmanager
def _one_class_each(rows: Floats, labels: Indices) -> Iterator[Match]:
    with meet([Hull(rows[labels > 0]), Hull(rows[labels < 0])], max_rounds=None) as match:
        yield match


class _PaperRun(Run):
    distribution: Literal["isotropic", "rotated", "laplace"] = "isotropic"
    dimension: int = Field(10, ge=2, le=1000)
    alpha: float = Field(0.1, gt=0)
    sigma: float = Field(0.05, gt=0)
    solver: Literal["cg", "lbfgs", "newton"] = "cg"

    def _descend(self, match: Match, start: Floats, loss: str = "ramp") -> Floats:
        settings = self.alpha, self.sigma, loss, self.solver, GRADIENT_TOL
        return descend(match, start[None], *settings)[0]


class MinimiserRun(_PaperRun):
    """Table 1: the fewest rows, of 100, 200, 400..., at which every instance has one minimiser.

    Two minimisers are the same if they differ by less than the share `same` of their length.
    """

    MEASURES = ("rows_needed", "rows_in_paper")
    SUMMARY: ClassVar = {
        "the paper": ("rows_in_paper", "first"),
        "our median": ("rows_needed", "median"),
        "our least": ("rows_needed", "min"),
        "our most": ("rows_needed", "max"),
    }

    instances: int = Field(10, ge=1, le=1000)
    starts: int = Field(20, ge=2, le=1000)
    same: float = Field(1e-3, gt=0, lt=1)
    max_rows: int = Field(102_400, ge=FEWEST_ROWS)

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        check_size(self.max_rows, self.dimension)
        return self

    def measure(self, resources: Resources) -> Outcome:
        rows = FEWEST_ROWS
        while rows <= self.max_rows and not all(
            self._has_one_minimiser(rows, instance) for instance in range(self.instances)
        ):
            rows *= 2
        return Outcome(
            {
                "rows_needed": rows if rows <= self.max_rows else np.inf,
                "rows_in_paper": TABLE_1[self.distribution].get(self.dimension, np.nan),
            }
        )

    def _has_one_minimiser(self, rows: int, instance: int) -> bool:
        random = np.random.default_rng([self.seed, rows, instance])
        sample = FlippedProblem(self.distribution, self.dimension, random).sample(rows)
        starts = random.standard_normal((self.starts, self.dimension + 1))
        with _one_class_each(*sample) as match:
            ends = (self._descend(match, start / np.linalg.norm(start)) for start in starts)
            first = next(ends)
            return all(
                np.linalg.norm(end - first) < self.same * np.linalg.norm(first) for end in ends
            )


class FlipsRun(_PaperRun):
    """Figures 1 and 2: train from zero on rows with flipped labels, and test on clean ones."""

    MEASURES = ("test_error",)
    CURVE = ("level", "cvar")
    SUMMARY: ClassVar = {
        "mean test error": ("test_error", "mean"),
        "deviation": ("test_error", "std"),
    }

    flipped: float = Field(0.1, ge=0, lt=1)
    loss: Literal["ramp", "hinge"] = "ramp"
    rows: int = Field(10_000, ge=FEWEST_ROWS)
    test_rows: int = Field(100_000, ge=FEWEST_ROWS)

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        check_size(self.rows + self.test_rows, self.dimension)
        return self

    def measure(self, resources: Resources) -> Outcome:
        problem = FlippedProblem(self.distribution, self.dimension, self.seed)
        test = problem.sample(self.test_rows)
        with _one_class_each(*problem.sample(self.rows, self.flipped)) as match:
            plane = self._descend(match, np.zeros(self.dimension + 1), self.loss)
        distances = distances_to_error((plane[:-1], plane[-1]), *test)
        curve = {"level": LEVELS.tolist(), "cvar": np.asarray(cvar(distances, LEVELS)).tolist()}
        return Outcome({"test_error": float(np.mean(distances == 0))}, curve)
