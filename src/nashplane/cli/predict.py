"""Classify the rows of a file with a saved model. For each row, in order, the output is CSV with
its class, its score, and the radius within which no change to the row alters that class."""

import argparse
import csv
import io
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TextIO

import numpy as np

from nashplane.cli.exits import Exit
from nashplane.cli.file_flags import add_layout_flags, comma_list, layout_from
from nashplane.cli.outputs import check_output
from nashplane.errors import InputError
from nashplane.models.calibration import check_prevalence
from nashplane.models.document import Model
from nashplane.storage import replacing
from nashplane.tables.coordinates import Placement
from nashplane.tables.formats import blaming, open_table
from nashplane.tables.options import TableOptions
from nashplane.tables.reading import Reading
from nashplane.tables.roles import assign_roles, places_of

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
    add("--prevalence", type=float, metavar="P", help="the positive class's share of these rows")
    add_layout_flags(parser)


def run(args: argparse.Namespace) -> int:
    if args.output:
        check_output("--output", args.output, [args.model, args.file])
    model = Model.read(args.model)
    if args.prevalence is not None:
        check_prevalence(args.prevalence)
        if model.calibration is None:
            raise InputError("--prevalence needs a model that `nashplane evaluate` has calibrated")
    with _output(args.output) as output, blaming(args.file):
        writer = csv.writer(output, lineterminator="\n")
        for rows in _verdicts(model, args):
            writer.writerows(rows)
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


def _verdicts(model: Model, args: argparse.Namespace) -> Iterator[Sequence[Sequence[Any]]]:
    """The output's lines, a block at a time. The header waits until the first block is read."""
    scorer = model.scorer()
    schema = scorer.schema.or_numbered(model.dimension)
    table = open_table(args.file, layout_from(args), schema.inputs, streamed=True)
    kept = places_of(table, args.keep, "--keep")
    options = TableOptions(ignore=(*args.ignore, *args.keep), categories=schema.text)
    roles = assign_roles(args.file, table, options, scorer.schema.inputs)
    if not model.columns and (roles.categories or len(roles.features) != model.dimension):
        raise InputError(
            f"the model takes {model.dimension} columns of numbers by position, but there are "
            f"{len(roles.numeric)}, and {len(roles.categories)} of text: --ignore leaves some out"
        )
    reading, placement = Reading(table, roles, args.allow_unseen), Placement.of(schema)
    labels = np.array([as_text(str(label)) for label in model.classes], object)
    own = ["class", "score", "radius", *["probability"] * bool(model.calibration)]
    names = [table.names[index] for index in kept]
    header = [[*(as_text(f"input_{name}" if name in own else name) for name in names), *own]]
    for part in reading.parts(texts=kept):
        found = scorer.predictions(placement.rows(part.numbers, part.codes))
        columns = [
            np.array([as_text(text) for text in texts], object)[indices]
            for indices, texts in map(part.block.texts, kept)
        ]
        columns += [labels[found.winners], found.scores, found.radii]
        if model.calibration:
            columns.append(model.calibration.probability(found.scores, args.prevalence))
        yield [*header, *zip(*(column.tolist() for column in columns), strict=True)]
        header = []
    if header:
        raise InputError("there are no rows")
