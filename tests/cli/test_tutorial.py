"""The tutorial's commands run as they stand, and do what it says."""

import argparse
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from nashplane.cli import predict, solve

pytestmark = pytest.mark.slow

DOCS = Path(__file__).parents[2] / "docs"


def test_the_tutorial():
    blocks = re.findall(r"^```(sh|py)\n(.*?)^```", (DOCS / "tutorial.md").read_text(), re.M | re.S)
    commands = f'nashplane() {{ "{sys.executable}" -m nashplane "$@"; }}\n'
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    printed = ""
    for language, text in blocks:
        line = (
            ["bash", "-ec", commands + text] if language == "sh" else [sys.executable, "-c", text]
        )
        done = subprocess.run(
            line, capture_output=True, text=True, env={**os.environ, "PATH": path}
        )
        assert done.returncode == 0, done.stderr
        printed += done.stdout
    assert "standardised jointly" in printed
    assert json.loads(Path("model.json").read_text())["classes"] == ["malignant", "benign"]
    predictions = pd.read_csv("predictions.csv")
    assert list(predictions) == ["patient_id", "diagnosis", "class", "score", "radius"]
    assert (predictions["diagnosis"] == predictions["class"]).mean() > 0.95


def test_the_manual_names_every_flag_of_solve_and_predict():
    manual = (DOCS / "command.md").read_text() + (DOCS / "files.md").read_text()
    for module in (solve, predict):
        parser = argparse.ArgumentParser(add_help=False)
        module.configure(parser)
        flags = set(re.findall(r"(?<=[\s\[])--[\w-]+", parser.format_help()))
        assert flags - set(re.findall(r"--[\w-]+", manual)) == set()
