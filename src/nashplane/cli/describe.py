"""Print what each column does to a saved model's score: its weight in its own units and per
standard deviation, each category against a reference, or the curves of a kernel."""

import argparse
import json
from dataclasses import asdict

from nashplane.cli.exits import Exit
from nashplane.cli.text import aligned, labelled, printable
from nashplane.models import effect_text as words
from nashplane.models.document import Model
from nashplane.models.effects import Effects, describe


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model", metavar="MODEL", help="a file that `nashplane solve --model` wrote"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object, unrounded")


def run(args: argparse.Namespace) -> int:
    model = Model.read(args.model)
    found = describe(model)
    if args.json:
        print(json.dumps({"classes": model.classes, "pairs": [*map(asdict, found)]}))
    else:
        facts = words.model_facts(model)
        print(*map(_as_text, found), words.how_to_read(found[0]), labelled(facts, 11), sep="\n\n")
    return Exit.OK


def _as_text(effects: Effects) -> str:
    heading = f"A higher score speaks for {effects.positive} against {effects.negative}"
    blocks = [f"{printable(heading)}\nbaseline   {words.baseline_text(effects)}"]
    if effects.weights:
        rows = map(words.weight_row, effects.weights)
        blocks.append(aligned([["column", "weight", "per deviation"], *rows]))
    if effects.curves:
        points = [[each.column, *row] for each in effects.curves for row in words.curve_rows(each)]
        blocks.append(aligned([["column", "value", "effect"], *points]))
    return "\n\n".join(blocks)
