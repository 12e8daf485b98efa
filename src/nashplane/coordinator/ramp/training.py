"""Training the Wasserstein-robust classifier of Ho-Nguyen and Wright on two players."""

from contextlib import suppress
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from nashplane.arrays import Floats, finite_array
from nashplane.coordinator.exchange import OutOfRoundsError
from nashplane.coordinator.frame import Frame
from nashplane.coordinator.match import Match
from nashplane.coordinator.private import train_ramp_privately
from nashplane.coordinator.private.spending import Allowance
from nashplane.coordinator.ramp.descent import SOLVERS, Descent
from nashplane.coordinator.ramp.objective import Objective, Smoothing
from nashplane.coordinator.ramp.result import RampResult
from nashplane.coordinator.ramp.search import Search
from nashplane.coordinator.risk import JointRisk
from nashplane.errors import InputError
from nashplane.protocol.scores import LOSSES
from nashplane.spaces.base import Space
from nashplane.spaces.lp import Lp

EUCLIDEAN = Lp(2)
# With neither a radius nor alpha, alpha is this times the smaller class's share of the rows.
DEFAULT_ALPHA = 0.005


def train(
    match: Match,
    space: Space = EUCLIDEAN,
    *,
    radius: float | None = None,
    alpha: float | None = None,
    sigma: float = 0.05,
    loss: str = "ramp",
    standardize: bool | Literal["auto"] = "auto",
    solver: str = "lbfgs",
    start: str | ArrayLike = "auto",
    restarts: int = 0,
    seed: int | np.random.Generator | None = 0,
    tol: float = 1e-5,
    max_iter: int = 1000,
    allowance: Allowance = None,
) -> RampResult:
    """Minimise (32) for a `radius`, or (36) for `alpha`. The first player's class is positive.

    With neither, the columns are standardised and alpha has a default. `start` is "zero", "game",
    "auto" for both, or coefficients followed by an intercept; `restarts` adds random starts. Each
    may take about `max_iter` rounds. The best result is kept, and may be only a local optimum.
    """
    _check(radius, alpha, sigma, loss, solver, tol, max_iter)
    if standardize not in (True, False, "auto"):
        raise InputError(f"standardize must be True, False or 'auto', not {standardize!r}")
    if not (isinstance(restarts, int | np.integer) and restarts >= 0):
        raise InputError(f"restarts must be a whole number from 0, not {restarts!r}")
    if match.is_private:
        return _train_privately(match, space, radius, alpha, sigma, loss, allowance)
    if standardize == "auto":
        standardize = radius is None and alpha is None
    if radius is None and alpha is None:
        weights = match.weights("the ramp loss")
        alpha = DEFAULT_ALPHA * min(weights) / sum(weights)
    frame = Frame(match, space, match.joint_scale() if standardize else None)
    objective = Objective(match, frame, radius or alpha or 0.0, 1 if radius else 2)
    search = Search(objective, Smoothing(loss, sigma), solver, tol, max_iter)
    search.explore(start, restarts, seed)
    return _conclude(search, radius, alpha)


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
    _check(None, alpha, sigma, loss, solver, tol, max_iter)
    frame = Frame(match, EUCLIDEAN, None)
    objective, units = Objective(match, frame, alpha, 2), np.full(match.dimension + 1, frame.unit)
    units[-1] = 1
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


def _check(
    radius: float | None,
    alpha: float | None,
    sigma: float,
    loss: str,
    solver: str,
    tol: float,
    max_iter: int,
) -> None:
    if radius is not None and alpha is not None:
        raise InputError("give radius or alpha, not both")
    numbers = {"sigma": sigma, "tol": tol, "max_iter": max_iter}
    numbers |= {name: x for name, x in (("radius", radius), ("alpha", alpha)) if x is not None}
    for name, value in numbers.items():
        if not finite_array(value, name, 0) > 0:
            raise InputError(f"{name} must be a positive number, not {value}")
    for name, word, words in (("loss", loss, LOSSES), ("solver", solver, SOLVERS)):
        if word not in words:
            raise InputError(f"unknown {name} {word!r}; choose from {', '.join(words)}")


def _conclude(search: Search, radius: float | None, alpha: float | None) -> RampResult:
    """Measure the best classifier's exact risk. For a radius, that also gives its best scale."""
    objective, best, loss = search.objective, search.best, search.smoothing.loss
    match, frame, minority = objective.match, objective.frame, float(objective.shares.min())
    if best is None:
        raise InputError(f"max_rounds = {match.exchange.max_rounds} leaves no round for training")
    match.exchange.close_round()
    objective.last = best
    coef, intercept = objective.model(best.point)
    # Where the chart has more rows than columns, the point's own norm is only an upper bound.
    norm = frame.original_space.dual_norm(coef if frame.scale is None else coef * frame.scale)
    reach = radius or (alpha or 0.0) * norm
    value, worst, error, swamped = best.exact, None, None, search.is_constant(best)
    with suppress(OutOfRoundsError):
        risk = JointRisk(match, coef, intercept, norm).around_radius(reach)
        worst, error = risk.worst_case_error(reach), risk.worst_case_error(0)
        if radius and loss == "ramp" and worst < minority:
            # Lemma 2.3: the best dual norm is 1 over the distance at which the budget runs out.
            stretch = 1 / (norm * risk.distances[np.searchsorted(risk.costs, radius) - 1])
            coef, intercept, norm, value = (
                coef * stretch,
                intercept * stretch,
                norm * stretch,
                worst,
            )
    if radius and loss == "ramp" and (swamped := value >= minority):
        coef, intercept = np.zeros_like(coef), 1.0 if objective.shares[0] > minority else -1.0
        norm, value, worst, error = 0.0, minority, minority, minority
    match.exchange.close_round()
    converged = search.converged and worst is not None
    return RampResult(
        coef=coef,
        intercept=float(intercept),
        loss=loss,
        sigma=search.smoothing.sigma,
        radius=reach,
        alpha=alpha or (reach / norm if norm else None),
        rounds=match.exchange.rounds,
        history=tuple(match.exchange.history),
        space=frame.original_space,
        reason=_reason("radius" if radius else "alpha", swamped, converged, minority),
        converged=converged,
        objective=value,
        worst_case_error=worst,
        training_error=error,
        swamped=swamped,
        starts=tuple(search.starts),
        scale=frame.scale,
        columns=match.columns,
        categories=match.categories,
    )


def _reason(setting: str, swamped: bool, converged: bool, minority: float) -> str:
    if swamped:
        return (
            f"the {setting} swamps the data: no hyperplane was found that beats always predicting "
            f"the larger class, whose error is {minority:.4g}; use a smaller {setting}, or weigh "
            "the classes equally"
        )
    if not converged:
        return "stopped at the limit of rounds; raise max_iter, max_rounds or tol"
    return "the best of the starts came to rest at a local optimum"


def _train_privately(
    match: Match,
    space: Space,
    radius: float | None,
    alpha: float | None,
    sigma: float,
    loss: str,
    allowance: Allowance,
) -> RampResult:
    if loss != "ramp":
        raise InputError("private holders train the ramp loss, not the smoothed hinge")
    result = train_ramp_privately(match, space, radius, alpha, allowance)
    assert result.coef is not None
    assert result.intercept is not None
    return RampResult(
        coef=result.coef,
        intercept=result.intercept,
        loss=loss,
        sigma=sigma,
        radius=None,
        alpha=None,
        rounds=result.rounds,
        history=result.history,
        space=space,
        reason=result.reason,
        columns=result.columns,
        categories=result.categories,
        spend=result.spend,
    )
