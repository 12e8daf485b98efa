"""Giving each party a player, on the backend that the caller chose."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from typing import cast

from nashplane.errors import InputError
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

BACKENDS = ("local", "grpc", "ray")
# Below this many stored numbers an answer takes less time than waking a thread. The first player
# is waited for first, so it can work on the caller's thread for as long as Ctrl-C can wait.
QUICK_ENTRIES, FIRST_QUICK_ENTRIES = 20_000, 2_000_000


Party = ConvexSet | Recipe | Player


def recipe_for(own: ConvexSet, name: str, spaces: Sequence[Space], is_first: bool) -> Recipe:
    """An exact holder of a set. `spaces` are the user's own norms."""
    is_quick = is_trusted = type(own) in (Ball, Ellipsoid)
    if isinstance(own, Hull):
        own, most = own.fresh(), FIRST_QUICK_ENTRIES if is_first else QUICK_ENTRIES
        is_quick = isinstance(own.rows, Rows) and own.rows.entries < most
        is_trusted = type(own) is Hull and own.uncertainty is None
    return Recipe(partial(ExactHolder, own, spaces), name, is_quick, is_trusted)


def _recipe(party: object, seat: int, spaces: Sequence[Space]) -> Recipe:
    name = ("the first player", "the second player")[seat] if seat < 2 else f"player {seat + 1}"
    if isinstance(party, ConvexSet):
        return recipe_for(party, name, spaces, is_first=not seat)
    if not isinstance(party, Recipe):
        raise InputError(
            f"{name} must be a set, such as Hull(rows), or a connection, not {type(party).__name__}"
        )
    return party


@contextmanager
def seated(
    parties: Sequence[Party], backend: str = "local", spaces: Sequence[Space] = ()
) -> Iterator[list[Player]]:
    """A player for each party. Those started here end here; connections stay open."""
    if backend not in BACKENDS:
        raise InputError(f"unknown backend {backend!r}; choose from {', '.join(BACKENDS)}")
    recipes = {
        seat: _recipe(party, seat, spaces)
        for seat, party in enumerate(parties)
        if isinstance(party, ConvexSet | Recipe) or not hasattr(party, "ask")
    }
    with ExitStack() as stack:
        hosted = dict(zip(recipes, _host(list(recipes.values()), backend, stack), strict=True))
        players = [cast(Player, hosted.get(seat, party)) for seat, party in enumerate(parties)]
        trusted = {seat for seat, each in recipes.items() if each.trusted and backend == "local"}
        yield [each if seat in trusted else VettedPlayer(each) for seat, each in enumerate(players)]


def _host(recipes: list[Recipe], backend: str, stack: ExitStack) -> Sequence[Player]:
    # A local game does not wait for these imports.
    if backend == "grpc" and recipes:
        from nashplane.transport.grpc.spawn import host_processes

        return stack.enter_context(host_processes(recipes))
    if backend == "ray" and recipes:
        from nashplane.transport.ray.actors import host_actors

        return stack.enter_context(host_actors(recipes))
    return [
        stack.enter_context(closing(LocalPlayer(recipe.build(), recipe.name, not recipe.quick)))
        for recipe in recipes
    ]
