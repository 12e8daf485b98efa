"""A game flattened to two dimensions. Shapes are arrays of (x, y) rows, with NaN between parts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from nashplane.arrays import Floats, Indices
from nashplane.coordinator.result import Result, Round, Status
from nashplane.protocol.game import MAX_FAN
from nashplane.rows.memory import Rows
from nashplane.sets.base import ConvexSet
from nashplane.sets.hull import Hull
from nashplane.sources.plain import PlainSource

MAX_SNAPSHOTS = 200
MAX_ROWS = 1500
MAX_UNCERTAIN_ROWS = 150
NOTHING = np.empty((0, 2))


@dataclass(frozen=True)
class Snapshot:
    """One round: the candidate pair, its hyperplane, and the ball that has the pair as diameter.

    A scene's last snapshot shows the result, and has no `record`.
    """

    number: int
    record: Round | None
    points: Floats
    line: Floats
    ball: Floats


@dataclass(frozen=True)
class Body:
    """One player's set, some of its rows, and the uncertainty around some of those."""

    outline: Floats
    rows: Floats
    uncertainty: Floats


@dataclass(frozen=True)
class Scene:
    """`window` holds the lower left and the upper right corner of what is worth showing."""

    planar: bool
    labels: tuple[str, str]
    window: Floats
    bodies: list[Body]
    snapshots: list[Snapshot]

    @property
    def to_scale(self) -> bool:
        """Whether both axes should have the same unit, so that right angles look right."""
        width, height = self.window[1] - self.window[0]
        return self.planar and height / 4 < width < height * 4


@dataclass(frozen=True)
class _View:
    """Two axes through `origin` that are orthonormal once the columns are divided by `scale`."""

    origin: Floats
    axes: Floats
    scale: Floats

    @property
    def normals(self) -> Floats:
        return self.axes / self.scale

    def project(self, points: Floats) -> Floats:
        return (points - self.origin) @ self.normals.T


def build_scene(result: Result, parties: Sequence[object] = (), with_points: bool = True) -> Scene:
    """The scene of a run. The sets are drawn if both `parties` are sets.

    Without `with_points`, nothing in the scene is computed from the candidate points.
    """
    played = _sample(result.history)
    records = [*played, _ending(result)]
    if not with_points or result.upper is None:
        # A descent's only points are those of the game that it started from.
        records = [replace(each, points=None) for each in records]
    assert records[-1].normal is not None
    size = len(records[-1].normal)
    scale = np.ones(size) if result.scale is None else result.scale
    planar = size == 2
    view = _View(np.zeros(2), np.eye(2), np.ones(2)) if planar else _projection(records, scale)
    sets = [party for party in parties if isinstance(party, ConvexSet)]
    bodies = [_body(each, result, view, planar) for each in sets] if len(sets) == 2 else []
    pairs = [view.project(np.array(each.points)) if each.points else NOTHING for each in records]
    shapes = [shape for body in bodies for shape in (body.outline, body.rows, body.uncertainty)]
    balls = [_ball(pair, result, scale) if planar and bodies else NOTHING for pair in pairs]
    shapes += [*pairs, balls[-1]]
    if not any(map(len, shapes)):
        reach = max((each.upper for each in records if each.upper < np.inf), default=0) / 2 or 1
        center = view.project(_crossing(records, scale))
        shapes = [center + reach * np.outer([-1, 1], scale if planar else [1, 1])]
    # The middle of the final line is its nearest point, which brings it into view.
    line = _line(records[-1], pairs[-1], view, _window(np.vstack(shapes)))
    window = _window(np.vstack([*shapes, line[:1] / 2 + line[1:] / 2]))
    lines = [_line(each, pair, view, window) for each, pair in zip(records, pairs, strict=True)]
    if result.status == Status.OVERLAPPING:
        lines[-1] = balls[-1] = NOTHING
    numbers = [each.number for each in records]
    snapshots = [*map(Snapshot, numbers, [*played, None], pairs, lines, balls)]
    labels = ("across the final hyperplane", "along it, where play moved most")
    if planar:
        first, second = result.columns or ("first coordinate", "second coordinate")
        labels = (first, second)
    return Scene(planar, labels, window, bodies, snapshots)


def _spread(count: int, most: int) -> Indices:
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.int64)


def _sample(history: Sequence[Round]) -> list[Round]:
    """The early rounds and a sample of the later ones."""
    half = MAX_SNAPSHOTS // 2
    early, late = history[:half], history[half:]
    return [*early, *(late[index] for index in _spread(len(late), half - 1))]


def _ending(result: Result) -> Round:
    """The result's points and hyperplane, in the form of a round."""
    last = Round(result.rounds, "", 0, 0, 0)
    if result.upper is not None:
        return replace(last, points=result.points, normal=result.normal, offset=result.offset)
    # A descent that stopped before its first step has no classifier.
    normal = np.zeros(_dimension(result)) if result.coef is None else result.coef
    return replace(last, normal=normal, offset=-(result.intercept or 0.0))


def _dimension(result: Result) -> int:
    known = [result.spread, result.scale, result.columns or None]
    known += [each.normal for each in result.history]
    return next((len(each) for each in known if each is not None), 2)


def _unit(vectors: Floats) -> Floats:
    largest = np.abs(vectors).max(axis=-1, keepdims=True)
    vectors = vectors / np.where(largest > 0, largest, 1)
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1)


def _crossing(records: list[Round], scale: Floats) -> Floats:
    """The point of the last hyperplane that comes nearest to lying on all the others."""
    planes = np.array(
        [np.append(r.normal * scale, r.offset or 0) for r in records if r.normal is not None]
    )
    lengths = np.linalg.norm(planes[:, :-1], axis=1, keepdims=True)
    planes /= np.where(lengths > 0, lengths, 1)
    point = np.linalg.lstsq(planes[:, :-1], planes[:, -1], rcond=1e-3)[0]
    return (point + (planes[-1, -1] - planes[-1, :-1] @ point) * planes[-1, :-1]) * scale


def _projection(records: list[Round], scale: Floats) -> _View:
    """Across the final hyperplane, and along it in the direction in which play moved most."""
    last = records[-1]
    assert last.normal is not None
    across = _unit(last.normal * scale)
    if last.points:
        origin = last.points[0] / 2 + last.points[1] / 2
        moves = (np.vstack([each.points for each in records if each.points]) - origin) / scale
    else:
        origin = _crossing(records, scale)
        moves = _unit(np.array([r.normal for r in records if r.normal is not None]) * scale)
    # A game that never moved sideways still needs a second axis.
    spare = np.eye(1, len(scale), int(np.abs(across).argmin()))
    moves = np.vstack([moves / (np.abs(moves).max() or 1), 1e-6 * spare])
    along = np.linalg.svd(moves - np.outer(moves @ across, across), full_matrices=False)[2][0]
    return _View(origin, np.array([across, along - (along @ across) * across]), scale)


def _circle(count: int) -> Floats:
    """Directions once around, ending where they began, and none of them along an axis."""
    angles = np.linspace(0, 2 * np.pi, count) + 1e-6
    return np.column_stack([np.cos(angles), np.sin(angles)])


def _body(own: ConvexSet, result: Result, view: _View, planar: bool) -> Body:
    if own.columns:
        own = PlainSource(own).select(result.columns)
    outline = rows = uncertainty = NOTHING
    if result.margin != "ramp":
        played = own.capped(result.k) if isinstance(own, Hull) and result.k else own
        outline = _outline(played, view, 4 if planar else 1)
    if isinstance(own, Hull) and isinstance(own.rows, Rows):
        shown = _spread(own.rows.count, MAX_ROWS)
        scores = own.rows.centered_scores(view.normals, own.rows.index[shown])
        rows = scores.T + view.project(own.rows.center)
        if planar and own.uncertainty:
            few = _spread(len(shown), MAX_UNCERTAIN_ROWS)
            moves = np.vstack([own.uncertainty.worst_moves(_circle(33)), [np.nan, np.nan]])
            sizes = own.uncertainty.sizes
            sizes = sizes[shown[few], None] if sizes.ndim else sizes
            uncertainty = (rows[few, None] + sizes * moves).reshape(-1, 2)
    return Body(outline, rows, uncertainty)


def _outline(own: ConvexSet, view: _View, fans: int) -> Floats:
    """The set's shadow, traced by its extreme points."""
    sides = view.project(own.extreme_points(np.vstack([view.normals, -view.normals])))
    extent = np.ptp(sides, axis=0)
    directions = _unit(_circle(fans * MAX_FAN) / np.where(extent > 0, extent, 1))
    parts = np.split(directions, fans)
    return np.vstack([view.project(own.extreme_points(part @ view.normals)) for part in parts])


def _ball(pair: Floats, result: Result, scale: Floats) -> Floats:
    if not len(pair):
        return NOTHING
    radius = result.space.norm((pair[0] - pair[1]) / scale) / 2
    sphere = [direction / result.space.norm(direction) for direction in _circle(97)]
    return pair.mean(axis=0) + radius * scale * np.array(sphere)


def _window(points: Floats) -> Floats:
    low, high = np.nanmin(points, axis=0), np.nanmax(points, axis=0)
    extent = high - low
    padding = np.where(extent > 1e-12 * extent.max(), 0.08 * extent, extent.max() / 2 or 1)
    return np.array([low - padding, high + padding])


def _line(record: Round, pair: Floats, view: _View, window: Floats) -> Floats:
    """Where the hyperplane cuts the view, slid to pass through the pair's midpoint if known."""
    if record.normal is None or record.offset is None:
        return NOTHING
    normal = (view.axes * view.scale) @ record.normal
    level = normal @ pair.mean(axis=0) if len(pair) else record.offset - record.normal @ view.origin
    center, size = window.mean(axis=0), window[1] - window[0]
    length = np.hypot(*(normal * size))
    if not length:
        return NOTHING
    unit = normal * size / length
    foot = (level - normal @ center) / length * unit
    return center + size * (foot + 3 * np.outer([-1, 1], [-unit[1], unit[0]]))
