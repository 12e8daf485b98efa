"""Served players that read their tables by one schema, from their settings files."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.tables import write

from nashplane import Hull, InputError, fit, solve
from nashplane.cli.player_settings import read_settings
from nashplane.hosting.player_holder import open_holder
from nashplane.protocol import Request, codec
from nashplane.protocol.game import Describe

SCHEMA = """\
column,role,low,high,categories,spellings,missing
x,,-5,5,,,-9
z,,-5,5,,,-9
scan,,,,dark,1,-9
scan,,,,light,0,
grade,label,,,ill,1|2,
grade,label,,,well,0,
"""


def rows(seed, scanned, count=60):
    random = np.random.default_rng(seed)
    grade = random.integers(3, size=count)
    x, z = (random.normal(size=(2, count)) + (grade > 0)).round(2)
    frame = pd.DataFrame({"x": x, "z": z, "scan": random.integers(2, size=count), "grade": grade})
    return frame.mask(random.random(frame.shape) < [0.2, 0, 1 - scanned, 0])


def holder(name, frame, stack, policy="exact = true", schema=SCHEMA, **saving):
    Path(name).mkdir()
    frame.to_csv(f"{name}/t.data", header=False, index=False, **saving)
    write(f"{name}/study.csv", schema)
    config = write(f"{name}/player.toml", f'file = "t.data"\nschema = "study.csv"\n{policy}\n')
    settings = read_settings(config)
    settings.check()
    return open_holder(settings, stack)[0]


@pytest.mark.filterwarnings("ignore::nashplane.models.fitting.SiteWarning")
def test_served_sites_give_the_model_of_their_pooled_and_filled_rows(serve, reach, stack):
    frames = {"a": rows(0, 0.9), "b": rows(1, 0.5), "c": rows(2, 0)}
    habits = {"a": {"na_rep": "?"}, "b": {"na_rep": "-9", "sep": " "}, "c": {}}
    sites = [
        reach(f"{name}@{serve(holder(name, frame, stack, **habits[name]), name)}")
        for name, frame in frames.items()
    ]
    model = fit(sites, nu=0.6, standardize=False)
    pooled = pd.concat(frames.values())
    is_ill = pooled.pop("grade") > 0
    pooled["light"] = 1 - pooled["scan"]
    pooled = pooled.fillna(pooled.mean())
    wanted = solve(Hull(pooled[is_ill].to_numpy()), Hull(pooled[~is_ill].to_numpy()), nu=0.6)
    assert model.classes == ["ill", "well"]
    assert model.results[0].upper == pytest.approx(wanted.upper, rel=1e-5)


def test_sites_with_different_schemas_are_refused(serve, reach, stack):
    swapped = SCHEMA.replace("dark,1", "dark,0").replace("light,0", "light,1")
    sites = [
        reach(f"{name}@{serve(holder(name, rows(0, 1), stack, schema=schema), name)}")
        for name, schema in (("a", SCHEMA), ("b", swapped))
    ]
    with pytest.raises(InputError, match="the spellings of column 'scan'"):
        fit(sites)


def test_a_private_handshake_is_the_same_whatever_the_gaps(stack):
    full, holed = rows(0, 1).fillna(0), rows(1, 0)
    holed.loc[:9, "grade"] = np.nan
    handshakes = [
        holder(name, frame, stack, "epsilon = 1.0\nheader = false").answer(Request(Describe()))
        for name, frame in (("a", full), ("b", holed))
    ]
    # The names of the player and of its ledger are drawn at random.
    first, second = (
        codec.encode_answer(each)
        .replace(each.instance.encode(), b"")
        .replace(each.policy.ledger.encode(), b"")
        for each in handshakes
    )
    assert first == second


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        ('epsilon = 1.0\nbounds = "study.csv"', "not both"),
        ('exact = true\nmissing = "robust"', "solve"),
    ],
)
def test_settings_that_cannot_apply_are_refused(policy, cause, stack):
    with pytest.raises(InputError, match=cause):
        holder("a", rows(0, 1), stack, policy)
