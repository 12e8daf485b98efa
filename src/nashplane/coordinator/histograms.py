"""Both classes' scores in one set of bins, which adapt to where the scores lie.

The first bins double in width away from 0, since the scale is not yet known. Later rounds merge
the empty ones and split the full ones, most finely where the classes overlap.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import isotonic_regression

from nashplane.arrays import Floats
from nashplane.coordinator.match import Match
from nashplane.coordinator.private.spending import Questions, spends
from nashplane.coordinator.result import Spend
from nashplane.errors import InputError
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
# This many simulated evaluations measure a figure's noise to about 5%.
REPLICATES = 200


@dataclass(frozen=True, eq=False)
class ScoreBins:
    """`counts[c, i]` is the weight of class c with scores in (edges[i-1], edges[i]]. 0 is an edge.

    `noise` is, for each class, the deviation of the noise that was added to each count.
    `replicates` are the outcomes of the same private questions, simulated on these counts.
    `sites` has each site's own counts in the last round, which with noise has only the edge 0.
    """

    edges: Floats
    counts: Floats
    noise: Floats
    spend: tuple[Spend | None, ...] = ()
    replicates: tuple["ScoreBins", ...] = ()
    sites: tuple["ScoreBins", ...] = ()

    @property
    def zero(self) -> int:
        """The number of bins whose scores are at most 0."""
        return int(np.searchsorted(self.edges, 0, "right"))

    @property
    def middles(self) -> Floats:
        """A score for each bin. The two unbounded ones get their edge."""
        return np.r_[self.edges[0], self.edges[:-1] / 2 + self.edges[1:] / 2, self.edges[-1]]


#: Edges and a part of the allowance give the edges that were used, each class's counts between
#: them, and the deviation of their noise.
Ask = Callable[[Floats, float], tuple[Floats, Floats, Floats]]


def score_bins(
    match: Match, coef: Floats, intercept: float, taken: Sequence[float], questions: Questions
) -> ScoreBins:
    """A few rounds. Private holders pay the shares `taken`, and their counts are estimates."""
    least, most = _size_limits(match)
    deviations: dict[float, Floats] = {}
    held = questions.held()
    policies = [each.policy for each in match.federation.descriptions]
    shares = [share if policy else None for policy, share in zip(policies, taken, strict=True)]
    last: list[ScoreBins] = []

    def ask(edges: Floats, part: float) -> tuple[Floats, Floats, Floats]:
        question, number = Histogram(coef, intercept, edges, part), len(deviations)
        if number < len(held):
            question = held[number]
        elif match.is_private:
            questions.keep(number, question)
        last[:] = _by_site(match, question.edges, match.count_by_site(question, shares))
        deviations[part] = np.hypot.reduce([each.noise for each in last])
        return question.edges, np.sum([each.counts for each in last], axis=0), deviations[part]

    doublings = PRIVATE_DOUBLINGS if match.is_private else DOUBLINGS
    sizes = _largest_score(match, coef, intercept) * 0.5 ** np.arange(doublings)
    edges = np.unique(np.r_[-sizes, 0, sizes])
    if not match.is_private:
        return replace(_exact_bins(ask, edges), sites=tuple(last))
    bins = _noisy_bins(ask, edges, least, most)
    simulated = _simulated_holders(bins, deviations)
    replicates = tuple(_noisy_bins(simulated, edges, least, most) for _ in range(REPLICATES))
    spend = spends(match.federation, taken)
    return replace(bins, spend=spend, replicates=replicates, sites=tuple(last))


def _by_site(match: Match, edges: Floats, answers: list[list[ScoreCounts]]) -> list[ScoreBins]:
    """The members' answers by site. A class that a site lacks has counts of 0 there."""
    found = {
        site: ScoreBins(edges, np.zeros((2, len(edges) + 1)), np.zeros(2))
        for site in match.federation.sites
    }
    for seat, members in enumerate(match.federation.classes):
        for member, answer in zip(members, answers[seat], strict=True):
            own = found[member.site]
            own.counts[seat] += answer.counts
            own.noise[seat] = np.hypot(own.noise[seat], answer.deviation)
    return list(found.values())


def least_noise(match: Match, taken: Sequence[float]) -> float:
    """Known before anything is spent: the noise of a final bin as a share of its class, at least.

    It is that of the noisier class. A replaced row moves two counts by 1, hence the root of 2.
    """
    variances = {
        site: 2 / (FINE_PART * share * own.mu**2) if (own := site.description.policy) else 0.0
        for site, share in zip(match.federation.sites, taken, strict=True)
    }
    classes = match.federation.classes
    deviations = np.sqrt([sum(variances[each.site] for each in members) for members in classes])
    return float((deviations / _size_limits(match)[1]).max())


def _size_limits(match: Match) -> tuple[Floats, Floats]:
    """The least and the most that each class can weigh. They are equal where that is public."""
    for name, each in zip(match.names, match.descriptions, strict=True):
        if not (each.weight or each.rows):
            raise InputError(f"evaluation needs classes of rows, and {name} holds another set")
    limits = [(each.weight or 1, each.weight or each.rows) for each in match.descriptions]
    least, most = np.array(limits, np.float64).T
    return least, most


def _exact_bins(ask: Ask, edges: Floats) -> ScoreBins:
    _, counts, noise = ask(edges, 0)
    for done in range(MAX_REFINEMENTS):
        if done >= 2 and counts[0] @ counts[1] <= TIED * counts.sum(axis=1).prod():
            break
        edges = _refined(edges, counts, SPLITS)
        _, counts, noise = ask(edges, 0)
    return ScoreBins(edges, counts, noise)


def _noisy_bins(ask: Ask, edges: Floats, least: Floats, most: Floats) -> ScoreBins:
    edges, rough, noise = ask(edges, ROUGH_PART)
    weights = np.clip(rough.sum(axis=1), least, most)
    splits = min(SPLITS, 2 / np.sqrt((noise / weights).max() + 1e-12))
    floors = np.minimum(SIGNIFICANT * noise, np.abs(rough).max(axis=1) / 2)
    edges = _refined(edges, rough * (rough > floors[:, None]), splits)
    fine = ScoreBins(*ask(edges, FINE_PART))
    _, sides, _ = ask(np.zeros(1), SIDES_PART)
    weights = np.clip(sides.sum(axis=1), least, most)
    # Where a class's size is public, each side's count measures the other's too.
    below = np.clip((weights + sides[:, 0] - sides[:, 1]) / 2, 0, weights)
    counts = [
        np.r_[_consistent(each[: fine.zero], low), _consistent(each[fine.zero :], total - low)]
        for each, low, total in zip(fine.counts, below, weights, strict=True)
    ]
    return replace(fine, counts=np.array(counts))


def _simulated_holders(bins: ScoreBins, deviations: dict[float, Floats]) -> Ask:
    """Holders whose scores are spread evenly within `bins`, with the real holders' noise."""
    knots = np.r_[np.nextafter(bins.edges[0], -np.inf), bins.edges]
    knots = np.r_[knots, np.nextafter(knots[-1], np.inf)]
    running = np.pad(bins.counts.cumsum(axis=1), ((0, 0), (1, 0)))
    # This noise protects nothing. The seed makes the same answers give the same figures.
    random = np.random.default_rng(0)

    def ask(edges: Floats, part: float) -> tuple[Floats, Floats, Floats]:
        ends = np.r_[-np.inf, edges, np.inf]
        counts = np.diff([np.interp(ends, knots, each) for each in running])
        return edges, random.normal(counts, deviations[part][:, None]), deviations[part]

    return ask


def _largest_score(match: Match, coef: Floats, intercept: float) -> float:
    """Safely above the size of any score in the players' boxes."""
    described = [each.description for members in match.federation.classes for each in members]
    boxes = [box for each in described if (box := each.policy or each.moments)]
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
        np.linspace(edges[i], edges[i + 1], 1 + int(np.ceil(splits * need[i])))
        for i in np.flatnonzero(need)
    ]
    return np.unique(np.concatenate([np.zeros(1), *parts]))


def _consistent(noisy: Floats, total: float) -> Floats:
    """Counts near the noisy ones that are not negative and add up to `total`."""
    running = (noisy + (total - noisy.sum()) / len(noisy)).cumsum()
    rising = np.clip(isotonic_regression(running).x[:-1], 0, total)
    return np.diff(np.r_[0, rising, total])
