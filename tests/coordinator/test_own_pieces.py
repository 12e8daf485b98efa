"""A user's strategy, space or set that breaks its contract is named, and gets no certificate."""

import numpy as np
import pytest

from nashplane import (
    Ball,
    Box,
    ConvexSet,
    Ellipsoid,
    Hull,
    InputError,
    Lp,
    Network,
    Space,
    check_set,
    check_space,
    check_strategy,
    solve,
)
from nashplane.cli.main import main
from nashplane.coordinator.strategies import STRATEGIES

SETS = Ellipsoid(np.diag([9.0, 1.0])), Ball(1, center=[4, 4])


class Relaxed:
    def __init__(self, step):
        self.step = step

    def play(self, game):
        points = np.array(game.points)
        while True:
            points += self.step * (game.project(points[::-1], game.unanswered()) - points)
            game.offer(*points)
            yield


class Borrowed:
    def __init__(self, name):
        self.name = name

    def play(self, game):
        yield from STRATEGIES[self.name].play(game)


@pytest.mark.parametrize("network", [None, Network(staleness=2), Network(noise=1e-3)])
@pytest.mark.parametrize("step", [1.001, 1.5, 1.9])
def test_an_over_relaxed_strategy_is_named(step, network):
    with pytest.raises(InputError, match=r"the strategy Relaxed .* outside the"):
        solve(Ball(1), Ball(1, center=[3, 0]), strategy=Relaxed(step), network=network)


@pytest.mark.parametrize("name", STRATEGIES)
def test_the_referee_lets_sound_play_through_at_no_round(name):
    rows = np.random.default_rng(0).normal(size=(2, 30, 5))
    for sets in (SETS, (Hull(rows[0] + 3, 0.2), Hull(rows[1], 0.2))):
        ours, theirs = (
            solve(*sets, strategy=each, tol=1e-4, max_rounds=40) for each in (name, Borrowed(name))
        )
        assert (theirs.rounds, theirs.upper) == (ours.rounds, pytest.approx(ours.upper))


def test_a_point_of_the_set_that_no_answer_has_shown_passes():
    class Lucky:
        def play(self, game):
            first, second = game.means
            game.offer(first + (second - first) / 3, second - (second - first) / 3)
            game.extremes(game.pair.normal[None])
            yield

    assert solve(Ball(1), Ball(1, center=[3, 0]), strategy=Lucky()).status == "separated"


def test_a_strategy_cannot_change_the_pair_in_place():
    class Meddling:
        def play(self, game):
            game.pair.first[:] = game.pair.second
            game.means[0][:] = game.means[1]
            yield

    result = solve(*SETS, strategy=Meddling())
    assert result.status == "undecided"
    assert result.points[0] == pytest.approx([0, 0])


@pytest.mark.parametrize(
    ("play", "fault"),
    [
        (lambda _, game: None, "must be a generator"),
        (lambda _, game: iter(int, 1), "asks the players nothing"),
        (lambda _, game: iter([game.extremes(game.pair.normal)]), "wrong shape"),
        (lambda _, game: iter([game.offer(*np.full((2, 2), np.nan))]), "NaN"),
    ],
)
def test_other_faults_of_a_strategy_are_named(play, fault):
    with pytest.raises(InputError, match=f"the strategy Mine .*{fault}"):
        solve(*SETS, strategy=type("Mine", (), {"play": play})())


def test_check_strategy_finds_bad_points_and_no_progress():
    check_strategy(Relaxed(0.5))
    with pytest.raises(InputError, match="outside"):
        check_strategy(Relaxed(1.5))
    with pytest.raises(InputError, match="did not separate"):
        check_strategy(Relaxed(0))


def test_the_command_loads_a_strategy(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").write_text("x,y\n0,0\n1,2\n0,3\n")
    (tmp_path / "b.csv").write_text("x,y\n4,0\n5,2\n3,7\n")
    (tmp_path / "mine.py").write_text(
        "class Mine:\n    def play(self, game):\n        while True:\n"
        "            game.respond_in_turn(game.points[1], game.unanswered())\n            yield\n"
    )
    command = ["solve", "a.csv", "b.csv", "--hard", "--strategy"]
    assert main([*command, "mine.py:Mine"]) == 0
    assert main([*command, "mine.py:Other"]) == main([*command, "lost.py:Mine"]) == 2
    errors = capsys.readouterr().err
    assert "cannot load mine.py:Other" in errors
    assert "lost.py" in errors


class Cubic(Space):
    def norm(self, point):
        return np.linalg.norm(point, 3)

    def dual_norm(self, normal):
        return np.linalg.norm(normal, 1.5)

    def duality_map(self, point):
        return point * np.abs(point) / (self.norm(point) or 1)


def radial(space, point):
    return point * space.norm(point) ** 2 / (point @ point)


@pytest.mark.parametrize(
    "methods",
    [
        {"dual_norm": lambda _, w: np.linalg.norm(w, 3)},
        {"dual_norm": lambda _, w: np.linalg.norm(w, 1)},
        {"dual_norm": lambda _, w: np.linalg.norm(w, 1.5) * 0.9999},
        {"duality_map": lambda _, x: x},
        {"duality_map": radial},
        # These two agree with each other and with the norm at every single point.
        {"duality_map": radial, "dual_norm": lambda space, w: w @ w / space.norm(w)},
    ],
)
def test_a_wrong_dual_norm_or_duality_map_is_named(methods):
    wrong = type("Wrong", (Cubic,), methods)()
    for attempt in (lambda: check_space(wrong, 3), lambda: solve(*SETS, wrong)):
        with pytest.raises(InputError, match=r"the space Wrong breaks its contract: its dual"):
            attempt()


@pytest.mark.parametrize("factor", [0.9, 1 - 5e-6])
def test_a_dual_norm_that_is_wrong_only_at_the_equilibrium_is_named(factor):
    class Dented(Cubic):
        def dual_norm(self, normal):
            is_near = abs(normal[0] - 7 * normal[1]) < 1e-3 * abs(normal[0])
            return super().dual_norm(normal) * (factor if is_near else 1)

    check_space(Dented(), 2)
    with pytest.raises(InputError, match="the space Dented"):
        solve(Ball(0), Ball(0, center=[7**0.5, 1]), Dented())


class Square(ConvexSet):
    dimension, calls = 2, 0

    def extreme_points(self, normals):
        self.calls += 1
        return np.where(normals > 0, -1.0, 1.0)


class Clipped(Square):
    def nearest_point(self, target, space):
        return np.clip(target, -1, 1) if isinstance(space, Lp) else None


def test_a_closed_form_gives_the_same_play_for_fewer_extreme_points():
    plain, clipped, other = Square(), Clipped(), Ellipsoid([[2, 1], [1, 2]], [1, 4])
    slow, fast = (solve(each, other, strategy="best-response") for each in (plain, clipped))
    assert (fast.rounds, fast.upper) == (slow.rounds, pytest.approx(slow.upper))
    assert clipped.calls < plain.calls / 2
    for space in (Cubic(), Lp(1), Lp(3)):
        check_set(clipped, space=space)


@pytest.mark.parametrize(
    "formula",
    [
        lambda target: target,
        lambda target: np.clip(target, -1.01, 1.01),
        lambda target: np.clip(target, -0.9, 0.9),
        lambda target: np.array([target[0], np.clip(target[1], -1, 1)]),
        lambda target: target / max(np.abs(target).max(), 1),
        lambda target: target[:1],
    ],
)
def test_a_wrong_projection_is_named(formula):
    wrong = type("Wrong", (Square,), {"nearest_point": lambda _, target, space: formula(target)})()
    with pytest.raises(InputError, match="the set Wrong breaks its contract: its nearest_point"):
        check_set(wrong)
    with pytest.raises(InputError, match="the set Wrong"):
        solve(wrong, Box([1.5, 3], [2, 4]), strategy="best-response")


def test_a_set_whose_points_are_not_extreme_is_named():
    class Oval(ConvexSet):
        def extreme_points(self, normals):
            return -normals / np.linalg.norm(normals, axis=1)[:, None] * [3, 1]

    with pytest.raises(InputError, match="the first player: the set Oval breaks its contract"):
        solve(Oval(), Ball(1, center=[9, 0]))
    with pytest.raises(InputError, match="the set Oval"):
        check_set(Oval(), 2)


@pytest.mark.parametrize("p", [1.5, 2, 3])
def test_a_balls_closed_form_is_its_projection(p):
    ball, target = Ball(2, p, center=[1, -1, 0]), np.array([4.0, 3, -2])
    found = solve(ball, Ball(0, center=target), Lp(p), tol=1e-12).points[0]
    assert ball.nearest_point(target, Lp(p)) == pytest.approx(found, abs=1e-5)
    assert ball.nearest_point(target, Lp(4)) is None
