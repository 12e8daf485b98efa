"""Every message survives the wire, and malformed bytes are refused."""

import contextlib
import dataclasses
import typing
from types import UnionType

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from nashplane.errors import InputError
from nashplane.protocol import Answer, Request, codec
from nashplane.protocol.features import FeatureMap
from nashplane.protocol.game import Extreme
from nashplane.v1 import player_pb2

quick = settings(max_examples=150, deadline=None, derandomize=True, database=None)


def values_of(hint, nested=False):
    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    if origin in (UnionType, typing.Union):
        return st.one_of([values_of(part, nested) for part in parts])
    if origin is tuple:
        if nested and dataclasses.is_dataclass(parts[0]):
            return st.just(())  # Some messages hold others of their own kind.
        return st.lists(values_of(parts[0], True), max_size=3).map(tuple)
    if hint is FeatureMap:  # It checks its own fields.
        return st.builds(FeatureMap, st.just("rbf"), st.integers(1, 99), *[st.just(np.ones(2))] * 4)
    if dataclasses.is_dataclass(hint):
        fields = typing.get_type_hints(hint)
        return st.builds(hint, **{name: values_of(each, nested) for name, each in fields.items()})
    if hint is int:
        return st.integers(0, 2**31 - 1)
    if hint in (float, str, bool, bytes, type(None)):
        return st.from_type(hint)
    return arrays.arrays(np.float64, arrays.array_shapes(min_dims=0, max_dims=2, min_side=0))


def assert_same(found, expected):
    assert type(found) is type(expected)
    if dataclasses.is_dataclass(expected):
        assert_same(tuple(vars(found).values()), tuple(vars(expected).values()))
    elif isinstance(expected, tuple):
        for pair in zip(found, expected, strict=True):
            assert_same(*pair)
    elif isinstance(expected, np.ndarray | float):
        np.testing.assert_array_equal(found, expected, strict=True)
    else:
        assert found == expected


@quick
@given(values_of(Request))
def test_requests_survive(request_):
    assert_same(codec.decode_request(codec.encode_request(request_)), request_)


@quick
@given(values_of(Answer))
def test_answers_survive(answer):
    assert_same(codec.decode_answer(codec.encode_answer(answer)), answer)


def test_any_layout_arrives_as_a_writable_float64_array():
    normals = np.asfortranarray(np.arange(12, dtype=np.float32).reshape(3, 4))[:, ::-1]
    found = codec.decode_request(codec.encode_request(Request(Extreme(normals)))).question.normals
    np.testing.assert_array_equal(found, normals.astype(np.float64), strict=True)
    assert found.flags.writeable
    assert found.flags.c_contiguous


@pytest.mark.parametrize(
    ("shape", "size"), [([10**6, 10**6], 8), ([2, 2], 31), ([0, 2**63], 0), ([1] * 9, 8), ([], 0)]
)
def test_a_shape_must_account_for_its_bytes(shape, size):
    message = player_pb2.Request(extreme={"normals": {"shape": shape, "data": bytes(size)}})
    with pytest.raises(InputError, match="an array"):
        codec.decode_request(message.SerializeToString())


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"\xff\xff", "not a nashplane.v1.Request"),
        (b"", "no question"),
        (player_pb2.Request(extreme={}).SerializeToString(), "lacks its field normals"),
    ],
)
def test_incomplete_requests_are_refused(data, cause):
    with pytest.raises(InputError, match=cause):
        codec.decode_request(data)


@quick
@given(values_of(Request), st.integers(0, 10**6), st.integers(0, 255))
def test_a_damaged_request_is_read_or_refused(request_, place, byte):
    data = bytearray(codec.encode_request(request_))
    data[place % len(data)] = byte
    with contextlib.suppress(InputError):
        assert isinstance(codec.decode_request(bytes(data)), Request)
