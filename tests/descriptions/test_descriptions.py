"""Sets and spaces read from files and from inline words."""

from pathlib import Path

import numpy as np
import pytest

from nashplane import Ball, InputError, Lebesgue, Lp, Mahalanobis, Sobolev, descriptions, solve
from nashplane.descriptions import read_set, read_space

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.fixture(autouse=True)
def _in_a_folder_with_arrays(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("s.csv").write_bytes(b'\xef\xbb\xbf"4",0\r\n0, 9\r\n\r\n')
    Path("grid.txt").write_text("0\n1\n3\n4\n")
    Path("commas.csv").write_text("6,25;0\n0;9,5\n")
    Path("row.csv").write_text("0,1,3,4\n")
    Path("headed.csv").write_text("x,y\n4,0\n0,9\n")
    Path("broken.csv").write_text("1\n#DIV/0!\n2\n")
    np.save("s.npy", np.diag([4, 9]))
    np.save("objects.npy", np.array([{}]))


def test_version_1_files_give_the_satellites_clearance():
    result = solve(read_set(FIXTURES / "first.toml"), read_set(FIXTURES / "second.json"))
    assert result.columns == ("x", "y", "z")
    assert result.upper == pytest.approx(12.449310, rel=2e-6)


@pytest.mark.parametrize(
    ("word", "distance"),
    [
        ("ball:1", 9),
        ("Ball: radius = .5, p = inf, center = [2, 0]", 7.5),
        ("ball:1,p=3,metric=s.csv", 9.5),
        ("box:2", 8),
        ("box:radius=[1,5],center=[3,0]", 6),
        ("box:low=[0,4],high=7", 5),
        ("ellipsoid:s.npy", 8),
        ("ellipsoid:commas.csv", 7.5),
        ("ellipsoid:covariance=[[4,0],[0,9]],center=[1,0]", 7),
        ("polytope:A=[[1,1],[1,-1],[-1,0]],b=[3,3,0]", 7),
    ],
)
def test_inline_sets(word, distance):
    assert solve(read_set(word), Ball(0, center=[10, 0])).upper == pytest.approx(distance)


@pytest.mark.parametrize(
    ("word", "p", "space"),
    [
        ("lp", None, Lp(2)),
        ("lp", np.inf, Lp(np.inf)),
        ("lp:3,weights=[1,2,3,4]", 3, Lp(3, [1, 2, 3, 4])),
        ("lebesgue:grid=grid.txt", 1, Lebesgue(1, [0, 1, 3, 4])),
        ("lebesgue:grid=row.csv", 1, Lebesgue(1, [0, 1, 3, 4])),
        ("sobolev:shape=2x2,length=0.1", None, Sobolev(shape=(2, 2), length=0.1)),
        ("sobolev:grid=[[0,1],[0,3]]", 3, Sobolev(3, ([0, 1], [0, 3]))),
        (f"mahalanobis:{(np.eye(4) + 1).tolist()}", None, Mahalanobis(np.eye(4) + 1)),
    ],
)
def test_inline_spaces(word, p, space):
    point = np.array([1, -2, 0.5, 3])
    assert read_space(word, p).norm(point) == space.norm(point)


def test_p_cannot_be_given_twice():
    for word in ("lp:p=3", "lp:3"):
        with pytest.raises(InputError, match="sets p itself"):
            read_space(word, 2)


def test_arrays_are_found_beside_the_file_and_windows_text_is_read(monkeypatch):
    path = Path("Set.TOML").resolve()
    path.write_bytes(b'\xef\xbb\xbfkind = "ellipsoid"\r\ncovariance = "s.csv"\r\n')
    monkeypatch.chdir(FIXTURES)
    assert read_set(path).covariance.tolist() == [[4, 0], [0, 9]]


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("sphere:1", "ball, box, ellipsoid, polytope"),
        ("ball", "needs the field 'radius'"),
        ("ball:radios=1", "no field 'radios'"),
        ("ball:1,radius=2", "twice"),
        ("ball:0,5", "must be numbers"),
        ("ball:true", "must be a number"),
        ("ball:-1", "negative"),
        ("ball:1,p=[1,2]", "one number"),
        ("ball:1,center=[[1],[2,3]]", "rectangular"),
        ("box:radius=1,low=0", "low and high, or else"),
        ("box:radius=[1,2],center=[0,0,0]", "2 radii"),
        ("polytope:A=[[1]],b=[1]", "unbounded"),
        ("ellipsoid:missing.csv", "cannot read missing.csv"),
        ("ellipsoid:headed.csv", "headed.csv"),
        ("box:broken.csv", "broken.csv"),
        ("ellipsoid:objects.npy", "objects.npy"),
        ("missing.toml", "cannot read missing.toml"),
    ],
)
def test_bad_words_are_refused(word, message):
    with pytest.raises(InputError, match=message):
        read_set(word)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.toml", "", "kind must be"),
        ("a.toml", "kind = ball", "not valid TOML.*line 1"),
        ("a.toml", 'version = 2\nkind = "ball"', "newer release"),
        ("a.toml", 'kind = "box"\nradius = [1, 2]\ncolumns = ["x"]', "1 columns are named, of 2"),
        ("a.toml", 'kind = "ball"\nradius = 1\ncolumns = ["x", "x"]', "same name"),
        ("a.toml", 'kind = "ball"\nradius = 1\ncolumns = "x"', "list of names"),
        ("a.json", "[1]", "one object"),
        ("a.json", '{"kind": "ball", "radius": 1, "radius": 2}', "twice"),
        ("a.json", '{"kind": "ball", "radius": NaN}', "NaN"),
        ("a.json", '{"kind": "ball", "radius": 1' + "0" * 400 + "}", "must be a number"),
        ("a.json", "[" * 100_000, "nested too deeply"),
        ("a.toml", "radius = " + "[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_files_are_refused(name, text, message):
    Path(name).write_text(text)
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        read_set(name)


def test_an_oversized_file_is_refused():
    Path("big.json").write_bytes(b" " * (descriptions.MAX_BYTES + 1))
    with pytest.raises(InputError, match="exceeds 16 MiB"):
        read_set("big.json")
