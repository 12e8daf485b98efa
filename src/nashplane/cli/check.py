"""List every fault of one table, with its rows and cells, or draft a study's schema from it.
Nothing leaves this machine. The exit code is 0 for a table that can be used and 2 for faults."""

import argparse
import os
from collections.abc import Iterator

import numpy as np

from nashplane.cli.exits import Exit
from nashplane.cli.file_flags import add_table_flags
from nashplane.columns.names import listed
from nashplane.errors import InputError
from nashplane.hosting.settings import split_settings
from nashplane.storage import check_writable, write_atomically
from nashplane.tables.checking import Checked, check_table, draft_schema, gap_counts
from nashplane.tables.formats import blaming
from nashplane.tables.review import Loaded
from nashplane.tables.schema_file import schema_text

SHOWN_COLUMNS = 30


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="the table")
    parser.add_argument("--draft", metavar="FILE", help="write a draft schema to this new CSV file")
    add_table_flags(parser)


def run(args: argparse.Namespace) -> int:
    if args.draft is not None:
        if args.schema is not None:
            raise InputError("--draft starts a new schema, so it cannot go with --schema")
        if os.path.lexists(args.draft):
            raise InputError(
                f"--draft {args.draft} exists, and may have been edited: choose another"
            )
        check_writable("--draft", args.draft, [args.file])
    options, _, _ = split_settings(vars(args))
    with blaming(args.file):
        checked = check_table(args.file, options)
        print(*_lines(args.file, checked), sep="\n")
        if args.draft is not None and checked.loaded is not None:
            text = schema_text(*draft_schema(checked.table, checked.loaded))
            # Without the mark at its start, Excel takes UTF-8 for another encoding.
            write_atomically(args.draft, text.encode("utf-8" if text.isascii() else "utf-8-sig"))
            print(
                f"Wrote the draft {args.draft}. Its categories come from the rows, so read it "
                "before you share it. A private player needs its ranges set."
            )
    return Exit.BAD_INPUT if checked.faults else Exit.OK


def _lines(path: str, checked: Checked) -> Iterator[str]:
    count = len(checked.faults)
    yield f"{path}: {count or 'no'} fault{'s' * (count != 1)}"
    facts = [("fault", each) for each in checked.faults]
    facts += _facts(checked.loaded, bool(count)) if checked.loaded else ()
    yield from (f"  {title:9} {text}" for title, text in facts)


def _facts(loaded: Loaded, has_faults: bool) -> Iterator[tuple[str, str]]:
    contents = loaded.contents
    yield from (("warning", each) for each in loaded.warnings)
    yield from (("note", each) for each in loaded.notes)
    if found := [
        loaded.roles.features[at] for at, own in loaded.roles.categories.items() if not own
    ]:
        yield "note", f"to be served, it needs the categories of {listed(found)} in a schema"
    unlabelled = f", and {contents.unlabelled:,} with no label, which are left out"
    yield "rows", f"{len(contents.codes):,}" + unlabelled * bool(contents.unlabelled)
    if contents.classes:
        labels = contents.extras["labels"]
        sizes = np.bincount(labels[labels >= 0], None, len(contents.classes)).tolist()
        yield (
            "classes",
            _some([f"{a!r} {b:,}" for a, b in zip(contents.classes, sizes, strict=True)]),
        )
    yield "features", f"{len(contents.inputs):,}: {_some([*map(repr, contents.inputs)])}"
    if not has_faults:  # A cell that could not be read would count as a gap.
        gaps = [f"{name!r} {count:,}" for name, count in gap_counts(contents).items() if count]
        yield "gaps", _some(gaps) or "none"


def _some(items: list[str]) -> str:
    more = f" and {len(items) - SHOWN_COLUMNS:,} more" * (len(items) > SHOWN_COLUMNS)
    return ", ".join(items[:SHOWN_COLUMNS]) + more
