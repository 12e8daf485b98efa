"""The flags that describe a holder's file, shared by every command that reads one."""

import argparse
import csv
from collections.abc import Callable
from dataclasses import fields

from nashplane.descriptions import SET_HELP
from nashplane.tables.options import FORMATS, MISSING_POLICIES, Layout
from nashplane.transport.grpc.addresses import JoiningSite

DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


def comma_list(text: str) -> list[str]:
    """The items of `a,b,"c, d"`."""
    return [item.strip() for item in next(csv.reader([text], skipinitialspace=True), [])]


def _category(text: str) -> tuple[str, tuple[str, ...]]:
    column, _, values = text.partition("=")
    return column.strip(), tuple(comma_list(values))


def _delimiter(text: str) -> str:
    mark = DELIMITER_NAMES.get(text, text)
    if len(mark) != 1 or not mark.isascii() or mark in '"\r\n':
        raise argparse.ArgumentTypeError("give one ASCII character, or tab or space")
    return mark


def add_layout_flags(parser: argparse.ArgumentParser) -> None:
    """How the file was saved."""
    add = parser.add_argument_group("how a file was saved (by default, as the file shows)")
    add.add_argument("--format", choices=FORMATS, help="csv stands for any delimited text")
    add.add_argument(
        "--header", action=argparse.BooleanOptionalAction, help="whether a row names the columns"
    )
    add.add_argument(
        "--names", type=comma_list, default=(), metavar="A,B", help="names for all the columns"
    )
    add.add_argument("--skip-rows", type=int, metavar="N", help="rows above the table")
    add.add_argument("--delimiter", type=_delimiter, metavar="CHAR", help="or tab, or space")
    add.add_argument("--decimal", choices=(".", ","), metavar="MARK", help="'.' or ','")
    add.add_argument("--encoding", metavar="NAME", help="such as cp1252, if it is not Unicode")
    add.add_argument("--sheet", metavar="NAME", help="a workbook's sheet, or an .npz file's array")
    add.add_argument(
        "--transpose",
        action="store_true",
        default=None,
        help="samples are in columns, and the first column names the features",
    )


def add_table_flags(parser: argparse.ArgumentParser) -> None:
    """What the columns mean, how the rows may move, and how the file was saved."""
    add = parser.add_argument_group("columns (numbered from 1 in a file with no header)")
    add.add_argument(
        "--schema", metavar="FILE", help="the study's columns, roles, ranges, categories and codes"
    )
    for flag, text in (("--columns", "use only these"), ("--ignore", "leave these out")):
        add.add_argument(flag, type=comma_list, action="extend", metavar="A,B", help=text)
    add.add_argument(
        "--categories",
        type=_category,
        action="append",
        metavar="COLUMN=A,B",
        help="declare a text column and its values; repeat for each column",
    )
    add.add_argument("--label", metavar="COLUMN", help="the column that holds each row's class")
    add.add_argument(
        "--class", dest="only_class", metavar="VALUE", help="use only the rows with this label"
    )
    add.add_argument("--weights", metavar="COLUMN", help="the column that holds each row's weight")
    add.add_argument(
        "--missing",
        choices=MISSING_POLICIES,
        help="fill a gap with its column's mean over all sites (the default), refuse it, or train "
        "against every value that it could have",
    )

    add = parser.add_argument_group("uncertain rows")
    add.add_argument("--radius", type=float, metavar="R", help="how far every row may move")
    add.add_argument("--radius-column", metavar="COLUMN", help="a radius for each row")
    shape = add.add_mutually_exclusive_group()
    shape.add_argument(
        "--uncertainty-p", type=float, metavar="P", help="the radius's norm (2; inf gives a box)"
    )
    shape.add_argument("--uncertainty", metavar="SET", help=f"the shape of the moves: {SET_HELP}")
    shape.add_argument(
        "--error-suffix", metavar="TEXT", help="with _err, column x_err holds the error bars of x"
    )
    add_layout_flags(parser)


def add_parties(parser: argparse.ArgumentParser, metavar: str, text: str) -> None:
    """The parties' argument. --sites adds to the same list, in the order of the command line."""
    # With nargs="*", Python 3.11 would take no party after a flag.
    action = parser.add_argument(
        "parties", nargs="+", action="extend", default=[], metavar=metavar, help=text
    )
    action.required = False


def add_class_flags(parser: argparse.ArgumentParser) -> Callable[..., object]:
    """Which sites and labels make a class. Returns the way to add a flag to this group."""
    add = parser.add_argument_group("classes").add_argument
    add(
        "--class-names",
        type=comma_list,
        metavar="A,B",
        help="each one-class site's class, in order; a repeated name puts sites in one class",
    )
    add(
        "--classes",
        type=comma_list,
        metavar="A/B,C",
        help="all the labels, the positive one first, with / between those of one class",
    )
    return add


def add_party_flags(parser: argparse.ArgumentParser) -> None:
    """Where files are hosted, and how players that run elsewhere are reached."""
    add = parser.add_argument_group("players").add_argument
    add(
        "--backend",
        choices=("local", "grpc", "ray"),
        default="local",
        help="host each file in this process, in a process of its own, or in a Ray actor",
    )
    add("--kit", metavar="DIR", help="the coordinator's kit, which addresses and --listen need")
    add("--listen", metavar="HOST:PORT", help="where the players of --sites join")
    add(
        "--sites",
        dest="parties",
        type=lambda text: [JoiningSite(name) for name in comma_list(text)],
        action="extend",
        default=[],
        metavar="A,B",
        help="the players that dial out with --join, by the names in their certificates",
    )
    for flag, text in (
        ("--wait", "how long to keep trying a player that is late or lost (30)"),
        ("--deadline", "how long one answer may take (600)"),
        ("--keepalive", "how often to test a silent link (10)"),
    ):
        add(flag, type=float, metavar="SECONDS", help=text)


def layout_from(args: argparse.Namespace) -> Layout:
    """The values of `add_layout_flags`."""
    given = {each.name: getattr(args, each.name) for each in fields(Layout) if each.name in args}
    return Layout(**{**given, "names": tuple(args.names), "transpose": bool(args.transpose)})
