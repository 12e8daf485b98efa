"""From the name of a space in a question or a model file back to the space."""

from collections.abc import Callable, Iterable

from nashplane.errors import InputError
from nashplane.protocol.game import SpaceSpec
from nashplane.spaces.base import Space
from nashplane.spaces.lp import Lp

BUILT_IN: dict[str, Callable[..., Space]] = {"Lp": Lp}


def space_from_spec(spec: SpaceSpec, installed: Iterable[Space] = ()) -> Space:
    """Build a built-in space, or find an installed one. A spec never supplies code."""
    if spec.name in BUILT_IN:
        try:
            return BUILT_IN[spec.name](**{each.name: each.value for each in spec.parameters})
        except TypeError:
            raise InputError(f"the arguments do not fit the space {spec.name}") from None
    for space in installed:
        if space.spec().name == spec.name:
            return space
    raise InputError(f"the space {spec.name!r} is neither built in nor installed with this player")
