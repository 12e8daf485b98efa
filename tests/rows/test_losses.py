"""A holder's sums of losses and its histograms."""

from decimal import Decimal, localcontext

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.differentiate import jacobian

from nashplane import Ball, Hull, InputError
from nashplane.players.exact import ExactHolder
from nashplane.protocol import Request
from nashplane.protocol.scores import MAX_EDGES, Histogram, Loss
from nashplane.rows.losses import loss_slopes, loss_values

NORMAL = np.array([0.5, -1.0, 0.25])


def ask(hull, question):
    return ExactHolder(hull).answer(Request(question))


@given(st.floats(-30, 30), st.floats(1e-3, 1e6))
def test_the_ramp_is_equation_35(score, sigma):
    with localcontext(prec=60):
        r, s = Decimal(score), Decimal(sigma)
        exact = s * (((1 / s).exp() + (r / s).exp()) / (1 + (r / s).exp())).ln()
    assert loss_values(np.array([score]), "ramp", sigma)[0] == pytest.approx(
        float(exact), abs=1e-14
    )


@given(st.floats(allow_nan=False), st.floats(0, allow_infinity=False))
def test_no_score_or_sigma_overflows_the_ramp(score, sigma):
    assert -1e-15 <= loss_values(np.array([score]), "ramp", sigma)[0] <= 1 + 1e-15
    assert -1 <= loss_slopes(np.array([score]), "ramp", sigma)[0] <= 1e-15


def test_the_hinge_stays_finite_far_from_its_kink():
    assert loss_values(np.array([-1e300, 1e300]), "hinge", 1e-300).tolist() == [1e300, 0]


@pytest.mark.parametrize("kind", ["ramp", "hinge"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_sums_and_derivatives_match_finite_differences(kind, form):
    random = np.random.default_rng(0)
    X, weights = random.normal(size=(50, 3)) + 1, random.integers(0, 4, 50)
    hull, point = Hull(form(X), weights=weights), np.append(NORMAL, 0.3)

    def total(points):
        scores = np.moveaxis(np.tensordot(X, points[:-1], 1) + points[-1], 0, -1)
        lower = np.logaddexp(0, -scores / 0.2) * (kind == "ramp")
        return 0.2 * (np.logaddexp(0, (1 - scores) / 0.2) - lower) @ weights

    answer = ask(hull, Loss(NORMAL, 0.3, kind, 0.2, curvature=True))
    assert answer.value == pytest.approx(total(point), rel=1e-13)
    top = 1 if kind == "ramp" else None
    assert answer.unsmoothed == pytest.approx(np.clip(0.7 - X @ NORMAL, 0, top) @ weights)
    slopes = jacobian(total, point, initial_step=0.01).df
    np.testing.assert_allclose(answer.gradient, slopes, rtol=1e-7)
    for axis, row in zip(np.eye(4) * 1e-6, answer.curvature, strict=True):
        up, down = (ask(hull, Loss(x[:-1], x[-1], kind, 0.2)) for x in (point + axis, point - axis))
        np.testing.assert_allclose(row, (up.gradient - down.gradient) / 2e-6, atol=1e-5)


@given(st.sets(st.integers(-6, 6), min_size=1), st.integers(-2, 2))
def test_bins_are_closed_on_the_right(edges, offset):
    edges, scores = np.array(sorted(edges), float), np.arange(-5.0, 6)
    hull = Hull(scores[:, None], weights=np.arange(1, 12))
    ask(hull, Histogram(np.ones(1), 0.5, edges))
    answer = ask(hull, Histogram(np.ones(1), offset, edges, sums=True))
    bins, size = np.digitize(scores + offset, edges, right=True), len(edges) + 1
    assert answer.counts.tolist() == np.bincount(bins, np.arange(1, 12), size).tolist()
    sums = np.bincount(bins, np.arange(1, 12) * (scores + offset), size)
    assert answer.sums.tolist() == sums.tolist()


def test_sums_of_scores_leave_only_on_request():
    assert ask(Hull(np.eye(3)), Histogram(NORMAL, 0.0, np.zeros(1))).sums is None


@pytest.mark.parametrize(
    ("question", "cause"),
    [
        (Loss(NORMAL, np.nan, "ramp", 0.1), "offset"),
        (Loss(NORMAL, 0.0, "square", 0.1), "ramp or hinge"),
        (Loss(NORMAL, 0.0, "ramp", -1.0), "sigma"),
        (Loss(NORMAL, 0.0, "ramp", 0.0, curvature=True), "Hessian"),
        (Loss(NORMAL[:2], 0.0, "ramp", 0.1), "dimension"),
        (Histogram(NORMAL, 0.0, np.array([1.0, 1.0])), "increasing"),
        (Histogram(NORMAL, 0.0, np.array([np.nan])), "finite"),
        (Histogram(NORMAL, 0.0, np.empty(0)), "edges"),
        (Histogram(NORMAL, 0.0, np.arange(MAX_EDGES + 1.0)), "edges"),
    ],
)
def test_bad_questions_are_refused(question, cause):
    with pytest.raises(InputError, match=cause):
        ask(Hull(np.eye(3)), question)


def test_uncertain_rows_are_refused_by_name():
    with pytest.raises(InputError, match="uncertainty"):
        ask(Hull(np.eye(3), uncertainty=Ball(0.1)), Loss(NORMAL, 0.0, "ramp", 0.1))
