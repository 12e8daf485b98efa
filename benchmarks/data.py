"""The rows that benchmarks run on: public sets from a folder, and generated ones."""

from pathlib import Path
from typing import Any

import numpy as np
from sklearn.datasets import load_svmlight_file


def load(name: str, folder: str | Path) -> tuple[Any, np.ndarray]:
    """Rows and labels of +1 and -1, from NAME.npz (arrays X and y) or NAME.svm.gz (LIBSVM)."""
    dense = Path(folder) / f"{name}.npz"
    if not dense.exists():
        return load_svmlight_file(str(Path(folder) / f"{name}.svm.gz"))
    with np.load(dense) as arrays:
        return arrays["X"], arrays["y"]
