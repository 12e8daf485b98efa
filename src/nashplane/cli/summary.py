"""What `nashplane solve` prints: a few lines for people, or one JSON object for programs."""

import json
import math
from collections.abc import Iterator
from dataclasses import asdict, is_dataclass
from typing import Any

import numpy as np

from nashplane.cli.exits import Exit
from nashplane.cli.training import Trained, Training, exit_of, status_of
from nashplane.coordinator.result import Result, Status

SHOWN_COLUMNS = 5
TERMS_WIDTH = 60
GAME_FIELDS = ("lower", "upper", "gap", "normal", "offset", "payoffs", "regrets", "nu", "C", "k")
RAMP_FIELDS = ("loss", "radius", "alpha", "sigma", "worst_case_error", "training_error", "swamped")
COMMON_FIELDS = ("reason", "rounds", "coef", "intercept", "objective", "scale", "spend")

Lines = Iterator[tuple[str, str]]


def as_json(training: Training, model: str | None, shows_points: bool) -> str:
    """Strict JSON: a number that is not finite is null."""
    pairs = [
        {"classes": [training.classes[seat] for seat in pair], **_fields(result, shows_points)}
        for pair, result in training.results.items()
    ]
    whole = pairs[0]
    if len(pairs) > 1:
        whole = {"status": status_of(training.worst), "rounds": training.rounds, "pairs": pairs}
    whole |= {"classes": training.classes, "columns": training.columns}
    whole |= {"warnings": training.warnings, "model": model}
    return json.dumps(plain(whole), allow_nan=False)


def _fields(result: Trained, shows_points: bool) -> dict[str, Any]:
    own = (*GAME_FIELDS, "usable_nu") if isinstance(result, Result) else RAMP_FIELDS
    found = {name: getattr(result, name) for name in (*own, *COMMON_FIELDS)}
    if not isinstance(result, Result):
        plane = {"normal": result.coef, "offset": -result.intercept}
        found = {"lower": None, "upper": None, **plane, **found}
    elif shows_points:
        found["points"] = result.points
    found |= {"standardized": result.scale is not None, "bytes": _bytes(result)}
    return {"status": status_of(result), **found}


def plain(value: Any) -> Any:
    """`value` in the types of strict JSON."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if is_dataclass(value) and not isinstance(value, type):
        value = asdict(value)
    if isinstance(value, dict):
        return {name: plain(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _bytes(result: Trained) -> int:
    return sum(record.bytes_sent + record.bytes_received for record in result.history)


def as_text(training: Training, files: dict[str, str]) -> str:
    """The verdict, and below it one labelled line for each thing worth knowing."""
    worst = training.worst
    lines = [*_setting(training)]
    if len(training.results) == 1:
        lines += [*_outcome(training, worst), *_plane(training, worst)]
    else:
        for (first, second), result in training.results.items():
            pair = f"{training.classes[first]} | {training.classes[second]}"
            lines.append(("pair", f"{pair}: {_brief(result)}"))
    lines += files.items()
    shown = [_headline(training), *(f"  {label:<9} {text}" for label, text in lines)]
    return "\n".join(_printable(line) for line in shown)


def _printable(text: str) -> str:
    """Names come from files and peers, and must not steer the terminal."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


def _headline(training: Training) -> str:
    worst, results = training.worst, training.results.values()
    size = sum(map(_bytes, results))
    amount = f"{size / 1e6:,.1f} MB" if size >= 1e6 else f"{size / 1e3:.1f} kB"
    verdict = "Trained privately" if worst.spend else status_of(worst).capitalize()
    line = f"{verdict} after {training.rounds:,} rounds and {amount}"
    explain = exit_of(worst) != Exit.OK or getattr(worst, "swamped", False)
    return f"{line}: {worst.reason}" if explain else line


def _setting(training: Training) -> Lines:
    sizes = [f" ({rows:,} row{'s' * (rows > 1)})" if rows else "" for rows in training.rows]
    parties = [f"{name}{size}" for name, size in zip(training.classes, sizes, strict=True)]
    kind = "classes" if all(training.rows) else "sets"
    yield kind, (" against " if len(parties) == 2 else ", ").join(parties)
    values = sum(len(each.values) for each in training.categories)
    text = f"{training.dimension - values + len(training.categories):,}"
    if values:
        text += f", {len(training.categories)} of them text with {values:,} categories"
    if training.worst.spend:
        text += ", scaled privately"
    elif training.worst.scale is None:
        text += ", in their own units"
    else:
        text += ", standardised jointly"
        text += " (the default; see --no-standardize)" * training.standardized_by_default
    yield "columns", text


def _outcome(training: Training, result: Trained) -> Lines:
    for name, spend in zip(training.names, result.spend, strict=False):
        cost = spend and f"epsilon {spend.epsilon:.3g} of {spend.budget:g}, delta {spend.delta:g}"
        yield "spent", f"{name}: {cost or 'it answered exactly, with no guarantee'}"
    if result.spend:
        return
    if not isinstance(result, Result):
        sizes = {"radius": result.radius, "alpha": result.alpha}
        named = [f"{name} {size:.4g}" for name, size in sizes.items() if size is not None]
        yield "loss", f"{result.loss} in {result.space!r}, {', '.join(named)}"
        yield "error", _errors(result)
        return
    yield "margin", _margin(result)
    if result.status != Status.OVERLAPPING:
        yield "distance", f"{_bounds(result)} in {result.space!r}"


def _margin(result: Result) -> str:
    if result.nu is None or (result.k == 1 and result.C is None and not result.usable_nu):
        return "hard"
    text = f"nu = {result.nu:.4g}"
    if result.C is not None:
        return f"C = {result.C:g}, which is {text}"
    if result.usable_nu and result.status != Status.OVERLAPPING:
        text += ", chosen from the usable range {:.3g} to {:.3g}".format(*result.usable_nu)
    return text


def _bounds(result: Result) -> str:
    return f"{result.lower:.8g} to {result.upper:.8g} (gap {result.gap:.1g})"


def _errors(result: Any) -> str:
    errors = {"on the training rows": result.training_error, "at worst": result.worst_case_error}
    known = [f"{error:.2%} {name}" for name, error in errors.items() if error is not None]
    return ", ".join(known) or "not measured"


def _brief(result: Trained) -> str:
    if result.spend:
        spent = [f"{spend.epsilon:.3g}" if spend else "none" for spend in result.spend]
        return f"epsilon {' and '.join(spent)}"
    if not isinstance(result, Result):
        return f"{status_of(result)}, error {_errors(result)}"
    margin = _margin(result).partition(",")[0]
    return f"{status_of(result)}, {margin}, distance {_bounds(result)}"


def _plane(training: Training, result: Trained) -> Lines:
    if not training.has_classifier or result.coef is None:
        return
    names = training.columns or [f"x{place + 1}" for place in range(training.dimension)]
    if isinstance(result, Result) and not all(training.rows):
        for point in result.points:
            shown = ", ".join(f"{each:.6g}" for each in point[:SHOWN_COLUMNS])
            yield "nearest", f"({shown}{', ...' * (len(point) > SHOWN_COLUMNS)})"
    pull = np.abs(result.coef if result.scale is None else result.coef * result.scale)
    order = np.argsort(-pull, kind="stable")[:SHOWN_COLUMNS]
    terms = [f"{result.coef[place]:+.4g} {names[place]}" for place in order if pull[place]]
    while len(terms) > 2 and len("  ".join(terms)) > TERMS_WIDTH:
        terms.pop()
    if rest := np.count_nonzero(pull) - len(terms):
        terms.append(f"and {rest:,} more")
    yield "score", "  ".join([f"{(result.intercept or 0.0):.4g}", *terms])
