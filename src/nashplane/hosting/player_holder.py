"""From a served player's settings to its holder."""

import logging
from contextlib import ExitStack
from functools import partial
from typing import Any, cast

import numpy as np

from nashplane.columns.names import listed
from nashplane.hosting.player_settings import Settings
from nashplane.pieces import load
from nashplane.players.exact import ExactHolder
from nashplane.players.labelled import exact_site
from nashplane.players.private.opening import open_private_holder
from nashplane.players.transcript import Recorder
from nashplane.protocol import Holder, Request
from nashplane.protocol.game import Describe, Description, Extreme
from nashplane.protocol.view import Fill, RowView
from nashplane.sets.base import ConvexSet
from nashplane.sources.table import read_mixed, read_site, read_table
from nashplane.spaces.base import Space
from nashplane.transport.ray.shards import ShardedRows

log = logging.getLogger("nashplane.player")


def open_holder(settings: Settings, stack: ExitStack) -> tuple[Holder, str]:
    """The holder, and its fingerprint if it is exact. What it must release goes on `stack`."""
    if settings.exact:
        holder: Holder = _exact_holder(settings, stack)
        fingerprint = _warm_up(holder)
    else:
        holder, fingerprint = _private_holder(settings, stack), ""
    if settings.transcript is not None:
        holder = Recorder(holder, settings.transcript)
    return holder, fingerprint


def _exact_holder(settings: Settings, stack: ExitStack) -> Holder:
    spaces = [load(code, Space) for code in settings.spaces]
    if settings.set is not None:
        return ExactHolder(load(settings.set, ConvexSet), spaces)
    if settings.is_sharded:
        read = read_mixed if settings.table.only_class is None else read_table
        shards = _shards(settings, stack, settings.files, settings.table, read=read)
        return exact_site(shards.classes(), spaces)
    return exact_site(read_site(settings.files[0], settings.table), spaces)


def _private_holder(settings: Settings, stack: ExitStack) -> Holder:
    holder = open_private_holder(
        settings.files,
        settings.bounds,
        cast(float, settings.epsilon),
        settings.delta,
        settings.ledger,
        options=settings.table,
        new_budget=settings.new_budget,
        store=partial(_shards, settings, stack) if settings.is_sharded else None,
    )
    log.warning("%s", holder.summary())
    return holder


def _shards(
    settings: Settings, stack: ExitStack, files: Any, options: Any, **named: Any
) -> ShardedRows:
    return stack.enter_context(ShardedRows(files, options, settings.ray_address, **named))


def _warm_up(holder: Holder) -> str:
    """Check the rows and compile the usual loops now, so that no deadline has to cover it."""
    own = holder.answer(Request(Describe(fingerprint=True)))
    assert isinstance(own, Description)
    if own.dimension is not None:
        label = own.classes[0].label if own.classes else ""
        first = own.classes[0].description if own.classes else own
        # These answers go nowhere, so any fill serves.
        view = RowView(fill=Fill(np.zeros(own.dimension))) if first.gaps else None
        for width in (1, 2):
            fan = Extreme(np.eye(width, own.dimension) + 1, curvature=True)
            holder.answer(Request(fan, label=label, view=view))
    held = "a set" if own.rows is None else f"{own.rows} rows of {own.dimension} columns"
    if own.classes:
        held += f" in the classes {listed([each.label for each in own.classes])}"
    log.warning("serving %s exactly: the answers disclose it to the coordinator", held)
    return own.fingerprint
