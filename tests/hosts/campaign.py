"""A seeded fault campaign on three hosts. As root: python -m tests.hosts.campaign [SEED ...]

Each run plays one game with the real commands while processes are killed and restarted and links
are cut, lossy or slow. It must reach the distance that CVXPY finds, or stop and name the player.
The commands run in forks of this process, which saves each of them its imports.
"""

import argparse
import ctypes
import json
import multiprocessing
import os
import random
import sched
import sys
import tempfile
import time
from collections import Counter
from contextlib import redirect_stdout
from dataclasses import dataclass
from io import StringIO
from pathlib import Path

import cvxpy
import numpy as np

from nashplane.cli.exits import Exit
from nashplane.cli.main import main as nashplane
from nashplane.transport.grpc import client, server  # noqa: F401  Imported once, for all forks.

from .network import Network, wait_until

PLAYERS = ("first", "second")
NU, ROWS, COLUMNS, PORT = 0.5, 300, 12, 7700
WAIT_SECONDS, HANG_SECONDS = 8, 150
FORKS = multiprocessing.get_context("fork")


@dataclass(frozen=True)
class Fault:
    """It strikes when this share of the game is played, and lasts `seconds`, or for good."""

    kind: str
    target: str
    progress: float
    seconds: float | None


def plan(seed):
    """The delay in milliseconds, the loss in percent, and one to three faults."""
    draw = random.Random(seed)
    faults = []
    for target in draw.sample([*PLAYERS, "coordinator"], draw.randint(1, 3)):
        kind = draw.choice(["kill", "kill", "partition"])
        lasting = target in PLAYERS and draw.random() < 0.12
        seconds = draw.uniform(0, 1.5) if kind == "kill" else draw.uniform(0.2, 4)
        faults.append(Fault(kind, target, draw.uniform(0, 0.85), None if lasting else seconds))
    return draw.choice([0, 40]), draw.choice([0, 10]), sorted(faults, key=lambda f: f.progress)


def true_distance(classes):
    weights = [cvxpy.Variable(ROWS, nonneg=True) for _ in classes]
    limits = [limit for w in weights for limit in (cvxpy.sum(w) == 1, w <= 1 / (NU * ROWS))]
    gap = cvxpy.norm(weights[0] @ classes[0] - weights[1] @ classes[1])
    return cvxpy.Problem(cvxpy.Minimize(gap), limits).solve(cvxpy.CLARABEL)


class Study:
    """The files that all runs share, and what a run without faults gives."""

    def __init__(self, folder):
        self.folder, draw = folder, np.random.default_rng(0)
        mixing = draw.normal(size=(COLUMNS, COLUMNS))
        classes = [draw.normal(mean, 1, (ROWS, COLUMNS)) @ mixing for mean in (0.6, 0)]
        files = [str(folder / f"{name}.npy") for name in PLAYERS]
        for file, rows in zip(files, classes, strict=True):
            np.save(file, rows)
        self.distance = true_distance(classes)
        with redirect_stdout(StringIO()):
            nashplane(["provision", str(folder / "kits")])
            nashplane(
                ["solve", *files, "--nu", str(NU), "--json"]
            )  # This loads the compiled loops.
        self.checkpoint_bytes = 0
        calm = Run(self, "calm", 0, 0, [])
        assert calm.play() == "recovered", calm.errors()
        self.checkpoint_bytes, self.bounds = calm.checkpoint.stat().st_size, calm.bounds()


def _command(namespace, words, stem):
    with open(f"/run/netns/{namespace}") as file:
        assert ctypes.CDLL(None).setns(file.fileno(), 0) == 0
    for stream, suffix in ((sys.stdout, ".out"), (sys.stderr, ".err")):
        os.dup2(os.open(f"{stem}{suffix}", os.O_WRONLY | os.O_CREAT | os.O_TRUNC), stream.fileno())
    sys.exit(int(nashplane(list(map(str, words)))))


class Run:
    def __init__(self, study, name, delay_ms, loss, faults):
        self.study, self.delay_ms, self.loss, self.faults = study, delay_ms, loss, faults
        self.folder = study.folder / str(name)
        self.folder.mkdir()
        self.checkpoint = self.folder / "checkpoint"
        self.hosts, self.processes, self.struck, self.down = {}, {}, [], set()

    def play(self):
        with Network() as network:
            for name in PLAYERS:
                self.hosts[name] = network.host(name, "wan")
                self.start(name)
            self.hosts["coordinator"] = network.host("coordinator", "wan", delay_ms=self.delay_ms)
            for name in PLAYERS:
                wait_until(lambda: "listening" in self.errors(name), f"{name} to listen")  # noqa: B023
            for host in self.hosts.values():
                host.lose(self.loss)
            self.start("coordinator")
            return self.verdict() if self.watch() else "HUNG"

    def start(self, name):
        kit = ["--kit", self.study.folder / "kits" / name]
        if name in PLAYERS:
            listen = f"{self.hosts[name].address}:{PORT}"
            words = ["player", self.study.folder / f"{name}.npy", "--exact", "--listen", listen]
        else:
            words = ["solve", *(f"{each}@{self.hosts[each].address}:{PORT}" for each in PLAYERS)]
            words += ["--nu", NU, "--json", "--checkpoint", self.checkpoint]
            words += ["--wait", WAIT_SECONDS, "--keepalive", 1]
        (self.folder / f"{name}.err").touch()
        arguments = self.hosts[name].namespace, words + kit, self.folder / name
        self.processes[name] = FORKS.Process(target=_command, args=arguments)
        self.processes[name].start()

    def watch(self):
        """Strike and repair until the coordinator ends by itself. False if it never does."""
        waiting, repairs = list(self.faults), sched.scheduler()
        deadline = time.monotonic() + HANG_SECONDS
        while self.processes["coordinator"].is_alive() or "coordinator" in self.down:
            if time.monotonic() > deadline:
                return False
            written = self.checkpoint.stat().st_size if self.checkpoint.exists() else -1
            if waiting and written >= waiting[0].progress * self.study.checkpoint_bytes:
                self.strike(fault := waiting.pop(0))
                if fault.seconds is not None:
                    repairs.enter(fault.seconds, 0, self.repair, [fault])
            repairs.run(blocking=False)
            time.sleep(0.003)
        return True

    def strike(self, fault):
        self.struck.append(fault)
        if fault.kind == "partition":
            self.hosts[fault.target].lose(100)
        else:
            self.processes[fault.target].kill()
            self.processes[fault.target].join()
            self.down.add(fault.target)

    def repair(self, fault):
        if fault.kind == "partition":
            self.hosts[fault.target].lose(self.loss)
        else:
            self.start(fault.target)
            self.down.remove(fault.target)

    def errors(self, name="coordinator"):
        return (self.folder / f"{name}.err").read_text()

    def bounds(self):
        result = json.loads((self.folder / "coordinator.out").read_text())
        return result["lower"], result["upper"]

    def verdict(self):
        code = self.processes["coordinator"].exitcode
        if code == Exit.OK:
            (lower, upper), distance = self.bounds(), self.study.distance
            holds = lower <= distance * (1 + 1e-7) and upper >= distance * (1 - 1e-7)
            return "recovered" if holds and upper - lower <= 1e-6 * upper else "WRONG"
        said = self.errors().rpartition("nashplane: error: ")[2]
        if code != Exit.PLAYER_FAILED or not said.startswith(PLAYERS):
            return "UNEXPLAINED"
        gone = tuple(fault.target for fault in self.struck if fault.seconds is None)
        return "named the lost player" if said.startswith(gone) else "gave up on a poor link"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("seeds", nargs="*", type=int, default=range(100), help="0 to 99 by default")
    args = parser.parse_args()
    outcomes = Counter()
    with tempfile.TemporaryDirectory() as folder:
        study = Study(Path(folder))
        for seed in args.seeds:
            run = Run(study, seed, *plan(seed))
            outcome = run.play()
            outcomes[outcome] += 1
            record = {"seed": seed, "outcome": outcome, "delay_ms": run.delay_ms, "loss": run.loss}
            record["faults"] = [f"{fault.kind} {fault.target}" for fault in run.struck]
            if outcome == "recovered":
                record["same_bits"] = run.bounds() == study.bounds
            else:
                record["said"] = run.errors()[-400:]
            print(json.dumps(record), flush=True)
    print(dict(outcomes), file=sys.stderr)
    return any(outcome.isupper() for outcome in outcomes)


if __name__ == "__main__":
    sys.exit(main())
