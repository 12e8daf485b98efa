"""Tables with a sample in each column."""

import numpy as np
import pandas as pd
import pytest
from support.tables import encoded, patients, read, refusal, write

from nashplane.tables.formats import open_table
from nashplane.tables.options import Layout
from nashplane.tables.transposed import transposition_hint

FRAME = patients(6).rename(index="s{}".format)
TURNED = FRAME.T.rename_axis("feature")


@pytest.mark.parametrize(
    "save",
    [
        TURNED.to_csv,
        lambda path: TURNED.to_csv(path, sep="\t", index_label=False),
        lambda path: TURNED.to_csv(path, header=False),
        lambda path: TURNED.to_excel(path, engine="openpyxl"),
        TURNED.astype(str).to_parquet,
    ],
)
def test_the_rows_come_back(save):
    save("t.xlsx")
    source, reference = read("t.xlsx", transpose=True), encoded(FRAME)
    assert source.columns == tuple(reference)
    np.testing.assert_array_equal(source.matrix(), reference)


def test_matrices_with_no_names():
    matrix = np.random.default_rng(0).normal(size=(3, 5))
    np.save("t.npy", matrix)
    np.savetxt("t.txt", matrix)
    for path in ("t.npy", "t.txt"):
        np.testing.assert_array_equal(read(path, transpose=True).matrix(), matrix.T)


def test_a_short_row_is_named():
    write("t.csv", "gene,a,b,c\ng1,1,2,3\ng2,4,5\n")
    assert refusal("t.csv", transpose=True).endswith("(row 3)")


def test_a_private_table_is_not_transposed():
    TURNED.to_csv("t.csv")
    assert "a row for each sample" in refusal("t.csv", transpose=True, private=True)


def hint(frame, label=None):
    frame.to_csv("t.csv")
    return transposition_hint(open_table("t.csv", Layout()), [label] if label else [])


def test_the_hint_is_for_tables_that_look_transposed():
    random = np.random.default_rng(0)
    levels = random.normal(size=(30, 40)) + 5 * random.normal(size=40)
    samples = pd.DataFrame(levels).rename(index="s{}".format, columns="g{}".format)
    assert "--transpose" in hint(samples.T)
    assert not hint(samples)
    assert not hint(samples - samples.mean())
    assert "--transpose" in hint(TURNED, "Ward")
    assert not hint(FRAME, "ward")
