"""One game with many player processes over gRPC: python -m tests.hosts.crowd SITES [SITES ...]

For each count, and for players that listen and that dial out, it prints what the coordinator used.
"""

import json
import os
import socket
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd

from nashplane import fit
from nashplane.cli.main import main as nashplane
from nashplane.transport.grpc.kits import provision

from .forks import FORKS, warm_up
from .network import wait_until

NU, ROWS, COLUMNS = 0.5, 200, 12


def write_site(path, seed):
    """A site with its own share of sick patients, and its own offset."""
    draw = np.random.default_rng(seed)
    is_sick = np.arange(ROWS) < draw.uniform(0.1, 0.9) * ROWS
    rows = draw.normal(size=(ROWS, COLUMNS)) + draw.normal(0, 0.1, COLUMNS) + 0.6 * is_sick[:, None]
    table = pd.DataFrame(rows).add_prefix("x").assign(sick=np.where(is_sick, "yes", "no"))
    table.to_csv(path, index=False)
    return table


def _megabytes(field):
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0]) * 1024 / 1e6


def _play(words, log):
    os.dup2(os.open(log, os.O_WRONLY), sys.stderr.fileno())
    nashplane(list(map(str, words)))


def _coordinate(sites, settings, report):
    memory, start = _megabytes("VmRSS"), time.process_time()
    (result,) = fit(sites, nu=NU, wait=120, **settings).results
    used = {"cpu_seconds": time.process_time() - start, "megabytes": _megabytes("VmHWM") - memory}
    found = {name: getattr(result, name) for name in ("status", "rounds", "lower", "upper")}
    report.write_text(json.dumps(found | used))


def _start(stack, target, *arguments):
    process = FORKS.Process(target=target, args=arguments)
    process.start()
    stack.callback(process.join)
    stack.callback(process.kill)
    return process


def play(folder, names, dial_out):
    """Every player and the coordinator is a process of its own, on loopback."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        meeting = f"127.0.0.1:{free.getsockname()[1]}"
    where = ["--join", meeting] if dial_out else ["--listen", "127.0.0.1:0"]
    ready = f"INFO {'dialling' if dial_out else 'listening on'} "
    logs, report = [folder / f"{name}.log" for name in names], folder / "report.json"
    with ExitStack() as stack:
        for name, log in zip(names, logs, strict=True):
            log.write_text("")
            words = ["player", folder / f"{name}.csv", "--label", "sick", "--exact", *where]
            _start(stack, _play, [*words, "--kit", folder / name], log)
        wait_until(lambda: all(ready in log.read_text() for log in logs), "the players to start")
        sites = names if dial_out else [log.read_text().split(ready)[1].split()[0] for log in logs]
        settings = {"kit": folder / "coordinator", "listen": meeting if dial_out else None}
        coordinator = _start(stack, _coordinate, sites, settings, report)
        coordinator.join()
        assert coordinator.exitcode == 0
    return json.loads(report.read_text())


def main(counts):
    with tempfile.TemporaryDirectory() as temporary:
        folder, names = Path(temporary), [f"site-{number}" for number in range(max(counts))]
        os.environ["NASHPLANE_HOME"] = str(folder / "home")
        provision(folder, names)
        files = [folder / f"{name}.csv" for name in names]
        for seed, file in enumerate(files):
            write_site(file, seed)
        warm_up(files[:4], NU)
        for dial_out in (False, True):
            for count in counts:
                found = play(folder, names[:count], dial_out)
                print(json.dumps({"sites": count, "dial_out": dial_out, **found}), flush=True)


if __name__ == "__main__":
    main([int(count) for count in sys.argv[1:]])
