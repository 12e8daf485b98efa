"""What the command adds to reading a pair of files and solving, and how fast it starts.

Both sides of each ratio run in fresh processes, in turn, and the least time of each counts.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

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


def timed(*arguments: str) -> tuple[float, str]:
    start = time.perf_counter()
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=True)
    return time.perf_counter() - start, done.stdout


def write_pairs(folder: Path, rows: int, columns: int) -> None:
    random = np.random.default_rng(0)
    for name, shift in (("a", 0.1), ("b", -0.1)):
        values = (random.standard_normal((columns, rows // 2)) + shift).round(5)
        table = pa.table({f"x{place}": column for place, column in enumerate(values)})
        csv.write_csv(table, folder / f"{name}.csv")
        parquet.write_table(table, folder / f"{name}.parquet", use_dictionary=False)


def compare(folder: Path, suffix: str, repeats: int) -> str:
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
    return (
        f"| {suffix} | {read:.2f} | {solve:.2f} | {script:.2f} | {command:.2f} "
        f"| {command / (read + solve):.2f} | {command / script:.2f} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="not used: the rows are generated")
    parser.add_argument("--rows", type=int, default=1_000_000, help="in both files together")
    parser.add_argument("--columns", type=int, default=100)
    parser.add_argument("--repeats", type=int, default=2)
    args = parser.parse_args()

    starts = [
        (timed("-m", "nashplane", "--help")[0], timed("-c", "import numpy")[0]) for _ in range(10)
    ]
    command, numpy = np.min(starts, axis=0)
    print("| `nashplane --help` (s) | `import numpy` (s) | Ratio (target 2) |\n|---|---|---|")
    print(f"| {command:.3f} | {numpy:.3f} | {command / numpy:.2f} |\n")
    print(
        f"| {args.rows:,} x {args.columns} | Reader (s) | Solve (s) | Both as a script, with "
        "start-up (s) | Command (s) | Command / (reader + solve) | Command / script |"
    )
    print("|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as folder:
        write_pairs(Path(folder), args.rows, args.columns)
        for suffix in ("csv", "parquet"):
            print(compare(Path(folder), suffix, args.repeats), flush=True)


if __name__ == "__main__":
    main()
