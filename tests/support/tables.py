"""Small tables, and ways to write and read them."""

from pathlib import Path

import numpy as np
import pandas as pd

from nashplane.cli.main import describe
from nashplane.errors import InputError
from nashplane.sources.table import read_table
from nashplane.tables.options import Layout, TableOptions


def write(name, content):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def patients(rows, shift=0.0, seed=0):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "age": random.integers(30, 80, rows) + int(8 * shift),
            "dose": (random.normal(2, 1, rows) + shift).round(2),
            "ward": np.resize(["east", "north", "west"], rows),
            "cost": random.normal(1500, 900, rows).round(2),
        }
    )


def encoded(frame):
    """The reference encoding: pandas' own, in the order of the table."""
    parts = [
        frame[[name]]
        if pd.api.types.is_numeric_dtype(frame[name])
        else pd.get_dummies(frame[[name]], prefix_sep="=")
        for name in frame
    ]
    return pd.concat(parts, axis=1).astype(float)


def two_sites(rows=60):
    cases, controls = patients(rows, 1.0, 1), patients(rows + 10, -1.0, 2)
    cases.to_csv("cases.csv", index=False)
    controls.to_csv("controls.csv", index=False)
    return cases, controls


def read(path, served=False, names=(), **settings):
    layout = {name: settings.pop(name) for name in vars(Layout()) if name in settings}
    return read_table(path, TableOptions(Layout(**layout), **settings), served=served, names=names)


def refusal(path, **settings):
    """What the holder's own terminal shows, if gaps are refused too."""
    try:
        read(path, **{"missing": "refuse", **settings})
    except InputError as error:
        return describe(error)
    raise AssertionError(f"{path} was accepted")
