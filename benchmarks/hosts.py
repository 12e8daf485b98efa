"""Several hosts: a game over a slow link, and the memory of Ray shards."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import sparse

from benchmarks.command import main
from benchmarks.data import load
from benchmarks.page import Table, section
from nashplane import Hull, Team, connect, solve
from nashplane.transport.grpc.kits import provision
from nashplane.transport.ray.shards import ShardedRows
from tests.hosts.network import NASHPLANE, Network

DELAY_MS, PORT = 40, 7700
PLAYERS = ("first", "second")
COLUMNS, SHARDS_A_CLASS = 50, 2
MB = 1e6


def gaussian_rows(count, sign, seed):
    rows = np.random.default_rng(seed).standard_normal((count, COLUMNS), np.float32)
    rows += sign / np.sqrt(COLUMNS)
    return rows


def link_cases(data):
    yield "Gaussian, 100,000 x 50", [gaussian_rows(50_000, sign, 1 + sign) for sign in (1, -1)], 0.5
    for name, nu in (("magic", 0.6), ("a9a", 0.4)) if data else ():
        rows, labels = load(name, data)
        yield name, [rows[labels > 0], rows[labels < 0]], nu


def coordinate(kit, nu, addresses):
    """Runs on the coordinator's host. The second game finds the links and the compiled loops up."""
    players = [connect(address, kit) for address in addresses]
    solve(*players, nu=nu, standardize=True)
    before, start = _bytes_on_the_wire(), time.perf_counter()
    result = solve(*players, nu=nu, standardize=True)
    seconds = time.perf_counter() - start
    print(json.dumps([result.status, result.rounds, _bytes_on_the_wire() - before, seconds]))


def _bytes_on_the_wire():
    (line,) = (each for each in Path("/proc/net/dev").read_text().split("\n") if "eth0:" in each)
    counters = line.partition(":")[2].split()
    return int(counters[0]) + int(counters[8])


def link_rows(data, folder):
    provision(folder / "kits")
    for name, classes, nu in link_cases(data):
        with Network() as network:
            addresses = []
            for player, rows in zip(PLAYERS, classes, strict=True):
                host, file = network.host(player, "wan"), folder / f"{player}.npy"
                np.save(file, rows.toarray() if sparse.issparse(rows) else rows)
                addresses.append(f"{host.address}:{PORT}")
                words = ["player", file, "--exact", "--listen", addresses[-1]]
                words += ["--kit", folder / "kits" / player]
                host.serve(*NASHPLANE, *words, log=folder / "log", ready="listening on")
            arguments = str(folder / "kits/coordinator"), nu, addresses
            script = f"from benchmarks.hosts import coordinate; coordinate{arguments!r}"
            near, far = (network.host(f"at{d}", "wan", delay_ms=d) for d in (0, DELAY_MS))
            *_, quick = json.loads(near.run(sys.executable, "-c", script).stdout)
            status, rounds, sent, slow = json.loads(far.run(sys.executable, "-c", script).stdout)
        yield [name, status, rounds, f"{sent / MB:.2f}", f"{quick:.2f}", f"{slow:.2f}"]


def peak_bytes(pid):
    """The most that a process has had in memory, mapped files included."""
    return 1024 * int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0])


def write_shards(folder, count):
    """Written by another process, so that this one never holds a shard."""
    script = (
        "import sys, numpy; from benchmarks.hosts import gaussian_rows\n"
        "for seed, path in enumerate(sys.argv[1:]):\n"
        f"    numpy.save(path, gaussian_rows({count}, 1 - seed // {SHARDS_A_CLASS} * 2, seed))"
    )
    paths = [folder / f"{count}-{number}.npy" for number in range(2 * SHARDS_A_CLASS)]
    subprocess.run([sys.executable, "-c", script, *paths], check=True)
    return paths


def warm_up(shard=None):
    """Load the compiled loops, which every process does once, and map all of a shard's file."""
    if shard:
        shard.matrix[:, 0].sum()
    first, second = (gaussian_rows(4000, sign, 0) for sign in (1, -1))
    solve(Team(Hull(first[:2000]), Hull(first[2000:])), Hull(second), nu=0.5)


def play_on_shards(paths):
    """The result, its seconds and CPU, the bytes to and from actors, and each process's peak."""
    with (
        ShardedRows(paths[:SHARDS_A_CLASS], actors=SHARDS_A_CLASS) as first,
        ShardedRows(paths[SHARDS_A_CLASS:], actors=SHARDS_A_CLASS) as second,
    ):

        def used():
            clocks = (store.each(lambda _: time.process_time()) for store in (first, second))
            cpu = sum(map(sum, clocks)) + time.process_time()
            return np.array([time.perf_counter(), cpu, first.bytes_moved + second.bytes_moved])

        warm_up(), first.each(warm_up), second.each(warm_up)
        before = used()
        result = solve(Hull(first), Hull(second), nu=0.5)
        spent, pids = used() - before, [os.getpid(), *first.pids(), *second.pids()]
        return result, *spent, [peak_bytes(pid) for pid in pids]


def unsplit_cpu(paths):
    """The CPU seconds of the same game on two arrays in this process."""
    groups = paths[:SHARDS_A_CLASS], paths[SHARDS_A_CLASS:]
    classes = [np.concatenate([np.load(path, "r") for path in group]) for group in groups]
    start = time.process_time()
    solve(*map(Hull, classes), nu=0.5)
    return time.process_time() - start


def shard_tables(rows, folder):
    # Start-up memory is that of the same game on few rows, once the loops are compiled.
    small = write_shards(folder, 25_000)
    play_on_shards(small)
    sizes = {100_000: play_on_shards(small)}
    paths = write_shards(folder, rows // len(small))
    sizes[rows] = play_on_shards(paths)
    traffic = [
        [
            f"{count:,}",
            result.status,
            result.rounds,
            f"{moved / result.rounds / MB:.2f}",
            f"{s:.1f}",
            f"{cpu:.2f}",
            f"{cpu / unsplit_cpu(files):.2f}",
        ]
        for (count, (result, s, cpu, moved, _)), files in zip(
            sizes.items(), (small, paths), strict=True
        )
    ]
    header = ["Rows, 50 float32 columns", "Status", "Rounds", "MB to and from actors a round", "s"]
    yield [*header, "CPU s", "CPU over unsplit play's"], traffic
    (driver, *actors), (driver_peak, *peaks) = sizes[100_000][-1], sizes[rows][-1]
    shard = paths[0].stat().st_size
    processes = [(f"actor {n}", shard, min(actors), peak) for n, peak in enumerate(peaks, 1)]
    processes.append(("driver", 0, driver, driver_peak))
    memory = ([name, *(f"{each / MB:.0f}" for each in sizes)] for name, *sizes in processes)
    yield ["Process", "Shard, MB", "Start-up, MB", "Peak, MB"], memory


@section("A slow link")
def slow_link(data: str | None = None) -> Iterator[Table]:
    """Between network namespaces, which need root. The columns are standardised: the Gaussian rows
    at nu = 0.5, magic at 0.6 and a9a at 0.4. Bytes are counted on the coordinator's interface in
    both directions, with TLS and TCP.
    """
    if os.geteuid():
        sys.exit("slow_link needs root, for network namespaces")
    header = ["Case", "Status", "Rounds", "MB on the wire", "s, no delay"]
    with tempfile.TemporaryDirectory() as folder:
        yield [*header, f"s, {DELAY_MS} ms each way"], link_rows(data, Path(folder))


@section("Ray shards")
def shards(rows: int = 10_000_000) -> Iterator[Table]:
    """Two Gaussian classes at nu = 0.5, each over two shards. Peak memory counts the mapped file,
    and start-up memory is the peak of the same game on 100,000 rows. CPU time is that of the driver
    and all actors, once each has loaded its compiled loops and its file.
    """
    with tempfile.TemporaryDirectory() as folder:
        yield from shard_tables(rows, Path(folder))


if __name__ == "__main__":
    main(globals().values())
