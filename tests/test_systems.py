"""The command on machines unlike the developer's, and when it is told to end."""

import os
import shutil
import signal
import subprocess
import sys
import tomllib
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from hosts.network import NASHPLANE, wait_until

from nashplane.transport.ray.runtime import RAY_VERSION

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
# Libraries choose their own Unix modules by the system's name, so only Nashplane is denied them.
WITHOUT_UNIX = """
import builtins, os, signal

MODULES = {"fcntl", "grp", "posix", "pty", "pwd", "resource", "syslog", "termios", "tty"}
real_import = builtins.__import__

class Lacking:
    def __init__(self, module, names):
        self.module, self.names = module, names.split()
    def __getattr__(self, name):
        if name in self.names:
            raise AttributeError(f"no {name} on this system")
        return getattr(self.module, name)

STAND_INS = {
    "os": Lacking(os, "chown fchmod fchown fdatasync fork getegid geteuid getgid getuid killpg "
        "lockf mkfifo posix_fallocate pread pwrite sched_getaffinity setsid statvfs sysconf uname "
        "O_CLOEXEC O_DIRECTORY O_NOFOLLOW O_NONBLOCK"),
    "signal": Lacking(signal, "alarm pause pthread_sigmask setitimer SIGALRM SIGHUP SIGKILL "
        "SIGPIPE SIGQUIT SIGUSR1"),
}

def guarded_import(name, globals=None, *rest, **options):
    if (globals or {}).get("__name__", "").startswith("nashplane"):
        if name in MODULES:
            raise ModuleNotFoundError(f"no {name} on this system")
        if name in STAND_INS:
            return STAND_INS[name]
    return real_import(name, globals, *rest, **options)

builtins.__import__ = guarded_import
"""
IMPORT_ALL = """
import builtins, importlib, pkgutil, nashplane
assert builtins.__import__.__name__ == "guarded_import"
for each in pkgutil.walk_packages(nashplane.__path__, "nashplane."):
    if each.name != "nashplane.__main__":
        importlib.import_module(each.name)
"""


def run_with_modules_of(folder, *command):
    path = os.pathsep.join([str(folder), os.environ.get("PYTHONPATH", "")])
    environment = {**os.environ, "PYTHONPATH": path}
    return subprocess.run(command, capture_output=True, text=True, cwd=folder, env=environment)


@pytest.fixture
def tables(tmp_path):
    (tmp_path / "a.csv").write_text("x,y\n2,0\n3,1\n")
    (tmp_path / "b.csv").write_text("x,y\n-2,0\n-3,1\n")
    return "a.csv", "b.csv"


def test_nothing_needs_a_module_or_call_that_only_unix_has(tmp_path, tables):
    (tmp_path / "sitecustomize.py").write_text(WITHOUT_UNIX)
    for command in (
        [sys.executable, "-c", IMPORT_ALL],
        [*NASHPLANE, "demo"],
        [*NASHPLANE, "solve", *tables, "--model", "model.json", "--checkpoint", "run"],
        [*NASHPLANE, "evaluate", "model.json", *tables, "--calibrate"],
        [*NASHPLANE, "predict", "model.json", "a.csv"],
    ):
        done = run_with_modules_of(tmp_path, *command)
        assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("version", "line"),
    [
        ("2.60.3", "solve a.csv b.csv --backend ray"),
        ("2.610.0", "solve a.csv b.csv --backend ray"),
        ("3.0.0.dev0", "node --join 127.0.0.1:1 --bind 127.0.0.1"),
    ],
)
def test_another_ray_is_refused_before_it_starts(tmp_path, tables, version, line):
    # This Ray has nothing that could be started, so any attempt would end in a traceback.
    (tmp_path / "ray.py").write_text(f"__version__ = {version!r}\nis_initialized = lambda: False")
    done = run_with_modules_of(tmp_path, *NASHPLANE, *line.split())
    assert done.returncode == 2, done.stderr
    assert f"Ray {version} is installed" in done.stderr


def test_the_extra_installs_the_ray_that_is_accepted():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    major, minor = RAY_VERSION.split(".")
    assert project["optional-dependencies"]["ray"] == [
        f"ray>={RAY_VERSION},<{major}.{int(minor) + 1}"
    ]


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.mark.parametrize(
    ("number", "sign"), [(signal.SIGTERM, "*/*.transcript"), (signal.SIGHUP, "*/kits/*/key.pem")]
)
def test_a_demo_that_is_told_to_end_leaves_no_keys_and_no_processes(tmp_path, number, sign):
    environment = {**os.environ, "TMPDIR": str(tmp_path)}
    with psutil.Popen(
        [*NASHPLANE, "demo"],
        env=environment,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),  # Even under nohup.
    ) as demo:
        wait_until(lambda: any(tmp_path.glob(sign)) and len(demo.children()) == 2, "the sites")
        sites = demo.children()
        demo.send_signal(number)
        demo.send_signal(number)
        assert demo.stderr.read() == b"nashplane: interrupted\n"
        assert demo.wait(60) == 128 + number
    # A site that was just being started notices by itself that its parent has gone.
    wait_until(lambda: not any(map(is_alive, sites)), "the sites to end", 30)
    assert not list(tmp_path.iterdir())


def test_the_launcher_passes_sigterm_on(tmp_path):
    """A stand-in for the command, in an environment that run.py takes to be installed."""
    shutil.copy(ROOT / "run.py", tmp_path)
    program = tmp_path / ".venv/bin/nashplane"
    program.parent.mkdir(parents=True)
    for name in ("pyproject.toml", "constraints.txt", ".venv/installed"):
        (tmp_path / name).touch()
    program.write_text("#!/bin/sh\ntrap 'exit 7' TERM\nsleep 0.5; kill $PPID; sleep 2\n")
    program.chmod(0o755)
    assert subprocess.call([sys.executable, tmp_path / "run.py", "demo"]) == 7
