"""Both classes' scores in one set of bins, which adapt to where the scores lie.

The first bins double in width away from 0, since the scale is not yet known. Later rounds merge
the empty ones and split the full ones, most finely where the classes overlap.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import isotonic_regression

from nashplane.arrays import Floats
from nashplane.coordinator.match import Match
from nashplane.coordinator.private.spending import Allowance, shares, spends
from nashplane.coordinator.result import Spend
from nashplane.coordinator.risk import check_counts
from nashplane.protocol.scores import Histogram, ScoreCounts

# Exact holders' bins are split at least twice, into this many more each time.
SPLITS, MAX_REFINEMENTS = 128, 5
# They are split again while more than this share of the pairs of opposite rows share a bin.
TIED = 0.005
# The number of first bins on each side of 0. With noise, each further bin costs accuracy.
DOUBLINGS, PRIVATE_DOUBLINGS = 48, 14
# The parts of an allowance that pay for the first bins, the final ones, and the two sides of 0.
ROUGH_PART, FINE_PART, SIDES_PART = 0.15, 0.5, 0.35
# A noisy count below this many deviations may be that of an empty bin.
SIGNIFICANT = 3.5


@dataclass(frozen=True, eq=False)
class ScoreBins:
    """`counts[c, i]` is the weight of class c with scores in (edges[i-1], edges[i]]. 0 is an edge.

    `noise` is, for each class, the deviation of its weight on either side of 0.
    """

    edges: Floats
    counts: Floats
    noise: Floats
    spend: tuple[Spend | None, ...] = ()

    @property
    def zero(self) -> int:
        """The number of bins whose scores are at most 0."""
        return int(np.searchsorted(self.edges, 0, "right"))

    @property
    def middles(self) -> Floats:
        """A score for each bin. The two unbounded ones get their edge."""
        return np.r_[self.edges[0], self.edges[:-1] / 2 + self.edges[1:] / 2, self.edges[-1]]


def score_bins(match: Match, coef: Floats, intercept: float, allowance: Allowance) -> ScoreBins:
    """A few rounds. Private holders pay `allowance`, and their counts are estimates."""
    weights = np.array(match.weights("evaluation"))
    taken = shares(match, allowance)

    def ask(edges: Floats, part: float) -> tuple[Floats, Floats]:
        questions = [
            Histogram(coef, intercept, edges, part * share if each.policy else None)
            for each, share in zip(match.descriptions, taken, strict=True)
        ]
        answers = match.exchange.round(questions, ScoreCounts)
        for name, answer in zip(match.names, answers, strict=True):
            check_counts(name, answer, edges)
        return np.array([a.counts for a in answers]), np.array([a.deviation for a in answers])

    doublings = PRIVATE_DOUBLINGS if match.is_private else DOUBLINGS
    sizes = _largest_score(match, coef, intercept) * 0.5 ** np.arange(doublings)
    edges = np.unique(np.r_[-sizes, 0, sizes])
    counts, noise = ask(edges, ROUGH_PART)
    if not match.is_private:
        for done in range(MAX_REFINEMENTS):
            if done >= 2 and counts[0] @ counts[1] <= TIED * weights.prod():
                break
            edges = _refined(edges, counts, SPLITS)
            counts, noise = ask(edges, 0)
        return ScoreBins(edges, counts, noise)
    splits = min(SPLITS, 2 / np.sqrt((noise / weights).max() + 1e-12))
    floors = np.minimum(SIGNIFICANT * noise, np.abs(counts).max(axis=1) / 2)
    edges = _refined(edges, counts * (counts > floors[:, None]), splits)
    bins = ScoreBins(edges, *ask(edges, FINE_PART))
    sides, noise = ask(np.zeros(1), SIDES_PART)
    # A class's size is public, so each side's count measures the other's too.
    below = np.clip((weights + sides[:, 0] - sides[:, 1]) / 2, 0, weights)
    counts = np.array(
        [
            np.r_[_consistent(each[: bins.zero], low), _consistent(each[bins.zero :], total - low)]
            for each, low, total in zip(bins.counts, below, weights, strict=True)
        ]
    )
    return ScoreBins(edges, counts, noise / np.sqrt(2), spends(match, taken))


def _largest_score(match: Match, coef: Floats, intercept: float) -> float:
    """Safely above the size of any score in the players' boxes."""
    boxes = [box for each in match.descriptions if (box := each.policy or each.moments)]
    sizes = [
        abs(coef @ (box.low / 2 + box.high / 2) + intercept)
        + np.abs(coef) @ (box.high / 2 - box.low / 2)
        for box in boxes
    ]
    return 1.001 * float(max(sizes, default=0)) or 1.0


def _refined(edges: Floats, counts: Floats, splits: float) -> Floats:
    inner = counts[:, 1:-1]
    first, second = inner / np.maximum(inner.sum(axis=1, keepdims=True), 1e-300)
    overlap = np.sqrt(first * second)
    need = (first + second) / 4 + overlap / (2 * overlap.sum() or 1)
    parts = [
        np.linspace(edges[place], edges[place + 1], 1 + int(np.ceil(splits * need[place])))
        for place in np.flatnonzero(need)
    ]
    return np.unique(np.concatenate([np.zeros(1), *parts]))


def _consistent(noisy: Floats, total: float) -> Floats:
    """Counts near the noisy ones that are not negative and add up to `total`."""
    running = (noisy + (total - noisy.sum()) / len(noisy)).cumsum()
    rising = np.clip(isotonic_regression(running).x[:-1], 0, total)
    return np.diff(np.r_[0, rising, total])
