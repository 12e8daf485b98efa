"""How teams play wide rows: the restricted game keeps each member's sums apart.

Hundreds of rows touch the margin there, and a bundle needs a point for each. One ladder gives many:
any of a member's sums below a rung may be joined with any of another's, as long as the weights of
a class add up to k. So there is one simplex for each member, and one equation for each class. Each
member also sends its best response to the others, at the weight that it now has.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack, qr

from nashplane.arrays import Floats
from nashplane.coordinator.game import Game
from nashplane.geometry.restricted import is_euclidean
from nashplane.geometry.simplices import nearest_to_origin
from nashplane.ladder import Estimates, Share
from nashplane.protocol.game import Project
from nashplane.spaces.lp import Lp

# A sum with no weight is dropped after this many rounds.
MEMORY = 6
# The equations are penalties, with multipliers. A unit of weight counts as this many class radii.
PENALTY = 30.0
# Products of sums are accurate to this share of the largest.
GRAM_ERROR = 1e-13
# A round brings about this many sums, from ladders of so few to so many rungs.
SUMS_A_ROUND, FEWEST_RUNGS, MOST_RUNGS = 128, 4, 16
# Responses start ahead by this share of the last move, and overshoot by this factor. The restricted
# game takes back what is too much.
MOMENTUM, OVERSHOOT = 0.8, 1.5
# Responses need only be this accurate against the gap.
INEXACT = 0.003


class Equilibrium(NamedTuple):
    """The pair's difference, each class's threshold along it, and each member's weight and sum."""

    difference: Floats
    thresholds: Floats
    weights: Floats
    sums: Floats


def suits_shares(game: Game) -> bool:
    """Whether both players are teams that pass on their members' sums, in a Euclidean norm."""
    return is_euclidean(game.space) and all(
        getattr(player, "is_wide", False) for player in game.match.exchange.players
    )


def play_shares(game: Game) -> Iterator[None]:
    """Ask along the restricted game's normal, on a ladder about its thresholds."""
    bundle, last = game.warm_start.shares or ShareBundle(game), None
    normal = game.pair.normal if game.warm_start.normal is None else game.warm_start.normal
    slabs = game.slabs(normal[None])
    while True:
        yield
        bundle.add(game, [each.shares for each in slabs.answers if isinstance(each, Estimates)])
        found = bundle.solve(game)
        length = float(np.linalg.norm(found.difference))
        normal = found.difference / length if length else normal
        game.remember(normal=normal, shares=bundle)
        yield
        count = np.clip(SUMS_A_ROUND // len(found.weights), FEWEST_RUNGS, MOST_RUNGS)
        rungs = np.sinh(np.linspace(-2, 2, count)) / np.sinh(2)
        gap = max(game.upper - slabs.widths[0], 0)
        edges = found.thresholds[:, None] / (length or 1) + gap * rungs
        slabs = game.aimed(normal, edges, _responses(game, bundle, found, last or found))
        last = found


def _responses(
    game: Game, bundle: "ShareBundle", found: Equilibrium, last: Equilibrium
) -> list[tuple[Project | None, ...]]:
    """Each team's questions to its members, where those can project quickly."""
    frame, ks, teams = game.frame, _ks(game), (list[Project | None](), list[Project | None]())
    if isinstance(frame.original_space, Lp):
        space, accuracy = frame.original_space.spec(), INEXACT * (1 - game.lower / game.upper)
        weights = found.weights + MOMENTUM * (found.weights - last.weights)
        sums = found.sums + MOMENTUM * (found.sums - last.sums)
        for seat, weight, total in zip(
            bundle.seats, np.minimum(weights, bundle.totals).tolist(), sums, strict=True
        ):
            question = None
            if weight > 1e-6 * ks[seat]:
                move = (1 - 2 * seat) * (total - OVERSHOOT * ks[seat] * found.difference) / weight
                target = frame.original_points(game.means[seat] + move, seat)
                question = Project(target, space, frame.scale, weight, max(accuracy, 0))
            teams[seat].append(question)
    return [tuple(each) for each in teams]


def _ks(game: Game) -> Floats:
    return np.array([k or each.k for k, each in zip(game.ks, game.match.descriptions, strict=True)])


class ShareBundle:
    """Sums of rows less their class's mean, negated for the second class. They hold at any k."""

    #: Each member's class, and the weight of all its rows.
    seats: list[int]
    totals: Floats

    def __init__(self, game: Game) -> None:
        self._sums, self._gram = np.empty((0, game.dimension)), np.empty((0, 0))
        self._masses, self._weights, self._idle = np.empty((3, 0))
        self._members, self._seats = np.empty((2, 0), np.int64)
        self._multipliers = np.zeros(2)
        self._probe = np.random.default_rng(0).standard_normal(game.dimension)
        self._names: list[tuple[int, float, float]] = []
        deviations = np.array([each.deviation for each in game.match.moments()])
        spreads = game.frame.directions(deviations)
        self._penalty = PENALTY * float(np.linalg.norm([*spreads, game.means[0] - game.means[1]]))

    def add(self, game: Game, teams: Sequence[Sequence[Share]]) -> None:
        """Take in the sums that are new, and drop those that have long had no weight."""
        self.seats = seats = [seat for seat, team in enumerate(teams) for _ in team]
        shares = [share for team in teams for share in team]
        self.totals = np.array([each.weights.max() for each in shares])
        members = np.repeat(np.arange(len(shares)), [len(each.weights) for each in shares])
        masses, own = np.concatenate([each.weights for each in shares]), np.array(seats)[members]
        sums = game.frame.directions(np.concatenate([each.sums for each in shares]))
        sums[own == 1] *= -1
        keys = (sums @ self._probe).astype(np.float32)
        names = list(zip(members.tolist(), masses.tolist(), keys.tolist(), strict=True))
        known, again = set(self._names), set(names)
        self._idle *= np.array([name not in again for name in self._names])
        kept = (self._idle < MEMORY).nonzero()[0]
        new = np.array([name not in known for name in names]).nonzero()[0]
        self._names = [self._names[i] for i in kept] + [names[i] for i in new]
        self._sums = np.concatenate([self._sums[kept], sums[new]])
        gram = np.empty((len(self._sums),) * 2)
        gram[: len(kept), : len(kept)] = self._gram[np.ix_(kept, kept)]
        gram[len(kept) :] = sums[new] @ self._sums.T
        gram[:, len(kept) :] = gram[len(kept) :].T
        self._gram, self._masses = gram, np.append(self._masses[kept], masses[new])
        self._members = np.append(self._members[kept], members[new])
        self._seats = np.append(self._seats[kept], own[new])
        self._weights = np.append(self._weights[kept], np.zeros(len(new)))
        self._idle = np.append(self._idle[kept] + 1, np.zeros(len(new)))

    def solve(self, game: Game) -> Equilibrium:
        """Put forward the restricted game's equilibrium."""
        ks = _ks(game)
        scales, apart = 1 / ks[self._seats], game.means[0] - game.means[1]
        masses = np.eye(2)[self._seats] * (self._masses * scales)[:, None]
        equations = np.vstack([self._penalty * masses, self._multipliers - self._penalty])
        atoms = np.hstack([self._coordinates(game, scales, apart), equations])
        groups = np.append(self._members, self._members.max() + 1)
        weights, residual = nearest_to_origin(atoms, groups, np.append(self._weights, 1))
        self._weights = weights = (weights / np.bincount(groups, weights)[groups])[:-1]
        self._idle[weights > 0], self._multipliers = 0, residual[-2:]
        moves = (np.eye(2)[self._seats].T * weights * scales) @ self._sums
        # The weight is only nearly k. A mixture with no rows, or with all, makes it exactly so.
        mass, whole = weights @ masses, np.array(game.match.weights("a team")) / ks
        part = [1 / m if m >= 1 else (w - 1) / (w - m) for m, w in zip(mass, whole, strict=True)]
        game.offer(game.means[0] + part[0] * moves[0], game.means[1] - part[1] * moves[1])
        used = weights.nonzero()[0]
        owned = (self._members[used] == np.arange(len(self.seats))[:, None]) * weights[used]
        return Equilibrium(
            apart + moves.sum(axis=0), -self._penalty * self._multipliers,
            owned @ self._masses[used], owned @ self._sums[used],
        )  # fmt: skip

    def _coordinates(self, game: Game, scales: Floats, apart: Floats) -> Floats:
        """Rows as short as can be with the products of the scaled sums, and last of `apart`."""
        count, gram = len(scales), self._gram * scales * scales[:, None]
        if count >= game.dimension:
            return np.vstack([self._sums * scales[:, None], apart])
        if GRAM_ERROR * gram.max() > game.upper * max(game.upper - game.lower, 0):
            vectors = np.vstack([self._sums * scales[:, None], apart])
            return qr(vectors.T, mode="r", check_finite=False)[0][: count + 1].T
        across = self._sums @ apart * scales
        factor, order, rank, _ = lapack.dpstrf(
            np.block([[gram, across[:, None]], [across, apart @ apart]]), lower=True
        )
        return np.tril(factor)[order.argsort(), :rank]
