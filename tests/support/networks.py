"""Random games whose distance is known by construction, over random networks."""

import numpy as np

from nashplane import AffineImage, Ball, Box, Ellipsoid, Hull, Lp, Network, solve
from nashplane.coordinator.strategies import STRATEGIES


def random_set(random, size):
    """A set, and a function that gives it moved."""
    kind, factor = random.integers(5), random.normal(size=(size, size))
    rows, sides = random.normal(size=(12, size)), random.uniform(0.2, 2, size)
    covariance, cap = factor @ factor.T + 0.1 * np.eye(size), random.choice([1, 0.3])
    return [
        lambda at: Ball(sides[0], center=at),
        lambda at: Ellipsoid(covariance, at),
        lambda at: Box(at - sides, at + sides),
        lambda at: Hull(rows + at, cap),
        lambda at: AffineImage(Ball(1, p=1), factor, at),
    ][kind]


def random_game(random):
    """Two sets whose extreme points along one normal face each other, a norm and the distance."""
    size, p = random.integers(2, 6), random.choice([2, 2, 2, 1.5, 3])
    distance = random.choice([0, 0.05, 1, 5], p=[0.1, 0.2, 0.5, 0.2])
    direction = random.normal(size=size)
    direction /= np.linalg.norm(direction, p)
    normal = (np.sign(direction) * np.abs(direction) ** (p - 1))[None]
    first = random_set(random, size)(random.choice([0, 100]) + random.normal(size=size))
    second = random_set(random, size)
    facing = second(np.zeros(size)).extreme_points(-normal)[0]
    at = first.extreme_points(normal)[0] - (distance or -0.1) * direction - facing
    return first, second(at), Lp(p), distance


def random_network(random):
    return Network(
        delay=random.choice([0, 0.1]),
        loss=random.choice([0, 0.3, 0.7]),
        staleness=random.choice([0, 1, 5]),
        noise=random.choice([0, 0, 1e-6, 1e-2, 1]),
        bits=random.choice([None, None, None, 1, 6, 20]),
        seed=random.integers(1000),
    )


def assert_true_bounds(seed, max_rounds=25):
    random = np.random.default_rng(seed)
    first, second, space, distance = random_game(random)
    strategy, network = [*STRATEGIES][seed % len(STRATEGIES)], random_network(random)
    start = 3 * random.normal(size=(2, first.dimension)) if random.random() < 0.2 else None
    result = solve(
        first, second, space, strategy=strategy, network=network, start=start, max_rounds=max_rounds
    )
    if not distance:
        # The sets are pushed together. Thin ones may pass each other, by less than the push.
        distance = solve(first, second, space, tol=1e-11).upper
    for record in (*result.history, result):
        assert record.lower - 1e-9 <= distance <= record.upper + 1e-9, (strategy, network)
    assert result.status != "overlapping" or distance < 1e-9
    return result
