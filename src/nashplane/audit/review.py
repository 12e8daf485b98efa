"""What a transcript shows: the replies by kind, the rows they disclose, and the budget spent."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from os import PathLike

import numpy as np

from nashplane.accounting import Budget
from nashplane.audit.disclosure import Disclosure, Examiner, Point
from nashplane.audit.views import Sent, examine_views
from nashplane.columns.schema import Schema
from nashplane.columns.study import StudySchema
from nashplane.errors import InputError
from nashplane.players.transcript import Reply, read_transcript
from nashplane.protocol import Replies
from nashplane.protocol.codec import encode_request
from nashplane.protocol.game import Description, Extreme, Extremes, Project, Projection
from nashplane.protocol.private import Release, Released, Reserved
from nashplane.protocol.scores import Histogram, ScoreCounts
from nashplane.protocol.tally import Bins, Tally
from nashplane.protocol.view import Split
from nashplane.rows.memory import Rows
from nashplane.sources.table import DEFAULTS, TableSource, read_table
from nashplane.tables.categories import class_position
from nashplane.tables.formats import blaming
from nashplane.tables.gaps import has_gaps
from nashplane.tables.loading import load
from nashplane.tables.options import TableOptions


@dataclass(frozen=True)
class Review:
    """A transcript, examined. `share` is the part of a private holder's `budget` that it spent.

    `exact` counts the replies with no noise that depend on the rows.
    """

    replies: Counter[str]
    exact: int
    rows: int
    disclosure: Disclosure
    budget: Budget | None
    share: float
    #: Rows that have no label were not served, and have no number here.
    unlabelled: int = 0


def review_files(
    transcript: str | PathLike[str], table: str | PathLike[str], options: TableOptions = DEFAULTS
) -> Review:
    """Review a transcript against a table, read in the columns that its handshake declared."""
    own = _handshake(transcript)
    schema = Schema.of(own)
    study = StudySchema.from_json(own.study) if own.study else None
    options = replace(options, categories=schema.text, schema=study)
    if own.policy:
        options = options.for_private_holder()
    if not own.classes:
        source = read_table(table, options, served=False, names=schema.inputs)
        return review(transcript, Rows(source.matrix(own.columns), source.weights))
    labels = tuple(each.label for each in own.classes)
    if own.policy and options.label:
        options = replace(options, categories={**schema.text, options.label: labels})
    with blaming(table):
        contents = load(table, options, False, schema.inputs)
        if not contents.classes:
            raise InputError("the transcript is about several classes: give --label")
        source, codes = TableSource(contents, options), contents.extras["labels"]
        places = {
            each: np.flatnonzero(codes == class_position(contents.classes, each)) for each in labels
        }
    matrix, weights = source.matrix(own.columns), source.weights
    classes = {
        label: Rows(matrix, None if weights is None else weights[index], index)
        for label, index in places.items()
        if len(index)
    }
    return review(transcript, classes)


def review(transcript: str | PathLike[str], rows: Rows | Mapping[str, Rows]) -> Review:
    """Review a transcript against rows in the holder's own column order, or each class's."""
    site, classes = _handshake(transcript), rows if isinstance(rows, Mapping) else {"": rows}
    described = {each.label: each.description for each in site.classes} or {"": site}
    for label, held in classes.items():
        _check_rows(described.get(label, site), held)
    replies, exact = Counter[str](), 0
    costs = defaultdict[Split | None, dict[int, float]](dict)
    points, viewed = defaultdict[str, list[Point]](list), defaultdict[str, list[Sent]](list)
    for whole in read_transcript(transcript):
        if whole is None or isinstance(whole.answer, str | Reserved):
            replies[_kind(whole)] += 1
            continue
        parts = _parts(whole)
        replies.update(map(_kind, parts))
        if any(paid := [_cost(part, site) for part in parts]):
            # Histograms of several classes are one release, and a resend is paid for once.
            is_one = all(isinstance(part.answer, ScoreCounts) for part in parts)
            key = hash(encode_request(whole.request.stamped(run="")))
            view = whole.request.parts[0].view
            costs[view.split if view else None][key] = max(paid) if is_one else sum(paid)
        elif not (isinstance(whole.answer, Description) and whole.answer.policy):
            exact += len(parts)
        for part in parts:
            own = described.get(label := part.request.label, site)
            if part.request.view:
                viewed[label].append((part.request, _about_zero(part, own)))
            else:
                points[label] += _in_own_order(part, own)
    budget = Budget(site.policy.epsilon, site.policy.delta) if site.policy else None
    found = Disclosure()
    for label, held in classes.items():
        if points[label] and not has_gaps(held.matrix[held.index]):
            found += Examiner(held).examine(points[label])
        found = sum(examine_views(held, Schema.of(site), viewed[label]), found)
    count = sum(held.count for held in classes.values())
    return Review(replies, exact, count, found, budget, _spent(costs), site.unlabelled)


def _spent(costs: Mapping[Split | None, dict[int, float]]) -> float:
    """The two sides of a split have no row in common, so only the dearer one counts."""
    dearer = defaultdict[Split | None, float](float)
    for side, paid in costs.items():
        split = side and replace(side, held_out=False)
        dearer[split] = max(dearer[split], sum(paid.values()))
    return sum(dearer.values())


def _check_rows(own: Description, rows: Rows) -> None:
    # A holder that hides its class's size declares the length of the whole table.
    is_hidden = own.policy is not None and own.weight is None
    if own.dimension != rows.dimension or (own.rows != rows.count and not is_hidden):
        raise InputError(
            f"the transcript is about {own.rows} rows of {own.dimension} columns, "
            f"but the table has {rows.count} rows of {rows.dimension}"
        )
    if own.uncertain:
        raise InputError("the audit cannot trace the points of uncertain rows")


def _parts(reply: Reply) -> list[Reply]:
    """What a reply says of each class."""
    request, answer = reply.request, reply.answer
    if isinstance(answer, Replies):
        pairs = zip(request.parts, answer.replies, strict=False)
        return [Reply(asked, each.answer) for asked, each in pairs]
    if isinstance(answer, Description) and answer.classes:
        return [Reply(replace(request, label=own.label), own.description) for own in answer.classes]
    return [reply]


def _handshake(transcript: str | PathLike[str]) -> Description:
    """The holder's last description of itself in its own columns."""
    descriptions = [
        reply.answer
        for reply in read_transcript(transcript)
        if reply
        and isinstance(reply.answer, Description)
        and not (reply.request.columns or reply.request.label or reply.request.view)
    ]
    if not descriptions:
        raise InputError(f"{transcript} holds no handshake, so there is no run to audit")
    if descriptions[-1].rows is None:
        raise InputError(f"{transcript} is about a set that has no rows to disclose")
    return descriptions[-1]


def _kind(reply: Reply | None) -> str:
    if reply is None:
        return "unreadable"
    if isinstance(reply.answer, str):
        return "refusal"
    question = reply.request.question
    return question.statistic if isinstance(question, Release) else type(question).__name__.lower()


def _cost(reply: Reply, own: Description) -> float:
    """The share of the budget that a reply took; 0 for one without noise."""
    match reply.request.question, reply.answer:
        case Release(share=share), Released(deviation=deviation) if deviation:
            return share
        case Histogram(share=share), ScoreCounts(deviation=deviation) if deviation:
            return share or (2 / (deviation * own.policy.mu) ** 2 if own.policy else 1.0)
    return 0.0


def _about_zero(reply: Reply, own: Description) -> list[Point]:
    """A reply's points, without any origin that its request named."""
    points = list(_points(reply, own))
    if (origin := reply.request.origin) is None or isinstance(reply.answer, Released):
        return points
    return [Point(each.values + origin, each.normal, each.k) for each in points]


def _in_own_order(reply: Reply, own: Description) -> list[Point]:
    """A reply's points, unless they are about other columns than the holder has now."""
    points, asked = _about_zero(reply, own), reply.request.columns
    if not (asked and own.columns):
        return [each for each in points if len(each.values) == own.dimension]
    order, missing, _ = Schema.of(own).align(asked)
    if missing:
        return []
    return [
        Point(each.values[order], None if each.normal is None else each.normal[order], each.k)
        for each in points
    ]


def _points(reply: Reply, own: Description) -> Iterator[Point]:
    """The points of the set that a reply holds, in the rows' units."""
    question, answer = reply.request.question, reply.answer
    if isinstance(answer, Projection):
        yield Point(answer.point)
        answer = answer.extremes or answer
    match question, answer:
        case Extreme(normals=normals, k=k) | Project(normals=normals, k=k), Extremes(points=points):
            assert normals is not None
            for point, normal in zip(points, normals, strict=True):
                yield Point(point, normal, k or own.k or 1.0)
        case Tally() as asked, Bins() as bins:
            yield from _points_of_bins(asked, bins)
        case _, Description(moments=moments, weight=weight) if moments and weight:
            yield Point(moments.mean, np.zeros_like(moments.mean), weight)
        case Release(statistic="extreme", view=view) as asked, Released(values=values):
            assert asked.normal is not None
            shift = 0 if asked.shift is None else asked.shift
            # A view that loses a direction gives no point in the rows' units.
            with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError):
                point, normal = view.restore(values * asked.radius + shift), view.pull(asked.normal)
                if np.isfinite([point, normal]).all() and np.abs(normal).max() < 1e100:
                    yield Point(point, normal, asked.k)


def _points_of_bins(question: Tally, bins: Bins) -> Iterator[Point]:
    """The mean of each bin, which is a row if it holds only one, and that of all up to its edge."""
    for normal, weights, sums in zip(question.normals, bins.weights, bins.sums, strict=True):
        below, tails = weights.cumsum(), sums.cumsum(axis=0)
        for at in np.flatnonzero(weights > 0):
            yield Point(question.center + sums[at] / weights[at])
            yield Point(question.center + tails[at] / below[at], normal, float(below[at]))
    if bins.band and bins.band.weight > 0:
        yield Point(question.center + bins.band.mean)
