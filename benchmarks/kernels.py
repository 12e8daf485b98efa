"""Curved boundaries: accuracy and speed beside scikit-learn's SVC."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.command import main
from benchmarks.data import load
from benchmarks.page import Row, Table, section
from benchmarks.timing import duration, measure
from nashplane import Hull, NashSVC, solve
from nashplane.hosting.seating import seated
from nashplane.protocol.features import KERNELS

SETS = ("magic", "skin", "spambase", "eeg_eye", "htru2", "wdbc", "mnist_3v8")
HEADER = ["Data", "SVC", "Library", "Estimator", "Command", "gRPC", "Ray", "Least ratio"]


def peer() -> object:
    return make_pipeline(StandardScaler(), SVC())


def accuracy_row(name: str, folder: str) -> Row:
    rows, held_out, labels, truth = train_test_split(
        *load(name, folder), test_size=0.3, random_state=0
    )
    models = [*(NashSVC(kernel=kernel) for kernel in ("linear", *KERNELS)), peer()]
    return [
        name,
        *(f"{100 * each.fit(rows, labels).score(held_out, truth):.1f}" for each in models),
    ]


def overlapping(count: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Two normal classes in 10 columns, of which one is shifted and half as wide again."""
    labels = np.resize([1, -1], count)
    rows = np.random.default_rng(seed).normal(size=(count, 10))
    return np.where(labels[:, None] > 0, 1.5 * rows + 0.3, rows), labels


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def speed_row(name: str, X: np.ndarray, y: np.ndarray, patience: float) -> Row:
    """SVC is stopped after `patience` times the slowest interface's time."""
    parts, play = [X[y > 0], X[y < 0]], partial(solve, kernel="rbf")
    small = [Hull(part[:: len(part) // 2000]) for part in parts]
    play(*small)
    ours = [
        seconds(lambda: play(*map(Hull, parts))),
        seconds(lambda: NashSVC(kernel="rbf").fit(X, y)),
    ]
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder) / each for each in ("first.npy", "second.npy")]
        for file, part in zip(files, parts, strict=True):
            np.save(file, part)
        command = [sys.executable, "-m", "nashplane", "solve", *files, "--kernel", "rbf"]
        ours.append(seconds(partial(subprocess.run, command, check=True, capture_output=True)))
    for backend in ("grpc", "ray"):
        with seated([*map(Hull, parts)], backend) as players:
            ours.append(seconds(partial(play, *players)))
    theirs = measure(lambda: peer().fit(X, y).n_features_in_, patience * max(ours))
    ratio = ("over " if theirs.value is None else "") + f"{theirs.seconds / max(ours):.1f}"
    return [name, str(theirs), *map(duration, ours), ratio]


@section("Curved boundaries")
def kernel_accuracy(data: str) -> Iterator[Table]:
    """Held-out accuracy in % on one 70/30 split. `NashSVC` has its default settings, and so has
    `SVC`, which gets the pooled rows with standardised columns.
    """
    yield ["Data", "Plane", *KERNELS, "SVC"], (accuracy_row(name, data) for name in SETS)


@section("Speed with a kernel")
def kernel_speed(data: str, rows: int = 200_000, patience: float = 12) -> Iterator[Table]:
    """The default RBF game to its certificate, against `SVC` on standardised columns. The times
    include finding the scale and mapping the rows. gRPC and Ray are timed once their players have
    started, and the command includes starting Python and reading `.npy` files. The generated rows
    are two overlapping normal classes in 10 columns. `SVC` is stopped after 12 times the slowest
    interface's time, and the ratio is to that interface.
    """
    cases = {"skin": load("skin", data), f"Generated, {rows:,}": overlapping(rows)}
    yield HEADER, (speed_row(name, *case, patience) for name, case in cases.items())


if __name__ == "__main__":
    main(globals().values())
