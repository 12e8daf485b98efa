"""The one place where Ray is started, set up so that it contacts nothing but its own nodes.

Left alone, Ray probes cloud metadata addresses, reports usage, finds its own address by way of a
public resolver, and uploads the working directory under `uv run`. Not all of that has a switch,
so this module reaches into Ray. It starts only one version, and a test traces the outcome.
"""

import atexit
import logging
import os
import re
import shutil
import socket
import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import cache, partial
from ipaddress import ip_address
from typing import Any

from nashplane.errors import InputError, PlayerError

RAY_VERSION = "2.61"
SWITCHES = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Despite its name this works on Linux: a node that is given no address takes loopback.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    # Signals remain the business of the program that uses Ray.
    "RAY_DISABLE_FAILURE_SIGNAL_HANDLER": "1",
}
# Counting accelerators would ask a metadata server about them.
NO_ACCELERATORS: dict[str, Any] = {"num_gpus": 0, "resources": {"TPU": 0}}
NODE_LABEL = "nashplane/node"
NODE_NAME = re.compile(r"[A-Za-z0-9]([A-Za-z0-9-]{0,61}[A-Za-z0-9])?")
CONNECT_SECONDS, START_ATTEMPTS = 10, 3

log = logging.getLogger("nashplane.ray")
_starting = threading.Lock()


def _import_ray() -> Any:
    try:
        import ray  # Ray is optional, so every import of it is inside a function.
    except ModuleNotFoundError as error:
        raise InputError(
            "Ray is not installed: install Nashplane with its extra, as in pip install '.[ray]'"
        ) from error
    return ray


def _silence() -> None:
    """Set the switches for Ray's own processes, and for this one, which has already read them."""
    installed = _import_ray().__version__
    if not installed.startswith(f"{RAY_VERSION}."):
        raise InputError(
            f"Ray {installed} is installed, but Nashplane can keep only Ray {RAY_VERSION} from "
            f"contacting outside addresses: pip install 'ray=={RAY_VERSION}.*'"
        )
    from ray._private import node, ray_constants, worker

    os.environ.update(SWITCHES)
    ray_constants.ENABLE_RAY_CLUSTER = ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV = False
    ray_constants.RAY_DISABLE_FAILURE_SIGNAL_HANDLER = True
    # The dashboard's process sends the probes, and starts even when the dashboard is off. The
    # autoscaler and the log forwarder have no work here, and would only slow the start.
    for process in ("api_server", "monitor", "log_monitor"):
        setattr(node.Node, f"start_{process}", lambda *_, **__: None)
    # Notices, such as that an actor died, would go to stdout, which belongs to the program.
    worker.print_to_stdstream = lambda data, ignore_prefix: log.info("%s", "\n".join(data["lines"]))


@cache
def _session_folder() -> str:
    """Logs and spilled objects can hold rows, so they are private and go when this process does."""
    # Ray's sockets live here too, and the path of a socket must be short.
    parent = os.environ.get("RAY_TMPDIR", "/tmp" if os.name == "posix" else None)
    folder = tempfile.mkdtemp(prefix="ray-", dir=parent)
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def _on_lasting_thread(start: Callable[[], object]) -> None:
    """Linux ends Ray's processes along with the thread that started them."""
    outcome: Future[object] = Future()

    def start_and_stay() -> None:
        try:
            outcome.set_result(start())
        except Exception as error:
            outcome.set_exception(error)
        else:
            threading.Event().wait()

    threading.Thread(target=start_and_stay, name="nashplane-ray", daemon=True).start()
    outcome.result()


@contextmanager
def _reaching(address: str) -> Iterator[None]:
    """Name the cluster in a failure to join it. Ray alone would retry a wrong port for minutes."""
    host, _, port = address.rpartition(":")
    if not host or not port.isdecimal() or int(port) > 65535 or "/" in host:
        raise InputError(f"a Ray cluster's address is HOST:PORT, not {address!r}")
    try:
        socket.create_connection((host.strip("[]"), int(port)), CONNECT_SECONDS).close()
        yield
    except (OSError, RuntimeError, _import_ray().exceptions.RayError) as error:
        cause = str(error.__cause__ or error)
        if cause.startswith("No node info found"):
            cause = "this machine runs none of its nodes; start one with `nashplane node --join`"
        raise PlayerError(f"the Ray cluster at {address}", f"cannot be joined: {cause}") from error


def _start_private(ray: Any, init: Callable[..., object]) -> None:
    start = partial(init, include_dashboard=False, _temp_dir=_session_folder(), **NO_ACCELERATORS)
    # Exit handlers run last to first, and Ray must stop before its folder goes.
    atexit.register(ray.shutdown)
    # Ray allows its processes a fixed time to come up, which a busy machine can miss.
    for _ in range(START_ATTEMPTS):
        try:
            return _on_lasting_thread(start)
        except Exception as error:
            failure = error
    raise PlayerError("Ray", f"did not start: {failure}") from failure


def shared_ray(address: str | None = None) -> Any:
    """The `ray` module, connected once for the whole process.

    A Ray that the program has already initialised is used as it is. Otherwise this joins the
    cluster at `address` or RAY_ADDRESS, or starts a private one on loopback.
    """
    ray = _import_ray()
    with _starting:
        if ray.is_initialized():
            current = ray.get_runtime_context().gcs_address
            if address not in (None, "auto", current):
                raise InputError(f"this process already uses the Ray at {current}, not {address}")
            return ray
        _silence()
        address = address or os.environ.get("RAY_ADDRESS") or "local"
        init = partial(ray.init, address, logging_level=logging.ERROR, log_to_driver=False)
        if address == "local":
            _start_private(ray, init)
        elif address == "auto":
            _on_lasting_thread(init)
        else:
            with _reaching(address):
                _on_lasting_thread(init)
    return ray


def _check_free(bind: str, port: int) -> None:
    try:
        address = ip_address(bind)
        if address.is_unspecified:
            raise ValueError("the other nodes need one address to call")
        family = socket.AF_INET if address.version == 4 else socket.AF_INET6
        socket.create_server((bind, port), family=family).close()
    except (OSError, OverflowError, ValueError) as error:
        raise InputError(f"a node cannot listen on {bind}: {error}") from error


@contextmanager
def cluster_node(
    bind: str, port: int, join: str | None = None, name: str | None = None
) -> Iterator[Any]:
    """Run a cluster's head on `bind:port`, or a node that joins the head at `join`."""
    if name is not None and not NODE_NAME.fullmatch(name):
        raise InputError(
            f"a node's name is up to 63 letters, digits and inner hyphens, not {name!r}"
        )
    _check_free(bind, 0 if join else port)
    _silence()
    from ray._private.authentication.authentication_token_setup import ensure_token_if_auth_enabled
    from ray._private.node import Node
    from ray._private.parameter import RayParams

    settings = partial(
        RayParams,
        node_ip_address=bind,
        labels={NODE_LABEL: name} if name else {},
        temp_dir=_session_folder(),
        **NO_ACCELERATORS,
    )
    if join is None:
        ensure_token_if_auth_enabled(create_token_if_missing=True)
        head = settings(gcs_server_port=port, include_dashboard=False)
        node = Node(head, head=True, shutdown_at_exit=False)
    else:
        with _reaching(join):
            ensure_token_if_auth_enabled(create_token_if_missing=False)
            node = Node(settings(gcs_address=join), head=False, shutdown_at_exit=False)
    try:
        yield node
    finally:
        node.kill_all_processes(check_alive=False, allow_graceful=True)
