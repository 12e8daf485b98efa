"""What a model remembers of its training rows: enough to know them again, but none of them."""

import hashlib
from typing import TYPE_CHECKING

import numpy as np

from nashplane.arrays import Floats
from nashplane.protocol.game import Description

if TYPE_CHECKING:
    from nashplane.coordinator.match import Match

# The digest of fewer rows could confirm a guess at them.
LEAST_ROWS = 10
# Means are compared to this share of a deviation, so that the rows' order does not matter.
RESOLUTION = 1e-4
# A value is far beyond this many deviations, or beyond twice as many if the rows' box is unknown.
FAR = 5.0


def digests(match: "Match", center: Floats, spread: Floats) -> dict[str, str]:
    """A digest of each class, and of each site's part of it, with the name of who holds those.

    It is that of the rows' number and mean. A private holder is known by its budget's name.
    """
    members = [each for members in match.federation.classes for each in members]
    held = [*zip(match.names, match.descriptions, strict=True)]
    held += [(each.site.name, each.description) for each in members]
    held += [(site.name, site.description) for site in match.federation.sites]
    found = ((_summary(own, center, _unit(center, spread)), name) for name, own in held)
    return {hashlib.sha256(text).hexdigest()[:12]: name for text, name in found if text}


def _summary(own: Description, center: Floats, unit: Floats) -> bytes:
    if own.policy:
        return own.policy.ledger.encode()
    if own.moments is None or (own.rows or 0) < LEAST_ROWS:
        return b""
    steps = np.round((own.moments.mean - center) / unit / RESOLUTION) + 0.0
    return np.r_[own.rows or 0, steps].astype("<f8").tobytes()


def usual_range(center: Floats, spread: Floats, match: "Match | None") -> Floats:
    """The least and the greatest value of each coordinate that is not far from the training rows.

    A range doubles until it holds them all, so that neither of its ends is a row's value.
    """
    reach, sides = FAR * _unit(center, spread), np.array([[-1], [1]])
    boxes = [own.moments for own in match.descriptions if own.moments] if match else []
    if match and len(boxes) == len(match.descriptions):
        farthest = np.max([sides * ([box.low, box.high] - center) for box in boxes], axis=0)
        return center + sides * reach * 2 ** np.ceil(np.log2(np.maximum(farthest / reach, 1)))
    low, high = center + sides * 2 * reach
    # A rare 1 among zeros is many deviations out, and is ordinary.
    is_share = (center >= 0) & (center <= 1)
    return np.where(is_share, [np.minimum(low, 0), np.maximum(high, 1)], [low, high])


def _unit(center: Floats, spread: Floats) -> Floats:
    """The deviation, or for a constant column a little more than its rounding."""
    return np.maximum(spread, 1e-6 * np.abs(center) + 1e-300)
