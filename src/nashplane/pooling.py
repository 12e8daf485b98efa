"""The spread of a union of rows, from the moments of its parts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nashplane.arrays import Floats
from nashplane.protocol.game import Moments
from nashplane.spaces.lp import p_norms


class Pooled(NamedTuple):
    """The union's mean and deviation. `within` and `between` split the latter, a row a part."""

    mean: Floats
    deviation: Floats
    within: Floats
    between: Floats


def pool(parts: Sequence[Moments], shares: Floats) -> Pooled:
    """Pool parts that hold these shares of the weight, without overflow or cancellation."""
    means = np.array([each.mean - parts[0].mean for each in parts])
    shift, roots = shares @ means, np.sqrt(shares)[:, None]
    within, between = roots * np.array([each.deviation for each in parts]), roots * (means - shift)
    deviation = p_norms(np.vstack([within, between]).T, 2)
    return Pooled(parts[0].mean + shift, deviation, within, between)
