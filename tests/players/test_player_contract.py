"""What every player must do, wherever it runs and however it keeps its rows.

The facts come from NumPy and CVXPY on the rows themselves. A new kind is one line of `PLACES`.
"""

from contextlib import ExitStack, contextmanager

import numpy as np
import pytest
from support.privacy import sharded
from support.references import pooled_projection

from nashplane import Hull, InputError, Lp
from nashplane.accounting import Budget
from nashplane.errors import RefusedError
from nashplane.hosting.seating import seated
from nashplane.players.exact import ExactHolder
from nashplane.players.private.bounds import Bounds
from nashplane.players.private.holder import PrivateHolder
from nashplane.players.private.ledger import Ledger
from nashplane.protocol import Player, Request
from nashplane.protocol.game import Describe, Extreme, Project
from nashplane.protocol.private import Release, Reserve, View
from nashplane.protocol.scores import Histogram, Loss
from nashplane.rows.memory import Rows
from nashplane.transport.ray.shards import ShardedRows
from nashplane.transport.recipe import Recipe

ROWS = np.random.default_rng(0).uniform([-1, 0, 2], [3, 1, 5], (3000, 3))
NORMAL, EDGES = np.array([1.0, -2, 0.5]), np.array([-1.0, 0.5, 1, 3])
VIEW = View(np.array([0.0, 0, 3]), np.array([1, 2, 0.5]))
SHARE = 0.02
# Real noise passes this many deviations about once in 400 billion draws.
DEVIATIONS = 7


def in_memory(folder, stack):
    return lambda: Rows(ROWS)


def in_parts(folder, stack):
    return lambda: sharded(ROWS)


def in_actors(folder, stack):
    files = [folder / f"{number}.npy" for number in range(3)]
    for file, part in zip(files, np.split(ROWS, [10, 1000]), strict=True):
        np.save(file, part)
    store = stack.enter_context(ShardedRows(files, actors=2))
    return lambda: store


#: The backend, and where the holder keeps its rows.
PLACES = [
    pytest.param(("local", in_memory), id="local"),
    pytest.param(("local", in_parts), id="sharded"),
    pytest.param(("grpc", in_memory), id="grpc", marks=pytest.mark.slow),
    pytest.param(("ray", in_memory), id="ray", marks=pytest.mark.ray),
    pytest.param(("local", in_actors), id="sharded-on-ray", marks=pytest.mark.ray),
]


@contextmanager
def playing(place, folder, is_private):
    backend, keep = place
    with ExitStack() as stack:
        rows = keep(folder, stack)

        def build():
            if is_private:
                return PrivateHolder(rows(), Bounds.of(-6, 6, 3), Ledger(Budget(8.0), None))
            return ExactHolder(Hull(rows()))

        with seated([Recipe(build, "site")], backend) as (player,):
            yield player


@pytest.fixture(scope="module", params=PLACES)
def place(request):
    return request.param


@pytest.fixture(scope="module")
def exact(place, tmp_path_factory):
    with playing(place, tmp_path_factory.mktemp("exact"), is_private=False) as player:
        yield player


@pytest.fixture(scope="module")
def private(place, tmp_path_factory):
    with playing(place, tmp_path_factory.mktemp("private"), is_private=True) as player:
        yield player


@pytest.fixture(params=["exact", "private"])
def player(request, place):
    return request.getfixturevalue(request.param)


def ask(player, question, **fields):
    return player.ask(Request(question, **fields)).result()


def remaining(player):
    policy = ask(player, Describe()).policy
    return policy and policy.remaining


def histogram(player, offset):
    return Histogram(NORMAL, offset, EDGES, SHARE if remaining(player) else None)


def assert_counts(answer, offset):
    counts = np.histogram(ROWS @ NORMAL + offset, [-np.inf, *EDGES, np.inf])[0]
    assert answer.deviation < 10
    assert answer.counts == pytest.approx(counts, abs=DEVIATIONS * answer.deviation)


def test_it_says_who_it_is_and_stays_the_same(player):
    first, second = ask(player, Describe()), ask(player, Describe())
    assert isinstance(player, Player)
    assert player.name == "site"
    assert (first.rows, first.weight, first.dimension) == (3000, 3000, 3)
    assert first.instance == second.instance != ""


def test_a_released_sum_is_that_of_the_clipped_rows(player):
    seen = (ROWS - VIEW.center) * VIEW.scale / 2
    clipped = seen / np.maximum(1, np.linalg.norm(seen, axis=1, keepdims=True))
    answer = ask(player, Release("sum", SHARE, VIEW, 2.0))
    assert answer.deviation < 20
    # Holders map their rows in single precision.
    slack = DEVIATIONS * answer.deviation + 1e-5
    assert answer.values == pytest.approx(clipped.sum(axis=0), abs=slack)


def test_answers_find_their_questions_in_any_order_of_waiting(player):
    questions = {offset: histogram(player, offset) for offset in (-2.0, 0.0, 2.0)}
    pending = {offset: player.ask(Request(each)) for offset, each in questions.items()}
    for offset in reversed(pending):
        assert_counts(pending[offset].result(), offset)


def test_a_request_sent_again_gets_the_same_answer_for_nothing(player):
    question = histogram(player, 0.25)
    first, left = ask(player, question, id="again"), remaining(player)
    assert ask(player, question, id="again").counts.tolist() == first.counts.tolist()
    assert remaining(player) == left


@pytest.mark.parametrize(
    ("normal", "edges"),
    [(np.ones(2), EDGES), (np.array([1, np.nan, 0]), EDGES), (NORMAL, EDGES[::-1])],
    ids=["short normal", "missing number", "falling edges"],
)
def test_a_bad_question_is_refused_for_nothing_and_play_goes_on(player, normal, edges):
    left, good = remaining(player), histogram(player, 1.0)
    with pytest.raises(InputError, match=r"normal|edges"):
        ask(player, Histogram(normal, 0.0, edges, good.share))
    assert remaining(player) == left
    assert_counts(ask(player, good), 1.0)


@pytest.mark.parametrize(
    "question",
    [
        Extreme(NORMAL[None]),
        Project(np.zeros(3), Lp(2).spec()),
        Loss(NORMAL, 0.0, "hinge", 0.1),
        Reserve(0.0),
    ],
    ids=lambda question: type(question).__name__,
)
def test_it_answers_what_it_says_it_serves_and_nothing_else(player, question):
    kind = type(question).__name__
    if kind in ask(player, Describe()).serves:
        answers = {"Extreme": "Extremes", "Project": "Projection", "Loss": "LossValue"}
        assert type(ask(player, question, run="run")).__name__ == answers.get(kind, "Reserved")
    else:
        with pytest.raises(RefusedError, match=kind):
            ask(player, question, run="run")


@pytest.mark.parametrize("k", [1, 700, 3000])
def test_an_exact_extreme_point_is_the_mean_of_the_lowest_rows(exact, k):
    normals = np.array([NORMAL, -NORMAL, [0, 1, 0]])
    means = [ROWS[np.argsort(ROWS @ normal)[:k]].mean(axis=0) for normal in normals]
    np.testing.assert_allclose(ask(exact, Extreme(normals, float(k))).points, means, atol=1e-10)


def test_an_exact_projection_is_the_nearest_point(exact):
    target = np.array([5.0, -1, 0])
    point = ask(exact, Project(target, Lp(2).spec(), k=40.0)).point
    assert point == pytest.approx(pooled_projection(ROWS, 40, target), abs=1e-3)


def test_an_exact_loss_is_the_sum_over_the_rows(exact):
    answer = ask(exact, Loss(NORMAL, -1.0, "hinge", 0.1))
    assert answer.unsmoothed == pytest.approx(np.maximum(0, 2 - ROWS @ NORMAL).sum())


def test_a_private_handshake_shows_nothing_of_the_rows(private):
    description = ask(private, Describe(fingerprint=True))
    assert (description.moments, description.fingerprint) == (None, "")
    assert description.policy.epsilon == 8
    assert (description.policy.low.tolist(), description.policy.high.tolist()) == (
        [-6] * 3,
        [6] * 3,
    )


def test_a_private_answer_has_fresh_noise_and_costs_its_share(private):
    question, left = histogram(private, 0.75), remaining(private)
    first, second = (ask(private, question, id=name) for name in ("first", "second"))
    assert (first.counts != second.counts).all()
    assert remaining(private) == pytest.approx(left - 2 * SHARE)


def test_a_private_player_refuses_to_pass_its_budget(private):
    ask(private, histogram(private, -0.75))
    left = remaining(private)
    with pytest.raises(RefusedError, match="budget"):
        ask(private, Release("sum", 1.0, VIEW, 2.0))
    assert remaining(private) == left
