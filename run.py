#!/usr/bin/env python3
"""Set up .venv beside this file if need be, and run something in it.

python3 run.py demo       any nashplane command, with its arguments
python3 run.py test       the tests, with any arguments for pytest; --quick leaves out the slow ones
python3 run.py check      the linters, the type checker and the check on generated code
python3 run.py benchmark  the benchmarks, with their arguments
"""

import os
import signal
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
PROGRAMS = ROOT / ".venv" / ("Scripts" if os.name == "nt" else "bin")
TASKS = {
    # A file stays with one worker, so its fixtures are made once. Each worker may start a Ray.
    "test": [["pytest", "--numprocesses=auto", "--maxprocesses=4", "--dist=loadfile"]],
    "check": [
        ["ruff", "check"],
        ["ruff", "format", "--check"],
        ["mypy"],
        ["lint-imports"],
        ["python", "proto/generate.py", "--check"],
    ],
    "benchmark": [["python", "-m", "benchmarks"]],
}


def install(extras: str) -> None:
    """Install the pinned versions, unless nothing has changed since that was last done."""
    wanted = (ROOT / "pyproject.toml").read_bytes() + (ROOT / "constraints.txt").read_bytes()
    stamp = ROOT / ".venv" / f"installed{extras}"
    if stamp.exists() and stamp.read_bytes() == wanted:
        return
    print("Installing into .venv; this happens once.", file=sys.stderr, flush=True)
    venv.create(ROOT / ".venv", with_pip=True)
    pip = [PROGRAMS / "python", "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, "-c", "constraints.txt", "-e", f".{extras}"], cwd=ROOT, check=True)
    stamp.write_bytes(wanted)


def main(arguments: list[str]) -> int:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("Nashplane needs Python 3.11 or later.")
    if not arguments:
        sys.exit(__doc__)
    task = TASKS.get(arguments[0])
    install("" if task is None else "[dev,benchmark]" if arguments[0] == "benchmark" else "[dev]")
    environment = {**os.environ, "PATH": f"{PROGRAMS}{os.pathsep}{os.environ.get('PATH', '')}"}
    commands = [[*each, *arguments[1:]] for each in task] if task else [["nashplane", *arguments]]
    for program, *rest in commands:
        with subprocess.Popen(
            [PROGRAMS / program, *rest], cwd=task and ROOT, env=environment
        ) as run:
            signal.signal(signal.SIGTERM, lambda *_: run.terminate())
            if run.wait():
                return run.returncode
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
