"""The ramp method: the Wasserstein-robust classifier of Ho-Nguyen and Wright, on two players."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from nashplane.arrays import Floats, finite_array
from nashplane.coordinator.exact import frame_of
from nashplane.coordinator.frame import Frame
from nashplane.coordinator.match import Match
from nashplane.coordinator.plan import Plan, Ramp
from nashplane.coordinator.ramp.alpha import search_at_default
from nashplane.coordinator.ramp.covariance import Covariance
from nashplane.coordinator.ramp.descent import Descent
from nashplane.coordinator.ramp.objective import Objective, Smoothing
from nashplane.coordinator.ramp.search import Search
from nashplane.coordinator.result import Result, Status, Stop, Verdict
from nashplane.coordinator.risk import JointRisk
from nashplane.errors import InputError
from nashplane.spaces.lp import EUCLIDEAN

SIGMA, TOLERANCE = 0.05, 1e-5
TRAINED = Verdict(Status.TRAINED, "the best of the starts came to rest at a local optimum")
UNFINISHED = Verdict(
    Status.UNDECIDED,
    "a descent stopped at its limit of rounds; raise max_iter or tol",
    Stop.ROUND_LIMIT,
)


def check(match: Match, plan: Plan) -> None:
    """Refuse players that have no rows, and a limit that leaves no round."""
    match.weights("the ramp loss")
    if match.exchange.rounds_left < 1:
        raise InputError(f"max_rounds = {plan.max_rounds} leaves no round for training")


def play(match: Match, plan: Plan, start: Floats | None = None) -> Result:
    """Minimise (32) for a radius, or (36) for alpha. The best of the descents' ends is kept.

    `start` is a checkpoint's last coefficients and intercept, which join the plan's own starts.
    """
    ramp = plan.margin
    assert isinstance(ramp, Ramp)
    radius, alpha, frame = ramp.radius, ramp.alpha, frame_of(match, plan)
    covariance = Covariance(frame)
    with match.exchange.playing():
        covariance.explore()
    smoothing, tol = Smoothing(ramp.loss, ramp.sigma or SIGMA), plan.tol or TOLERANCE

    def search_at(
        strength: float, first: str | ArrayLike = ramp.start, tries_game: bool = True
    ) -> Search:
        objective = Objective(frame, covariance, strength, 1 if radius else 2)
        search = Search(
            objective, smoothing, ramp.solver or "lbfgs", tol, ramp.max_iter, tries_game
        )
        search.explore(first, ramp.restarts, ramp.seed, start if ramp.optimum is None else None)
        return search

    if (strength := radius or alpha) is None:
        search, alpha = search_at_default(frame, covariance, plan.kernel is not None, search_at)
        return _conclude(search, radius, alpha)
    if ramp.optimum is None:
        return _conclude(search_at(strength), radius, alpha)
    # A descent never leaves a start for a worse point, and measures where it ends.
    optimum = ramp.optimum(match.seats, frame.scale)
    search = search_at(strength, np.append(optimum.coef, optimum.intercept))
    result = _conclude(search, radius, alpha)
    if optimum.is_proved:
        reason = result.reason if result.swamped else "a global optimum"
        return replace(result, status=Status.TRAINED, stop=Stop.FINISHED, reason=reason)
    reason = f"no global optimum was proved: the best error may be {optimum.bound:.6g}"
    end = match.exchange.halt or Verdict(Status.UNDECIDED, reason, Stop.TIME_LIMIT)
    return replace(result, status=end.status, stop=end.stop, reason=end.reason, swamped=False)


def descend(
    match: Match,
    starts: ArrayLike,
    alpha: float,
    sigma: float = 0.05,
    loss: str = "ramp",
    solver: str = "cg",
    tol: float = 1e-6,
    max_iter: int = 10_000,
) -> Floats:
    """The paper's own procedure: minimise (36) from each row (w, b), with no preconditioner."""
    Plan(margin=Ramp(None, alpha, sigma, loss, solver, max_iter=max_iter), tol=tol)  # Checks them.
    frame = Frame(match, EUCLIDEAN, None)
    objective = Objective(frame, Covariance(frame), alpha, 2)
    units = np.append(np.full(match.dimension, frame.unit), 1)
    points = finite_array(starts, "the starts", 2)
    if points.shape[1] != len(units):
        raise InputError(f"a start has {len(units)} entries: the coefficients, then the intercept")
    basis = np.diag(units) if len(units) < 100 else sparse.diags_array(units, format="csr")
    for point in points:
        descent = Descent(objective, Smoothing(loss, sigma), solver, point * units, basis)
        descent.run(tol, max_iter)
        point[:] = descent.best.point / units
    match.exchange.close_round()
    return points


def _conclude(search: Search, radius: float | None, alpha: float | None) -> Result:
    """Measure the best classifier's exact risk. For a radius, that also gives its best scale."""
    objective, best, loss = search.objective, search.best, search.smoothing.loss
    match, frame, minority = objective.match, objective.frame, float(objective.shares.min())
    played: dict[str, Any] = {"margin": "ramp", "loss": loss, "sigma": search.smoothing.sigma}
    played |= {"starts": tuple(search.starts), "space": frame.original_space, "scale": frame.scale}
    if best is None:
        return match.result(match.exchange.halt or UNFINISHED, radius=radius, alpha=alpha, **played)
    coef, intercept = objective.model(best.point)
    # Where the chart has more rows than columns, the point's own norm is only an upper bound.
    norm = frame.original_space.dual_norm(coef if frame.scale is None else coef * frame.scale)
    reach = radius or (alpha or 0.0) * norm
    value, worst, error, swamped = best.exact, None, None, search.is_constant(best)
    with match.exchange.playing(lambda: objective.record(best)):
        risk = JointRisk(match, coef, intercept, norm).around_radius(reach)
        worst, error = risk.worst_case_error(reach), risk.worst_case_error(0)
        if radius and loss == "ramp" and worst < minority:
            # Lemma 2.3: the best dual norm is 1 over the distance at which the budget runs out.
            stretch = 1 / (norm * risk.distances[np.searchsorted(risk.costs, radius) - 1])
            coef, intercept, norm = coef * stretch, intercept * stretch, norm * stretch
            value = worst
    if radius and loss == "ramp" and (swamped := value >= minority):
        coef, intercept = np.zeros_like(coef), 1.0 if objective.shares[0] > minority else -1.0
        norm, value, worst, error = 0.0, minority, minority, minority
    verdict = TRAINED if search.converged and worst is not None else UNFINISHED
    if swamped:
        setting = "radius" if radius else "alpha"
        reason = (
            f"the {setting} swamps the data: no hyperplane was found that beats always predicting "
            f"the larger class, whose error is {minority:.4g}; use a smaller {setting}, or weigh "
            "the classes equally"
        )
        verdict = replace(verdict, reason=reason)
    return match.result(
        match.exchange.halt or verdict,
        coef=coef,
        intercept=float(intercept),
        normal=coef,
        offset=-float(intercept),
        radius=reach,
        alpha=alpha or (reach / norm if norm else None),
        objective=value,
        worst_case_error=worst,
        training_error=error,
        swamped=bool(swamped),
        **played,
    )
