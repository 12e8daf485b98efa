"""Check what a player disclosed, and what budget it spent.

Give the transcript that `nashplane player --transcript` wrote, with the table that it served, to
see which rows its replies gave away. Give a ledger to list what the budget was spent on.
"""

import argparse
import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import groupby
from typing import Any

from nashplane.accounting import Budget
from nashplane.cli.exits import Exit
from nashplane.cli.file_flags import add_layout_flags, layout_from
from nashplane.errors import InputError
from nashplane.players.private.ledger import Ledger
from nashplane.tables.options import TableOptions

SHOWN_ROWS = 30
SQLITE_MAGIC = b"SQLite format 3"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("record", nargs="?", metavar="TRANSCRIPT", help="or a ledger, by itself")
    parser.add_argument("table", nargs="?", metavar="FILE", help="the table that was served")
    parser.add_argument("--ledger", metavar="FILE", help="list what this ledger holds")
    parser.add_argument(
        "--release", action="store_true", help="end the ledger's reservations for unfinished runs"
    )
    parser.add_argument("--json", action="store_true", help="print one object, with every row")
    served = parser.add_argument_group("as given to the player")
    served.add_argument("--label", metavar="COLUMN", help="the column that holds the class")
    served.add_argument("--class", dest="only_class", metavar="VALUE", help="the class served")
    served.add_argument("--weights", metavar="COLUMN", help="the column of row weights")
    add_layout_flags(parser)


def run(args: argparse.Namespace) -> int:
    transcript, ledger = args.record, args.ledger
    if transcript and not args.table and not ledger and _is_database(transcript):
        transcript, ledger = None, transcript
    if not (args.table if transcript else ledger):
        raise InputError("give a transcript and the table that was served, or a ledger")
    if args.release and not ledger:
        raise InputError("--release needs the ledger")
    report = _transcript_report(args) if transcript else {}
    if ledger:
        report["ledger"] = _ledger_report(ledger, args.release)
    print(json.dumps(report) if args.json else "\n".join(_lines(report)))
    return Exit.OK


def _is_database(path: str) -> bool:
    with open(path, "rb") as file:
        return file.read(len(SQLITE_MAGIC)) == SQLITE_MAGIC


def _spent(budget: Budget, share: float) -> dict[str, float]:
    epsilon = budget.epsilon_of(min(share, 1))
    return {"epsilon": epsilon, "delta": budget.delta, "budget": budget.epsilon, "share": share}


def _transcript_report(args: argparse.Namespace) -> dict[str, Any]:
    from nashplane.audit.review import review_files  # Numba would slow --help and ledgers.

    options = TableOptions(
        layout_from(args), label=args.label, only_class=args.only_class, weights=args.weights
    )
    review = review_files(args.record, args.table, options)
    found = review.disclosure
    return {
        "replies": dict(review.replies),
        "exact_replies": review.exact,
        "rows": review.rows,
        "unlabelled": review.unlabelled,
        **asdict(found),
        "equal_rows": [index + 1 for index in found.equal_rows],
        "isolated_rows": [index + 1 for index in found.isolated_rows],
        "spent": review.budget and _spent(review.budget, review.share),
    }


def _ledger_report(path: str, release: bool) -> dict[str, Any]:
    ledger = Ledger(None, path)
    released, balance = ledger.release() if release else 0.0, ledger.balance()
    return {
        "spent": _spent(ledger.budget, balance.spent),
        "reserved": balance.reserved,
        "reserved_until": balance.until or None,
        "released": released,
        "entries": [asdict(each) for each in ledger.entries()],
    }


def _lines(report: dict[str, Any]) -> Iterator[str]:
    if "replies" in report:
        yield from _transcript_lines(report)
    if ledger := report.get("ledger"):
        yield f"The ledger has spent {_spending(ledger['spent'])}."
        if ledger["reserved"]:
            yield (
                f"An unfinished run holds {ledger['reserved']:.1%} until "
                f"{ledger['reserved_until']}; --release ends its reservation."
            )
        if ledger["released"]:
            yield f"{ledger['released']:.1%} was reserved, and is free again."
        if ledger["entries"]:
            yield f"  {'from':25}  {'statistic':9}  answers    share"
        for statistic, group in groupby(ledger["entries"], lambda entry: entry["statistic"]):
            entries = list(group)
            share = sum(entry["share"] for entry in entries)
            yield f"  {entries[0]['time']:25}  {statistic:9}  {len(entries):7}  {share:7.2%}"


def _transcript_lines(report: dict[str, Any]) -> Iterator[str]:
    kinds = ", ".join(f"{count} {kind}" for kind, count in report["replies"].items())
    yield f"Replies: {kinds}. They hold {report['points']} distinct points."
    yield f"Points that equal a row: {report['equal_points']}{_rows(report['equal_rows'])}"
    pairs, rows = report["isolating_pairs"], _rows(report["isolated_rows"])
    yield f"Pairs of points that isolate one or two rows: {pairs}{rows}"
    disclosed = len({*report["equal_rows"], *report["isolated_rows"]})
    yield f"Rows disclosed in these two ways: {disclosed} of {report['rows']}"
    if disclosed and report["unlabelled"]:
        yield f"These numbers do not count the {report['unlabelled']} rows that have no label."
    if report["spent"]:
        yield f"These replies spent {_spending(report['spent'])}."
    if exact := report["exact_replies"]:
        yield (
            f"{exact} replies were exact. No guarantee covers them: they may disclose more than "
            "this audit looks for, starting with each column's least and greatest value."
        )
        if report["points"] and not report["rebuilt"]:
            yield "Warning: these rows reproduce none of the points. Is it the right table?"


def _rows(numbers: Sequence[int]) -> str:
    if not numbers:
        return ""
    more = f" and {len(numbers) - SHOWN_ROWS} more (see --json)" if numbers[SHOWN_ROWS:] else ""
    return f"\n  data rows {', '.join(map(str, numbers[:SHOWN_ROWS]))}{more}"


def _spending(spent: dict[str, float]) -> str:
    return (
        f"epsilon {spent['epsilon']:.3g} at delta {spent['delta']:g}, "
        f"which is {spent['share']:.1%} of the budget of epsilon {spent['budget']:g}"
    )
