"""Shards in real actors, loaded from files."""

import os
import signal
from contextlib import ExitStack
from functools import partial

import numpy as np
import pandas as pd
import pytest
from support.sites import hospitals, pooled_svm, saved, study

from nashplane import Ball, Hull, InputError, fit, solve
from nashplane.hosting.player_holder import open_holder
from nashplane.hosting.player_settings import Settings
from nashplane.players.exact import ExactHolder
from nashplane.players.private.opening import open_private_holder
from nashplane.protocol import Request
from nashplane.protocol.private import Release, View
from nashplane.protocol.scores import Histogram, Loss
from nashplane.tables.options import TableOptions
from nashplane.transport.local import LocalPlayer
from nashplane.transport.ray.shards import ShardedRows
from nashplane.transport.recipe import Recipe

pytestmark = pytest.mark.ray

RANDOM = np.random.default_rng(0)
FIRST, SECOND = RANDOM.normal(1, 1, (9000, 3)), RANDOM.normal(0, 1, (5000, 3))


@pytest.fixture
def files(tmp_path):
    paths = [tmp_path / f"part{number}.npy" for number in range(3)]
    for path, part in zip(paths, np.split(FIRST, [10, 4000]), strict=True):
        np.save(path, part)
    return paths


def test_every_exact_question_gets_the_unsplit_answer(files):
    with ShardedRows(files, actors=2) as store:
        assert len(set(store.pids()) - {os.getpid()}) == 2
        split, whole = (solve(Hull(rows), Hull(SECOND), nu=0.6) for rows in (store, FIRST))
        assert split.status == "separated"
        assert split.upper == pytest.approx(whole.upper, rel=1e-6)
        normal = np.array([1.0, -2, 0.5])
        for question in (Loss(normal, 0.3, "ramp", 0.1), Histogram(normal, 0, np.arange(-3.0, 4))):
            split, whole = (
                ExactHolder(Hull(rows)).answer(Request(question)) for rows in (store, FIRST)
            )
            for name, value in vars(whole).items():
                assert getattr(split, name) == pytest.approx(value)
        with pytest.raises(InputError, match="already live in Ray actors"):
            solve(Hull(store), Hull(SECOND), backend="ray")
    with pytest.raises(InputError, match="closed"):
        store.tails(np.eye(3), 5.0)


def test_columns_and_categories_are_matched_by_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").write_text("age,dose,site\n60,1,north\n62,5,north\n")
    (tmp_path / "b.csv").write_text("site,Dose,age\nsouth,3,58\n")
    other = pd.DataFrame({"site=south": [1], "dose": [3], "site=north": [0], "age": [50]})
    options = TableOptions(categories={"site": ()}, radius=0.5)
    with ShardedRows(["a.csv", "b.csv"], options, served=False) as store:
        assert store.columns == ("age", "dose", "site=north", "site=south")
        np.testing.assert_allclose(store.moments().mean, [60, 3, 2 / 3, 1 / 3])
        turned = store.select(tuple(other.columns))
        np.testing.assert_allclose(turned.extreme_points(np.eye(4)[3:]), [[1, 3, 0, 57.5]])


def test_a_hull_of_shards_follows_the_other_players_column_order(tmp_path):
    (tmp_path / "a.csv").write_text("dose,age\n2,61\n")
    with ShardedRows([tmp_path / "a.csv"]) as store:
        result = solve(Hull(pd.DataFrame({"age": [60], "dose": [1]})), Hull(store))
    assert result.upper == pytest.approx(np.sqrt(2))


def test_light_rows_count_under_a_hard_margin(tmp_path):
    (tmp_path / "a.csv").write_text("x,w\n2,0.25\n10,1\n")
    with ShardedRows([tmp_path / "a.csv"], TableOptions(weights="w")) as store:
        assert solve(Hull(store), Ball(0)).upper == pytest.approx(2)


def test_a_private_holder_plays_over_shards(files, tmp_path):
    bounds = tmp_path / "bounds.csv"
    bounds.write_text("column,low,high\na,-5,6\nb,-5,6\nc,-5,6\n")
    np.save(tmp_path / "second.npy", SECOND)
    with ShardedRows(files, names=("a", "b", "c")) as store:
        holders = (
            open_private_holder(
                files, bounds, 4.0, ledger=tmp_path / "ledger", store=lambda *_, **__: store
            ),
            open_private_holder(tmp_path / "second.npy", bounds, 4.0),
        )
        result = solve(
            *(Recipe(lambda holder=each: holder, str(seat)) for seat, each in enumerate(holders))
        )
    assert result.spend[0].epsilon == pytest.approx(4)
    assert result.coef @ np.ones(3) / np.linalg.norm(result.coef) / np.sqrt(3) > 0.95


def test_a_lost_actor_reloads_its_shard_in_the_middle_of_a_game(files, caplog):
    with ShardedRows(files, actors=2) as store:
        victim = min(store.pids())

        def strike(record):
            if record.number == 3:
                os.kill(victim, signal.SIGKILL)

        result = solve(Hull(store), Hull(SECOND), nu=0.6, on_round=strike)
        assert victim not in store.pids()
    assert "is being loaded again" in caplog.text
    assert result.upper == pytest.approx(solve(Hull(FIRST), Hull(SECOND), nu=0.6).upper, rel=1e-6)


def test_a_table_that_changed_is_refused_on_reloading_until_it_is_restored(tmp_path):
    table = tmp_path / "a.csv"
    table.write_text("x\n1\n2\n")
    with ShardedRows([table]) as store:
        table.write_text("x\n1\n3\n")
        os.kill(*store.pids(), signal.SIGKILL)
        with pytest.raises(InputError, match="has changed"):
            store.tails(np.ones((1, 1)), 2.0)
        table.write_text("x\n1\n2\n")
        assert store.tails(np.ones((1, 1)), 2.0).points == 1.5


def test_a_mapped_array_is_watched_while_it_is_in_play(files):
    with ShardedRows(files) as store:
        before = store.tails(np.eye(3), 9.0).points
        files[1].touch()
        np.testing.assert_array_equal(store.tails(np.eye(3), 9.0).points, before)
        np.save(files[1], FIRST[:2])
        with pytest.raises(InputError, match="has changed") as caught:
            store.tails(np.eye(3), 9.0)
    assert caught.value.__notes__ == [str(files[1])]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ([], "at least one file"),
        (["x.csv", "./x.csv"], "given twice"),
        (["x.csv", "y.csv"], "only x.csv has 'x', and only y.csv has 'y'"),
        (["x.csv", "one.npy"], "x.csv names its columns and one.npy does not"),
        (["one.npy", "two.npy"], "numbers of columns differ"),
        (["x.csv", "missing.csv"], "missing.csv"),
        (["x.csv@elsewhere"], "no node called elsewhere"),
    ],
)
def test_files_that_do_not_make_one_class_are_refused(tmp_path, monkeypatch, names, message):
    monkeypatch.chdir(tmp_path)
    for column in "xy":
        (tmp_path / f"{column}.csv").write_text(f"{column}\n1\n")
    np.save("one.npy", np.ones((2, 1)))
    np.save("two.npy", np.ones((2, 2)))
    with pytest.raises((InputError, OSError), match=message):
        ShardedRows(names)


def test_a_labelled_table_keeps_its_ledger_and_hides_its_class_over_shards(tmp_path):
    (tmp_path / "bounds.csv").write_text("column,low,high\na,-5,6\nb,-5,6\nc,-5,6\n")
    lines = [f"{a},{b},{c},{'yes' if n < 50 else 'no'}" for n, (a, b, c) in enumerate(SECOND[:200])]
    paths = [tmp_path / name for name in ("whole.csv", "mixed.csv", "none.csv")]
    for path, part in zip(paths, (lines, lines[:100], lines[100:]), strict=True):
        path.write_text("\n".join(["a,b,c,y", *part]))
    serve = partial(
        open_private_holder,
        bounds=tmp_path / "bounds.csv",
        epsilon=1e6,
        options=TableOptions(label="y", only_class="yes"),
    )
    whole = serve(paths[0])
    with ExitStack() as stack:
        split = serve(
            paths[1:],
            ledger=tmp_path / "another",
            store=lambda *given, **named: stack.enter_context(ShardedRows(*given, **named)),
        )
        assert split.ledger.name == whole.ledger.name
        for name, k in (("count", 1.0), ("extreme", 20.0), ("extreme", 120.0)):
            asked = Release(name, 0.1, View(np.zeros(3), np.ones(3)), 3.0, normal=np.ones(3), k=k)
            first, second = (each.answer(Request(asked, str(id(each)))) for each in (whole, split))
            assert first.values == pytest.approx(second.values, abs=10 * first.deviation)


@pytest.mark.filterwarnings("ignore:sites differ")
def test_labelled_shards_hold_any_mix_of_the_classes():
    table = study()
    files = saved(hospitals(table)).split()
    settings = Settings(files=tuple(files[1:]), exact=True, table=TableOptions(label="disease"))
    with ExitStack() as stack:
        shards = LocalPlayer(open_holder(settings, stack)[0], "shards")
        model = fit([files[0], shards], label="disease", C=1, tol=1e-8)
    assert model.classes == ["sick", "healthy"]
    np.testing.assert_allclose(model.results[0].coef, pooled_svm(table), atol=2e-3)
