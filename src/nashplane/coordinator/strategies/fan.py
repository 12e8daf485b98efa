"""The default strategy: a double-oracle method that sends a fan of hyperplanes each round."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from nashplane.arrays import Floats
from nashplane.coordinator.game import Game
from nashplane.coordinator.strategies.budget import Budget
from nashplane.coordinator.strategies.bundle import Bundle
from nashplane.coordinator.strategies.opening import gaussian_normals
from nashplane.coordinator.strategies.responses import accelerated_responses
from nashplane.errors import InputError
from nashplane.geometry.restricted import is_euclidean
from nashplane.protocol.game import MAX_CURVED_DIMENSION, MAX_FAN, is_wide
from nashplane.spaces.lp import Lp

# Proximal steps, as multiples of Newton's, with the most useful first.
STEPS = 10 ** np.array([0, -0.4, 0.4, -0.8, 0.8, -0.2, 0.2, -1, 1, -0.6, 0.6])
# Below this gap the normal moves too little to change the curvature of a class of rows.
SETTLED_GAP = 1e-2


@dataclass(frozen=True)
class Fan:
    """Up to `width` normals a round, from the best so far toward the restricted game's.

    With `curvature`, most are proximal steps in the metric that the players report. With
    `responses`, wide rows start by best responses. A fan of one with neither is Wolfe's algorithm.
    """

    width: int = 16
    curvature: bool = True
    responses: bool = True

    def __post_init__(self) -> None:
        if not 1 <= self.width <= MAX_FAN:
            raise InputError(f"a fan holds 1 to {MAX_FAN} normals, not {self.width}")

    def play(self, game: Game) -> Iterator[None]:
        if self.responses and _suits_responses(game):
            yield from accelerated_responses(game)
        curved = self.curvature and isinstance(game.space, Lp)
        curved = curved and game.dimension <= MAX_CURVED_DIMENSION
        steps = STEPS[: (2 * self.width + 2) // 3]
        lines = _line(self.width), _line(self.width - len(steps))
        bundle, budget = Bundle(game), Budget(game)
        anchor = game.means[0] - game.means[1]
        normals = self._opening(game, curved)
        center, merit = normals[0], -np.inf
        bends: list[Floats] = []
        settled_gap = SETTLED_GAP if game.match.has_rows else 0
        while True:
            asking = curved and (not bends or game.upper - game.lower > settled_gap * game.upper)
            first, second = game.extremes(budget.trim(normals, center), asking)
            yield
            # Until a normal separates, widths are compared on the plane <anchor, w> = 1.
            units, widths = game.answered
            merits = np.where(widths > 0, widths, widths / np.maximum(units @ anchor, 1e-100))
            if merits.max() > merit:
                center, merit = units[merits.argmax()], merits.max()
                game.opening.normal = center
            bundle.add(first.points, second.points)
            toward = bundle.solve(center)
            game.opening.points = bundle.support
            yield
            budget.note(game.upper - game.lower)
            if asking:
                bends = [each.curvature for each in (first, second) if each.curvature is not None]
            normals = center + lines[bool(bends)] * (toward - center)
            if game.pair.payoffs is None:
                # The pair's own hyperplane gives the payoffs. In most spaces it is `toward`.
                same = np.abs(game.pair.normal - toward).max() < 1e-12
                normals[slice(0, 1) if same else slice(1, 2)] = game.pair.normal
            if bends:
                stepped = bundle.step(
                    center, max(merit, 0), sum(bends[1:], bends[0]), anchor, steps
                )
                normals = np.concatenate([stepped[:3], normals[:2], stepped[3:], normals[2:]])

    def _opening(self, game: Game, curved: bool) -> Floats:
        if game.opening.normal is not None:
            return game.opening.normal[None]
        guesses = gaussian_normals(game) if curved else None
        return game.pair.normal[None] if guesses is None else guesses[: self.width]


@cache
def _line(count: int) -> Floats:
    """Shares of the way from the best normal to the restricted game's, as a column."""
    return np.geomspace(1, 0.02, count)[:, None]


def _suits_responses(game: Game) -> bool:
    descriptions = game.match.descriptions
    return (
        is_euclidean(game.space)
        and isinstance(game.frame.original_space, Lp)
        and all(each.rows and not each.uncertain for each in descriptions)
        and is_wide(sum(each.rows or 0 for each in descriptions), game.dimension)
    )
