"""ARFF: Weka's format, dense or sparse, and KEEL's variant of it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.externals import _arff as liac_arff

from nashplane.arrays import Indices
from nashplane.columns.limits import MAX_COLUMNS
from nashplane.errors import InputError
from nashplane.tables.blocks import (
    BLOCK_CELLS,
    Block,
    CellBlock,
    Matrix,
    MatrixBlock,
    Metadata,
    Table,
    check_blank_rows,
    distinct,
    error_at,
)
from nashplane.tables.cells import holds_text, parse_number
from nashplane.tables.options import Layout
from nashplane.tables.unpacking import Opener, check_unpacked_size, text_pieces

ATTRIBUTE = re.compile(r"""@attribute\s+('[^']*'|"[^"]*"|[^\s{]+)\s*(\{.*\}|[a-z]+)""", re.I)
#: The library knows no dates, and would cut the fraction off a number that is declared whole.
TYPES = {"numeric": "real", "real": "real", "integer": "real", "string": "string", "date": "string"}
#: About how many values a sparse row is taken to have.
SPARSE_ROW_CELLS = 100
Lines = Iterator[tuple[int, str]]


@dataclass(frozen=True)
class _SparseBlock:
    """Every column as numbers, and the `text` columns as they were written."""

    rows: Indices
    matrix: Matrix
    text: dict[int, list[str]]

    def numbers(self, indices: Sequence[int]) -> Matrix:
        return MatrixBlock(self.rows, self.matrix).numbers(indices)

    def texts(self, index: int, rows: Indices | None = None) -> tuple[Indices, list[str]]:
        if index in self.text:
            codes, values = distinct(self.text[index])
        else:
            codes, values = MatrixBlock(self.rows, self.matrix).texts(index)
        return codes if rows is None else codes[rows], values


def arff_table(opener: Opener, size: int, layout: Layout) -> Table:
    """An ARFF file of `size` bytes. A nominal column of 0 and 1 is a column of numbers."""
    lines = _lines(opener, layout)
    header, dates, outputs = _header(lines)
    is_sparse = next(lines, (0, ""))[1].startswith("{")
    try:
        attributes = liac_arff.load(header)["attributes"]
    except (liac_arff.ArffException, IndexError):
        raise InputError("its attributes need a name of their own, and a type") from None
    names = [name for name, _ in attributes]
    nominal = {
        at: [value or "" for value in kind] or [""]
        for at, (_, kind) in enumerate(attributes)
        if isinstance(kind, list) and kind != ["0", "1"]
    }
    # What a sparse row means where it leaves a column out.
    implied = {at: "" for at, (_, kind) in enumerate(attributes) if kind == "STRING"}
    implied |= {at: kind[0] for at, kind in nominal.items()}

    def blocks(*_: Sequence[int]) -> Iterator[Block]:
        lines = _lines(opener, layout)
        _header(lines)
        rows = _rows(header, lines, is_sparse)
        width = len(implied) + SPARSE_ROW_CELLS if is_sparse else len(names)
        while some := dict(islice(rows, max(1, BLOCK_CELLS // 8 // width))):
            check_unpacked_size(max(some) * len(implied), size)
            if is_sparse:
                yield _sparse_block(some, implied, len(names))
            else:
                cells = [["" if cell is None else cell for cell in row] for row in some.values()]
                yield CellBlock(np.array(list(some)), np.array(cells, object))

    if (first := next(blocks(), None)) is None:
        raise InputError("there are no rows")
    text = {at for at in implied if holds_text(nominal.get(at) or first.texts(at)[1]) is not False}
    categorical = frozenset(at for at in nominal if not _is_boolean(nominal[at]))
    output = names.index(outputs) if outputs in names else None
    metadata = Metadata(dates=dates, categorical=categorical, output=output)
    return Table(names, True, blocks, first.texts, categorical | dates | text, metadata=metadata)


def _sparse_block(some: Mapping[int, Any], implied: Mapping[int, str], width: int) -> Block:
    rows = [{**implied, **row} for row in some.values()]
    values = [parse_number("" if cell is None else cell) for row in rows for cell in row.values()]
    columns = np.array([index for row in rows for index in row], np.int64)
    starts = np.cumsum([0, *map(len, rows)])
    matrix = sparse.csr_array((values, columns, starts), (len(rows), width), np.float64)
    matrix.sort_indices()
    text = {index: [row[index] or "" for row in rows] for index in implied}
    return _SparseBlock(np.array(list(some)), matrix, text)


def _is_boolean(values: Sequence[str]) -> bool:
    return {value.lower() for value in values} in ({"true", "false"}, {"0", "1"})


def _lines(opener: Opener, layout: Layout) -> Lines:
    """The lines that are neither blank nor comments, with their numbers."""
    number = last = layout.skip_rows or 0
    is_data = False
    for piece in text_pieces(opener, layout):
        for line in map(str.strip, piece.decode().split("\n")[:-1]):
            number += 1
            if line and not line.startswith("%"):
                yield number, line
                last, is_data = number, is_data or line[:5].lower() == "@data"
            check_blank_rows(number - last, number, layout.private and is_data)


def _header(lines: Lines) -> tuple[list[str], frozenset[int], str]:
    """The header in the form that the library reads, the columns of dates, and KEEL's output."""
    attributes: list[str] = []
    dates, output = set[int](), ""
    for number, line in lines:
        keyword, *rest = line.split(None, 1)
        keyword = keyword.lower()
        if keyword == "@data":
            return ["@relation table", *attributes, "@data"], frozenset(dates), output
        if keyword in ("@output", "@outputs"):
            output = "".join(rest)
        elif found := ATTRIBUTE.match(line):
            name, kind = found[1], found[2].lower()
            if kind not in TYPES and not kind.startswith("{"):
                raise error_at(f"attribute {name} has the type {kind}, which is not read", number)
            if kind == "date":
                dates.add(len(attributes))
            attributes.append(f"@attribute {name} {TYPES.get(kind, _tight(found[2]))}")
        elif keyword not in ("@relation", "@input", "@inputs"):
            raise error_at("a line of its header is not an ARFF declaration", number)
        if len(attributes) > MAX_COLUMNS:
            raise InputError(f"it has more columns than the limit of {MAX_COLUMNS:,}")
    raise InputError("it has no @data line")


def _tight(line: str) -> str:
    """A list of values without the spaces before its commas, which the library refuses."""
    return re.sub(r"""('(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")|(?<!\s)\s++(?=[,}])""", r"\1", line)


def _rows(header: list[str], lines: Lines, is_sparse: bool) -> Iterator[tuple[int, Any]]:
    """Each row's number, and its values: a list, or if it is sparse a dictionary."""
    number = 0

    def text() -> Iterator[str]:
        nonlocal number
        yield from header
        for number, line in lines:
            if line.startswith("{") != is_sparse:
                raise error_at("it has both sparse and dense rows", number)
            # KEEL's other mark for a missing value.
            yield (_tight(line) if " ," in line else line).replace("<null>", "?")

    kind = liac_arff.LOD_GEN if is_sparse else liac_arff.DENSE_GEN
    try:
        for row in liac_arff.load(text(), return_type=kind)["data"]:
            yield number, row
    except liac_arff.ArffException as error:
        causes = {
            liac_arff.BadNominalValue: "a value that its attribute does not list",
            liac_arff.BadNumericalValue: "text in a numeric attribute",
        }
        cause = causes.get(type(error), "too few or too many values, or a misplaced quote")
        raise error_at(f"a row has {cause}", number) from None
