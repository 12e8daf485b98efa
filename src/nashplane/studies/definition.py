"""A study as its TOML file defines it, checked in full before anything runs."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from math import prod
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, ValidationError

from nashplane.coordinator.loop import Strategy
from nashplane.errors import InputError
from nashplane.storage import parse_toml, read_text
from nashplane.studies.experiments import EXPERIMENTS
from nashplane.studies.experiments.base import Resources, Run
from nashplane.studies.experiments.game import STARTS
from nashplane.studies.experiments.pieces import PIECES
from nashplane.studies.experiments.problems import BUNDLED, GENERATED, read_classes
from nashplane.studies.projection import Projection

FOLDER = Path(__file__).with_name("definitions")
BUILT_IN = (
    *("strategies", "norms", "smoothness", "rates", "growth", "sites"),
    *("staleness", "noise", "bits", "lying", "privacy", "minimisers", "flips"),
)
MAX_BYTES = 100_000
MAX_RUNS = 10_000
# Names end up in CSV cells, where a leading =, +, - or @ would start a formula.
NAME = re.compile(r"\w[\w .-]{0,59}")


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Plot(_Table):
    """`y` against `x`, with a line for each `colour` and a panel for all else that varies."""

    x: str
    y: str
    colour: str | None = None
    log: Literal["", "x", "y", "xy"] = ""
    slopes: list[Annotated[float, Field(ge=-100, le=100)]] = Field(default=[], max_length=5)
    caption: str = ""


class _Design(_Table):
    repeats: int = Field(default=1, ge=1)
    grid: dict[str, Any] = {}
    case: list[dict[str, Any]] = []
    figure: list[Plot] = Field(default=[], max_length=20)


class Definition(_Design):
    """The file's contents. Each `case` overrides the `grid`, and so does `quick` on request."""

    title: str = ""
    description: str = ""
    experiment: Literal["game", "lying", "privacy", "minimisers", "flips"] = "game"
    seed: int = Field(0, ge=0)
    files: dict[str, tuple[Path, Path]] = {}
    starts: dict[str, tuple[list[FiniteFloat], list[FiniteFloat]]] = {}
    projection: Projection | None = None
    quick: _Design = _Design()

    def shortened(self) -> "Definition":
        """The study under --quick: one seed, unless `quick` says otherwise."""
        changes = {name: getattr(self.quick, name) for name in self.quick.model_fields_set}
        return self.model_copy(
            update={"repeats": 1, **changes, "grid": self.grid | self.quick.grid}
        )


@dataclass(frozen=True)
class Study:
    """A definition with its text, and the runs that it asks for."""

    name: str
    text: str
    definition: Definition
    resources: Resources
    runs: tuple[Run, ...]

    @property
    def kind(self) -> type[Run]:
        return EXPERIMENTS[self.definition.experiment]


def find_study(source: str | PathLike[str]) -> Path:
    """The file of a built-in study, or the user's own."""
    if source in BUILT_IN:
        return FOLDER / f"{source}.toml"
    if not Path(source).is_file():
        raise InputError(f"{source} is neither a file nor one of the studies {', '.join(BUILT_IN)}")
    return Path(source)


def load_study(
    source: str | PathLike[str],
    quick: bool = False,
    seed: int | None = None,
    strategies: Mapping[str, Strategy] | None = None,
) -> Study:
    """Read and check a study. `seed` replaces its own, and its grid may name `strategies`."""
    path = find_study(source)
    try:
        text = read_text(path, MAX_BYTES)
        contents = parse_toml(text)
        definition = Definition.model_validate(contents | ({} if seed is None else {"seed": seed}))
        definition = definition.shortened() if quick else definition
        resources = _resources(definition, path.parent, strategies or {})
        runs = _expand(definition, resources)
        unused = set(definition.files) - {run.settings().get("data") for run in runs}
        if unused and not quick:
            raise InputError(
                f"no run uses the files {min(unused)!r}: name them in the setting data"
            )
        _check_presentation(definition, runs)
        if not definition.grid and not definition.case:
            raise InputError("there is no [grid]; `nashplane study --show norms` prints an example")
    except ValidationError as error:
        raise InputError(f"{path.name}: {_explain(error)}") from None
    except InputError as error:
        error.args = (f"{path.name}: {error}",)
        raise
    return Study(path.stem, text, definition, resources, runs)


def _explain(error: ValidationError) -> str:
    problem = error.errors()[0]
    key = ".".join(map(str, problem["loc"]))
    if problem["type"] == "extra_forbidden":
        return f"unknown key {key!r}; settings go under [grid], and docs/studies.md lists all keys"
    message = problem["msg"].removeprefix("Value error, ")
    return f"{key} = {problem['input']!r:.60}: {message}" if key else message


def _check_name(name: str) -> None:
    if not NAME.fullmatch(name):
        raise InputError(f"the name {name!r} must be up to 60 letters, digits, spaces, . or -")


def _resources(
    definition: Definition, folder: Path, strategies: Mapping[str, Strategy]
) -> Resources:
    for name in (*definition.files, *definition.starts, *strategies):
        _check_name(name)
    if taken := set(definition.starts) & set(STARTS):
        raise InputError(f"{min(taken)!r} is a built-in start, so the points need another name")
    files = {
        name: ((folder / first).resolve(), (folder / second).resolve())
        for name, (first, second) in definition.files.items()
    }
    resources = Resources(files, strategies, definition.starts, folder.resolve())
    for name in files:
        if name in (*GENERATED, *BUNDLED):
            raise InputError(f"{name!r} is built-in data, so the files need another name")
        read_classes(name, resources)
    return resources


def _expand(definition: Definition, resources: Resources) -> tuple[Run, ...]:
    """Every combination, less those that differ only in settings that do not bear on them."""
    kind = EXPERIMENTS[definition.experiment]
    grids = [
        {name: _values(name, values) for name, values in grid.items()}
        for grid in (definition.grid | case for case in definition.case or [{}])
    ]
    known = [name for name in kind.model_fields if name not in ("seed", "parameters")]
    for name, values in (item for grid in grids for item in grid.items()):
        if name not in known:
            raise InputError(f"unknown setting {name!r}; choose from {', '.join(known)}")
        if kind.model_fields[name].annotation is not bool and bool in map(type, values):
            raise InputError(f"{name} cannot be true or false")
    _check_count(definition.repeats * sum(prod(map(len, grid.values())) for grid in grids))
    runs = {}
    for seed, grid in product(range(definition.seed, definition.seed + definition.repeats), grids):
        for choice in product(*grid.values()):
            chosen = dict(zip(grid, choice, strict=True), seed=seed)
            for role in [name for name in PIECES if isinstance(chosen.get(name), _Piece)]:
                chosen[role], own = chosen[role]
                chosen.setdefault("parameters", {})[role] = own
            run = kind.model_validate(chosen, context=resources)
            runs[tuple(run.settings().items())] = run
    idle = set().union(*grids) - {name for settings in runs for name, _ in settings}
    if idle:
        raise InputError(
            f"{', '.join(sorted(idle))} has no bearing on the data that this study uses"
        )
    return tuple(runs.values())


class _Piece(NamedTuple):
    name: str
    parameters: dict[str, Any]


def _values(setting: str, given: Any) -> list[Any]:
    """A setting's values. A piece that is a table gives one for each choice of its parameters."""
    values = given if isinstance(given, list) else [given]
    if not values:
        raise InputError(f"{setting} has no values")
    if setting not in PIECES:
        return values
    pieces = []
    for value in values:
        if not isinstance(value, dict):
            pieces.append(value)
            continue
        if "name" not in value:
            raise InputError(
                f'a table for {setting} needs a name, as in {{ name = "FILE.py:NAME" }}'
            )
        grid = {key: _values(f"{setting}.{key}", value[key]) for key in value if key != "name"}
        for key, choices in grid.items():
            if not key.isidentifier():
                raise InputError(f"{key!r} cannot be the name of a parameter")
            for text in (each for each in choices if isinstance(each, str)):
                _check_name(text)
        _check_count(len(pieces) + prod(map(len, grid.values())))
        for choice in product(*grid.values()):
            pieces.append(_Piece(value["name"], dict(zip(grid, choice, strict=True))))
    return pieces


def _check_count(runs: int) -> None:
    if runs > MAX_RUNS:
        raise InputError(f"the grid has more than the limit of {MAX_RUNS:,} runs")


def _check_presentation(definition: Definition, runs: tuple[Run, ...]) -> None:
    kind, settings = (
        type(runs[0]),
        list(dict.fromkeys(name for run in runs for name in run.settings())),
    )
    for plot in definition.figure:
        if plot.x in kind.CURVE:
            choices = {"y": [*kind.CURVE], "colour": settings}
        else:
            choices = {"x": [*settings, *kind.CURVE], "y": [*kind.MEASURES], "colour": settings}
        if plot.slopes and plot.log != "xy":
            raise InputError('a figure with slopes needs log = "xy"')
        for role, names in choices.items():
            if getattr(plot, role) not in (None, *names):
                raise InputError(f"this figure's {role} must be one of {', '.join(names)}")
    if definition.projection and (definition.experiment != "game" or "rows" not in settings):
        raise InputError("a projection needs games on generated rows")
