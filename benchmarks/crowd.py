"""What the coordinator uses as the number of sites grows."""

import json
import subprocess
import sys
from collections.abc import Iterator

from benchmarks.command import main
from benchmarks.page import Row, Table, section

COUNTS = (8, 16, 32, 64)


def crowd_rows() -> Iterator[Row]:
    # In a new process: the players are its forks, which one that has used gRPC cannot make.
    command = [sys.executable, "-m", "tests.hosts.crowd", *map(str, COUNTS)]
    for run in map(json.loads, subprocess.check_output(command, text=True).splitlines()):
        sites, seconds = run["sites"], run["cpu_seconds"]
        yield [
            *("The players" if run["dial_out"] else "The coordinator", sites),
            *(run["status"], run["rounds"], f"{seconds:.2f}", f"{1000 * seconds / sites:.0f}"),
            f"{run['megabytes']:.0f}",
        ]


@section("The coordinator of many sites")
def crowd() -> Iterator[Table]:
    """Each site is a `nashplane player` process on loopback, with 200 Gaussian rows of 12 columns
    and its own mix of both classes, at nu = 0.5. The figures are the coordinator's, from its first
    connection to the model, without its imports. Memory is its peak above what it had before.
    """
    header = ["Who dials", "Sites", "Status", "Rounds", "CPU s", "CPU ms a site", "Added MB"]
    yield header, crowd_rows()


if __name__ == "__main__":
    main(globals().values())
