"""Skipping a test that cannot run on this machine."""

import os
import shutil

import pytest


def lack(what):
    """Skip the test. In CI, which has everything, that is a failure."""
    give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    give_up(f"needs {what} (see .ci/system-packages)")


def require(*programs):
    if lacking := [program for program in programs if not shutil.which(program)]:
        lack(" and ".join(lacking))
