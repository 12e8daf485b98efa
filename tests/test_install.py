"""Installed outside the checkout, from a wheel or from git, the product runs its demo."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel(folder):
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, ROOT)
    return next(folder.glob("*.whl"))


def git_url(folder):
    if not (ROOT / ".git").exists():
        pytest.skip("this copy is not a git checkout")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_copy_runs_the_demo(source, tmp_path):
    target = tmp_path / "installed"
    pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-build-isolation"]
    run(*pip, "--target", target, source(tmp_path))
    there = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": str(target)}}
    where = run(sys.executable, "-c", "import nashplane; print(nashplane.__file__)", **there)
    assert where.startswith(str(target))
    assert "NuSVC" in run(sys.executable, target / "bin" / "nashplane", "demo", **there)
