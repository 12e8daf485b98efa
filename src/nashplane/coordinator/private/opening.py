"""The rounds that open a private run: one survey of all classes, which all its games share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nashplane.arrays import Floats
from nashplane.coordinator.match import Match
from nashplane.coordinator.plan import Plan
from nashplane.coordinator.private import mapping, spending, whitening
from nashplane.coordinator.private.asking import ask_classes, has_teams, is_totalled
from nashplane.coordinator.private.progress import Progress
from nashplane.coordinator.private.survey import COUNT_PART, Survey
from nashplane.protocol.view import Clamp, Fill, RowView, step_name

# A survey leaves at least this many rounds to each game, if there are enough for its shortest form.
GAME_ROUNDS = 24


@dataclass(frozen=True)
class Opening:
    """The classes in the view that their games are played in, and the survey behind it, if any."""

    match: Match
    survey: Survey | None = None

    def progress(self, game: Match) -> Progress:
        """What is known when the game between two of the classes starts."""
        survey, features, teams = self.survey, self.match.view.features, has_teams(game)
        if survey is None:
            counted, frame = _counted(game), whitening.Whitening.within(public_bounds(game))
            steps = [("count", COUNT_PART)] * any(counted)
            steps += whitening.steps(whitening.FROM_BOUNDS, game.dimension, teams)
            return Progress(spending.largest_sizes(game), frame, steps, counted, descends=teams)
        frame = mapping.feature_frame(features) if features else survey.frame(game.seats)
        parts = whitening.OF_FEATURES if features else whitening.AFTER_SURVEY
        descends = teams or features is not None
        steps = whitening.steps(parts, game.dimension, descends or is_totalled(self.match))
        sizes = survey.sizes[list(game.seats)]
        return Progress(sizes, frame, steps, descends=descends, left=1 - survey.spent)

    def fields(self) -> dict[str, Any]:
        """What the result of each game says about the rows in their own columns."""
        view = self.match.view
        if self.survey is None:
            return {"fill": _middle(self.match)}
        assert view.fill and view.clamp  # noqa: PT018
        return {
            "fill": view.fill.values,
            "center": view.fill.values,
            "spread": self.survey.spread,
            "clamp": (view.clamp.low, view.clamp.high),
            "features": view.features,
        }


def can_survey(match: Match) -> bool:
    """Whether every site is of a release that knows the survey."""
    return all(step_name("clamp") in each.serves for each in match.federation.descriptions)


def public_bounds(match: Match) -> Clamp:
    """The range that covers those of all private sites."""
    policies = [each.policy for each in match.federation.descriptions if each.policy]
    low, high = np.array([(each.low, each.high) for each in policies]).swapaxes(0, 1)
    return Clamp(low.min(axis=0), high.max(axis=0))


def blank_survey(match: Match, shares: Sequence[float]) -> Survey:
    """The survey before its first question."""
    sizes, noise = spending.largest_sizes(match), spending.noise_level(match, shares)
    return Survey.within(public_bounds(match), sizes, _counted(match), noise)


def without_survey(match: Match) -> Opening:
    """Private holders then put a gap at the middle of its range, so exact ones are told to."""
    members = [each for members in match.federation.classes for each in members]
    has_gaps = any(each.description.gaps for each in members)
    return Opening(match.viewed(fill=Fill(_middle(match))) if has_gaps else match)


def with_survey(
    match: Match, asked: Match, plan: Plan, shares: Sequence[float], log: spending.Questions
) -> Opening:
    """Survey the classes of `match` through `asked`, their stand-ins for the checkpoint."""
    survey, held = blank_survey(match, shares), log.held()
    while not asked.exchange.halt:
        number = len(survey.asked)
        if number < len(held):
            question = held[number]
        elif not log.view("end") and (
            step := survey.next_step(asked.exchange.rounds_left - GAME_ROUNDS)
        ):
            question = survey.question(*step)
            log.keep(number, question)
            log.keep_view(number, survey.next_view)
        else:
            break
        view = log.view(number)
        assert view and view.clamp  # noqa: PT018
        asked = asked.stamped(fill=view.fill, clamp=view.clamp)
        with asked.exchange.playing():
            answers = ask_classes(asked, question, shares)
            survey = replace(survey, next_clamp=view.clamp).after(question, *answers)
    match = replace(match, exchange=asked.exchange)
    if asked.exchange.halt:
        return Opening(replace(match, scale=survey.spread))
    if not (view := log.view("end")):
        features = mapping.feature_map(plan.kernel, survey) if plan.kernel else None
        view = replace(survey.final_view, features=features)
        log.keep_view("end", view)
    return Opening(_in_view(match, view, survey), survey)


def _in_view(match: Match, view: RowView, survey: Survey) -> Match:
    """A game between two exact classes needs their moments in the view, and the joint scale."""
    steps = {"fill": view.fill, "clamp": view.clamp, "features": view.features}
    classes = match.federation.classes
    if sum(not any(each.description.policy for each in own) for own in classes) < 2:
        return match.stamped(**steps)
    scale = np.ones(view.features.n_features) if view.features else survey.spread
    return replace(match.viewed(**steps), scale=scale)


def _counted(match: Match) -> tuple[bool, ...]:
    """For each class, whether only noise may tell its size."""
    return tuple(each.weight is None for each in match.descriptions)


def _middle(match: Match) -> Floats:
    bounds = public_bounds(match)
    return (bounds.low + bounds.high) / 2
