"""Several hosts: a game over a slow link, and the memory of Ray shards.

python -m benchmarks.hosts [--data DIR] [--rows N]. The slow link needs root on Linux.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy import sparse

from benchmarks.data import load
from nashplane import Hull, connect, solve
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


def slow_link(data, folder):
    print(f"| Case | Status | Rounds | MB on the wire | s, no delay | s, {DELAY_MS} ms each way |")
    print("|---|---|---|---|---|---|")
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
        print(f"| {name} | {status} | {rounds} | {sent / MB:.2f} | {quick:.2f} | {slow:.2f} |")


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


def play_on_shards(paths):
    """The result, its seconds, the bytes to and from the actors, and each process's peak."""
    with (
        ShardedRows(paths[:SHARDS_A_CLASS], actors=SHARDS_A_CLASS) as first,
        ShardedRows(paths[SHARDS_A_CLASS:], actors=SHARDS_A_CLASS) as second,
    ):
        start = time.perf_counter()
        result = solve(Hull(first), Hull(second), nu=0.5)
        seconds, moved = time.perf_counter() - start, first.bytes_moved + second.bytes_moved
        pids = [os.getpid(), *first.pids(), *second.pids()]
        return result, seconds, moved, [peak_bytes(pid) for pid in pids]


def shard_memory(rows, folder):
    # Start-up memory is that of the same game on few rows, once the loops are compiled.
    small = write_shards(folder, 25_000)
    play_on_shards(small)
    sizes = {100_000: play_on_shards(small)}
    paths = write_shards(folder, rows // len(small))
    sizes[rows] = play_on_shards(paths)
    print("| Rows, 50 float32 columns | Status | Rounds | MB to and from actors a round | s |")
    print("|---|---|---|---|---|")
    for count, (result, seconds, moved, _) in sizes.items():
        each = moved / result.rounds / MB
        print(f"| {count:,} | {result.status} | {result.rounds} | {each:.2f} | {seconds:.1f} |")
    print("\n| Process | Shard, MB | Start-up, MB | Peak, MB | Shard + 25% + start-up | Within |")
    print("|---|---|---|---|---|---|")
    (driver, *actors), (driver_peak, *peaks) = sizes[100_000][3], sizes[rows][3]
    shard = paths[0].stat().st_size
    processes = [(f"actor {n}", shard, min(actors), peak) for n, peak in enumerate(peaks, 1)]
    for name, held, base, peak in [*processes, ("driver", 0, driver, driver_peak)]:
        limit = held + shard / 4 + base
        figures = " | ".join(f"{value / MB:.0f}" for value in (held, base, peak, limit))
        print(f"| {name} | {figures} | {'yes' if peak <= limit else 'NO'} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with magic and a9a")
    parser.add_argument("--rows", type=int, default=10_000_000, help="0 leaves the shards out")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if args.rows:
            shard_memory(args.rows, Path(folder))
            print()
        if os.geteuid():
            print("The slow link needs root, for network namespaces.")
        else:
            slow_link(args.data, Path(folder))


if __name__ == "__main__":
    main()
