"""The Player interface, and the closed list of questions and answers that pass through it.

Messages are frozen dataclasses of numbers, text, float64 arrays, tuples and other messages.
Each has a namesake with the same fields under proto/nashplane/v1.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar, runtime_checkable

from nashplane.arrays import Floats
from nashplane.protocol.features import ColumnCounts, ColumnHistogram
from nashplane.protocol.game import Describe, Description, Extreme, Extremes, Project, Projection
from nashplane.protocol.interior import Newton, NewtonSums
from nashplane.protocol.private import Release, Released, Reserve, Reserved
from nashplane.protocol.scores import Histogram, Loss, LossValue, ScoreCounts
from nashplane.protocol.tally import Bins, Tally
from nashplane.protocol.view import RowView

Record = TypeVar("Record")


def amended(record: Record, **fields: Any) -> Record:
    """`dataclasses.replace` in a fifth of the time, for a record that checks and caches nothing."""
    other = object.__new__(type(record))
    vars(other).update(vars(record), **fields)
    return other


@dataclass(frozen=True)
class Batch:
    """Requests to several classes of one site, in one trip. Each is complete and has a label."""

    requests: tuple["Request", ...]


@dataclass(frozen=True)
class Reply:
    """An answer as it travels."""

    answer: "Answer"


@dataclass(frozen=True)
class Replies:
    """The answers to a `Batch`, in its order."""

    replies: tuple[Reply, ...]


Question = (
    Describe
    | Extreme
    | Project
    | Tally
    | Newton
    | Loss
    | Histogram
    | ColumnHistogram
    | Release
    | Reserve
    | Batch
)
#: The second class gets the mirror image of these questions, in which each score changes its sign.
Signed = Extreme | Project | Loss | Histogram | Release
Answer = (
    Description
    | Extremes
    | Projection
    | Bins
    | NewtonSums
    | LossValue
    | ScoreCounts
    | ColumnCounts
    | Released
    | Reserved
    | Replies
)


@dataclass(frozen=True)
class Request:
    """A question with all else that its answer depends on.

    `columns` names the coordinates of every vector in the question and its answer; empty means
    the player's own, in its own order. A request that is sent again keeps its `id`. A private
    holder pays for it from the reservation of `run`.

    `origin` is the zero of every point and score in `Describe`, `Extreme`, `Project` and their
    answers, for a player whose description repeats it. Other questions have an offset of their own.

    `label` names the class that is asked, at a site whose description lists classes. `view` says
    which rows are meant, and how they are seen, if not all as they are.
    """

    question: Question
    id: str = ""
    columns: tuple[str, ...] = ()
    run: str = ""
    origin: Floats | None = None
    label: str = ""
    view: RowView | None = None

    @property
    def parts(self) -> tuple["Request", ...]:
        """The requests in a batch, or else this one."""
        return self.question.requests if isinstance(self.question, Batch) else (self,)

    def stamped(self, **fields: Any) -> "Request":
        """With these fields changed, also in each part of a batch."""
        if isinstance(self.question, Batch):
            fields["question"] = Batch(tuple(amended(each, **fields) for each in self.parts))
        return amended(self, **fields)


class Pending(Protocol):
    """An answer on its way."""

    def result(self) -> Answer:
        """Wait for the answer. Raises `InputError` for a refusal and `PlayerError` for a fault."""


@dataclass(frozen=True)
class Later:
    """An answer that is worked out when it is waited for."""

    result: Callable[[], Answer]


@runtime_checkable
class Player(Protocol):
    """All that a coordinator can do with a party, wherever that party runs."""

    name: str

    def ask(self, request: Request) -> Pending:
        """Send a request without waiting, so that both players work at the same time."""

    def close(self) -> None:
        """Release what this handle holds."""


class Holder(Protocol):
    """The party's own side: a set and the policy under which it answers."""

    def answer(self, request: Request) -> Answer:
        """Answer, or raise `InputError`. May be called from several threads at once."""
