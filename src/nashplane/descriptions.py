"""Sets and spaces as a command names them: a small TOML or JSON file, or the same in one word.

`ball:radius=0.1,p=1` says what a file with `kind = "ball"`, `radius = 0.1` and `p = 1` says.
"""

import inspect
import json
import re
import tomllib
from collections.abc import Callable, Mapping
from contextlib import suppress
from os import PathLike, fspath
from pathlib import Path
from typing import Any, TypeVar

from nashplane.arrays import finite_array, nonnegative_array
from nashplane.errors import InputError
from nashplane.sets.base import ConvexSet
from nashplane.spaces.base import Space
from nashplane.storage import parse_toml, read_text
from nashplane.tables.options import Layout, TableOptions

MAX_BYTES = 1 << 24
MAX_ARRAY_BYTES = 1 << 28
SET_HELP = (
    "a .toml or .json file, or inline: ball:0.1, ball:0.1,p=1, box:0.1, ellipsoid:COVARIANCE.csv, "
    "ball:0.1,p=3,metric=S.csv or polytope:A=A.csv,b=b.csv"
)
SPACE_HELP = (
    "the norm, as a .toml or .json file, or inline: lp, lp:weights=W.csv, "
    "mahalanobis:COVARIANCE.csv, lebesgue:grid=POINTS.csv, sobolev:length=0.1 or "
    "sobolev:shape=28x28"
)

Built = TypeVar("Built")
Description = str | PathLike[str]


def is_set_file(path: Description) -> bool:
    """Whether a file's name marks it as a description and not as a table."""
    return Path(path).suffix.lower() in (".toml", ".json")


def read_set(description: Description) -> ConvexSet:
    """The ball, box, ellipsoid or polytope that a file or a word describes."""
    # Imported here for start-up time.
    from nashplane.sets.ellipsoid import Ellipsoid
    from nashplane.sets.polytope import Polytope

    kinds: dict[str, Callable[..., ConvexSet]]
    kinds = {"ball": _ball, "box": _box, "ellipsoid": Ellipsoid, "polytope": Polytope}

    def build(fields: dict[str, Any], folder: Path) -> ConvexSet:
        columns = fields.pop("columns", [])
        kind, arguments = _arguments(kinds, fields, folder)
        return _named(kind(**arguments), columns)

    return _read(description, build)


def read_space(description: Description, p: float | None = None) -> Space:
    """The space that a file or a word describes. `p` is used where the description has none."""
    # Imported here for start-up time.
    from nashplane.spaces.specs import BUILT_IN

    kinds = {name.lower(): kind for name, kind in BUILT_IN.items()}

    def build(fields: dict[str, Any], folder: Path) -> Space:
        kind, arguments = _arguments(kinds, fields, folder)
        if p is not None and arguments.setdefault("p", p) != p:
            raise InputError(f"it sets p itself, and not to {p:g}")
        return kind(**arguments)

    return _read(description, build)


def _ball(radius: float, p: float = 2, center: Any = None, metric: Any = None) -> ConvexSet:
    # Imported here for start-up time.
    from nashplane.sets.affine import MetricBall
    from nashplane.sets.ball import Ball

    return Ball(radius, p, center) if metric is None else MetricBall(metric, radius, p, center)


def _box(radius: Any = None, center: Any = None, low: Any = None, high: Any = None) -> ConvexSet:
    # Imported here for start-up time.
    from nashplane.sets.box import Box

    if low is not None and high is not None and radius is None and center is None:
        return Box(low, high)
    if radius is None or low is not None or high is not None:
        raise InputError("a box takes low and high, or else a radius and perhaps a center")
    reach = nonnegative_array(radius, "a box's radius", 0, 1)
    middle = finite_array(0 if center is None else center, "a box's center", 0, 1)
    if reach.ndim and middle.ndim and len(reach) != len(middle):
        raise InputError(f"the box has {len(reach)} radii, and its center {len(middle)} entries")
    return Box(middle - reach, middle + reach)


def _named(convex_set: ConvexSet, columns: Any) -> ConvexSet:
    if not isinstance(columns, list) or not all(isinstance(name, str) for name in columns):
        raise InputError("columns must be a list of names in quotes")
    if len(set(columns)) < len(columns):
        raise InputError("two columns have the same name")
    if columns:
        if convex_set.dimension not in (None, len(columns)):
            raise InputError(f"{len(columns)} columns are named, of {convex_set.dimension}")
        convex_set.columns, convex_set.dimension = tuple(columns), len(columns)
    return convex_set


def _read(description: Description, build: Callable[[dict[str, Any], Path], Built]) -> Built:
    text = fspath(description)
    try:
        if is_set_file(text):
            return build(_file_fields(Path(text)), Path(text).parent)
        return build(_inline_fields(text), Path())
    except InputError as error:
        raise InputError(f"{text[:200]}: {error}") from None
    except OSError as error:
        raise InputError(f"cannot read {error.filename}: {error.strerror}") from None
    except RecursionError:
        raise InputError(f"{text[:200]}: lists are nested too deeply") from None


def _file_fields(path: Path) -> dict[str, Any]:
    text = read_text(path, MAX_BYTES, "; keep large matrices in .npy files")
    if path.suffix.lower() == ".toml":
        return parse_toml(text)
    try:
        fields = json.loads(text, object_pairs_hook=_unique)
    except ValueError as error:
        raise InputError(f"it is not valid JSON: {error}") from None
    if not isinstance(fields, dict):
        raise InputError('it must hold one object, such as {"kind": "ball", "radius": 1}')
    return fields


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(dict(pairs)) < len(pairs):
        raise InputError("a field is given twice")
    return dict(pairs)


def _inline_fields(text: str) -> dict[str, Any]:
    kind, _, rest = text.partition(":")
    pairs: list[tuple[str, Any]] = [("kind", kind)]
    for part in re.split(r",(?=\s*\w+\s*=)", rest) if rest.strip() else []:
        name, _, value = part.partition("=") if "=" in part else ("", "", part)
        parsed: Any = value.strip()
        with suppress(ValueError):
            parsed = tomllib.loads(f"value = {parsed}")["value"]
        pairs.append((name.strip(), parsed))
    return _unique(pairs)


def _arguments(
    kinds: Mapping[str, Callable[..., Built]], fields: dict[str, Any], folder: Path
) -> tuple[Callable[..., Built], dict[str, Any]]:
    """The kind that the fields name, and its arguments. A nameless field is its first."""
    if fields.pop("version", 1) not in (1, "1"):
        raise InputError("its version is not 1; a newer release of Nashplane may read it")
    kind = str(fields.pop("kind", "")).strip().lower()
    if kind not in kinds:
        raise InputError(f"the kind must be one of {', '.join(kinds)}, not {kind[:40]!r}")
    parameters = inspect.signature(kinds[kind]).parameters
    if "" in fields:
        fields = _unique([(name or next(iter(parameters)), each) for name, each in fields.items()])
    for name in fields:
        if name not in parameters:
            raise InputError(f"{kind} has no field {name[:40]!r}; it has {', '.join(parameters)}")
    for name, parameter in parameters.items():
        if parameter.default is parameter.empty and name not in fields:
            raise InputError(f"{kind} needs the field {name!r}")
    return kinds[kind], {name: _numbers(each, name, folder) for name, each in fields.items()}


def _numbers(value: Any, name: str, folder: Path) -> Any:
    """A field's numbers, which text may spell out or name a file of."""
    if isinstance(value, str):
        if Path(value).suffix.lower() in (".csv", ".txt", ".npy"):
            array = _array_file(folder / value)
            value = array if name in ("covariance", "metric", "A", "A_eq") else _flattened(array)
        else:
            try:
                value = (
                    [float(each) for each in value.split("x")] if name == "shape" else float(value)
                )
            except ValueError:
                raise InputError(f"{name} must be numbers, or a .csv, .txt or .npy file") from None
    elif not _is_numeric(value):
        raise InputError(f"{name} must be a number or a list of numbers")
    if name == "p" and not isinstance(value, int | float):
        raise InputError("p must be one number")
    return value


def _is_numeric(value: Any) -> bool:
    if isinstance(value, list):
        return all(_is_numeric(each) for each in value)
    return type(value) is float or (type(value) is int and value.bit_length() < 1000)


def _flattened(array: Any) -> Any:
    return array.ravel() if 1 in array.shape else array


def _array_file(path: Path) -> Any:
    if path.stat().st_size > MAX_ARRAY_BYTES:
        raise InputError(f"{path.name} exceeds {MAX_ARRAY_BYTES >> 20} MiB")
    # Imported here for start-up time.
    from nashplane.tables.formats import blaming
    from nashplane.tables.loading import load

    with blaming(path):
        table = load(path, TableOptions(Layout(header=False), missing="refuse"), served=False)
    if table.categories or table.classes:
        raise InputError(f"{path.name} must hold only numbers, with no header or row names")
    return table.numbers
