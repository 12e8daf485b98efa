"""Gaussian noise that is safe in floating point, from a secure source that takes no seed."""

from functools import lru_cache
from typing import Any

import numpy as np
from opendp.domains import atom_domain, vector_domain
from opendp.measurements import make_gaussian
from opendp.metrics import l2_distance
from opendp.mod import enable_features

from nashplane.arrays import Floats

# OpenDP rounds to multiples of 2^GRID deviations, and adds an exactly sampled discrete Gaussian.
# Its default grid of 2^-1074 takes three times as long.
GRID = -60


@lru_cache(maxsize=16)
def unit_gaussian(size: int) -> Any:
    """OpenDP's mechanism that adds noise of deviation 1 to a vector."""
    enable_features("contrib")
    domain = vector_domain(atom_domain(T=float, nan=False), size=size)
    return make_gaussian(domain, l2_distance(T=float), scale=1.0, k=GRID)


def add_gaussian_noise(values: Floats, deviation: float) -> Floats:
    """`values` plus independent noise in every entry."""
    scaled = values / deviation
    if not np.isfinite(scaled).all():  # OpenDP would accept them without a word.
        raise FloatingPointError("a statistic of clipped rows must be finite")
    return np.array(unit_gaussian(len(scaled))(scaled)) * deviation
