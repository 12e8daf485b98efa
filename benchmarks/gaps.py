"""Four hospitals' tables with many gaps, read as they are by one schema."""

import logging
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.command import main
from benchmarks.page import Table, section
from nashplane import fit
from nashplane.columns.study import Column, StudySchema
from nashplane.models.fitting import SiteWarning

SITES = ("cleveland", "hungarian", "switzerland", "va")
FEATURES = (
    "age", "sex", "cp", "trestbps", "chol", "fbs", "restecg", "thalach", "exang", "oldpeak",
    "slope", "ca", "thal",
)  # fmt: skip
CODED = {"cp": "1234", "restecg": "012", "slope": "123", "thal": "367"}
LABEL = Column(
    "num",
    "label",
    categories=("disease", "healthy"),
    spellings=(("0", "healthy"), *((grade, "disease") for grade in "1234")),
)
FOLDS, REPEATS = 5, 10


def schema(coded: dict[str, str]) -> StudySchema:
    """The study in which the `coded` columns are categories, and the others numbers."""
    features = (
        Column(name, categories=tuple(coded.get(name, "")), missing=("-9",)) for name in FEATURES
    )
    return StudySchema((*features, LABEL))


def numbers(lines: np.ndarray) -> np.ndarray:
    """The same rows for the peer, read without Nashplane."""
    cells = np.array([line.replace(",", " ").replace("?", "nan").split() for line in lines], float)
    return np.where(cells == -9, np.nan, cells)


@section("Gaps")
def gaps(data: str) -> Iterator[Table]:
    """The four UCI heart-disease files (Janosi, Steinbrunn, Pfisterer and Detrano) as four sites,
    with the default `fit`, over ten repeats of 5-fold cross-validation. The peer is logistic
    regression on the pooled rows, filled with their means and standardised.
    """
    logging.getLogger("nashplane").setLevel(logging.ERROR)
    files = [Path(data, "heart", f"{site}.data") for site in SITES]
    own = [path.read_text().splitlines() for path in files]
    lines, site = np.concatenate(own), np.repeat(range(len(SITES)), list(map(len, own)))
    rows = numbers(lines)
    X, y = rows[:, :-1], rows[:, -1] > 0
    studies = {"Nashplane, 13 numbers": schema({}), "Nashplane, 4 as categories": schema(CODED)}
    folds = RepeatedStratifiedKFold(n_splits=FOLDS, n_repeats=REPEATS, random_state=0)
    found: dict[str, list[tuple[float, float]]] = {}
    with (
        tempfile.TemporaryDirectory() as folder,
        warnings.catch_warnings(action="ignore", category=SiteWarning),
    ):
        parts = [Path(folder, path.name) for path in files]
        for train, test in folds.split(X, y):
            for at, path in enumerate(parts):
                path.write_text("\n".join(lines[train[site[train] == at]]))
            held_out = pd.DataFrame(X[test], columns=FEATURES)
            scorers = {name: fit(parts, schema=each).scorer() for name, each in studies.items()}
            scores = {
                name: own.decision_function(own.rows(held_out)) for name, own in scorers.items()
            }
            peer = make_pipeline(SimpleImputer(), StandardScaler(), LogisticRegression())
            scores["Pooled logistic regression"] = peer.fit(X[train], y[train]).decision_function(
                X[test]
            )
            for name, score in scores.items():
                figures = np.mean((score > 0) == y[test]), roc_auc_score(y[test], score)
                found.setdefault(name, []).append(figures)
        (whole,) = fit(files, schema=schema({}), nu=0.55, standardize=True).results
    means = {name: np.mean(figures, axis=0) for name, figures in found.items()}
    yield (
        ["Model", "Accuracy %", "AUC"],
        [[name, f"{100 * accuracy:.1f}", f"{auc:.3f}"] for name, (accuracy, auc) in means.items()],
    )
    yield (
        ["Rows", "Gaps", "Distance at nu = 0.55, 13 standardised numbers"],
        [[len(X), f"{np.isnan(X).sum():,}", f"{whole.upper:.7f}"]],
    )


if __name__ == "__main__":
    main(globals().values())
