"""An exact holder's answers about the scores of its rows."""

from nashplane.errors import RefusedError
from nashplane.protocol.scores import Histogram, Loss, LossValue, ScoreCounts
from nashplane.sets.hull import Hull


def answer(hull: Hull, question: Loss | Histogram) -> LossValue | ScoreCounts:
    """Sum a loss or count scores over the hull's rows."""
    raise RefusedError(f"this player does not answer {type(question).__name__} questions")
