"""Whether two sketches are of the same rows, or agree no more than other people's rows would.

Changing one line of a table moves the verdict by at most one step. A holder does not start on
UNSURE, so no single line can decide which ledger the coordinator gets to see. Each test below
keeps that rule: one line changes the counts of at most two values, each by 1.
"""

import math
from enum import IntEnum

import numpy as np

from nashplane.arrays import Floats
from nashplane.players.private.sketch import Sketch, Tally

# Counts are alike if they differ by at most this part of what chance would give.
ALIKE = 0.15
# With fewer values than this, counts that only rounding or one column makes alike prove nothing.
TELLING_VALUES = 20
# Beyond this difference in length, over the sum, another class may fit into a table by chance.
MOST_SKEW = 1 / 3


class Likeness(IntEnum):
    OTHER = 0
    UNSURE = 1
    SAME = 2


def likeness(first: Sketch, second: Sketch) -> Likeness:
    """The strongest evidence in the aspects that both sketches have."""
    rows, columns, has_same_columns = [Likeness.OTHER], list[Likeness](), False
    for aspect in first.keys() & second.keys():
        kind, counts = aspect[0], _counts(first[aspect], second[aspect])
        if kind == "exact":
            rows += [_rare_values_shared(*counts), _counts_alike(*counts), _contained(*counts)]
            has_same_columns = True
        else:
            found = max(_rare_values_shared(*counts), _many_counts_alike(*counts))
            (columns if kind == "column" else rows).append(found)
    if columns:
        # One column may agree by design, as an index or a date does.
        needed = len(columns) // 2 + 1 if has_same_columns else min(2, len(columns))
        rows.append(sorted(columns)[-needed])
    return max(rows)


def _counts(first: Tally, second: Tally) -> tuple[Floats, Floats]:
    """How often each value of the smaller sample occurs in either table."""
    level = max(first.level, second.level)
    a, b = (each.entries[each.entries["level"] >= level] for each in (first, second))
    values, inverse = np.unique(np.append(a["hash"], b["hash"]), return_inverse=True)
    return (
        np.bincount(inverse[: len(a)], a["count"], len(values)).astype(np.float64),
        np.bincount(inverse[len(a) :], b["count"], len(values)).astype(np.float64),
    )


def _verdict(is_same: object, is_suspect: object) -> Likeness:
    return Likeness.SAME if is_same else Likeness.UNSURE if is_suspect else Likeness.OTHER


def _rare_values_shared(a: Floats, b: Floats) -> Likeness:
    """Finds common rows among others, by the values that occur once in each table.

    For independent samples, Cauchy-Schwarz limits their expected number to 2 sqrt(x y), where x
    and y count the values that occur twice in one table and never in the other.
    """
    twice = a + b == 2
    x, shared, y = (int((twice & (a == count)).sum()) for count in (2, 1, 0))

    def is_beyond_chance(shared: int, x: int, y: int) -> bool:
        # The square root of a count is off by about 1/2, so adding 2 allows for four deviations.
        chance = 2 * (math.sqrt(x) + 2) * (math.sqrt(y) + 2)
        return shared > (math.sqrt(chance) + 0.5) ** 2

    return _verdict(is_beyond_chance(shared - 2, x + 2, y + 2), is_beyond_chance(shared, x, y))


def _counts_alike(a: Floats, b: Floats) -> Likeness:
    """Finds a copy even if every row occurs many times: chance would make the counts differ."""
    roots = np.sqrt(a + b)
    # In tables of one length, the largest count follows from the others.
    difference, chance = np.abs(a - b).sum(), roots.sum() - roots.max(initial=0)
    return _verdict(difference <= ALIKE * chance, difference <= ALIKE * (chance + 1) + 2.01)


def _contained(a: Floats, b: Floats) -> Likeness:
    """Suspects a table of repeated rows to which some were only added, or only removed."""
    both = (a + b)[(a > 0) & (b > 0)]
    skew = abs(a.sum() - b.sum()) / max(a.sum() + b.sum(), 1)
    # By chance, the shorter table would lead in at least about this many values.
    leads = np.exp(-2 * skew * np.sqrt(both)).sum() / 2
    return _verdict(False, skew <= MOST_SKEW and leads >= 6 and ((a <= b).all() or (b <= a).all()))


def _many_counts_alike(a: Floats, b: Floats) -> Likeness:
    """The same with an equal say for every value, so that a few common ones cannot decide."""
    difference, values = np.minimum(np.abs(a - b) / np.sqrt(a + b), 1).sum(), len(a)
    return _verdict(
        values > TELLING_VALUES and difference <= ALIKE * values,
        values >= TELLING_VALUES and difference <= ALIKE * (values + 1) + 2.01,
    )
