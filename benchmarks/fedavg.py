"""Federated averaging on the nu-SVM's primal, with one class at each client, as a baseline."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count, product
from typing import Any

import numpy as np

from nashplane import Hull

STEP_SIZES = 10.0 ** np.arange(-4, 1)
DECAYS = (0.5, 1.0)
LOCAL_STEPS = (1, 5)
#: After each of these rounds, only so many of the settings play on.
SURVIVORS = {20: 8, 100: 3, 400: 1}
JUDGED_EVERY = 10


def normals(
    classes: list[Any], k: float, size: float, decay: float, local_steps: int
) -> Iterator[np.ndarray]:
    """Each round's averaged w, for |w|^2/2 - nu rho + the mean of (rho - y (<x, w> + b))+."""
    counts = np.array([rows.shape[0] for rows in classes])
    nu, model = 2 * k / counts.sum(), np.zeros(classes[0].shape[1] + 2)
    for played in count(1):
        updates = np.array([model, model])
        for local, rows, label in zip(updates, classes, (1, -1), strict=True):
            for _ in range(local_steps):
                w, b, rho = local[:-2], local[-2], local[-1]
                inside = (label * (rows @ w + b) <= rho) / rows.shape[0]
                slope = [*(w - label * (inside @ rows)), -label * inside.sum(), inside.sum() - nu]
                local -= size / played**decay * np.array(slope)
        model = counts @ updates / counts.sum()
        yield model[:-2]


@dataclass
class _Trial:
    normals: Iterator[np.ndarray]
    margin: float = -np.inf


def tuned(
    classes: list[Any], k: float, distance: float, tol: float, stop: Callable[[int], bool]
) -> tuple[int, float]:
    """The rounds played by the best of many settings, and its margin's shortfall from `distance`.

    Play ends when that is within `tol`, or at the first round for which `stop` holds.
    """
    first, second = (Hull(rows, 1 / k) for rows in classes)
    settings = product(STEP_SIZES, DECAYS, LOCAL_STEPS)
    trials = [_Trial(normals(classes, k, *each)) for each in settings]
    for played in count(1):
        for trial in trials:
            w = next(trial.normals)[None]
            if played % JUDGED_EVERY == 0 and w.any():
                between = first.extreme_points(w) - second.extreme_points(-w)
                trial.margin = max(trial.margin, np.vdot(between, w) / np.linalg.norm(w))
        trials = sorted(trials, key=lambda trial: -trial.margin)[: SURVIVORS.get(played)]
        shortfall = 1 - max(trials[0].margin, 0) / distance
        if shortfall <= tol or stop(played):
            break
    return played, shortfall
