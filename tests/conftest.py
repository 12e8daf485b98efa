import os
import signal
import sys
from importlib.util import find_spec

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers
from support.needs import lack

pytest_plugins = ["support.command", "support.noise", "support.serving"]

# Seeded, and with no deadline: the first example waits for the compiler.
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
# Hypothesis also draws the literals of imported modules, which vary with the tests that ran before.
providers.is_local_module_file = lambda _: False


def pytest_addoption(parser):
    parser.addoption(
        "--quick", action="store_true", help="leave out tests marked slow, ray or root"
    )


def pytest_configure(config):
    # A shell's background job ignores Ctrl-C, and so would the processes that tests interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if config.option.quick:
        quick, chosen = "not (slow or ray or root)", config.option.markexpr
        config.option.markexpr = f"({chosen}) and {quick}" if chosen else quick


def pytest_runtest_setup(item):
    if item.get_closest_marker("root") and (sys.platform != "linux" or os.geteuid()):
        lack("root on Linux")
    if item.get_closest_marker("ray") and find_spec("ray") is None:
        lack("Ray")


@pytest.fixture(scope="session", autouse=True)
def _home_of_shared_fixtures(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NASHPLANE_HOME", str(tmp_path_factory.mktemp("home")))
        yield


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """Each test is a machine that has served no rows and left no run unfinished."""
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("NASHPLANE_HOME", str(folder))
    return folder
