"""Small private holders and questions."""

from functools import cache, partial

import numpy as np

from nashplane.accounting import Budget
from nashplane.players.private.bounds import Bounds
from nashplane.players.private.holder import PrivateHolder
from nashplane.players.private.labelled import LabelledRows
from nashplane.players.private.ledger import Ledger
from nashplane.protocol import Request
from nashplane.protocol.private import Release, View
from nashplane.rows.memory import Rows
from nashplane.rows.sharded import ShardedStore
from nashplane.transport.local import LocalPlayer

budget = cache(Budget)


def private_holder(rows, epsilon=1.0, ledger=None, bound=10.0):
    store = rows if hasattr(rows, "total") else Rows(np.asarray(rows, float))
    bounds = Bounds.of(-bound, bound, store.dimension)
    return PrivateHolder(store, bounds, Ledger(budget(epsilon), ledger))


def private_player(rows, epsilon=1.0, name="holder", **settings):
    holder = private_holder(rows, epsilon, **settings)
    player = LocalPlayer(holder, name, threaded=False)
    player.ledger = holder.ledger
    return player


def release(statistic="sum", share=0.25, size=2, id="", radius=1.0, **fields):
    view = fields.pop("view", None) or View(np.zeros(size), np.ones(size))
    return Request(Release(statistic, share, view, radius, **fields), id)


def _trip(shards, function):
    return [function(each) for each in shards]


def sharded(rows, count=3):
    parts = [part for part in np.array_split(rows, count) if len(part)]
    return ShardedStore(partial(_trip, [Rows(part) for part in parts]))


def classes(sizes=(2000, 2000), dimension=5, apart=3.0, seed=0):
    """Gaussian classes whose means lie `apart` deviations from each other, in skewed columns."""
    random = np.random.default_rng(seed)
    mixing = np.triu(np.full((dimension, dimension), 0.4)) * np.geomspace(0.2, 1, dimension)
    rows = [random.standard_normal((size, dimension)) for size in sizes]
    rows[0][:, 0] += apart
    return [each @ mixing + 1 for each in rows]


def accuracy(result, first, second):
    right = [
        first @ result.coef + result.intercept > 0,
        second @ result.coef + result.intercept < 0,
    ]
    return np.concatenate(right).mean()


def write_csv(path, header, rows):
    lines = [header] if header else []
    path.write_text("\n".join([*lines, *(",".join(map(str, row)) for row in rows)]) + "\n")
    return path


def private_site(rows, labels, name, epsilon=1.0, declared=("0", "1"), ledger=None, bound=10.0):
    """A player for a table with several classes. `labels` are positions in `declared`."""
    bounds, ledger = Bounds.of(-bound, bound, rows.shape[1]), Ledger(budget(epsilon), ledger)
    holder = PrivateHolder(LabelledRows(rows, labels), bounds, ledger, labels=declared)
    player = LocalPlayer(holder, name, threaded=False)
    player.holder, player.ledger = holder, ledger
    return player
