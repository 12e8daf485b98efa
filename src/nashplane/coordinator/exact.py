"""The exact method: the game to its certificate, at the margin that a plan names."""

from functools import partial

import numpy as np

from nashplane.arrays import Floats
from nashplane.coordinator import nu
from nashplane.coordinator.frame import Frame, centred
from nashplane.coordinator.game import WarmStart
from nashplane.coordinator.hinge import solve_at_c
from nashplane.coordinator.imperfect import connect, new_game
from nashplane.coordinator.loop import conclude, run
from nashplane.coordinator.margins import SoftMargins, k_for
from nashplane.coordinator.match import Match
from nashplane.coordinator.plan import AutomaticNu, Cost, Nu, Plan
from nashplane.coordinator.result import Result
from nashplane.coordinator.team.seating import seat_teams
from nashplane.errors import InputError
from nashplane.spaces import contract

TOLERANCE = 1e-6


def check(match: Match, plan: Plan) -> None:
    """Refuse a margin or a start that does not fit these two players."""
    if plan.start is not None and match.whole:
        raise InputError("start has a point for each of two classes, and there are more")
    if plan.start is not None and (size := np.shape(plan.start)[1]) != match.dimension:
        raise InputError(f"start has {size} coordinates, and the sets have {match.dimension}")
    if isinstance(plan.margin, Nu | AutomaticNu | Cost):
        weights = match.weights("a soft margin (nu or C)")
        if isinstance(plan.margin, Nu):
            k_for(plan.margin.nu, weights)


def play(match: Match, plan: Plan, start: Floats | None = None) -> Result:
    """`start` is a normal to open with, in the players' units."""
    tol = TOLERANCE if plan.tol is None else plan.tol
    frame = frame_of(match, plan)
    connect(frame)
    points = None if plan.start is None else frame.points(np.asarray(plan.start, np.float64))
    warm_start = WarmStart(start=points) if start is None else WarmStart(frame.normal(start))
    soft_margins = partial(SoftMargins, frame, plan.strategy, warm_start)
    match plan.margin:
        case Nu(nu=value):
            return nu.solve_at_nu(soft_margins(), value, tol)
        case AutomaticNu():
            return nu.solve_at_automatic_nu(soft_margins(), tol, plan.sparse)
        case Cost(C=C):
            return solve_at_c(soft_margins(), C, tol)
    game = new_game(frame, tol, warm_start=warm_start)
    is_hard = all(each.k is None or each.k <= (each.hard_k or 1) for each in match.descriptions)
    return conclude(game, run(game, plan.strategy), margin="hard" if is_hard else "own caps")


def frame_of(match: Match, plan: Plan) -> Frame:
    if contract.is_users(plan.space):
        contract.check_space(plan.space, match.dimension)
    match = centred(match, plan.space)
    seat_teams(match, plan.space)
    return Frame(match, plan.space, match.joint_scale() if plan.standardize else None)
