"""The handshake and the two moves of the exact game. Vectors are in the holder's own units."""

from dataclasses import dataclass, replace

import numpy as np

from nashplane.arrays import Floats
from nashplane.protocol.private import Policy
from nashplane.protocol.view import Gaps

# A question holds at most this many normals.
MAX_FAN = 64
# Above this dimension no d x d matrix is formed or sent.
MAX_CURVED_DIMENSION = 512
# Up to this one, curvature serves dense rows however few they are.
NARROW = 128


def is_wide(rows: int, dimension: int) -> bool:
    """Whether rows are so few for their width that projections serve better than curvature."""
    return dimension > MAX_CURVED_DIMENSION or (dimension > NARROW and rows < 8 * dimension)


def is_same_origin(one: Floats | None, other: Floats | None) -> bool:
    return one is other if one is None or other is None else np.array_equal(one, other)


@dataclass(frozen=True, eq=False)
class Describe:
    """Who are you? `dimension` tells a set that has none of its own where it is used.

    A `fingerprint` costs a pass over the rows, so it comes only on request.
    """

    dimension: int | None = None
    fingerprint: bool = False


@dataclass(frozen=True, eq=False)
class Moments:
    """A point of the set (the mean of its rows), a box around the set, and the rows' spread.

    `deviation` is each column's standard deviation. `correlation` may come from a sample of rows.
    """

    mean: Floats
    low: Floats
    high: Floats
    deviation: Floats | None = None
    correlation: Floats | None = None


@dataclass(frozen=True)
class Category:
    """A text column. Each of its values is the coordinate named `column=value`."""

    column: str
    values: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Description:
    """The handshake. A private holder sends `policy`, and neither `moments` nor `fingerprint`.

    `serves` names the question types it answers. A class of rows has a number of `rows`, their
    total `weight`, and `k` = 1/cap. `fingerprint` changes when the set does. `instance` is drawn
    when the holder starts, and shows whether two connections lead to the same one.

    A private holder that picks its class by a label sends no `weight`, and `rows` counts its whole
    table: the size of the class is then known only with noise.
    """

    serves: tuple[str, ...]
    dimension: int | None = None
    columns: tuple[str, ...] = ()
    categories: tuple[Category, ...] = ()
    rows: int | None = None
    weight: float | None = None
    k: float | None = None
    uncertain: bool = False
    moments: Moments | None = None
    policy: Policy | None = None
    fingerprint: str = ""
    instance: str = ""
    #: The request's origin, if this player answers relative to it.
    origin: Floats | None = None
    #: The k of a class's hard margin: 1, or the weight of a lighter row.
    hard_k: float | None = None
    #: The classes of a site that holds several. The rest then describes the site as a whole,
    #: without `moments`, and every other question must name a label.
    classes: tuple["HeldClass", ...] = ()
    #: The label of a site that holds one class, if its table has a label column.
    label: str = ""
    #: How many sites or shards hold the rows, if they are best asked as a team. Otherwise 0.
    parts: int = 0
    #: How many values the rows store, if the player serves `Newton`.
    entries: int | None = None
    #: An exact holder's empty cells, if it has any. It has no `moments` until a view fills them.
    gaps: Gaps | None = None
    #: How many rows of an exact site's table were left out because they have no label.
    unlabelled: int = 0
    #: The text of the study's schema, if the site was given one.
    study: str = ""
    #: The columns that an exact site has left out by itself, as identifiers or dates.
    left_out: tuple[str, ...] = ()
    #: For a table with no names, the numbers of its columns in its file, unless they are all.
    places: tuple[int, ...] = ()


@dataclass(frozen=True, eq=False)
class HeldClass:
    """One class of a site, under the site's own spelling of its label."""

    label: str
    description: Description


@dataclass(frozen=True, eq=False)
class Extreme:
    """For each row w of `normals`, a point of your set with the least <x, w>.

    `k` replaces a hull's own 1/cap. `curvature` asks for the curvature at the first normal too.
    """

    normals: Floats
    k: float | None = None
    curvature: bool = False

    def mirrored(self) -> "Extreme":
        return Extreme(-self.normals, self.k, self.curvature)


@dataclass(frozen=True, eq=False)
class Extremes:
    """One point for each normal.

    A hull adds `thresholds`: for each normal, the last score inside its tail of weight k and the
    first outside it. They differ only where the tail ends exactly between two rows, or takes all
    of them (then the second repeats the first). `curvature` estimates minus the derivative of the
    first point with respect to its normal.
    """

    points: Floats
    thresholds: Floats | None = None
    curvature: Floats | None = None


@dataclass(frozen=True, eq=False)
class Parameter:
    """One argument of a built-in space."""

    name: str
    value: Floats


@dataclass(frozen=True, eq=False)
class SpaceSpec:
    """A built-in space and its arguments, or the name of one that the holder has installed."""

    name: str
    parameters: tuple[Parameter, ...] = ()


@dataclass(frozen=True, eq=False)
class Project:
    """The point x of your set with the least norm of (x - target) / scale.

    An `accuracy` above 0 allows an error of about that share of the distance. If `normals` are
    given, their extreme points come back in the same reply.
    """

    target: Floats
    space: SpaceSpec
    scale: Floats | None = None
    k: float | None = None
    accuracy: float = 0.0
    normals: Floats | None = None

    def mirrored(self) -> "Project":
        return self if self.normals is None else replace(self, normals=-self.normals)


@dataclass(frozen=True, eq=False)
class Projection:
    """The best response to a target."""

    point: Floats
    extremes: Extremes | None = None
