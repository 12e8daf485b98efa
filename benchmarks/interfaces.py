"""Each feature through each interface."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.command import main
from benchmarks.page import Row, Table, section
from benchmarks.timing import duration
from nashplane import Ball, Hull, Lp, NashSVC, WassersteinClassifier, solve, solve_ramp
from nashplane.hosting.seating import seated

SIZES = [(2_000, 20), (400_000, 50)]
# The library's options, the estimator, and the command's flags.
FEATURES = {
    "nu": ({"nu": 0.6}, NashSVC(nu=0.6), "--nu 0.6"),
    "automatic nu": ({"nu": "auto", "standardize": True}, NashSVC(), ""),
    "C": ({"C": 0.01}, NashSVC(C=0.01), "--C 0.01"),
    "p = 1": ({"nu": 0.6, "space": Lp(1)}, NashSVC(nu=0.6, p=1), "--nu 0.6 --p 1"),
    "uncertain rows": (
        {"nu": 0.6},
        NashSVC(nu=0.6, uncertainty=Ball(0.02)),
        "--nu 0.6 --uncertainty ball:0.02",
    ),
    "ramp loss": (None, WassersteinClassifier(), "--loss ramp"),
}


def best_time(work: Callable[[], object], repeats: int = 3) -> str:
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return duration(min(times))


def classes(count: int, columns: int) -> list[np.ndarray]:
    rng = np.random.default_rng(7)
    mixing = np.eye(columns) + rng.normal(size=(columns, columns)) / (2 * np.sqrt(columns))
    first, second = (rng.gamma(3, size=(count * share // 5, columns)) for share in (2, 3))
    return [(first + 4 / np.sqrt(columns)) @ mixing, second @ mixing]


def rows(count: int, columns: int, folder: Path) -> Iterator[Row]:
    parts, files = classes(count, columns), [folder / "first.npy", folder / "second.npy"]
    pooled, labels = np.vstack(parts), np.repeat([1, 0], [len(part) for part in parts])
    for file, part in zip(files, parts, strict=True):
        np.save(file, part)
    for name, (options, estimator, flags) in FEATURES.items():
        play = solve_ramp if options is None else partial(solve, **options)

        def hulls(uncertainty: object = getattr(estimator, "uncertainty", None)) -> list[Hull]:
            return [Hull(part, uncertainty=uncertainty) for part in parts]

        command = [sys.executable, "-m", "nashplane", "solve", *files, *flags.split()]
        row = [
            best_time(lambda play=play, hulls=hulls: play(*hulls())),
            best_time(partial(estimator.fit, pooled, labels)),
            best_time(partial(subprocess.run, command, check=True, capture_output=True), 2),
        ]
        for backend in ("grpc", "ray"):
            with ExitStack() as stack:
                row.append(best_time(partial(play, *stack.enter_context(seated(hulls(), backend)))))
        yield [f"{count:,} x {columns}", name, play(*hulls()).rounds, *row]


@section("Interfaces")
def interfaces() -> Iterator[Table]:
    """Skewed, correlated rows, on which nothing was tuned. gRPC and Ray are timed once their
    players have started, and such a player keeps its first pass over the rows from run to run. The
    command includes starting Python and reading `.npy` files.
    """
    header = ["Rows", "Feature", "Rounds", "Library", "Estimator", "Command", "gRPC", "Ray"]
    with tempfile.TemporaryDirectory() as folder:
        yield header, (row for size in SIZES for row in rows(*size, Path(folder)))


if __name__ == "__main__":
    main(globals().values())
