"""A class's rows as the view of a request had them, so that its points can be traced to rows."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from nashplane.audit.disclosure import Disclosure, Examiner, Point
from nashplane.columns.schema import ABSENT, Schema
from nashplane.features.maps import features_of
from nashplane.protocol import Request
from nashplane.protocol.codec import encode_request
from nashplane.protocol.game import Describe
from nashplane.protocol.view import NO_STEPS, RowView
from nashplane.rows.memory import Rows
from nashplane.sources.viewing import completed, kept

#: A request that names a view, and the points of its reply.
Sent = tuple[Request, Sequence[Point]]


def examine_views(rows: Rows, schema: Schema, sent: Sequence[Sent]) -> Iterator[Disclosure]:
    """What each view's points disclose, and what the means of two views do between them."""
    groups = defaultdict[bytes, list[Sent]](list)
    for request, points in sent:
        cells = replace(request.view or NO_STEPS, split=None, folds=None, resample=None, weights=())
        groups[_key(request, cells)] += [(request, points)] * bool(points)
    for same in filter(None, groups.values()):
        if (placed := _placed(rows, schema, same[0][0])) is not None:
            yield from _examine_subsets(*placed, same)


def _examine_subsets(rows: Rows, names: tuple[str, ...], sent: list[Sent]) -> Iterator[Disclosure]:
    """Views that agree in every cell, and differ only in the rows that they keep."""
    subsets = defaultdict[bytes, list[Sent]](list)
    for request, points in sent:
        subsets[_key(request, request.view)].append((request, points))
    view = sent[0][0].view or NO_STEPS
    seen = completed(rows, view)
    if view.features:  # The holder merges equal rows, and here each keeps its number.
        seen = Rows(features_of(view.features)(seen.matrix[seen.index]), seen.weights)
    examiner, means = Examiner(seen, rows.index), list[Point]()
    for same in subsets.values():
        request, weights = same[0][0], np.zeros(rows.matrix.shape[0])
        if chosen := kept(rows, names, (request.view or NO_STEPS).of_class(request.label)):
            weights[chosen.index] = chosen.weights
            own = weights[rows.index]
            found = [replace(each, weights=own) for _, points in same for each in points]
            yield examiner.examine(found)
            means += [each for each in found if each.normal is not None and not each.normal.any()]
    if len(subsets) > 1:
        yield replace(examiner.examine(means), points=0, rebuilt=0, equal_points=0)


def _key(request: Request, view: RowView | None) -> bytes:
    return encode_request(Request(Describe(), columns=request.columns, view=view))


def _placed(rows: Rows, schema: Schema, request: Request) -> tuple[Rows, tuple[str, ...]] | None:
    """The rows in the request's columns, and their names. None if these are another table's."""
    omit = (request.view or NO_STEPS).omit
    if not (schema.columns and (omit or request.columns)):
        return rows, schema.columns
    left = schema.without(omit)
    names = request.columns or left.columns
    indices, missing, unknown = left.align(names)
    if missing or unknown:
        return None
    own, is_placed = np.flatnonzero(np.isin(schema.columns, left.columns)), indices != ABSENT
    sources, factors = np.zeros(len(names), np.int64), np.zeros(len(names))
    sources[indices[is_placed]], factors[indices[is_placed]] = own[is_placed], 1
    # Another site's category is 0 times one of this site's, and so keeps its gaps.
    for name, places in left.others(names, indices).items():
        sources[places] = schema.origins.index(name)
    matrix = rows.matrix[:, sources]
    if rows.is_sparse:
        matrix.data = matrix.data * factors[matrix.indices]
    return Rows(matrix if rows.is_sparse else matrix * factors, rows.weights, rows.index), names
