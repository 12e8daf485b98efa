"""A generated case-control study, large enough for private play. No row is a real person."""

from os import PathLike
from pathlib import Path

import numpy as np

from nashplane.arrays import Floats
from nashplane.errors import InputError
from nashplane.storage import write_atomically

CLASSES = ("cases", "controls")
ROWS, HELD_OUT_ROWS = 3000, 1000
# The public low and high, the controls' mean and deviation, and the cases' shift in deviations.
COLUMNS = {
    "age": (18, 100, 52, 11, 0.9),
    "bmi": (12, 60, 26, 3.5, 1.0),
    "systolic": (70, 250, 124, 13, 1.1),
    "diastolic": (40, 150, 79, 8, 0.2),
    "glucose": (40, 300, 96, 14, 1.9),
    "hdl": (10, 120, 56, 10, -0.9),
    "ldl": (20, 300, 118, 24, 0.6),
    "heart_rate": (30, 160, 70, 9, 0.0),
}
# Neighbouring columns are correlated this much.
CORRELATION = 0.4
# From the lowest glucose to the highest. Together they have this many rows of each class.
HOSPITALS, HOSPITAL_ROWS = ("campus", "town", "county", "referral"), 500
# A second study, of blood salts: the public low and high, and the usual mean and deviation.
SALTS = {"sodium": (100, 180, 140, 3), "potassium": (1, 10, 4.2, 0.4), "calcium": (1, 4, 2.4, 0.1)}


def draw(name: str, held_out: bool = False) -> Floats:
    """The rows of "cases" or "controls", the same on every call."""
    random = np.random.default_rng([CLASSES.index(name), held_out])
    low, high, mean, deviation, shift = np.array(list(COLUMNS.values())).T
    noise = random.standard_normal((HELD_OUT_ROWS if held_out else ROWS, len(COLUMNS)))
    for column in range(1, len(COLUMNS)):
        noise[:, column] *= np.sqrt(1 - CORRELATION**2)
        noise[:, column] += CORRELATION * noise[:, column - 1]
    return (mean + deviation * (noise + shift * (name == "cases"))).clip(low, high).round(1)


def hospitals() -> dict[str, list[Floats]]:
    """Each hospital's cases and controls: a part of the sample, cut into bands of glucose."""
    classes, column = [draw(name)[:HOSPITAL_ROWS] for name in CLASSES], [*COLUMNS].index("glucose")
    levels = np.arange(1, len(HOSPITALS)) / len(HOSPITALS)
    edges = np.quantile(np.vstack(classes)[:, column], levels)
    return {
        name: [rows[np.digitize(rows[:, column], edges) == band] for rows in classes]
        for band, name in enumerate(HOSPITALS)
    }


def salts(held_out: bool = False) -> list[Floats]:
    """Cases and controls. Risk grows with the distance from the usual values, in any direction."""
    random = np.random.default_rng([len(CLASSES), held_out])
    _, _, mean, deviation = np.array(list(SALTS.values())).T
    scores = random.standard_normal((2 * (HELD_OUT_ROWS if held_out else ROWS), len(SALTS)))
    is_case = np.linalg.norm(scores - 0.3, axis=1) + random.logistic(0, 0.1, len(scores)) > 1.6
    rows = (mean + deviation * scores).round(2)
    return [rows[is_case], rows[~is_case]]


def write_sample(folder: str | PathLike[str]) -> list[Path]:
    """Write both classes, their held-out rows and the bounds. Other contents are never replaced."""
    lines = {"bounds": ["column,low,high", *(f"{n},{c[0]},{c[1]}" for n, c in COLUMNS.items())]}
    for name in CLASSES:
        for suffix in ("", "-held-out"):
            rows = draw(name, bool(suffix)).tolist()
            lines[name + suffix] = [",".join(COLUMNS), *(",".join(map(str, row)) for row in rows)]
    files = {Path(folder, f"{n}.csv"): "\n".join([*text, ""]).encode() for n, text in lines.items()}
    for path, data in files.items():
        if path.exists() and path.read_bytes() != data:
            raise InputError(f"{path} exists and is not the sample; choose another folder")
    Path(folder).mkdir(parents=True, exist_ok=True)
    for path, data in files.items():
        if not path.exists():
            write_atomically(path, data)
    return list(files)
