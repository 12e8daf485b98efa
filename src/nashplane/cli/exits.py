"""The command's exit codes. docs/command.md lists them."""

from enum import IntEnum


class Exit(IntEnum):
    """How a command ended. The last two are what a shell reports for SIGINT and SIGPIPE."""

    OK = 0
    FAILED = 1
    BAD_INPUT = 2
    OVERLAPPING = 3
    UNDECIDED = 4
    PLAYER_FAILED = 5
    INTERRUPTED = 130
    BROKEN_PIPE = 141
