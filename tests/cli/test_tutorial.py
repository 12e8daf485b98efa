"""The tutorial's commands run as they stand, and do what it says."""

import argparse
import json
import os
import re
import socket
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
    command = Path("bin/nashplane").resolve()
    command.parent.mkdir()
    command.write_text(f'#!/bin/sh\nexec "{sys.executable}" -m nashplane "$@"\n')
    command.chmod(0o755)
    path = os.pathsep.join(
        map(str, [command.parent, Path(sys.executable).parent, os.environ["PATH"]])
    )
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    printed = ""
    for language, text in blocks:
        # A block that fails must not leave its players running.
        script = "trap 'kill $(jobs -p) 2>/dev/null || true' EXIT\n" + text.replace(
            ":7700", f":{port}"
        )
        line = ["bash", "-ec", script] if language == "sh" else [sys.executable, "-c", text]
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
    assert "east.data: no faults" in printed
    assert json.loads(Path("heart.json").read_text())["classes"] == ["sick", "healthy"]
    is_sick = pd.read_csv("later.data", header=None)[6] > 0
    assert ((pd.read_csv("later.csv")["class"] == "sick") == is_sick).mean() > 0.75


def test_the_manual_names_every_flag_of_solve_and_predict():
    manual = "".join((DOCS / f"{page}.md").read_text() for page in ("command", "files", "models"))
    for module in (solve, predict):
        parser = argparse.ArgumentParser(add_help=False)
        module.configure(parser)
        flags = set(re.findall(r"(?<=[\s\[])--[\w-]+", parser.format_help()))
        assert flags - set(re.findall(r"--[\w-]+", manual)) == set()
