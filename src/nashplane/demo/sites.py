"""The demo's two player processes. Each serves all of its games, since starting one takes seconds.

A real holder serves one table under one policy, with `nashplane player`.
"""

from dataclasses import dataclass, replace
from pathlib import Path

from nashplane.arrays import Floats
from nashplane.players.exact import ExactHolder
from nashplane.players.transcript import Recorder
from nashplane.protocol import Answer, Holder, Pending, Player, Request
from nashplane.sets.hull import Hull

EPSILON = 1.0


def transcript_path(folder: Path, name: str, game: str) -> Path:
    """Where a site records one of its games."""
    return folder / f"{name}-{game}.transcript"


class Site:
    """Hands each request to the holder of the game that its id names."""

    def __init__(self, folder: Path, name: str, tumours: Floats) -> None:
        from nashplane.players.private.opening import open_private_holder
        from nashplane.tables.source import read_table

        table = folder / f"{name}.csv"
        recorded: dict[str, Holder] = {
            "exact": ExactHolder(read_table(table)),
            "private": open_private_holder(table, folder / "bounds.csv", EPSILON),
        }
        self._holders: dict[str, Holder] = {
            game: Recorder(holder, transcript_path(folder, name, game))
            for game, holder in recorded.items()
        }
        self._holders["tumours"] = ExactHolder(Hull(tumours))

    def answer(self, request: Request) -> Answer:
        return self._holders[request.id.partition("/")[0]].answer(request)


@dataclass
class Seat:
    """A site as the player of one game."""

    site: Player
    game: str
    name: str

    def ask(self, request: Request) -> Pending:
        return self.site.ask(replace(request, id=f"{self.game}/{request.id}"))

    def close(self) -> None:
        """The site stays open for its other games."""
