"""A private run states its cost, reserves it, survives being cut short, and keeps its model."""

import io
import json
import os
from contextlib import ExitStack, contextmanager

import numpy as np
import pytest
from support.privacy import write_csv
from support.training import Cut, accuracy, classes, private_players

from nashplane import Hull, InputError, Model, PlayerError, evaluate, fit, solve
from nashplane.cli.main import main
from nashplane.errors import RefusedError
from nashplane.players.private.opening import open_private_holder
from nashplane.tables.options import TableOptions
from nashplane.transport.grpc.kits import load_kit, provision
from nashplane.transport.grpc.server import serving
from nashplane.transport.local import LocalPlayer

ROWS = classes()
BOUNDS = ["x,-8,8,", "y,-8,8,", "z,-8,8,"]


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def holders(folder, rows=ROWS, bounds=(BOUNDS, BOUNDS), header="x,y,z"):
    found = []
    for name, own, lines in zip("ab", rows, bounds, strict=True):
        (folder / f"{name}-bounds.csv").write_text(
            "\n".join(["column,low,high,categories", *lines])
        )
        table = write_csv(folder / f"{name}.csv", header, own)
        found.append(open_private_holder(table, folder / f"{name}-bounds.csv", 2.0))
    return found


@contextmanager
def command_for(*served):
    """`nashplane solve` with the addresses of these holders, served over TLS."""
    provision("kits")
    with ExitStack() as stack:
        addresses = [
            stack.enter_context(serving(holder, load_kit(f"kits/{name}")))
            for holder, name in zip(served, ("first", "second"), strict=True)
        ]
        yield ["solve", *addresses, "--kit", "kits/coordinator", "--wait", "0"]


def left(parties):
    return [each.ledger.remaining() for each in parties]


def test_a_dry_run_states_the_cost_and_leaves_nothing(tmp_path, home, capsys):
    with command_for(*(own := holders(tmp_path))) as command:
        assert main([*command, "--dry-run", "--allowance", "0.25", "--model", "m.json"]) == 0
        text = capsys.readouterr().out
        assert main([*command, "--dry-run", "--json"]) == 0
    assert text.count("(25% of its budget, leaving 75%)") == 2
    assert "a useful model is expected" in text
    report = json.loads(capsys.readouterr().out)
    assert [each["spend"]["epsilon"] for each in report["charges"]] == [2, 2]
    assert report["signal"] == pytest.approx(750 * own[0].ledger.budget.mu / np.sqrt(3))
    assert left(own) == [1, 1]
    assert not [*home.glob("runs/*"), *tmp_path.glob("m*.json")]


@pytest.mark.parametrize("flags", [[], ["--dry-run"]])
@pytest.mark.parametrize(
    ("ours", "theirs", "values", "named"),
    [
        ("w,,,M|F", "w,,,male|female", ["M", "male"], "'M', 'F' against 'male', 'female'"),
        ("w,,,y|n|other", "w,,,yes|no|Other", ["y", "no"], "'y', 'n' against 'yes', 'no'"),
        ("w,50,500,", "w,1,15,", [99, 5], "'w' is from 50 to 500 against 1 to 15"),
        ("w,0,250,", "w,0,2.5,", [170, 1.7], "'w' is from 0 to 250 against 0 to 2.5"),
    ],
)
def test_bounds_that_disagree_are_refused_at_no_cost(
    tmp_path, capsys, flags, ours, theirs, values, named
):
    rows = [[[*row, value] for row in own] for own, value in zip(ROWS, values, strict=True)]
    own = holders(tmp_path, rows, ([*BOUNDS, ours], [*BOUNDS, theirs]), "x,y,z,w")
    with command_for(*own) as command:
        assert main([*command, *flags]) == 2
    assert named in capsys.readouterr().err
    assert left(own) == [1, 1]


def test_exact_rows_outside_a_private_holders_bounds_are_refused(tmp_path):
    players = private_players(tmp_path, ROWS[:1])
    with pytest.raises(InputError, match="declare their columns differently"):
        solve(*players, Hull(ROWS[1] * [1, 100, 1]))
    assert left(players) == [1]


@pytest.mark.slow
@pytest.mark.parametrize("cut_at", [1, 8, 20])
@pytest.mark.parametrize("error", [None, KeyboardInterrupt()])
def test_the_same_call_resumes_without_a_checkpoint_being_named(tmp_path, cut_at, error):
    with pytest.raises((PlayerError, KeyboardInterrupt)) as cut:
        solve(*private_players(tmp_path, ROWS, cut_at, error))
    assert (cut.value.result.status, cut.value.result.rounds) == ("undecided", cut_at + 1)
    players = private_players(tmp_path, ROWS)
    with pytest.raises(RefusedError, match="reserved the rest of its privacy budget"):
        solve(*players, nu=0.5)
    result = solve(*players)
    assert accuracy(result, *ROWS) > 0.94
    assert [len(each.ledger.entries()) for each in players] == [result.rounds - 1] * 2

    with pytest.raises(RefusedError, match="spent its whole privacy budget") as spent:
        solve(*players)
    kept = spent.value.__notes__[0].split()[2]
    np.testing.assert_array_equal(solve(*players, checkpoint=kept).coef, result.coef)


@pytest.mark.slow
def test_a_run_whose_budget_went_elsewhere_still_gives_the_plane_that_it_paid_for(tmp_path):
    with pytest.raises(PlayerError):
        solve(*private_players(tmp_path, ROWS, 20))
    players = private_players(tmp_path, ROWS)
    for each in players:
        each.ledger.release()
    solve(*players, nu=0.5)
    result = solve(*players)
    assert result.status == "trained"
    assert accuracy(result, *ROWS) > 0.93
    assert result.spend[0].epsilon < 2


def test_a_rival_run_is_refused_at_no_cost_and_gives_its_reservations_back(tmp_path):
    players = private_players(tmp_path, ROWS)
    last = max(players, key=lambda each: each.ledger.name)

    class Rival:
        """Takes the budget between the handshake and this run's reservation."""

        name, close = last.name, last.close

        def ask(self, request):
            if type(request.question).__name__ == "Reserve" and request.question.share:
                last.ledger.reserve("rival", 0.6)
            return last.ask(request)

    with pytest.raises(RefusedError, match="an unfinished run holds 60"):
        solve(*(Rival() if each is last else each for each in players))
    assert sorted(left(players)) == pytest.approx([0.4, 1])
    assert not any(each.ledger.entries() for each in players)
    assert solve(*players).status == "trained"


@pytest.mark.slow
def test_two_classes_of_one_table_share_its_budget(tmp_path):
    rows = [[*row, label] for own, label in zip(ROWS, ("yes", "no"), strict=True) for row in own]
    table = write_csv(tmp_path / "all.csv", "x,y,z,ill", rows[500:])
    (bounds := tmp_path / "bounds.csv").write_text(
        "\n".join(["column,low,high,categories", *BOUNDS])
    )
    own = [
        open_private_holder(table, bounds, 2.0, options=TableOptions(label="ill", only_class=label))
        for label in ("yes", "no")
    ]
    players = [
        LocalPlayer(each, name, threaded=False) for each, name in zip(own, "AB", strict=True)
    ]
    assert str(fit(players, dry_run=True)).count("(50% of its budget, leaving 0%)") == 2
    result = solve(*players, nu=0.4)
    assert accuracy(result, *ROWS) > 0.94
    assert result.k == pytest.approx(500, rel=0.1)
    assert left(own) == [0, 0]


@pytest.mark.slow
def test_the_command_resumes_after_a_lost_player_and_after_a_full_disk(
    tmp_path, monkeypatch, capsys
):
    def full_disk(*_):
        raise OSError(28, os.strerror(28), "m.json")

    first, second = holders(tmp_path)
    with command_for(first, Cut(second, 12)) as command:
        assert main([*command, "--model", "m.json"]) == 5
        assert "the same command goes on from" in capsys.readouterr().err
        assert not os.path.exists("m.json")
    with command_for(first, second) as command:
        with monkeypatch.context() as patch:
            patch.setattr("nashplane.models.document.write_atomically", full_disk)
            assert main([*command, "--model", "m.json"]) == 2
        assert main([*command, "--model", "m.json"]) == 0
    plane = Model.read("m.json").planes[0]
    assert accuracy(plane, *ROWS) > 0.94
    assert len(first.ledger.entries()) == plane.training["rounds"] - 1


def test_a_model_that_a_budget_paid_for_is_never_overwritten(tmp_path, capsys):
    with command_for(*(own := holders(tmp_path))) as command:
        assert main([*command, "--allowance", "0.5", "--model", "m.json"]) == 0
        first = (tmp_path / "m.json").read_bytes()
        for again in (
            [*command, "--allowance", "0.5", "--model", "m.json"],
            ["solve", "a.csv", "b.csv", "--model", "m.json"],
            ["solve", "a.csv", "b.csv", "--report", "m.json"],
        ):
            assert main(again) == 2
            assert "a privacy budget paid for" in capsys.readouterr().err
    assert (tmp_path / "m.json").read_bytes() == first
    assert left(own) == pytest.approx([0.5, 0.5])


@pytest.mark.slow
def test_a_model_file_that_appears_during_the_run_is_kept_too(tmp_path):
    players = private_players(tmp_path, ROWS)
    rival = fit(players, allowance=0.5)
    with pytest.warns(UserWarning, match="was taken"):
        model = fit(players, model="m.json", on_round=lambda _: rival.write("m.json"))
    assert Model.read("m.json") == rival
    assert [Model.read(each) for each in tmp_path.glob("model-*.json")] == [model]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("typed", "flags", "spends"),
    [("\n", [], False), ("", [], False), ("Yes\n", [], True), ("", ["--yes"], True)],
)
def test_on_a_terminal_a_useless_run_asks_first(
    tmp_path, monkeypatch, capsys, typed, flags, spends
):
    monkeypatch.setattr("sys.stdin", terminal := io.StringIO(typed))
    terminal.isatty = lambda: True
    with command_for(*(own := holders(tmp_path, classes(rows=15)))) as command:
        assert main([*command, *flags]) == (0 if spends else 2)
    assert ("[y/N]" in capsys.readouterr().err) == (not flags)
    assert left(own) == [0, 0] if spends else left(own) == [1, 1]


@pytest.mark.slow
def test_the_summary_ranks_columns_by_coefficient_times_spread(tmp_path, capsys):
    units = np.array([1000, 1, 1])
    rows = [(own - [0, 0, 0.4 * seat]) * units for seat, own in enumerate(classes(rows=3000))]
    rows[1][:, 1] -= 2.5
    bounds = ["x,-8000,8000,", *BOUNDS[1:]]
    with command_for(*holders(tmp_path, rows, (bounds, bounds))) as private:
        for command in (private, ["solve", "a.csv", "b.csv", "--C", "1"]):
            assert main(command) == 0
            score = capsys.readouterr().out.partition("score")[2].split()
            assert (score[2], score[4]) == ("x", "z")


@pytest.mark.slow
def test_an_evaluation_resumes_too(tmp_path):
    plane = np.array([1.0, -1, 0]), 0.0
    with pytest.raises(PlayerError):
        evaluate(plane, *private_players(tmp_path, ROWS, 2))
    found = evaluate(plane, *(players := private_players(tmp_path, ROWS)))
    assert found.accuracy == pytest.approx(0.961, abs=0.02)
    assert [len(each.ledger.entries()) for each in players] == [3, 3]
