"""How wide a fan is worth its cost. Rough operation counts decide, so that runs repeat."""

import numpy as np

from nashplane.arrays import Floats
from nashplane.coordinator.game import Game

# In nanoseconds: a round's fixed cost, and the cost of each entry of a row that is read or scored.
ROUND_COST = 3e5
READ_COST, SCORE_COST = 0.8, 0.07
ROW_COST = 4.0
# The coordinator's own work grows with the cube of the dimension.
BUNDLE_COST = 4.0


class CostModel:
    """On many rows, a normal far from the others costs a pass over them, and a near one little."""

    def __init__(self, game: Game) -> None:
        rows, size = sum(each.rows or 0 for each in game.match.descriptions), game.dimension
        self._read, self._score = rows * size * READ_COST, rows * (ROW_COST + size * SCORE_COST)
        self._fixed = ROUND_COST + BUNDLE_COST * size**3
        deviations = [m.deviation for m in game.match.moments() if m.deviation is not None]
        self._scale = (
            np.abs(game.frame.directions(np.sum(deviations, axis=0))) if deviations else None
        )
        self._generosity, self._gap = 1.0, np.inf

    def note(self, gap: float) -> None:
        """Spend more while a narrow fan makes little progress."""
        self._generosity = 1.0 if gap < self._gap / 2 else min(2 * self._generosity, 1e3)
        self._gap = gap

    def trim(self, normals: Floats, center: Floats) -> Floats:
        """The first normal, and as many of the others, in order, as pay for themselves."""
        if self._scale is None or self._read + len(normals) * self._score < self._fixed:
            return normals
        scaled = np.vstack([normals, center]) * self._scale
        scaled /= np.sqrt(np.einsum("ij,ij->i", scaled, scaled))[:, None] + 1e-300
        scaled -= scaled[0]
        # The share of the rows that a holder must read, once it has read them for the first normal.
        shares = np.sqrt(1.5 * len(center) * np.einsum("ij,ij->i", scaled, scaled))
        *shares, first = np.where(shares > 0.25, 1, shares).tolist()
        left = self._generosity * (self._fixed + 0.1 * first * self._read)
        kept, widest = [], 0.0
        for i, share in enumerate(shares):
            cost = share * self._score + max(share - widest, 0) * self._read
            if cost <= left:
                kept.append(i)
                left, widest = left - cost, max(widest, share)
        return normals[kept]
