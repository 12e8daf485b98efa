"""A result as JSON, so that a finished run gives it again without asking anything."""

import base64
import json
from dataclasses import is_dataclass
from typing import Any

import numpy as np

from nashplane.coordinator.result import Result, Round, Spend, Start, Status, Stop
from nashplane.protocol.features import FeatureMap
from nashplane.protocol.game import Category
from nashplane.spaces.base import Space

KINDS = {kind.__name__: kind for kind in (Round, Spend, Start, Category, FeatureMap)}


def encode_result(result: Result) -> bytes:
    """All of the result but its space, which is the plan's."""
    return json.dumps({**vars(result), "space": None}, default=_plain).encode()


def decode_result(data: bytes, space: Space) -> Result:
    fields = json.loads(data, object_hook=_rebuilt)
    fields |= {"space": space, "status": Status(fields["status"]), "stop": Stop(fields["stop"])}
    return Result(**fields)


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        return {"kind": type(value).__name__, **vars(value)}
    if isinstance(value, np.ndarray):
        data = base64.b64encode(value.astype("<f8").tobytes()).decode()
        return {"vector": data, "shape": value.shape}
    return value.item()


def _rebuilt(fields: dict[str, Any]) -> Any:
    if "vector" in fields:
        values = np.frombuffer(base64.b64decode(fields["vector"]), "<f8").astype(np.float64)
        return values.reshape(fields.get("shape", -1))
    fields = {
        name: tuple(each) if isinstance(each, list) else each for name, each in fields.items()
    }
    return KINDS[fields.pop("kind")](**fields) if "kind" in fields else fields
