"""What a privacy budget costs in accuracy."""

import warnings
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field, model_validator
from scipy import sparse

from nashplane.accounting import Budget
from nashplane.api import solve
from nashplane.arrays import Floats
from nashplane.coordinator.private.spending import SmallDataWarning
from nashplane.errors import InputError
from nashplane.hosting.private import private_recipe
from nashplane.sets.hull import Hull
from nashplane.studies.experiments.base import Outcome, Resources
from nashplane.studies.experiments.problems import DataRun

HELD_OUT = 0.3


class PrivacyRun(DataRun):
    """Private play, scored on held-out rows. An `epsilon` of inf is exact play.

    The seed fixes the data and its split. Nothing seeds a private holder's noise.
    """

    MEASURES = ("accuracy", "rounds")
    SUMMARY: ClassVar = {
        "mean accuracy": ("accuracy", "mean"),
        "deviation": ("accuracy", "std"),
        "rounds": ("rounds", "median"),
    }

    epsilon: float = Field(1.0, gt=0, allow_inf_nan=True)
    delta: float = Field(1e-6, gt=0, lt=1)

    @model_validator(mode="after")
    def _check_rows(self) -> Self:
        if self.data == "ellipsoids":
            raise ValueError("private play needs classes of rows, and ellipsoids have none")
        return self

    def measure(self, resources: Resources) -> Outcome:
        random, classes = np.random.default_rng([self.seed, 1]), self.classes(resources)
        training, held_out = [], []
        for rows in classes:
            order, cut = random.permutation(rows.shape[0]), round(HELD_OUT * rows.shape[0])
            held_out.append(rows[order[:cut]])
            training.append(rows[order[cut:]])
        if self.epsilon == np.inf:
            result = solve(Hull(training[0]), Hull(training[1]), nu="auto", standardize=True)
        else:
            budget, bounds = Budget(self.epsilon, self.delta), _column_ranges(classes)
            first, second = (
                private_recipe(Hull(rows), "a class", budget, bounds) for rows in training
            )
            with warnings.catch_warnings(action="ignore", category=SmallDataWarning):
                result = solve(first, second)
        if result.coef is None:
            raise InputError(result.reason)
        first, second = (rows @ result.coef + result.intercept > 0 for rows in held_out)
        accuracy = float(np.concatenate([first, ~second]).mean())
        return Outcome({"accuracy": accuracy, "rounds": result.rounds})


def _column_ranges(classes: list[Any]) -> tuple[Floats, Floats]:
    """A stand-in for public bounds. Real private play must never read them from the rows."""
    ends = [end for rows in classes for end in (rows.min(axis=0), rows.max(axis=0))]
    table = np.vstack([end.toarray() if sparse.issparse(end) else end for end in ends])
    low, high = table.min(axis=0), table.max(axis=0)
    return low, np.where(high > low, high, low + 1)
