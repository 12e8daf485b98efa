"""What the members of a team add up to."""

import hashlib
from collections.abc import Sequence

import numpy as np

from nashplane.errors import InputError
from nashplane.pooling import merged_moments
from nashplane.protocol.game import Description


def merged(names: Sequence[str], parts: Sequence[Description]) -> Description:
    """The description of all members' rows together, which must be in the same columns."""
    for name, each in zip(names, parts, strict=True):
        if each.rows is None:
            raise InputError(f"only classes of rows can form a team, and {name} holds another set")
    first, weights = parts[0], [each.weight for each in parts if each.weight is not None]
    weight = sum(weights) if len(weights) == len(parts) else None
    own, moments = [each.moments for each in parts if each.moments is not None], None
    if weight and len(own) == len(parts):
        if len({len(each.mean) for each in own}) > 1:
            told = (f"{name} has {each.dimension}" for name, each in zip(names, parts, strict=True))
            raise InputError(f"the dimensions differ: {', '.join(told)}")
        moments = merged_moments(own, np.array(weights) / weight)
    hard_k = min(each.hard_k or 1.0 for each in parts)
    return Description(
        serves=tuple(name for name in first.serves if all(name in each.serves for each in parts)),
        dimension=first.dimension,
        columns=next((each.columns for each in parts if each.columns), ()),
        categories=first.categories,
        rows=sum(each.rows or 0 for each in parts),
        weight=weight,
        k=_own_k(names, parts) or hard_k,
        uncertain=any(each.uncertain for each in parts),
        moments=moments,
        policy=next((each.policy for each in parts if each.policy), None),
        fingerprint=_fingerprint(parts),
        origin=first.origin,
        hard_k=hard_k,
        entries=sum(each.entries or 0 for each in parts) or None,
        parts=sum(each.parts or 1 for each in parts),
    )


def _own_k(names: Sequence[str], parts: Sequence[Description]) -> float | None:
    """The k of a cap that the members share, or None if none has set one."""
    caps = {
        each.k if each.k and each.k != (each.hard_k or 1) else None: name
        for name, each in zip(names, parts, strict=True)
    }
    if len(caps) > 1:
        told = ", ".join(f"{name} has {1 / (k or 1):.6g}" for k, name in caps.items())
        raise InputError(f"the members of a team need the same cap, but {told}")
    return next(iter(caps))


def _fingerprint(parts: Sequence[Description]) -> str:
    """As many digests as each member sends, each of the members' own in that place."""
    if not all(each.fingerprint for each in parts):
        return ""
    places = zip(*(each.fingerprint.split("-") for each in parts), strict=False)
    return "-".join(hashlib.sha256("".join(each).encode()).hexdigest() for each in places)
