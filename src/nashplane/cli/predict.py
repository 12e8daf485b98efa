"""Classify the rows of a file with a saved model. For each row, in order, the output is CSV with
its class, its score, and the radius within which no change to the row alters that class."""

import argparse
import csv
import io
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, TextIO

import numpy as np

from nashplane.cli.exits import Exit
from nashplane.cli.file_flags import add_layout_flags, comma_list, layout_from
from nashplane.cli.outputs import check_output
from nashplane.cli.text import printable
from nashplane.columns.names import listed
from nashplane.errors import InputError
from nashplane.models.document import Model
from nashplane.models.remarks import Remarks
from nashplane.models.scorer import Scorer
from nashplane.storage import replacing
from nashplane.tables.coordinates import Placement
from nashplane.tables.formats import blaming
from nashplane.tables.options import TableOptions
from nashplane.tables.reading import Reading, open_for
from nashplane.tables.roles import places_of, roles_of

FORMULA_START = re.compile(r"[=+\-@\t\r]")
PLAIN_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a file that `nashplane solve --model` wrote")
    add("file", metavar="FILE", help="the rows; columns that the model does not use are skipped")
    add("-o", "--output", metavar="FILE", help="write here, all or nothing, and not to stdout")
    lists: dict[str, Any] = {"type": comma_list, "action": "extend", "metavar": "A,B"}
    add("--keep", default=[], help="columns to copy to the output, such as identifiers", **lists)
    add("--ignore", default=[], help="columns to skip where they are matched by position", **lists)
    add(
        "--allow-unseen",
        action="store_true",
        help="score a category that training never saw as none of the known ones",
    )
    add("--missing", choices=("mean", "refuse"), help="fill gaps as in training, or refuse them")
    add("--notes", action="store_true", help="add a column with each row's gaps and odd values")
    add("--prevalence", type=float, metavar="P", help="the positive class's share of these rows")
    add_layout_flags(parser)


def run(args: argparse.Namespace) -> int:
    if args.output:
        check_output("--output", args.output, [args.model, args.file])
    model = Model.read(args.model)
    if args.prevalence is not None and model.calibration is None:
        raise InputError("--prevalence needs a model that `nashplane evaluate` has calibrated")
    model = model.at_prevalence(args.prevalence)
    remarks = Remarks(model)
    with _output(args.output) as output, blaming(args.file):
        writer = csv.writer(output, lineterminator="\n")
        for rows in _verdicts(model, remarks, args):
            writer.writerows(rows)
    for line in (*_threshold_note(model), *remarks.lines()):
        print(printable(line), file=sys.stderr)
    return Exit.OK


def as_text(cell: str) -> str:
    """A cell that a spreadsheet shows and does not run as a formula."""
    return f"'{cell}" if FORMULA_START.match(cell) and not PLAIN_NUMBER.fullmatch(cell) else cell


@contextmanager
def _output(path: str | None) -> Iterator[TextIO]:
    if path is None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")
        yield sys.stdout
        return
    with replacing(path) as file:
        text = io.TextIOWrapper(file, "utf-8", newline="")
        yield text
        text.detach()


def _threshold_note(model: Model) -> Iterator[str]:
    """Where the class does not change where a reader would expect it to."""
    if model.threshold or (model.calibration and model.rule.on == "score"):
        rule = f"note: the class is {model.classes[0]} for {model.rule.words(model.calibration)}"
        yield rule if model.threshold else f"{rule}; calibrating the model again makes that 0.5"


def _reading(model: Model, scorer: Scorer, args: argparse.Namespace) -> Reading:
    schema = scorer.schema
    options = TableOptions(
        layout_from(args),
        ignore=(*args.ignore, *args.keep),
        categories=schema.text,
        schema=scorer.study,
        missing="refuse" if model.fill is None else args.missing,
        label_is_optional=True,
    )
    table = open_for(args.file, options, schema.or_numbered(model.dimension).inputs, streamed=True)
    roles = roles_of(table, options, schema.inputs)
    if not model.columns and (roles.categories or len(roles.features) != model.dimension):
        if table.named or args.ignore or not 0 < max(model.places, default=0) <= len(table.names):
            raise InputError(
                f"the model takes {model.dimension} columns of numbers by position, but there are "
                f"{len(roles.numeric)}, and {len(roles.categories)} of text: "
                "--ignore leaves some out"
            )
        places = [*map(str, model.places)]
        print(f"note: took the columns {listed(places)}, as in training", file=sys.stderr)
        roles = roles_of(table, replace(options, ignore=()), places)
    return Reading(table, roles, args.allow_unseen, options.keeps_gaps)


def _verdicts(
    model: Model, remarks: Remarks, args: argparse.Namespace
) -> Iterator[Sequence[Sequence[Any]]]:
    """The output's lines, a block at a time. The header waits until the first block is read."""
    scorer = model.scorer()
    reading = _reading(model, scorer, args)
    kept = places_of(reading.table, args.keep, "--keep")
    placement = Placement.of(scorer.schema.or_numbered(model.dimension))
    labels = np.array([as_text(str(label)) for label in model.classes], object)
    own = ["class", "score", "radius", *["probability"] * bool(model.calibration)]
    own += ["notes"] * args.notes
    names = [reading.table.names[index] for index in kept]
    header = [[*(as_text(f"input_{name}" if name in own else name) for name in names), *own]]
    for part in reading.parts(texts=kept):
        rows = placement.rows(part.numbers, part.codes)
        found, odd = scorer.predictions(rows), remarks.add(rows, part.block.rows)
        columns = [
            np.array([as_text(text) for text in texts], object)[indices]
            for indices, texts in map(part.block.texts, kept)
        ]
        columns += [labels[found.winners], found.scores, found.radii]
        if model.calibration:
            columns.append(model.calibration.probability(found.scores))
        if args.notes:
            columns.append(np.array([*map(as_text, remarks.by_row(odd, rows.shape[0]))], object))
        yield [*header, *zip(*(column.tolist() for column in columns), strict=True)]
        header = []
    if header:
        raise InputError("there are no rows")
