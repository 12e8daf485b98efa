"""A hint that a row will soon be read.

A class's rows lie scattered among the other's, where the processor cannot guess the next one.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, overload, register_jitable

from nashplane.arrays import Indices

AHEAD, CACHE_LINE = 6, 64
# Along a longer row, the processor reads ahead by itself.
MAX_BYTES = 1024


def prefetch(matrix: Any, row: int) -> None:
    """Start loading a row, in compiled code."""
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
def _prefetch(matrix: Any, row: int) -> Any:
    def by_rows(matrix: Any, row: int) -> None:
        _touch_all(matrix.ctypes.data, row * matrix.strides[0], matrix.strides[0])

    def compressed(matrix: Any, row: int) -> None:
        data, columns, starts = matrix
        start, count = starts[row], starts[row + 1] - starts[row]
        _touch_all(data.ctypes.data, start * data.itemsize, count * data.itemsize)
        _touch_all(columns.ctypes.data, start * columns.itemsize, count * columns.itemsize)

    def nothing(matrix: Any, row: int) -> None:
        pass

    if not isinstance(matrix, types.Array):
        return compressed
    return by_rows if matrix.layout == "C" else nothing


@register_jitable  # type: ignore[untyped-decorator]
def _touch_all(address: int, start: int, size: int) -> None:
    for offset in range(start, start + min(size, MAX_BYTES), CACHE_LINE):
        _touch(types.intp(address) + offset)


@register_jitable  # type: ignore[untyped-decorator]
def ahead(index: Indices, i: int) -> int:
    """The entry that is worth loading while the one at `i` is worked on."""
    return index[min(i + AHEAD, len(index) - 1)]
