"""An exact holder's answers about the scores of its rows."""

from functools import partial

import numpy as np

from nashplane.errors import InputError, RefusedError
from nashplane.protocol.game import MAX_CURVED_DIMENSION
from nashplane.protocol.scores import LOSSES, Histogram, Loss, LossValue, ScoreCounts, check_edges
from nashplane.rows import losses
from nashplane.rows.store import RowStore
from nashplane.sets.hull import Hull


def answer(hull: Hull, question: Loss | Histogram) -> LossValue | ScoreCounts:
    """Sum a loss or count scores over the hull's rows."""
    if hull.uncertainty is not None:
        raise RefusedError(
            "losses and histograms need rows without uncertainty: a Wasserstein radius takes its "
            "place"
        )
    if not np.isfinite(question.offset):
        raise InputError("the offset must be finite")
    if isinstance(question, Loss):
        return _loss(hull.rows, question)
    check_edges(question.edges)
    counts, sums = hull.rows.total(
        partial(losses.total_histogram, question.normal, question.offset, question.edges)
    )
    return ScoreCounts(counts, sums if question.sums else None)


def of_no_rows(question: Histogram) -> ScoreCounts:
    """The counts of a class that has no row in a fold."""
    check_edges(question.edges)
    zeros = np.zeros(len(question.edges) + 1)
    return ScoreCounts(zeros, zeros if question.sums else None)


def _loss(rows: RowStore, question: Loss) -> LossValue:
    if question.kind not in LOSSES:
        raise InputError(f"the loss must be {' or '.join(LOSSES)}")
    if not 0 <= question.sigma < np.inf:
        raise InputError(f"sigma must be finite and not negative, not {question.sigma}")
    terms = question.normal, question.offset, question.kind, question.sigma
    curvature = None
    if question.curvature:
        if rows.dimension > MAX_CURVED_DIMENSION or not question.sigma:
            raise RefusedError(
                f"a Hessian needs a sigma above 0 and at most {MAX_CURVED_DIMENSION} columns"
            )
        curvature = rows.total(partial(losses.total_curvature, *terms))
    total = rows.total(partial(losses.total_loss, *terms))
    return LossValue(float(total[1]), total[2:], float(total[0]), curvature)
