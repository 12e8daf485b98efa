"""From the name of a space in a question or a model file back to the space."""

from collections.abc import Callable, Iterable
from typing import Any

from nashplane.errors import InputError
from nashplane.protocol.game import SpaceSpec
from nashplane.spaces.base import Space
from nashplane.spaces.functions import MAX_AXES, Lebesgue, Sobolev
from nashplane.spaces.lp import Lp
from nashplane.spaces.mahalanobis import Mahalanobis

BUILT_IN: dict[str, Callable[..., Space]] = {
    each.__name__: each for each in (Lp, Mahalanobis, Lebesgue, Sobolev)
}


def space_from_spec(
    spec: SpaceSpec, installed: Iterable[Space] = (), dimension: int | None = None
) -> Space:
    """Build a built-in space, or find an installed one. A spec never supplies code.

    Building takes memory in proportion to the spec itself. A grid's matrix is only formed for
    points that it fits. Given the `dimension`, a spec that does not fit is refused here.
    """
    if spec.name not in BUILT_IN:
        for space in installed:
            if space.spec().name == spec.name:
                return space
        raise InputError(f"the space {spec.name[:80]!r} is neither built in nor installed here")
    arguments: dict[str, Any] = {each.name: each.value for each in spec.parameters}
    if dimension is not None:
        for value in arguments.values():
            if max(value.shape, default=0) > dimension:
                raise InputError(f"the space {spec.name} is too large for {dimension} columns")
    axes = [f"grid{index}" for index in range(MAX_AXES)]
    if axes[0] in arguments:
        arguments["grid"] = [arguments.pop(name) for name in axes if name in arguments]
    try:
        space = BUILT_IN[spec.name](**arguments)
    except TypeError:
        raise InputError(f"the arguments do not fit the space {spec.name}") from None
    if dimension is not None:
        space.chart(dimension)
    return space
