"""A simulated network between the coordinator and the players."""

from dataclasses import dataclass, replace
from numbers import Integral, Real

import numpy as np

from nashplane.arrays import EPS, Floats
from nashplane.errors import InputError
from nashplane.protocol import Answer, Later, Pending, Player, Request
from nashplane.protocol.game import Extreme, Extremes, Moments, Project, Projection

# A finer grid than a float's own would round nothing.
MAX_BITS = 52
MAX_STALENESS = 1000


@dataclass(frozen=True)
class Network:
    """What happens to the players' replies on their way. The bounds stay true whatever it is.

    Parameters
    ----------
    delay : float
        The seconds that a question and its reply take. They are added to the clock, not waited for.
    loss : float
        The probability, below 1, that a reply never arrives.
    staleness : int
        A reply arrives from 0 to this many rounds late, each as likely as the others.
    noise : float
        Each coordinate of each point is off by a uniform amount of at most this, in its own units.
    bits : int, optional
        Each coordinate is rounded to this many bits across the box that its set has declared.
    seed : int
        Fixes the losses, the lateness and the noise.

    Examples
    --------
    >>> from nashplane import Ball, Network, solve
    >>> result = solve(Ball(1, center=[3, 4]), Ball(1), network=Network(loss=0.3, noise=0.01))
    >>> print(result.status, 2.9 < result.lower < 3 < result.upper < 3.1)
    undecided True
    """

    delay: float = 0
    loss: float = 0
    staleness: int = 0
    noise: float = 0
    bits: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        for name, kind, least, beyond, wanted in (
            ("delay", Real, 0, np.inf, "a number from 0"),
            ("loss", Real, 0, 1, "at least 0 and below 1"),
            ("staleness", Integral, 0, MAX_STALENESS + 1, f"a whole number, 0 to {MAX_STALENESS}"),
            ("noise", Real, 0, np.inf, "a number from 0"),
            ("bits", Integral, 1, MAX_BITS + 1, f"a whole number, 1 to {MAX_BITS}"),
            ("seed", Integral, 0, np.inf, "a whole number from 0"),
        ):
            value = getattr(self, name)
            is_valid = isinstance(value, kind) and least <= float(value) < beyond
            if not (is_valid or (name == "bits" and value is None)):
                raise InputError(f"the network's {name} must be {wanted}, not {value!r}")

    @property
    def distorts(self) -> bool:
        """Whether a point may arrive changed."""
        return bool(self.noise or self.bits)

    @property
    def is_faithful(self) -> bool:
        """Whether every reply arrives unchanged and in its own round."""
        return not (self.distorts or self.loss or self.staleness)

    @property
    def slowdown(self) -> float:
        """About how many rounds it takes to hear both players' answers to one question."""
        return (1 + self.staleness) / (1 - self.loss) ** 2


PERFECT = Network()


class Link:
    """Any player, behind a network. Each coordinate of its points is off by at most `error`.

    `box` holds the player's set. `stream` tells this link's random numbers from the others'.
    """

    def __init__(self, player: Player, network: Network, box: Moments, stream: list[int]) -> None:
        self.name, self._player, self._network, self._box = player.name, player, network, box
        self._random = np.random.default_rng([network.seed, *stream])
        self._grid = (box.high - box.low) / (2**network.bits - 1) if network.bits else 0 * box.low
        rounding = 4 * EPS * (np.maximum(np.abs(box.low), np.abs(box.high)) + network.noise)
        self.error = (network.noise + self._grid / 2 + rounding) * network.distorts
        self._saved = 0

    def ask(self, request: Request) -> Pending:
        pending = self._player.ask(request)
        return Later(lambda: self._carry(request, pending.result()))

    def close(self) -> None:
        self._player.close()

    def lateness(self) -> int | None:
        """By how many rounds the next reply is late, or None if it is lost."""
        if self._random.random() < self._network.loss:
            return None
        return int(self._random.integers(self._network.staleness + 1))

    def saved_bytes(self) -> int:
        """How much shorter the replies have become since the last call."""
        saved, self._saved = self._saved, 0
        return saved

    def _carry(self, request: Request, answer: Answer) -> Answer:
        if not self._network.distorts:
            return answer
        match request.question, answer:
            case Extreme(normals=normals), Extremes() as extremes:
                return self._extremes(normals, extremes)
            case Project(normals=fan), Projection(point=point, extremes=along):
                along = None if fan is None or along is None else self._extremes(fan, along)
                return Projection(self._points(point), along)
        return answer

    def _extremes(self, normals: Floats, answer: Extremes) -> Extremes:
        """Scores move with their points. Curvature has no box to be rounded in, and is not sent."""
        points, scores = self._points(answer.points), answer.thresholds
        if scores is not None:
            scores = scores + np.vecdot(points - answer.points, normals)[:, None]
        self._saved += 0 if answer.curvature is None else answer.curvature.nbytes
        return replace(answer, points=points, thresholds=scores, curvature=None)

    def _points(self, points: Floats) -> Floats:
        network, low, high = self._network, self._box.low, self._box.high
        sent = points + network.noise * self._random.uniform(-1, 1, points.shape)
        if network.bits:
            self._saved += points.nbytes - (points.size * network.bits + 7) // 8
            steps = (np.clip(sent, low, high) - low) / np.where(self._grid > 0, self._grid, 1)
            sent = low + np.round(steps) * self._grid
        return sent
