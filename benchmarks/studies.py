"""The built-in studies that repeat section 4 of Ho-Nguyen and Wright, as tables."""

import tempfile
from collections.abc import Iterator

import pandas as pd

from benchmarks.command import main
from benchmarks.page import Table, section
from nashplane.studies.runner import run_studies


def runs(study: str) -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as folder:
        return run_studies([study], folder)[study].runs


def grid(corner: str, label: str, cells: pd.Series) -> Table:
    """A row for each value of the first level of the index, and a column for each of the second."""
    table = cells.unstack()
    return [corner, *map(label.format, table.columns)], table.itertuples()


@section("Rows needed for one minimiser")
def minimisers() -> Iterator[Table]:
    """[Table 1](studies.md#table-1) of Ho-Nguyen and Wright, by `nashplane study minimisers`. Each
    entry is the fewest rows, of 100, 200, 400 and so on, at which 20 random starts reach one
    minimiser on each of 10 instances. The paper's figure comes first, and then ours for the seeds
    0, 1 and 2.
    """

    def cell(seeds: pd.DataFrame) -> str:
        ours = ", ".join(f"{each:.0f}" for each in seeds.sort_values("seed")["rows_needed"])
        return f"**{seeds['rows_in_paper'].iloc[0]:.0f}**: {ours}"

    groups = runs("minimisers").groupby(["distribution", "dimension"])
    yield grid("Rows", "d = {}", groups.apply(cell))


@section("The ramp against the hinge")
def flips() -> Iterator[Table]:
    """[Figure 1](studies.md#figures-1-and-2) of Ho-Nguyen and Wright, by `nashplane study flips`.
    Each entry is the mean of 20 instances with 10,000 training rows in 10 dimensions, tested on
    100,000 clean rows. Both losses start from zero.
    """
    errors = 100 * runs("flips").pivot_table("test_error", ["distribution", "flipped"], "loss")
    cells = errors.apply(lambda each: f"{each['ramp']:.1f} / {each['hinge']:.1f}", axis=1)
    yield grid("Test error in %, ramp / hinge", "{:g} flipped", cells)


if __name__ == "__main__":
    main(globals().values())
