"""The settings among which cross-validation chooses."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from nashplane.arrays import finite_array
from nashplane.coordinator.plan import Cost, Grid, Margin, Ramp, margin_of
from nashplane.errors import InputError
from nashplane.features.kernel import DEFAULT_C, Kernel

MAX_FOLDS, MAX_SETTINGS = 20, 200
# What is tried where no value is given, from the smoothest model on.
COSTS = (0.001, 0.01, 0.1, 1.0, 10.0)
KERNEL_COSTS = (DEFAULT_C / 10, DEFAULT_C, DEFAULT_C * 10)
ALPHAS = (1.0, 0.1, 0.01, 0.001, 0.0001)
KERNEL_ALPHAS = (0.001, 0.0001, 0.00001, 0.000001)
GAMMA_FACTORS = (0.25, 1.0, 4.0)
#: The settings that may have several values, and whether a larger one gives a smoother model.
TUNABLE = {"nu": True, "C": False, "alpha": True, "radius": True, "gamma": False}


def take_lists(settings: dict[str, Any]) -> dict[str, list[Any]]:
    """Each tunable setting's values, from the smoothest on. `settings` keeps only the first."""
    lists = {}
    for name in [each for each in TUNABLE if np.iterable(settings.get(each))]:
        if not isinstance(settings[name], str):
            values = finite_array(settings[name], name, 1).tolist()
            if not values:
                raise InputError(f"{name} needs at least one value")
            lists[name] = sorted(set(values), reverse=TUNABLE[name])
            settings[name] = lists[name][0]
    return lists


def grid_of(
    folds: object, margin: Margin | None, kernel: Kernel | None, lists: dict[str, list[Any]]
) -> Grid | None:
    """The grid for a user's settings. What they leave open gets the default values."""
    if folds is None:
        if several := [name for name, values in lists.items() if len(values) > 1]:
            raise InputError(f"several values of {several[0]} need cv, to choose among them")
        return None
    if not (isinstance(folds, Integral) and 2 <= int(folds) <= MAX_FOLDS):
        raise InputError(f"cv must be a number of folds from 2 to {MAX_FOLDS}, not {folds!r}")
    grid = Grid(int(folds), _margins(margin, kernel, lists))
    if kernel and "gamma" in lists:
        grid = replace(grid, gammas=tuple(replace(kernel, gamma=at).gamma for at in lists["gamma"]))
    elif kernel and kernel.gamma is None and kernel.name != "spline":
        grid = replace(grid, factors=GAMMA_FACTORS)
    size = len(grid.margins) * len(grid.gammas) * len(grid.factors)
    if size > MAX_SETTINGS:
        raise InputError(f"cv chooses among at most {MAX_SETTINGS} settings, not {size:,}")
    if size > 1 and grid.folds < 3:
        raise InputError("cv needs at least 3 folds to choose a setting and still judge it")
    return grid


def _margins(
    margin: Margin | None, kernel: Kernel | None, lists: dict[str, list[Any]]
) -> tuple[Margin | None, ...]:
    if margin is None:
        return tuple(map(Cost, KERNEL_COSTS if kernel else COSTS))
    if isinstance(margin, Ramp):
        name = "alpha" if margin.radius is None else "radius"
        values = (
            (KERNEL_ALPHAS if kernel else ALPHAS)
            if getattr(margin, name) is None
            else lists.get(name, [getattr(margin, name)])
        )
        changes: list[dict[str, Any]] = [{name: each} for each in values]
        return tuple(replace(margin, **each) for each in changes)
    found = (margin_of(**{name: each}) for name in ("nu", "C") for each in lists.get(name, ()))
    return tuple(found) or (margin,)
