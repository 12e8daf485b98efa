"""The library's entry points: seat the parties, shake hands, and play."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from os import PathLike
from typing import Literal

from nashplane.coordinator import nu as nu_form
from nashplane.coordinator.exchange import Exchange, Round
from nashplane.coordinator.frame import Frame
from nashplane.coordinator.game import Game
from nashplane.coordinator.hinge import solve_at_c
from nashplane.coordinator.loop import Strategy, conclude, run
from nashplane.coordinator.margins import SoftMargins
from nashplane.coordinator.match import Match, handshake
from nashplane.coordinator.result import Result
from nashplane.coordinator.strategies import find_strategy
from nashplane.errors import InputError
from nashplane.spaces.base import Space
from nashplane.spaces.lp import Lp
from nashplane.threads import single_threaded_blas
from nashplane.transport.hosting import Party, seated

MAX_ROUNDS = 5000
EUCLIDEAN = Lp(2)

Nu = float | Literal["auto"] | None


@contextmanager
def meet(
    parties: Sequence[Party],
    backend: str = "local",
    *,
    space: Space = EUCLIDEAN,
    max_rounds: int | None = MAX_ROUNDS,
    on_round: Callable[[Round], None] | None = None,
    checkpoint: str | PathLike[str] | None = None,
) -> Iterator[Match]:
    """Players for the parties, after their handshake. Every kind of run starts here."""
    if not isinstance(space, Space):
        raise InputError(f"space must be a space, such as Lp(2), not {type(space).__name__}")
    if max_rounds is not None and not max_rounds >= 1:
        raise InputError(f"max_rounds must be at least 1, not {max_rounds}")
    with ExitStack() as stack:
        stack.enter_context(single_threaded_blas())
        players = stack.enter_context(seated(parties, backend, [space]))
        if checkpoint is not None:
            from nashplane.transport.checkpoint import checkpointed

            players = stack.enter_context(checkpointed(players, checkpoint))
        yield handshake(Exchange(players, max_rounds, on_round))


def solve(
    first: Party,
    second: Party,
    space: Space = EUCLIDEAN,
    nu: Nu = None,
    C: float | None = None,
    standardize: bool = False,
    strategy: str | Strategy = "fan",
    backend: str = "local",
    tol: float = 1e-6,
    max_rounds: int = MAX_ROUNDS,
    *,
    on_round: Callable[[Round], None] | None = None,
    checkpoint: str | PathLike[str] | None = None,
    allowance: float | Sequence[float] | None = None,
) -> Result:
    """Find the nearest pair of points of two convex sets, and the hyperplane between them.

    `first` and `second` are sets or connections; `backend` says where sets are hosted. `nu` (a
    number or "auto") or `C` sets the caps of both hulls. `on_round` receives each round's record.
    A run resumes from its `checkpoint` file. Against private holders it takes the share
    `allowance` of what is left of their budgets, by default all of it.
    """
    with meet(
        [first, second],
        backend,
        space=space,
        max_rounds=max_rounds,
        on_round=on_round,
        checkpoint=checkpoint,
    ) as match:
        return play(match, space, nu, C, standardize, strategy, tol, allowance)


def play(
    match: Match,
    space: Space = EUCLIDEAN,
    nu: Nu = None,
    C: float | None = None,
    standardize: bool = False,
    strategy: str | Strategy = "fan",
    tol: float = 1e-6,
    allowance: float | Sequence[float] | None = None,
) -> Result:
    """`solve`, for two players who have already met."""
    if nu is not None and C is not None:
        raise InputError("give nu or C, not both")
    if isinstance(nu, str) and nu != "auto":
        raise InputError(f"nu must be a number or 'auto', not {nu!r}")
    _check_tolerance(tol)
    if match.is_private:
        from nashplane.coordinator.private import play_privately

        return play_privately(match, space, nu, C, strategy, allowance)
    if nu is None and C is None:
        game = Game(match, _frame(match, space, standardize))
        return conclude(game, run(game, find_strategy(strategy), tol))
    soft = _soft_margins(match, space, standardize, strategy)
    if C is not None:
        return solve_at_c(soft, C, tol)
    if isinstance(nu, str) or nu is None:
        return nu_form.solve_at_automatic_nu(soft, tol)
    return nu_form.solve_at_nu(soft, nu, tol)


def usable_nu(
    first: Party,
    second: Party,
    space: Space = EUCLIDEAN,
    standardize: bool = True,
    backend: str = "local",
    precision: float = 1e-3,
) -> tuple[float, float] | None:
    """The range low < nu <= high in which two classes' hulls separate, or None if they never do.

    It does not depend on the norm or the scale, which only change how fast it is found. `low` is
    never too small, and too large by at most `precision` times the range.
    """
    if not 0 < precision < 1:
        raise InputError(f"precision must lie between 0 and 1, not {precision}")
    with meet([first, second], backend, space=space, max_rounds=None) as match:
        return nu_form.usable_range(_soft_margins(match, space, standardize, "fan"), precision)


def solve_path(
    first: Party,
    second: Party,
    nus: Iterable[float],
    space: Space = EUCLIDEAN,
    standardize: bool = False,
    backend: str = "local",
    tol: float = 1e-6,
) -> list[Result]:
    """`solve` at each nu, in the order given, with every game started from its neighbour's end.

    Each result's `rounds` and `history` are those of its own game.
    """
    _check_tolerance(tol)
    with meet([first, second], backend, space=space, max_rounds=None) as match:
        return nu_form.solve_path(_soft_margins(match, space, standardize, "fan"), nus, tol)


def _check_tolerance(tol: float) -> None:
    if not 0 <= tol < 1:
        raise InputError(f"tol must be at least 0 and below 1, not {tol}")


def _frame(match: Match, space: Space, standardize: bool) -> Frame:
    return Frame(match, space, match.joint_scale() if standardize else None)


def _soft_margins(
    match: Match, space: Space, standardize: bool, strategy: str | Strategy
) -> SoftMargins:
    frame = _frame(match, space, standardize)
    return SoftMargins(match, frame, find_strategy(strategy))
