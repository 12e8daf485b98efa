"""Arrays to and from Arrow, whose own conversions import pandas, which is slow to import."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


def as_arrow(values: NDArray[Any] | bytes) -> Any:
    """An array of numbers, or an array of one text in UTF-8, for Arrow."""
    data = pa.py_buffer(values)
    if isinstance(values, bytes):
        return pa.StringArray.from_buffers(1, pa.py_buffer(np.array([0, len(values)], "i4")), data)
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, data])


def as_numpy(array: Any) -> NDArray[Any]:
    """An array of numbers with no nulls."""
    return np.from_dlpack(array)
