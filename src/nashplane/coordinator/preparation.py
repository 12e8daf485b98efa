"""From exact sites' rows as they are to the rows that are played: filled, weighted and mapped.

Each step takes its numbers from all the sites and classes that it is given, and from no others.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from nashplane.arrays import Floats
from nashplane.coordinator.exchange import HaltError
from nashplane.coordinator.joint_scale import choose_map
from nashplane.coordinator.match import Match
from nashplane.coordinator.plan import Plan
from nashplane.errors import InputError
from nashplane.protocol.features import FeatureMap
from nashplane.protocol.game import Description
from nashplane.protocol.view import Fill, Split

# Rounding moves the mean of equal values by less than this share.
MEAN_ERROR = 1e-9


@dataclass(frozen=True)
class TrainingRows:
    """The `whole` classes; less any held-out rows, with their gaps `open`; and those filled."""

    whole: Match
    open: Match
    match: Match
    split: Split | None = None
    #: For each class, the weight of its gaps in each coordinate. None if no gap was filled.
    gaps: Floats | None = None

    def held_out(self, features: FeatureMap | None) -> Match:
        """The other rows, seen as the training rows are. It costs no round."""
        assert self.split is not None
        split, fill = replace(self.split, held_out=True), Fill(joint_mean(self.match))
        return self.whole.without_limits().stamped(split=split, fill=fill, features=features)


def training_rows(whole: Match, plan: Plan) -> TrainingRows:
    """It spends nothing, so a private run's gaps stay open until it plays."""
    split = plan.holdout and Split(int(plan.seed), 0.0, float(plan.holdout))
    kept = whole.viewed(split=split) if split else whole
    match, gaps = (kept, None) if kept.is_private else fill_gaps(kept)
    return TrainingRows(whole, kept, match, split or None, gaps)


def joint_mean(filled: Match) -> Floats:
    """What fills a gap in each coordinate, whether or not these classes have had one."""
    return filled.view.fill.values if filled.view.fill else filled.mean()


def fill_gaps(match: Match) -> tuple[Match, Floats | None]:
    """The classes with each gap at its column's joint mean, in one round, and each one's gaps.

    A site's or a class's own mean would write the class into the cell, so all get the same.
    """
    classes = [[each.description for each in members] for members in match.federation.classes]
    if not any(each.gaps for members in classes for each in members):
        return match, None
    weights = match.weights("filling gaps")
    gaps, sums = np.array([np.sum([*map(_gap_sums, each)], axis=0) for each in classes]).swapaxes(
        0, 1
    )
    present = sum(weights) - gaps.sum(axis=0)
    # A column that is empty everywhere becomes a constant.
    is_known = present > sum(weights) * 1e-12
    values = np.divide(sums.sum(axis=0), present, np.zeros(match.dimension), where=is_known)
    return _without_rounding(match.viewed(fill=Fill(values)), values), gaps


def _without_rounding(filled: Match, values: Floats) -> Match:
    """A long sum can put a constant column's mean just beside its value, and standardising would
    then make a feature of its gaps. Such a mean is an end of its column's range."""
    low, high = filled.box()
    is_beside = (high - low <= MEAN_ERROR * np.abs(values)) & ((values == low) != (values == high))
    if not is_beside.any():
        return filled
    return filled.viewed(fill=Fill(np.where(is_beside, np.where(values == low, high, low), values)))


def _gap_sums(own: Description) -> Floats:
    if own.gaps:
        return np.array([own.gaps.weights, own.gaps.sums])
    assert own.moments and own.weight  # noqa: PT018
    return np.outer([0, own.weight], own.moments.mean)


def feature_map(inputs: Match, plan: Plan) -> FeatureMap | None:
    """The map of the plan's kernel, if it has one, at the joint scale of these filled classes."""
    return choose_map(inputs, plan.kernel, bool(plan.standardize)) if plan.kernel else None


def for_play(inputs: Match, plan: Plan, features: FeatureMap | None) -> Match:
    """The filled classes as the plan plays them. Their scale stays that of `inputs`."""
    match = inputs
    if plan.balanced:
        weights = inputs.weights("balancing")
        match = match.weighted([sum(weights) / len(weights) / each for each in weights])
    if features:
        return match.viewed(features=features)
    if plan.missing == "robust" and inputs.view.fill:
        low, high = inputs.box()
        match = match.viewed(fill=Fill(low / 2 + high / 2, high / 2 - low / 2))
    return match if match is inputs else replace(match, scale=inputs.joint_scale())


@contextmanager
def within_limits(purpose: str) -> Iterator[None]:
    """Rounds that are of no use unless all are played."""
    try:
        yield
    except HaltError:
        raise InputError(f"max_rounds or time_limit ended {purpose}: raise it") from None
