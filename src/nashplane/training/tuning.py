"""Cross-validation inside the players: choose a setting, and say how well that choosing does.

The best setting's own score is too kind, since it was picked for it. So each fold is scored with
the setting that the other folds alone would choose, by models that never saw it. Fills, scales and
feature maps come from each model's training folds.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import groupby
from operator import add, attrgetter

import numpy as np

from nashplane.coordinator.held_out import Hits, hits
from nashplane.coordinator.match import Match, NoRowsError
from nashplane.coordinator.plan import Margin, Plan, changed_fields
from nashplane.coordinator.preparation import feature_map, fill_gaps, for_play, joint_mean
from nashplane.coordinator.result import HeldOut, Result, Tuning
from nashplane.errors import InputError
from nashplane.protocol.features import FeatureMap
from nashplane.protocol.view import Fill, Folds
from nashplane.training.methods import Pair, pairs_of, trial

# A fold's setting is chosen on this many folds to each side of it: on all others, up to 5 folds.
NEIGHBOURS = 2
# Accuracies that differ by less are a tie, which the smoother model wins.
TIE = 1e-9

#: For each setting, the hits of each pair of classes, or None if some pair had no classifier.
Scores = list[list[Hits] | None]


@dataclass(frozen=True)
class Setting:
    """A margin, and a kernel's gamma: a number, or a `factor` of the default."""

    margin: Margin | None
    gamma: float | None
    factor: float

    def map_from(self, usual: FeatureMap | None) -> FeatureMap | None:
        return usual and replace(usual, gamma=(self.gamma or usual.gamma) * self.factor)


@dataclass(frozen=True)
class Tuned:
    """The chosen setting, the record of the choice, and each pair's honest figures."""

    setting: Setting
    tuning: Tuning
    figures: dict[Pair, HeldOut]

    def noted_in(self, result: Result, pair: Pair) -> Result:
        return replace(result, tuning=self.tuning, cross_validated=self.figures[pair])


def tune(match: Match, plan: Plan, usual: FeatureMap | None) -> Tuned:
    """`match` has all the rows, with their gaps open, and `usual` is their feature map."""
    assert plan.cv is not None
    count, grid = plan.cv.folds, plan.cv
    settings = [
        Setting(margin, gamma, factor)
        for gamma in grid.gammas
        for factor in grid.factors
        for margin in grid.margins
    ]
    folding = _Folding(match, plan, settings, count)
    outer = [folding.scores(fold, {fold}) for fold in range(count)]
    overall = [folding.merit(each) for each in zip(*outer, strict=True)]
    if max(overall) < 0:
        raise InputError(NO_SETTING)
    honest = [scores[folding.choice(fold, scores)] or [] for fold, scores in enumerate(outer)]
    totals = (reduce(add, each).figures() for each in zip(*honest, strict=True))
    tuning = Tuning(
        count,
        tuple(_named(each, usual) for each in settings),
        tuple(each if each >= 0 else None for each in overall),
        _best(overall),
    )
    return Tuned(settings[tuning.chosen], tuning, dict(zip(pairs_of(match), totals, strict=True)))


NO_SETTING = (
    "no setting gives a classifier in every fold: the classes overlap there, or a nu is too large "
    "for a fold's smaller class. Try other values, or give none"
)


class _Folding:
    """Trains without some folds, and scores on each of them. Nothing is trained twice."""

    def __init__(self, match: Match, plan: Plan, settings: list[Setting], count: int) -> None:
        self._match, self._plan, self._settings, self._count = match, plan, settings, count
        self._scores: dict[frozenset[int], dict[int, Scores]] = {}

    def scores(self, fold: int, unseen: set[int]) -> Scores:
        """On one of the `unseen` folds, of the models that were trained on all the rest."""
        if (key := frozenset(unseen)) not in self._scores:
            self._scores[key] = self._trained_without(sorted(unseen))
        return self._scores[key][fold]

    def choice(self, fold: int, outer: Scores) -> int:
        """The setting for a fold, among those with a classifier, from the other folds alone."""
        usable = [at for at, each in enumerate(outer) if each]
        if len(usable) == 1:
            return usable[0]
        near = {(fold + step) % self._count for step in range(-NEIGHBOURS, NEIGHBOURS + 1)}
        inner = [self.scores(other, {fold, other}) for other in sorted(near - {fold})]
        return usable[_best([self.merit([each[at] for each in inner]) for at in usable])]

    def merit(self, folds: Sequence[list[Hits] | None]) -> float:
        """The accuracy over these folds and all pairs, or -1 if a classifier is missing."""
        if not all(folds):
            return -1.0
        pairs = [reduce(add, each) for each in zip(*filter(None, folds), strict=True)]
        if not self._plan.balanced:
            return reduce(add, pairs).figures().accuracy or 0.0
        figures = [each.figures() for each in pairs]
        return float(np.mean([(each.sensitivity or 0, each.specificity or 0) for each in figures]))

    def _trained_without(self, unseen: list[int]) -> dict[int, Scores]:
        match, plan = self._match, self._plan
        seen = tuple(fold for fold in range(self._count) if fold not in unseen)
        try:
            training = match.viewed(folds=Folds(plan.seed, self._count, seen))
        except NoRowsError as error:
            raise InputError(f"{error}: leave out cv") from None
        inputs = fill_gaps(training)[0]
        usual, scores = feature_map(inputs, plan), {fold: Scores() for fold in unseen}
        # Gaps may lie in the unseen folds alone.
        fill = Fill(joint_mean(inputs))
        for _, same in groupby(self._settings, attrgetter("gamma", "factor")):
            settings = list(same)
            features = settings[0].map_from(usual)
            played = for_play(inputs, plan, features)
            models = self._path(played, settings)
            for fold in unseen:
                folds = Folds(plan.seed, self._count, (fold,))
                held = match.stamped(folds=folds, fill=fill, features=features)
                scores[fold] += [_hits(held, played, each) if each else None for each in models]
        return scores

    def _path(self, played: Match, settings: list[Setting]) -> list[dict[Pair, Result] | None]:
        """Each setting's classifiers. A game starts from the end of the one before."""
        last, found = dict[Pair, Result](), list[dict[Pair, Result] | None]()
        for setting in settings:
            plan = replace(self._plan, margin=setting.margin)
            tried = {pair: trial(played, pair, plan, last.get(pair)) for pair in pairs_of(played)}
            results = {pair: result for pair, result in tried.items() if result}
            found.append(results if len(results) == len(tried) else None)
            last |= results
        return found


def _hits(held: Match, played: Match, results: dict[Pair, Result]) -> list[Hits]:
    return [hits(held.pair(pair), played, result) for pair, result in results.items()]


def _best(merits: Sequence[float]) -> int:
    return next(at for at, each in enumerate(merits) if each >= max(merits) - TIE)


def _named(setting: Setting, usual: FeatureMap | None) -> dict[str, float]:
    given = changed_fields(setting.margin)
    named = {name: given[name] for name in ("nu", "C", "alpha", "radius") if name in given}
    features = setting.map_from(usual)
    return named | ({"gamma": features.gamma} if features and features.kernel != "spline" else {})
