"""Run built-in studies, or grids of your own, and write tables, figures and one index.html.

An interrupted study resumes when the same command is given again.
"""

import argparse
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console
from rich.markup import escape
from rich.progress import MofNCompleteColumn, Progress, TaskID

from nashplane.cli.exits import Exit


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("studies", nargs="*", metavar="STUDY", help="a name or a TOML file (default: all built in)")
    add("--out", type=Path, default="results", metavar="DIR", help="where to write (%(default)s)")
    add("--quick", action="store_true", help="use each study's reduced grid")
    add("--seed", type=int, help="the first seed, in place of each study's own")
    add("--fresh", action="store_true", help="repeat the runs that DIR already holds")
    add("--ray", action="store_true", help="spread the runs over the cores of Ray")
    formats = "png", "svg", "pdf"
    add("--figures", choices=formats, default="png", help="pdf is sized for a paper (%(default)s)")
    add("--list", action="store_true", help="list the built-in studies")
    add("--show", metavar="STUDY", help="print a study's definition, to start your own from")


def run(args: argparse.Namespace) -> int:
    # The solver, pandas and Matplotlib would slow --help.
    from nashplane.studies.definition import BUILT_IN, load_study
    from nashplane.studies.runner import run_studies

    if args.list:
        for study in map(load_study, BUILT_IN):
            print(f"{study.name:<12}{len(study.runs):>4} runs  {study.definition.title}")
        return Exit.OK
    if args.show:
        print(load_study(args.show).text, end="")
        return Exit.OK

    with _progress() as progress:
        found = run_studies(
            args.studies or BUILT_IN,
            args.out,
            quick=args.quick,
            seed=args.seed,
            ray=args.ray,
            fresh=args.fresh,
            figures=args.figures,
            progress=progress,
        )
    print(args.out / "index.html")
    incomplete = {name: each.refused for name, each in found.items() if len(each.refused)}
    for name, refused in incomplete.items():
        first = refused["refusal"].iloc[0]
        print(f"nashplane: error: {name}: {len(refused)} of its runs were {first}", file=sys.stderr)
    return Exit.BAD_INPUT if incomplete else Exit.OK


@contextmanager
def _progress() -> Iterator[Callable[[str, int, int], None]]:
    """A bar for each study on a terminal; in a log, a line for each fifth of it."""
    console, tasks = Console(stderr=True), dict[str, TaskID]()
    columns = *Progress.get_default_columns(), MofNCompleteColumn()

    def report(name: str, done: int, total: int) -> None:
        if not console.is_terminal and (name not in tasks or 5 * done % total < 5):
            print(f"{name}: {done} of {total} runs", file=sys.stderr, flush=True)
        if name not in tasks:
            tasks[name] = bars.add_task(escape(name), total=total)
        bars.update(tasks[name], completed=done)

    with Progress(*columns, console=console, disable=not console.is_terminal) as bars:
        yield report
