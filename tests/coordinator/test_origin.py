"""A column's offset costs no digits: classes answer relative to an origin."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from support.references import assert_certifies, classes, pooled_distance

from nashplane import Ball, Hull, InputError, PlayerError, solve
from nashplane.audit.review import review
from nashplane.players.exact import ExactHolder
from nashplane.players.transcript import Recorder
from nashplane.protocol import Request, codec
from nashplane.protocol.game import Describe, Extremes
from nashplane.protocol.vetting import VettedPlayer
from nashplane.rows.memory import Rows
from nashplane.rows.sharded import ShardedStore
from nashplane.transport.local import LocalPlayer


class Wired:
    """A holder behind the codec, whose requests and answers may be altered on the way."""

    def __init__(self, convex_set, before=lambda request: request, after=lambda answer: answer):
        self.holder, self.before, self.after, self.asked = (
            ExactHolder(convex_set),
            before,
            after,
            [],
        )

    def answer(self, request):
        self.asked.append(request)
        request = codec.decode_request(codec.encode_request(self.before(request)))
        return codec.decode_answer(codec.encode_answer(self.after(self.holder.answer(request))))


def vetted(holder):
    return VettedPlayer(LocalPlayer(holder, "site", False))


def older(convex_set):
    return Wired(convex_set, before=lambda request: replace(request, origin=None))


def sharded(rows):
    shards = [Rows(part) for part in np.array_split(rows, 3)]
    return ShardedStore(lambda function: [function(each) for each in shards])


def far_and_near(offset, dtype=np.float64, **shape):
    """The same classes twice, with and without an offset in the first two columns."""
    parts = classes(1, **shape)
    shift = np.pad([offset, -offset], (0, parts[0].shape[1] - 2))
    far = [(part + shift).astype(dtype) for part in parts]
    return far, [part - shift for part in far]


HULLS = {
    "dense": Hull,
    "sparse": lambda rows: Hull(sparse.csr_array(rows)),
    "sharded": lambda rows: Hull(sharded(rows)),
    "uncertain": lambda rows: Hull(rows, uncertainty=Ball(0.03)),
    "radii": lambda rows: Hull(rows, uncertainty=Ball(0.03), radii=np.linspace(0, 2, len(rows))),
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", HULLS)
@pytest.mark.parametrize(("offset", "dtype"), [(1e6, "f4"), (1.7e9, "f8"), (1e14, "f8")])
@pytest.mark.parametrize("settings", [{}, {"standardize": True}, {"strategy": "momentum"}])
def test_a_soft_margin_ignores_offsets(kind, offset, dtype, settings):
    far, near = far_and_near(offset, dtype)
    ours = solve(*(vetted(Wired(HULLS[kind](part))) for part in far), nu=0.6, **settings)
    assert_certifies(ours, solve(*map(HULLS[kind], near), nu=0.6, tol=1e-9, **settings).upper)


def test_wide_rows_are_projected_on_about_the_origin():
    far, near = far_and_near(1e13, columns=200, shift=0.3)
    result = solve(*map(Hull, far), nu=0.6)
    assert "Project" in {record.question for record in result.history}
    assert_certifies(result, pooled_distance(*near, result.k))


def test_the_c_form_and_automatic_nu_ignore_offsets():
    far, near = far_and_near(1e13)
    for settings in ({"C": 1}, {"nu": "auto"}):
        ours, theirs = (solve(*map(Hull, parts), **settings) for parts in (far, near))
        assert ours.status == "separated"
        assert ours.coef == pytest.approx(theirs.coef, abs=0.05 * np.abs(theirs.coef).max())


@pytest.mark.parametrize("holders", [(older, older), (older, Wired), (Wired, older)])
@pytest.mark.parametrize("strategy", ["fan", "momentum"])
@pytest.mark.parametrize(("offset", "status"), [(1e7, "separated"), (1e13, "undecided")])
def test_a_player_that_ignores_the_origin_gets_wider_bounds(holders, strategy, offset, status):
    far, near = far_and_near(offset)
    players = [vetted(holder(Hull(part))) for holder, part in zip(holders, far, strict=True)]
    result = solve(*players, nu=0.6, strategy=strategy)
    distance = pooled_distance(*near, result.k)
    assert result.lower * (1 - 1e-8) < distance < result.upper * (1 + 1e-8)
    assert (result.status, "subtract the offset" in result.reason) == (status, offset > 1e7)
    assert result.gap < 0.05


@pytest.mark.parametrize(("offset", "handshakes"), [(0, 1), (2020, 1), (1.7e9, 2)])
def test_only_a_coarse_column_costs_a_round(offset, handshakes):
    first, second = far_and_near(offset)[0]
    solve(vetted(holder := Wired(Hull(first))), Hull(second), nu=0.6)
    assert sum(isinstance(each.question, Describe) for each in holder.asked) == handshakes
    assert {each.origin is None for each in holder.asked[1:]} == {handshakes == 1}


def test_a_limit_that_leaves_no_round_for_the_origin_still_gives_true_bounds():
    far, near = far_and_near(1e13)
    result = solve(*map(Hull, far), nu=0.6, max_rounds=1)
    assert (result.stop, result.rounds) == ("round limit", 1)
    assert result.upper >= pooled_distance(*near, result.k)


@pytest.mark.parametrize("origin", [np.zeros(3), np.full(4, np.nan)])
def test_a_malformed_origin_is_refused(origin):
    with pytest.raises(InputError, match="the origin"):
        ExactHolder(Hull(classes(1)[0])).answer(Request(Describe(), origin=origin))


def test_a_large_column_hides_no_fault_in_a_small_one():
    def nudged(answer):
        is_points = isinstance(answer, Extremes)
        return replace(answer, points=answer.points + np.eye(4)[3] * 50) if is_points else answer

    first, second = (part * [1e14, 1, 1, 1] for part in classes(1))
    with pytest.raises(PlayerError, match="contradicts"):
        solve(vetted(Wired(Hull(first), after=nudged)), Hull(second), nu=0.6, max_rounds=2)


def test_the_audit_finds_rows_that_were_sent_about_an_origin(tmp_path):
    first, second = far_and_near(1.7e9, shift=6)[0]
    holder = Recorder(ExactHolder(Hull(first)), tmp_path / "transcript")
    solve(LocalPlayer(holder, "audited", False), Hull(second))
    assert review(tmp_path / "transcript", Rows(first)).disclosure.equal_rows


@pytest.mark.parametrize(("cap", "margin"), [(1, "hard"), (2, "own caps"), (200, "hard")])
def test_a_cap_above_one_is_a_hard_margin_only_if_it_covers_the_lightest_row(cap, margin):
    hulls = [Hull(part, cap, weights=np.geomspace(0.01, 9, len(part))) for part in classes(1)]
    assert solve(*hulls).margin == margin
