"""Files that hold a matrix of numbers: NumPy's formats and LIBSVM text."""

import io
import math
import re
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from typing import Any

import numpy as np

from nashplane.arrays import Indices
from nashplane.columns.limits import MAX_COLUMNS
from nashplane.columns.names import listed, numbered
from nashplane.columns.schema import Schema
from nashplane.errors import InputError
from nashplane.tables.blocks import (
    BLOCK_CELLS,
    Block,
    CellBlock,
    Matrix,
    MatrixBlock,
    Table,
    check_blank_rows,
    error_at,
)
from nashplane.tables.options import MAX_LINE, Layout
from nashplane.tables.unpacking import Opener, check_archive, check_unpacked_size

LABEL = "label"
LIBSVM_BLOCK_BYTES = 1 << 22


def numpy_table(source: Any, file_size: int, layout: Layout, streamed: bool) -> Table:
    """An .npy file, mapped into memory, or an .npz file with one matrix and perhaps `y`."""
    is_mapped = not isinstance(source, io.BytesIO)
    try:
        matrix, labels = np.load(source, mmap_mode="r" if is_mapped else None), None
        if isinstance(matrix, np.lib.npyio.NpzFile):
            with matrix as archive:
                matrix, labels = _from_archive(archive, source, file_size, layout.sheet)
    except InputError:
        raise
    except (ValueError, MemoryError):
        raise InputError(
            "it is cut short, or holds Python objects, which are never loaded: save an array of "
            "numbers"
        ) from None
    if layout.transpose:
        if matrix.ndim != 2:
            raise InputError(f"--transpose needs a matrix, not an array of shape {matrix.shape}")
        matrix = matrix.T.copy() if isinstance(matrix, np.ndarray) else matrix.T.tocsr()
    if matrix.dtype.names:
        return _record_table(matrix)
    if matrix.dtype.kind not in "biuf" or not matrix.ndim:
        raise InputError(
            f"it must hold an array of real numbers, not {matrix.dtype} {matrix.shape}"
        )
    if isinstance(matrix, np.ndarray):
        matrix = np.asarray(matrix).reshape(len(matrix), math.prod(matrix.shape[1:]))
    count, width = matrix.shape
    if not width:
        raise InputError("it has no columns")
    if width > MAX_COLUMNS:
        raise InputError(f"it has more columns than the limit of {MAX_COLUMNS:,}")
    if labels is not None and labels.shape not in ((count,), (count, 1)):
        raise InputError(f"its y has shape {labels.shape}, but there are {count} rows")
    size = max(1, BLOCK_CELLS // max(1, width) if streamed else count)

    def part(start: int, stop: int) -> MatrixBlock:
        own = None if labels is None else labels.ravel()[start:stop]
        return MatrixBlock(np.arange(start, min(stop, count)) + 1, matrix[start:stop], own)

    def blocks(*_: Sequence[int]) -> Iterator[Block]:
        return (part(start, start + size) for start in range(0, count, size))

    if labels is None:
        return Table(numbered(width), False, blocks, part(0, 200).texts)
    return Table([*numbered(width), LABEL], False, blocks, part(0, 200).texts, label=width)


def _from_archive(
    archive: Any, source: Any, file_size: int, name: str | None
) -> tuple[Matrix, Any]:
    check_archive(archive.zip, file_size)
    if "format" in archive and "shape" in archive:
        from scipy import sparse

        # Rows of zeros take no room in the file, but each has an index of 8 bytes in memory.
        check_unpacked_size(8 * int(archive["shape"][0]), file_size)
        if isinstance(source, io.BytesIO):
            source.seek(0)
        matrix = sparse.csr_array(sparse.load_npz(source))
        matrix.check_format(full_check=True)
        return matrix, None
    labels = archive["y"] if "y" in archive and len(archive) > 1 and name != "y" else None
    others = [each for each in archive if each != "y" or labels is None]
    if name is None and len(others) == 1:
        name = others[0]
    if (name or "X") not in archive:
        raise InputError(f"it holds the arrays {listed(list(archive))}: choose one with --sheet")
    return archive[name or "X"], labels


def _record_table(records: Any) -> Table:
    names = records.dtype.names
    if records.ndim != 1 or any(records.dtype[name].kind not in "biufU" for name in names):
        raise InputError("its records must have fields of plain numbers or text")
    cells = np.array(records.tolist(), object).reshape(-1, len(names))
    block = CellBlock(np.arange(len(cells)) + 1, cells)
    text = frozenset(index for index, name in enumerate(names) if records.dtype[name].kind == "U")
    return Table(names, True, lambda *_: iter([block]), block.texts, text)


def libsvm_table(opener: Opener, layout: Layout, expected: Sequence[str]) -> Table:
    """LIBSVM text. With `expected` columns it is streamed; otherwise its width is found first."""
    known = None
    if expected and all(re.fullmatch(r"\d{1,7}:", name) for name in expected):
        wanted = [int(name[:-1]) for name in expected]
        known = min(1, *wanted), max(wanted) + 1
    if expected:
        parts = None
        start, stop = known or (1, len(expected) + 1)
    else:
        parts = list(_libsvm_parts(opener, layout))
        start = 0 if any((part.matrix.indices == 0).any() for part in parts) else 1
        stop = max([2, *(part.matrix.shape[1] for part in parts)])

    def blocks(*_: Sequence[int]) -> Iterator[Block]:
        for part in parts or _libsvm_parts(opener, layout):
            indices = part.matrix.indices
            # An index that a model trained on LIBSVM text never met has the coefficient zero.
            if (indices < start).any() or (not known and (indices >= stop).any()):
                raise InputError(f"its indices must run from {start} to {stop - 1}")
            part.matrix.resize((len(part.rows), stop))
            yield MatrixBlock(part.rows, part.matrix[:, start:], part.labels)

    def sample(index: int) -> tuple[Indices, list[str]]:
        return next(blocks()).texts(index)

    names = [*Schema.indexed(start, stop).columns, LABEL]
    return Table(names, bool(known or not expected), blocks, sample, label=stop - start)


def _libsvm_parts(opener: Opener, layout: Layout) -> Iterator[MatrixBlock]:
    last = layout.skip_rows or 0
    first = last + 1
    with opener() as file:
        for _ in islice(file, last):
            pass
        while text := file.read(LIBSVM_BLOCK_BYTES) + file.readline(MAX_LINE):
            lines = text.splitlines()
            lines[0] = lines[0].removeprefix(b"\xef\xbb\xbf")
            rows = [at for at, line in enumerate(lines, first) if line.partition(b"#")[0].strip()]
            for before, after in pairwise([last, *rows, first + len(lines)]):
                check_blank_rows(after - before - 1, before + 1, layout.private)
            last = rows[-1] if rows else last
            parsed = _parse_libsvm(lines)
            if parsed is None:
                raise error_at(
                    "a line is not LIBSVM text: a label, then index:value with rising indices",
                    first + _first_bad_line(lines),
                )
            if parsed[0].shape[1] > MAX_COLUMNS + 1:
                raise InputError(f"it has more columns than the limit of {MAX_COLUMNS:,}")
            yield MatrixBlock(np.array(rows, np.int64), *parsed)
            first += len(lines)


def _parse_libsvm(lines: list[bytes]) -> tuple[Matrix, Any] | None:
    # SciPy and scikit-learn are slow to import, so in this file only sparse formats load them.
    from scipy import sparse
    from sklearn.datasets import load_svmlight_file

    try:
        matrix, labels = load_svmlight_file(io.BytesIO(b"\n".join(lines)), zero_based=True)
    except (ValueError, OverflowError):
        return None
    return sparse.csr_array(matrix), labels


def _first_bad_line(lines: list[bytes]) -> int:
    if len(lines) == 1:
        return 0
    half = len(lines) // 2
    if _parse_libsvm(lines[:half]) is None:
        return _first_bad_line(lines[:half])
    return half + _first_bad_line(lines[half:])
