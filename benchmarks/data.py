"""The rows that benchmarks run on: public sets from a folder, and generated ones."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.datasets import load_svmlight_file
from sklearn.feature_extraction.text import TfidfTransformer


def load(name: str, folder: str | Path) -> tuple[Any, np.ndarray]:
    """Rows and labels of +1 and -1, from NAME.npz (arrays X and y) or NAME.svm.gz (LIBSVM)."""
    dense = Path(folder) / f"{name}.npz"
    if not dense.exists():
        return load_svmlight_file(str(Path(folder) / f"{name}.svm.gz"))
    with np.load(dense) as arrays:
        return arrays["X"], arrays["y"]


def gaussian(
    count: int, columns: int, correlated: bool = False, dtype: type = np.float64, seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Two equal classes, first then second, with means two deviations apart.

    Their hulls part at nu = 0.38. Correlated columns have scales from 1 to 1/30, rotated.
    """
    rng = np.random.default_rng(seed)
    rows, labels = rng.standard_normal((count, columns), dtype), np.ones(count)
    labels[count // 2 :] = -1
    rows[: count // 2] += columns**-0.5
    rows[count // 2 :] -= columns**-0.5
    if correlated:
        rotation = np.linalg.qr(rng.normal(size=(columns, columns)))[0]
        mixing = (np.geomspace(1, 1 / 30, columns)[:, None] * rotation).astype(dtype)
        for start in range(0, count, 10_000):
            rows[start : start + 10_000] = rows[start : start + 10_000] @ mixing
    return rows, labels


def documents(count: int, words: int, seed: int = 0) -> tuple[Any, np.ndarray]:
    """Generated tf-idf text: 60 words a document by Zipf's law, with a slight bias by class."""
    rng = np.random.default_rng(seed)
    frequency, bias = 1 / np.arange(10, words + 10), rng.normal(size=words) * 0.2
    drawn = [frequency * np.exp(sign * bias) for sign in (1, -1)]
    columns = np.concatenate([rng.choice(words, count * 30, p=p / p.sum()) for p in drawn])
    places = np.arange(count, dtype=np.int32).repeat(60), columns.astype(np.int32)
    counts = sparse.csr_matrix((np.ones(len(columns)), places), shape=(count, words))
    return TfidfTransformer().fit_transform(counts), np.repeat([1.0, -1.0], count // 2)


def skewed_sites(labels: np.ndarray, count: int, seed: int = 0) -> np.ndarray:
    """Each row's site. Each class is dealt out in shares drawn from a Dirichlet(0.5) law."""
    rng, sites = np.random.default_rng(seed), np.empty(len(labels), int)
    for label in np.unique(labels):
        members = labels == label
        sites[members] = rng.choice(count, members.sum(), p=rng.dirichlet([0.5] * count))
    sites[:count] = range(count)  # No site is empty.
    return sites
