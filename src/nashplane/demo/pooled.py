"""What the demo takes from scikit-learn: its breast-cancer data, and the models to compare with."""

from collections.abc import Sequence

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import NuSVC

from nashplane.arrays import Floats


def tumours() -> list[Floats]:
    """The malignant rows and the benign ones (Wolberg, Mangasarian and Street)."""
    rows, labels = load_breast_cancer(return_X_y=True)
    return [rows[labels == 0], rows[labels == 1]]


def labelled(classes: Sequence[Floats]) -> tuple[Floats, Floats]:
    """Two classes as one table, with labels of +1 and -1."""
    return np.vstack(classes), np.repeat([1.0, -1.0], [len(each) for each in classes])


def plane_accuracy(classes: Sequence[Floats], held_out: Sequence[Floats]) -> float:
    """That of logistic regression on both classes' rows in one place."""
    model = make_pipeline(StandardScaler(), LogisticRegression())
    return float(model.fit(*labelled(classes)).score(*labelled(held_out)))


class PooledModel:
    """NuSVC on both classes' standardised rows in one place."""

    def __init__(self, classes: Sequence[Floats], nu: float) -> None:
        svm = NuSVC(nu=nu, kernel="linear", tol=1e-6)
        self.predict = make_pipeline(StandardScaler(), svm).fit(*labelled(classes)).predict
        # Each class's dual weights add up to k, and the normal is k times the pair's difference.
        self.distance = float(2 * np.linalg.norm(svm.coef_) / np.abs(svm.dual_coef_).sum())
