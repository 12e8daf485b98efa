"""Frank-Wolfe with away steps, on the difference of the two sets."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from nashplane.coordinator.game import Game
from nashplane.coordinator.strategies.gilbert import line_search


@dataclass(frozen=True)
class AwaySteps:
    """As Gilbert's algorithm, but the pair may instead move away from the worst of the extreme
    pairs that it is an average of. That ends the zigzag, so polytopes converge linearly."""

    def play(self, game: Game) -> Iterator[None]:
        pairs, weights = np.array([game.points]), np.ones(1)
        while True:
            pair, answers = game.current, game.extremes(game.unanswered())
            yield
            extreme = np.array([each.points[0] for each in answers])
            if not (pairs == extreme).all(axis=(1, 2)).any():
                pairs, weights = np.concatenate([pairs, extreme[None]]), np.append(weights, 0)
            differences = pairs[:, 0] - pairs[:, 1]
            scores = (differences - weights @ differences) @ pair.normal
            best, worst = scores.argmin(), np.where(weights > 0, scores, -np.inf).argmax()
            end = np.eye(1, len(weights), best)[0]
            if scores[worst] > -scores[best] and np.count_nonzero(weights) > 1:
                end = np.where(np.arange(len(weights)) == worst, 0, weights)
            end /= end.sum()
            step, normal = line_search(game, pair, end @ differences)
            weights = (1 - step) * weights + step * end
            pairs, weights = pairs[weights > 0], weights[weights > 0] / weights.sum()
            game.offer(weights @ pairs[:, 0], weights @ pairs[:, 1], normal)
            yield
