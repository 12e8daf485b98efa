"""Both classes' scores in one set of bins, which adapt to where the scores lie.

The first bins double in width away from 0, since the scale is not yet known. Later rounds merge
the empty ones and split the full ones, most finely where the classes overlap.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import isotonic_regression

from nashplane.arrays import Floats
from nashplane.coordinator.federation import Federation, Site
from nashplane.coordinator.match import Match
from nashplane.coordinator.private.spending import Questions
from nashplane.errors import InputError
from nashplane.protocol.scores import Histogram, ScoreCounts

# Exact holders' bins are split at least twice, into this many more each time.
SPLITS, MAX_REFINEMENTS = 128, 5
# They are split again while more than this share of the pairs of opposite rows share a bin.
TIED = 0.005
# The number of first bins on each side of 0. With noise, each further bin costs accuracy.
DOUBLINGS, PRIVATE_DOUBLINGS = 48, 14
# The parts of an allowance that pay for the first bins, the final ones, and the cutoff's sides.
ROUGH_PART, FINE_PART, SIDES_PART = 0.15, 0.5, 0.35
# A noisy count below this many deviations may be that of an empty bin.
SIGNIFICANT = 3.5
# This many simulated evaluations measure a figure's noise to about 5%.
REPLICATES = 200


@dataclass(frozen=True, eq=False)
class ScoreBins:
    """`counts[c, i]` is the weight of class c with scores in (edges[i-1], edges[i]].

    `noise` is, for each class, the deviation of the noise that was added to each count.
    """

    edges: Floats
    counts: Floats
    noise: Floats
    #: The edge above which a score counts as positive.
    cutoff: float = 0.0
    #: The bins from which the cutoff was chosen, if it was not known beforehand.
    uncut: "ScoreBins | None" = None
    #: The outcomes of the same private questions, simulated on these counts.
    replicates: tuple["ScoreBins", ...] = ()

    @property
    def below(self) -> int:
        """The number of bins whose scores are at most the cutoff."""
        return int(np.searchsorted(self.edges, self.cutoff, "right"))

    @property
    def middles(self) -> Floats:
        """A score for each bin. The two unbounded ones get their edge."""
        return np.r_[self.edges[0], self.edges[:-1] / 2 + self.edges[1:] / 2, self.edges[-1]]

    def between(self, edges: Floats) -> "ScoreBins":
        """The counts between other edges, if scores are spread evenly within each bin."""
        knots = np.r_[np.nextafter(self.edges[0], -np.inf), self.edges]
        knots = np.r_[knots, np.nextafter(knots[-1], np.inf)]
        ends = np.r_[-np.inf, edges, np.inf]
        counts = [np.interp(ends, knots, np.r_[0, each.cumsum()]) for each in self.counts]
        return ScoreBins(edges, np.diff(counts), self.noise)


@dataclass(frozen=True, eq=False)
class Counted:
    """The scores of some holders: all of a game's, or one site's."""

    bins: ScoreBins
    #: The deviation of the noise in each class's count on either side of the cutoff.
    side_noise: Floats
    #: Whether each class's size is known without noise.
    is_sized: NDArray[np.bool_]


#: Edges and a part of the allowance give the counts between the edges that were used.
Ask = Callable[[Floats, float], ScoreBins]
#: A cutoff, or the way to choose one from the scores.
Cutoff = float | Callable[[ScoreBins], float]


def count_scores(
    match: Match,
    coef: Floats,
    intercept: float,
    cutoff: Cutoff = 0.0,
    taken: Sequence[float] = (),
    questions: Questions | None = None,
) -> tuple[Counted, list[Counted]]:
    """The scores of all sites and of each, in a few rounds.

    Private holders pay the shares `taken`, and their counts are estimates.
    """
    limits, federation = _size_limits(match), match.federation
    held = questions.held() if questions else ()
    shares = [
        share if site.description.policy else None
        for site, share in zip(federation.sites, taken, strict=False)
    ]
    rounds: list[list[ScoreBins]] = []

    def ask(edges: Floats, part: float) -> ScoreBins:
        question, number = Histogram(coef, intercept, edges, part), len(rounds)
        if number < len(held):
            question = held[number]
        elif questions and match.is_private:
            questions.keep(number, question)
        rounds.append(_by_site(match, question.edges, match.count_by_site(question, shares)))
        return _summed(rounds[-1])

    doublings = PRIVATE_DOUBLINGS if match.is_private else DOUBLINGS
    sizes = _largest_score(match, coef, intercept) * 0.5 ** np.arange(doublings)
    edges = np.unique(np.r_[-sizes, 0, sizes])
    if match.is_private:
        bins = _noisy_bins(ask, edges, limits, cutoff)
        simulated = _simulated_holders(bins, [_summed(each).noise for each in rounds])
        # Choosing each replicate's cutoff anew would measure another classifier.
        again = (lambda _: bins.cutoff) if callable(cutoff) else cutoff
        replicates = (_noisy_bins(simulated, edges, limits, again) for _ in range(REPLICATES))
        bins = replace(bins, replicates=tuple(replicates))
    else:
        bins = _exact_bins(ask, edges, cutoff)

    def counted(bins: ScoreBins, last: ScoreBins, sites: Sequence[Site]) -> Counted:
        least, most = _limits_of(federation, sites)
        return Counted(bins, last.noise, least == most)

    by_site = []
    for at, site in enumerate(federation.sites):
        own = last = rounds[-1][at]
        if match.is_private:
            own = _site_estimate(rounds[-2][at], last, _limits_of(federation, [site]))
        by_site.append(counted(replace(own, cutoff=bins.cutoff), last, [site]))
    return counted(bins, _summed(rounds[-1]), federation.sites), by_site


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


def _summed(sites: Sequence[ScoreBins]) -> ScoreBins:
    counts = np.sum([each.counts for each in sites], axis=0)
    return ScoreBins(sites[0].edges, counts, np.hypot.reduce([each.noise for each in sites]))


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


def _size_limits(match: Match) -> Floats:
    """The least and the most that each class can weigh. They are equal where that is public."""
    for name, each in zip(match.names, match.descriptions, strict=True):
        if not (each.weight or each.rows):
            raise InputError(f"evaluation needs classes of rows, and {name} holds another set")
    limits = _limits_of(match.federation, match.federation.sites)
    return np.where(limits > 0, limits, 1.0)


def _limits_of(federation: Federation, sites: Sequence[Site]) -> Floats:
    """The least and the most that each class can weigh at these sites."""
    limits = np.zeros((2, len(federation.classes)))
    for seat, members in enumerate(federation.classes):
        for own in (each.description for each in members if each.site in sites):
            limits[:, seat] += own.weight or 0, own.weight or own.rows or 0
    return limits


def _exact_bins(ask: Ask, edges: Floats, cutoff: Cutoff) -> ScoreBins:
    bins = ask(edges, 0)
    for done in range(MAX_REFINEMENTS):
        if done >= 2 and bins.counts[0] @ bins.counts[1] <= TIED * bins.counts.sum(axis=1).prod():
            break
        bins = ask(_refined(bins.edges, bins.counts, SPLITS), 0)
    uncut, cutoff = (bins, cutoff(bins)) if callable(cutoff) else (None, cutoff)
    if cutoff not in bins.edges:
        bins = ask(np.union1d(bins.edges, cutoff), 0)
    return replace(bins, cutoff=cutoff, uncut=uncut)


def _noisy_bins(ask: Ask, edges: Floats, limits: Floats, cutoff: Cutoff) -> ScoreBins:
    rough = ask(edges, ROUGH_PART)
    weights = np.clip(rough.counts.sum(axis=1), *limits)
    splits = min(SPLITS, 2 / np.sqrt((rough.noise / weights).max() + 1e-12))
    floors = np.minimum(SIGNIFICANT * rough.noise, np.abs(rough.counts).max(axis=1) / 2)
    edges = _refined(rough.edges, rough.counts * (rough.counts > floors[:, None]), splits)
    fine, uncut = ask(edges, FINE_PART), None
    if callable(cutoff):
        totals = np.clip(fine.counts.sum(axis=1), *limits)
        uncut = replace(fine, counts=np.array([*map(_consistent, fine.counts, totals)]))
        cutoff = cutoff(uncut)
    return replace(_reconciled(fine, ask(np.array([cutoff]), SIDES_PART), limits), uncut=uncut)


def _reconciled(fine: ScoreBins, sides: ScoreBins, limits: Floats) -> ScoreBins:
    """The fine bins, made to agree with the counts on the two sides and with the classes' sizes."""
    cutoff = sides.edges.item()
    if cutoff not in fine.edges:
        fine = fine.between(np.union1d(fine.edges, cutoff))
    fine = replace(fine, cutoff=cutoff)
    weights = np.clip(sides.counts.sum(axis=1), *limits)
    # Where a class's size is public, each side's count measures the other's too.
    below = np.clip((weights + sides.counts[:, 0] - sides.counts[:, 1]) / 2, 0, weights)
    counts = [
        np.r_[_consistent(each[: fine.below], low), _consistent(each[fine.below :], total - low)]
        for each, low, total in zip(fine.counts, below, weights, strict=True)
    ]
    return replace(fine, counts=np.array(counts))


def _site_estimate(fine: ScoreBins, sides: ScoreBins, limits: Floats) -> ScoreBins:
    """One site's counts. Only its AUC needs replicates, and that needs both classes."""
    bins = _reconciled(fine, sides, limits)
    if not (fine.noise.any() and bins.counts.any(axis=1).all()):
        return bins
    ask = _simulated_holders(bins, [np.zeros(2), fine.noise, sides.noise])
    replicates = (
        _reconciled(ask(fine.edges, FINE_PART), ask(sides.edges, SIDES_PART), limits)
        for _ in range(REPLICATES)
    )
    return replace(bins, replicates=tuple(replicates))


def _simulated_holders(bins: ScoreBins, noises: Sequence[Floats]) -> Ask:
    """Holders whose scores follow `bins`, with the noise of the real holders' three answers."""
    deviations = dict(zip((ROUGH_PART, FINE_PART, SIDES_PART), noises, strict=True))
    # This noise protects nothing. The seed makes the same answers give the same figures.
    random = np.random.default_rng(0)

    def ask(edges: Floats, part: float) -> ScoreBins:
        counts = random.normal(bins.between(edges).counts, deviations[part][:, None])
        return ScoreBins(edges, counts, deviations[part])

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
