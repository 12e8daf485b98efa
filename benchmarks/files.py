"""What the command adds to reading a pair of files and solving, and how fast it starts."""

import json
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

from benchmarks.command import main
from benchmarks.page import Row, Table, section
from benchmarks.timing import duration, timed

# The reader's own time is Arrow's: from the files to its tables, and from those to arrays.
BY_HAND = """
import json, sys, time
import numpy as np
from pyarrow import csv, parquet
from nashplane import Hull, solve

solve(Hull(np.eye(3)), Hull(-np.eye(3)), nu="auto", standardize=True)
start = time.perf_counter()
read = csv.read_csv if sys.argv[1].endswith("csv") else parquet.read_table
tables = [read(path) for path in sys.argv[1:]]
arrays = [np.vstack([batch.to_tensor() for batch in table.to_batches()]) for table in tables]
middle = time.perf_counter()
result = solve(*map(Hull, arrays), nu="auto", standardize=True)
times = {"read": middle - start, "solve": time.perf_counter() - middle}
print(json.dumps({**times, "upper": result.upper}))
"""


def write_pairs(folder: Path, rows: int, columns: int) -> None:
    random = np.random.default_rng(0)
    for name, shift in (("a", 0.1), ("b", -0.1)):
        values = (random.standard_normal((columns, rows // 2)) + shift).round(5)
        table = pa.table({f"x{place}": column for place, column in enumerate(values)})
        csv.write_csv(table, folder / f"{name}.csv")
        parquet.write_table(table, folder / f"{name}.parquet", use_dictionary=False)


def compare(folder: Path, suffix: str, repeats: int = 2) -> Row:
    paths = [str(folder / f"{name}.{suffix}") for name in "ab"]
    scripts, commands, parts = [], [], []
    for _ in range(repeats):
        seconds, output = timed("-c", BY_HAND, *paths)
        scripts.append(seconds)
        parts.append(json.loads(output))
        seconds, output = timed("-m", "nashplane", "solve", *paths, "--json")
        commands.append(seconds)
        assert np.isclose(json.loads(output)["upper"], parts[-1]["upper"], rtol=1e-5)
    read, solve = (min(part[name] for part in parts) for name in ("read", "solve"))
    script, command = min(scripts), min(commands)
    figures = read, solve, script, command, command / (read + solve), command / script
    return [suffix, *(f"{each:.2f}" for each in figures)]


@section("Reading files")
def reading(rows: int = 1_000_000) -> Iterator[Table]:
    """The command against a script that reads the same pair of files with Arrow and calls `solve`.
    Both run in fresh processes, in turn, and the better of two times counts.
    """
    header = [f"{rows:,} x 100", "Reader (s)", "Solve (s)", "Both as a script, with start-up (s)"]
    header += ["Command (s)", "Command / (reader + solve)", "Command / script"]
    with tempfile.TemporaryDirectory() as folder:
        write_pairs(Path(folder), rows, 100)
        yield header, (compare(Path(folder), suffix) for suffix in ("csv", "parquet"))


def first_and_later(name: str, *words: object) -> Row:
    with tempfile.TemporaryDirectory() as cache:
        environment, times = {**os.environ, "NUMBA_CACHE_DIR": cache}, []
        for _ in range(2):
            with tempfile.TemporaryDirectory() as folder:
                times.append(timed("-m", "nashplane", *words, env=environment, cwd=folder)[0])
    return [name, *map(duration, times)]


@section("Start-up")
def start_up() -> Iterator[Table]:
    """The first table has the best of ten starts. In the second, each command is timed once with
    no compiled loops in the cache, and once more.
    """
    starts = [
        (timed("-m", "nashplane", "--help")[0], timed("-c", "import numpy")[0]) for _ in range(10)
    ]
    command, numpy = np.min(starts, axis=0)
    row = [f"{command:.3f}", f"{numpy:.3f}", f"{command / numpy:.2f}"]
    yield ["`nashplane --help` (s)", "`import numpy` (s)", "Ratio"], [row]
    with tempfile.TemporaryDirectory() as folder:
        timed("-m", "nashplane", "demo", "--write-sample", folder)
        sample = [Path(folder, name) for name in ("cases.csv", "controls.csv")]
        commands = [
            ("`nashplane solve` on the demo's sample", "solve", *sample),
            ("`nashplane demo`", "demo"),
            ("`nashplane study --quick`", "study", "--quick"),
        ]
        yield ["Command", "First run", "Later runs"], (first_and_later(*each) for each in commands)


if __name__ == "__main__":
    main(globals().values())
