"""The errors that Nashplane raises on purpose. Each says whose fault it was."""

from typing import Any


class InputError(ValueError):
    """The caller's input is wrong. The message holds no row values, so it may leave a player.

    Examples
    --------
    >>> from nashplane import Box
    >>> Box(1, 0)
    Traceback (most recent call last):
    nashplane.errors.InputError: the box is empty: low is above high in coordinate 1
    """


class RefusedError(InputError):
    """A holder's policy or limits do not allow a question."""


class PlayerError(RuntimeError):
    """A player could not be reached, failed, or gave an answer that cannot be true.

    Parameters
    ----------
    player, cause : str
        Who, and what went wrong. Both are also attributes.

    Attributes
    ----------
    result : Result or None
        If the player was lost during play: the bounds and records up to then.
    """

    result: Any = None

    def __init__(self, player: str, cause: str) -> None:
        super().__init__(player, cause)
        self.player, self.cause = player, cause

    def __str__(self) -> str:
        return f"{self.player}: {self.cause}"


class FalseAnswerError(PlayerError):
    """A player's answer is malformed, or contradicts another."""


def describe(error: Exception) -> str:
    """An error for the user's own terminal, with the notes that never leave a player."""
    text = str(error)
    if isinstance(error, OSError) and error.filename:
        text = f"{error.filename}: {error.strerror}"
    return text + "".join(f" ({note})" for note in getattr(error, "__notes__", ()))
