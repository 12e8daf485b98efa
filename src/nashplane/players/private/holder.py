"""The privacy policy: everything that a private holder sends is built in this file.

The handshake holds only what is public: the budget, the bounds file, the declared labels and the
table's length. Every other answer is a statistic of clipped rows plus Gaussian noise, and is in the
ledger before it is returned. A refusal depends on the request and the ledger, never on the rows.
"""

import hashlib
import math
import secrets
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import cast

import numpy as np

from nashplane.arrays import Floats
from nashplane.columns.study import StudySchema
from nashplane.errors import InputError, RefusedError
from nashplane.features.maps import features_of
from nashplane.players.private import statistics
from nashplane.players.private.bounds import LARGEST_BOUND, Bounds
from nashplane.players.private.ledger import Ledger, Side
from nashplane.players.private.noise import add_gaussian_noise
from nashplane.players.private.viewing import Selection, table_digest
from nashplane.protocol import Answer, Batch, Replies, Reply, Request
from nashplane.protocol.codec import encode_request
from nashplane.protocol.game import Describe, Description, HeldClass
from nashplane.protocol.private import (
    MAX_PRIVATE_DIMENSION,
    MIN_SHARE,
    SERVES_TAIL,
    Policy,
    Release,
    Released,
    Reserve,
    Reserved,
)
from nashplane.protocol.scores import Histogram, ScoreCounts
from nashplane.protocol.view import NO_STEPS, RowView, is_same, step_name
from nashplane.rows.store import RowStore
from nashplane.sources.viewing import check_view

VIEW_STEPS = tuple(map(step_name, ("omit", "split", "fill", "clamp", "features")))
SERVES = ("Describe", "Release", "Histogram", "Reserve", SERVES_TAIL, *VIEW_STEPS)
MAX_RUN_LENGTH = 256
# The noise is this much wider than the sensitivity asks, to cover rounding in sums and shares.
ROUNDING_MARGIN = 1.001


class PrivateHolder:
    """Answers about `rows` within the ledger's budget, whatever it is asked.

    The guarantee is between two tables of the same length that differ in one row. With
    `only_class` or `labels`, the rows are `LabelledRows`, and the difference may be in the label.
    `labels` are the declared classes of a site that may hold several.
    """

    def __init__(
        self,
        rows: RowStore,
        bounds: Bounds,
        ledger: Ledger,
        only_class: str | None = None,
        labels: Sequence[str] = (),
        study: StudySchema | None = None,
    ) -> None:
        if rows.dimension != bounds.dimension:
            raise InputError(f"there are bounds for {bounds.dimension} of {rows.dimension} columns")
        statistics.check_rows(rows)
        self._rows, self._bounds, self.ledger = rows, bounds, ledger
        self._class, self._labels = only_class, tuple(labels)
        self._study = study.to_json() if study else ""
        self._mu, self._instance = ledger.budget.mu, secrets.token_hex(8)

    def answer(self, request: Request) -> Answer:
        question, selection = request.question, self._select(request)
        if len(request.run) > MAX_RUN_LENGTH:
            raise InputError(f"the name of a run has at most {MAX_RUN_LENGTH} characters")
        if isinstance(question, Describe):
            own = self._describe(selection)
            if request.label:
                self._code(request.label)
                return own
            classes = tuple(HeldClass(label, own) for label in self._labels)
            return replace(own, classes=classes)
        if isinstance(question, Reserve):
            if not request.run:
                raise InputError("a reservation needs the name of its run")
            _check_share(question.share or None)
            if 0 < question.share <= self.ledger.held_out_share(self._side(selection.view)):
                return Reserved(0.0)
            return Reserved(self.ledger.reserve(request.run, question.share))
        if isinstance(question, Release):
            code, *others = map(self._code, [request.label, *question.others])
            selection = replace(selection, code=code)
            statistic = statistics.of_release(question, selection, self._rows.count, others)
            return Released(*self._release(request, statistic, question.share))
        if isinstance(question, Histogram):
            return self._count(request, [request])[0]
        if isinstance(question, Batch):
            return Replies(tuple(map(Reply, self._answer_batch(request, question.requests))))
        raise RefusedError(
            f"this holder is private, and {type(question).__name__} questions have exact answers"
        )

    def summary(self) -> str:
        """For the holder's own eyes: its budget, and the state of its ledger."""
        return f"private play with {self.ledger.summary()}"

    def _select(self, request: Request) -> Selection:
        """The rows in the request's columns and view, if the guarantee covers that view."""
        view = request.view or NO_STEPS
        if refused := [step for step in view.steps if step not in VIEW_STEPS]:
            raise RefusedError(f"this holder is private, and its budget cannot cover {refused[0]}")
        if view.fill and view.fill.widths is not None:
            raise RefusedError("this holder is private, so its gaps cannot be intervals")
        bounds = self._bounds.arranged(request.columns, view.omit)
        check_view(view, bounds.dimension)
        if view.features and view.features.n_features > MAX_PRIVATE_DIMENSION:
            raise RefusedError(
                f"a private holder serves at most {MAX_PRIVATE_DIMENSION:,} features"
            )
        return Selection(bounds, view, names=self._bounds.columns)

    def _code(self, label: str) -> int:
        served = self._labels or ("",)
        if label not in served:
            raise InputError(f"this holder declares no class with the label {label!r}")
        return served.index(label)

    def _answer_batch(self, request: Request, parts: Sequence[Request]) -> Sequence[Answer]:
        """Histograms of different classes are one release. Other parts are each paid for."""
        if not parts or any(isinstance(each.question, Batch) for each in parts):
            raise InputError("a batch holds at least one request, and no other batch")
        if len({each.label for each in parts}) < len(parts):
            raise InputError("a batch asks each class at most once")
        if all(isinstance(each.question, Histogram) for each in parts):
            return self._count(request, parts)
        return [self.answer(replace(each, run=request.run)) for each in parts]

    def _count(self, request: Request, parts: Sequence[Request]) -> list[ScoreCounts]:
        asked = {self._code(each.label): cast(Histogram, each.question) for each in parts}
        shares = {each.share for each in asked.values()}
        if len(shares) > 1 or len({each.columns for each in parts}) > 1:
            raise InputError("the histograms of one release have one share and one set of columns")
        if not all(is_same(each.view, parts[0].view) for each in parts):
            raise InputError("the histograms of one release have one view")
        selection = self._select(parts[0])
        statistic = statistics.of_histograms(
            [(each, replace(selection, code=code)) for code, each in asked.items()]
        )
        counts, deviation = self._release(request, statistic, shares.pop())
        ends = np.cumsum([len(each.edges) + 1 for each in asked.values()])
        return [ScoreCounts(each, deviation=deviation) for each in np.split(counts, ends[:-1])]

    def _release(
        self, request: Request, statistic: statistics.Statistic, share: float | None
    ) -> tuple[Floats, float]:
        """The only path from the rows to a reply."""
        _check_share(share)

        def measure(paid: float) -> tuple[Floats, float]:
            deviation = ROUNDING_MARGIN * statistic.sensitivity / (self._mu * math.sqrt(paid))
            return add_gaussian_noise(statistic.compute(self._rows), deviation), deviation

        key = hashlib.sha256(encode_request(request.stamped(run=""))).digest()
        only_class = self._class or ""
        side = self._side(request.parts[0].view or NO_STEPS)
        return self.ledger.charge(
            key, statistic.name, share, measure, request.run, only_class, side
        )

    def _side(self, view: RowView) -> Side | None:
        """The split's name covers all that decides a row's side. It never leaves the holder."""
        if (split := view.split) is None:
            return None
        parts = split.seed, split.low, split.high, self._bounds.columns, self._class, self._digest
        return Side(hashlib.sha256(ascii(parts).encode()).hexdigest(), split.held_out)

    @cached_property
    def _digest(self) -> list[float]:
        """An edit or a new export moves rows across a split, which is then another split."""
        return self._rows.total(partial(table_digest, self._bounds)).tolist()

    def _describe(self, selection: Selection) -> Description:
        budget, balance = self.ledger.budget, self.ledger.balance()
        bounds, view = selection.bounds, selection.view
        if view.features:
            low, high = np.clip(features_of(view.features).box, -LARGEST_BOUND, LARGEST_BOUND)
            bounds = Bounds(low, high)
        name, own = self.ledger.name, self.ledger.held_out_share(self._side(view))
        is_whole = self._class is None and not self._labels and view.split is None
        return Description(
            serves=SERVES,
            dimension=bounds.dimension,
            columns=bounds.columns,
            categories=bounds.categories,
            rows=self._rows.count,
            weight=float(self._rows.count) if is_whole else None,
            policy=Policy(
                budget.epsilon,
                budget.delta,
                self._mu,
                min(own, 1.0) or balance.free,
                bounds.low,
                bounds.high,
                f"{name}-held-out-{self._class or ''}" if own and name else name,
                0.0 if own else balance.reserved,
            ),
            instance=self._instance,
            label=(self._class or "").strip(),
            study=self._study,
        )


def _check_share(share: float | None) -> None:
    if share is not None and not MIN_SHARE <= share <= 1:
        raise InputError(f"a share of the budget lies between {MIN_SHARE:g} and 1, not {share}")
