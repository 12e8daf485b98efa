"""Which method the default strategy plays, and for how long.

The opening method has cheap rounds but may need very many. The interior-point method has a known
cost. So the opening is played for about that cost and then gives way, or for less if its rounds
are dear. Operation counts decide, the same on every machine and network, so that runs repeat.
"""

from enum import Enum, auto

import numpy as np

from nashplane.arrays import EPS
from nashplane.coordinator.game import Game
from nashplane.coordinator.strategies.cost_model import READ_COST, ROUND_COST
from nashplane.coordinator.strategies.roughness import POOLED_FROM
from nashplane.coordinator.strategies.shares import suits_shares
from nashplane.protocol.game import MAX_CURVED_DIMENSION, NARROW, Description, is_wide
from nashplane.protocol.interior import DENSE_SHARE, MAX_ENTRIES, MAX_SIDE, Newton
from nashplane.spaces.lp import Lp

ITERATIONS, ROUNDS_AN_ITERATION = 18, 3
# About this many rows for each column are multiplied out in every iteration, and the rest once.
UNPOOLED = 6
# In nanoseconds: a product within BLAS, a row's multipliers, and a number sent at 10 Gbit/s.
PRODUCT_COST, MULTIPLIER_COST, SENDING_COST = 0.025, 100.0, 6.4
# And for the openings: a bundle for each d^3, projections for each entry, a program for each n^2.
BUNDLE_COST, DESCENT_COST, DENSE_DESCENT_COST, PROGRAM_COST = 0.6, 5.0, 2.0, 750.0
# The products of the sums that teams' members send in a round, for each column.
SHARES_COST = 5000.0
# An opening that succeeds takes up to this many rounds. It gets none if the interior-point method
# costs fewer than `HOPELESS` of them, and all if that costs more than `HOPEFUL`.
OPENING_ROUNDS, HOPELESS, HOPEFUL = 45, 10, 25
# It may then spend this share of that cost. No more, since a real network's trips are dearer.
LENIENCE, MOST_ROUNDS = 0.25, 100
# Within this gap it may do so whatever its pace, for up to this many rounds.
NEAR_GAP, MOST_IF_NEAR = 0.01, 70
# Responses on dense rows are ten times quicker than the interior-point method, or hopeless. After
# this many rounds, a gap above this shows which. They are tried on up to so many rows a column.
TRIAL_ROUNDS, TRIAL_GAP, TRIAL_DEPTH = 6, 0.25, 16
# A search over k plays about this many games' worth of rounds. One that needs fine answers where
# the hulls nearly meet, as for a C, takes responses longer.
SEARCH_GAMES, FINE_GAMES = 4, 12


class Opening(Enum):
    """The methods whose rounds are cheap."""

    BUNDLE = auto()
    RESPONSES = auto()
    SHARES = auto()
    PROGRAM = auto()


def opening_for(game: Game) -> Opening:
    """Wide rows open with responses, teams' shares or a linear program, others with the bundle."""
    described, space = game.match.descriptions, game.frame.original_space
    if suits_shares(game):
        return Opening.SHARES
    if not (game.match.has_rows and isinstance(space, Lp)):
        return Opening.BUNDLE
    # Uncertain rows serve `Newton` if they move in a ball or a box, which also suits the descent.
    can_descend = not any(
        each.parts or (each.uncertain and Newton.__name__ not in each.serves) for each in described
    )
    if space.p == 2 and can_descend and (is_wide(_rows(game), game.dimension) or _is_light(game)):
        return Opening.RESPONSES
    if not space.smooth and game.dimension > MAX_CURVED_DIMENSION:
        return Opening.PROGRAM
    return Opening.BUNDLE


def is_narrow(game: Game) -> bool:
    """Whether play opens with a bundle that can be relied on to end soon."""
    return game.dimension <= NARROW and opening_for(game) is Opening.BUNDLE


def allows_interior(game: Game) -> bool:
    """Whether the norm, the players and the size of the matrix allow the interior-point method."""
    space, described = game.frame.original_space, game.match.descriptions
    if not (isinstance(space, Lp) and space.p in (1, 2, np.inf)):
        return False
    if not game.match.exchange.network.is_faithful:  # Its steps need every reply, unchanged.
        return False
    if not all(Newton.__name__ in each.serves and each.entries for each in described):
        return False
    return game.dimension <= MAX_SIDE or (_is_sparse(game) and _pairs(game) <= MAX_ENTRIES)


class Handover:
    """Says when the opening should give way to the interior-point method."""

    def __init__(self, game: Game, tol: float) -> None:
        self._game, self._first, self._tol = game, game.match.exchange.rounds, max(tol, 1e-9)
        worth, opening, self._gaps = _worth(game, 1), opening_for(game), dict[int, float]()
        self._least = float(np.interp(worth, [HOPELESS, HOPEFUL], [0, OPENING_ROUNDS]))
        self._most = min(self._least + LENIENCE * max(worth - HOPEFUL, 0), MOST_ROUNDS)
        if opening is Opening.PROGRAM:
            # Its bounds meet all at once, so its pace says nothing.
            self._least = self._most = np.inf if worth > OPENING_ROUNDS else 0
        elif not is_narrow(game):
            self._least /= 2
        # From near the end, the other method takes few rounds, but its matrices cost as much.
        self._least_if_near = min(LENIENCE * worth, MOST_IF_NEAR, self._most)
        self._is_trial = opening is Opening.RESPONSES and not _is_sparse(game)

    def is_due(self, gap: float) -> bool:
        """After its least number of rounds, the opening goes on while its pace promises an end."""
        played = self._game.match.exchange.rounds - self._first
        self._gaps[played] = gap = min(max(gap, EPS), 1.0)
        if self._is_trial and played >= TRIAL_ROUNDS and gap > TRIAL_GAP:
            return True
        if gap < NEAR_GAP and played < self._least_if_near:
            return False
        if played < self._least or played >= self._most:
            return played >= self._most
        pace = min(gap / self._gaps.get(played // 2, 1.0), 1)
        return gap * pace ** (2 * (self._most - played) / played) > self._tol


def searches_inside(game: Game, is_fine: bool) -> bool:
    """Whether k is better found by one interior-point run than by a series of games."""
    if opening_for(game) is not Opening.RESPONSES:
        return _worth(game, SEARCH_GAMES) < HOPEFUL
    # With more dense rows than columns, hulls that nearly meet do so at ever smaller angles.
    angles = 1 if _is_sparse(game) else 2 * max(1, _rows(game) / game.dimension) ** 4
    if is_fine:
        return _worth(game, angles) < FINE_GAMES * HOPEFUL
    return _worth(game, angles * SEARCH_GAMES) < HOPEFUL


def _worth(game: Game, games: float) -> float:
    """How many of the opening's rounds the interior-point method costs."""
    return _interior_cost(game) / (ROUND_COST + games * _opening_cost(game))


def _interior_cost(game: Game) -> float:
    rows, size, described = _rows(game), game.dimension, game.match.descriptions
    multiplied = min(rows, UNPOOLED * size + rows / ITERATIONS) if size >= POOLED_FROM else rows
    scatter, sent, side = multiplied * size**2 * PRODUCT_COST, size**2 / 2, float(size)
    if _is_sparse(game):
        scatter, sent = 2 * _pairs(game), 2 * min(_pairs(game), sent)
        # About one column in each row's few can be eliminated before the factoring.
        side = min(size * max(1 - 1.5 * rows / _entries(game), 0), MAX_SIDE)
    holders = scatter + 4 * _entries(game) * READ_COST + rows * MULTIPLIER_COST
    senders = sum(each.parts or 1 for each in described)
    network = ROUNDS_AN_ITERATION * ROUND_COST + senders * sent * SENDING_COST
    return ITERATIONS * (holders + network + side**3 / 3 * PRODUCT_COST)


def _opening_cost(game: Game) -> float:
    """A round's work."""
    size = game.dimension
    match opening_for(game):
        case Opening.RESPONSES:
            return (DESCENT_COST if _is_sparse(game) else DENSE_DESCENT_COST) * _entries(game)
        case Opening.SHARES:
            return DESCENT_COST * _entries(game) + SHARES_COST * size
        case Opening.PROGRAM:
            return PROGRAM_COST * _rows(game) ** 2
    return BUNDLE_COST * size**3 + _entries(game) * READ_COST / 2


def _is_light(game: Game) -> bool:
    """Whether rows that are not wide cost less to project on than the bundle's own work."""
    described, size = game.match.descriptions, game.dimension
    bundle = BUNDLE_COST * size**3
    if bundle < ROUND_COST / 4 or not all(each.entries for each in described):
        return False
    if bundle > 2 * ROUND_COST and _rows(game) < TRIAL_DEPTH * size:
        return True
    if all((each.entries or 0) < (each.rows or 0) * size for each in described):
        return bundle > ROUND_COST / 4 + DESCENT_COST * _entries(game)
    is_cheaper = bundle > ROUND_COST / 2 + DENSE_DESCENT_COST * _entries(game)
    return is_cheaper and size > NARROW / 2 and all(map(_is_uncorrelated, described))


def _is_uncorrelated(own: Description) -> bool:
    """Whether the columns' correlations are hardly more than chance gives. Responses like that."""
    if own.moments is None or (matrix := own.moments.correlation) is None:
        return False
    return bool(np.vdot(matrix, matrix) / len(matrix) < 1.5 * (1 + len(matrix) / (own.rows or 1)))


def _rows(game: Game) -> int:
    return sum(each.rows or 0 for each in game.match.descriptions)


def _entries(game: Game) -> int:
    return sum(each.entries or 0 for each in game.match.descriptions)


def _pairs(game: Game) -> float:
    """About how many products of two entries of a row there are."""
    return _entries(game) * (_entries(game) / _rows(game) + 1) / 2


def _is_sparse(game: Game) -> bool:
    is_certain = not any(each.uncertain for each in game.match.descriptions)
    return is_certain and _entries(game) <= DENSE_SHARE * _rows(game) * game.dimension
