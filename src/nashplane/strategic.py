"""A player that answers for another set than its own, and what that gains it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nashplane.api import solve
from nashplane.coordinator.result import Result
from nashplane.errors import InputError
from nashplane.hosting.seating import Party
from nashplane.sets.ball import Ball
from nashplane.sets.base import ConvexSet
from nashplane.sets.minkowski import MinkowskiSum


class Strategic(MinkowskiSum):
    """A player that answers for its set moved and inflated. No check can tell: that is a set too.

    Parameters
    ----------
    truth : ConvexSet
        The set that the player really holds.
    shift : array_like of shape (d,), optional
        How far it pretends to have moved.
    inflate : float
        The radius of the Euclidean ball that it adds around each of its points.
    """

    def __init__(
        self, truth: ConvexSet, shift: ArrayLike | None = None, inflate: float = 0.0
    ) -> None:
        super().__init__(truth, Ball(inflate, center=shift))
        self.truth = truth


@dataclass(frozen=True)
class Gain:
    """What a lie is worth. Each payoff is the true set's signed distance from a hyperplane.

    Attributes
    ----------
    honest, lying : float
        The payoff when the player tells the truth, and when it lies.
    honest_result, lying_result : Result
        The two games. The second certifies only the distance to the set that was claimed.
    """

    honest: float
    lying: float
    honest_result: Result
    lying_result: Result

    @property
    def gain(self) -> float:
        return self.lying - self.honest


def gain_from_lying(player: Strategic, other: Party, **settings: Any) -> Gain:
    """Play once with the true set and once with the claimed one, and measure both on the true set.

    Parameters
    ----------
    player : Strategic
        The first player.
    other : ConvexSet, Connection or Team
        The second player.
    **settings
        As in `solve`.

    Returns
    -------
    Gain

    Raises
    ------
    InputError
        If either game finds no hyperplane between the sets, as after too large a lie.

    Examples
    --------
    >>> from nashplane import Ball, Strategic, gain_from_lying
    >>> found = gain_from_lying(Strategic(Ball(1, center=[3, 4]), inflate=1), Ball(1))
    >>> print(round(found.honest, 4), round(found.lying, 4), round(found.gain, 4))
    1.5 2.0 0.5
    """
    if not isinstance(player, Strategic):
        raise InputError(f"the player must be Strategic, not {type(player).__name__}")
    honest, lying = (solve(each, other, **settings) for each in (player.truth, player))
    truth = player.truth
    return Gain(_payoff(truth, honest, "true"), _payoff(truth, lying, "claimed"), honest, lying)


def _payoff(truth: ConvexSet, result: Result, which: str) -> float:
    if not result.lower or result.normal is None or result.offset is None:
        raise InputError(f"the {which} set gives no hyperplane, and so no payoff: {result.reason}")
    nearest = np.asarray(truth.extreme_points(result.normal[None]))[0]
    return float(nearest @ result.normal - result.offset)
