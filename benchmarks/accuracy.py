"""The default NashSVC against LinearSVC on standardised columns, under repeated cross-validation.

Without --data it uses the sets that scikit-learn bundles.
"""

import argparse
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import datasets
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from benchmarks.data import load
from nashplane import NashSVC

FOLDS = 5


def data_sets(folder: Path | None, names: list[str]) -> Iterator[tuple[str, Any, np.ndarray]]:
    """The named sets of a folder, or all of them."""
    if folder is None:
        for name in names or ("breast_cancer", "iris", "wine", "digits"):
            yield name, *getattr(datasets, f"load_{name}")(return_X_y=True)
        return
    files = [*folder.glob("*.npz"), *folder.glob("*.svm.gz")]
    for name in names or sorted(path.name.split(".")[0] for path in files):
        yield name, *load(name, folder)


def accuracies(X: Any, y: np.ndarray, repeats: int) -> np.ndarray:
    """Each fold's held-out accuracy in percent: ours, then LinearSVC's."""
    folds = RepeatedStratifiedKFold(n_splits=FOLDS, n_repeats=repeats, random_state=0)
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="the sets to run (default: all)")
    parser.add_argument("--data", type=Path, help="a folder of NAME.npz and NAME.svm.gz files")
    parser.add_argument("--repeats", type=int, default=2, help=f"of {FOLDS}-fold validation")
    args = parser.parse_args()
    print("| Data | Rows x columns | NashSVC % | LinearSVC % | Difference |\n|---|---|---|---|---|")
    for name, X, y in data_sets(args.data, args.names):
        ours, peer = accuracies(X, y, args.repeats).mean(axis=0)
        size = f"{X.shape[0]:,} x {X.shape[1]:,}"
        print(f"| {name} | {size} | {ours:.2f} | {peer:.2f} | {ours - peer:+.2f} |", flush=True)


if __name__ == "__main__":
    main()
