import pytest
from hypothesis import HealthCheck, settings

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
