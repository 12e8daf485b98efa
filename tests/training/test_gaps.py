"""Gaps take the joint mean, and the coordinator chooses columns, with no site restarting."""

from dataclasses import replace

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from support.privacy import classes, private_player
from support.services import local
from support.sites import FEATURES, holder_of, hospitals, pooled_svm, saved, study

from nashplane import Hull, InputError, fit, solve
from nashplane.errors import RefusedError
from nashplane.protocol import Request
from nashplane.protocol.game import Describe, Description, Extreme

pytestmark = pytest.mark.filterwarnings("ignore::nashplane.models.fitting.SiteWarning")
TABLE = study()
EXACT = {"label": "disease", "C": 1, "tol": 1e-9}


def with_gaps(table, share=0.2, columns=FEATURES, seed=0):
    gaps = np.random.default_rng(seed).random((len(table), len(columns))) < share
    return table.assign(
        **{name: table[name].mask(at) for name, at in zip(columns, gaps.T, strict=True)}
    )


def players(tables):
    return [local(holder_of(path), name=path) for path in saved(tables).split()]


def test_a_gap_takes_the_mean_over_all_sites_and_classes():
    sites = [with_gaps(each, seed=at) for at, each in enumerate(hospitals(TABLE))]
    sites[2] = sites[2].assign(dose=np.nan)
    pooled = pd.concat(sites)
    means = pooled[FEATURES].mean()
    result = fit(saved(sites).split(), **EXACT).results[0]
    np.testing.assert_allclose(result.fill, means, rtol=1e-12)
    np.testing.assert_allclose(result.gaps, pooled[FEATURES].isna().mean())
    np.testing.assert_allclose(result.coef, pooled_svm(pooled.fillna(means)), atol=1e-4)
    standardised = fit(players(sites), nu=0.8, standardize=True).results[0]
    np.testing.assert_allclose(standardised.scale, pooled[FEATURES].fillna(means).std(ddof=0))


def test_a_gap_in_text_takes_the_shares_of_every_sites_categories():
    wards = [["east", None, "west"], ["north", "east", None, None], [None]]
    parts = [TABLE.iloc[at::3].assign(ward=np.resize(own, 80)) for at, own in enumerate(wards)]
    model, pooled = fit(saved(parts).split(), **EXACT), pd.concat(parts, ignore_index=True)
    coded = pd.get_dummies(pooled.ward, prefix="ward", prefix_sep="=", dtype=float)
    coded = coded.mask(pooled.ward.isna(), axis=0)
    pooled = pooled.join(coded.fillna(coded.mean()))
    expected = pooled_svm(pooled, columns=model.columns)
    np.testing.assert_allclose(model.results[0].coef, expected, atol=1e-4)


def test_gaps_made_at_random_cannot_raise_accuracy():
    """Each site holds one class, so its own mean would write the class into every gap."""
    table, accuracies = study(2000), []
    for share in (0, 0.3, 0.6):
        sites = [each for _, each in with_gaps(table, share).groupby("disease")]
        model = fit(sites, label="disease", C=1, cv=3)
        accuracies.append(model.results[0].cross_validated.accuracy)
    assert accuracies == sorted(accuracies, reverse=True)
    leaky = [each.fillna(each[FEATURES].mean()) for each in sites]
    found = fit(leaky, label="disease", C=1, holdout=0.5, seed=1).results[0].held_out
    assert found.accuracy > accuracies[0] + 0.03


def test_robust_gaps_are_intervals_over_the_columns_range():
    table = with_gaps(TABLE, 0.05, ["age"])
    result = fit(hospitals(table), missing="robust", **EXACT).results[0]
    low, high, is_gap = table.age.min(), table.age.max(), table.age.isna().to_numpy()
    rows, signs = (
        table[FEATURES].fillna((low + high) / 2).to_numpy(),
        np.where(table.disease == "sick", 1, -1),
    )
    w, b = cp.Variable(3), cp.Variable()
    worst = cp.multiply(signs, rows @ w + b) - is_gap * (high - low) / 2 * cp.abs(w[0])
    cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + cp.sum(cp.pos(1 - worst)))).solve("CLARABEL")
    np.testing.assert_allclose(result.coef, w.value, atol=1e-4)
    assert result.fill[0] == pytest.approx(table.age.mean())


def test_a_constant_column_with_gaps_gets_no_weight():
    table = with_gaps(study(40_000).assign(unit=37.3, blank=np.nan), columns=["unit"])
    model = fit([table[:100], table[100:]], label="disease")
    assert model.columns == [*FEATURES, "unit"]
    assert (model.results[0].coef[-1], model.results[0].fill[-1]) == (0, 37.3)


def test_the_output_says_what_was_filled_and_left_out(nashplane):
    table = TABLE.assign(dose=TABLE.dose.mask((TABLE.disease == "sick") & (TABLE.index < 120)))
    table.loc[[200, 201, 202], "disease"] = None
    for files in map(saved, ([table], [table[::3], table.drop(table.index[::3])])):
        ran = nashplane(f"solve {files} --label disease")
        assert "60 filled with joint means: dose 25%" in ran.out
        assert "3 rows left out" in ran.out
        assert "using     age, dose, level" in ran.out
        assert "'dose' is missing in 50% of class sick and 0% of class healthy" in ran.err
        found = nashplane(f"solve {files} --label disease --json").json
        assert (found["filled"], found["unlabelled"]) == ({"dose": 60}, 3)


def test_an_exact_site_with_gaps_plays_beside_a_private_one():
    first, second = classes((3000, 3000), dimension=3)
    table = with_gaps(pd.DataFrame(first + 3, columns=FEATURES))
    table.to_csv("s0.csv", header=False, index=False, na_rep="NA")
    (result,) = fit(["s0.csv", private_player(second + 3, epsilon=4)]).results
    np.testing.assert_allclose(result.fill, np.vstack([first, second]).mean(axis=0) + 3, atol=0.5)
    assert np.mean(np.r_[result.scores(first + 3), -result.scores(second + 3)] > 0) > 0.9


def test_gaps_at_random_get_no_warning():
    for seed in range(10):
        assert not fit(with_gaps(TABLE, seed=seed), **EXACT).warnings


def test_gaps_can_be_refused_from_afar_and_are_never_played_open():
    sites = players(hospitals(with_gaps(TABLE, columns=["dose"])))
    with pytest.raises(InputError, match=r"s0\.csv has gaps in 'dose'"):
        fit(sites, missing="refuse")
    with pytest.raises(RefusedError, match="does not say what fills them"):
        sites[0].ask(Request(Extreme(np.ones((1, 3))), label="sick")).result()
    with pytest.raises(InputError, match="NaN"):
        solve(Hull([[np.nan, 1], [2, 3]]), Hull([[0, 0]]))


@pytest.mark.parametrize("choice", [{"ignore": ["Dose", "own"]}, {"columns": ["age", "level"]}])
def test_running_sites_leave_columns_out(choice):
    tables = hospitals(with_gaps(TABLE, columns=["dose"]))
    sites = players([tables[0].assign(own=np.cos(tables[0].age)), *tables[1:]])
    with pytest.raises(InputError, match=r"only s0\.csv has 'own'"):
        fit(sites)
    model = fit(sites, C=1, tol=1e-9, **choice)
    assert model.columns == ["age", "level"]
    assert model.results[0].gaps is None
    expected = pooled_svm(TABLE, columns=model.columns)
    np.testing.assert_allclose(model.results[0].coef, expected, atol=1e-4)


@pytest.mark.parametrize(
    ("choice", "cause"),
    [
        ({"ignore": "height"}, "no site has a column 'height'"),
        ({"columns": ["age", "height"]}, "has no column 'height'"),
        ({"ignore": FEATURES}, "no column of s0.csv is left"),
    ],
)
def test_a_choice_of_columns_that_does_not_fit_is_refused(choice, cause):
    with pytest.raises(InputError, match=cause):
        fit(players(hospitals(TABLE)), **choice)


class Older:
    """A holder of a release that knows no view, and would ignore one."""

    def __init__(self, holder):
        self.holder = holder

    def answer(self, request):
        assert request.view is None
        answer = self.holder.answer(request)
        if isinstance(answer, Description) and isinstance(request.question, Describe):
            return replace(answer, serves=tuple(at for at in answer.serves if "View" not in at))
        return answer


@pytest.mark.parametrize(
    "setting",
    [
        {"ignore": "age"},
        {"cv": 3},
        {"holdout": 0.2},
        {"bootstrap": 40},
        {"kernel": "rbf"},
        {"balanced": True},
    ],
)
def test_an_older_site_plays_beside_gaps_and_is_refused_a_view_by_name(setting):
    saved([with_gaps(TABLE[:100]), TABLE[100:]])
    sites = [local(holder_of("s0.csv")), local(Older(holder_of("s1.csv")), name="old")]
    assert fit(sites).results[0].gaps.all()
    with pytest.raises(RefusedError, match=r"old cannot .* older release"):
        fit(sites, **setting)
