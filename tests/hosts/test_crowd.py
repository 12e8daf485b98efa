"""A game of 64 player processes over gRPC."""

import json
import subprocess
import sys

import pandas as pd
import pytest
from support.references import pooled_distance

from .containers import ROOT
from .crowd import NU, write_site

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="it forks")]


def test_64_players_reach_the_pooled_optimum_whoever_dials(tmp_path):
    command = [sys.executable, "-m", "tests.hosts.crowd", "64"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    pooled = pd.concat(write_site(tmp_path / "site.csv", seed) for seed in range(64))
    classes = [rows.drop(columns="sick").to_numpy() for _, rows in pooled.groupby("sick")]
    distance = pytest.approx(pooled_distance(*classes, NU * len(pooled) / 2), rel=2e-6)
    runs = [json.loads(line) for line in done.stdout.splitlines()]
    assert [run["dial_out"] for run in runs] == [False, True]
    for run in runs:
        assert (run["status"], run["lower"], run["upper"]) == ("separated", distance, distance)
