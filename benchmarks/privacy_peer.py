"""The splits of the privacy benchmark, and diffprivlib's accuracy on them.

diffprivlib does not import beside a current scikit-learn, so `benchmarks.privacy` runs this module
with another environment's Python. It must not import Nashplane.
"""

import json
import sys
import warnings
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.data import load

TRAINING_SHARE = 0.7
# The peer's row norms, as shares of the largest that the bounds allow, and its values of C.
NORMS, CS = (1, 0.3, 0.1, 0.03), (0.01, 1, 100)
# Tuning takes as many seeds as add up to this many rows, since small sets are the noisiest.
TUNING_ROWS = 40_000
# On large sets its fits are slow, so it gets fewer seeds.
LARGE_ROWS, LARGE_SEEDS = 20_000, 3


class Split(NamedTuple):
    """Training and held-out rows. The bounds are each column's range, and are taken as public."""

    X: np.ndarray
    y: np.ndarray
    held_X: np.ndarray
    held_y: np.ndarray
    low: np.ndarray
    high: np.ndarray


@lru_cache(maxsize=1)
def _whole(name: str, folder: str) -> tuple[np.ndarray, np.ndarray, int | None]:
    """All rows, and how many of them are for training if the set has a test file of its own."""
    parts = [load(name, folder)]
    if any(Path(folder).glob(f"{name}_test.*")):
        parts.append(load(f"{name}_test", folder))
    tables = [X if isinstance(X, np.ndarray) else X.toarray() for X, _ in parts]
    tables = [np.pad(X, ((0, 0), (0, tables[0].shape[1] - X.shape[1]))) for X in tables]
    labels = np.concatenate([y for _, y in parts])
    return np.vstack(tables), labels, len(tables[0]) if parts[1:] else None


def split(name: str, folder: str, seed: int) -> Split:
    """A random 70/30 split, or the set's own."""
    X, y, fixed = _whole(name, folder)
    order = np.arange(len(y)) if fixed else np.random.default_rng(seed).permutation(len(y))
    train, held = np.split(order, [fixed or int(TRAINING_SHARE * len(y))])
    return Split(X[train], y[train], X[held], y[held], X.min(axis=0), X.max(axis=0))


def _accuracy(data: Split, epsilon: float, norm: float, C: float) -> float:
    from diffprivlib.models import LogisticRegression

    origin = np.clip(0, data.low, data.high)
    width = np.where(data.high > data.low, data.high - data.low, 1)
    model = LogisticRegression(epsilon=epsilon, data_norm=norm * np.sqrt(len(width)), C=C)
    model.fit((data.X - origin) / width, data.y)
    return 100 * model.score((data.held_X - origin) / width, data.held_y)


def peer_accuracies(name: str, folder: str, seeds: int, epsilon: float) -> tuple[float, float]:
    """Mean accuracy at the defaults, and at the settings that did best on held-out rows."""

    def mean(settings: tuple[float, float], count: int) -> float:
        runs = [_accuracy(split(name, folder, seed), epsilon, *settings) for seed in range(count)]
        return float(np.mean(runs))

    rows = len(split(name, folder, 0).y)
    seeds = seeds if rows < LARGE_ROWS else min(seeds, LARGE_SEEDS)
    trials = min(seeds, max(1, TUNING_ROWS // rows))
    best = max(product(NORMS, CS), key=lambda settings: mean(settings, trials))
    default = mean((1, 1), seeds)
    return default, max(default, mean(best, seeds))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(json.dumps(peer_accuracies(*json.loads(sys.argv[1]))))
