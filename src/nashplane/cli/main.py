"""The `nashplane` command: choose a subcommand, run it, and turn its errors into exit codes."""

import argparse
import atexit
import gc
import io
import math
import os
import signal
import sys
import time
from collections.abc import Sequence
from importlib import import_module

from nashplane import __version__
from nashplane.cli.exits import Exit
from nashplane.errors import InputError, PlayerError, describe

# Each is a module of this package with `configure(parser)` and `run(args)`.
COMMANDS = {
    "demo": "watch two players train a classifier, exactly and privately",
    "check": "list every fault of a table, or draft a schema",
    "solve": "find the plane between files, sets or players, and save it as a model",
    "player": "serve one class or set to a coordinator",
    "provision": "make a study's certificates, one kit for each party",
    "node": "run a node of a Ray cluster that holds shards",
    "predict": "classify the rows of a file with a saved model",
    "evaluate": "measure a model on each holder's held-out rows",
    "describe": "print a saved model's weights or curves, column by column",
    "audit": "check what a player disclosed, and what budget it spent",
    "study": "run convergence studies and plot them",
}
# `timeout` and a closing terminal send their signal twice, which must not cut the clean-up short.
REPEAT_SECONDS = 2.0


class _Signalled(KeyboardInterrupt):
    """The signal in `args` asked the command to end, which it does as after Ctrl-C."""


def _unwind_on_signals() -> None:
    """By default these signals end Python at once, leaving temporary keys and rows behind."""
    last = -math.inf

    def unwind(number: int, _: object) -> None:
        nonlocal last
        if time.monotonic() > last + REPEAT_SECONDS:
            last = time.monotonic()
            raise _Signalled(number)

    for each in signal.Signals:
        if each.name in ("SIGTERM", "SIGHUP") and signal.getsignal(each) == signal.SIG_DFL:
            signal.signal(each, unwind)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line `argv`, by default this process's own, and return its exit code."""
    if argv is None:
        # Searching the libraries' objects for garbage, as they load and at exit, is a fifth of a
        # short run.
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)
        _unwind_on_signals()
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A column's name must not end a finished run on a terminal that cannot show it.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        code = _dispatch(sys.argv[1:] if argv is None else list(argv))
        sys.stdout.flush()
    except KeyboardInterrupt as stop:
        print("nashplane: interrupted", file=sys.stderr)
        return 128 + stop.args[0] if isinstance(stop, _Signalled) else Exit.INTERRUPTED
    except BrokenPipeError:
        # Python flushes once more on its way out, and would complain again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return Exit.BROKEN_PIPE
    except (InputError, OSError) as error:
        return _report(error, Exit.BAD_INPUT)
    except PlayerError as error:
        return _report(error, Exit.PLAYER_FAILED)
    except MemoryError:
        return _report(MemoryError("there is not enough memory for this input"), Exit.FAILED)
    return code


def _dispatch(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="nashplane",
        description="Train a certified maximum-margin classifier on classes that stay apart.",
        epilog="Start with `nashplane demo`. `nashplane COMMAND --help` describes a command.",
    )
    parser.add_argument("--version", action="version", version=f"nashplane {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    parsers = {name: commands.add_parser(name, help=text) for name, text in COMMANDS.items()}
    if not argv or argv[0] not in COMMANDS:
        parser.parse_args(argv)
        parser.print_help(sys.stderr)
        return Exit.BAD_INPUT
    module, chosen = import_module(f"nashplane.cli.{argv[0]}"), parsers[argv[0]]
    chosen.description = module.__doc__
    module.configure(chosen)
    return module.run(chosen.parse_args(argv[1:]))


def _report(error: Exception, code: Exit) -> Exit:
    print(f"nashplane: error: {describe(error)}", file=sys.stderr)
    return code
