"""Any sites give the model of their pooled rows."""

import os
import threading
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.services import BACKENDS, Scripted, local
from support.sites import FEATURES, holder_of, hospitals, pooled_svm, saved, study

from nashplane import (
    Hull,
    InputError,
    PlayerError,
    Team,
    evaluate,
    fit,
    solve,
    solve_path,
    solve_ramp,
    usable_nu,
)
from nashplane.errors import FalseAnswerError
from nashplane.protocol import Batch, Replies

pytestmark = pytest.mark.filterwarnings("ignore::nashplane.models.fitting.SiteWarning")
TABLE = study()
SICK, HEALTHY = (TABLE[TABLE.disease == each][FEATURES] for each in ("sick", "healthy"))


def team(rows, count=3):
    rows = rows.sort_values("age")
    return Team(*(Hull(rows.iloc[at]) for at in np.array_split(np.arange(len(rows)), count)))


def watched(twists=None):
    """The hospitals' holders, which keep their requests, and their players."""
    holders = []
    for at, path in enumerate(saved(hospitals(TABLE)).split()):
        holders.append(Scripted(np.ones((1, 1)), (twists or {}).get(at)))
        holders[-1].holder = holder_of(path)
    return holders, [local(each, name=f"s{at}") for at, each in enumerate(holders)]


@pytest.mark.parametrize("backend", BACKENDS)
def test_teams_give_the_pooled_svm(backend):
    result = solve(team(SICK, 2), Hull(HEALTHY), C=1, tol=1e-8, backend=backend)
    np.testing.assert_allclose(result.coef, pooled_svm(TABLE), atol=2e-3)


@settings(max_examples=12)
@given(st.integers(0, 99), st.integers(2, 9))
def test_any_spread_of_the_rows_gives_the_pooled_svm(seed, count):
    table = study(80, seed=seed)
    random = np.random.default_rng(seed)
    chances = random.dirichlet(np.full(count, 0.5), 2)
    site = np.array([random.choice(count, p=chances[at % 2]) for at in range(len(table))])
    model = fit([part for _, part in table.groupby(site)], label="disease", C=1, tol=1e-8)
    assert model.classes == ["sick", "healthy"]
    np.testing.assert_allclose(model.results[0].coef, pooled_svm(table), atol=3e-3)


def test_every_function_of_two_parties_takes_teams():
    pooled, teams = (Hull(SICK), Hull(HEALTHY)), (team(SICK), team(HEALTHY))
    assert usable_nu(*teams) == pytest.approx(usable_nu(*pooled), abs=2e-3)
    for ours, theirs in zip(
        *(solve_path(*each, [0.6, 0.8]) for each in (teams, pooled)), strict=True
    ):
        assert ours.upper == pytest.approx(theirs.upper, rel=2e-6)
    ours, theirs = (solve_ramp(*each, radius=0.05) for each in (teams, pooled))
    assert ours.objective == pytest.approx(theirs.objective, rel=1e-3)
    assert evaluate(ours, *teams).accuracy == evaluate(ours, *pooled).accuracy


def test_three_classes_over_sites_that_hold_some_of_them():
    table = study(240, ("a", "b", "c"))
    site = np.where(table.disease == "a", table.age > 0, 2 * (table.dose > 0))
    site[(table.disease == "b") & (table.level > 0)] = 1
    model = fit([part for _, part in table.groupby(site)], label="disease", C=1, tol=1e-8)
    assert model.classes == ["a", "b", "c"]
    for result, pair in zip(model.results, ("ab", "ac", "bc"), strict=True):
        expected = pooled_svm(table[table.disease.isin([*pair])], pair[0])
        np.testing.assert_allclose(result.coef, expected, atol=3e-3)


def test_a_column_far_from_zero_costs_no_digits():
    table = TABLE.assign(age=(8 * TABLE.age).round() / 8)
    far = [each.assign(age=each.age + 2.0**40) for each in hospitals(table)]
    near, moved = (fit(each, label="disease", nu=0.6).results[0] for each in (table, far))
    assert moved.status == "separated"
    assert moved.upper == pytest.approx(near.upper, rel=2e-6)


def test_a_round_is_one_request_to_each_site():
    holders, players = watched()
    result = fit(players, nu=0.6).results[0]
    assert [len(each.requests) for each in holders] == [result.rounds] * 4
    assert [type(each.requests[-1].question) is Batch for each in holders] == [
        True,
        True,
        False,
        False,
    ]


def test_a_lost_site_is_named_and_the_run_resumes_without_asking_again():
    def vanish(turn, request, answer):
        if turn == 5:
            raise PlayerError("s1", "is gone")

    with pytest.raises(PlayerError, match="s1: is gone") as lost:
        fit(watched({1: vanish})[1], nu=0.6, checkpoint="run")
    holders, players = watched()
    result = fit(players, nu=0.6, checkpoint="run").results[0]
    assert lost.value.result.lower <= result.upper == fit(watched()[1], nu=0.6).results[0].upper
    assert len(holders[1].requests) == result.rounds - 2


def test_a_checkpoint_knows_its_sites_and_their_classes():
    sites = hospitals(TABLE)
    fit(sites, label="disease", checkpoint="run")
    with pytest.raises(InputError, match=r"other settings \(its classes\)"):
        fit(sites, label="disease", checkpoint="run", positive="healthy")
    sites[1] = sites[1].assign(dose=sites[1].dose + (sites[1].disease == "sick"))
    with pytest.raises(InputError, match="of table 2 have changed"):
        fit(sites, label="disease", checkpoint="run")


def test_each_answer_of_a_batch_is_vetted():
    def drop(turn, request, answer):
        return replace(answer, replies=answer.replies[:1]) if isinstance(answer, Replies) else None

    with pytest.raises(FalseAnswerError, match="s0: sent 1 answers, not 2"):
        fit(watched({0: drop})[1])


def test_a_site_of_several_classes_cannot_stand_for_one():
    players = watched()[1]
    with pytest.raises(InputError, match="s0 holds the classes 'healthy', 'sick'"):
        solve(players[0], players[3])


def test_the_limit_of_sites_and_their_threads():
    rows = np.random.default_rng(0).normal(size=(257, 700, 30))
    hulls, before, seen = [Hull(each) for each in rows], threading.active_count(), []
    with pytest.raises(InputError, match="257 sites are more than the limit of 256"):
        solve(Team(*hulls[:200]), Team(*hulls[200:]))
    count = lambda _: seen.append(threading.active_count() - before)  # noqa: E731
    solve(Team(*hulls[:200]), Team(*hulls[201:]), max_rounds=2, on_round=count)
    assert 0 < max(seen) <= max(2, os.cpu_count())


def test_frames_are_read_as_files_are():
    sites = [each.assign(ward=np.where(each.dose > 0, "East", "west")) for each in hospitals(TABLE)]
    sites[1] = sites[1].assign(ward=sites[1].ward.str.upper(), patient_id=range(len(sites[1])))
    model, same = (fit(each, label="disease", C=1) for each in (sites, saved(sites).split()))
    assert model.columns == same.columns == [*FEATURES, "ward=East", "ward=west"]
    np.testing.assert_allclose(model.results[0].coef, same.results[0].coef, atol=1e-2)
    gap = pd.concat([sites[0], sites[0].assign(age=np.nan)])
    with pytest.raises(InputError, match="north: column 'age'"):
        fit({"north": gap, "south": sites[1]}, label="disease", missing="refuse")
