import bz2
import gzip
import lzma
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file
from support.tables import encoded, patients, read, refusal, write

from nashplane.columns.limits import MAX_CATEGORIES, MAX_COLUMNS
from nashplane.sources.table import read_site
from nashplane.tables import columnar, grid
from nashplane.tables.formats import open_table, read_cells
from nashplane.tables.options import Layout

FRAME = patients(300)
MATRIX = np.random.default_rng(0).normal(size=(6, 3)).round(3)


def zipped(content):
    with zipfile.ZipFile("draft.zip", "w") as archive:
        archive.writestr("inner", content)
    return Path("draft.zip").read_bytes()


PACKERS = {
    "": bytes,
    ".gz": gzip.compress,
    ".bz2": bz2.compress,
    ".xz": lzma.compress,
    ".zst": lambda content: pa.compress(content, "zstd", asbytes=True),
    ".zip": zipped,
}


@pytest.mark.parametrize("packing", PACKERS)
@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
def test_named_formats_agree(suffix, packing, monkeypatch):
    for module in (columnar, grid):
        monkeypatch.setattr(module, "BLOCK_CELLS", 400)
    save = {"csv": FRAME.to_csv, "parquet": FRAME.to_parquet, "xlsx": FRAME.to_excel}[suffix]
    save(f"plain.{suffix}", index=True)
    path = write(f"t.{suffix}{packing}", PACKERS[packing](Path(f"plain.{suffix}").read_bytes()))
    source, reference = read(path), encoded(FRAME)
    assert source.columns == tuple(reference)
    np.testing.assert_array_equal(source.matrix(), reference)


@pytest.mark.parametrize("name", ["t.parquet", "t.xlsx", "t.npy", "t.npz", "t.csv.gz", "t.csv.xz"])
def test_a_file_that_is_cut_short_is_refused(name):
    FRAME.to_parquet("t.parquet")
    FRAME.to_excel("t.xlsx")
    np.save("t.npy", MATRIX)
    np.savez("t.npz", MATRIX)
    FRAME.to_csv("t.csv.gz")
    FRAME.to_csv("t.csv.xz")
    write(name, Path(name).read_bytes()[:-40])
    assert any(cause in refusal(name) for cause in ("damaged", "cut short"))


def test_parquet_types():
    types = {"ok": [True, False], "n": ["1.5", "2"], "kind": pd.Categorical(["b", "a"])}
    pd.DataFrame(types).to_parquet("t.parquet")
    np.testing.assert_array_equal(read("t.parquet").matrix(), [[1, 1.5, 0, 1], [0, 2, 1, 0]])
    pd.DataFrame({"x": [1.0, None], "y": [1, 2], "tags": [[1], [2]]}).to_parquet("t.parquet")
    assert "'x' has an empty cell" in refusal("t.parquet", ignore=("tags",))
    assert "neither a number nor text" in refusal("t.parquet", ignore=("x",))


def test_parquet_is_streamed():
    values = np.random.default_rng(0).normal(size=(40_000, 8))
    pd.DataFrame(values).add_prefix("x").to_parquet("t.parquet", row_group_size=1000)
    before = pa.total_allocated_bytes()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(columnar, "BLOCK_CELLS", 8000)
        blocks = open_table("t.parquet", Layout()).blocks(range(8), ())
        held = max(pa.total_allocated_bytes() - before for _ in blocks)
    assert held < values.nbytes / 2


def test_a_sheet_is_chosen_only_when_there_is_no_doubt():
    book = openpyxl.Workbook()
    book.active["A1"] = "Read me first"
    sheet = book.create_sheet("Cases")
    sheet["B2"] = "Cases of May"
    for row in ([], [None, "x", "y"], [None, 1.234, 2], [None, "3", 4]):
        sheet.append(row)
    book.save("t.xlsx")
    np.testing.assert_array_equal(read("t.xlsx").matrix(), [[1.234, 2], [3, 4]])
    book.create_sheet("Controls").append([5, 6])
    book.save("t.xlsx")
    assert "'Cases', 'Controls': choose one with --sheet" in refusal("t.xlsx")
    np.testing.assert_array_equal(read("t.xlsx", sheet="controls").matrix(), [[5, 6]])


def test_numpy_files():
    np.save("t.npy", MATRIX.astype(np.float32))
    source = read("t.npy")
    assert (source.columns, source.matrix().dtype) == ((), np.float32)
    assert not source.matrix().flags.owndata
    np.save("images.npy", np.arange(12).reshape(2, 2, 3))
    np.testing.assert_array_equal(read("images.npy").matrix(), np.arange(12).reshape(2, 6))
    np.save("records.npy", FRAME.to_records(index=False, column_dtypes={"ward": "U5"}))
    np.testing.assert_array_equal(read("records.npy").matrix(), encoded(FRAME))
    sparse.save_npz("sparse.npz", sparse.csc_array(MATRIX))
    np.testing.assert_array_equal(read("sparse.npz").matrix().toarray(), MATRIX)
    np.savez("labelled.npz", X=MATRIX, y=[1, -1] * 3)
    np.testing.assert_array_equal(
        read_site("labelled.npz", find_label=True)["-1"].matrix(), MATRIX[1::2]
    )
    np.save("gap.npy", [[1, 2], [3, np.nan]])
    assert refusal("gap.npy").endswith("remove the row (row 2)")


def test_pickles_are_never_loaded():
    class Marker:
        def __reduce__(self):
            return Path.touch, (Path("loaded"),)

    np.save("t.npy", np.array([Marker()]))
    np.savez("t.npz", np.array([Marker()]))
    assert "Python objects" in refusal("t.npy")
    assert "Python objects" in refusal("t.npz")
    assert not Path("loaded").exists()


@pytest.mark.parametrize("zero_based", [False, True])
def test_libsvm_text_without_an_extension(zero_based):
    dump_svmlight_file(MATRIX, [1, -1] * 3, "rows", zero_based=zero_based, comment="made here")
    classes = read_site("rows", find_label=True)
    assert list(classes) == ["-1", "1"]
    np.testing.assert_allclose(classes["1"].matrix().toarray(), MATRIX[::2])
    assert "one is needed here" in refusal("rows")
    assert read("rows", only_class="+1").count == 3


def test_a_bad_libsvm_line_is_found():
    assert refusal(write("t", "1 1:2\n\n1 2:3\n1 2:1 1:1\n1 1:1\n")).endswith("(row 4)")


def test_one_very_wide_row():
    row = np.arange(60_000) % 7 / 2
    write("t.csv", ",".join(f"g{i}" for i in range(len(row))) + "\n" + ",".join(map(str, row)))
    np.testing.assert_array_equal(read("t.csv").matrix(), [row])


def test_limits():
    assert f"limit of {MAX_COLUMNS:,}" in refusal(write("t", f"1 {10 * MAX_COLUMNS}:1\n"))
    assert f"limit of {MAX_COLUMNS:,}" in refusal(write("t.csv", "1," * MAX_COLUMNS + "1"))
    notes = "".join(f"1,note {i // 2}\n" for i in range(2 * MAX_CATEGORIES + 2))
    message = refusal(write("t.csv", "x,remark\n" + notes))
    assert f"'remark' has more than the limit of {MAX_CATEGORIES:,}" in message


def test_small_tables_as_text():
    write("t.csv", "Column;LOW_end;values\nage;1,5;\njob;;a|b\n")
    assert read_cells("t.csv", numeric=["low end"]) == [
        {"column": "age", "low end": "1.5", "values": ""},
        {"column": "job", "low end": "", "values": "a|b"},
    ]
