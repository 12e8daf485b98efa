"""The privacy policy: everything that a private holder sends is built in this file.

The handshake holds only what is public: the budget, the bounds file and the table's length. Every
other answer is a statistic of clipped rows plus Gaussian noise, and is in the ledger before it is
returned. A refusal depends on the request and the ledger, never on the rows.
"""

import hashlib
import math
import secrets
from dataclasses import replace

from nashplane.arrays import Floats
from nashplane.errors import InputError, RefusedError
from nashplane.players.private import statistics
from nashplane.players.private.bounds import Bounds
from nashplane.players.private.ledger import Ledger
from nashplane.players.private.noise import add_gaussian_noise
from nashplane.protocol import Answer, Request
from nashplane.protocol.codec import encode_request
from nashplane.protocol.game import Describe, Description
from nashplane.protocol.private import MIN_SHARE, Policy, Release, Released, Reserve, Reserved
from nashplane.protocol.scores import Histogram, ScoreCounts
from nashplane.rows.store import RowStore

SERVES = ("Describe", "Release", "Histogram", "Reserve")
MAX_RUN_LENGTH = 256
# The noise is this much wider than the sensitivity asks, to cover rounding in sums and shares.
ROUNDING_MARGIN = 1.001


class PrivateHolder:
    """Answers about `rows` within the ledger's budget, whatever it is asked.

    The guarantee is between two tables of the same length that differ in one row. With
    `only_class`, the rows are `LabelledRows`, and the difference may be in the label.
    """

    def __init__(
        self, rows: RowStore, bounds: Bounds, ledger: Ledger, only_class: str | None = None
    ) -> None:
        if rows.dimension != bounds.dimension:
            raise InputError(f"there are bounds for {bounds.dimension} of {rows.dimension} columns")
        statistics.check_rows(rows)
        self._rows, self._bounds, self.ledger = rows, bounds, ledger
        self._class = only_class
        self._mu, self._instance = ledger.budget.mu, secrets.token_hex(8)

    def answer(self, request: Request) -> Answer:
        question, bounds = request.question, self._bounds.arranged(request.columns)
        if len(request.run) > MAX_RUN_LENGTH:
            raise InputError(f"the name of a run has at most {MAX_RUN_LENGTH} characters")
        if isinstance(question, Describe):
            return self._describe(bounds)
        if isinstance(question, Reserve):
            if not request.run:
                raise InputError("a reservation needs the name of its run")
            _check_share(question.share or None)
            return Reserved(self.ledger.reserve(request.run, question.share))
        if isinstance(question, Release):
            statistic = statistics.of_release(question, bounds, self._rows.count)
            return Released(*self._release(request, statistic, question.share))
        if isinstance(question, Histogram):
            statistic = statistics.of_histogram(question, bounds)
            counts, deviation = self._release(request, statistic, question.share)
            return ScoreCounts(counts, deviation=deviation)
        raise RefusedError(
            f"this holder is private, and {type(question).__name__} questions have exact answers"
        )

    def summary(self) -> str:
        """For the holder's own eyes: its budget, and the state of its ledger."""
        return f"private play with {self.ledger.summary()}"

    def _release(
        self, request: Request, statistic: statistics.Statistic, share: float | None
    ) -> tuple[Floats, float]:
        """The only path from the rows to a reply."""
        _check_share(share)

        def measure(paid: float) -> tuple[Floats, float]:
            deviation = ROUNDING_MARGIN * statistic.sensitivity / (self._mu * math.sqrt(paid))
            return add_gaussian_noise(statistic.compute(self._rows), deviation), deviation

        key = hashlib.sha256(encode_request(replace(request, run=""))).digest()
        only_class = self._class or ""
        return self.ledger.charge(key, statistic.name, share, measure, request.run, only_class)

    def _describe(self, bounds: Bounds) -> Description:
        budget, balance = self.ledger.budget, self.ledger.balance()
        return Description(
            serves=SERVES,
            dimension=bounds.dimension,
            columns=bounds.columns,
            categories=bounds.categories,
            rows=self._rows.count,
            weight=float(self._rows.count) if self._class is None else None,
            policy=Policy(
                budget.epsilon,
                budget.delta,
                self._mu,
                balance.free,
                bounds.low,
                bounds.high,
                self.ledger.name,
                balance.reserved,
            ),
            instance=self._instance,
        )


def _check_share(share: float | None) -> None:
    if share is not None and not MIN_SHARE <= share <= 1:
        raise InputError(f"a share of the budget lies between {MIN_SHARE:g} and 1, not {share}")
