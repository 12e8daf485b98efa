"""Rounds: one request to each player and the replies. Every record of a run starts here."""

import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from typing import Any, TypeVar

import numpy as np

from nashplane.arrays import Floats
from nashplane.coordinator.network import PERFECT, Network
from nashplane.coordinator.result import Round, Status, Stop, Verdict
from nashplane.errors import FalseAnswerError, InputError, PlayerError
from nashplane.protocol import Answer, Pending, Player, Question, Request, amended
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
        elif isinstance(value, tuple) and value and not isinstance(value[0], str | int):
            total += sum(map(payload, value))
    return total


class Traffic:
    """Counts the bytes of the arrays that pass in a round."""

    def __init__(self) -> None:
        self.sent = self.received = 0

    def sending(self, request: Request) -> Request:
        origin = request.origin
        self.sent += payload(request.question) + (0 if origin is None else origin.nbytes)
        self.sent += payload(request.view) if request.view else 0
        return request

    def receiving(self, answer: Expected) -> Expected:
        self.received += payload(answer)
        return answer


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
        patience: float | None = None,
        network: Network = PERFECT,
    ) -> None:
        self.patience, self.network = patience, network
        self.players = tuple(players)
        self.origins: list[Floats | None] = [None] * len(players)
        self.rounds, self.max_rounds, self._time_limit = 0, max_rounds, time_limit
        self.history: list[Round] = []
        #: Why the run was cut short, if it was.
        self.halt: Verdict | None = None
        self._progress: Callable[[], dict[str, Any]] = dict
        self._on_round, self._run = on_round, secrets.token_hex(8)
        self._started = time.perf_counter()
        self._question, self._traffic, self._counts = "", Traffic(), True

    @property
    def is_spent(self) -> bool:
        """Whether no further round may start."""
        return self.halt is not None or self.rounds_left <= 0

    @property
    def rounds_left(self) -> float:
        return np.inf if self.max_rounds is None else self.max_rounds - self.rounds

    def among(self, players: Sequence[Player], traffic: Traffic | None = None) -> "Exchange":
        """An exchange with other players, which goes on from this one's rounds and clock.

        Players that stand for sites count their `traffic` themselves.
        """
        other = copy(self)
        other.players, other.origins = tuple(players), [None] * len(players)
        other.history, other._run = [*self.history], secrets.token_hex(8)
        other._traffic, other._counts = traffic or Traffic(), traffic is None
        other._traffic.sent, other._traffic.received = self._traffic.sent, self._traffic.received
        return other

    def without_limits(self) -> "Exchange":
        """For the few rounds that measure a classifier, which a limit on play must not lose."""
        other = copy(self)
        other.history, other.max_rounds, other._time_limit = [*self.history], None, None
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

    def round_of(
        self, requests: Sequence[tuple[Player, Request]], expected: type[Expected]
    ) -> list[Expected]:
        """A round with other players than the seats: their sites, or their members."""
        self._open_round(requests[0][1].question)
        stamp = f"{self._run}-{self.rounds}"
        pending = [(each, self._ask(each, amended(asked, id=stamp))) for each, asked in requests]
        return [self._answer(*each, expected) for each in pending]

    def round_apart(self, asked: dict[int, tuple[Question, type[Expected]]]) -> dict[int, Expected]:
        """Ask these seats at the same time, each its own kind of question."""
        self._open_round(next(iter(asked.values()))[0])
        pending = {seat: self._send(seat, question) for seat, (question, _) in asked.items()}
        return {seat: self._receive(seat, each, asked[seat][1]) for seat, each in pending.items()}

    def round_in_turn(
        self, first: Question, follow_up: Callable[[Expected], Question], expected: type[Expected]
    ) -> list[Expected]:
        """Ask the first player, then ask the second a question that depends on the answer."""
        self._open_round(first)
        answer = self._receive(0, self._send(0, first), expected)
        self._pass_delay()
        return [answer, self._receive(1, self._send(1, follow_up(answer)), expected)]

    def amend(self, number: int, **fields: Any) -> None:
        """Replace the record of a round by one with these fields."""
        self.history[number - 1] = amended(self.history[number - 1], **fields)

    def discount(self, size: int) -> None:
        """Take off this round's count the bytes that a shorter form of its replies has saved."""
        self._traffic.received = max(self._traffic.received - size, 0)

    def close_round(self) -> None:
        """Record the last round, if that has not happened yet."""
        if len(self.history) < self.rounds:
            seconds = time.perf_counter() - self._started
            sizes = self._traffic.sent, self._traffic.received
            record = Round(self.rounds, self._question, seconds, *sizes, **self._progress())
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
        self._traffic.sent = self._traffic.received = 0
        self._pass_delay()

    def _pass_delay(self) -> None:
        """A trip's delay is simulated: the run is taken to have started that much earlier."""
        self._started -= self.network.delay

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
        request = Request(question, f"{self._run}-{self.rounds}", origin=origin)
        return self._ask(self.players[seat], request)

    def _receive(self, seat: int, pending: Pending, expected: type[Expected]) -> Expected:
        return self._answer(self.players[seat], pending, expected)

    def _ask(self, player: Player, request: Request) -> Pending:
        return player.ask(self._traffic.sending(request) if self._counts else request)

    def _answer(self, player: Player, pending: Pending, expected: type[Expected]) -> Expected:
        answer = receive(player, pending, expected)
        return self._traffic.receiving(answer) if self._counts else answer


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
