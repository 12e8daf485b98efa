"""One labelled table, and the same rows spread over unlike sites."""

import numpy as np
import pandas as pd
from sklearn.svm import SVC

from nashplane.players.labelled import exact_site
from nashplane.sources.table import read_site
from nashplane.tables.options import TableOptions

FEATURES = ["age", "dose", "level"]


def study(rows=240, labels=("healthy", "sick"), seed=0):
    random = np.random.default_rng(seed)
    codes = np.arange(rows) % len(labels)
    centers = 1.5 * np.array([[0, 0, 0], [1, 0.5, 0], [0, -1, 1], [-1, 0, -1]])
    table = pd.DataFrame(random.normal(centers[codes]), columns=FEATURES)
    return table.assign(disease=np.array(labels)[codes])


def hospitals(table):
    """Two sites with both classes, and two with one each, of which the last has a single row."""
    sick = table.disease == table.disease.max()
    site = np.where(table.level > 0.3, 0, 1)
    site[sick & (table.age > 2)] = 2
    site[np.argmin(sick)] = 3
    return [table[site == at] for at in range(4)]


def saved(tables):
    """The tables as CSV files, every other one with its columns in reverse."""
    for at, table in enumerate(tables):
        table.iloc[:, :: (-1) ** at].to_csv(f"s{at}.csv", index=False)
    return " ".join(f"s{at}.csv" for at in range(len(tables)))


def holder_of(path):
    return exact_site(read_site(path, TableOptions(label="disease")))


def pooled_svm(table, positive="sick", columns=FEATURES):
    """The coefficients of the C-SVM at C = 1."""
    svm = SVC(kernel="linear", C=1, tol=1e-8).fit(table[columns], table.disease == positive)
    return svm.coef_[0]
