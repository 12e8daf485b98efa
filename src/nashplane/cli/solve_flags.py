"""The flags of `nashplane solve`."""

import argparse
from typing import Any

from nashplane.cli.file_flags import add_class_flags, add_parties, add_party_flags, add_table_flags
from nashplane.cli.outputs import check_output
from nashplane.descriptions import SPACE_HELP
from nashplane.errors import InputError
from nashplane.protocol.features import KERNELS
from nashplane.storage import check_writable
from nashplane.tables.options import MAX_SITES

#: The flags that `fit` does not take under the same name.
OWN_FLAGS = ("parties", "positive", "json", "report", "report_remote_points", "dry_run", "yes")
NETWORK_HELP = "any of delay, loss, staleness, noise, bits and seed"


def _nu(text: str) -> list[float] | str:
    try:
        return "auto" if text.lower() == "auto" else _numbers(text)
    except argparse.ArgumentTypeError:
        raise argparse.ArgumentTypeError("give a number, or auto") from None


def _numbers(text: str) -> list[float]:
    try:
        return [float(each) for each in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError("give numbers with commas between them") from None


def _network(text: str) -> object:
    from nashplane.coordinator.network import Network  # Late, so that --help starts fast.

    try:
        parts = [each.split("=") for each in text.split(",")]
        given = {name.strip(): float(value) for name, value in parts}
        numbers: dict[str, Any] = {
            name: int(value) if value.is_integer() else value for name, value in given.items()
        }
        return Network(**numbers)
    except InputError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    except (ValueError, TypeError):
        raise argparse.ArgumentTypeError(f"give NAME=NUMBER,... for {NETWORK_HELP}") from None


def add_solve_flags(parser: argparse.ArgumentParser) -> None:
    """Every argument of the command."""
    parser.usage = (
        "%(prog)s A B [C ...] [options]\n       %(prog)s A [B ...] --label COLUMN [options]\n"
        "       %(prog)s --listen HOST:PORT --sites A,B --kit DIR [options]"
    )
    add_parties(
        parser,
        "A B",
        f"up to {MAX_SITES} sites: a table, a set file (.toml or .json) or a player's "
        "[NAME@]HOST:PORT. A site with a label column may hold any classes. Without labels each "
        "is one class, and the first is the positive one",
    )

    add = parser.add_argument_group("output").add_argument
    add("-o", "--model", metavar="FILE", help="save the classifier for `nashplane predict`")
    add("--json", action="store_true", help="print one JSON object, and nothing else, on stdout")
    add("--report", metavar="FILE.html", help="write a page that replays the rounds")
    add(
        "--report-remote-points",
        action="store_true",
        help="show the points of players that run elsewhere, which can be their rows",
    )
    choose = add_class_flags(parser)
    choose("--positive", metavar="VALUE", help="the positive label (of two, the last in order)")
    choose("--threshold", type=float, metavar="SCORE", help="above which a row is positive (0)")
    choose(
        "--sensitivity",
        type=float,
        metavar="SHARE",
        help="choose the threshold that finds this share of the positive training rows",
    )

    group = parser.add_argument_group("the game")
    margin, add = group.add_mutually_exclusive_group().add_argument, group.add_argument
    margin("--nu", type=_nu, help="a soft margin, as in the nu-SVM: a number, or auto (default)")
    margin("--C", type=_numbers, help="a soft margin, as in the C-SVM")
    margin("--hard-margin", "--hard", dest="hard", action="store_true", help="separate every row")
    add("--p", type=float, help="the norm, from 1 to inf (2)")
    add("--space", help=SPACE_HELP)
    add("--sparse", action="store_true", help="use few columns: p = inf, with exact zeros")
    add("--balanced", action="store_true", help="weight the rows so that the classes are equal")
    add(
        "--standardize",
        action=argparse.BooleanOptionalAction,
        help="divide each column by its deviation over all classes (the default, unless a margin, "
        "a norm or a space is named)",
    )
    add(
        "--strategy",
        metavar="NAME",
        help="fan (default), best-response, a rival such as wolfe or admm, or your FILE.py:NAME",
    )
    add("--tol", type=float, help="the relative gap at which to stop (1e-6)")
    add("--max-rounds", type=int, metavar="N", help="for each pair (5000)")
    add("--time-limit", type=float, metavar="SECONDS", help="start no round after this long")
    add("--patience", type=float, metavar="N", help="the most rounds without a better bound")
    add(
        "--start",
        type=_numbers,
        action="append",
        metavar="X,Y,...",
        help="where a player starts: give it twice, as in --start=-1,0 --start=3,4",
    )
    add("--network", type=_network, metavar="loss=0.3,...", help=f"simulate {NETWORK_HELP}")
    add("--checkpoint", metavar="FILE", help="record every answer here, and resume from it")

    add = parser.add_argument_group("curved boundaries").add_argument
    add("--kernel", choices=("linear", *KERNELS), help="spline gives one curve for each column")
    add("--gamma", type=_numbers, help="how quickly rbf or poly bends (1 over the rows' variance)")
    add("--n-features", type=int, metavar="N", help="how many features each row becomes")

    add = parser.add_argument_group("tuning and checking, inside the players").add_argument
    add(
        "--cv",
        type=int,
        metavar="K",
        help="choose among settings on K folds, and report the figures on unseen rows. --nu, --C, "
        "--gamma and --alpha then take lists, as in --C 0.1,1,10",
    )
    add("--holdout", type=float, metavar="SHARE", help="keep this share of rows out of training")
    add(
        "--bootstrap",
        type=int,
        metavar="N",
        help="refit on N resamples, for intervals",
    )
    add("--seed", type=int, help="for folds, held-out rows, resamples and random starts (0)")

    add = parser.add_argument_group("private holders").add_argument
    add(
        "--dry-run", action="store_true", help="compare the sites and state the cost; spend nothing"
    )
    add("-y", "--yes", action="store_true", help="do not ask before a run that looks useless")
    add(
        "--allowance",
        type=float,
        metavar="SHARE",
        help="how much of each private holder's remaining budget to take (1: all of it)",
    )

    add = parser.add_argument_group(
        "the Wasserstein-robust classifier (--radius is then the Wasserstein radius)"
    ).add_argument
    add("--loss", choices=("hinge", "ramp"), default="hinge", help="ramp survives wrong labels")
    add("--alpha", type=_numbers, help="the penalty of the squared form, instead of --radius")
    add("--sigma", type=float, help="how much the ramp is smoothed (0.05)")
    add("--solver", choices=("lbfgs", "cg", "newton"), help="(lbfgs)")
    add("--restarts", type=int, metavar="N", help="random starts to try as well (0)")
    add_party_flags(parser)
    add_table_flags(parser)


def check_outputs(args: argparse.Namespace) -> None:
    """Refuse a file that would fail only after the run, or would replace another."""
    outputs = {"--model": args.model, "--report": args.report, "--checkpoint": args.checkpoint}
    for flag, path in outputs.items():
        if path is not None:
            others = [other for name, other in outputs.items() if name != flag]
            check = check_output if flag == "--report" else check_writable
            check(flag, path, [*args.parties, *others, args.space, args.uncertainty])
