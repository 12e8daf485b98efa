"""A known format that is not read is refused by its name."""

import gzip
import pickle
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from scipy.io import netcdf_file, savemat
from support.tables import patients, read, refusal, write

FRAME = patients(5)


def database(path):
    with closing(sqlite3.connect(path)) as connection:
        FRAME.to_sql("rows", connection)


@pytest.mark.parametrize(
    ("save", "name"),
    [
        (lambda path: savemat(path, {"x": [1]}, appendmat=False), "MATLAB"),
        (lambda path: netcdf_file(path, "w").close(), "NetCDF"),
        (lambda path: write(path, b"\x89HDF\r\n\x1a\n\0"), "HDF5"),
        (lambda path: write(path, b"\0\1\0\0Standard ACE DB\0"), "Access"),
        (database, "SQLite"),
        (FRAME.to_pickle, "pickle"),
        (FRAME.to_feather, "Feather"),
        (FRAME.to_json, "JSON"),
        (FRAME.to_html, "HTML"),
        (lambda path: write(path, gzip.compress(b"x\n1\n")), "compressed"),
    ],
)
def test_by_its_first_bytes(save, name):
    save("table")
    assert name in refusal("table")


@pytest.mark.parametrize("name", ["t.rds", "t.RData"])
def test_by_its_ending(name):
    assert "an R data file" in refusal(write(name, gzip.compress(b"RDX3\nX\n")))


def test_a_pickle_is_not_run():
    class Marker:
        def __reduce__(self):
            return Path.touch, (Path("loaded"),)

    assert "pickle" in refusal(write("t.pkl.gz", gzip.compress(pickle.dumps(Marker(), 0))))
    assert not Path("loaded").exists()


@pytest.mark.parametrize("first", ["PAR1", "ORC1", "X", "DUCK"])
def test_text_is_not_mistaken_for_another_format(first):
    assert read(write("t.mat", f"{first},y\n1,2\n")).count == 1
