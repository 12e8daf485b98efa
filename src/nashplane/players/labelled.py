"""An exact site that plays for each class of its labelled table."""

import hashlib
import secrets
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import cast

from nashplane.errors import InputError
from nashplane.players.exact import ExactHolder
from nashplane.protocol import Answer, Batch, Holder, Replies, Reply, Request
from nashplane.protocol.game import Describe, Description, HeldClass
from nashplane.sources.plain import Source
from nashplane.spaces.base import Space


def exact_site(classes: Mapping[str, Source], spaces: Iterable[Space] = ()) -> Holder:
    """The holder of these classes by their labels. Rows that have no label are under ""."""
    holders = {label: ExactHolder(source, spaces) for label, source in classes.items()}
    return holders.get("") or LabelledHolder(holders)


class LabelledHolder:
    """Passes a request to the holder of the class that it names, or of the only class."""

    def __init__(self, holders: Mapping[str, Holder]) -> None:
        self._holders, self._instance = holders, secrets.token_hex(8)

    def answer(self, request: Request) -> Answer:
        if isinstance(request.question, Batch):
            return Replies(tuple(Reply(self._for_class(part)) for part in request.parts))
        if isinstance(request.question, Describe) and not request.label:
            return self._describe(request)
        return self._for_class(request)

    def _for_class(self, request: Request) -> Answer:
        label = request.label or (len(self._holders) == 1 and next(iter(self._holders)))
        if not label or label not in self._holders:
            raise InputError("a question to this player must name one of its classes")
        return self._holders[label].answer(request)

    def _describe(self, request: Request) -> Description:
        if len(self._holders) == 1:
            ((label, holder),) = self._holders.items()
            return replace(cast(Description, holder.answer(request)), label=label)
        own = {
            label: cast(Description, holder.answer(replace(request, label=label)))
            for label, holder in self._holders.items()
        }
        first = next((each for each in own.values() if each.rows), next(iter(own.values())))
        # Each part of a fingerprint keeps its meaning: the digest of that part of every class's.
        parts = zip(*(each.fingerprint.split("-") for each in own.values()), strict=True)
        digests = (hashlib.sha256(repr([*own, *each]).encode()).hexdigest() for each in parts)
        return Description(
            serves=(*first.serves, Batch.__name__),
            dimension=first.dimension,
            columns=first.columns,
            categories=first.categories,
            rows=sum(each.rows or 0 for each in own.values()),
            uncertain=first.uncertain,
            fingerprint=first.fingerprint and "-".join(digests),
            instance=self._instance,
            classes=tuple(HeldClass(*each) for each in own.items()),
            unlabelled=first.unlabelled,
            study=first.study,
            left_out=first.left_out,
            places=first.places,
        )
