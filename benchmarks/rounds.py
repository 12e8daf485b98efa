"""Rounds that each strategy needs for a certificate, beside tuned ADMM."""

import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from scipy import sparse

from benchmarks.command import main
from benchmarks.data import load
from benchmarks.page import Table, section
from nashplane import Hull, Strategy, Team, solve
from nashplane.coordinator.result import Round
from nashplane.coordinator.strategies import STRATEGIES
from nashplane.coordinator.strategies.admm import Admm

TOL, MAX_ROUNDS = 1e-6, 2000
#: Each data set's nu (None for the hard margin), and whether it is standardised.
CASES = {
    "wdbc": (0.1, True),
    "spambase": (0.22, True),
    "magic": (0.5, False),
    "htru2": (0.06, True),
    "a9a": (0.36, False),
    "sonar": (None, False),
}
SPREAD = CASES | {"mnist_3v8": (0.1, False)}
SITES_A_CLASS = (1, 2, 8, 32)
PENALTIES = (0.1, 0.3, 0.03, 0.01, 0.001)


class _OutOfTimeError(Exception):
    pass


def _classes(name: str, folder: str) -> tuple[list[Any], float]:
    rows, labels = load(name, folder)
    nu, standardize = SPREAD[name]
    if not sparse.issparse(rows):
        rows = rows - rows.mean(axis=0, dtype=float)
        rows = rows / rows.std(axis=0) if standardize else rows
    return [rows[labels > 0], rows[labels < 0]], nu * len(labels) / 2 if nu else 1.0


def _play(
    classes: list[Any], k: float, strategy: Strategy, max_rounds: int, seconds: float
) -> tuple[int, float]:
    """The rounds played, and the gap that they left."""
    deadline, history = time.process_time() + seconds, list[Round]()

    def watch(record: Round) -> None:
        history.append(record)
        if time.process_time() > deadline:
            raise _OutOfTimeError

    with suppress(_OutOfTimeError):
        hulls = (Hull(rows, 1 / k) for rows in classes)
        solve(*hulls, strategy=strategy, tol=TOL, max_rounds=max_rounds, on_round=watch)
    return history[-1].number, 1 - history[-1].lower / history[-1].upper


def _column(name: str, folder: str, seconds: float) -> Iterator[tuple[int, float]]:
    classes, k = _classes(name, folder)
    for strategy in STRATEGIES.values():
        yield _play(classes, k, strategy, MAX_ROUNDS, seconds)
    trials, limit = [], MAX_ROUNDS
    for penalty in PENALTIES:
        trials.append(_play(classes, k, Admm(penalty), limit, seconds))
        limit = trials[-1][0] if trials[-1][1] <= TOL else limit
    yield min(trials, key=lambda trial: (max(trial[1], TOL), trial[0]))


@section("Rounds of each strategy")
def rounds(data: str, seconds: float = 6) -> Iterator[Table]:
    """Rounds to a certified relative gap of 1e-6 in the Euclidean norm, set-up included. ">N (g)"
    is a run that stalled, or reached its limit of 2,000 rounds or 6 seconds of CPU time, after N
    rounds and with a gap of g.

    wdbc (nu = 0.1), spambase (0.22) and htru2 (0.06) are standardised; magic (0.5), a9a (0.36) and
    sonar (hard margin) are not. Tuned ADMM takes the best of five fixed penalties, with hindsight
    that no real run has.
    """
    columns = [
        [f"{n}" if gap <= TOL else f">{n} ({gap:.0e})" for n, gap in _column(name, data, seconds)]
        for name in CASES
    ]
    labels = [*(f"`{name}`" for name in STRATEGIES), "ADMM, tuned penalty"]
    yield ["Strategy", *CASES], zip(labels, *columns, strict=True)


def _team(rows: Any, sites: int) -> Hull | Team:
    """Sorted by the column that varies most, so that the sites differ."""
    sample = rows[:: 1 + rows.shape[0] // 500]
    spread = (sample.toarray() if sparse.issparse(rows) else sample).std(axis=0)
    order = (rows @ np.eye(1, len(spread), spread.argmax())[0]).argsort(kind="stable")
    parts = [Hull(rows[at]) for at in np.array_split(order, sites)]
    return Team(*parts) if sites > 1 else parts[0]


def _over_sites(name: str, folder: str) -> list[str]:
    (classes, _), cells = _classes(name, folder), [name]
    for sites in SITES_A_CLASS:
        result = solve(*(_team(rows, sites) for rows in classes), nu=SPREAD[name][0], tol=TOL)
        cells.append(f"{result.rounds}" if result.status == "separated" else f">{result.rounds}")
    return cells


@section("Rounds against the number of sites")
def teams(data: str) -> Iterator[Table]:
    """Rounds to a certified relative gap of 1e-6, set-up included, with each class sorted by one
    column and cut into equal sites. The cases are those above, and mnist_3v8 (784 columns) at
    nu = 0.1.
    """
    header = ["Sites a class", *map(str, SITES_A_CLASS)]
    yield header, (_over_sites(name, data) for name in SPREAD)


if __name__ == "__main__":
    main(globals().values())
