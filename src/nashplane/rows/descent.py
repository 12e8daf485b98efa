"""The Euclidean projection on a reduced hull of wide rows, by coordinate descent on the shares."""

import numpy as np
from scipy import sparse

from nashplane.arrays import Floats, Indices, power_of_two_near
from nashplane.compiled import compiled
from nashplane.rows import access
from nashplane.rows.memory import Rows
from nashplane.rows.selection import tail_shares

# Dense rows are replaced by their Gram matrix up to this many, if that is no larger than they are.
MOST_GRAM_ROWS = 4000
EPOCHS_BETWEEN_FULL_PASSES = 20
MOST_EPOCHS = 400
# The weight of the penalty on (sum of shares - 1), against a typical row's squared length.
PENALTY = 0.05


@compiled
def _descend(
    reader: access.Matrix,
    writer: access.Matrix,
    index: Indices,
    center: Floats,
    state: Floats,
    pulls: Floats,
    diagonal: Floats,
    caps: Floats,
    shares: Floats,
    multiplier: float,
    penalty: float,
    enough: float,
    most_epochs: int,
) -> float:
    """Improve `shares` until a full pass moves the point by less than sqrt(`enough`).

    A share's slope is <its row of `reader`, state> - its pull, and a change in it adds its row of
    `writer` to the state. An augmented Lagrangian holds their sum at 1; its multiplier is returned.
    """
    order, excess, seed = np.empty(len(shares), np.int64), -1.0, 12345
    for place in range(len(shares)):
        excess += shares[place]
    active = since_full = 0
    for _ in range(most_epochs):
        full = since_full == 0
        if full:
            active = len(order)
            for place in range(active):
                order[place] = place
        kept, moved = 0, 0.0
        for turn in range(active):
            row = order[turn]
            slope = access.dot(reader, index[row], center, state) - pulls[row]
            slope += multiplier + penalty * excess
            bend = diagonal[row] + penalty
            change = min(max(shares[row] - slope / bend, 0.0), caps[row]) - shares[row]
            if change != 0:
                shares[row] += change
                excess += change
                moved += change * change * bend
                access.add(writer, index[row], center, change, state)
            if change != 0 or 0 < shares[row] < caps[row]:
                # Rows that still move are kept, and shuffled: a fixed order can be very slow.
                seed = (seed * 1103515245 + 12345) & 0x7FFFFFFF
                slot = (seed * (kept + 1)) >> 31
                order[kept] = order[slot]
                order[slot] = row
                kept += 1
        multiplier += penalty * excess
        settled = moved + penalty * excess * excess <= enough
        if settled and full:
            break
        active = kept
        since_full = 0 if settled or not kept else (since_full + 1) % EPOCHS_BETWEEN_FULL_PASSES
    return multiplier


class Descent:
    """Projects on the reduced hull of `rows` in the norm |x / scale|. The shares carry over."""

    def __init__(self, rows: Rows, scale: Floats | None) -> None:
        self._rows, self.scale = rows, scale
        moments = rows.moments()
        spread = np.ones(rows.dimension) if scale is None else scale
        reach = np.maximum(moments.high - rows.center, rows.center - moments.low)
        self._stretch = 1 / (spread * power_of_two_near(float((reach / spread).max())))
        self._gram: Floats | None = None
        self._index, self._origin = np.arange(rows.count), rows.center
        if rows.is_sparse:
            block = sparse.csr_array(rows.matrix[rows.index].multiply(self._stretch))
            self._diagonal = block.multiply(block).sum(axis=1)
        else:
            self._origin, block = moments.mean, np.empty((rows.count, rows.dimension))
            access.gather_dense(rows.raw, rows.index, self._origin, block)
            block *= self._stretch
            self._diagonal = np.einsum("ij,ij->i", block, block)
        self._block = block
        self._raw_block = self._reader = self._writer = Rows(block).raw
        if not rows.is_sparse and rows.count <= min(MOST_GRAM_ROWS, 2 * rows.dimension):
            self._gram = block @ block.T
            self._reader = Rows(sparse.eye_array(rows.count)).raw
            self._writer = Rows(self._gram).raw
        self._penalty = PENALTY * float(self._diagonal.mean()) or 1.0
        self._shares, self._multiplier, self._k = np.empty(0), 0.0, 0.0
        self._point = np.zeros(rows.dimension)

    def project(self, target: Floats, k: float, accuracy: float) -> Floats:
        """A point of the hull, within about `accuracy` times the distance of the nearest."""
        rows, caps = self._rows, self._rows.weights / k
        target = (target - self._origin) * self._stretch
        pulls = self._block @ target
        if not len(self._shares):
            self._shares = tail_shares(-pulls, rows.weights, k)[0] / k
        if k != self._k:
            self._k = k
            self._settle(caps)
        state = self._point.copy() if self._gram is None else self._gram @ self._shares
        gap = self._point - target
        self._multiplier = _descend(
            self._reader, self._writer, self._index, np.zeros(len(state)), state, pulls,
            self._diagonal, caps, self._shares, self._multiplier, self._penalty,
            max(accuracy, 1e-13) ** 2 * float(gap @ gap), MOST_EPOCHS * (1 if accuracy else 50),
        )  # fmt: skip
        self._settle(caps)
        return self._origin + self._point / self._stretch

    def _settle(self, caps: Floats) -> None:
        """Make the shares exactly feasible, moving those that are not at a bound if they can."""
        shares = np.clip(self._shares, 0, caps, out=self._shares)
        missing = 1 - shares.sum()
        room = caps - shares if missing > 0 else shares.copy()
        free = np.minimum(shares, caps - shares)
        room = free if free.sum() >= abs(missing) else room
        if room.any():
            shares += missing * room / room.sum()
        used = np.flatnonzero(shares)
        self._point = np.zeros(self._rows.dimension)
        access.combine(self._raw_block, used, 0 * self._point, shares[used], self._point)
