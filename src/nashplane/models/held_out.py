"""Meeting the holders of held-out rows, and having them see their rows as the model does."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nashplane.api import meet
from nashplane.columns.names import listed
from nashplane.columns.study import StudySchema
from nashplane.coordinator.columns import ColumnChoice
from nashplane.coordinator.match import Match, NoRowsError
from nashplane.errors import InputError, RefusedError
from nashplane.hosting.seating import Party
from nashplane.hosting.settings import split_settings
from nashplane.hosting.sites import open_sites, warn_of_unused_labels
from nashplane.models.document import Model, stored_model
from nashplane.models.fitting import grouping_of, listed_sites
from nashplane.models.remarks import filled_note
from nashplane.models.scorer import Scorer
from nashplane.models.training_rows import digests
from nashplane.protocol.view import Clamp, Fill, Split


@dataclass(frozen=True)
class Sample:
    """Holders that answer in the coordinates of the scorer's planes, and what to tell the user."""

    match: Match
    scorer: Scorer
    notes: tuple[str, ...]
    #: Whether any row has a weight other than 1.
    is_weighted: bool


@contextmanager
def meet_parties(
    scorer: Scorer, parties: Sequence[Party], backend: str, **settings: Any
) -> Iterator[Match]:
    """Shake hands in the scorer's columns."""
    with meet(parties, backend, choice=ColumnChoice(model=scorer.schema), **settings) as match:
        yield match


@contextmanager
def meet_sites(scorer: Scorer, sites: Any, **settings: Any) -> Iterator[Match]:
    """The sites, grouped into the scorer's classes. Tables are read as in training."""
    schema, (options, reach, rest) = scorer.schema, split_settings(settings)
    if unknown := sorted(rest.keys() - {"class_names", "classes"}):
        raise InputError(f"{unknown[0]} is not a setting of evaluation")
    given, keys = listed_sites(sites, reach)
    known = scorer.classes.tolist()
    options = replace(
        options,
        categories={**options.categories, **schema.text},
        schema=options.schema or scorer.study,
    )
    names = rest.get("class_names")
    with open_sites(given, options, reach, None, schema.inputs, keys, names) as opened:
        grouping = grouping_of(opened, names, rest.get("classes"), keys, known)
        with meet_parties(scorer, opened.parties, reach.backend, grouping=grouping) as match:
            has_label = options.label is not None or (options.schema and options.schema.label)
            if not (has_label or opened.labels) and reach.backend == "local":
                warn_of_unused_labels(given, options, schema.inputs, known)
            yield match


def held_out_rows(
    match: Match, model: Any, scorer: Scorer, only_held_out: bool, calibrate: bool
) -> Sample:
    """The holders' rows, prepared as the scorer would. This costs no budget."""
    for name, each in zip(match.names, match.descriptions, strict=True):
        if each.uncertain:
            raise InputError(f"{name}: evaluation needs rows without uncertainty")
    stored, scorer = stored_model(model), scorer.aligned(match.schema, match.dimension)
    preparation, notes = scorer.preparation, list(_site_notes(match, scorer))
    match = _filled(match, scorer)
    split = stored and stored.holdout
    if only_held_out and not split:
        raise InputError("--held-out needs a model that was trained with --holdout")
    if split and (only_held_out or _training_sites(match, stored, split)):
        match = match.viewed(split=replace(split, held_out=True))
        notes.append(f"measured on the {split.high - split.low:.0%} of rows that training held out")
    elif seen := _training_sites(match, stored):
        cause = f"the model was trained on the rows of {listed(seen)}"
        if calibrate:
            raise InputError(
                f"{cause}, so its probabilities would be too confident. Calibrate on other rows, "
                "or train with --holdout to set some aside"
            )
        notes.append(f"{cause}, so these figures flatter it")
    if cells := _gap_counts(match):
        notes.append(filled_note(cells))
    # A feature map merges equal rows into one of more weight, so this is asked before it.
    is_weighted = any(
        each.weight not in (None, each.rows) or each.hard_k not in (None, 1)
        for each in match.descriptions
    )
    if preparation.clamp:
        match = match.viewed(clamp=Clamp(*preparation.clamp))
    if preparation.features:
        match = match.viewed(features=preparation.features)
    return Sample(match, scorer, tuple(notes), is_weighted)


def _site_notes(match: Match, scorer: Scorer) -> Iterator[str]:
    for site in match.federation.sites:
        if scorer.study:
            own = site.description.study and StudySchema.from_json(site.description.study)
            if difference := scorer.study.difference(own) if own else "it has none":
                yield f"{site.name} does not read by the model's schema: {difference}"
        if count := site.description.unlabelled:
            yield f"{site.name}: left out {count:,} row{'s' * (count > 1)} with no label"


def _gap_counts(match: Match) -> dict[str, float]:
    """For each column with gaps at exact sites, how many it has."""
    held = [each.description for members in match.federation.classes for each in members]
    if not (gaps := [each.gaps.weights for each in held if each.gaps]):
        return {}
    origins = match.schema.or_numbered(match.dimension).origins
    return {name: size for name, size in zip(origins, np.sum(gaps, 0), strict=True) if size}


def _filled(match: Match, scorer: Scorer) -> Match:
    """The match with the model's fill in every gap."""
    if (fill := scorer.preparation.fill) is not None:
        return match.viewed(fill=Fill(fill))
    if cells := _gap_counts(match):
        raise InputError(
            f"there are missing cells in {listed(list(cells))}, and the model has no fill for "
            "them: leave those rows out, or train a model with --missing mean"
        )
    return match


def _training_sites(match: Match, model: Model | None, split: Split | None = None) -> list[str]:
    """The sites or classes whose rows, on one side of any split, are those of the training."""
    if not (model and model.center and model.spread) or match.dimension != model.dimension:
        return []
    try:
        match = match.viewed(split=split) if split else match
    except (NoRowsError, RefusedError):
        return []  # The training sites could make that split.
    found = digests(match, np.array(model.center), np.array(model.spread))
    return list(dict.fromkeys(name for key, name in found.items() if key in model.trained_on))
