"""What a served player accepts."""

from dataclasses import dataclass

from nashplane.errors import RefusedError
from nashplane.protocol import Request
from nashplane.protocol.game import MAX_FAN, Describe
from nashplane.tables.options import MAX_CLASSES

MIB = 1 << 20
# Protobuf's own limit.
MAX_MESSAGE_BYTES = (1 << 31) - 1


@dataclass(frozen=True)
class Limits:
    """Bounds on one request, and on how many are in hand at once."""

    request_bytes: int = 512 * MIB
    fan: int = MAX_FAN
    concurrent: int = 4
    dimension: int = 1 << 22

    def check(self, request: Request) -> None:
        """Refuse a question whose answer would take more memory than its own size suggests."""
        if len(request.parts) > MAX_CLASSES:
            raise RefusedError(f"a batch holds at most {MAX_CLASSES} requests")
        for part in request.parts:
            self._check_part(part)

    def _check_part(self, request: Request) -> None:
        question = request.question
        normals = getattr(question, "normals", None)
        if normals is not None and normals.ndim > 1 and len(normals) > self.fan:
            raise RefusedError(f"a fan holds at most {self.fan} normals, not {len(normals)}")
        named = question.dimension if isinstance(question, Describe) else None
        for size in (named, len(request.columns) or None):
            if size is not None and not 1 <= size <= self.dimension:
                raise RefusedError(f"the dimension must be from 1 to {self.dimension}, not {size}")
