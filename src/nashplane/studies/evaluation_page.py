"""A self-contained page with a model's evaluation: its figures, its curves and what they cost."""

from collections.abc import Sequence
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nashplane import __version__
from nashplane.coordinator.result import Spend
from nashplane.models import effect_text, figure_text
from nashplane.models.document import Model
from nashplane.models.effects import Curve, Effects, Weight, describe
from nashplane.models.figures import Evaluation, calibration_curve
from nashplane.models.records import Hyperplane, Spent
from nashplane.models.scorer import class_pairs
from nashplane.storage import write_atomically
from nashplane.studies.canvas import Canvas
from nashplane.studies.pages import render

SQUARE, WIDE = (260, 260), (260, 140)
# A wide model's page shows those that move the score most. `nashplane describe` has them all.
MOST_WEIGHTS, MOST_CURVES = 60, 24


def write_report(path: str | PathLike[str], model: Model, found: Sequence[Evaluation]) -> None:
    """Write the page for a model and the evaluation of each of its pairs of classes."""
    planes = {
        tuple(sorted(pair)): (plane, effects)
        for pair, plane, effects in zip(model.pairs, model.planes, describe(model), strict=True)
    }
    sections = [
        _section(model, [model.classes[seat] for seat in pair], each, *planes[pair])
        for pair, each in zip(class_pairs(len(model.classes)), found, strict=True)
    ]
    page = render(
        "evaluation.html",
        sections=sections,
        notes=found[0].notes,
        facts=effect_text.model_facts(model),
        version=__version__,
    )
    write_atomically(path, page.encode(errors="replace"))


def _section(
    model: Model, classes: list[Any], found: Evaluation, plane: Hyperplane, effects: Effects
) -> dict[str, Any]:
    rates = np.column_stack([found.false_positive_rates, found.true_positive_rates])
    chosen = [[1 - found.specificity, found.sensitivity]]
    groups = calibration_curve(found, model.calibration or found.calibration)
    errors = np.column_stack([found.radii, found.worst_case_errors])[np.argsort(found.radii)]
    risk = Canvas(np.array([[0, 0], errors.max(axis=0)]) * 1.05 + [[0], [1e-12]], WIDE)
    unit, diagonal = Canvas(np.array([[0.0, 0], [1, 1]]), SQUARE), [[0, 0], [1, 1]]
    return {
        "classes": classes,
        "sizes": figure_text.sizes(found),
        "threshold": figure_text.threshold_text(model, found),
        "figures": figure_text.main_rows(found),
        "footnotes": figure_text.footnotes(found),
        "sites": figure_text.site_rows(found),
        "roc": _chart(unit, rates, chosen, diagonal, ".0%", ".0%"),
        "calibration": _chart(unit, groups[:, :2], groups[:, :2], diagonal, ".0%", ".0%"),
        "groups": [[f"{a:.1%}", f"{b:.1%}", f"{rows:,.0f}"] for a, b, rows in groups],
        "is_fitted_here": model.calibration in (None, found.calibration),
        "fit": figure_text.calibration_text(found),
        "risk": _chart(risk, errors, errors, (), ".3g", ".0%"),
        "risk_heading": figure_text.worst_case_heading(model),
        "risks": figure_text.worst_case_rows(found),
        "effects": effects,
        "how_to_read": effect_text.how_to_read(effects),
        "baseline": effect_text.baseline_text(effects),
        "weights": _weights(effects.weights),
        "curves": _curves(effects.curves),
        "training": [*map(_cost, plane.spend)],
        "costs": [
            (site.name, _cost(spend))
            for site, spend in zip(
                found.sites, found.spend or [None] * len(found.sites), strict=True
            )
        ],
    }


def _cost(spend: Spent | Spend | None) -> str:
    """What a private site spent, or "" for an exact one."""
    if spend is None:
        return ""
    return (
        f"epsilon {spend.epsilon:.3g} of its budget of {spend.budget:g}, at delta {spend.delta:g}"
    )


def _chart(
    canvas: Canvas, line: ArrayLike, dots: ArrayLike, guide: ArrayLike, *forms: str
) -> dict[str, Any]:
    line, dots, guide = (np.reshape(each, (-1, 2)) for each in (line, dots, guide))
    return {
        "size": canvas.size,
        "line": canvas.path(line),
        "dots": canvas.path(dots, joined=False),
        "guide": canvas.path(guide),
        "band": "",
        "ticks": [canvas.ticks(axis, form, edge=0) for axis, form in enumerate(forms)],
    }


def _largest(sizes: Sequence[float], most: int) -> list[int]:
    """The places of the largest, in their own order."""
    return sorted(np.argsort(np.negative(sizes), kind="stable")[:most].tolist())


def _weights(weights: list[Weight]) -> list[dict[str, Any]]:
    """Each row's cells, and its bar as a share of the longest."""
    pulls = [each.per_deviation or 0.0 for each in weights]
    sizes = [abs(pull or each.weight) for pull, each in zip(pulls, weights, strict=True)]
    longest = max(map(abs, pulls), default=0) or 1
    return [
        {"cells": effect_text.weight_row(weights[at]), "bar": round(pulls[at] / longest, 3)}
        for at in _largest(sizes, MOST_WEIGHTS)
    ]


def _curves(curves: list[Curve]) -> list[dict[str, Any]]:
    """The curves share one vertical scale, so that a weak column looks flat."""
    shown = [curves[at] for at in _largest([np.ptp(each.effects) for each in curves], MOST_CURVES)]
    heights = np.concatenate([[0], *(np.ravel(each.intervals or each.effects) for each in shown)])
    heights = np.concatenate([heights, *(each.effects for each in shown)])
    charts = []
    for curve in shown:
        window = np.array([_padded(curve.values), _padded(heights)]).T
        canvas, points = Canvas(window, WIDE), np.column_stack([curve.values, curve.effects])
        chart = _chart(canvas, points, points, window * [1, 0], ".6g", ".3g")
        if curve.intervals:
            low, high = np.transpose(curve.intervals)
            outline = [np.r_[curve.values, curve.values[::-1]], np.r_[low, high[::-1]]]
            chart["band"] = canvas.path(np.transpose(outline))
        charts.append({"column": curve.column, "rows": effect_text.curve_rows(curve), **chart})
    return charts


def _padded(values: ArrayLike) -> list[float]:
    low, high = float(np.min(values)), float(np.max(values))
    room = 0.05 * (high - low) or 0.05 * abs(low) or 1.0
    return [low - room, high + room]
