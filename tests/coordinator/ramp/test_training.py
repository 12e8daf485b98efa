"""Ramp training with one class at each player."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support.risk import Watched, blobs, hulls, player, point_of, private_holder
from support.services import BACKENDS

from nashplane import Ball, Hull, InputError, PlayerError, WassersteinClassifier, load_model
from nashplane.cli.main import main
from nashplane.models.evaluation import evaluate
from nashplane.models.synthetic import FlippedProblem
from nashplane.models.wasserstein import solve_ramp
from nashplane.protocol.scores import LossValue
from nashplane.transport.ray.shards import ShardedRows


def plane(result):
    return np.append(result.coef, result.intercept)


@pytest.mark.parametrize("backend", BACKENDS)
def test_every_backend_trains_and_evaluates_as_the_pooled_rows_do(backend):
    X, y = blobs(rows=400)
    pooled = WassersteinClassifier(radius=0.05, solver="newton").fit(X, y)
    result = solve_ramp(*hulls(X, y), backend=backend, radius=0.05, solver="newton")
    np.testing.assert_allclose(plane(result), point_of(pooled), atol=1e-6)
    found = evaluate(result, *hulls(X, y), radii=0.05, backend=backend)
    assert found.accuracy == pytest.approx(pooled.score(X, y))
    assert found.worst_case_errors == pytest.approx([pooled.worst_case_error_])


@pytest.mark.ray
def test_shards_give_the_pooled_result(tmp_path):
    X, y = blobs(rows=400)
    pooled = WassersteinClassifier(alpha=0.05).fit(X, y)
    files = [tmp_path / "a.npy", tmp_path / "b.npy"]
    for file, part in zip(files, np.array_split(X[y > 0], 2), strict=True):
        np.save(file, part)
    with ShardedRows(files) as store:
        result = solve_ramp(Hull(store), Hull(X[y < 0]), alpha=0.05)
    np.testing.assert_allclose(plane(result), point_of(pooled), atol=1e-7)
    assert result.worst_case_error == pytest.approx(pooled.worst_case_error_)


def test_the_command_matches_columns_by_name_and_saves_the_pooled_model(tmp_path, capsys):
    X, y = blobs(rows=400)
    frame = pd.DataFrame(X, columns=list("abc"))
    files = [str(tmp_path / name) for name in ("cases.csv", "controls.csv", "model.json")]
    frame[y > 0].to_csv(files[0], index=False)
    frame[y < 0][list("cab")].to_csv(files[1], index=False)
    flags = ["--loss", "ramp", "--alpha", "0.05", "--json", "--model", files[2]]
    assert main(["solve", *files[:2], *flags]) == 0
    pooled = WassersteinClassifier(alpha=0.05).fit(X, y)
    printed = json.loads(capsys.readouterr().out)
    assert printed["worst_case_error"] == pytest.approx(pooled.worst_case_error_)
    assert ((load_model(files[2]).predict(frame) == "cases") == (pooled.predict(X) > 0)).all()


def test_every_round_is_recorded_with_the_objective_of_its_point():
    X, y = blobs()
    seen = []
    result = solve_ramp(*hulls(X, y), alpha=0.05, start="zero", on_round=seen.append)
    assert [record.number for record in seen] == list(range(1, result.rounds + 1))
    assert {record.question for record in seen} == {"Describe", "Loss", "Histogram"}
    for record in seen[1:]:
        losses = np.clip(1 - y * (X @ record.normal - record.offset), 0, 1)
        assert record.objective == pytest.approx(0.025 * (record.normal**2).sum() + losses.mean())
    assert seen[-1].objective == result.objective


@pytest.mark.parametrize("settings", [{"alpha": 0.05}, {"radius": 0.05}])
def test_a_limit_on_rounds_keeps_the_best_so_far_and_claims_nothing(settings):
    X, y = blobs(gap=3)
    for limit in range(2, 30, 3):
        result = solve_ramp(*hulls(X, y), max_rounds=limit, **settings)
        assert result.rounds == len(result.history) == limit
        assert (result.status, result.stop) == ("undecided", "round limit")
        assert result.worst_case_error is None
        assert (np.sign(X @ result.coef + result.intercept) == y).mean() > 0.85
    with pytest.raises(InputError, match="no round for training"):
        solve_ramp(*hulls(X, y), max_rounds=1)


def test_a_run_resumes_from_its_checkpoint(tmp_path):
    def interrupt(record):
        if record.number == 6:
            raise KeyboardInterrupt

    parties, path = hulls(*blobs()), tmp_path / "checkpoint"
    with pytest.raises(KeyboardInterrupt):
        solve_ramp(*parties, checkpoint=path, on_round=interrupt, restarts=1)
    resumed, whole = (
        solve_ramp(*parties, checkpoint=path, restarts=1),
        solve_ramp(*parties, restarts=1),
    )
    assert (plane(resumed) == plane(whole)).all()


def test_private_holders_train_within_their_budgets():
    problem = FlippedProblem("isotropic", 3, 0)
    (X, y), (rows, truth) = problem.sample(20_000, 0.2), problem.sample(5000)
    holders = [private_holder(X[y == label], 2.0, bound=30) for label in (1, -1)]
    result = solve_ramp(player(holders[0], "A"), player(holders[1], "B"))
    assert all(0 < spend.epsilon <= 2.0 + 1e-9 for spend in result.spend)
    assert result.worst_case_error is None
    assert (np.sign(rows @ result.coef + result.intercept) == truth).mean() > 0.85


def test_other_sets_and_uncertain_rows_are_refused():
    X, _ = blobs()
    with pytest.raises(InputError, match="needs classes of rows"):
        solve_ramp(Hull(X), Ball(1, center=[0, 0, 0]), alpha=1)
    with pytest.raises(InputError, match=r"second player.*uncertainty"):
        solve_ramp(Hull(X), Hull(X + 1, uncertainty=Ball(0.1)))


def test_a_loss_that_is_not_finite_is_blamed_on_its_player():
    first, second = hulls(*blobs())
    faulty = Watched(second, lambda a: replace(a, value=np.nan) if isinstance(a, LossValue) else a)
    with pytest.raises(PlayerError, match="B: "):
        solve_ramp(first, player(faulty, "B"))
