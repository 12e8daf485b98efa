"""The names of a checkpoint's entries. They are part of its format."""

from collections.abc import Sequence

#: Sorts after every name.
END = "~"
#: What the names of a private run's survey start with. It sorts after those of the games.
SURVEY = "game/survey"


def site_name(seat: int) -> str:
    """A site's description."""
    return f"site/{seat}"


def game_name(pair: Sequence[int]) -> str:
    """What the names of one pair's entries start with."""
    return "game/" + "-".join(map(str, pair))


def answer_name(game: str, step: int, seat: int | str) -> str:
    """The SHA-256 of a request, followed by its answer."""
    return f"{game}/answer/{step:09}/{seat}"


def ids_name(game: str, seat: int) -> str:
    """For a game that began in version 1: the start of its request ids, and their first number."""
    return f"{game}/ids/{seat}"
