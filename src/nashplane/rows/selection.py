"""The k-th least of weighted scores, and each row's share of the tail below it."""

import numpy as np

from nashplane.arrays import Floats
from nashplane.compiled import compiled
from nashplane.ladder import SNAP

SAMPLE = 31


@compiled
def select(scores: Floats, weights: Floats, k: float) -> tuple[float, float, float]:
    """The last score in the tail of weight k, the share of its rows' weight that the tail takes,
    and the first score that the tail does not take whole (inf if there is none)."""
    values, masses = np.empty(len(scores)), np.empty(len(scores))
    source, source_masses, size = scores, weights, len(scores)
    slack, following = SNAP * k, np.inf
    sample = np.empty(SAMPLE)
    while True:
        # Keep the scores between two pivots that probably enclose the answer.
        drawn, total = min(SAMPLE, (size + 7) // 8), 0.0
        for i in range(drawn):
            value, slot = source[(2 * i + 1) * size // (2 * drawn)], i
            while slot and sample[slot - 1] > value:
                sample[slot] = sample[slot - 1]
                slot -= 1
            sample[slot] = value
        for i in range(size):
            total += source_masses[i]
        rank, spread = min(int(min(k / total, 1.0) * drawn), drawn - 1), drawn // 10
        low, high = sample[max(rank - spread, 0)], sample[min(rank + spread, drawn - 1)]
        if low == sample[0] and high == sample[drawn - 1]:
            low = high = sample[rank]
        # Each weight is a sum of its own: the total less a heavy part would lose the light rows.
        below = within = above = 0.0
        for i in range(size):
            value, mass = source[i], source_masses[i]
            below += mass if value < low else 0.0
            within += mass if (value >= low) & (value <= high) else 0.0
            above += mass if value > high else 0.0
        if below > 0 and k <= below + slack:
            following, low, high = low, -np.inf, np.nextafter(low, -np.inf)
        elif above > 0 and k > below + within + slack:
            k, low, high = k - (below + within), np.nextafter(high, np.inf), np.inf
        elif low < high:
            k -= below
        else:
            if k - below < within - slack:
                return low, (k - below) / within, low
            break
        kept = 0
        for i in range(size):
            value = source[i]
            values[kept], masses[kept] = value, source_masses[i]
            kept += (value >= low) & (value <= high)
        source, source_masses, size = values, masses, kept
    for value in scores:
        following = value if (value > low) & (value < following) else following
    return low, 1.0, following


@compiled
def tail_shares(scores: Floats, weights: Floats, k: float) -> tuple[Floats, float, float]:
    """The weight that the tail takes of each row, and its two thresholds. Ties share equally."""
    last, share, following = select(scores, weights, k)
    taken = np.empty(len(scores))
    for i in range(len(scores)):
        score = scores[i]
        taken[i] = weights[i] * (1.0 if score < last else share if score == last else 0.0)
    return taken, last, following
