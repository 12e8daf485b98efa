"""The flags of `nashplane solve`, and the combinations of them that make no sense."""

import argparse

from nashplane.cli.file_flags import add_table_flags, comma_list
from nashplane.cli.outputs import check_output
from nashplane.cli.parties import add_party_flags, is_remote
from nashplane.descriptions import SPACE_HELP
from nashplane.errors import InputError
from nashplane.tables.options import MAX_CLASSES

TOLERANCE = 1e-6
GAME_ONLY = ("nu", "C", "hard_margin", "strategy")
RAMP_ONLY = ("alpha", "sigma", "solver", "restarts", "seed")


def _nu(text: str) -> float | str:
    try:
        return "auto" if text.lower() == "auto" else float(text)
    except ValueError:
        raise argparse.ArgumentTypeError("give a number, or auto") from None


def add_solve_flags(parser: argparse.ArgumentParser) -> None:
    """Every argument of the command."""
    parser.usage = "%(prog)s A B [C ...] [options]\n       %(prog)s TABLE --label COLUMN [options]"
    parser.add_argument(
        "parties",
        nargs="+",
        metavar="A B",
        help="for each class, the first being the positive one: a table, a set file (.toml or "
        ".json) or a player's [NAME@]HOST:PORT. Or one table with a label column",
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
    add("--class-names", type=comma_list, metavar="A,B", help="by default, the parties' names")
    add("--positive", metavar="VALUE", help="the positive label of one table (the last in order)")

    group = parser.add_argument_group("the game")
    margin, add = group.add_mutually_exclusive_group().add_argument, group.add_argument
    margin("--nu", type=_nu, help="a soft margin, as in the nu-SVM: a number, or auto (default)")
    margin("--C", type=float, help="a soft margin, as in the C-SVM")
    margin("--hard-margin", "--hard", action="store_true", help="separate every row")
    add("--p", type=float, help="the norm, from 1 to inf (2)")
    add("--space", help=SPACE_HELP)
    add(
        "--standardize",
        action=argparse.BooleanOptionalAction,
        help="divide each column by its deviation over all classes (the default, unless a margin, "
        "a norm or a space is named)",
    )
    add(
        "--strategy",
        metavar="NAME",
        help="fan (default), best-response, or a rival such as wolfe, gilbert or admm",
    )
    add("--tol", type=float, help=f"the relative gap at which to stop ({TOLERANCE:g})")
    add("--max-rounds", type=int, default=5000, metavar="N", help="for each pair (%(default)d)")
    add("--checkpoint", metavar="FILE", help="record every answer here, and resume from it")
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
    add("--alpha", type=float, help="the penalty of the squared form, instead of --radius")
    add("--sigma", type=float, help="how much the ramp is smoothed (0.05)")
    add("--solver", choices=("lbfgs", "cg", "newton"), help="(lbfgs)")
    add("--restarts", type=int, metavar="N", help="random starts to try as well (0)")
    add("--seed", type=int, help="for the random starts")
    add_party_flags(parser)
    add_table_flags(parser)


def check_flags(args: argparse.Namespace) -> None:
    """Refuse what would otherwise be ignored, or would fail only after the run."""
    unfit, needs = (GAME_ONLY, "hinge") if args.loss == "ramp" else (RAMP_ONLY, "ramp")
    for name in unfit:
        if getattr(args, name) is not None and getattr(args, name) is not False:
            raise InputError(f"--{name.replace('_', '-')} applies only to --loss {needs}")
    count = len(args.parties)
    if count > MAX_CLASSES:
        raise InputError(f"{count} parties are more than the limit of {MAX_CLASSES}")
    if count == 1 and is_remote(args.parties[0]):
        raise InputError("a game needs two parties: give the other player's address, or a file")
    if count == 1 and (args.only_class is not None or args.class_names):
        raise InputError("one table names its classes itself: --positive says which comes first")
    if count > 1 and args.positive is not None:
        raise InputError("--positive is for one table; of several parties the first is positive")
    if args.class_names and not len(set(args.class_names)) == len(args.class_names) == count:
        raise InputError(f"--class-names needs {count} different names")
    outputs = {"--model": args.model, "--report": args.report, "--checkpoint": args.checkpoint}
    for flag, path in outputs.items():
        if path is not None:
            others = [other for name, other in outputs.items() if name != flag]
            check_output(flag, path, [*args.parties, *others, args.space, args.uncertainty])
