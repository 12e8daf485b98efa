"""The library's functions for two parties. Each translates its arguments into a plan."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from typing import Any, Literal

from numpy.typing import ArrayLike

from nashplane.coordinator import exact
from nashplane.coordinator import nu as nu_form
from nashplane.coordinator.columns import ALL_COLUMNS, ColumnChoice
from nashplane.coordinator.exchange import Exchange
from nashplane.coordinator.grouping import BY_PARTY, Grouping
from nashplane.coordinator.loop import Strategy
from nashplane.coordinator.margins import SoftMargins
from nashplane.coordinator.match import Match, handshake
from nashplane.coordinator.network import PERFECT, Network
from nashplane.coordinator.plan import MAX_ROUNDS, Allowance, OwnCaps, Plan, Ramp, margin_of
from nashplane.coordinator.private.spending import TOO_SMALL, SmallDataWarning
from nashplane.coordinator.result import Result, Round
from nashplane.errors import InputError
from nashplane.features.kernel import Kernel
from nashplane.hosting.seating import Party, seated
from nashplane.hosting.team import sites_of
from nashplane.protocol import amended
from nashplane.spaces.base import Space
from nashplane.spaces.lp import EUCLIDEAN
from nashplane.threads import single_threaded_blas
from nashplane.training.run import Run, Training, open_run

OnRound = Callable[[Round], None] | None
File = str | PathLike[str]


@contextmanager
def meet(
    parties: Sequence[Party],
    backend: str = "local",
    *,
    space: Space = EUCLIDEAN,
    max_rounds: int | None = MAX_ROUNDS,
    time_limit: float | None = None,
    on_round: OnRound = None,
    patience: float | None = None,
    network: Network = PERFECT,
    fingerprint: bool = False,
    grouping: Grouping = BY_PARTY,
    choice: ColumnChoice = ALL_COLUMNS,
) -> Iterator[Match]:
    """Give each site a player, and shake hands. Every kind of run starts here."""
    grouping = amended(grouping, sizes=[len(sites_of([party])) for party in parties])
    with single_threaded_blas(), seated(parties, backend, [space]) as players:
        exchange = Exchange(players, max_rounds, on_round, time_limit, patience, network)
        yield handshake(exchange, fingerprint, grouping, [space], choice)


@contextmanager
def prepare(
    parties: Sequence[Party],
    plan: Plan,
    backend: str = "local",
    on_round: OnRound = None,
    checkpoint: File | None = None,
    grouping: Grouping = BY_PARTY,
) -> Iterator[Run]:
    """Meet the parties and check the plan against them. Nothing is spent before the run plays."""
    limits: dict[str, Any] = {"max_rounds": plan.max_rounds, "time_limit": plan.time_limit}
    limits |= {"patience": plan.patience, "network": plan.network, "choice": plan.choice}
    limits |= {"on_round": on_round, "fingerprint": checkpoint is not None}
    with (
        meet(parties, backend, space=plan.space, grouping=grouping, **limits) as match,
        open_run(match, plan, checkpoint) as run,
    ):
        yield run


def play(run: Run) -> Training:
    """Play a run, with a warning if it is too small: before it spends, if the sizes are public."""
    if warning := run.preview().warning if run.match.is_private else "":
        warnings.warn(warning, SmallDataWarning, stacklevel=4)
    training = run.play()
    reasons = [each.reason for each in training.results.values() if TOO_SMALL in each.reason]
    if reasons and not warning:
        warnings.warn(reasons[0][reasons[0].index(TOO_SMALL) :], SmallDataWarning, stacklevel=4)
    return training


def train(parties: Sequence[Party], plan: Plan, *hosting: Any) -> list[Result]:
    """The result for each pair of parties. `hosting` has the further arguments of `prepare`."""
    with prepare(parties, plan, *hosting) as run:
        return list(play(run).results.values())


def solve(
    first: Party,
    second: Party,
    space: Space = EUCLIDEAN,
    nu: float | Literal["auto"] | None = None,
    C: float | None = None,
    standardize: bool | None = None,
    strategy: str | Strategy = "fan",
    backend: str = "local",
    tol: float = exact.TOLERANCE,
    max_rounds: int = MAX_ROUNDS,
    *,
    time_limit: float | None = None,
    on_round: OnRound = None,
    checkpoint: File | None = None,
    allowance: Allowance = None,
    start: ArrayLike | None = None,
    patience: float | None = None,
    network: Network | None = None,
    kernel: str = "linear",
    gamma: float | None = None,
    n_features: int | None = None,
    sparse: bool = False,
    balanced: bool = False,
) -> Result:
    """Find the nearest pair of points of two convex sets, and the hyperplane between them.

    Parameters
    ----------
    first, second : ConvexSet, Connection or Team
        Sets, players that run elsewhere, or teams. The classifier is positive for the first.
    space : Space
        The norm in which distance is measured.
    nu : float or "auto", optional
        The soft margin of the nu-SVM, which sets both hulls' caps. "auto" chooses it.
    C : float, optional
        The soft margin of the C-SVM. With neither `nu` nor `C`, each hull keeps its own cap.
    standardize : bool, optional
        Measure each column in its standard deviation over both classes. By default, only with a
        kernel.
    strategy : str or Strategy
        How the coordinator chooses its moves: a built-in name, an object, or "FILE.py:NAME".
    backend : {"local", "grpc", "ray"}
        Where sets are hosted: in this process, in processes of their own, or in Ray actors.
    tol : float
        The relative gap between the bounds at which play stops.
    max_rounds : int
        The most rounds to play, with the handshake.
    time_limit : float, optional
        No round starts after this many seconds.
    on_round : callable, optional
        Receives each round's record.
    checkpoint : path, optional
        A file from which the same call resumes. A private run keeps one without being asked.
    allowance : float or list of float, optional
        The share of each private site's remaining budget to spend. By default all of it.
    start : pair of array_like, optional
        Where the players start. In one round, each moves to the nearest point of its own set.
    patience : float, optional
        Stop after more rounds than this with no better bound. By default it grows with the run.
    network : Network, optional
        Simulated delay, loss, staleness, noise and rounding of the replies.
    kernel : {"linear", "rbf", "poly", "spline"}
        The shape of the boundary. Each holder maps its own rows, and the game is played on their
        features, by default with a soft margin. `Result.scores` applies the classifier to rows.
    gamma, n_features : optional
        The kernel's width, and its number of features.
    sparse : bool
        Play with p = inf, which gives most columns a coefficient of exactly 0.
    balanced : bool
        Weight the rows so that both classes count the same.

    Returns
    -------
    Result

    Raises
    ------
    InputError
        For bad input, or what a holder refuses.
    PlayerError
        If a player is lost or contradicts itself. After a loss, its `result` has the bounds and
        records so far. So has a `KeyboardInterrupt` during play.

    Examples
    --------
    >>> from nashplane import Ball, solve
    >>> result = solve(Ball(1, center=[3, 4]), Ball(1))
    >>> print(result.status, round(result.upper, 6))
    separated 3.0
    """
    curve = Kernel.of(kernel, gamma, n_features)
    plan = Plan.of(
        margin_of(nu=nu, C=C) or (None if curve else OwnCaps()),
        space=None if sparse and space is EUCLIDEAN else space,
        standardize=bool(curve) if standardize is None else standardize,
        kernel=curve,
        sparse=sparse,
        balanced=balanced,
        strategy=strategy,
        tol=tol,
        max_rounds=max_rounds,
        time_limit=time_limit,
        allowance=allowance,
        start=start,
        patience=patience,
        network=network,
    )
    return train([first, second], plan, backend, on_round, checkpoint)[0]


def solve_ramp(
    first: Party,
    second: Party,
    space: Space = EUCLIDEAN,
    backend: str = "local",
    max_rounds: int | None = MAX_ROUNDS,
    *,
    standardize: bool | Literal["auto"] = "auto",
    tol: float | None = None,
    time_limit: float | None = None,
    on_round: OnRound = None,
    checkpoint: File | None = None,
    allowance: Allowance = None,
    kernel: str = "linear",
    gamma: float | None = None,
    n_features: int | None = None,
    balanced: bool = False,
    **settings: Any,
) -> Result:
    """Train the Wasserstein-robust ramp-loss classifier on two classes.

    Parameters
    ----------
    first, second : Hull, Connection or Team
        The classes. The classifier is positive for the first.
    space : Space
        The built-in norm in which rows may move.
    standardize : bool or "auto"
        Measure in standard deviations. "auto" does so unless `radius` or `alpha` is given.
    tol : float, optional
        The relative size of the gradient at which a descent ends. The default is 1e-5.
    backend, max_rounds, time_limit, on_round, checkpoint, allowance
        As in `solve`.
    kernel, gamma, n_features, balanced
        As in `solve`.
    **settings
        `radius`, `alpha`, `sigma`, `loss`, `solver`, `start`, `restarts` and `max_iter`, as in
        `WassersteinClassifier`, and the `seed` of the random starts. Private holders refuse them.

    Returns
    -------
    Result
        With the status "trained" once a descent has come to rest.

    Examples
    --------
    >>> from nashplane import Hull, solve_ramp
    >>> result = solve_ramp(Hull([[2, 0], [3, 1]]), Hull([[-2, 0], [-3, 1]]), radius=0.1)
    >>> print(result.status, result.training_error)
    trained 0.0
    """
    plan = Plan.of(
        Ramp(**settings),
        kernel=Kernel.of(kernel, gamma, n_features),
        balanced=balanced,
        space=space,
        standardize=standardize,
        tol=tol,
        max_rounds=max_rounds,
        time_limit=time_limit,
        allowance=allowance,
    )
    return train([first, second], plan, backend, on_round, checkpoint)[0]


def usable_nu(
    first: Party,
    second: Party,
    space: Space = EUCLIDEAN,
    standardize: bool = True,
    backend: str = "local",
    precision: float = 1e-3,
) -> tuple[float, float] | None:
    """Find the range of nu in which two classes' reduced hulls are apart.

    Parameters
    ----------
    first, second, space, standardize, backend
        As in `solve`. The norm and the scale only change how fast the range is found.
    precision : float
        The lower end is never too small, and too large by at most this share of the range.

    Returns
    -------
    (low, high) or None
        Every nu with low < nu <= high separates the hulls. None if no nu does.
    """
    if not 0 < precision < 1:
        raise InputError(f"precision must lie between 0 and 1, not {precision}")
    with _games(first, second, Plan(space=space, standardize=standardize), backend) as margins:
        return nu_form.usable_range(margins, precision)


def solve_path(
    first: Party,
    second: Party,
    nus: Iterable[float],
    space: Space = EUCLIDEAN,
    standardize: bool = False,
    backend: str = "local",
    tol: float = exact.TOLERANCE,
) -> list[Result]:
    """Solve at several nu, with every game started from its neighbour's end.

    Parameters
    ----------
    first, second, space, standardize, backend, tol
        As in `solve`.
    nus : iterable of float
        The soft margins.

    Returns
    -------
    list of Result
        In the order of `nus`. Each result's `rounds` and `history` are those of its own game.
    """
    plan = Plan(space=space, standardize=standardize, tol=tol)
    with _games(first, second, plan, backend) as margins:
        return nu_form.solve_path(margins, nus, tol)


@contextmanager
def _games(first: Party, second: Party, plan: Plan, backend: str) -> Iterator[SoftMargins]:
    with meet([first, second], backend, space=plan.space, max_rounds=None) as match:
        yield SoftMargins(exact.frame_of(match, plan), plan.strategy)
        if (halt := match.exchange.halt) and halt.error:
            raise halt.error
