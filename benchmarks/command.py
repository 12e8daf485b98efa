"""Measure sections of docs/performance.md and print them. With --write, put them on the page."""

import argparse
import subprocess
import sys
from collections.abc import Iterable, Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

from benchmarks.headlines import write_headlines
from benchmarks.page import PAGE, Section, replace_block

# The page shows these in place of one machine's paths.
PLACEHOLDERS = {"data": "DIR", "peer": "PYTHON"}


def all_sections() -> Iterator[Section]:
    """Those of every module in this folder."""
    for file in sorted(Path(__file__).parent.glob("[a-z]*.py")):
        members = vars(import_module(f"benchmarks.{file.stem}")).values()
        yield from (each for each in members if isinstance(each, Section))


def main(members: Iterable[object]) -> None:
    """Run the sections among `members` that the command line names."""
    sections = [each for each in members if isinstance(each, Section)]
    names = dict.fromkeys(name for each in sections for name in (each.module, each.name))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"sections or modules: {', '.join(names)}")
    parser.add_argument("--only", action="append", default=[], metavar="NAME", help="one section")
    parser.add_argument("--write", action="store_true", help="replace the sections on the page")
    flags = {name: flag for each in sections for name, flag in each.parameters.items()}
    for name, flag in flags.items():
        users = ", ".join(each.name for each in sections if name in each.parameters)
        kind = flag.annotation if flag.annotation in (int, float) else str
        parser.add_argument(f"--{name}", type=kind, metavar=PLACEHOLDERS.get(name), help=users)
    args = parser.parse_intermixed_args()
    wanted = {*args.only, *args.names}
    wanted |= {each.name for each in sections if each.module in args.names}
    if unknown := wanted - names.keys():
        parser.error(f"unknown sections: {', '.join(sorted(unknown))}")
    if getattr(args, "data", None) and not Path(args.data).is_dir():
        parser.error(f"--data: {args.data} is not a folder")
    chosen = [each for each in sections if not wanted or each.name in wanted]
    if len(chosen) == 1:
        if missing := _missing(chosen[0], args):
            parser.error(missing)
        _run(chosen[0], _given(chosen[0], args), args.write)
    elif failed := [each.name for each in chosen if _run_apart(each, args)]:
        sys.exit(f"failed: {', '.join(failed)}")


def _given(section: Section, args: argparse.Namespace) -> dict[str, Any]:
    return {name: vars(args)[name] for name in section.parameters if vars(args)[name] is not None}


def _missing(section: Section, args: argparse.Namespace) -> str:
    """Why a section cannot run. Without its public sets it would be written with fewer rows."""
    for name, flag in section.parameters.items():
        is_needed = flag.default is flag.empty or (args.write and name == "data")
        if is_needed and vars(args)[name] is None:
            return f"{section.name} needs --{name}"
    return ""


def _run(section: Section, given: dict[str, Any], write: bool) -> None:
    flags = [f"--{name} {PLACEHOLDERS.get(name, value)}" for name, value in given.items()]
    lines = []
    for line in section.lines(section.measure(**given), flags):
        print(line, flush=True)
        lines.append(line)
    print()
    if write:
        replace_block(PAGE, section.name, lines)
        write_headlines()


def _run_apart(section: Section, args: argparse.Namespace) -> int:
    """In a process of its own, so that no section inherits another's threads or memory."""
    if missing := _missing(section, args):
        print(f"Left out: {missing}", file=sys.stderr)
        return 0
    flags = [f"--{name}={value}" for name, value in _given(section, args).items()]
    flags += ["--write"] * args.write
    module = f"benchmarks.{section.module}"
    return subprocess.call([sys.executable, "-m", module, "--only", section.name, *flags])
