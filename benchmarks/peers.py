"""Nashplane beside the solvers that pool the rows."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from statistics import geometric_mean, median

import numpy as np
from scipy.stats import special_ortho_group
from sklearn.preprocessing import scale

from benchmarks.command import main
from benchmarks.contest import Problem, ellipsoid_distance
from benchmarks.data import documents, gaussian, load
from benchmarks.page import Row, Table, section
from benchmarks.timing import Timing, duration, measure
from nashplane import Ellipsoid, Hull, NashSVC, Result, solve, solve_path

OURS = ["Case", "Nashplane", "Rounds", "Sent and received", "Peak memory", "Margin short by"]
# Name, whether the columns are standardised first, and nu.
TALL = [
    ("magic", 0, 0.5),
    ("htru2", 1, 0.06),
    ("eeg_eye", 0, 0.85),
    ("a9a", 0, 0.36),
    ("skin", 0, 0.25),
]
WIDE = [("arcene", 0, None), ("sms_spam", 0, 0.05), ("mnist_3v8", 0, 0.1)]
SMALL = [("wdbc", 1, 0.1), ("sonar", 0, None), ("spambase", 1, 0.22)]
NORMS = [("spambase", 0.3, 0.005), ("magic", 0.6, 0.02)]
# NuSVC's tolerance is tightened until its margin is this near the optimum.
ACCURATE = 1e-3


def public(
    folder: str, name: str, standardize: int, nu: float | None, label: str = "", **options: float
) -> Problem:
    rows, labels = load(name, folder)
    return Problem(
        f"{name} {label}".strip(), scale(rows) if standardize else rows, labels, nu, **options
    )


def warm_up(problem: Problem) -> None:
    """Load the compiled code that this kind of problem needs."""
    few = np.r_[:1500, -1500:0] if len(problem.labels) > 50_000 else np.arange(len(problem.labels))
    few = np.argsort(-problem.labels, kind="stable")[few]
    Problem("", problem.rows[few], problem.labels[few], problem.nu, problem.p).ours()


def time_ours(problem: Problem) -> tuple[Timing, Row]:
    problem.classes  # noqa: B018  Each holder has its own rows from the start.
    timing = measure(problem.ours, warm_up=partial(warm_up, problem))
    result: Result = timing.value
    if result.status != "separated":
        raise RuntimeError(f"{problem.name}: {result.reason}")
    traffic = sum(each.bytes_sent + each.bytes_received for each in result.history) / 1e6
    return timing, [
        problem.name, timing, result.rounds, f"{traffic:.2f} MB", f"{timing.megabytes:.0f} MB",
        f"{shortfall(problem, result, result.normal):.0e}",
    ]  # fmt: skip


def shortfall(problem: Problem, result: Result, normal: np.ndarray) -> float:
    """How far a normal's margin lies below the certified upper bound, as a share of it."""
    return max(1 - problem.margin(normal) / result.upper, 0)


def judged(problem: Problem, result: Result, peer: Timing) -> str:
    if peer.value is None:
        return str(peer)
    return f"{peer}, {peer.megabytes:.0f} MB, short by {shortfall(problem, result, peer.value):.0e}"


def time_clarabel(problem: Problem) -> Timing:
    """The faster of the primal and the dual program."""
    warm = partial(ellipsoid_distance, [np.eye(3)] * 2, [np.zeros(3), np.ones(3)])
    dual = measure(problem.clarabel_dual, 60, warm)
    primal = measure(problem.clarabel_primal, min(1.5 * dual.seconds + 0.2, 60), warm)
    return min(dual, primal, key=lambda each: each.seconds)


def time_nu_svc(problem: Problem, result: Result, limit: float) -> Timing:
    for tol in (1e-3, 1e-5, 1e-7, 1e-9):
        timing = measure(partial(problem.nu_svc, tol), limit)
        if timing.value is None or shortfall(problem, result, timing.value) <= ACCURATE:
            break
    return timing


def against_exact_solvers(problems: list[Problem], euclidean: bool) -> Iterator[Row]:
    ratios = []
    for problem in problems:
        ours, row = time_ours(problem)
        clarabel = time_clarabel(problem) if problem.rows.shape[1] < 500 else None
        limit = 3 * clarabel.seconds + 1 if clarabel else 60
        nu_svc = time_nu_svc(problem, ours.value, min(limit, 20)) if euclidean else None
        ratios.append(min(each.seconds for each in (nu_svc, clarabel) if each) / ours.seconds)
        peers = [judged(problem, ours.value, each) if each else "" for each in (nu_svc, clarabel)]
        yield [*row, *(peers if euclidean else peers[1:]), f"**{ratios[-1]:.3g}**"]
    yield ["Geometric mean", *[""] * (7 if euclidean else 6), f"**{geometric_mean(ratios):.3g}**"]


def exact_table(problems: list[Problem], euclidean: bool = True) -> Table:
    header = [*OURS, *["NuSVC"] * euclidean, "CVXPY with Clarabel", "Faster peer / ours"]
    return header, against_exact_solvers(problems, euclidean)


@section("Tall data")
def tall(data: str) -> Iterator[Table]:
    """magic at nu = 0.5, eeg_eye 0.85, a9a 0.36 and skin 0.25 as they are; htru2 at 0.06,
    standardised.
    """
    yield exact_table([public(data, *case) for case in TALL])


@section("Wide data")
def wide(data: str) -> Iterator[Table]:
    """arcene with a hard margin, sms_spam at nu = 0.05 and mnist_3v8 at 0.1, as they are. On wide
    rows the players answer in turn, so the game uses one core.
    """
    yield exact_table([public(data, *case) for case in WIDE])


@section("Small data")
def small(data: str) -> Iterator[Table]:
    """wdbc at nu = 0.1 and spambase at 0.22, standardised; sonar with a hard margin, as it is. On
    few rows, the fixed cost of a round outweighs its arithmetic.
    """
    yield exact_table([public(data, *case) for case in SMALL])


@section("Other norms and uncertain rows")
def norms(data: str) -> Iterator[Table]:
    """The columns are standardised. spambase has nu = 0.3 and balls of radius 0.005; magic has 0.6
    and 0.02.
    """
    problems = []
    for name, nu, radius in NORMS:
        problems += [public(data, name, 1, nu, f"p={p:g}", p=p) for p in (1, 1.5, 3, np.inf)]
        problems += [
            public(
                data, name, 1, nu, f"p={p:g}, {ball_p:g}-ball", p=p, radius=radius, ball_p=ball_p
            )
            for p, ball_p in ((2, 2), (2, np.inf), (3, 2), (np.inf, np.inf))
        ]
    yield exact_table(problems, euclidean=False)


def against_linear_solvers(problem: Problem) -> Iterator[Row]:
    ours, row = time_ours(problem)
    result: Result = ours.value
    one_pass = measure(lambda: (problem.rows @ result.normal)[0])
    yield [
        *row,
        "one pass over the rows",
        one_pass,
        "",
        f"{ours.seconds / one_pass.seconds:.1f} passes",
    ]
    C = float(np.linalg.norm(result.coef)) / (result.upper * problem.k)  # Theorem 5.
    peers = {"LinearSVC": partial(problem.linear_svc, C)}
    if not isinstance(problem.rows, np.ndarray):
        peers["NuSVC"] = partial(problem.nu_svc, 1e-3)
    elif find_spec("snapml"):
        peers["Snap ML"] = partial(problem.snap_ml, C)
    for name, work in peers.items():
        peer, matched = measure(work, 30 * ours.seconds + 20), ""
        if peer.value is not None:
            tol = min(max(shortfall(problem, result, peer.value), 1e-9), 0.5)
            matched = str(
                measure(partial(problem.ours, tol=tol), warm_up=partial(warm_up, problem))
            )
        ratio = f"**{'> ' * (peer.value is None)}{peer.seconds / ours.seconds:.3g}**"
        yield [*[""] * len(OURS), name, judged(problem, result, peer), matched, ratio]


def large_problems() -> Iterator[Problem]:
    for correlated in (False, True):
        rows, labels = gaussian(1_000_000, 100, correlated)
        for nu in (0.5, 0.4):
            yield Problem(
                f"1,000,000 x 100{', correlated' * correlated}, nu={nu}", rows, labels, nu
            )
    yield Problem("text, 100,000 x 50,000, nu=0.3", *documents(100_000, 50_000), 0.3)


@section("Large generated data")
def large() -> Iterator[Table]:
    """Two Gaussian classes whose reduced hulls overlap below nu = 0.38, and generated tf-idf text:
    see `benchmarks/data.py`.
    """
    rows = (row for problem in large_problems() for row in against_linear_solvers(problem))
    yield [*OURS, "Peer", "Its run", "Ours at its accuracy", "Peer / ours"], rows


@section("Growth and memory")
def growth() -> Iterator[Table]:
    """The same Gaussian classes at nu = 0.5: the time, and the peak memory beyond the rows."""

    def rows() -> Iterator[Row]:
        for count, dtype in (
            (100_000, np.float64),
            (1_000_000, np.float64),
            (1_000_000, np.float32),
        ):
            problem = Problem("", *gaussian(count, 100, dtype=dtype), 0.5)
            fit = measure(
                lambda problem=problem: NashSVC(nu=0.5).fit(problem.rows, problem.labels).coef_,
                warm_up=partial(warm_up, problem),
            )
            timings = time_ours(problem)[0], fit
            size = problem.rows.nbytes / 1e6
            cells = [f"{each}, {each.megabytes / size:.0%} of the rows" for each in timings]
            yield [f"{count:,} x 100 {np.dtype(dtype)}", *cells]

    yield ["Rows", "solve", "NashSVC.fit"], rows()


@section("Ellipsoids")
def ellipsoids() -> Iterator[Table]:
    """1,000 pairs of ellipsoids in three dimensions, with axis ratios of up to 1,000."""
    rng, seconds, rounds, worst = np.random.default_rng(0), np.zeros(2), [], 0.0
    for _pair in range(1001):
        axes = [
            special_ortho_group.rvs(3, random_state=rng) * 10 ** rng.uniform(0, 3, 3) for _ in "ab"
        ]
        centers = [rng.normal(size=3) * 500 for _ in "ab"]
        clock = [time.perf_counter()]
        result = solve(*(Ellipsoid(a @ a.T, c) for a, c in zip(axes, centers, strict=True)))
        clock.append(time.perf_counter())
        distance = ellipsoid_distance(axes, centers)
        if _pair:  # The first pair loads both solvers.
            seconds += np.diff([*clock, time.perf_counter()])
            rounds.append(result.rounds)
            worst = max(worst, abs(result.upper - distance) / max(distance, 1))
    header = [
        "Nashplane",
        "Median rounds",
        "CVXPY with Clarabel",
        "Largest difference",
        "Peer / ours",
    ]
    row = [duration(seconds[0]), median(rounds), duration(seconds[1]), f"{worst:.0e}"]
    yield header, [[*row, f"**{seconds[1] / seconds[0]:.3g}**"]]


@section("A path over nu")
def path(data: str) -> Iterator[Table]:
    """`solve_path` at 20 values of nu on standardised columns, against solving each afresh."""

    def row(name: str, low: float, high: float) -> Row:
        problem, nus = public(data, name, 1, high), np.linspace(low, high, 20)
        hulls: Callable[[], list[Hull]] = lambda: [Hull(part) for part in problem.classes]  # noqa: E731
        whole = measure(lambda: len(solve_path(*hulls(), nus)))
        singles = measure(lambda: len([solve(*hulls(), nu=nu) for nu in nus]))
        return [
            name,
            whole,
            duration(singles.seconds / 20),
            f"{20 * whole.seconds / singles.seconds:.1f}",
        ]

    rows = (
        row(*case) for case in (("magic", 0.49, 0.7), ("htru2", 0.06, 0.18), ("spambase", 0.2, 0.7))
    )
    yield ["Case", "Path", "Mean single solve", "In single solves"], rows


if __name__ == "__main__":
    main(globals().values())
