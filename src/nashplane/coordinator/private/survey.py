"""Finding, with noise, where the rows of all classes lie within their public bounds.

Noise is as wide as the rows are long, so a column that fills little of its range would drown in it.
Each pass measures how far the rows lie on either side of a centre. The next pass measures from a
better centre, and in units that fit each column. A gap stands at the centre, and adds nothing.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from nashplane.arrays import Floats
from nashplane.coordinator.private.whitening import Whitening
from nashplane.protocol.private import Release, View
from nashplane.protocol.view import Clamp, Fill, RowView

COUNT_PART = 0.01
#: A pass's parts of the allowance, for the rows' length and for their sides.
Pass = tuple[float, float]
#: By the least signal that pays for them: the passes that search, and the last, which measures.
PASSES: dict[float, tuple[Pass, ...]] = {
    300: ((0.005, 0.02), (0.005, 0.02), (0.005, 0.02), (0.005, 0.02), (0.005, 0.04)),
    50: ((0.01, 0.025), (0.005, 0.03), (0.005, 0.04), (0.005, 0.07)),
    25: ((0.015, 0.04), (0.01, 0.05), (0.01, 0.07)),
    0: ((0.02, 0.08), (0.01, 0.06)),
}
# While some column's rows lie mostly to one side of its centre, so many such passes may be added.
FURTHER_PASS, FURTHER_PASSES = (0.005, 0.02), 5
# The move of such a centre is lengthened, at most by the inverse of this.
LEAST_RESPONSE = 0.35
# Such a column gets a unit this much larger, so that clipping does not hide how far its rows are.
ROOM = 3.0
# Values are clamped this many mean deviations from the centre, where only outliers lie.
FAR = 32.0
# Counts and amounts that are mostly at one end of their range are clamped nearer. That costs detail
# and saves much noise, so the distance grows in proportion to a signal above `NEAR_SIGNAL`.
NEAR, NEAR_SIGNAL = 3.0, 150.0
# Such a column's mean deviation is this many times its centre's distance from that end.
PILED = 1.2
# A column seems constant if its mean deviation is below so many deviations of the noise.
# Under a weaker signal than this, any column may.
FLAT, FLAT_SIGNAL = 4.5, 50.0
# In one pass, no unit shrinks to less than this share of what the average one does.
LEAST_UNIT = 0.05
# Rare yes/no columns are magnified only so far: their few rows say little about their weights.
BINARY_UNIT = 0.35
# A normal column's standard deviation, over its mean deviation.
NORMAL_RATIO = math.sqrt(math.pi / 2)


@dataclass(frozen=True)
class Reading:
    """What one pass shows of each column: the rows' mean distances from the point `about`.

    `offset` is signed, `deviation` is not and errs on the high side, and both have noise of
    deviation `error`. Gaps and clipping shrink the offset by the factor `response`.
    """

    about: Floats
    offset: Floats
    deviation: Floats
    error: Floats
    response: Floats

    @property
    def is_lopsided(self) -> NDArray[np.bool_]:
        """Whether the rows lie mostly to one side, beyond what the noise explains."""
        return np.abs(self.offset) - 3 * self.error > self.deviation / 3

    @property
    def move(self) -> Floats:
        """From `about` to the rows' centre."""
        return self.offset / np.where(self.is_lopsided, self.response, 1)

    def following(self, last: "Reading") -> "Reading":
        """With the response that the move from the last pass shows, where it was long enough."""
        move, error = self.about - last.about, np.hypot(self.error, last.error)
        is_clear = np.abs(move) * last.response > 4 * error
        fall = (last.offset - self.offset) * np.sign(move) + error
        shown = np.clip(fall / np.where(is_clear, np.abs(move), 1), LEAST_RESPONSE, 1)
        return replace(self, response=np.where(is_clear, shown, last.response))


@dataclass(frozen=True)
class Survey:
    """What the answers so far show of each column, which is measured in its own `unit`.

    A typical row's length is between `radius` and `span` times that. `last` is the latest pass,
    which saw the rows within `clamp`, and the next will within `next_clamp`. `offsets` adds up each
    class's mean less the centre, with each pass weighted by its `precision`. A size in `counted`
    starts as an upper limit.
    """

    bounds: Clamp
    sizes: Floats
    counted: tuple[bool, ...]
    noise: float
    center: Floats
    unit: Floats
    last: Reading
    clamp: Clamp
    next_clamp: Clamp
    radius: float
    span: float
    offsets: Floats
    precision: Floats
    asked: tuple[Release, ...] = ()

    @classmethod
    def within(
        cls, bounds: Clamp, sizes: Floats, counted: tuple[bool, ...], noise: float
    ) -> "Survey":
        """Nothing is known but the bounds. `noise` divides the number of rows to give a signal."""
        box = Whitening.within(bounds)
        center, unit, zeros = box.view.center, 1 / box.view.scale, np.zeros(len(bounds.low))
        blank = Reading(center, zeros, unit / 2, np.full(len(unit), np.inf), np.ones(len(unit)))
        columns = center, unit, blank, bounds, bounds, box.radius, box.span
        return cls(bounds, sizes, counted, noise, *columns, np.outer(sizes, zeros), zeros)

    @property
    def signal(self) -> float:
        return float(self.sizes.sum() / self.noise)

    @property
    def spent(self) -> float:
        """Its part of the allowance."""
        return math.fsum(each.share for each in self.asked)

    def next_step(self, rounds: float) -> tuple[str, float] | None:
        """The next statistic and its part of the allowance, if any, within so many more rounds."""
        counts, done = any(self.counted), [each.statistic for each in self.asked].count("sides")
        if counts and not self.asked:
            return "count", COUNT_PART
        affordable = np.floor((len(self.asked) + rounds - counts) / 2)
        passes = next(
            parts
            for least, parts in PASSES.items()
            if not least or (least <= self.signal and len(parts) <= affordable)
        )
        if done < len(passes):
            length, sides = passes[done]
        elif done < min(len(passes) + FURTHER_PASSES, affordable) and self.last.is_lopsided.any():
            length, sides = FURTHER_PASS
        else:
            return None
        is_sized = self.asked and self.asked[-1].statistic == "size"
        return ("sides", sides) if is_sized else ("size", length)

    def question(self, statistic: str, part: float) -> Release:
        asked = Release(statistic, part, View(self.center, 1 / self.unit), self.radius)
        return replace(asked, span=self.span) if statistic == "size" else asked

    @property
    def next_view(self) -> RowView:
        """How the holders are to see their rows for the next question."""
        return RowView(fill=Fill(self.center), clamp=self.next_clamp)

    def after(self, asked: Release, answers: Floats, noise: float) -> "Survey":
        """The survey once the classes have sent these answers, with this noise in their sum."""
        paid = replace(self, asked=(*self.asked, asked))
        if asked.statistic == "count":
            counts = np.clip(answers[:, 0], 1, self.sizes)
            return replace(paid, sizes=np.where(self.counted, counts, self.sizes))
        if asked.statistic == "size":
            power = np.clip(answers.sum() / self.sizes.sum(), 0, 1)
            return replace(paid, radius=float(asked.radius * asked.span**power))
        moved = replace(paid, center=asked.view.center, unit=1 / asked.view.scale)
        return moved._after_sides(answers * asked.radius, noise * asked.radius)

    def _after_sides(self, sums: Floats, noise: float) -> "Survey":
        low, high, total, unit = self.bounds.low, self.bounds.high, self.sizes.sum(), self.unit
        above, below = np.hsplit(sums * np.tile(unit, 2), 2)
        error, is_first = math.sqrt(2) * noise * unit / total, not self.precision.any()
        offset = (above - below).sum(axis=0) / total
        deviation = np.maximum((above + below).sum(axis=0) / total, 0) + 2 * error
        reading = Reading(self.center, offset, deviation, error, self.last.response)
        last = reading.following(self.last)
        weight = (error / np.where(high > low, high - low, 1)) ** -2
        found = replace(
            self,
            center=np.clip(self.center + last.move, low, high),
            last=last,
            clamp=self.next_clamp,
            offsets=self.offsets + weight * ((above - below) / self.sizes[:, None] - offset),
            precision=self.precision + weight,
        )
        # The first pass measures from the edge, so it shows neither a column's kind nor its width.
        is_binary = found._is_share if is_first else found.is_binary
        unit = deviation + LEAST_UNIT * np.mean(deviation / unit) * unit
        unit *= np.where(last.is_lopsided & (not is_first), ROOM, 1)
        unit = np.maximum(unit, BINARY_UNIT * is_binary)
        unit = np.where(high > low, np.minimum(unit, (high - low) / 2), 1)
        length = float(np.linalg.norm(deviation / unit))
        if is_first:
            return replace(found, unit=unit, radius=length / 16, span=24)
        clamp = found._near(is_binary | last.is_lopsided)
        return replace(found, unit=unit, radius=length / 4, span=9, next_clamp=clamp)

    def _near(self, is_spared: NDArray[np.bool_]) -> Clamp:
        """The range about the centre, in all columns but those that are spared."""
        low, high, center = self.bounds.low, self.bounds.high, self.center
        is_piled = self.last.deviation > PILED * np.minimum(center - low, high - center)
        near = min(NEAR * max(1, self.signal / NEAR_SIGNAL), FAR)
        reach = np.where(is_spared, np.inf, np.where(is_piled, near, FAR) * self.last.deviation)
        return Clamp(np.maximum(low, center - reach), np.minimum(high, center + reach))

    @property
    def final_view(self) -> RowView:
        """How the holders are to see their rows in the games.

        A column that seems constant gets a weight that is mere noise, and is magnified. So it is
        clamped closely, or a row that differed there would get any score.
        """
        last, (low, high) = self.last, (self.clamp.low, self.clamp.high)
        is_flat = (last.deviation < FLAT * last.error) & ~self.is_binary
        is_flat &= self.signal >= FLAT_SIGNAL
        center, reach = self.center.clip(low, high), np.where(is_flat, FLAT * last.error, np.inf)
        clamp = Clamp(np.maximum(low, center - reach), np.minimum(high, center + reach))
        return RowView(fill=Fill(center), clamp=clamp)

    @property
    def _is_share(self) -> NDArray[np.bool_]:
        return (self.bounds.low == 0) & (self.bounds.high == 1)

    @property
    def is_binary(self) -> NDArray[np.bool_]:
        """The columns from 0 to 1 that vary nearly as much as one with only those two values."""
        most = 2 * self.center * (1 - self.center)
        return self._is_share & (self.last.deviation > 0.6 * most)

    @property
    def spread(self) -> Floats:
        """An estimate of each column's standard deviation, which outliers hardly move."""
        of_binary = np.sqrt(self.last.deviation / 2)
        return np.where(self.is_binary, of_binary, NORMAL_RATIO * self.last.deviation)

    def frame(self, pair: tuple[int, ...]) -> Whitening:
        """Centred and scaled coordinates, for the game between these two classes."""
        means = self.offsets[list(pair)] / self.precision / self.unit
        view, variance = View(self.center, 1 / self.unit), 1 / math.sqrt(len(self.unit))
        return Whitening(view, self.radius, self.span, means, variance, self.spread)
