"""A user's choices for an evaluation, and the score at which they separate the classes."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nashplane.arrays import Floats, nonnegative_array
from nashplane.coordinator.histograms import Cutoff, ScoreBins, count_scores
from nashplane.coordinator.match import Match
from nashplane.errors import InputError
from nashplane.models import platt
from nashplane.models.calibration import check_prevalence
from nashplane.models.document import Model, stored_model
from nashplane.models.figures import cutoff_for
from nashplane.models.scorer import Scorer
from nashplane.models.threshold import Threshold, check_choice


@dataclass(frozen=True)
class Choices:
    """What an evaluation is to measure, checked before anything is spent. See `evaluate`."""

    radii: Floats | None = field(repr=False)
    prevalence: float | None
    calibrate: bool
    sensitivity: float | None
    #: The threshold, unless `sensitivity` chooses it.
    rule: Threshold
    #: The same as a score, unless it follows a calibration that is still to be fitted.
    cutoff: float | None

    @classmethod
    def of(
        cls,
        model: Any,
        scorer: Scorer,
        radii: ArrayLike | None = None,
        prevalence: float | None = None,
        calibrate: bool = False,
        threshold: float | None = None,
        sensitivity: float | None = None,
    ) -> "Choices":
        check_choice(threshold, sensitivity)
        given = {"--prevalence": prevalence, "--threshold": threshold, "--sensitivity": sensitivity}
        for flag, value in {"--calibrate": calibrate or None, **given}.items():
            if value is not None and len(scorer.classes) > 2:
                raise InputError(f"{flag} needs a model of two classes")
        if prevalence is not None:
            check_prevalence(prevalence)
        if radii is not None:
            radii = np.atleast_1d(nonnegative_array(radii, "the radii", 0, 1))
        own = model if isinstance(model, Model) else None
        calibration = own.calibration if own else None
        if (
            threshold is not None
            and not own
            and (inner := stored_model(model))
            and inner.calibration
        ):
            raise InputError(
                "a threshold on the probability needs the Model itself: pass its .model"
            )
        if threshold is not None or (calibrate and not (own and own.threshold)):
            rule = Threshold.of(threshold, calibrate or calibration is not None)
        else:
            rule = own.rule if own else Threshold(scorer.cutoff)
        cutoff = None if calibrate and rule.on == "probability" else rule.cutoff(calibration)
        return cls(radii, prevalence, calibrate, sensitivity, rule, cutoff)

    @property
    def choose(self) -> Cutoff:
        """The cutoff, or how the counts of scores will give it."""
        if (wanted := self.sensitivity) is not None:
            return lambda bins: cutoff_for(bins, wanted)
        return self._calibrated_cutoff if self.cutoff is None else self.cutoff

    def _calibrated_cutoff(self, bins: ScoreBins) -> float:
        line = platt.calibrate(bins, self.prevalence)
        return self.rule.cutoff(line) if line.slope > 0 else 0.0


def threshold_for(match: Match, model: Model, sensitivity: float) -> Threshold:
    """The threshold with this sensitivity on exact holders' rows, in the plane's coordinates."""
    scorer = model.scorer()
    choose = Choices.of(model, scorer, sensitivity=sensitivity).choose
    total, _ = count_scores(match, scorer.coef[0], scorer.intercept.item(), choose)
    return Threshold(total.bins.cutoff, sensitivity=sensitivity)
