"""The statistics that a private holder will compute, each with its sensitivity.

The sensitivity is the most that the statistic moves, in the Euclidean norm, when one row is
replaced or changes its class. It holds because a row's term is shortened to length 1 *after*
whatever map the request asks for.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from nashplane.arrays import Floats
from nashplane.errors import InputError, RefusedError
from nashplane.players.private.bounds import Bounds
from nashplane.players.private.viewing import Block, Selection, Transform, row_scores
from nashplane.protocol.private import (
    GRADIENTS,
    LIFT,
    MAX_WHITENED_DIMENSION,
    TAIL_WEIGHT,
    TOTALS,
    Release,
    Released,
)
from nashplane.protocol.scores import Histogram, check_edges
from nashplane.rows.losses import loss_slopes
from nashplane.rows.memory import Rows
from nashplane.rows.store import RowStore

# Beyond this range a square could underflow, and a long row pass for a short one.
LEAST, MOST = 1e-100, 1e100


@dataclass(frozen=True)
class Statistic:
    """A function of the rows that has not been evaluated yet."""

    name: str
    sensitivity: float
    compute: Callable[[RowStore], Floats]


def _size(question: Release, block: Block) -> Floats:
    logs = np.log(np.clip(block.lengths / question.radius, 1, question.span))
    return np.array([block.weights @ np.minimum(logs / math.log(question.span), 1)])


def _sum(question: Release, block: Block) -> Floats:
    return (block.weights * block.clipping) @ block.rows


def _spread(question: Release, block: Block) -> Floats:
    return (block.weights * block.clipping) @ np.abs(block.rows)


def _sides(question: Release, block: Block) -> Floats:
    factors = block.weights * block.clipping
    return np.r_[factors @ np.maximum(block.rows, 0), factors @ np.maximum(-block.rows, 0)]


def _scatter(question: Release, block: Block) -> Floats:
    clipped = block.rows * (np.sqrt(block.weights) * block.clipping)[:, None]
    first, second = np.triu_indices(clipped.shape[1])
    return (clipped.T @ clipped)[first, second] * np.where(first == second, 1, math.sqrt(2))


def _slopes(question: Release, block: Block, loss: str) -> Floats:
    scores = np.nan_to_num(block.scores / question.radius + question.offset).clip(-MOST, MOST)
    return np.abs(loss_slopes(scores, loss, question.sigma))


def _gradient(question: Release, block: Block) -> Floats:
    slopes = _slopes(question, block, question.statistic)
    factors = block.weights * np.fmin(slopes, 1 / np.hypot(block.lengths / question.radius, LIFT))
    return np.append((factors / question.radius) @ block.rows, LIFT * factors.sum())


def _inside(question: Release, block: Block) -> Floats:
    weights = block.weights * _slopes(question, block, "hinge")
    return np.append((weights * block.clipping) @ block.rows, TAIL_WEIGHT * weights.sum())


#: Each sum's terms for a block of rows. `Release.sensitivity` bounds the distance between two.
SUMS: dict[str, Callable[[Release, Block], Floats]] = {
    "size": _size,
    "sum": _sum,
    "spread": _spread,
    "sides": _sides,
    "scatter": _scatter,
    "hinge": _gradient,
    "ramp": _gradient,
    "tail": _inside,
}


def _ranks(block: Block) -> Floats:
    """Rows outside the class come last."""
    ranks = np.nan_to_num(block.scores * block.clipping).clip(-MOST, MOST)
    return np.where(block.weights > 0, ranks, 2 * MOST)


def _tail(threshold: float, block: Block) -> Floats:
    """The sum and the weight of the rows below the threshold, and of those on it."""
    ranks = _ranks(block)
    taken = np.array([ranks < threshold, ranks == threshold]) * block.weights
    return np.column_stack([(taken * block.clipping) @ block.rows, taken.sum(axis=1)])


def _extreme(transform: Transform, k: float, store: RowStore) -> Floats:
    """Rows that tie at the k-th score share its weight equally, and zeros fill up a class of fewer
    than k rows. Otherwise 2/k would not hold."""
    threshold = store.threshold(partial(transform.each, _ranks), k)
    below, tied = store.total(partial(transform.total, partial(_tail, threshold)))
    return (below + tied * np.clip((k - below[-1]) / (tied[-1] or 1), 0, 1))[:-1] / k


def class_size(selection: Selection, rows: Rows) -> Floats:
    """The weight of a class, as a vector of one number."""
    return selection.weights(rows).sum(keepdims=True)


def _of_class(question: Release, selection: Selection, store: RowStore) -> Floats:
    name, transform = question.statistic, Transform(question, selection)
    if name == "count":
        return store.total(partial(class_size, selection))
    if name == "extreme":
        return _extreme(transform, question.k, store)
    return store.total(partial(transform.total, partial(SUMS[name], question)))


def of_release(
    question: Release, selection: Selection, weight: float, others: Sequence[int] = ()
) -> Statistic:
    """The statistic that a question asks of rows of this total weight, if the question is sound.

    `others` are the codes of the further classes that the question names.
    """
    name = question.statistic
    if name not in ("count", "extreme", *SUMS):
        raise RefusedError(f"the statistics on offer are count, extreme, {', '.join(SUMS)}")
    if name != "count":
        _check_release(question, selection.dimension, weight)
    sensitivity = question.split_sensitivity if selection.view.split else question.sensitivity
    first = partial(_of_class, question, selection)
    if not question.others:
        return Statistic(name, sensitivity, first)
    if len({selection.code, *others}) <= len(question.others) or name == "extreme":
        raise RefusedError("a joint release is a sum over different classes of a private site")
    if question.beside and (question.against or name not in TOTALS):
        raise RefusedError(f"classes answer beside each other only for {', '.join(TOTALS)}")
    rest = (partial(_of_class, question.mirrored(), replace(selection, code=at)) for at in others)
    parts = [first, *rest]
    return Statistic(name, sensitivity, lambda store: question.joined(*(of(store) for of in parts)))


def _counts(question: Histogram, selection: Selection, rows: Rows) -> Floats:
    counts = np.zeros(len(question.edges) + 1)
    for block, weights in selection.cells(rows):
        with np.errstate(all="ignore"):
            scores = row_scores(selection.seen(block), question.normal) + question.offset
        counts += np.bincount(np.searchsorted(question.edges, scores), weights, len(counts))
    return counts


def of_histograms(questions: Sequence[tuple[Histogram, Selection]]) -> Statistic:
    """Counts of different classes' scores. A replaced row leaves one bin and enters another."""
    for question, selection in questions:
        if question.sums:
            raise RefusedError("a private holder counts scores, but does not add them up")
        check_edges(question.edges)
        _check_array(question.normal, "normal", selection.dimension)
        _check_number(question.offset, "offset", -MOST, MOST)
    counts = [partial(_counts, *each) for each in questions]
    return Statistic(
        "histogram", math.sqrt(2), lambda store: np.hstack([*map(store.total, counts)])
    )


def answer_exactly(store: RowStore, question: Release) -> Released:
    """The same statistic with no noise and no bounds, from an exact holder in a private game."""
    statistic = of_release(question, Selection(Bounds.unbounded(store.dimension)), store.weight)
    return Released(statistic.compute(store), 0.0)


def _faults(rows: Rows) -> Floats:
    infinite = any(np.isinf(b.data if rows.is_sparse else b).any() for b, _ in rows.blocks())
    return np.array([(rows.weights != 1).any(), infinite], np.float64)


def check_rows(store: RowStore) -> None:
    """Refuse, before anything is served, rows for which the sensitivities would not hold."""
    weighted, infinite = store.total(_faults)
    if weighted:
        raise InputError("row weights cannot be private: every row must count once")
    if infinite:
        raise InputError("the rows must be finite, but hold infinity")


def _check_release(question: Release, dimension: int, weight: float) -> None:
    name, view = question.statistic, question.view
    if dimension > MAX_WHITENED_DIMENSION and (name == "scatter" or view.matrix is not None):
        raise RefusedError(f"a d x d matrix is limited to d = {MAX_WHITENED_DIMENSION}")
    if question.normal is None and name in ("extreme", *GRADIENTS):
        raise InputError(f"the statistic {name} needs a normal")
    _check_array(view.center, "center", dimension)
    _check_array(view.scale, "scale", dimension)
    _check_array(view.matrix, "matrix", dimension, dimension)
    _check_array(question.shift, "shift", dimension)
    _check_array(question.normal, "normal", dimension)
    _check_number(question.radius, "radius", LEAST, MOST)
    _check_number(question.offset, "offset", -MOST, MOST)
    _check_number(question.span, "span", 1.001, MOST)
    _check_number(question.sigma, "sigma", LEAST, MOST)
    _check_number(question.k, "k", min(1, weight), max(1, weight))


def _check_array(array: Floats | None, name: str, *shape: int) -> None:
    if array is not None and not (array.shape == shape and np.isfinite(array).all()):
        raise InputError(f"the {name} must be a finite array of shape {shape}")


def _check_number(value: float, name: str, least: float, most: float) -> None:
    if not least <= value <= most:
        raise InputError(f"the {name} must lie between {least:g} and {most:g}, not {value}")
