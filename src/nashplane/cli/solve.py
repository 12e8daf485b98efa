"""Find the nearest points of two classes or convex sets, and the plane between them. With three or
more classes, every pair plays. The exit code is 0 for separated or trained, 2 for bad input, 3 for
overlapping, 4 for undecided and 5 for a failed player."""

import argparse
import sys
from typing import TYPE_CHECKING, Any

from nashplane.cli.exits import Exit
from nashplane.cli.progress import LiveProgress
from nashplane.cli.solve_flags import OWN_FLAGS, add_solve_flags, check_outputs
from nashplane.cli.text import printable
from nashplane.errors import InputError
from nashplane.hosting.settings import split_settings
from nashplane.hosting.sites import Sites, SourceHolder, check_has_tables, is_remote, open_sites
from nashplane.hosting.team import Team

if TYPE_CHECKING:
    from nashplane.models.fitting import Fitting
    from nashplane.training.run import Preview, Training

EXITS = {"overlapping": Exit.OVERLAPPING, "undecided": Exit.UNDECIDED}


def configure(parser: argparse.ArgumentParser) -> None:
    add_solve_flags(parser)


def run(args: argparse.Namespace) -> int:
    check_outputs(args)
    flags = {name: value for name, value in vars(args).items() if name not in OWN_FLAGS}
    options, reach, settings = split_settings(flags)
    check_has_tables(args.parties, options)
    with (
        LiveProgress(args.tol, waits=args.backend != "local") as live,
        open_sites(
            args.parties, options, reach, args.positive, class_names=args.class_names
        ) as sites,
    ):
        # Late, like the replay page: --help needs no solver, and files are read meanwhile.
        from nashplane.cli import summary
        from nashplane.models.fitting import open_fitting

        with open_fitting(sites, on_round=live.on_round, **settings) as fitting:
            live.pause()
            if args.report and len(fitting.classes) > 2:
                raise InputError("--report replays one game, so it needs exactly two classes")
            if args.report and args.kernel not in (None, "linear"):
                raise InputError("--report replays a plane: for a kernel, use evaluate --report")
            for warning in fitting.warnings:
                print(printable(f"warning: {warning}"), file=sys.stderr)
            preview = fitting.run.preview()
            if args.dry_run:
                print(summary.dry_run(fitting, preview, args.json))
                return Exit.OK
            if fitting.run.match.is_private:
                print(summary.previewed(preview), file=sys.stderr, flush=True)
                _confirm(preview, args.yes)
            training = fitting.run.play()
            live.pause()
            files: dict[str, Any] = {}
            try:
                _write(fitting, training, sites, args, files)
            finally:
                # A run may be impossible to repeat, so its result is shown even if a file fails.
                if args.json:
                    text = summary.as_json(fitting, training, files, _shows_points(fitting, args))
                else:
                    text = summary.as_text(fitting, training, files, args.standardize is None)
                print(text, flush=True)
    return EXITS.get(training.worst.status, Exit.OK)


def _confirm(preview: "Preview", is_confirmed: bool) -> None:
    is_watched = sys.stdin is not None and sys.stdin.isatty()
    if preview.warning and is_watched and not (is_confirmed or preview.is_resumed):
        print("Spend the budget all the same? [y/N] ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise InputError("the run was not started, and nothing was spent")


def _shows_points(fitting: "Fitting", args: argparse.Namespace) -> bool:
    """The points of a class that is held elsewhere can be its rows."""
    held = zip(args.parties, fitting.run.rows.whole.federation.descriptions, strict=False)
    return args.report_remote_points or not any(own.rows and is_remote(at) for at, own in held)


def _write(
    fitting: "Fitting",
    training: "Training",
    sites: Sites,
    args: argparse.Namespace,
    files: dict[str, Any],
) -> None:
    """Write the model and the report, and note each in `files`, with any threshold."""
    # A model that a budget paid for must outlive the command.
    is_wanted = args.model is not None or (training.worst.spend and not args.json)
    has_threshold = args.threshold is not None or args.sensitivity is not None
    model = (
        fitting.model(training)
        if training.has_classifier and (is_wanted or has_threshold)
        else None
    )
    if model and has_threshold:
        files["threshold"] = model.rule.value if args.json else model.rule.words(None)
    if model and is_wanted:
        files["model"] = str(fitting.save(model))
    elif args.model is not None:
        print(f"note: there is no classifier, so {args.model} was not written", file=sys.stderr)
    if training.worst.status == "undecided" and (kept := fitting.run.preview().checkpoint):
        print(f"note: the same command goes on from {kept}", file=sys.stderr)
    if args.report is not None:
        from nashplane.studies.replay import write_replay

        # The page shows points only if all the sites behind both classes are at hand.
        first = second = Team(*sites.parties)
        federation = training.match.federation
        if federation.is_plain and not any(site.view for site in federation.sites):
            first, second = (_at_hand(party, training, args.backend) for party in sites.parties)
        names, remote = [*map(str, fitting.classes)], args.report_remote_points
        write_replay(args.report, training.worst, first, second, names=names, remote_points=remote)
        files["report"] = args.report


def _at_hand(party: Any, training: "Training", backend: str) -> Any:
    """A file's own set, if the page can draw it and this process was to open the file anyway."""
    build = getattr(party, "build", None)
    if isinstance(build, SourceHolder) and training.match.dimension == 2 and backend == "local":
        (source,) = build.classes().values()
        return source.select(training.match.columns if source.columns else ())
    return party
