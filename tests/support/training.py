"""Private players on lasting ledgers, and ways to cut a run short."""

import numpy as np

from nashplane.accounting import Budget
from nashplane.errors import PlayerError
from nashplane.players.private.bounds import Bounds
from nashplane.players.private.holder import PrivateHolder
from nashplane.players.private.ledger import Ledger
from nashplane.rows.memory import Rows
from nashplane.transport.local import LocalPlayer


def classes(count=2, rows=1500, apart=2.5):
    """Gaussian classes in three columns, the same in every release of NumPy."""
    random = np.random.RandomState(0)
    return [random.standard_normal((rows, 3)) + apart * np.eye(3)[at] for at in range(count)]


class Cut:
    """A holder whose reply to its `at`-th paid or exact question is lost after it was made."""

    def __init__(self, holder, at=None, error=None):
        self.holder, self.at, self.asked = holder, at, []
        self.error = error or PlayerError("a player", "the connection was lost")

    def answer(self, request):
        answer = self.holder.answer(request)
        if type(request.question).__name__ not in ("Describe", "Reserve"):
            self.asked.append(request.question)
            if len(self.asked) == self.at:
                raise self.error
        return answer


def private_players(folder, rows, cut_at=None, error=None, epsilon=2.0):
    """Holders that start anew on the ledgers in `folder`. The last one's reply may be lost."""
    players = []
    for seat, own in enumerate(rows):
        ledger = Ledger(Budget(epsilon), folder / f"{seat}.ledger")
        holder = PrivateHolder(Rows(own), Bounds.of(-8, 8, own.shape[1]), ledger)
        holder = Cut(holder, cut_at if seat == len(rows) - 1 else None, error)
        players.append(LocalPlayer(holder, f"site {seat}", threaded=False))
        players[-1].ledger, players[-1].asked = ledger, holder.asked
    return players


def accuracy(result, first, second):
    scores = [rows @ result.coef + result.intercept for rows in (first, second)]
    return np.mean(np.r_[scores[0] > 0, scores[1] < 0])
