"""One game's entries in a checkpoint, and players that answer from them for as long as they can.

The coordinator is a function of its settings and the answers, so it resumes by asking the same
questions again. Another release may ask others. Paid questions are therefore stored whole, and are
asked again as they were. An exact game starts afresh from the last normal that it stored.
"""

import hashlib
import json
import math
from dataclasses import replace
from itertools import count

import numpy as np

from nashplane.arrays import Floats
from nashplane.coordinator.federation import Site
from nashplane.coordinator.match import Match
from nashplane.coordinator.result import Result
from nashplane.protocol import Answer, Batch, Later, Pending, Question, Replies, Request, codec
from nashplane.protocol.game import Describe
from nashplane.protocol.private import Release, Released, View
from nashplane.protocol.scores import Loss
from nashplane.protocol.vetting import VettedPlayer
from nashplane.protocol.view import RowView
from nashplane.spaces.base import Space
from nashplane.training.names import END, answer_name, ids_name
from nashplane.training.results import decode_result, encode_result
from nashplane.training.store import Store

DIGEST_BYTES = 32
# Stands for the view of the question before, since a view holds a d x d matrix.
SAME_VIEW = View(np.empty(0), np.empty(0))


class DivergedError(Exception):
    """This release asks other exact questions. The game's entries now hold only its `start`."""


class GameLog:
    """The entries under `name`: of one pair of the classes of `match`, or of their survey."""

    def __init__(
        self, store: Store, run: str, name: str, pair: tuple[int, ...], match: Match
    ) -> None:
        self._store, self._run, self._pair, self._match = store, run, pair, match
        self._name, self._view = name, SAME_VIEW
        self.is_version_1 = any(store.get(ids_name(self._name, seat)) for seat in pair)

    def result(self, tol: float | None, space: Space) -> Result | None:
        """The result, if the game has been played to its end at this tolerance.

        A checkpoint knows a user's own space only by its name, so such a game is replayed.
        """
        if not type(space).__module__.startswith("nashplane."):
            return None
        stored = self._store.get(f"{self._name}/result/{tol}")
        return None if stored is None else decode_result(stored, space)

    def finish(self, tol: float | None, result: Result) -> None:
        self._store.put(f"{self._name}/result/{tol}", encode_result(result))
        self._store.commit()

    def start(self) -> Floats | None:
        """Where an exact game that diverged had got to: a normal, and for a loss its offset."""
        stored = self._store.get(f"{self._name}/start")
        return None if stored is None else np.frombuffer(stored, "<f8").copy()

    def forget_answers(self) -> None:
        """Keep only where an exact game had got to, as its `start`."""
        start = self._store.get(f"{self._name}/last") or self._store.get(f"{self._name}/start")
        self._store.remove(f"{self._name}/", f"{self._name}/{END}")
        if start:
            self._store.put(f"{self._name}/start", start)

    def held(self) -> list[Question]:
        """The paid questions that were sent before, answered or not."""
        questions: list[Question] = []
        while stored := self._store.get(f"{self._name}/question/{len(questions)}"):
            question = codec.decode_request(stored).question
            if isinstance(question, Release):
                self._view = question.view if question.view.center.size else self._view
                question = replace(question, view=self._view)
            questions.append(question)
        return questions

    def keep(self, number: int, question: Question) -> None:
        """Note a paid question. It is on disk before it is sent."""
        if isinstance(question, Release):
            view, self._view = self._view, question.view
            question = replace(question, view=SAME_VIEW) if view is self._view else question
        self._store.put(f"{self._name}/question/{number}", codec.encode_request(Request(question)))

    def view(self, name: int | str) -> RowView | None:
        """The view of the rows that was kept under this name, if any."""
        stored = self._store.get(f"{self._name}/view/{name}")
        return None if stored is None else codec.decode_request(stored).view

    def keep_view(self, name: int | str, view: RowView) -> None:
        """Note a view that paid answers led to. It is on disk before it is sent."""
        request = Request(Describe(), view=view)
        self._store.put(f"{self._name}/view/{name}", codec.encode_request(request))

    def stand_in(self, site: Site) -> Site:
        """The site, answering from these entries for as long as it can."""
        return replace(site, player=_Replaying(self, site))

    def ask(self, site: Site, step: int, request: Request) -> Pending:
        """The stored answer, or else the site's, which is stored before it is used."""
        number, player = site.number, site.player
        stored_ids = self._store.get(ids_name(self._name, number))
        prefix, first = json.loads(stored_ids or b"null") or (
            f"{self._run}-{self._name}-{number}-",
            0,
        )
        # A private holder answers an id that it has seen from its ledger, at no cost.
        request = request.stamped(id=f"{prefix}{first + step}")
        name = answer_name(self._name, step, number)
        digest = hashlib.sha256(codec.encode_request(request)).digest()
        if stored := self._store.get(name):
            answer = codec.decode_answer(stored[DIGEST_BYTES:])
            if stored.startswith(digest) or _fits(site, request.question, answer):
                if isinstance(player, VettedPlayer):
                    player.vet(request, answer)  # Later answers must agree with the stored ones.
                return Later(lambda: answer)
            self._leave_stored_answers(step)
        self._store.commit()
        pending = player.ask(request.stamped(run=reservation_name(self._run, number)))

        def store() -> Answer:
            data = codec.encode_answer(pending.result())
            self._store.put(name, digest + data)
            leader = self._match.federation.classes[self._pair[0]][0]
            for part in request.parts:
                if (number, part.label) == (leader.site.number, leader.label):
                    self._note_normal(part.question)
            self._store.commit()
            # Rounding can depend on an array's layout, so this run must see what a replay will.
            return codec.decode_answer(data)

        return Later(store)

    def _leave_stored_answers(self, step: int) -> None:
        if self._match.is_private:
            raise self._store.refusal(f"it was made with other settings (round {step + 2} differs)")
        if self._store.get(f"{self._name}/last") is None:
            self._store.remove(answer_name(self._name, step, ""), f"{self._name}/answer/{END}")
            return
        self.forget_answers()
        raise DivergedError

    def _note_normal(self, question: Question) -> None:
        if isinstance(question, Loss):
            last = np.append(question.normal, question.offset)
        elif (normals := getattr(question, "normals", None)) is not None:
            last = normals[0]
        else:
            return
        self._store.put(f"{self._name}/last", last.astype("<f8").tobytes())


def _fits(site: Site, question: Question, answer: Answer) -> bool:
    """Whether a paid answer is to this question, as another processor may have rounded it."""
    if isinstance(question, Batch) and isinstance(answer, Replies):
        pairs = zip(question.requests, answer.replies, strict=False)
        return all(_fits(site, part.question, reply.answer) for part, reply in pairs)
    if not (isinstance(question, Release) and isinstance(answer, Released)):
        return False
    policy = site.description.policy
    is_split = site.view and site.view.split
    sensitivity = question.split_sensitivity if is_split else question.sensitivity
    noise = sensitivity / (policy.mu * math.sqrt(question.share)) if policy else 0
    return len(answer.values) == question.size and math.isclose(
        answer.deviation, noise, rel_tol=0.01
    )


def reservation_name(run: str, site: int) -> str:
    """Two sites may draw on one budget, so each has a reservation of its own."""
    return f"{run}-{site}"


class _Replaying:
    def __init__(self, log: GameLog, site: Site) -> None:
        self.name, self._log, self._site, self._steps = site.name, log, site, count()

    def ask(self, request: Request) -> Pending:
        if isinstance(request.parts[0].question, Describe):
            return self._site.player.ask(request)
        return self._log.ask(self._site, next(self._steps), request)

    def close(self) -> None:
        self._site.player.close()
