"""Giving each party a player, on the backend that the caller chose."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from itertools import cycle
from typing import cast

from nashplane.coordinator.federation import team_name
from nashplane.errors import InputError
from nashplane.hosting.team import Team, sites_of
from nashplane.players.exact import ExactHolder
from nashplane.protocol import Player
from nashplane.protocol.vetting import VettedPlayer
from nashplane.rows.memory import Rows
from nashplane.sets.ball import Ball
from nashplane.sets.base import ConvexSet
from nashplane.sets.ellipsoid import Ellipsoid
from nashplane.sets.hull import Hull
from nashplane.spaces.base import Space
from nashplane.transport.local import LocalPlayer
from nashplane.transport.recipe import Recipe
from nashplane.transport.serial import SerialExecutor

CORES = max(2, os.cpu_count() or 1)
BACKENDS = ("local", "grpc", "ray")
# Below this many stored numbers an answer takes less time than waking a thread. The first player
# is waited for first, so it can work on the caller's thread for as long as Ctrl-C can wait.
QUICK_ENTRIES, FIRST_QUICK_ENTRIES = 20_000, 2_000_000


Party = ConvexSet | Recipe | Player | Team


def recipe_for(own: ConvexSet, name: str, spaces: Sequence[Space], is_first: bool) -> Recipe:
    """An exact holder of a set. `spaces` are the user's own norms."""
    is_quick = is_trusted = type(own) in (Ball, Ellipsoid)
    if isinstance(own, Hull):
        own, most = own.fresh(), FIRST_QUICK_ENTRIES if is_first else QUICK_ENTRIES
        is_quick = isinstance(own.rows, Rows) and own.rows.entries < most
        is_trusted = type(own) is Hull and own.uncertainty is None
    return Recipe(partial(ExactHolder, own, spaces), name, is_quick, is_trusted)


def _names(parties: Sequence[Party]) -> Iterator[str]:
    """For each site, should it have no name of its own."""
    for seat, party in enumerate(parties):
        if isinstance(party, Team):
            yield from (f"site {at + 1} of {team_name(seat)}" for at in range(len(party.sites)))
        else:
            yield (
                ("the first player", "the second player")[seat]
                if seat < 2
                else f"player {seat + 1}"
            )


def _recipe(site: object, name: str, spaces: Sequence[Space], is_first: bool) -> Recipe:
    if isinstance(site, ConvexSet):
        return recipe_for(site, name, spaces, is_first)
    if not isinstance(site, Recipe):
        raise InputError(
            f"{name} must be a set, such as Hull(rows), or a connection, not {type(site).__name__}"
        )
    return site


@contextmanager
def seated(
    parties: Sequence[Party], backend: str = "local", spaces: Sequence[Space] = ()
) -> Iterator[list[Player]]:
    """A player for each site of the parties. Those started here end here; connections stay open."""
    if backend not in BACKENDS:
        raise InputError(f"unknown backend {backend!r}; choose from {', '.join(BACKENDS)}")
    sites = sites_of(parties)
    recipes = {
        at: _recipe(site, name, spaces, is_first=not at)
        for at, (site, name) in enumerate(zip(sites, _names(parties), strict=True))
        if isinstance(site, ConvexSet | Recipe) or not callable(getattr(site, "ask", None))
    }
    with ExitStack() as stack:
        hosted = dict(zip(recipes, _host(list(recipes.values()), backend, stack), strict=True))
        players = [cast(Player, hosted.get(at, site)) for at, site in enumerate(sites)]
        trusted = {at for at, each in recipes.items() if each.trusted and backend == "local"}
        yield [
            each if at in trusted else VettedPlayer(each, len(sites))
            for at, each in enumerate(players)
        ]


def _host(recipes: list[Recipe], backend: str, stack: ExitStack) -> Sequence[Player]:
    # A local game does not wait for these imports.
    if backend == "grpc" and recipes:
        from nashplane.transport.grpc.spawn import host_processes

        return stack.enter_context(host_processes(recipes))
    if backend == "ray" and recipes:
        from nashplane.transport.ray.actors import host_actors

        return stack.enter_context(host_actors(recipes))
    # Many sites share a thread for each core.
    slow = [each.name for each in recipes if not each.quick][:CORES]
    threads = cycle([stack.enter_context(closing(SerialExecutor(name))) for name in slow])
    return [
        LocalPlayer(each.build(), each.name, False if each.quick else next(threads))
        for each in recipes
    ]
