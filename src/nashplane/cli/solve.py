"""Find the nearest points of two classes or convex sets, and the plane between them. With three or
more classes, every pair plays. The exit code is 0 for separated, 2 for bad input, 3 for
overlapping, 4 for undecided and 5 for a failed player."""

import argparse
import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nashplane.cli.file_flags import table_options
from nashplane.cli.parties import SourceHolder, is_remote, open_parties
from nashplane.cli.progress import LiveProgress
from nashplane.cli.solve_flags import TOLERANCE, add_solve_flags, check_flags
from nashplane.descriptions import is_set_file, read_space
from nashplane.errors import InputError
from nashplane.tables.options import TableOptions
from nashplane.tables.unpacking import is_packed

if TYPE_CHECKING:
    from nashplane.cli.training import Training
    from nashplane.players.source import Source
    from nashplane.transport.hosting import Party


def configure(parser: argparse.ArgumentParser) -> None:
    add_solve_flags(parser)


def run(args: argparse.Namespace) -> int:
    check_flags(args)
    options = table_options(args)
    if args.loss == "ramp":
        options = replace(options, radius=None)
    _check_tables_exist(args.parties, options)
    live = LiveProgress(args.tol or TOLERANCE, waits=args.backend != "local")
    with live, _parties(args, options) as (parties, labels):
        from nashplane.api import meet
        from nashplane.cli import summary
        from nashplane.cli.training import exit_of, train

        space = read_space(args.space or "lp", args.p)
        limits = {"max_rounds": args.max_rounds, "checkpoint": args.checkpoint}
        with meet(parties, args.backend, space=space, on_round=live.on_round, **limits) as match:
            classes = labels or args.class_names or _class_names(args.parties, match.names)
            training = train(match, classes, space, args, live)
    files: dict[str, str] = {}
    try:
        _write(training, parties, args, files)
    finally:
        # A run may be impossible to repeat, so its result is shown even if a file fails.
        if args.json:
            print(summary.as_json(training, files.get("model"), _shows_points(training, args)))
        else:
            print(summary.as_text(training, files))
    return exit_of(training.worst)


def _check_tables_exist(texts: Sequence[str], options: TableOptions) -> None:
    """Flags for tables never reach a player elsewhere, and must not seem to."""
    if options != TableOptions() and all(is_remote(text) or is_set_file(text) for text in texts):
        raise InputError(
            "flags about columns, layout and uncertain rows apply to tables on this machine, and "
            "there are none here: a holder gives them to `nashplane player`"
        )


@contextmanager
def _parties(
    args: argparse.Namespace, options: TableOptions
) -> Iterator[tuple[list["Party"], list[Any]]]:
    """The parties and, if they come from one table, its labels."""
    if len(args.parties) > 1:
        with open_parties(args.parties, args, options) as parties:
            yield parties, []
        return
    from nashplane.tables.source import class_position, read_classes
    from nashplane.transport.hosting import Recipe

    if is_set_file(args.parties[0]):
        raise InputError("a game needs two parties: give the other set too")
    sources = read_classes(args.parties[0], options)
    labels = list(sources)
    if args.positive is not None:
        labels.insert(0, labels.pop(class_position([*map(str, labels)], args.positive)))
    elif len(labels) == 2:
        labels.reverse()
    holders = [SourceHolder(partial(_itself, sources[label])) for label in labels]
    yield (
        [Recipe(holder, f"class {label}") for holder, label in zip(holders, labels, strict=True)],
        labels,
    )


def _itself(source: "Source") -> "Source":
    return source


def _class_names(texts: Sequence[str], players: Sequence[str]) -> list[str]:
    """The shortest names that tell the parties apart. A player's is the one in its certificate."""
    paths = [Path(text).with_suffix("") if is_packed(Path(text)) else Path(text) for text in texts]
    for names in ([path.stem for path in paths], [path.parent.name for path in paths]):
        chosen = [
            player.partition("@")[0] if is_remote(text) else name
            for text, player, name in zip(texts, players, names, strict=True)
        ]
        if all(chosen) and len(set(chosen)) == len(chosen):
            return chosen
    return list(texts)


def _shows_points(training: "Training", args: argparse.Namespace) -> bool:
    """The points of a class that is held elsewhere can be its rows."""
    held = zip(args.parties, training.rows, strict=False)
    return args.report_remote_points or not any(rows and is_remote(text) for text, rows in held)


def _write(
    training: "Training",
    parties: Sequence["Party"],
    args: argparse.Namespace,
    files: dict[str, str],
) -> None:
    """Write the model and the report, and note each in `files`."""
    model = args.model
    if model is None and training.worst.spend and not args.json:
        # The budget is spent, so this model must outlive the command.
        folder = "." if os.access(".", os.W_OK) else None
        with tempfile.NamedTemporaryFile(
            prefix="model-", suffix=".json", dir=folder, delete=False
        ) as file:
            model = file.name
    if model is not None and training.has_classifier:
        training.save(model)
        files["model"] = model
    elif model is not None:
        print(f"note: there is no classifier, so {model} was not written", file=sys.stderr)
    if args.report is not None:
        from nashplane.studies.replay import write_replay

        first, second = (_at_hand(party, training, args.backend) for party in parties)
        write_replay(
            args.report,
            training.worst,
            first,
            second,
            names=(str(training.classes[0]), str(training.classes[1])),
            remote_points=args.report_remote_points,
        )
        files["report"] = args.report


def _at_hand(party: "Party", training: "Training", backend: str) -> "Party":
    """A file's own set, if the page can draw it and this process was to open the file anyway."""
    build = getattr(party, "build", None)
    if isinstance(build, SourceHolder) and training.dimension == 2 and backend == "local":
        source = build.source()
        return source.select(training.columns if source.columns else ())
    return party
