"""Measure a saved model on held-out rows that stay with their holders: accuracy, the ROC curve
and its area, the worst-case error under a shift of the data, and calibrated probabilities. Give
files or addresses with a label column, or one for each class in the order of training."""

import argparse
import json
import sys
from typing import TYPE_CHECKING, Any

from nashplane.cli.exits import Exit
from nashplane.cli.file_flags import (
    add_class_flags,
    add_parties,
    add_party_flags,
    add_table_flags,
    comma_list,
)
from nashplane.errors import InputError
from nashplane.models.document import Model
from nashplane.models.scorer import class_pairs
from nashplane.storage import check_writable

if TYPE_CHECKING:
    from nashplane.coordinator.federation import Federation
    from nashplane.models.evaluation import Evaluation

OWN_FLAGS = ("model", "parties", "radii", "calibrate", "prevalence", "allowance", "json")
RATES = ("accuracy", "sensitivity", "specificity")


def numbers(text: str) -> list[float]:
    return [float(item) for item in comma_list(text)]


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a file that `nashplane solve --model` wrote")
    add_parties(parser, "PARTY", "a file of held-out rows, or HOST:PORT")
    add("--radii", type=numbers, metavar="R,S", help="Wasserstein radii, in the model's own units")
    add("--calibrate", action="store_true", help="store the calibration in MODEL, for `predict`")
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
    add_class_flags(parser)
    add_party_flags(parser)
    add_table_flags(parser)


def run(args: argparse.Namespace) -> int:
    # Imported here for start-up time, so that --help is quick.
    from nashplane.models.evaluation import (
        check_can_calibrate,
        measure,
        meet_held_out,
        open_evaluation,
    )

    model = Model.read(args.model)
    if len(model.classes) > 2 and (args.calibrate or args.prevalence is not None):
        raise InputError("--calibrate and --prevalence need a model of two classes")
    if args.calibrate:
        check_writable("--calibrate", args.model, args.parties)
    scorer = model.scorer()
    settings = {name: value for name, value in vars(args).items() if name not in OWN_FLAGS}
    with (
        meet_held_out(scorer, args.parties, **settings) as match,
        open_evaluation(match, scorer, args.allowance) as account,
    ):
        if match.is_private:
            if args.calibrate:
                check_can_calibrate(account)
            print("This evaluation takes:", *account.charges(), sep="\n  ", file=sys.stderr)
        found = measure(account, scorer, args.radii, args.prevalence)
        # A budget may have paid for the figures, so they are shown even if no model is written.
        text = _as_json(model, found) if args.json else _as_text(model, match.federation, found)
        print(text, flush=True)
        _calibrate(model, found, args)
    return Exit.OK


def _calibrate(model: Model, found: list["Evaluation"], args: argparse.Namespace) -> None:
    """Store the calibration if that was asked for and is sound, and warn of a reversed order."""
    if any(each.auc + 2 * each.auc_noise < 0.5 for each in found):
        order = ", ".join(map(str, model.classes))
        cause = f"the model does worse than chance: are the parties in the order {order}?"
        if args.calibrate:
            raise InputError(f"{cause} No calibration was stored")
        print(f"warning: {cause}", file=sys.stderr)
    if found[0].calibration_is_noise and args.calibrate:
        slope = _estimate(found[0].calibration.slope, found[0].slope_noise, ".4g")
        raise InputError(
            f"the calibration is mostly privacy noise (its slope is {slope}), so none was stored. "
            "It needs more held-out rows or a larger epsilon"
        )
    if args.calibrate:
        model.model_copy(update={"calibration": found[0].calibration}).write(args.model)
        print(f"note: {args.model} now predicts probabilities too", file=sys.stderr)


def _as_json(model: Model, found: list["Evaluation"]) -> str:
    from nashplane.cli.summary import plain  # Imported here for start-up time.

    pairs = [
        {"classes": [model.classes[seat] for seat in pair], **plain(each)}
        for pair, each in zip(class_pairs(len(model.classes)), found, strict=True)
    ]
    whole = pairs[0] if len(pairs) == 1 else {"classes": model.classes, "pairs": pairs}
    return json.dumps(whole, allow_nan=False)


def _as_text(model: Model, federation: "Federation", found: list["Evaluation"]) -> str:
    from nashplane.cli.summary import printable  # Imported here for start-up time.

    blocks = []
    unit = "the columns' units" if model.planes[0].scale is None else "standard deviations"
    sites = [{each.site.name for each in members} for members in federation.classes]
    sources = [min(each) if len(each) == 1 else f"{len(each)} sites" for each in sites]
    for seats, each in zip(class_pairs(len(model.classes)), found, strict=True):
        sizes = (
            _estimate(*size, ",.6g") for size in zip(each.weights, each.weights_noise, strict=True)
        )
        lines = [
            (role, f"{model.classes[seat]}: {size} rows from {sources[seat]}")
            for role, seat, size in zip(("positive", "negative"), seats, sizes, strict=True)
        ]
        lines += _figures(each, unit)
        blocks.append("\n".join(f"{label:<19}{text}" for label, text in lines))
        if any(len(sites[seat]) > 1 for seat in seats):
            blocks.append(_site_table(each))
    return printable("\n\n".join(blocks))


def _site_table(found: "Evaluation") -> str:
    def cells(name: str, own: Any) -> list[str]:
        sizes = zip(own.weights, own.weights_noise, strict=True)
        rates = ((getattr(own, each), getattr(own, f"{each}_noise")) for each in RATES)
        return [
            name,
            *(_estimate(size, noise, ",.6g") for size, noise in sizes),
            *("-" if rate is None else _percent(rate, noise) for rate, noise in rates),
            "-" if own.auc is None else _estimate(own.auc, getattr(own, "auc_noise", 0), ".4f"),
        ]

    rows = [["site", "positive", "negative", *RATES, "AUC"]]
    rows += [*(cells(each.name, each) for each in found.sites), cells("all", found)]
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join(
        "  ".join([name.ljust(first), *map(str.rjust, rest, widths)]) for name, *rest in rows
    )


def _percent(share: float, noise: float) -> str:
    return _estimate(100 * share, 100 * noise, ".2f", "%")


def _figures(found: "Evaluation", unit: str) -> list[tuple[str, str]]:
    line = found.calibration
    slope = _estimate(line.slope, found.slope_noise, ".4g")
    intercept = _estimate(line.intercept, found.intercept_noise, "+.4g")
    if found.spend:
        slope, intercept = f"({slope})", f"+ ({intercept})"
    curve = zip(found.radii, found.worst_case_errors, found.worst_case_errors_noise, strict=True)
    lines = [
        ("accuracy", _percent(found.accuracy, found.accuracy_noise)),
        ("balanced accuracy", _percent(found.balanced_accuracy, found.balanced_accuracy_noise)),
        ("sensitivity", _percent(found.sensitivity, found.sensitivity_noise)),
        ("specificity", _percent(found.specificity, found.specificity_noise)),
        ("AUC", _estimate(found.auc, found.auc_noise, ".4f")),
        ("worst-case error", f"by Wasserstein radius, in {unit}"),
        *(("", f"{radius:<8g}{_percent(error, noise):>8}") for radius, error, noise in curve),
        (
            "calibration",
            f"log-odds {slope} * score {intercept}, at prevalence {line.prevalence:.4g}",
        ),
    ]
    if found.spend:
        lines.append(("privacy noise", "± is one standard error; twice as much is not unusual"))
    return lines


def _estimate(value: float, noise: float, exact: str, unit: str = "") -> str:
    """`value` down to the first digit of its noise, or in the format `exact` if it has none."""
    if not noise:
        return f"{value:{exact}}{unit}"
    digits = -int(f"{noise:.0e}".partition("e")[2])
    return " ± ".join(
        f"{round(each, digits):z,.{max(digits, 0)}f}{unit}" for each in (value, noise)
    )
