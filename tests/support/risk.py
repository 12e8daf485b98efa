"""Data, references and holders that several of these tests use."""

import numpy as np

from nashplane import Hull
from nashplane.accounting import Budget
from nashplane.players.exact import ExactHolder
from nashplane.players.private.bounds import Bounds
from nashplane.players.private.holder import PrivateHolder
from nashplane.players.private.ledger import Ledger
from nashplane.rows.memory import Rows
from nashplane.transport.local import LocalPlayer


def blobs(seed=0, rows=200, columns=3, gap=2.0, positive=0.5):
    """Unit Gaussians whose means lie `gap` apart along the first column."""
    random = np.random.default_rng(seed)
    y = np.where(random.permutation(rows) < positive * rows, 1, -1)
    X = random.normal(size=(rows, columns))
    X[:, 0] += y * gap / 2
    return X, y


def hulls(X, y, weights=None):
    return [
        Hull(X[y == label], weights=None if weights is None else weights[y == label])
        for label in (1, -1)
    ]


def smoothed_objective(point, X, y, alpha, sigma=0.05, ramp=True):
    """Equation (36), straight from the paper."""
    margins = y * (X @ point[:-1] + point[-1])
    losses = np.logaddexp(0, (1 - margins) / sigma) - ramp * np.logaddexp(0, -margins / sigma)
    return alpha * point[:-1] @ point[:-1] / 2 + sigma * losses.mean()


def point_of(model):
    return np.append(model.coef_, model.intercept_)


def degrees(first, second):
    cosine = first @ second / np.linalg.norm(first) / np.linalg.norm(second)
    return np.degrees(np.arccos(np.clip(cosine, -1, 1)))


def private_holder(rows, epsilon, bound=8.0):
    bounds = Bounds.of(-bound, bound, rows.shape[1])
    return PrivateHolder(Rows(rows), bounds, Ledger(Budget(epsilon, 1e-6), None))


def player(holder, name):
    return LocalPlayer(holder, name, threaded=False)


class Watched:
    """An exact holder that keeps its answers, after passing them through `twist`."""

    def __init__(self, hull, twist=lambda answer: answer):
        self.holder, self.twist, self.answers = ExactHolder(hull), twist, []

    def answer(self, request):
        self.answers.append(self.twist(self.holder.answer(request)))
        return self.answers[-1]
