"""From any sites to a saved model: `fit`, and the steps of it that the command shares."""

import os
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from inspect import signature
from pathlib import Path
from typing import Any, Literal, overload

from nashplane import api
from nashplane.coordinator.artefacts import gap_warnings, site_warnings
from nashplane.coordinator.columns import ColumnChoice
from nashplane.coordinator.grid import grid_of, take_lists
from nashplane.coordinator.grouping import Grouping
from nashplane.coordinator.match import Match
from nashplane.coordinator.plan import Plan, Ramp, margin_of
from nashplane.descriptions import read_space
from nashplane.errors import InputError
from nashplane.features.kernel import Kernel
from nashplane.hosting.settings import split_settings
from nashplane.hosting.sites import Reach, Sites, check_has_tables, open_sites
from nashplane.hosting.team import Team, sites_of
from nashplane.models.cutoffs import threshold_for
from nashplane.models.document import Label, Model, irreplaceable
from nashplane.models.threshold import check_choice
from nashplane.storage import check_writable
from nashplane.tables.frames import is_frame
from nashplane.training.run import Preview, Run, Training
from nashplane.transport.grpc.addresses import as_joining

MARGIN_SETTINGS = {*signature(margin_of).parameters, *(each.name for each in fields(Ramp))}
PLAN_SETTINGS = {"p", *(each.name for each in fields(Plan))} - {"margin", "choice"}


class SiteWarning(UserWarning):
    """The model may tell the sites apart, and not the classes."""


@dataclass(frozen=True)
class Fitting:
    """A run that has cost nothing yet, the names of its classes, and where its model is to go."""

    run: Run
    classes: list[Any]
    warnings: list[str]
    path: api.File | None
    #: How many rows of exact sites were left out because they have no label.
    unlabelled: int = 0
    threshold: float | None = None
    sensitivity: float | None = None

    def model(self, training: Training) -> Model:
        """For a wanted sensitivity it takes some rounds, so the sites must still be open."""
        model = Model.assemble(training.results, self.classes, self.warnings, match=training.inputs)
        if self.sensitivity is not None:
            match = training.match if training.worst.features else training.inputs
            found = threshold_for(match.without_limits(), model, self.sensitivity)
            return model.with_threshold(found)
        return model if self.threshold is None else model.with_threshold(self.threshold)

    def save(self, model: Model) -> api.File:
        """Write the model to its path, or to a new file if that is none or has become taken."""
        path = self.path
        there = path and irreplaceable(path)
        if path and there and there.planes == model.planes:
            return path  # It may have been calibrated since.
        if path is None or there:
            folder = Path(path).parent if path else "." if os.access(".", os.W_OK) else None
            handle, path = tempfile.mkstemp(".json", "model-", folder)
            os.close(handle)
        model.write(path)
        return path


@contextmanager
def open_fitting(
    sites: Sites,
    *,
    model: api.File | None = None,
    class_names: Sequence[Label] | None = None,
    classes: Sequence[Any] | None = None,
    keys: Sequence[Label] = (),
    checkpoint: api.File | None = None,
    on_round: api.OnRound = None,
    threshold: float | None = None,
    sensitivity: float | None = None,
    **settings: Any,
) -> Iterator[Fitting]:
    """Make every check that costs nothing. The arguments are those of `fit`."""
    check_choice(threshold, sensitivity)
    plan, grouping = _plan(settings, sites), grouping_of(sites, class_names, classes, keys)
    if model is not None:
        files = [each for each in sites_of(sites.given) if isinstance(each, str | os.PathLike)]
        check_writable("--model", model, [*files, checkpoint])
    with api.prepare(sites.parties, plan, sites.backend, on_round, checkpoint, grouping) as run:
        if model is not None and irreplaceable(model) and not run.preview().is_finished:
            raise InputError(
                f"{model} is a model that a privacy budget paid for, and cannot be made again: "
                "choose another --model, or move that file. Nothing was spent"
            )
        match = run.match
        if threshold is not None or sensitivity is not None:
            _check_threshold(match, sensitivity)
        labels = list(match.federation.labels or sites.class_names(match.names))
        found = [*match.federation.warnings, *site_warnings(match)]
        found += gap_warnings(match, run.rows.gaps)
        # The classes of one table each report all of its unlabelled rows.
        counts = [each.unlabelled for each in run.rows.whole.federation.descriptions]
        unlabelled = max(counts) if sites.labels else sum(counts)
        yield Fitting(run, labels, found, model, unlabelled, threshold, sensitivity)


def _check_threshold(match: Match, sensitivity: float | None) -> None:
    if len(match.descriptions) > 2:
        raise InputError("a threshold or a sensitivity needs exactly two classes")
    is_scored = match.has_rows and not any(each.uncertain for each in match.descriptions)
    if sensitivity is not None and (match.is_private or not is_scored):
        raise InputError(
            "training can choose for a sensitivity only on exact rows that are not uncertain: "
            "choose it on held-out rows, with nashplane evaluate --sensitivity"
        )


def grouping_of(
    sites: Sites,
    class_names: Sequence[Label] | None,
    classes: Sequence[Any] | None,
    keys: Sequence[Label] = (),
    known: Sequence[Label] = (),
) -> Grouping:
    """How the user wants the sites grouped. `known` has the classes of a model to be measured."""
    if class_names and sites.labels:
        raise InputError("one table names its classes itself: --positive says which comes first")
    if isinstance(class_names, str) or isinstance(classes, str):
        raise InputError("class_names and classes are lists, not one text")
    return Grouping(
        reads_labels=True,
        names=list(class_names or ()),
        keys=sites.labels or keys,
        classes=list(classes or ([[each] for each in known] if sites.labels else ())),
        positive=sites.positive,
        known=known,
    )


def choice_of(sites: Sites) -> ColumnChoice:
    """The columns that the user wants of every site, wherever it runs."""
    options, is_local = sites.options, sites.has_tables
    return ColumnChoice(
        options.columns, options.ignore, is_local, study=None if is_local else options.schema
    )


def listed_sites(sites: Any, reach: Reach) -> tuple[list[Any], list[Any]]:
    """The sites in a list, in a dict or alone, and the dict's keys."""
    keys = list(sites) if isinstance(sites, dict) else []
    is_alone = isinstance(sites, str) or is_frame(sites) or not isinstance(sites, Iterable)
    given = [sites] if is_alone else list(sites.values() if keys else sites)
    if reach.listen is not None:
        given = [
            Team(*map(as_joining, each.sites)) if isinstance(each, Team) else as_joining(each)
            for each in given
        ]
    return given, keys


def _plan(settings: dict[str, Any], sites: Sites) -> Plan:
    lists, folds = take_lists(settings), settings.pop("cv", None)
    kernel = Kernel.of(*(settings.pop(name, None) for name in ("kernel", "gamma", "n_features")))
    if unknown := sorted(settings.keys() - MARGIN_SETTINGS - PLAN_SETTINGS):
        raise InputError(f"{unknown[0]} is not a setting of training")
    # The ramp loss has a start of its own kind.
    names = MARGIN_SETTINGS - (set() if settings.get("loss") == "ramp" else {"start"})
    given = {name: settings.pop(name) for name in [*settings] if name in names}
    is_ramp = given.get("loss") == "ramp"
    if "seed" in given and (folds or settings.keys() & {"holdout", "bootstrap"}):
        settings["seed"] = given["seed"] if is_ramp else given.pop("seed")
    elif "seed" in given and not is_ramp:
        raise InputError("seed applies only to the ramp loss, cv, holdout and bootstrap")
    margin = margin_of(**given)
    settings["cv"] = grid_of(folds, margin, kernel, lists)
    if isinstance(settings.get("space"), str | os.PathLike):
        settings["space"] = read_space(settings["space"], settings.pop("p", None))
    return Plan.of(
        margin,
        kernel=kernel,
        choice=choice_of(sites),
        missing=sites.options.missing or "mean",
        **settings,
    )


@overload
def fit(sites: Any, *, dry_run: Literal[False] = False, **settings: Any) -> Model: ...
@overload
def fit(sites: Any, *, dry_run: Literal[True], **settings: Any) -> Preview: ...
def fit(sites: Any, *, dry_run: bool = False, **settings: Any) -> Model | Preview:
    """Train a classifier as `nashplane solve` does, with the same defaults.

    Parameters
    ----------
    sites : list, dict or one site
        Up to 256 tables, data frames, set files, addresses, sets, connections or teams. A site
        with a `label` column may hold any classes. Without labels each site is one class, and the
        first is the positive one. A dict's keys name the sites, and the classes of those that
        have no label.
    dry_run : bool
        Only compare the sites and state the cost, which spends nothing.
    **settings
        The command's flags, with underscores for hyphens:

        - the margin: `nu`, `C`, `hard`, or `loss="ramp"` with `radius`, `alpha`, `sigma`,
          `solver`, `restarts` and `seed`;
        - the norm and the scale: `p`, `space`, `sparse`, `standardize`;
        - the boundary and the rows: `kernel`, `gamma`, `n_features`, `balanced`, `missing`;
        - unseen rows: `cv`, with which `nu`, `C`, `gamma`, `alpha` and `radius` may be lists,
          `holdout`, `bootstrap` and their `seed`;
        - play: `strategy`, `tol`, `max_rounds`, `time_limit`, `allowance`, `checkpoint`, `start`,
          `patience`, `network` and `on_round` as in `solve`;
        - the sites: `backend`, `kit`, `wait`, `deadline`, `keepalive`, and `listen`, with which
          a site that is a bare name, such as "north", is a player that joins;
        - tables: `label`, `ignore`, `weights`, `delimiter` and the other flags about files;
        - the model: `class_names`, `classes`, `positive`, `threshold` or `sensitivity`, and
          `model`, a file to write it to.

    Returns
    -------
    Model or Preview
        The model, whose `results` are those of its pairs of classes. A dry run gives a `Preview`.

    Raises
    ------
    InputError
        For bad input, or if there is no classifier, as when the classes overlap.
    PlayerError
        As in `solve`.

    Examples
    --------
    >>> from nashplane import Hull, fit
    >>> model = fit({"right": Hull([[2, 0], [3, 1]]), "left": Hull([[-2, 0], [-3, 1]])}, hard=True)
    >>> print(model.classes, model.results[0].status)
    ['right', 'left'] separated
    """
    options, reach, rest = split_settings(settings)
    given, keys = listed_sites(sites, reach)
    check_has_tables(given, options)
    with (
        open_sites(
            given,
            options,
            reach,
            rest.pop("positive", None),
            keys=keys,
            class_names=rest.get("class_names"),
        ) as opened,
        open_fitting(opened, keys=keys, **rest) as fitting,
    ):
        for warning in fitting.warnings:
            warnings.warn(warning, SiteWarning, stacklevel=2)
        if dry_run:
            return fitting.run.preview()
        training = api.play(fitting.run)
        model = fitting.model(training) if training.has_classifier else None
        path = fitting.path and model and fitting.save(model)
    if path and path != fitting.path:
        warnings.warn(f"{fitting.path} was taken, so the model is in {path}", stacklevel=2)
    if model is None:
        raise InputError(f"there is no classifier: {training.worst.reason}")
    if training.worst.status == "undecided":
        warnings.warn(f"undecided: {training.worst.reason}", stacklevel=2)
    return model
