"""The time of a solve over gRPC beside the same solve in process, start-up aside."""

import time
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from statistics import median
from typing import Any

import numpy as np

from benchmarks.command import main
from benchmarks.data import load
from benchmarks.page import Row, Table, section
from nashplane import Hull, solve
from nashplane.players.exact import ExactHolder
from nashplane.protocol import Answer, Request
from nashplane.protocol.game import Describe
from nashplane.transport.grpc.spawn import host_processes
from nashplane.transport.local import LocalPlayer
from nashplane.transport.recipe import Recipe


class Forgetful:
    """A holder that starts each run from its bare rows, so that no run profits from the last."""

    def __init__(self, rows: Any) -> None:
        self._rows = rows

    def answer(self, request: Request) -> Answer:
        if isinstance(request.question, Describe):
            self._holder = ExactHolder(Hull(self._rows))
        return self._holder.answer(request)


def problems(data: str | None, rows: int) -> Iterator[tuple[str, list[Any], float]]:
    if data is not None:
        X, y = load("a9a", data)
        yield "a9a", [X[y > 0], X[y < 0]], 0.36
    classes = np.random.default_rng(0).standard_normal((2, rows // 2, 100))
    classes[0] += 0.2
    yield f"Gaussian, {rows:,} x 100", list(classes), 0.5


def compare(classes: list[Any], nu: float, repeats: int = 7) -> Row:
    """The backends take turns, after one run each that compiles and is not counted."""
    recipes = [Recipe(partial(Forgetful, rows), f"class {n}") for n, rows in enumerate(classes)]
    with (
        host_processes(recipes) as remote,
        closing(LocalPlayer(recipes[0].build(), "first")) as first,
        closing(LocalPlayer(recipes[1].build(), "second")) as second,
    ):
        runs: list[list[float]] = [[], []]
        for _ in range(repeats + 1):
            for players, taken in zip(([first, second], remote), runs, strict=True):
                started = time.perf_counter()
                result = solve(players[0], players[1], nu=nu)
                taken.append(time.perf_counter() - started)
                if result.status != "separated":
                    raise RuntimeError(result.reason)
    local, served = (median(taken[1:]) for taken in runs)
    moved = sum(each.bytes_sent + each.bytes_received for each in result.history)
    times = f"{local:.3f}", f"{served:.3f}", f"{served / local:.2f}"
    return [nu, result.rounds, f"{moved / 1e6:.1f}", *times]


@section("The cost of gRPC")
def transport(data: str | None = None, rows: int = 1_000_000) -> Iterator[Table]:
    """One solve over gRPC against the same solve in process, as medians of seven runs. Start-up is
    left out, and every run begins from the bare rows.
    """
    header = ["Data", "nu", "Rounds", "MB of arrays", "In process (s)", "gRPC (s)", "Ratio"]
    yield header, ([name, *compare(classes, nu)] for name, classes, nu in problems(data, rows))


if __name__ == "__main__":
    main(globals().values())
