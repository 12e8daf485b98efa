"""Rounds: one request to each player and the replies. Every record of a run starts here."""

import secrets
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from nashplane.arrays import Floats
from nashplane.errors import InputError, PlayerError
from nashplane.protocol import Answer, Pending, Player, Question, Request

Expected = TypeVar("Expected", bound=Answer)


@dataclass(frozen=True)
class Round:
    """What one round cost, and where play stood after it.

    `seconds` counts from the start of the run. Bytes count the arrays in this round's messages.
    `points`, `normal` and `offset` are the candidate pair and its midpoint hyperplane; `payoffs`
    are those of the last pair whose hyperplane the players have seen. A loss has an `objective`.
    """

    number: int
    question: str
    seconds: float
    bytes_sent: int
    bytes_received: int
    lower: float = 0.0
    upper: float = np.inf
    points: tuple[Floats, Floats] | None = None
    normal: Floats | None = None
    offset: float | None = None
    payoffs: tuple[float, float] | None = None
    objective: float | None = None


class OutOfRoundsError(Exception):
    """The run has used all the rounds that it was allowed."""


def payload(message: object) -> int:
    """The bytes of the arrays in a message."""
    total = 0
    for value in vars(message).values():
        if isinstance(value, np.ndarray):
            total += value.nbytes
        elif hasattr(value, "__dataclass_fields__"):
            total += payload(value)
    return total


class Exchange:
    """Carries questions to the players and keeps one record a round.

    A record is closed when the next round starts or `close_round` is called. It then takes its
    remaining fields from `standing`, which whoever owns the loop may replace.
    """

    def __init__(
        self,
        players: Sequence[Player],
        max_rounds: int | None = None,
        on_round: Callable[[Round], None] | None = None,
    ) -> None:
        self.players = tuple(players)
        self.columns: list[tuple[str, ...]] = [() for _ in players]
        self.rounds, self.max_rounds = 0, max_rounds
        self.history: list[Round] = []
        self.standing: Callable[[], dict[str, Any]] = dict
        self._on_round, self._run = on_round, secrets.token_hex(8)
        self._started = time.perf_counter()
        self._question, self._sent, self._received = "", 0, 0

    @property
    def is_spent(self) -> bool:
        """Whether the run has used all the rounds that it was allowed."""
        return self.max_rounds is not None and self.rounds >= self.max_rounds

    def round(self, questions: Sequence[Question], expected: type[Expected]) -> list[Expected]:
        """Ask each player its question at the same time."""
        self._open_round()
        pending = [self._send(seat, question) for seat, question in enumerate(questions)]
        return [self._receive(seat, answer, expected) for seat, answer in enumerate(pending)]

    def round_in_turn(
        self, first: Question, follow_up: Callable[[Expected], Question], expected: type[Expected]
    ) -> list[Expected]:
        """Ask the first player, then ask the second a question that depends on the answer."""
        self._open_round()
        answer = self._receive(0, self._send(0, first), expected)
        return [answer, self._receive(1, self._send(1, follow_up(answer)), expected)]

    def close_round(self) -> None:
        """Record the last round, if that has not happened yet."""
        if len(self.history) < self.rounds:
            seconds = time.perf_counter() - self._started
            record = Round(
                self.rounds, self._question, seconds, self._sent, self._received, **self.standing()
            )
            self.history.append(record)
            if self._on_round:
                self._on_round(record)

    def _open_round(self) -> None:
        self.close_round()
        if self.is_spent:
            raise OutOfRoundsError
        self.rounds += 1
        self._sent = self._received = 0

    def _send(self, seat: int, question: Question) -> Pending:
        self._question = type(question).__name__
        self._sent += payload(question)
        request = Request(question, f"{self._run}-{self.rounds}", self.columns[seat])
        return self.players[seat].ask(request)

    def _receive(self, seat: int, pending: Pending, expected: type[Expected]) -> Expected:
        name = self.players[seat].name
        try:
            answer = pending.result()
        except InputError as error:
            if not str(error).startswith(name):
                error.args = (f"{name}: {error}",)
            raise
        if not isinstance(answer, expected):
            raise PlayerError(name, f"sent {type(answer).__name__}, not {expected.__name__}")
        self._received += payload(answer)
        return answer
