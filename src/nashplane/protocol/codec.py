"""Requests and answers as the bytes of their protobuf namesakes.

Fields are matched by name, so a new one needs only its dataclass and its .proto file. Decoding
trusts nothing: an array's shape must account for exactly the bytes that came with it.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import numpy as np
from google.protobuf.message import DecodeError

from nashplane.arrays import Floats
from nashplane.errors import InputError
from nashplane.protocol import Answer, Reply, Request
from nashplane.v1 import player_pb2

MAX_RANK = 3
WIRE_FLOAT = np.dtype("<f8")


@dataclass(frozen=True)
class _Field:
    """Moves one field's value into a message, and out of one."""

    name: str
    write: Callable[[Any, Any], object]
    read: Callable[[Any], Any]


def encode_request(request: Request) -> bytes:
    return _write(player_pb2.Request(), request).SerializeToString()


def encode_answer(answer: Answer) -> bytes:
    return _write(player_pb2.Reply(), Reply(answer)).SerializeToString()


def decode_request(data: bytes) -> Request:
    """Raises `InputError` for bytes that are no well-formed request."""
    return _read(parse(player_pb2.Request, data), Request)


def decode_answer(data: bytes) -> Answer:
    """Raises `InputError` for bytes that are no well-formed answer."""
    return _read(parse(player_pb2.Reply, data), Reply).answer


def parse(schema: Any, data: bytes) -> Any:
    """The protobuf message of type `schema` in `data`."""
    try:
        return schema.FromString(data)
    except DecodeError:
        raise InputError(f"the bytes are not a {schema.DESCRIPTOR.full_name} message") from None


def _write(message: Any, value: Any) -> Any:
    if message.DESCRIPTOR.name == "Array":
        array = np.asarray(value, WIRE_FLOAT)
        message.shape.extend(array.shape)
        message.data = array.tobytes()
        return message
    message.SetInParent()
    kind: type = type(value)
    for field in _fields(kind, message.DESCRIPTOR):
        part = getattr(value, field.name)
        if part is not None:
            field.write(message, part)
    return message


def _read(message: Any, kind: Any) -> Any:
    if message.DESCRIPTOR.name == "Array":
        return _read_array(message)
    return kind(**{field.name: field.read(message) for field in _fields(kind, message.DESCRIPTOR)})


def _read_array(message: Any) -> Floats:
    if len(message.shape) > MAX_RANK:
        raise InputError(f"an array has at most {MAX_RANK} axes, not {len(message.shape)}")
    shape, data = message.shape[:], message.data
    # An empty array's other axes cost no bytes, so they need a bound of their own.
    too_long = math.prod(size or 1 for size in shape) > 1 << 31
    if too_long or math.prod(shape) * WIRE_FLOAT.itemsize != len(data):
        raise InputError(f"an array of shape {tuple(shape)} came with {len(data)} bytes")
    return np.frombuffer(data, WIRE_FLOAT).astype(np.float64).reshape(shape)


@cache
def _fields(kind: type, schema: Any) -> tuple[_Field, ...]:
    hints = get_type_hints(kind)
    in_schema = {
        each.containing_oneof.name if _is_choice(each.containing_oneof) else each.name
        for each in schema.fields
    }
    if in_schema != set(hints):
        raise TypeError(f"{schema.full_name} and its dataclass differ in {in_schema ^ set(hints)}")
    return tuple(_field(name, hint, schema) for name, hint in hints.items())


def _is_choice(oneof: Any) -> bool:
    """The compiler also wraps each optional field in a oneof, named with a leading underscore."""
    return oneof is not None and not oneof.name.startswith("_")


def _field(name: str, hint: Any, schema: Any) -> _Field:
    kinds = get_args(hint) if get_origin(hint) in (UnionType, Union) else (hint,)
    if name in schema.oneofs_by_name:
        return _choice(name, kinds, schema.oneofs_by_name[name])
    nested = schema.fields_by_name[name].message_type is not None
    if get_origin(hint) is tuple:
        return _sequence(name, get_args(hint)[0], nested)
    optional, has_presence = type(None) in kinds, schema.fields_by_name[name].has_presence
    if optional and not has_presence:
        raise TypeError(f"{schema.full_name}.{name} may be None, so it must be optional")

    def write(message: Any, value: Any) -> None:
        if nested:
            _write(getattr(message, name), value)
        else:
            setattr(message, name, kinds[0](value) if kinds[0] is bool else value)

    def read(message: Any) -> Any:
        if has_presence and not message.HasField(name):
            if optional:
                return None
            raise InputError(f"{schema.name} lacks its field {name}")
        return _read(getattr(message, name), kinds[0]) if nested else getattr(message, name)

    return _Field(name, write, read)


def _sequence(name: str, kind: Any, nested: bool) -> _Field:
    if nested:
        return _Field(
            name,
            lambda message, values: [_write(getattr(message, name).add(), v) for v in values],
            lambda message: tuple(_read(each, kind) for each in getattr(message, name)),
        )
    return _Field(
        name,
        lambda message, values: getattr(message, name).extend(values),
        lambda message: tuple(getattr(message, name)[:]),
    )


def _choice(name: str, kinds: tuple[Any, ...], oneof: Any) -> _Field:
    by_type_name = {each.message_type.name: each.name for each in oneof.fields}
    slots = {kind: by_type_name[kind.__name__] for kind in kinds}
    kind_in = {slot: kind for kind, slot in slots.items()}

    def read(message: Any) -> Any:
        slot = message.WhichOneof(name)
        if slot is None:
            raise InputError(f"the message holds no {name} that this version knows")
        return _read(getattr(message, slot), kind_in[slot])

    return _Field(
        name, lambda message, value: _write(getattr(message, slots[type(value)]), value), read
    )
