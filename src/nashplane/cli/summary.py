"""What `nashplane solve` prints: a few lines for people, or one JSON object for programs."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from nashplane.cli.text import printable
from nashplane.coordinator.display import headline
from nashplane.coordinator.match import Match
from nashplane.coordinator.result import HeldOut, Result, Status
from nashplane.models.fitting import Fitting
from nashplane.protocol.features import FeatureMap
from nashplane.protocol.game import Description
from nashplane.training.run import Preview, Training

NO_INTERVALS = "no intervals, as too many resamples had no classifier or no time: give C, not nu"
SHOWN_COLUMNS = 5
TERMS_WIDTH, LIST_WIDTH = 60, 60
FIELDS = (
    *("status", "stop", "reason", "lower", "upper", "gap", "normal", "offset", "payoffs"),
    *("regrets", "coef", "intercept", "margin", "nu", "C", "k", "usable_nu", "objective", "loss"),
    *("radius", "alpha", "sigma", "worst_case_error", "training_error", "swamped", "scale"),
    *("spend", "rounds", "cross_validated", "held_out"),
)

Lines = Iterator[tuple[str, str]]


def as_json(fitting: Fitting, training: Training, files: dict[str, Any], points: bool) -> str:
    """Strict JSON: a number that is not finite is null."""
    pairs = [
        {
            "classes": [fitting.classes[seat] for seat in pair],
            **{name: getattr(result, name) for name in (*FIELDS, *["points"] * points)},
            "standardized": result.scale is not None,
            "bytes": result.traffic,
        }
        for pair, result in training.results.items()
    ]
    whole = pairs[0]
    if len(pairs) > 1:
        whole = {"status": training.worst.status, "rounds": training.rounds, "pairs": pairs}
    worst = training.worst
    whole |= {"tuning": worst.tuning, "fill": worst.fill, "kernel": _kernel(worst.features)}
    return json.dumps(
        plain(whole | _names(fitting) | {name: files.get(name) for name in ("model", "threshold")})
    )


def dry_run(fitting: Fitting, preview: Preview, as_json: bool) -> str:
    """What the sites have declared, and what the run would cost."""
    if as_json:
        return json.dumps(plain(asdict(preview) | _names(fitting)))
    lines = _labelled(
        "The sites agree. This was a dry run, which spends nothing", _setting(fitting)
    )
    return f"{lines}\n{previewed(preview)}"


def _names(fitting: Fitting) -> dict[str, Any]:
    match = fitting.run.match
    sites = [{"name": name, "rows": rows} for name, rows in _sites(fitting)]
    names: dict[str, Any] = {"classes": fitting.classes, "sites": sites, "columns": match.columns}
    names |= {"left_out": match.left_out, "filled": _filled(fitting)}
    return names | {"unlabelled": fitting.unlabelled, "warnings": fitting.warnings}


def _filled(fitting: Fitting) -> dict[str, float]:
    """For each column with gaps, the weight of exact rows that have one there, the most first."""
    match = fitting.run.match
    counts = [each.gaps.weights for each in _exact_members(match) if each.gaps]
    if not counts:
        return {}
    origins, totals = match.schema.or_numbered(match.dimension).origins, np.sum(counts, axis=0)
    return {origins[at]: totals[at] for at in np.argsort(-totals, kind="stable") if totals[at]}


def _exact_members(match: Match) -> list[Description]:
    described = (each.description for members in match.federation.classes for each in members)
    return [each for each in described if each.policy is None]


def _kernel(features: FeatureMap | None) -> dict[str, Any] | None:
    if features is None:
        return None
    gamma = None if features.kernel == "spline" else features.gamma
    return {"name": features.kernel, "n_features": features.n_features, "gamma": gamma}


def _some(parts: Sequence[str], width: int = LIST_WIDTH) -> str:
    """As many as fit in this many characters, and at least one."""
    count = max(1, int(np.searchsorted(np.cumsum([len(each) + 2 for each in parts]), width)))
    return ", ".join(parts[:count]) + f" and {len(parts) - count:,} more" * (len(parts) > count)


def _sites(fitting: Fitting) -> list[tuple[str, dict[str, int | None]]]:
    """Each site's rows by class. A private site may keep their number to itself."""
    federation = fitting.run.match.federation
    held: dict[object, dict[str, int | None]] = {site: {} for site in federation.sites}
    for label, members in zip(map(str, fitting.classes), federation.classes, strict=True):
        for each in members:
            own, rows = each.description, held[each.site]
            rows[label] = (rows.get(label) or 0) + own.rows if own.rows and own.weight else None
    return [(site.name, held[site]) for site in federation.sites]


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
    if isinstance(value, Path):
        return str(value)
    return None if isinstance(value, float) and not math.isfinite(value) else value


def as_text(fitting: Fitting, training: Training, files: dict[str, Any], by_default: bool) -> str:
    """The verdict, and below it one labelled line for each thing worth knowing.

    `by_default` says that the user left it open whether to standardise.
    """
    lines = [*_setting(fitting, by_default)]
    if kernel := _kernel(training.worst.features):
        gamma = f", gamma {kernel['gamma']:.4g}" if kernel["gamma"] else ""
        lines.append(("kernel", f"{kernel['name']} with {kernel['n_features']:,} features{gamma}"))
    lines += _tuning(training)
    if len(training.results) == 1:
        lines += [*_outcome(training), *_plane(training), *_unseen(training, training.worst)]
        if "threshold" in files and (training.worst.cross_validated or training.worst.held_out):
            lines.append(("note", "those figures are at a score of 0, not at the threshold"))
    else:
        for (first, second), result in training.results.items():
            pair = f"{fitting.classes[first]} | {fitting.classes[second]}"
            lines.append(("pair", f"{pair}: {_brief(result)}"))
            lines += _unseen(training, result)
    return _labelled(_headline(training), iter([*lines, *files.items()]))


def _labelled(heading: str, lines: Lines) -> str:
    return "\n".join(map(printable, [heading, *(f"  {label:<9} {text}" for label, text in lines)]))


def previewed(preview: Preview) -> str:
    """What a run will cost."""
    return "\n".join(map(printable, str(preview).split("\n")))


def _headline(training: Training) -> str:
    worst, size = training.worst, sum(each.traffic for each in training.results.values())
    amount = f"{size / 1e6:,.1f} MB" if size >= 1e6 else f"{size / 1e3:.1f} kB"
    is_done = worst.status in (Status.SEPARATED, Status.TRAINED)
    line = f"{headline(worst, training.rounds)} and {amount}"
    explain = not is_done or worst.swamped or worst.margin == "balanced nu"
    return f"{line}: {worst.reason}" if explain else line


def _setting(fitting: Fitting, by_default: bool = False) -> Lines:
    match, parties = fitting.run.match, []
    for name, own in zip(fitting.classes, match.descriptions, strict=True):
        size = own.rows and f"{'among ' * (not own.weight)}{own.rows:,} row{'s' * (own.rows > 1)}"
        parties.append(f"{name} ({size})" if size else str(name))
    separator = " against " if len(parties) == 2 else ", "
    yield "classes" if match.has_rows else "sets", separator.join(parties)
    is_spread = any(len(each) > 1 or each[0].label for each in match.federation.classes)
    for site, rows in _sites(fitting) if is_spread else ():
        told = (f"{label} ({f'{size:,}' if size else 'private'})" for label, size in rows.items())
        yield "site", f"{site}: {', '.join(told)}"
    if fitting.unlabelled:
        yield "no label", f"{fitting.unlabelled:,} row{'s' * (fitting.unlabelled > 1)} left out"
    categories = match.schema.categories
    values = sum(len(each.values) for each in categories)
    text = f"{match.dimension - values + len(categories):,}"
    if values:
        text += f", {len(categories)} of them text with {values:,} categories"
    if match.is_private:
        text += ", scaled privately"
    elif fitting.run.plan.standardize:
        text += ", standardised jointly" + " (the default; see --no-standardize)" * by_default
    else:
        text += ", in their own units"
    yield "columns", text
    if match.columns and match.has_rows and not match.schema.index_range:
        yield "using", _some(match.schema.inputs, 5 * LIST_WIDTH)
    if match.left_out:
        yield "left out", _some(match.left_out)
    if filled := _filled(fitting):
        weight, how = (
            sum(each.weight or 0 for each in _exact_members(match)),
            "filled with joint means",
        )
        if match.is_private:
            how = "at exact sites, filled as at private ones"
        elif fitting.run.plan.missing == "robust":
            how = "as intervals over each column's range"
        shares = [f"{name} {_share(count / weight)}" for name, count in filled.items()]
        yield "gaps", f"{sum(filled.values()):,.0f} {how}: {_some(shares)}"


def _share(share: float) -> str:
    return f"{share:.0%}" if share >= 0.01 else "<1%"


def _tuning(training: Training) -> Lines:
    tuning = training.worst.tuning
    if tuning and len(tuning.settings) > 1:
        chosen = (f"{name} = {size:.4g}" for name, size in tuning.settings[tuning.chosen].items())
        among = f"the best of {len(tuning.settings)} settings on {tuning.folds} folds"
        yield "tuned", f"{', '.join(chosen)}, {among}"


def _unseen(training: Training, result: Result) -> Lines:
    """The figures on rows that took no part in training, and the resamples."""
    if result.tuning and result.cross_validated:
        yield f"{result.tuning.folds}-fold", _figures(result.cross_validated)
    if result.held_out:
        yield "held out", f"{result.held_out.rows:,.0f} rows: {_figures(result.held_out)}"
    elif result.holdout and training.has_classifier:
        yield "held out", f"{result.holdout.high:.0%} of the rows, for `evaluate --held-out`"
    if result.resamples is not None:
        yield "bootstrap", f"{len(result.resamples):,} resamples; `describe` shows the intervals"
    elif training.plan.bootstrap and training.has_classifier:
        yield "bootstrap", NO_INTERVALS


def _figures(found: HeldOut) -> str:
    shares = {name: getattr(found, name) for name in ("accuracy", "sensitivity", "specificity")}
    known = [f"{name} {share:.1%}" for name, share in shares.items() if share is not None]
    return ", ".join(known + [f"AUC {found.auc or 0:.3f}"] * (found.auc is not None)) or "none"


def _outcome(training: Training) -> Lines:
    result = training.worst
    for name, spend in zip(training.match.federation.names, result.spend, strict=False):
        cost = spend and f"epsilon {spend.epsilon:.3g} of {spend.budget:g}, delta {spend.delta:g}"
        yield "spent", f"{name}: {cost or 'it answered exactly, with no guarantee'}"
    if result.spend:
        yield from (("note", note) for note in result.reason.split("; ", 1)[1:])
    elif result.margin == "ramp":
        sizes = {"radius": result.radius, "alpha": result.alpha}
        named = [f"{name} {size:.4g}" for name, size in sizes.items() if size is not None]
        yield "loss", f"{result.loss} in {result.space!r}, {', '.join(named)}"
        yield "error", _errors(result)
    else:
        yield "margin", _margin(result)
        if isinstance(result.objective, tuple):
            yield "objective", "{:.8g} to {:.8g}".format(*result.objective)
        if result.status != Status.OVERLAPPING and (result.lower or result.C is None):
            yield "distance", f"{_bounds(result)} in {result.space!r}"


def _margin(result: Result) -> str:
    if result.margin == "balanced nu":
        return "soft between equally weighted classes, which barely part, if at all, at their sizes"
    if result.margin == "hard" or result.nu is None:
        return result.margin
    text = f"nu = {result.nu:.4g}"
    if result.C is not None:
        return f"C = {result.C:g}, which is {text}"
    if result.usable_nu and result.status != Status.OVERLAPPING:
        text += ", chosen from the usable range {:.3g} to {:.3g}".format(*result.usable_nu)
    return text


def _bounds(result: Result) -> str:
    return f"{result.lower:.8g} to {result.upper:.8g} (gap {result.gap:.1g})"


def _errors(result: Result) -> str:
    errors = {"on the training rows": result.training_error, "at worst": result.worst_case_error}
    known = [f"{error:.2%} {name}" for name, error in errors.items() if error is not None]
    return ", ".join(known) or "not measured"


def _brief(result: Result) -> str:
    if result.spend:
        spent = [f"{spend.epsilon:.3g}" if spend else "none" for spend in result.spend]
        return "; ".join([f"epsilon {' and '.join(spent)}", *result.reason.split("; ", 1)[1:]])
    if result.margin == "ramp":
        return f"{result.status}, error {_errors(result)}"
    return f"{result.status}, {_margin(result).partition(',')[0]}, distance {_bounds(result)}"


def _plane(training: Training) -> Lines:
    result, match = training.worst, training.match
    if not training.has_classifier or result.coef is None or result.features:
        return
    names = match.columns or [f"x{index + 1}" for index in range(match.dimension)]
    for point in () if match.has_rows else result.points or ():
        shown = ", ".join(f"{each:.6g}" for each in point[:SHOWN_COLUMNS])
        yield "nearest", f"({shown}{', ...' * (len(point) > SHOWN_COLUMNS)})"
    # A column matters by how far it moves the score over the rows, not by its coefficient alone.
    pull = np.abs(result.coef if result.spread is None else result.coef * result.spread)
    order = np.argsort(-pull, kind="stable")[:SHOWN_COLUMNS]
    terms = [f"{result.coef[index]:+.4g} {names[index]}" for index in order if pull[index]]
    while len(terms) > 2 and len("  ".join(terms)) > TERMS_WIDTH:
        terms.pop()
    if rest := np.count_nonzero(pull) - len(terms):
        terms.append(f"and {rest:,} more")
    yield "score", "  ".join([f"{(result.intercept or 0.0):.4g}", *terms])
    if training.plan.sparse:
        yield "sparse", f"{np.count_nonzero(result.coef):,} of {len(names):,} weights are not 0"
