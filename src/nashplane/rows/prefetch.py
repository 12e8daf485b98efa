"""A hint that a row will soon be read.

A class's rows lie scattered among the other's, where the processor cannot guess the next one.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, overload

from nashplane.arrays import Indices

AHEAD, CACHE_LINE = 6, 64
# Along a longer row, the processor reads ahead by itself.
MAX_BYTES = 1024


def prefetch(matrix: Any, index: Indices, place: int) -> None:
    """Start loading the dense row that comes a little after `place`, in compiled code."""
    raise NotImplementedError


@intrinsic  # type: ignore[untyped-decorator]
def _touch(_: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, flag = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, flag, flag, flag])
        hint = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind)
        # For reading, into every level of the data cache.
        builder.call(hint, [builder.inttoptr(arguments[0], pointer), flag(0), flag(3), flag(1)])

    return types.void(types.intp), generate


@overload(prefetch)  # type: ignore[untyped-decorator]
def _prefetch(matrix: Any, index: Indices, place: int) -> Any:
    def by_rows(matrix: Any, index: Indices, place: int) -> None:
        row = index[min(place + AHEAD, len(index) - 1)]
        start = types.intp(matrix.ctypes.data) + row * matrix.strides[0]
        for offset in range(0, min(matrix.strides[0], MAX_BYTES), CACHE_LINE):
            _touch(start + offset)

    def nothing(matrix: Any, index: Indices, place: int) -> None:
        pass

    return by_rows if getattr(matrix, "layout", "") == "C" else nothing
