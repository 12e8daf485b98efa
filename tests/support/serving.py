"""Fixtures that serve holders over mutual TLS, on threads of this process."""

from contextlib import ExitStack

import pytest

from nashplane import connect
from nashplane.transport.grpc.kits import load_kit, provision
from nashplane.transport.grpc.server import serving


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    provision(folder, ["a", "b", "c"])
    return folder


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def serve(study, stack):
    """Serves a holder as the named player, and returns its address."""
    return lambda holder, name="a", **options: stack.enter_context(
        serving(holder, load_kit(study / name), **options)
    )


@pytest.fixture
def reach(study, stack):
    """Connects as the coordinator."""
    return lambda address, **options: stack.enter_context(
        connect(address, study / "coordinator", **options)
    )
