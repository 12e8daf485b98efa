"""The Euclidean projection on a reduced hull of wide rows, by coordinate descent on the shares."""

import numpy as np
from scipy import sparse

from nashplane.arrays import EPS, Floats, Indices, power_of_two_near
from nashplane.compiled import compiled
from nashplane.rows import access
from nashplane.rows.memory import BLOCK_ENTRIES, Rows
from nashplane.rows.prefetch import ahead, prefetch
from nashplane.rows.selection import tail_shares
from nashplane.rows.store import Origin

# Dense rows work through their Gram matrix if they are few, and a copy of them is this small.
MOST_COPIED_ENTRIES = 1 << 23
EPOCHS_BETWEEN_FULL_PASSES = 20
MOST_EPOCHS, MOST_EXACT_EPOCHS = 400, 20_000
# The weight of the penalty on (sum of shares - 1), against a typical row's squared length.
PENALTY = 0.1


@compiled
def _descend(
    reader: access.Matrix,
    writer: access.Matrix,
    index: Indices,
    center: Floats,
    stretch: Floats,
    state: Floats,
    slopes: Floats,
    diagonal: Floats,
    caps: Floats,
    shares: Floats,
    multiplier: float,
    penalty: float,
    enough: float,
    thorough: bool,
    most_epochs: int,
) -> float:
    """Improve `shares` until a pass (a full one if `thorough`) moves less than sqrt(`enough`).

    A share's slope is <its row of `reader`, state> + `slopes`, and a change in it adds its row of
    `writer` to the state. An augmented Lagrangian holds their sum at 1; its multiplier is returned.
    """
    order, excess, seed = np.empty(len(shares), np.int64), -1.0, 12345
    for i in range(len(shares)):
        excess += shares[i]
    active = since_full = 0
    for _ in range(most_epochs):
        full = since_full == 0
        if full:
            active = len(order)
            for i in range(active):
                order[i] = i
        kept, moved = 0, 0.0
        for turn in range(active):
            prefetch(reader, index[ahead(order, turn)])
            row = order[turn]
            slope = access.dot(reader, index[row], center, state) + slopes[row]
            slope += multiplier + penalty * excess
            curvature = diagonal[row] + penalty
            change = min(max(shares[row] - slope / curvature, 0.0), caps[row]) - shares[row]
            if change != 0:
                shares[row] += change
                excess += change
                moved += change * change * curvature
                access.add_stretched(writer, index[row], center, change, stretch, state)
            if change != 0 or 0 < shares[row] < caps[row]:
                # Rows that still move are kept, and shuffled: a fixed order can be very slow.
                seed = (seed * 1103515245 + 12345) & 0x7FFFFFFF
                slot = (seed * (kept + 1)) >> 31
                order[kept] = order[slot]
                order[slot] = row
                kept += 1
        multiplier += penalty * excess
        settled = moved + penalty * excess * excess <= enough
        if settled and (full or not thorough):
            break
        active = kept
        since_full = 0 if settled or not kept else (since_full + 1) % EPOCHS_BETWEEN_FULL_PASSES
    return multiplier


class CoordinateDescent:
    """Projects on the reduced hull of `rows` in the norm |x / scale|. The shares carry over."""

    def __init__(self, rows: Rows, scale: Floats | None) -> None:
        self._rows, self.scale = rows, scale
        moments = rows.moments()
        spread = np.ones(rows.dimension) if scale is None else scale
        reach = np.maximum(moments.high - rows.center, rows.center - moments.low)
        self._stretch = 1 / (spread * power_of_two_near(float((reach / spread).max())))
        self._center = rows.center if rows.is_sparse else moments.mean
        self._gram: Rows | None = None
        small = 2 * rows.count <= rows.dimension and rows.entries <= MOST_COPIED_ENTRIES
        if small and not rows.is_sparse:
            self._block = np.empty((rows.count, rows.dimension))
            access.gather_dense(rows.raw, rows.index, self._center, self._block)
            self._block *= self._stretch
            self._gram = Rows(self._block @ self._block.T)
            self._identity = Rows(sparse.eye_array(rows.count))
            self._diagonal = self._gram.matrix.diagonal().copy()
        else:
            parts = np.array_split(rows.index, rows.entries // BLOCK_ENTRIES + 1)
            self._diagonal = np.concatenate([self._lengths(index) for index in parts])
        self._penalty = PENALTY * float(self._diagonal.mean()) or 1.0
        self._shares, self._multiplier, self._k = np.empty(0), 0.0, 0.0
        self._point = np.zeros(rows.dimension)

    def resume(self, other: "CoordinateDescent") -> None:
        """Start from the shares that were found in another norm."""
        if other._k:
            self._shares, self._k = other._shares, other._k
            self._settle(self._rows.weights / self._k)

    def project(self, target: Floats, k: float, accuracy: float, origin: Origin) -> Floats:
        """A point of the hull, within about `accuracy` times the distance of the nearest."""
        rows, caps, stretch = self._rows, self._rows.weights / k, self._stretch
        target = (target - (self._center - origin)) * stretch
        if not self._k:
            self._shares = tail_shares(-rows.scores(target * stretch), rows.weights, k)[0] / k
        if k != self._k:
            self._k = k
            self._settle(caps)
        gap, zeros = self._point - target, np.zeros(rows.count)
        if self._gram:
            matrices = self._identity.raw, self._gram.raw, self._gram.index, zeros, zeros + 1
            state, slopes = np.zeros(rows.count), self._block @ gap
        else:
            matrices = rows.raw, rows.raw, rows.index, self._center, stretch
            state, slopes = gap * stretch, zeros
        # A target inside the hull leaves a gap that is only rounding.
        enough = max(accuracy, 1e-13) ** 2 * float(gap @ gap) + rows.count * EPS**2 * self._penalty
        self._multiplier = _descend(
            *matrices, state, slopes, self._diagonal, caps, self._shares, self._multiplier,
            self._penalty, enough,
            self._gram is not None or not accuracy, MOST_EPOCHS if accuracy else MOST_EXACT_EPOCHS,
        )  # fmt: skip
        self._settle(caps)
        return self._center - origin + self._point / stretch

    def _lengths(self, index: Indices) -> Floats:
        """The Gram matrix's diagonal for some rows."""
        if self._rows.is_sparse:
            block = self._rows.centered_sparse(index)
            block.data = (block.data * self._stretch[block.indices]) ** 2
            return block.sum(axis=1)
        block = (self._rows.matrix[index] - self._center) * self._stretch
        return np.vecdot(block, block)

    def _settle(self, caps: Floats) -> None:
        """Make the shares exactly feasible, moving those that are not at a bound if they can."""
        rows, shares = self._rows, np.minimum(self._shares, caps, out=self._shares)
        missing = 1 - shares.sum()
        room = np.minimum(shares, caps - shares)
        if room.sum() < abs(missing):
            room = caps - shares if missing > 0 else shares.copy()
        shares += missing / (room.sum() or 1) * room
        if self._gram and 4 * np.count_nonzero(shares) > rows.count:
            self._point = shares @ self._block
        else:
            self._point = np.zeros(rows.dimension)
            access.combine(rows.raw, rows.index, self._center, shares, self._point)
            self._point *= self._stretch
