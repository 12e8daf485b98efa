"""A holder that answers exactly. Exact answers disclose rows: see docs/privacy.md."""

import hashlib
import math
import secrets
import threading
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from nashplane.arrays import Floats
from nashplane.errors import InputError, RefusedError
from nashplane.features.counting import count_columns
from nashplane.players import scores
from nashplane.players.interior import Follower, can_follow
from nashplane.players.private.statistics import answer_exactly
from nashplane.players.projection import Projector
from nashplane.protocol import Answer, Request, amended
from nashplane.protocol.features import ColumnHistogram
from nashplane.protocol.game import (
    MAX_CURVED_DIMENSION,
    MAX_FAN,
    Describe,
    Description,
    Extreme,
    Extremes,
    Project,
    Projection,
    is_same_origin,
)
from nashplane.protocol.interior import Newton
from nashplane.protocol.private import SERVES_TAIL, Release
from nashplane.protocol.scores import Histogram, Loss
from nashplane.protocol.tally import Bins, Tally
from nashplane.protocol.view import RowView, Split, is_same
from nashplane.rows.memory import Rows
from nashplane.sets import contract
from nashplane.sets.base import ConvexSet
from nashplane.sets.hull import Hull
from nashplane.sources.plain import PlainSource, Source
from nashplane.sources.viewing import SERVES_VIEWS, see
from nashplane.spaces.base import Space
from nashplane.spaces.specs import space_from_spec

GAME_QUESTIONS = ("Describe", "Extreme", "Project")
ROW_QUESTIONS = ("Tally", "Loss", "Histogram", "ColumnHistogram", "Release", SERVES_TAIL)
# Equal to no view that a request can have built, so that the next request builds its own.
BETWEEN_VIEWS = RowView(split=Split(0, math.nan, math.nan))
NO_ROWS = "this player has no row in the view that it was asked about"
UNFILLED = "this player's table has gaps, and the request does not say what fills them"


class ExactHolder:
    """Answers every question about a set without noise. `spaces` are the user's own norms."""

    def __init__(
        self, source: ConvexSet | Source, spaces: Iterable[Space] = (), is_checked: bool = False
    ) -> None:
        self._is_checked = is_checked
        self._source = PlainSource(source) if isinstance(source, ConvexSet) else source
        self._spaces, self._instance = tuple(spaces), secrets.token_hex(8)
        self._lock = threading.Lock()
        self._see((), None)

    def answer(self, request: Request) -> Answer:
        with self._lock:
            if request.columns != self._columns or not is_same(request.view, self._view):
                self._see(request.columns, request.view, request.label)
            question = request.question
            if self._unfit:
                if isinstance(question, Describe):
                    return self._describe_unfit(question)
                if isinstance(question, Histogram) and self._seen.set is None:
                    return scores.of_no_rows(question)
                raise RefusedError(self._unfit)
            self._move(request.origin)
            own = self._set
            if isinstance(question, Extreme):
                return self._extremes(question)
            if isinstance(question, Project):
                return self._project(question)
            if isinstance(question, Describe):
                # A new game starts cold, so that it repeats whatever was asked before.
                self._projector = Projector(own, _inner_holder)
                return self._describe(question)
            if isinstance(own, Hull) and isinstance(question, Tally):
                return self._tally(own, question)
            if isinstance(own, Hull) and isinstance(question, Newton) and can_follow(own):
                return self._follower.answer(own, question)
            if isinstance(own, Hull) and isinstance(question, Loss | Histogram):
                self._check(question.normal, 1, "the normal")
                return scores.answer(own, question)
            if isinstance(own, Hull) and isinstance(question, ColumnHistogram):
                return count_columns(own.rows, question)
            if isinstance(own, Hull) and isinstance(question, Release):
                return answer_exactly(own.rows, question)
            raise RefusedError(f"this player does not answer {type(question).__name__} questions")

    def _see(self, columns: tuple[str, ...], view: RowView | None, label: str = "") -> None:
        """Build the set for these columns and this view. It is kept until others are asked for."""
        source = self._source.without(view.omit) if view and view.omit else self._source
        # Mapped rows are large, so the old ones go before the new are made.
        self._view: RowView | None = BETWEEN_VIEWS
        self._follower = Follower()
        for name in ("_seen", "_set", "_projector"):
            vars(self).pop(name, None)
        self._seen = seen = see(source, columns, view and view.of_class(label))
        self._columns, self._view = columns, view
        self._categories = source.categories if seen.columns else ()
        self._origin: Floats | None = None
        #: Why only `Describe` is answered, if that is so.
        self._unfit = NO_ROWS if seen.set is None else ""
        if seen.set is not None:
            self._set = seen.set
            self._projector = Projector(self._set, _inner_holder)
        if seen.gaps and not (view and view.fill):
            self._unfit = UNFILLED

    def _move(self, origin: Floats | None) -> None:
        """See a hull from this origin."""
        if isinstance(own := self._set, Hull) and not is_same_origin(origin, self._origin):
            if origin is not None:
                self._check(origin, 1, "the origin")
            self._set, self._origin = own.about(0.0 if origin is None else origin), origin
            self._projector = Projector(self._set, _inner_holder)

    def _check(self, vectors: Floats, rank: int, name: str) -> None:
        size = self._set.dimension or (vectors.shape[-1:] and vectors.shape[-1])
        if vectors.ndim != rank or vectors.shape[-1] != size or not vectors.size:
            raise InputError(f"{name} has shape {vectors.shape}, but the set has dimension {size}")
        if not np.isfinite(vectors).all():
            raise InputError(f"{name} holds NaN or infinity")

    def _check_fan(self, normals: Floats) -> None:
        self._check(normals, 2, "the fan")
        if len(normals) > MAX_FAN:
            raise RefusedError(f"a fan holds at most {MAX_FAN} normals, not {len(normals)}")

    def _describe_unfit(self, question: Describe) -> Description:
        if self._seen.set is None:
            return Description(serves=(), columns=self._seen.columns, rows=0)
        return replace(self._describe(question), moments=None)

    def _describe(self, question: Describe) -> Description:
        own = self._set
        dimension = own.dimension or question.dimension
        description = Description(
            serves=GAME_QUESTIONS,
            dimension=dimension,
            columns=self._seen.columns,
            categories=self._categories,
            moments=own.moments(dimension) if dimension else None,
            instance=self._instance,
            gaps=self._seen.gaps,
            unlabelled=self._source.unlabelled,
            study=self._source.study,
            left_out=self._source.left_out,
            places=self._source.places,
        )
        # A game may ask too few normals to find a fault in a user's own set.
        if description.moments and not self._is_checked and contract.is_users(own):
            contract.check_extremes(own, description.moments)
            self._is_checked = True
        if isinstance(own, Hull):
            description = amended(
                description,
                serves=GAME_QUESTIONS + ROW_QUESTIONS + SERVES_VIEWS,
                rows=own.rows.count,
                weight=own.rows.weight,
                k=own.k,
                uncertain=own.uncertainty is not None,
                origin=self._origin,
                hard_k=own.hard_k,
                parts=own.rows.shards,
            )
        if isinstance(own, Hull) and can_follow(own):
            serves = (*description.serves, Newton.__name__)
            description = amended(description, serves=serves, entries=own.rows.entries)
        if question.fingerprint:
            return replace(description, fingerprint=_fingerprint(own, description))
        return description

    def _extremes(self, question: Extreme) -> Extremes:
        own, normals = self._set, question.normals
        self._check_fan(normals)
        curved = question.curvature and normals.shape[1] <= MAX_CURVED_DIMENSION
        if isinstance(own, Hull):
            found = own.extremes(normals, question.k, curved)
        elif question.k is None:
            hessian = own.curvature(normals[0]) if curved else None
            found = Extremes(own.extreme_points(normals), curvature=hessian)
        else:
            raise InputError("only a class of rows has a cap")
        # Curvature only speeds up play, and overflows long before the points do.
        if found.curvature is None or math.isfinite(sum(found.curvature.diagonal().tolist())):
            return found
        return replace(found, curvature=None)

    def _tally(self, own: Hull, question: Tally) -> Bins:
        self._check_fan(question.normals)
        self._check(question.center, 1, "the center")
        question.check()
        return own.tally(question)

    def _project(self, question: Project) -> Projection:
        self._check(question.target, 1, "the target")
        if question.scale is not None:
            self._check(question.scale, 1, "the scale")
            if not (question.scale > 0).all():
                raise InputError("the scale must be positive")
        extremes = None
        if question.normals is not None:
            extremes = self._extremes(Extreme(question.normals, question.k))
        space = space_from_spec(question.space, self._spaces, len(question.target))
        return Projection(self._projector.project(question, space), extremes)


def _inner_holder(own: ConvexSet) -> ExactHolder:
    """For the game that finds a projection."""
    return ExactHolder(own, is_checked=True)


def _row_digest(rows: Rows) -> Floats:
    digest = hashlib.sha256()
    for block, weights in rows.blocks():
        parts = (block.data, block.indices, block.indptr) if rows.is_sparse else (block,)
        for part in (*parts, weights):
            digest.update(np.ascontiguousarray(part, np.float64).data)
    return np.frombuffer(digest.digest(), np.uint32).astype(np.float64)


def _fingerprint(own: ConvexSet, description: Description) -> str:
    """Two digests: of every bit, and of what no release or processor rounds differently."""
    size = description.dimension or 2
    moments = description.moments or own.moments(size)
    probe = np.cos(np.arange(1.0, size + 1))[None]
    shape = own.rows.total(_row_digest) if isinstance(own, Hull) else own.extreme_points(probe)
    lasting = [shape] if isinstance(own, Hull) else [shape.astype(np.float32)]
    if description.uncertain or not isinstance(own, Hull):
        lasting += [each.astype(np.float32) for each in (moments.low, moments.high)]
    if description.gaps:
        lasting.append(description.gaps.weights.astype(np.float32))
    if description.uncertain:
        lasting.append((own.extreme_points(probe) @ probe[0]).astype(np.float32))
    kind = repr((type(own).__name__, description.k)).encode()
    return "-".join(
        hashlib.sha256(kind + b"".join(part.tobytes() for part in parts)).hexdigest()
        for parts in ((moments.mean, moments.low, moments.high, shape), lasting)
    )
