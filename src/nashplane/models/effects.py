"""What each column does to a model's score, in the form in which a paper would print it."""

from collections.abc import Iterator
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np

from nashplane.arrays import Floats
from nashplane.columns.schema import Schema
from nashplane.errors import InputError
from nashplane.features.maps import Spline, features_of
from nashplane.models.document import Label, Model, stored_model
from nashplane.models.records import Hyperplane

#: Where the curves of "rbf" and "poly" are read, in deviations from a column's centre.
STEPS = np.linspace(-2, 2, 9)

Interval = tuple[float, float]


@dataclass(frozen=True)
class Weight:
    """What one unit of a column adds to the score, or a `category` in place of the `reference`.

    `per_deviation` is the weight times the training rows' standard deviation.
    """

    column: str
    category: str | None
    reference: str | None
    weight: float
    interval: Interval | None
    per_deviation: float | None
    per_deviation_interval: Interval | None


@dataclass(frozen=True)
class Curve:
    """What a column adds to the score at each of some `values`, with the others at the baseline."""

    column: str
    values: list[float]
    effects: list[float]
    intervals: list[Interval] | None


@dataclass(frozen=True)
class Effects:
    """One plane of a model, column by column. Intervals are 95% ones, from a stored bootstrap.

    Attributes
    ----------
    positive, negative : label
        A higher score speaks for the first of these classes against the second.
    kernel : str
        "linear", "spline", "rbf" or "poly". The effects of the first two add up to the score.
    baseline, baseline_interval : float, pair of float
        The score of a row with each reference category, and with each number at 0 or, under a
        kernel, at its centre.
    weights : list of Weight
        For each category, and for each numeric column of a linear model.
    curves : list of Curve
        For each numeric column under a kernel.
    """

    positive: Label
    negative: Label
    kernel: str
    baseline: float
    baseline_interval: Interval | None
    weights: list[Weight]
    curves: list[Curve]


def describe(model: Any) -> list[Effects]:
    """Every column's weight or curve, as `nashplane describe` prints them.

    Parameters
    ----------
    model : Model, path or fitted estimator of this package
        The model.

    Returns
    -------
    list of Effects
        One for each pair of classes. `pandas.DataFrame(effects.weights)` makes a table.

    Examples
    --------
    >>> from nashplane import Hull, describe, fit
    >>> (effects,) = describe(fit({"high": Hull([[2], [4]]), "low": Hull([[-2], [-4]])}, hard=True))
    >>> print(effects.positive, round(effects.weights[0].weight, 3))
    high 0.5
    """
    own = Model.read(model) if isinstance(model, str | PathLike) else stored_model(model)
    if own is None:
        raise InputError("describe takes a Model, a model file or a fitted estimator of Nashplane")
    return [_Plane(own, plane).effects() for plane in own.planes]


class _Plane:
    """Every effect is linear in the coefficients, so it is found for all resamples at once."""

    def __init__(self, model: Model, plane: Hyperplane) -> None:
        scorer = model.scorer()
        self._model, self._plane, self._prepare = model, plane, scorer.preparation
        self._schema = scorer.schema.or_numbered(model.dimension)
        # A column for the plane itself, and one for each resample.
        fits = np.array([[*plane.coef, plane.intercept], *plane.resamples]).T
        self._coef, self._intercept = fits[:-1], fits[-1]
        self._map = model.feature_map
        features = self._map and features_of(self._map)
        self._splines = features.curves(self._coef) if isinstance(features, Spline) else None
        self._spread = model.spread or (None if self._map else plane.scale)
        self._places = dict(_places(self._schema))
        self._base = self._map.center.copy() if self._map else np.zeros(model.dimension)
        self._references = {}
        for name in self._schema.text:
            own = self._places[name]
            # The most common category gives the most precise contrasts.
            reference = max(own, key=lambda at: model.center[at] if model.center else 0)
            self._references[name] = reference
            self._base[own] = np.equal(own, reference)

    def effects(self) -> Effects:
        weights, curves, classes = [], [], self._model.classes
        for name, own in self._places.items():
            if name in self._references:
                weights += self._categories(name, own)
            elif self._map:
                curves.append(self._curve(name, own[0]))
            else:
                weights.append(self._weight(name, own[0], self._coef[own[0]]))
        base = self._scores(self._base[None])[0] if self._map else self._base @ self._coef
        base = base + self._intercept
        pair = classes[self._plane.positive], classes[self._plane.negative]
        kernel = self._map.kernel if self._map else "linear"
        return Effects(*pair, kernel, float(base[0]), _interval(base), weights, curves)

    def _scores(self, rows: Floats) -> Floats:
        return self._prepare(rows) @ self._coef

    def _moved(self, own: list[int], values: Floats) -> Floats:
        """How the baseline's score changes when its coordinates `own` take each row of `values`."""
        rows = np.tile(self._base, (len(values) + 1, 1))
        rows[1:, own] = values
        scores = self._scores(rows)
        return scores[1:] - scores[0]

    def _categories(self, name: str, own: list[int]) -> list[Weight]:
        values, reference = self._schema.text[name], own.index(self._references[name])
        if self._map or self._prepare.clamp:
            changes = self._moved(own, np.eye(len(own)))
        else:
            changes = self._coef[own]
        return [
            self._weight(name, at, change, value, values[reference])
            for at, value, change in zip(own, values, changes - changes[reference], strict=True)
        ]

    def _weight(
        self,
        name: str,
        at: int,
        fits: Floats,
        category: str | None = None,
        reference: str | None = None,
    ) -> Weight:
        scaled = fits * self._spread[at] if self._spread else None
        per_deviation = (None, None) if scaled is None else (float(scaled[0]), _interval(scaled))
        return Weight(name, category, reference, float(fits[0]), _interval(fits), *per_deviation)

    def _curve(self, name: str, at: int) -> Curve:
        assert self._map is not None
        if self._splines is not None:
            values, fits = self._splines[at]
        else:
            spread = self._spread[at] if self._spread else self._map.scale[at]
            values = self._base[at] + STEPS * spread
            if self._map.low is not None and self._map.high is not None:
                values = values.clip(self._map.low[at], self._map.high[at])
            values = np.unique(values)
            fits = self._moved([at], values[:, None])
        intervals = [interval for each in fits if (interval := _interval(each))]
        return Curve(name, values.tolist(), fits[:, 0].tolist(), intervals or None)


def _places(schema: Schema) -> Iterator[tuple[str, list[int]]]:
    """Each input column with its coordinates."""
    start = 0
    for name in schema.inputs:
        stop = start + len(schema.text.get(name, [name]))
        yield name, list(range(start, stop))
        start = stop


def _interval(fits: Floats) -> Interval | None:
    """The percentile interval of the resamples, which follow the plane's own value."""
    if len(fits) < 2:
        return None
    # Weibull's positions keep the coverage at 95% for few resamples too.
    low, high = np.quantile(fits[1:], [0.025, 0.975], method="weibull").tolist()
    return low, high
