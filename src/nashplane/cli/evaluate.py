"""Measure a saved model on held-out rows that stay with their holders: accuracy, the ROC curve
and its area, the worst-case error under a shift of the data, and calibrated probabilities. Give
files or addresses with a label column, or one for each class in the order of training."""

import argparse
import json
import sys
from typing import TYPE_CHECKING

from nashplane.cli.exits import Exit
from nashplane.cli.file_flags import (
    add_class_flags,
    add_parties,
    add_party_flags,
    add_table_flags,
    comma_list,
)
from nashplane.cli.outputs import check_output
from nashplane.cli.text import aligned, labelled, printable
from nashplane.errors import InputError
from nashplane.models.document import Model
from nashplane.models.scorer import class_pairs
from nashplane.storage import check_writable

if TYPE_CHECKING:
    from nashplane.coordinator.federation import Federation
    from nashplane.models.figures import Evaluation

CHOICES = ("radii", "prevalence", "calibrate", "threshold", "sensitivity")
OWN_FLAGS = (*CHOICES, "model", "parties", "held_out", "allowance", "json", "report")


def numbers(text: str) -> list[float]:
    return [float(item) for item in comma_list(text)]


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a file that `nashplane solve --model` wrote")
    add_parties(parser, "PARTY", "a file of held-out rows, or HOST:PORT")
    add("--radii", type=numbers, metavar="R,S", help="Wasserstein radii, in the model's own units")
    add("--calibrate", action="store_true", help="store the calibration in MODEL, for `predict`")
    add(
        "--threshold",
        type=float,
        metavar="T",
        help="store this threshold in MODEL: a probability if it is calibrated, and else a score",
    )
    add(
        "--sensitivity",
        type=float,
        metavar="S",
        help="store the highest threshold that gives this sensitivity, such as 0.9",
    )
    add("--held-out", action="store_true", help="use only the rows that `solve --holdout` kept")
    add(
        "--prevalence",
        type=float,
        metavar="P",
        help="the first class's share where the model will be used (by default, of these rows)",
    )
    add(
        "--allowance",
        type=float,
        metavar="SHARE",
        help="the share of each private holder's remaining budget to spend (1)",
    )
    add("--json", action="store_true", help="print one JSON object, with the whole ROC curve")
    add("--report", metavar="FILE.html", help="write one page with the figures and their curves")
    add_class_flags(parser)
    add_party_flags(parser)
    add_table_flags(parser)


def run(args: argparse.Namespace) -> int:
    # Imported here for start-up time, so that --help is quick.
    from nashplane.models.cutoffs import Choices
    from nashplane.models.evaluation import measure, open_evaluation
    from nashplane.models.held_out import held_out_rows, meet_sites

    model = Model.read(args.model)
    scorer = model.scorer()
    choices = Choices.of(model, scorer, **{name: getattr(args, name) for name in CHOICES})
    if args.calibrate or _chooses_threshold(args):
        check_writable("the model", args.model, args.parties)
    if args.report:
        check_output("--report", args.report, [args.model, *args.parties])
    settings = {name: value for name, value in vars(args).items() if name not in OWN_FLAGS}
    with meet_sites(scorer, args.parties, **settings) as match:
        rows = held_out_rows(match, model, scorer, args.held_out, args.calibrate)
        for note in rows.notes:
            print(f"note: {printable(note)}", file=sys.stderr)
        with open_evaluation(rows, choices, args.allowance) as account:
            if match.is_private:
                print("This evaluation takes:", *account.charges(), sep="\n  ", file=sys.stderr)
            found = measure(account, rows, choices)
            # A budget may have paid for the figures, so they are shown even if nothing is stored.
            fault = _fault(model, found, args)
            new = model if fault else _changed(model, found[0], args)
            federation = rows.match.federation
            print(
                _as_json(new, found) if args.json else _as_text(new, federation, found), flush=True
            )
            if new is not model:
                new.write(args.model)
                _tell_stored(new, args)
            if args.report:
                from nashplane.studies.evaluation_page import write_report  # For start-up time.

                write_report(args.report, new, found)
            if fault and (args.calibrate or _chooses_threshold(args)):
                raise InputError(f"{fault} Nothing was stored in the model")
            if fault:
                print(f"warning: {printable(fault)}", file=sys.stderr)
    return Exit.OK


def _chooses_threshold(args: argparse.Namespace) -> bool:
    return args.threshold is not None or args.sensitivity is not None


def _fault(model: Model, found: list["Evaluation"], args: argparse.Namespace) -> str:
    """Why the model should not take what was found, or ""."""
    from nashplane.models.figure_text import estimate  # Imported here for start-up time.

    if any(each.auc + 2 * each.auc_noise < 0.5 for each in found):
        order = ", ".join(map(str, model.classes))
        return f"the model does worse than chance: are the parties in the order {order}?"
    slope = found[0].calibration.slope
    if args.calibrate and found[0].calibration_is_noise:
        shown = estimate(slope, found[0].slope_noise, ".4g")
        return (
            f"the calibration is mostly privacy noise (its slope is {shown}), and needs more "
            "held-out rows or a larger epsilon."
        )
    if args.calibrate and slope <= 0:
        return "on these rows a higher score does not make the first class more likely."
    return ""


def _changed(model: Model, found: "Evaluation", args: argparse.Namespace) -> Model:
    model = model.with_calibration(found.calibration) if args.calibrate else model
    return model.with_threshold(found.threshold) if _chooses_threshold(args) else model


def _tell_stored(model: Model, args: argparse.Namespace) -> None:
    news = f"gives {model.classes[0]} for {model.rule.words(model.calibration)}"
    news = f"predicts probabilities too, and {news}" if args.calibrate else news
    print(printable(f"note: {args.model} now {news}"), file=sys.stderr)


def _as_json(model: Model, found: list["Evaluation"]) -> str:
    from nashplane.cli.summary import plain  # Imported here for start-up time.

    pairs = [
        {"classes": [model.classes[seat] for seat in pair], **plain(each)}
        for pair, each in zip(class_pairs(len(model.classes)), found, strict=True)
    ]
    whole = pairs[0] if len(pairs) == 1 else {"classes": model.classes, "pairs": pairs}
    return json.dumps(whole, allow_nan=False)


def _as_text(model: Model, federation: "Federation", found: list["Evaluation"]) -> str:
    from nashplane.models import figure_text as words  # Imported here for start-up time.

    blocks = []
    sites = [{each.site.name for each in members} for members in federation.classes]
    sources = [min(each) if len(each) == 1 else f"{len(each)} sites" for each in sites]
    for seats, each in zip(class_pairs(len(model.classes)), found, strict=True):
        lines = [
            (role, f"{model.classes[seat]}: {size} rows from {sources[seat]}")
            for role, seat, size in zip(
                ("positive", "negative"), seats, words.sizes(each), strict=True
            )
        ]
        if each.cutoff or model.calibration:
            lines.append(("threshold", words.threshold_text(model, each)))
        for name, value, interval in words.main_rows(each):
            lines.append((name, f"{value:<16} 95% interval {interval}" if interval else value))
        lines.append(("worst-case error", words.worst_case_heading(model)))
        lines += [("", f"{radius:<8}{error:>8}") for radius, error in words.worst_case_rows(each)]
        lines.append(("calibration", words.calibration_text(each)))
        lines += words.footnotes(each)
        blocks.append(labelled(lines, 19))
        if any(len(sites[seat]) > 1 for seat in seats):
            blocks.append(aligned(words.site_rows(each)))
    return "\n\n".join(blocks)
