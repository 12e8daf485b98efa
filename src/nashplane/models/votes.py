"""One hyperplane for each pair of classes, and the vote among them."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from nashplane.arrays import Floats


def class_pairs(count: int) -> list[tuple[int, int]]:
    """The positive and the negative class of each hyperplane, in the order and signs of `SVC`."""
    return [(1, 0)] if count == 2 else list(combinations(range(count), 2))


def class_votes(scores: Floats, pairs: Sequence[tuple[int, int]]) -> Floats:
    """From a column of scores for each pair to a column for each class; the largest wins.

    It is the class's votes, plus a fraction that grows with its scores and breaks ties.
    """
    sides = np.array(pairs).T
    positive, negative = np.eye(sides.max() + 1)[sides]
    confidence = scores @ (positive - negative)
    votes = (scores >= 0) @ positive + (scores < 0) @ negative
    return votes + confidence / (3 * (np.abs(confidence) + 1))
