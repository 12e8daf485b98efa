"""Weights, offsets, constants and missing values that must not change an answer."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from support.references import assert_certifies, classes, pooled_distance, pooled_svm

from nashplane import Ball, Ellipsoid, Hull, Lp, NashSVC, load_model, solve, solve_ramp
from nashplane.cli.main import main
from nashplane.models.document import Model
from nashplane.rows.memory import Rows
from nashplane.rows.sharded import ShardedStore


def sharded(rows, weights=None):
    parts = np.array_split(np.arange(rows.shape[0]), 2)
    shards = [Rows(rows[at], None if weights is None else weights[at]) for at in parts]
    return ShardedStore(lambda function: [function(each) for each in shards])


def apart(seed, count=100, size=8):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(count, size)) + 2.5, rng.normal(size=(count, size))


@pytest.mark.parametrize("seed", range(10, 20))
def test_a_hard_margin_ignores_weights(seed):
    parts = apart(seed)
    result = solve(*(Hull(part, weights=0.7 ** np.arange(100)) for part in parts))
    assert_certifies(result, 2.5926077 if seed == 14 else pooled_distance(*parts))


@pytest.mark.parametrize("store", [Rows, sharded, lambda *p: Rows(sparse.csr_array(p[0]), p[1])])
@pytest.mark.parametrize("offset", [1.7e9, 1e15])
@pytest.mark.parametrize("count", [100, 5000])
def test_a_hard_margin_ignores_offsets(count, offset, store):
    parts = [part + offset for part in apart(0, count)]
    parts[0] += 1
    weights = 10 ** np.random.default_rng(0).uniform(-3, 3, count)
    result = solve(*(Hull(store(part, weights)) for part in parts))
    assert_certifies(result, solve(*(Hull(part - offset) for part in parts), tol=1e-9).upper)


@pytest.mark.parametrize("store", [Rows, sharded])
def test_rows_that_tie_far_from_zero_are_not_averaged(store):
    first, second = np.array([[0.0, 1], [1, 0]]), np.array([[0.0, 0], [-1, -1]])
    result = solve(Hull(store(first + 8e15)), Hull(store(second + 8e15)))
    assert_certifies(result, 0.5**0.5)


def test_a_running_sum_forgets_the_heavy_rows_that_passed_through_it():
    rng = np.random.default_rng(0)
    rows, weights = rng.normal(size=(20_000, 3)), 10 ** rng.uniform(-15, 15, 20_000)
    store = Rows(rows, weights)
    for normal in rng.normal(size=(30, 1, 3)):
        order = np.argsort(rows @ normal[0])
        taken = np.diff(np.minimum(weights[order].cumsum(), 1e-3), prepend=0)
        expected = taken @ rows[order] / 1e-3
        assert store.tails(normal, 1e-3).points[0] == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("nu", [None, "auto"])
def test_a_constant_time_stamp_hides_nothing(nu, standardize):
    result = solve(Hull([[1, 1.7e15]]), Hull([[0, 1.7e15]]), nu=nu, standardize=standardize)
    assert_certifies(result, 2 if standardize else 1)
    assert [*result.coef, result.intercept] == pytest.approx([2, 0, -1])
    assert np.array_equal(result.points, [[1, 1.7e15], [0, 1.7e15]])


@pytest.mark.parametrize("size", [1e13, 1e30])
def test_a_wide_column_does_not_make_a_narrow_one_overlap(size):
    result = solve(Hull([[1, size], [1, -2 * size]]), Hull([[0, 3 * size], [0, -size]]))
    assert result.status != "overlapping"
    assert result.lower == pytest.approx(1)


@pytest.mark.parametrize("seed", range(5))
def test_an_overlap_is_found_in_columns_of_any_size(seed):
    parts = [part * [1e-7, 1, 1e7, 1e3] for part in classes(seed, shift=0)]
    assert solve(*map(Hull, parts)).status == "overlapping"


CONSTANTS = [
    (1.0, [0.9999999999999999, 1.0]),
    (1.0, [0.9999999999999999]),
    (14.62, np.float32([14.62])),
    (1 / 3, np.float32([1 / 3])),
    (1.0, np.float32([0.99999994, 1, 1.0000001])),
]


def with_constant(parts, ours, theirs):
    values = (ours, theirs)
    return [np.c_[part, np.resize(own, len(part))] for part, own in zip(parts, values, strict=True)]


@pytest.mark.parametrize(("ours", "theirs"), CONSTANTS)
@pytest.mark.parametrize(
    "train",
    [
        lambda *hulls: solve(*hulls, nu="auto", standardize=True),
        lambda *hulls: solve(*hulls, Lp(1), nu=0.7, standardize=True),
        lambda *hulls: solve(*hulls, nu="auto"),
        lambda *hulls: solve(*hulls, C=1),
        solve_ramp,
    ],
)
def test_a_column_that_is_constant_up_to_rounding_changes_nothing(train, ours, theirs):
    parts = classes(4)
    plain, result = train(*map(Hull, parts)), train(*map(Hull, with_constant(parts, ours, theirs)))
    assert result.reason == plain.reason
    assert result.coef[-1] == 0
    assert result.coef[:-1] == pytest.approx(plain.coef, rel=0.02, abs=0.02)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ([[14.62]], np.float32([[14.62]])),
        ([[0, 1.0], [1, 1.0]], [[0, 1 + 1e-9], [1, 1 + 1e-9]]),
        ([[0, 1.7e9], [1, 1.7e9]], [[0, 1.7e9 + 1], [1, 1.7e9 + 1]]),
        ([[0, 1.7e15], [1, 1.7e15]], [[0, 1.7e15 + 1], [1, 1.7e15 + 1]]),
    ],
)
def test_a_small_real_difference_separates(first, second):
    result = solve(Hull(first), Hull(second))
    distance = abs(float(first[0][-1]) - float(second[0][-1]))
    assert result.status == "separated"
    assert (result.lower, result.upper) == pytest.approx((distance, distance), rel=1e-9)


def test_the_upper_bound_covers_the_rounding_of_a_constant_column():
    parts = with_constant([np.array([[0.0], [1]])] * 2, 14.62, np.float32([14.62]))
    result = solve(*map(Hull, parts))
    assert result.upper >= parts[0][0, 1] - parts[1][0, 1] > 0
    assert (result.status, "constant column" in result.reason) == ("overlapping", True)


def command(capsys, *arguments):
    code = main(["solve", *arguments, "--model", "model.json", "--json"])
    out, err = capsys.readouterr()
    assert code == 0, err
    return json.loads(out), load_model("model.json"), err


@pytest.mark.parametrize("flags", [[], ["--loss", "ramp"]])
def test_the_command_separates_at_the_dose_and_not_the_total(flags, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").write_text("dose,total\n5,1.0\n6,1.0\n7,1.0\n")
    (tmp_path / "b.csv").write_text("dose,total\n1,0.9999999999999999\n2,1.0\n3,1.0\n")
    _, model, _ = command(capsys, "a.csv", "b.csv", *flags)
    assert model.coef_[0, 1] == 0
    assert -model.intercept_[0] / model.coef_[0, 0] == pytest.approx(4, abs=1e-3)


@pytest.mark.parametrize("flags", [[], ["--loss", "ramp"]])
def test_a_constant_in_two_precisions_is_no_site_artefact(flags, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    first, second = (
        pd.DataFrame(part, columns=list("abcd")).assign(e=14.62) for part in classes(4)
    )
    first.astype(np.float32).to_parquet("a.parquet")
    second.to_csv("b.csv", index=False)
    _, model, warnings = command(capsys, "a.parquet", "b.csv", *flags)
    assert model.coef_[0, -1] == 0
    assert "by itself" not in warnings


def test_the_c_form_gives_its_model_where_the_hulls_all_but_touch(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    parts = [rng.lognormal(mean, 1, (1000, 2)) for mean in (9.7, 9.2)]
    for name, part in zip(("a.npy", "b.npy"), parts, strict=True):
        np.save(name, part)
    found, model, _ = command(capsys, "a.npy", "b.npy", "--C", "1")
    least = pooled_svm(parts[0] / 1e4, parts[1] / 1e4, 1e4) / 1e4
    assert found["objective"] == pytest.approx([least, least], rel=1e-6)
    assert abs(model.decision_function(parts[0]).mean()) > 0.1


@pytest.mark.slow
@pytest.mark.parametrize("offset", [2020, 20_240_101, 1.7e9])
@pytest.mark.parametrize("width", [20, 600])
def test_sparse_rows_with_an_offset_column_act_as_dense_ones(width, offset):
    rng = np.random.default_rng(0)
    parts = [
        np.c_[np.eye(width)[rng.integers(width, size=400)], offset + rng.normal(mean, 2, 400)]
        for mean in (2, -2)
    ]
    dense, compressed = ([Hull(kind(p)) for p in parts] for kind in (np.array, sparse.csr_array))
    ours, theirs = (solve(*hulls, nu=0.5, standardize=True) for hulls in (compressed, dense))
    assert ours.scale[-1] == pytest.approx(np.std(np.vstack(parts)[:, -1] - offset), rel=1e-6)
    assert ours.status == theirs.status == "separated"
    assert ours.upper == pytest.approx(theirs.upper, rel=2e-6)
    assert ours.rounds <= 1.5 * theirs.rounds
    ours, theirs = (solve_ramp(*hulls) for hulls in (compressed, dense))
    assert ours.training_error == pytest.approx(theirs.training_error, abs=0.02)
    assert ours.training_error < 0.2


@pytest.mark.parametrize(
    ("ours", "theirs", "distance"),
    [
        ([400, 410], [410, 400], 2**0.5),
        ([400.0, 410.0], ["410", "400"], 2**0.5),
        (["a", 1], [1, "a"], 2**0.5),
        ([("a", 1), ("a", 2)], [("a", 2), ("a", 1)], 2**0.5),
        (None, [1, 0], 2**0.5),
        ([1, 0], None, 2**0.5),
        (None, ["b", "a"], np.hypot(58, 60)),
        (None, [410, 400], np.hypot(58, 60)),
        (["tails", "heads"], ["heads", "tails"], 2**0.5),
    ],
)
def test_frames_are_matched_by_labels_of_any_type(ours, theirs, distance):
    frames = pd.DataFrame([[60, 1]], columns=ours), pd.DataFrame([[2, 61]], columns=theirs)
    assert_certifies(solve(*map(Hull, frames)), distance)


def test_an_array_is_matched_by_position_even_with_shuffled_numbers():
    frame = pd.DataFrame([[61, 2]], columns=[1, 0])
    assert_certifies(solve(Hull([[60, 1]]), Hull(frame)), 2**0.5)


@pytest.fixture
def table():
    return np.vstack(classes(5)), np.repeat([1, -1], [30, 40])


def saved_copy(frame, y, path):
    Model.of(solve(Hull(frame[y > 0]), Hull(frame[y < 0]), nu=0.7)).write(path)
    return load_model(path)


@pytest.mark.parametrize("labels", [[400, 410, 420, 430], [3, 2, 1, 0], None])
def test_models_find_numbered_columns_by_name(labels, table, tmp_path):
    frame, y = pd.DataFrame(table[0], columns=labels), table[1]
    turned, models = frame[frame.columns[::-1]], [NashSVC().fit(frame, y)]
    if labels:
        models.append(saved_copy(frame, y, tmp_path / "model.json"))
    for model in models:
        assert model.decision_function(turned) == pytest.approx(model.decision_function(frame))
        if labels:
            assert np.array_equal(model.scorer().rows(turned), table[0])


def with_na(rows, dtype):
    frame = pd.DataFrame(rows).astype(dtype)
    frame.iloc[3, 1] = pd.NA
    return frame


@pytest.mark.parametrize(
    "spoil",
    [
        lambda rows: np.ma.masked_equal(rows, rows[3, 1]),
        lambda rows: list(np.ma.masked_equal(rows, rows[3, 1])),
        lambda rows: with_na(rows, "Float64"),
        lambda rows: with_na(rows, object),
        lambda rows: with_na(rows, object).to_numpy(),
    ],
)
def test_missing_values_are_refused_as_such(spoil, table, tmp_path):
    rows, y = table
    fitted, saved = NashSVC().fit(rows, y), saved_copy(rows, y, tmp_path / "model.json")
    uses = [Hull, lambda X: NashSVC().fit(X, y), fitted.predict, saved.predict]
    for use in [*uses, fitted.scorer().rows]:
        with pytest.raises(ValueError, match="no missing values"):
            use(spoil(rows))
        use(np.ma.masked_array(rows))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    "outer",
    [
        lambda axis: np.char.mod("%.7g", np.outer(axis, axis)).astype(float),
        lambda axis: np.outer(axis.astype(np.float32), axis.astype(np.float32)),
    ],
)
def test_a_flat_covariance_is_accepted_within_its_rounding(outer, seed):
    axis = np.random.default_rng(seed).normal(size=6) * np.geomspace(0.1, 10, 6)
    result = solve(Ellipsoid(outer(axis)), Ball(0, center=3 * axis))
    assert result.upper == pytest.approx(2 * np.linalg.norm(axis), rel=1e-5)


def test_a_covariance_beyond_its_rounding_is_refused_with_the_figure():
    with pytest.raises(ValueError, match=r"eigenvalue -0\.0001, and rounding explains at most -4e"):
        Ellipsoid([[1, 1.0001], [1.0001, 1]])
    with pytest.raises(ValueError, match=r"symmetric.*differ by 0\.1,"):
        Ellipsoid([[1, 0.1], [0.2, 1]])
