"""Faulty answers name their player, and honest ones never do."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from support.services import Scripted, classes, vetted

from nashplane import Ball, Ellipsoid, Hull, Lp, PlayerError, solve
from nashplane.protocol import Request
from nashplane.protocol.game import Describe, Extreme, Extremes, Project, Projection
from nashplane.protocol.private import Release, Released, View
from nashplane.protocol.scores import Histogram, Loss

A, B = classes()


def from_turn(start, field, change):
    def twist(turn, request, answer):
        if turn >= start and getattr(answer, field, None) is not None:
            return replace(answer, **{field: change(getattr(answer, field))})
        return None

    return twist


def from_another_set(turn, request, answer):
    """A smaller set, which would certify too wide a margin."""
    if turn >= 3:
        return Scripted(B.mean(axis=0) + (B - B.mean(axis=0)) / 2).answer(request)
    return None


@pytest.mark.parametrize(
    ("twist", "cause"),
    [
        (from_turn(2, "points", lambda x: x * np.nan), "NaN or infinity in Extremes.points"),
        (from_turn(3, "thresholds", lambda x: x + np.inf), "infinity in Extremes.thresholds"),
        (from_turn(2, "points", lambda x: x[:, :1]), "Extremes.points with shape"),
        (from_turn(2, "points", lambda x: np.vstack([x, x])), "Extremes.points with shape"),
        (from_turn(2, "thresholds", lambda x: x[:, 0]), "Extremes.thresholds with shape"),
        (from_turn(2, "points", lambda x: x + 100), "contradicts"),
        (from_turn(2, "thresholds", lambda x: x - 100), "k-th score"),
        (from_turn(1, "moments", lambda m: replace(m, low=m.low[1:])), "Moments.low with shape"),
        (from_turn(1, "moments", lambda m: replace(m, low=m.high)), "outside its own range"),
        (from_turn(1, "weight", lambda _: np.nan), "NaN or infinity in Description.weight"),
        (from_turn(1, "rows", lambda _: 0), "not positive"),
        (from_turn(1, "columns", lambda _: ("x",)), "names 1 columns"),
        (from_another_set, "contradicts itself"),
        (lambda turn, *_: turn == 2 and Projection(B[0]), "sent Projection, not"),
    ],
)
def test_a_faulty_answer_ends_the_run_with_the_players_name(serve, reach, twist, cause):
    with pytest.raises(PlayerError, match=f"^b@[^ ]+: .*{cause}"):
        solve(Hull(A), reach(serve(Scripted(B, twist), "b")), nu=0.7)


def answers_on_a_line(*claims):
    """Along each (normal, k), a player that holds 0, 1, ... 10 claims the given point."""
    script = [Extremes(np.array([[float(point)]])) for *_, point in claims]
    player = vetted(np.arange(11.0)[:, None], lambda turn, *_: turn > 1 and script[turn - 2])
    player.ask(Request(Describe())).result()
    for normal, k, _ in claims:
        player.ask(Request(Extreme(np.array([[float(normal)]]), k))).result()


@pytest.mark.parametrize(
    "claims",
    [
        [(1, 3, 1), (1, 3, 1.001)],
        [(1, 3, 1.001), (1, 3, 1)],
        [(1, 3, 1), (1, 5, 0.5)],
        [(1, 5, 2), (1, 3, 2.5)],
        [(1, 3, 6)],
    ],
)
def test_claims_that_no_reduced_hull_could_make(claims):
    with pytest.raises(PlayerError, match="contradicts itself"):
        answers_on_a_line(*claims)


def test_another_k_and_rounding_are_no_contradiction():
    answers_on_a_line((1, 3, 1), (1, 5, 2), (1, None, 0), (-1, 3, 9), (1, 3, 1 + 1e-13), (0, 3, 4))


@pytest.mark.parametrize(
    ("question", "twist"),
    [
        (Project(B[0], Lp(2).spec(), normals=B[:2]), from_turn(2, "extremes", lambda _: None)),
        (Project(B[0], Lp(2).spec()), from_turn(2, "point", lambda x: x[:2])),
        (Project(B[0], Lp(2).spec()), from_turn(2, "point", lambda x: x + 100)),
        (Loss(B[0], 0.0, "ramp", 0.1), from_turn(2, "gradient", lambda x: x[1:])),
        (Histogram(B[0], 0.0, np.zeros(1)), from_turn(2, "counts", lambda x: x[1:])),
        (Histogram(B[0], 0.0, np.zeros(1)), from_turn(2, "counts", lambda x: x + 1)),
        (
            Release("sum", 0.1, View(B[0], np.ones(5)), 1.0),
            lambda turn, *_: turn == 2 and Released(np.ones(4), 0.0),
        ),
        (Describe(), from_turn(2, "rows", lambda rows: rows + 1)),
    ],
)
def test_every_kind_of_answer_is_vetted(question, twist):
    honest, faulty = vetted(B), vetted(B, twist)
    for player in (honest, faulty):
        player.ask(Request(Describe())).result()
    honest.ask(Request(question)).result()
    with pytest.raises(PlayerError):
        faulty.ask(Request(question)).result()


def test_declared_noise_is_no_contradiction():
    def noisy(turn, request, answer):
        return turn == 2 and replace(answer, counts=answer.counts - 40, deviation=30.0)

    player = vetted(B, noisy)
    player.ask(Request(Describe())).result()
    assert player.ask(Request(Histogram(B[0], 0.0, np.zeros(1)))).result().counts.min() < 0


@pytest.mark.slow
@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(
    seed=st.integers(0, 1000),
    scale=st.sampled_from([1e-150, 1e-6, 1, 1e9, 1e150]),
    shift=st.sampled_from([0, 1e8]),
    kind=st.sampled_from(["dense", "sparse", "uncertain", "weighted", "round"]),
    p=st.sampled_from([1, 2, 3]),
    strategy=st.sampled_from(["fan", "best-response"]),
)
def test_honest_play_passes(seed, scale, shift, kind, p, strategy):
    first, second = (classes(seed, 30, 4) * [1, 1e-3, 1e3, 0] + shift) * scale
    generator, nu = np.random.default_rng(seed), 0.8
    if kind == "round":
        shape = np.diag(generator.uniform(0.01, 1, 4) * scale**2)
        sets, nu = [Ball(scale, 3, first[0]), Ellipsoid(shape, second[0])], None
    else:
        extras = {
            "uncertain": {"uncertainty": Ball(0.01 * scale)},
            "weighted": {"weights": generator.uniform(0.9, 1.1, 30)},
        }.get(kind, {})
        store = sparse.csr_array if kind == "sparse" else np.asarray
        sets = [Hull(store(rows), **extras) for rows in (first, second)]
    options = {"space": Lp(p), "nu": nu, "strategy": strategy, "max_rounds": 12}
    assert solve(*map(vetted, sets), **options).status == solve(*sets, **options).status
