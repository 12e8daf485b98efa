"""Matching the players' columns by name."""

from collections.abc import Sequence

from nashplane.errors import InputError
from nashplane.protocol.game import Description


def joint_columns(names: Sequence[str], descriptions: Sequence[Description]) -> tuple[str, ...]:
    """The coordinates that all players will use, or () where they are matched by position."""
    named = [(name, each.columns) for name, each in zip(names, descriptions, strict=True)]
    named = [(name, columns) for name, columns in named if columns]
    if not named:
        return ()
    first_name, first = named[0]
    for name, columns in named[1:]:
        if set(columns) != set(first):
            raise InputError(
                f"the columns differ: only {first_name} has {sorted(set(first) - set(columns))}, "
                f"and only {name} has {sorted(set(columns) - set(first))}"
            )
    return first
