"""Rounds that each strategy needs for a certified relative gap of 1e-6, beside tuned FedAvg.

">N (g)" is a run that was stopped after N rounds, or stalled there, with a relative gap of g.
"""

import argparse
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from scipy import sparse

from benchmarks import fedavg
from benchmarks.data import load
from nashplane import Hull, Strategy, solve
from nashplane.coordinator.result import Round
from nashplane.coordinator.strategies import STRATEGIES
from nashplane.coordinator.strategies.admm import Admm

TOL = 1e-6
#: Each data set's nu (None for the hard margin), and whether it is standardised.
CASES = {
    "wdbc": (0.1, True),
    "spambase": (0.22, True),
    "magic": (0.5, False),
    "htru2": (0.06, True),
    "a9a": (0.36, False),
    "sonar": (None, False),
}
PENALTIES = (0.1, 0.3, 0.03, 0.01, 0.001)


class _OutOfTimeError(Exception):
    pass


def _classes(name: str, folder: str) -> tuple[list[Any], float]:
    rows, labels = load(name, folder)
    nu, standardize = CASES[name]
    if not sparse.issparse(rows):
        # Centring changes nothing for the game, and helps FedAvg.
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


def _column(name: str, folder: str, max_rounds: int, seconds: float) -> Iterator[tuple[int, float]]:
    classes, k = _classes(name, folder)
    distance = solve(*(Hull(rows, 1 / k) for rows in classes), tol=TOL / 1000).upper
    for strategy in STRATEGIES.values():
        yield _play(classes, k, strategy, max_rounds, seconds)
    trials, limit = [], max_rounds
    for penalty in PENALTIES:
        trials.append(_play(classes, k, Admm(penalty), limit, seconds))
        limit = trials[-1][0] if trials[-1][1] <= TOL else limit
    yield min(trials, key=lambda trial: (max(trial[1], TOL), trial[0]))
    deadline = time.process_time() + seconds
    yield fedavg.tuned(
        classes, k, distance, TOL, lambda n: n >= max_rounds or time.process_time() > deadline
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, metavar="DIR", help="the data sets' folder")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--max-rounds", type=int, default=2000)
    parser.add_argument("--seconds", type=float, default=1.2, help="of CPU time for one run")
    args = parser.parse_args()
    columns = [list(_column(name, args.data, args.max_rounds, args.seconds)) for name in args.cases]
    print("| |", " | ".join(args.cases), "|\n|---|" + "--:|" * len(args.cases))
    labels = [*(f"`{name}`" for name in STRATEGIES), "ADMM, tuned penalty", "FedAvg, tuned"]
    for label, *cells in zip(labels, *columns, strict=True):
        texts = (f"{rounds}" if gap <= TOL else f">{rounds} ({gap:.0e})" for rounds, gap in cells)
        print("|", label, "|", " | ".join(texts), "|")


if __name__ == "__main__":
    main()
