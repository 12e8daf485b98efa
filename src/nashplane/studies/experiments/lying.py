"""What a player gains by answering for another set than its own."""

from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from nashplane.api import solve
from nashplane.errors import InputError
from nashplane.sets.base import ConvexSet
from nashplane.sets.hull import Hull
from nashplane.strategic import Strategic, gain_from_lying
from nashplane.studies.experiments.base import Outcome, Resources
from nashplane.studies.experiments.problems import DataRun


class LyingRun(DataRun):
    """The first player inflates its set, or moves it toward the other's or sideways.

    The lie's `size`, the `gain` and the `harm` to the other player are shares of the true distance.
    """

    MEASURES = ("gain", "harm")
    SUMMARY: ClassVar = {name: (name, "mean") for name in MEASURES}

    data: str = "ellipsoids"
    lie: Literal["inflate", "approach", "sideways"] = "inflate"
    size: float = Field(0.5, ge=0, lt=1)

    def measure(self, resources: Resources) -> Outcome:
        own: ConvexSet
        other: ConvexSet
        if self.data == "ellipsoids":
            own, other = self.ellipsoids(2)
        else:
            own, other = map(Hull, self.classes(resources))
        honest = solve(own, other)
        if not honest.lower or honest.normal is None:
            raise InputError(honest.reason)
        normal, length = honest.normal, self.size * honest.lower
        if self.lie == "inflate":
            liar = Strategic(own, inflate=length)
        elif self.lie == "approach":
            liar = Strategic(own, -length * normal)
        else:
            aside = np.random.default_rng([self.seed, 1]).standard_normal(len(normal))
            aside -= (aside @ normal) * normal
            liar = Strategic(own, length * aside / (np.linalg.norm(aside) or 1))
        found = gain_from_lying(liar, other)
        # The other player is honest, so at either equilibrium its payoff is half the distance.
        harm = (honest.lower - (found.lying_result.lower or 0)) / 2
        return Outcome({"gain": found.gain / honest.lower, "harm": harm / honest.lower})
