"""The default strategy: a double-oracle method that sends a fan of hyperplanes each round."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import takewhile

import numpy as np

from nashplane.arrays import Floats
from nashplane.coordinator.game import Game, Slabs
from nashplane.coordinator.strategies import choice
from nashplane.coordinator.strategies.bundle import Bundle
from nashplane.coordinator.strategies.cost_model import CostModel
from nashplane.coordinator.strategies.cutting_planes import cutting_planes
from nashplane.coordinator.strategies.gaussian import gaussian_normals
from nashplane.coordinator.strategies.interior import interior_point
from nashplane.coordinator.strategies.responses import accelerated_responses
from nashplane.coordinator.strategies.shares import play_shares
from nashplane.errors import InputError
from nashplane.protocol.game import MAX_CURVED_DIMENSION, MAX_FAN
from nashplane.spaces.lp import Lp

# Proximal steps, as multiples of Newton's, with the most useful first.
STEPS = 10 ** np.array([0, -0.4, 0.4, -0.8, 0.8, -0.2, 0.2, -1, 1, -0.6, 0.6])
# Below this gap the normal moves too little to change the curvature of a class of rows.
SETTLED_GAP = 1e-2
# A fan that must be cut keeps first this many proximal steps, and then this many line normals.
LEADING_STEPS, LEADING_LINE = 3, 2


@dataclass(frozen=True)
class Fan:
    """Up to `width` normals a round, from the best so far toward the restricted game's.

    With `curvature`, most are proximal steps in the metric that the players report. With
    `responses`, wide rows start by best responses. The interior-point method takes over where the
    cost model says so; `interior` may demand or forbid it. A fan of one with none of the three is
    Wolfe's algorithm.
    """

    width: int = 16
    curvature: bool = True
    responses: bool = True
    interior: bool | None = None

    def __post_init__(self) -> None:
        if not 1 <= self.width <= MAX_FAN:
            raise InputError(f"a fan holds 1 to {MAX_FAN} normals, not {self.width}")

    def play(self, game: Game) -> Iterator[None]:
        opening = self._opening(game)
        if self.may_go_inside(game):
            handover = choice.Handover(game, game.tol)
            if not (self.interior or handover.is_due(game.gap)):
                yield from takewhile(lambda _: not handover.is_due(game.gap), opening)
                yield
            yield from interior_point(game)
        # Where floating point stops one method, another may still go on.
        yield from opening
        if self.responses and choice.opening_for(game) is choice.Opening.RESPONSES:
            yield from self._double_oracle(game)

    def searches_inside(self, game: Game, is_fine: bool) -> bool:
        """Whether a search over k should start with one run of the interior-point method."""
        wanted = self.interior
        return self.may_go_inside(game) and (wanted or choice.searches_inside(game, is_fine))

    def may_go_inside(self, game: Game) -> bool:
        """Whether the interior-point method is allowed."""
        return self.interior is not False and choice.allows_interior(game)

    def _opening(self, game: Game) -> Iterator[None]:
        match self.responses and choice.opening_for(game):
            case choice.Opening.RESPONSES:
                return accelerated_responses(game)
            case choice.Opening.SHARES:
                return play_shares(game)
            case choice.Opening.PROGRAM:
                return cutting_planes(game)
        return self._double_oracle(game)

    def _double_oracle(self, game: Game) -> Iterator[None]:
        """Ask along a fan, solve the game between the points seen so far, and aim the next fan."""
        curved = self.curvature and isinstance(game.space, Lp)
        curved = curved and game.dimension <= MAX_CURVED_DIMENSION
        bundle, costs, anchor = Bundle(game), CostModel(game), game.means[0] - game.means[1]
        normals = _first_normals(game, curved)[: self.width]
        center, merit, hessian = normals[0], -np.inf, None
        while True:
            asking = curved and (hessian is None or _curvature_may_change(game))
            slabs = game.slabs(costs.trim(normals, center), asking)
            yield
            merits = _merits(slabs, anchor)
            if merits.max() > merit:
                center, merit = slabs.normals[merits.argmax()], merits.max()
            bundle.add(*(each.points for each in slabs.answers))
            toward = bundle.solve(center)
            game.remember(normal=center, points=bundle)
            yield
            costs.note(game.upper - game.lower)
            hessian = _joint_curvature(slabs) if asking else hessian
            if hessian is None:
                normals = _line_normals(game, center, toward, self.width)
            else:
                steps = STEPS[: (2 * self.width + 2) // 3]
                line = _line_normals(game, center, toward, self.width - len(steps))
                stepped = bundle.step(center, max(merit, 0), hessian, anchor, steps)
                leading = stepped[:LEADING_STEPS], line[:LEADING_LINE]
                normals = np.concatenate([*leading, stepped[LEADING_STEPS:], line[LEADING_LINE:]])


def _first_normals(game: Game, curved: bool) -> Floats:
    if game.warm_start.normal is not None:
        return game.warm_start.normal[None]
    guesses = gaussian_normals(game) if curved else None
    return game.pair.normal[None] if guesses is None else guesses


def _curvature_may_change(game: Game) -> bool:
    return game.upper - game.lower > (SETTLED_GAP if game.match.has_rows else 0) * game.upper


def _joint_curvature(slabs: Slabs) -> Floats | None:
    known = [each.curvature for each in slabs.answers if each.curvature is not None]
    return sum(known[1:], known[0]) if known else None


def _merits(slabs: Slabs, anchor: Floats) -> Floats:
    """The widths. Those of normals that do not separate are taken on the plane <anchor, w> = 1."""
    widths = slabs.widths
    if min(widths.tolist()) > 0:
        return widths
    return np.where(widths > 0, widths, widths / np.maximum(slabs.normals @ anchor, 1e-100))


def _line_normals(game: Game, center: Floats, toward: Floats, count: int) -> Floats:
    """Normals from the restricted game's back to the best so far."""
    normals = center + _line(count) * (toward - center)
    if game.pair.payoffs is None:
        # The pair's own hyperplane gives the payoffs. In most spaces it is `toward`, the first.
        own = 0 if np.abs(game.pair.normal - toward).max() < 1e-12 else 1
        normals[own : own + 1] = game.pair.normal
    return normals


@cache
def _line(count: int) -> Floats:
    """Shares of the way from the best normal to the restricted game's, as a column."""
    return np.geomspace(1, 0.02, count)[:, None]
