"""The default NashSVC against LinearSVC, under cross-validation."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from benchmarks.command import main
from benchmarks.data import load
from benchmarks.page import Row, Table, section
from nashplane import NashSVC

FOLDS, REPEATS = 5, 2
SETS = (
    "wdbc", "sonar", "tecator", "spambase", "magic", "htru2", "eeg_eye", "skin", "mnist_3v8", "a9a",
    "arcene", "sms_spam",
)  # fmt: skip


def accuracies(X: Any, y: np.ndarray) -> np.ndarray:
    """Each fold's held-out accuracy in percent: ours, then LinearSVC's."""
    folds = RepeatedStratifiedKFold(n_splits=FOLDS, n_repeats=REPEATS, random_state=0)
    scores = []
    for train, test in folds.split(X, y):
        ours = NashSVC().fit(X[train], y[train])
        peer = make_pipeline(
            StandardScaler(with_mean=not sparse.issparse(X)), LinearSVC(random_state=0)
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            peer.fit(X[train], y[train])
        scores.append([model.score(X[test], y[test]) for model in (ours, peer)])
    return 100 * np.array(scores)


@section("Accuracy")
def accuracy(data: str) -> Iterator[Table]:
    """Held-out accuracy of the default `NashSVC`, against `LinearSVC` on standardised columns,
    over two repeats of 5-fold cross-validation.
    """

    def row(name: str) -> Row:
        X, y = load(name, data)
        ours, peer = accuracies(X, y).mean(axis=0)
        size = f"{X.shape[0]:,} x {X.shape[1]:,}"
        return [name, size, f"{ours:.2f}", f"{peer:.2f}", f"{ours - peer:+.2f}"]

    yield ["Data", "Rows x columns", "NashSVC %", "LinearSVC %", "Difference"], map(row, SETS)


if __name__ == "__main__":
    main(globals().values())
