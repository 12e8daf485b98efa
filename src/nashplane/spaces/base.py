"""What the game needs to know about a normed space."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from nashplane.arrays import Floats
from nashplane.protocol.game import SpaceSpec


class Space(ABC):
    """A norm on coordinate vectors. A normal w acts on a point x by the plain sum <x, w>.

    A subclass defines `norm`, `dual_norm` and `duality_map`, and sets `smooth` to False if the
    unit ball has corners. For a norm of the form |L x|_p, `ChartedSpace` needs only L.
    """

    #: Whether the duality mapping is single-valued, as Theorem 4 assumes.
    smooth: bool = True

    @abstractmethod
    def norm(self, point: Floats) -> float:
        """The norm of a point."""

    @abstractmethod
    def dual_norm(self, normal: Floats) -> float:
        """The largest <x, normal> over points of norm 1."""

    @abstractmethod
    def duality_map(self, point: Floats) -> Floats:
        """A normal w with <point, w> = norm(point)^2 = dual_norm(w)^2: equation (10)."""

    def norms(self, points: Floats) -> Floats:
        """The norm of each row."""
        return np.array([self.norm(point) for point in points])

    def dual_norms(self, normals: Floats) -> Floats:
        """The dual norm of each row."""
        return np.array([self.dual_norm(normal) for normal in normals])

    def chart(self, dimension: int) -> tuple[Any, "Space"]:
        """A dense or sparse matrix L and a simpler space in which L x has the norm of x.

        None stands for the identity. Raises `InputError` if the dimension does not fit.
        """
        return None, self

    def spec(self) -> SpaceSpec:
        """How a question names this space."""
        return SpaceSpec(type(self).__name__)
