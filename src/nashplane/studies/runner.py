"""Carrying out studies. Each finished run is saved at once, so an interrupted study resumes."""

import hashlib
import json
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from dataclasses import asdict
from functools import partial
from os import PathLike
from pathlib import Path

from nashplane import __version__
from nashplane.coordinator.loop import Strategy
from nashplane.errors import InputError
from nashplane.storage import write_atomically
from nashplane.studies.definition import BUILT_IN, Study, load_study
from nashplane.studies.experiments.base import Outcome, Resources, Run
from nashplane.studies.findings import Findings, gather
from nashplane.studies.report import SAVED, check_folder, write_index, write_study
from nashplane.transport.ray.tasks import map_unordered

#: Called with a study's name, its finished runs and all its runs.
Progress = Callable[[str, int, int], None]
# Part of every saved run's name, so that a run saved in another format is simply played again.
FORMAT = 2


def run_studies(
    sources: Iterable[str | PathLike[str]] = BUILT_IN,
    out: str | PathLike[str] = "results",
    *,
    quick: bool = False,
    seed: int | None = None,
    strategies: Mapping[str, Strategy] | None = None,
    ray: bool = False,
    fresh: bool = False,
    figures: str = "png",
    progress: Progress = lambda name, done, total: None,
) -> dict[str, Findings]:
    """Run built-in studies or TOML files, and write their tables, figures and index.html to `out`.

    A grid may name the caller's own `strategies`. Runs that `out` already holds are not repeated,
    unless `fresh` is set or they use the caller's own code, which may have changed.
    """
    if figures not in ("png", "svg", "pdf"):
        raise InputError(f"figures must be png, svg or pdf, not {figures!r}")
    sources = [sources] if isinstance(sources, str | PathLike) else sources
    studies = [load_study(source, quick, seed, strategies) for source in sources]
    if len({study.name.casefold() for study in studies}) < len(studies):
        raise InputError("two studies have the same name, and would share a folder")
    check_folder(Path(out), [study.name for study in studies])
    found = {}
    for study in studies:
        found[study.name] = gather(study, _outcomes(study, Path(out), ray, fresh, progress))
        write_study(Path(out), found[study.name], quick, figures)
        write_index(Path(out))
    return found


def _outcomes(study: Study, out: Path, ray: bool, fresh: bool, progress: Progress) -> list[Outcome]:
    paths, outcomes = _saved_paths(study, out / study.name / SAVED), {}
    for index, path in paths.items():
        if fresh:
            path.unlink(missing_ok=True)
        elif saved := _recall(path):
            outcomes[index] = saved
    waiting = [(index, run) for index, run in enumerate(study.runs) if index not in outcomes]
    attempt = partial(_attempt, study.resources)
    if ray and waiting:
        finished = map_unordered(attempt, waiting)
    else:
        finished = (attempt(each) for each in waiting)
    progress(study.name, len(outcomes), len(study.runs))
    with closing(finished):  # type: ignore[type-var]
        for index, outcome in finished:
            outcomes[index] = outcome
            if index in paths and "refusal" not in outcome.measures:
                write_atomically(paths[index], json.dumps(asdict(outcome)).encode())
            progress(study.name, len(outcomes), len(study.runs))
    return [outcomes[index] for index in range(len(study.runs))]


def _saved_paths(study: Study, folder: Path) -> dict[int, Path]:
    """Where each run is saved, under a name that changes with all that its outcome rests on."""
    folder.mkdir(parents=True, exist_ok=True)
    digests = {name: [*map(_digest, pair)] for name, pair in study.resources.files.items()}
    paths = {}
    for index, run in enumerate(study.runs):
        settings = run.settings()
        if not run.uses_own_code(study.resources):
            files = digests.get(settings.get("data", ""))
            start = study.resources.starts.get(settings.get("start", ""))
            identity = json.dumps([FORMAT, __version__, type(run).__name__, settings, files, start])
            paths[index] = folder / f"{hashlib.sha256(identity.encode()).hexdigest()[:24]}.json"
    return paths


def _attempt(resources: Resources, job: tuple[int, Run]) -> tuple[int, Outcome]:
    """A run that its data does not allow, such as too large a nu, must not end the whole grid."""
    index, run = job
    try:
        return index, run.measure(resources)
    except InputError as error:
        return index, Outcome({"refusal": f"refused: {error}"})


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _recall(path: Path) -> Outcome | None:
    try:
        return Outcome(**json.loads(path.read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        return None
