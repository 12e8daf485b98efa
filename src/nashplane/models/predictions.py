"""A saved model's verdict on rows: the class, its score and the certified robust radius."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nashplane.arrays import Floats, Indices
from nashplane.models.document import Model
from nashplane.models.votes import class_votes


@dataclass(frozen=True)
class Predictions:
    """For each row, the position of its class in the model, its score and its radius.

    With two classes the score is positive for the model's first. With more, it is the winner's
    least score against a rival. No move shorter than the radius changes the class.
    """

    winners: Indices
    scores: Floats
    radii: Floats


class Predictor:
    """Applies a model's planes to rows that are already in its coordinates."""

    def __init__(self, model: Model) -> None:
        self._pairs, self._dual_norms = model.pairs, model.dual_norms()
        self._coef = np.array([plane.coef for plane in model.planes])
        self._intercept = np.array([plane.intercept for plane in model.planes])
        positive, negative = np.eye(len(model.classes))[np.array(self._pairs).T]
        #: For each class and plane: 1 or -1 for its side, and 0 if the plane is not its own.
        self._sides = (positive - negative).T

    def predict(self, rows: Any) -> Predictions:
        """The verdicts on a dense or sparse matrix."""
        scores = rows @ self._coef.T + self._intercept
        if len(self._pairs) == 1:
            winners = np.where(scores[:, 0] > 0, *self._pairs[0])
        else:
            winners = class_votes(scores, self._pairs).argmax(axis=1)
        sides = self._sides[winners]
        margins = np.where(sides == 0, np.inf, sides * scores)
        # A class that beats every rival keeps its win until it crosses one of its own planes.
        with np.errstate(divide="ignore", invalid="ignore"):
            radii = np.where(margins > 0, margins / self._dual_norms, 0.0).min(axis=1)
        shown = scores[:, 0] * self._sides[0, 0] if len(self._pairs) == 1 else margins.min(axis=1)
        return Predictions(winners, shown, radii)
