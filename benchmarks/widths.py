"""Time and rounds from narrow rows to wide ones, as the default strategy changes its method."""

import time
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
from scipy import sparse

from benchmarks.command import main
from benchmarks.page import Row, Table, section
from benchmarks.timing import duration
from nashplane import Hull, solve

KINDS, ROWS_A_COLUMN = ("dense", "one-hot", "low-rank"), (2, 10, 100)
NARROWEST, STEP, NU = 16, 1.1, 0.45
RANK, CATEGORIES = 12, 8
# A run shorter than this many seconds is repeated, and the quickest counts.
SHORT, REPEATS = 2.0, 3
# Between them, these shapes compile the inner loops of every method.
WARM_UP = (32, 16), (4000, 40), (300, 600), (1500, 150), (3000, 1000)


def _classes(kind: str, count: int, width: int) -> list[Any]:
    random = np.random.default_rng(width)
    weights = random.normal(size=width)
    if kind == "one-hot":
        ends = np.linspace(0, width, CATEGORIES + 1).astype(int)
        picked = random.integers(ends[:-1], ends[1:], (count, CATEGORIES)).ravel()
        starts = np.arange(count + 1) * CATEGORIES
        rows = sparse.csr_array((np.ones(len(picked)), picked, starts), (count, width))
    elif kind == "dense":
        rows = random.normal(size=(count, width)) * np.arange(1, width + 1) ** -0.5
    else:
        loadings = random.normal(size=(RANK, width))
        # The factors' part in the score is set to its usual size. Left to chance, it would make
        # one width's classes several times as near as the next one's.
        along = loadings @ weights
        usual = along * np.sqrt(RANK * (weights @ weights) / (along @ along))
        loadings += np.outer(usual - along, weights / (weights @ weights))
        rows = random.normal(size=(count, RANK)) @ loadings + random.normal(size=(count, width))
    scores = rows @ weights
    scores += random.normal(size=count) * scores.std() / 2
    first = scores > np.median(scores)
    return [rows[first], rows[~first]]


def _play(classes: list[Any]) -> tuple[float, int, bool]:
    """CPU seconds, rounds, and whether the run was left undecided."""
    times: list[float] = []
    while not times or (min(times) < SHORT and len(times) < REPEATS):
        start = time.process_time()
        result = solve(*map(Hull, classes), nu=NU)
        times.append(time.process_time() - start)
    return min(times), result.rounds, result.status == "undecided"


def _sweep(kind: str, depth: int, widest: int, entries: float) -> Row:
    count = int(np.ceil(np.log(widest / NARROWEST) / np.log(STEP))) + 1
    widths = np.geomspace(NARROWEST, widest, count).round().astype(int)
    widths = widths[depth * widths * (CATEGORIES if kind == "one-hot" else widths) <= entries]
    for shape in WARM_UP:
        _play(_classes(kind, *shape))
    found = np.array([_play(_classes(kind, depth * width, width)) for width in widths.tolist()])
    seconds, rounds, undecided = found.T
    jumps = np.exp(np.abs(np.diff(np.log(seconds))))
    return [
        kind,
        depth,
        f"{widths[0]} to {widths[-1]:,}",
        int(undecided.sum()),
        int(rounds.max()),
        f"{duration(seconds[0])} to {duration(seconds[-1])}",
        f"{jumps.max():.1f} at {widths[jumps.argmax() + 1]:,}",
    ]


@section("From narrow to wide")
def widths(widest: int = 4096, entries: float = 3.4e7) -> Iterator[Table]:
    """Generated tables at nu = 0.45, in widths that grow by a tenth, each to a certified gap of
    1e-6. A sweep ends at `--widest` columns, or earlier where the rows would store more than
    `--entries` values. Times are CPU time, summed over both players and the coordinator. The last
    column is the largest ratio between the times of two neighbouring widths.
    """
    header = ["Rows", "A column", "Columns", "Undecided", "Most rounds", "Time", "Largest jump"]
    yield header, (_sweep(*case, widest, entries) for case in product(KINDS, ROWS_A_COLUMN))


if __name__ == "__main__":
    main(globals().values())
