"""Watch two player processes train a classifier, exactly and then privately.

Nothing is downloaded, and nothing leaves this machine.
"""

import argparse

from nashplane.cli.exits import Exit
from nashplane.demo.sample import write_sample


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--write-sample",
        metavar="DIR",
        help="only write the demo's generated tables and their bounds file to this folder",
    )


def run(args: argparse.Namespace) -> int:
    if args.write_sample is not None:
        print("\n".join(map(str, write_sample(args.write_sample))))
    else:
        from nashplane.demo.show import show  # The solver would slow --help.

        show()
    return Exit.OK
