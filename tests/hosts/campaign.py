"""A seeded fault campaign on several hosts. As root: python -m tests.hosts.campaign [SEED ...]

Each run plays one game with the real commands while processes are killed and restarted and links
are cut, lossy or slow. The sites hold one class each or a mix of both, and some dial out from
behind a firewall. A run must reach the distance that CVXPY finds, or stop and name the player.
The commands run in forks of this process, which saves each of them its imports.
"""

import argparse
import ctypes
import json
import os
import random
import sched
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import partial
from io import StringIO
from pathlib import Path

import cvxpy
import numpy as np
import pandas as pd

from nashplane.cli.exits import Exit
from nashplane.cli.main import main as nashplane

from .forks import FORKS, warm_up
from .network import Network, wait_until

#: How many rows of each class the sites hold.
LAYOUTS = {
    "pair": {"first": (300, 0), "second": (0, 300)},
    "teams": {"north": (170, 30), "south": (60, 120), "east": (70, 0), "west": (0, 150)},
}
NU, ROWS, COLUMNS, PORT = 0.5, 300, 12, 7700
WAIT_SECONDS, HANG_SECONDS = 8, 150


@dataclass(frozen=True)
class Fault:
    """It strikes when this share of the game is played, and lasts `seconds`, or for good."""

    kind: str
    target: str
    progress: float
    seconds: float | None


@dataclass(frozen=True)
class Plan:
    """The sites, those of them that dial out, the links, and the faults in their order."""

    layout: str
    dialling: tuple[str, ...] = ()
    delay_ms: int = 0
    loss_percent: int = 0
    faults: tuple[Fault, ...] = ()

    @classmethod
    def of(cls, seed):
        draw, faults = random.Random(seed), []
        layout = draw.choice(["pair", "teams", "teams"])
        sites = list(LAYOUTS[layout])
        for target in draw.sample([*sites, "coordinator"], draw.randint(1, 3)):
            kind = draw.choice(["kill", "kill", "partition"])
            lasting = target in sites and draw.random() < 0.12
            seconds = draw.uniform(0, 1.5) if kind == "kill" else draw.uniform(0.2, 4)
            faults.append(Fault(kind, target, draw.uniform(0, 0.85), None if lasting else seconds))
        # The last ones, so that the sites keep their order and their sums round alike in all runs.
        dialling = tuple(sites[draw.randint(0, len(sites)) :])
        links = draw.choice([0, 40]), draw.choice([0, 10])
        return cls(layout, dialling, *links, tuple(sorted(faults, key=lambda f: f.progress)))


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
        self.distance, self.checkpoint_bytes, self.bounds = true_distance(classes), {}, {}
        # Each site gets a stretch of the sorted rows, so that the sites differ.
        classes = [rows[np.argsort(rows[:, 0])] for rows in classes]
        for layout, sites in LAYOUTS.items():
            cuts = np.cumsum(list(sites.values()), axis=0)[:-1].T
            for name, *parts in zip(sites, *map(np.split, classes, cuts), strict=True):
                table = pd.DataFrame(np.vstack(parts)).add_prefix("x")
                table["sick"] = np.repeat(["yes", "no"], sites[name])
                table.to_csv(folder / f"{name}.csv", index=False)
            warm_up([folder / f"{name}.csv" for name in sites], NU)
            with redirect_stdout(StringIO()):
                nashplane(["provision", str(folder / "kits"), "--players", *sites])
            calm = Run(self, f"calm-{layout}", Plan(layout))
            assert calm.play() == "recovered", calm.errors()
            self.checkpoint_bytes[layout] = calm.checkpoint.stat().st_size
            self.bounds[layout] = calm.bounds()


def _command(namespace, words, stem):
    with open(f"/run/netns/{namespace}") as file:
        assert ctypes.CDLL(None).setns(file.fileno(), 0) == 0
    os.environ["NASHPLANE_HOME"] = f"{stem}.home"
    for stream, suffix in ((sys.stdout, ".out"), (sys.stderr, ".err")):
        os.dup2(os.open(f"{stem}{suffix}", os.O_WRONLY | os.O_CREAT | os.O_TRUNC), stream.fileno())
    sys.exit(int(nashplane(list(map(str, words)))))


class Run:
    def __init__(self, study, name, plan):
        self.study, self.plan, self.sites = study, plan, tuple(LAYOUTS[plan.layout])
        self.folder = study.folder / str(name)
        self.folder.mkdir()
        self.checkpoint = self.folder / "checkpoint"
        self.hosts, self.processes, self.struck, self.down = {}, {}, [], set()

    def play(self):
        with Network() as network:
            self.hosts["coordinator"] = network.host(
                "coordinator", "wan", delay_ms=self.plan.delay_ms
            )
            for name in self.sites:
                self.hosts[name] = network.host(name, "wan")
                if name in self.plan.dialling:
                    self.hosts[name].close_ports()
                self.start(name)
            for name in self.sites:
                ready = "dialling" if name in self.plan.dialling else "listening"
                wait_until(lambda: ready in self.errors(name), f"{name} to start")  # noqa: B023
            for host in self.hosts.values() if self.plan.loss_percent else ():
                host.lose(self.plan.loss_percent)
            self.start("coordinator")
            return self.verdict() if self.watch() else "HUNG"

    def address(self, name):
        return f"{self.hosts[name].address}:{PORT}"

    def start(self, name):
        kit, dialling = ["--kit", self.study.folder / "kits" / name], self.plan.dialling
        if name in self.sites:
            words = ["player", self.study.folder / f"{name}.csv", "--label", "sick", "--exact"]
            if name in dialling:
                words += ["--join", self.address("coordinator"), "--keepalive", 1]
            else:
                words += ["--listen", self.address(name)]
        else:
            words = ["solve", *(f"{s}@{self.address(s)}" for s in self.sites if s not in dialling)]
            if dialling:
                words += ["--listen", self.address(name), "--sites", ",".join(dialling)]
            words += ["--nu", NU, "--json", "--checkpoint", self.checkpoint]
            words += ["--wait", WAIT_SECONDS, "--keepalive", 1]
        (self.folder / f"{name}.err").touch()
        arguments = self.hosts[name].namespace, words + kit, self.folder / name
        self.processes[name] = FORKS.Process(target=_command, args=arguments)
        self.processes[name].start()

    def watch(self):
        """Strike and repair until the coordinator ends by itself. False if it never does."""
        waiting, repairs = list(self.plan.faults), sched.scheduler()
        deadline = time.monotonic() + HANG_SECONDS
        while self.processes["coordinator"].is_alive() or "coordinator" in self.down:
            if time.monotonic() > deadline:
                return False
            written = self.checkpoint.stat().st_size if self.checkpoint.exists() else -1
            if (
                waiting
                and written >= waiting[0].progress * self.study.checkpoint_bytes[self.plan.layout]
            ):
                self.strike(fault := waiting.pop(0))
                if fault.seconds is not None:
                    repairs.enter(fault.seconds, 0, self.repair, [fault])
            repairs.run(blocking=False)
            time.sleep(0.005)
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
            self.hosts[fault.target].lose(self.plan.loss_percent)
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
        if code != Exit.PLAYER_FAILED or not said.startswith(self.sites):
            return "UNEXPLAINED"
        gone = tuple(fault.target for fault in self.struck if fault.seconds is None)
        return "named the lost player" if said.startswith(gone) else "gave up on a poor link"


def play_seed(study, seed):
    run = Run(study, seed, plan := Plan.of(seed))
    record = {"seed": seed, "outcome": run.play(), **vars(plan)}
    record["faults"] = [f"{fault.kind} {fault.target}" for fault in run.struck]
    if record["outcome"] == "recovered":
        record["same_bits"] = run.bounds() == study.bounds[plan.layout]
    else:
        record["said"] = run.errors()[-400:]
    return record


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("seeds", nargs="*", type=int, default=range(100), help="0 to 99 by default")
    parser.add_argument("--jobs", type=int, default=3, help="runs at once, which mostly wait (3)")
    args = parser.parse_args()
    outcomes = Counter()
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(args.jobs, FORKS) as pool:
        for record in pool.map(partial(play_seed, Study(Path(folder))), args.seeds):
            outcomes[record["outcome"]] += 1
            print(json.dumps(record), flush=True)
    print(dict(outcomes), file=sys.stderr)
    return any(outcome.isupper() for outcome in outcomes)


if __name__ == "__main__":
    sys.exit(main())
