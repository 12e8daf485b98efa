"""Resuming a run by replaying the answers that it has had.

The coordinator is a function of its settings and the answers, so it needs no saved state of its
own: it asks the same questions again, and gets stored answers until they run out.
"""

import hashlib
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from os import PathLike

from nashplane.protocol import Answer, Pending, Player, Request
from nashplane.protocol.game import Describe, Description
from nashplane.transport import codec
from nashplane.transport.journal import Journal
from nashplane.transport.vetting import VettedPlayer

# A record is the seat, the turn and the request's SHA-256, followed by the encoded answer.
LABEL = struct.Struct("<IQ32s")


@contextmanager
def checkpointed(players: Sequence[Player], path: str | PathLike[str]) -> Iterator[list[Player]]:
    """The same players, with every answer stored in `path` and taken from there when it can be."""
    with closing(Journal(path)) as journal:
        stored: dict[int, dict[int, int]] = {}
        for place in journal.places():
            seat, turn, _ = LABEL.unpack(journal.read(place, LABEL.size))
            stored.setdefault(seat, {})[turn] = place
        yield [
            _Resumable(player, seat, journal, stored.get(seat, {}))
            for seat, player in enumerate(players)
        ]


@dataclass(frozen=True)
class _Later:
    result: Callable[[], Answer]


class _Resumable:
    def __init__(self, player: Player, seat: int, journal: Journal, stored: dict[int, int]) -> None:
        self.name = player.name
        self._player, self._seat, self._journal, self._stored = player, seat, journal, stored
        self._turns = 0

    def ask(self, request: Request) -> Pending:
        turn, self._turns = self._turns, self._turns + 1
        # A private holder answers an id that it has seen from its ledger, at no cost.
        request = replace(request, id=f"{self._journal.run.hex()}-{self._seat}-{turn}")
        is_handshake = turn == 0 and isinstance(request.question, Describe)
        if is_handshake and isinstance(request.question, Describe):
            request = replace(request, question=replace(request.question, fingerprint=True))
        label = LABEL.pack(self._seat, turn, hashlib.sha256(codec.encode_request(request)).digest())
        if turn not in self._stored:
            pending = self._player.ask(request)
            return _Later(lambda: self._store(label, pending))
        record = self._journal.read(self._stored[turn])
        if not record.startswith(label):
            raise self._journal.refusal(
                f"it was made with other settings, or by another release or kind of processor "
                f"(round {turn + 1} differs)"
            )
        answer = codec.decode_answer(record[LABEL.size :])
        if is_handshake:
            pending = self._player.ask(request)
            return _Later(lambda: self._confirm(answer, pending))
        if isinstance(self._player, VettedPlayer):
            self._player.vet(request, answer)  # Later answers must agree with the stored ones.
        return _Later(lambda: answer)

    def close(self) -> None:
        self._player.close()

    def _receive(self, pending: Pending) -> Answer:
        answer = pending.result()
        self.name = self._player.name
        return answer

    def _store(self, label: bytes, pending: Pending) -> Answer:
        data = codec.encode_answer(self._receive(pending))
        self._journal.append(label + data)
        # Rounding can depend on an array's layout, so this run must see what a replay will.
        return codec.decode_answer(data)

    def _confirm(self, stored: Answer, pending: Pending) -> Answer:
        """The stored description, with the budget as it then was, if the player is unchanged."""
        if _lasting_part(stored) != _lasting_part(self._receive(pending)):
            raise self._journal.refusal(f"the rows or settings of {self.name} have changed")
        return stored


def _lasting_part(answer: Answer) -> bytes:
    """A description without what changes while its set does not."""
    if isinstance(answer, Description):
        policy = answer.policy and replace(answer.policy, remaining=0.0)
        answer = replace(answer, serves=(), moments=None, policy=policy, instance="")
    return codec.encode_answer(answer)
