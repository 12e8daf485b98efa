"""Where a model of two classes passes from one class to the other."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from nashplane.errors import InputError
from nashplane.models.calibration import Calibration


@dataclass(frozen=True)
class Threshold:
    """A row is of the first class if its score, or its probability, is above `value`.

    `sensitivity` is the one that was wanted, if that is how the value was chosen.
    """

    value: float
    on: Literal["score", "probability"] = "score"
    sensitivity: float | None = None

    def __post_init__(self) -> None:
        if not np.isfinite(self.value):
            raise InputError(f"the threshold must be a finite number, not {self.value}")
        if self.on == "probability" and not 0 < self.value < 1:
            raise InputError(
                "a calibrated model's threshold is a probability, so it must lie between 0 and 1, "
                f"not {self.value}"
            )

    @classmethod
    def of(cls, value: float | None, is_calibrated: bool) -> "Threshold":
        """A user's threshold, or the default for None. It is on the probability if there is one."""
        if is_calibrated:
            return cls(0.5 if value is None else float(value), "probability")
        return cls(0.0 if value is None else float(value))

    def cutoff(self, calibration: Calibration | None) -> float:
        """The same threshold as a score."""
        if self.on == "score":
            return self.value
        if calibration is None or calibration.slope <= 0:
            raise InputError("a threshold on the probability needs a calibration that rises")
        return calibration.score(self.value)

    def words(self, calibration: Calibration | None) -> str:
        """Such as "a probability above 0.5 (a score above -0.2)"."""
        cutoff = self.cutoff(calibration)
        text = f"a score above {cutoff:z.4g}"
        if calibration and calibration.slope > 0:
            text = f"a probability above {calibration.probability(cutoff):.4g} ({text})"
        if self.sensitivity is not None:
            text += f", chosen for a sensitivity of {100 * self.sensitivity:g}%"
        return text


def check_choice(threshold: float | None, sensitivity: float | None) -> None:
    """Refuse what cannot choose a threshold."""
    if threshold is not None and sensitivity is not None:
        raise InputError("give a threshold or a wanted sensitivity, not both")
    if threshold is not None:
        Threshold(threshold)
    if sensitivity is not None and not 0 < sensitivity <= 1:
        raise InputError(
            f"the sensitivity must be above 0 and at most 1, such as 0.9, not {sensitivity}"
        )
