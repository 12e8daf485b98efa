"""Rounds: one request to each player and the replies. Every record of a run starts here."""

import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from nashplane.arrays import Floats
from nashplane.coordinator.result import Round, Status, Stop, Verdict
from nashplane.errors import FalseAnswerError, InputError, PlayerError
from nashplane.protocol import Answer, Pending, Player, Question, Request
from nashplane.protocol.game import Describe, Extreme, Project

Expected = TypeVar("Expected", bound=Answer)
# Records of longer vectors would outgrow the rest of the run.
MAX_RECORDED_DIMENSION = 2048
ABOUT_ORIGIN = Describe, Extreme, Project


class HaltError(Exception):
    """No further round may start. `Exchange.halt` says why."""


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
    """Carries questions to the players within a run's limits, and keeps one record a round.

    A record is closed when the next round starts, or when `playing` ends.
    """

    def __init__(
        self,
        players: Sequence[Player],
        max_rounds: int | None = None,
        on_round: Callable[[Round], None] | None = None,
        time_limit: float | None = None,
    ) -> None:
        self.players = tuple(players)
        self.columns: list[tuple[str, ...]] = [() for _ in players]
        self.origins: list[Floats | None] = [None] * len(players)
        self.rounds, self.max_rounds, self._time_limit = 0, max_rounds, time_limit
        self.history: list[Round] = []
        #: Why the run was cut short, if it was.
        self.halt: Verdict | None = None
        self._progress: Callable[[], dict[str, Any]] = dict
        self._on_round, self._run = on_round, secrets.token_hex(8)
        self._started = time.perf_counter()
        self._question, self._sent, self._received = "", 0, 0

    @property
    def is_spent(self) -> bool:
        """Whether no further round may start."""
        return self.halt is not None or self.rounds_left <= 0

    @property
    def rounds_left(self) -> float:
        return np.inf if self.max_rounds is None else self.max_rounds - self.rounds

    def among(self, seats: Sequence[int], players: Sequence[Player]) -> "Exchange":
        """An exchange with some of the seats, which goes on from this one's rounds and clock."""
        other = copy(self)
        other.players, other.columns = tuple(players), [self.columns[seat] for seat in seats]
        other.origins = [self.origins[seat] for seat in seats]
        other.history, other._run = [*self.history], secrets.token_hex(8)
        return other

    @contextmanager
    def playing(self, progress: Callable[[], dict[str, Any]] = dict) -> Iterator[None]:
        """Rounds whose records take their remaining fields from `progress`.

        A limit, Ctrl-C or a lost player ends the block quietly and sets `halt`, so that the caller
        can still conclude from what it knows.
        """
        outer, self._progress = self._progress, progress
        try:
            yield
            self.close_round()
        except HaltError:
            pass
        except KeyboardInterrupt as error:
            self.halt = Verdict(
                Status.UNDECIDED, "the run was interrupted", Stop.INTERRUPTED, error
            )
        except FalseAnswerError:
            raise  # Its earlier answers may be false too, and the bounds with them.
        except PlayerError as error:
            self.halt = Verdict(Status.UNDECIDED, str(error), Stop.PLAYER_LOST, error)
        self.close_round()
        self._progress = outer

    def round(self, questions: Sequence[Question], expected: type[Expected]) -> list[Expected]:
        """Ask each player its question at the same time."""
        self._open_round(questions[0])
        pending = [self._send(seat, question) for seat, question in enumerate(questions)]
        return [self._receive(seat, answer, expected) for seat, answer in enumerate(pending)]

    def round_in_turn(
        self, first: Question, follow_up: Callable[[Expected], Question], expected: type[Expected]
    ) -> list[Expected]:
        """Ask the first player, then ask the second a question that depends on the answer."""
        self._open_round(first)
        answer = self._receive(0, self._send(0, first), expected)
        return [answer, self._receive(1, self._send(1, follow_up(answer)), expected)]

    def add_payoffs(self, rounds: Sequence[int], payoffs: tuple[float, float]) -> None:
        """Replace the records of these rounds by ones with payoffs."""
        for number in rounds:
            self.history[number - 1] = replace(self.history[number - 1], payoffs=payoffs)

    def close_round(self) -> None:
        """Record the last round, if that has not happened yet."""
        if len(self.history) < self.rounds:
            seconds = time.perf_counter() - self._started
            record = Round(
                self.rounds, self._question, seconds, self._sent, self._received, **self._progress()
            )
            self.history.append(record)
            if self._on_round:
                self._on_round(record)

    def _open_round(self, question: Question) -> None:
        self.close_round()
        self._question = type(question).__name__
        self.halt = self.halt or self._limit_reached()
        if self.halt:
            raise HaltError
        self.rounds += 1
        self._sent = self._received = 0

    def _limit_reached(self) -> Verdict | None:
        if self.rounds_left <= 0:
            reason = f"stopped at the limit of {self.max_rounds} rounds; raise max_rounds or tol"
            return Verdict(Status.UNDECIDED, reason, Stop.ROUND_LIMIT)
        # Without the handshake there would be nothing to report.
        limit = None if self._question == "Describe" else self._time_limit
        if limit is not None and time.perf_counter() - self._started >= limit:
            reason = f"stopped at the time limit of {limit:g} s"
            return Verdict(Status.UNDECIDED, reason, Stop.TIME_LIMIT)
        return None

    def _send(self, seat: int, question: Question) -> Pending:
        origin = self.origins[seat] if isinstance(question, ABOUT_ORIGIN) else None
        request = Request(question, f"{self._run}-{self.rounds}", self.columns[seat], "", origin)
        self._sent += payload(question) + (0 if origin is None else origin.nbytes)
        return self.players[seat].ask(request)

    def _receive(self, seat: int, pending: Pending, expected: type[Expected]) -> Expected:
        answer = receive(self.players[seat], pending, expected)
        self._received += payload(answer)
        return answer


def receive(player: Player, pending: Pending, expected: type[Expected]) -> Expected:
    """Wait for an answer of the expected type. A refusal names the player."""
    try:
        answer = pending.result()
    except InputError as error:
        if not str(error).startswith(player.name):
            error.args = (f"{player.name}: {error}",)
        raise
    if not isinstance(answer, expected):
        cause = f"sent {type(answer).__name__}, not {expected.__name__}"
        raise FalseAnswerError(player.name, cause)
    return answer
