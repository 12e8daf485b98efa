"""What a table's numbers show once they are all read: codes for gaps, and a row of totals."""

import re

import numpy as np

from nashplane.arrays import Floats

# With fewer rows, a last row that sums the others may be chance.
TELLING_ROWS = 8
#: As in -9, 99, 999.9, 9998 and -888.
CODE = re.compile(r"-9|-?(9+[987]|888+|777+)(\.9+)?")


def likely_codes(numbers: Floats) -> dict[int, list[str]]:
    """For each column, the values at its ends that look like codes and lie far from the rest."""
    ends = np.array([np.fmin.reduce(numbers), np.fmax.reduce(numbers)])
    found = {}
    for column in np.flatnonzero((np.abs(ends) >= 9).any(axis=0)).tolist():
        ends_with_code = any(CODE.fullmatch(f"{end:.7g}") for end in ends[:, column])
        if ends_with_code and (codes := _codes_among(numbers[:, column])):
            found[column] = codes
    return found


def _codes_among(column: Floats) -> list[str]:
    values = np.unique(column[~np.isnan(column)])
    ends = {*values[:3].tolist(), *values[-3:].tolist()}
    suspects = sorted(end for end in ends if CODE.fullmatch(f"{end:.7g}"))
    others = values[~np.isin(values, suspects)]
    if not len(others):
        return [f"{each:.7g}" for each in suspects if each < 0 or each > 900]
    low, high = float(others[0]), float(others[-1])
    # A few values say little about how far the others can reach.
    reach = (high - low) * max(0.5, 10 / np.isin(column, others).sum())
    return [
        f"{each:.7g}"
        for each in suspects
        if each < 0 <= low or each < low - max(reach, -low) or each > high + max(reach, high / 2)
    ]


def ends_with_totals(numbers: Floats) -> bool:
    """Whether the last row sums the others, as a spreadsheet's often does. It may skip columns."""
    last = numbers[-1]
    summed = np.flatnonzero(~np.isnan(last))
    if len(numbers) < TELLING_ROWS or np.count_nonzero(last[summed]) < 2 - np.isnan(last).any():
        return False
    # A total stands out in some column, and an ordinary row then costs no pass over the others.
    if not (np.abs(last) > np.fmax.reduce(np.abs(numbers[:-1][:100]))).any():
        return False
    with np.errstate(all="ignore"):
        return all(np.isclose(np.nansum(numbers[:-1, at]), last[at], 1e-4, 0) for at in summed)
