"""The errors that Nashplane raises on purpose. Each says whose fault it was."""


class InputError(ValueError):
    """The caller's input is wrong. The message holds no row values, so it may leave a player."""


class RefusedError(InputError):
    """A holder's policy or limits do not allow a question."""


class PlayerError(RuntimeError):
    """A player could not be reached, failed, or gave an answer that cannot be true."""

    def __init__(self, player: str, cause: str) -> None:
        super().__init__(player, cause)
        self.player, self.cause = player, cause

    def __str__(self) -> str:
        return f"{self.player}: {self.cause}"
