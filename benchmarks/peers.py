"""Nashplane beside the pooled solvers: python -m benchmarks.peers [--data DIR] [TABLE ...]"""

import argparse
import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from statistics import geometric_mean, median

import numpy as np
from scipy.stats import special_ortho_group
from sklearn.preprocessing import scale

from benchmarks import data
from benchmarks.contest import Problem, ellipsoid_distance
from benchmarks.timing import Timing, duration, measure, table
from nashplane import Ellipsoid, Hull, NashSVC, Result, solve, solve_path

Row = list[object]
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
    rows, labels = data.load(name, folder)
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


def against_exact_solvers(problems: list[Problem]) -> Iterator[Row]:
    ratios = []
    for problem in problems:
        ours, row = time_ours(problem)
        clarabel = time_clarabel(problem) if problem.rows.shape[1] < 500 else None
        limit = 3 * clarabel.seconds + 1 if clarabel else 60
        euclidean = problem.p == 2 and not problem.radius
        nu_svc = time_nu_svc(problem, ours.value, min(limit, 20)) if euclidean else None
        ratios.append(min(each.seconds for each in (nu_svc, clarabel) if each) / ours.seconds)
        peers = [judged(problem, ours.value, each) if each else "" for each in (nu_svc, clarabel)]
        yield [*row, *peers, f"**{ratios[-1]:.3g}**"]
    yield ["Geometric mean", *[""] * 7, f"**{geometric_mean(ratios):.3g}**"]


def exact_table(title: str, problems: list[Problem]) -> None:
    header = [*OURS, "NuSVC", "CVXPY with Clarabel", "Faster peer / ours"]
    table(title, header, against_exact_solvers(problems))


def norms(folder: str) -> None:
    problems = []
    for name, nu, radius in NORMS:
        problems += [public(folder, name, 1, nu, f"p={p:g}", p=p) for p in (1, 1.5, 3, np.inf)]
        problems += [
            public(
                folder, name, 1, nu, f"p={p:g}, {ball_p:g}-ball", p=p, radius=radius, ball_p=ball_p
            )
            for p, ball_p in ((2, 2), (2, np.inf), (3, 2), (np.inf, np.inf))
        ]
    exact_table("Other norms and uncertain rows", problems)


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
        rows, labels = data.gaussian(1_000_000, 100, correlated)
        for nu in (0.5, 0.4):
            yield Problem(
                f"1,000,000 x 100{', correlated' * correlated}, nu={nu}", rows, labels, nu
            )
    yield Problem("text, 100,000 x 50,000, nu=0.3", *data.documents(100_000, 50_000), 0.3)


def large(_: str) -> None:
    rows = (row for problem in large_problems() for row in against_linear_solvers(problem))
    table(
        "Large generated data",
        [*OURS, "Peer", "Its run", "Ours at its accuracy", "Peer / ours"],
        rows,
    )


def growth(_: str) -> None:
    def rows() -> Iterator[Row]:
        for count, dtype in (
            (100_000, np.float64),
            (1_000_000, np.float64),
            (1_000_000, np.float32),
        ):
            problem = Problem("", *data.gaussian(count, 100, dtype=dtype), 0.5)
            fit = measure(
                lambda problem=problem: NashSVC(nu=0.5).fit(problem.rows, problem.labels).coef_,
                warm_up=partial(warm_up, problem),
            )
            timings = time_ours(problem)[0], fit
            size = problem.rows.nbytes / 1e6
            cells = [f"{each}, {each.megabytes / size:.0%} of the rows" for each in timings]
            yield [f"{count:,} x 100 {np.dtype(dtype)}", *cells]

    table("Growth and memory", ["Rows", "solve", "NashSVC.fit"], rows())


def ellipsoids(_: str) -> None:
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
    table("1,000 pairs of 3-D ellipsoids", header, [[*row, f"**{seconds[1] / seconds[0]:.3g}**"]])


def path(folder: str) -> None:
    def row(name: str, low: float, high: float) -> Row:
        problem, nus = public(folder, name, 1, high), np.linspace(low, high, 20)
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
    table(
        "A 20-point path over nu", ["Case", "Path", "Mean single solve", "In single solves"], rows
    )


def _euclidean(title: str, cases: list[tuple[str, int, float | None]], folder: str) -> None:
    exact_table(title, [public(folder, *case) for case in cases])


PUBLIC = {
    "tall": partial(_euclidean, "Tall data", TALL),
    "wide": partial(_euclidean, "Wide data", WIDE),
    "small": partial(_euclidean, "Small data", SMALL),
    "norms": norms,
    "path": path,
}
GENERATED = {"ellipsoids": ellipsoids, "growth": growth, "large": large}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help=", ".join([*PUBLIC, *GENERATED]))
    parser.add_argument("--data", help="the folder of public data sets; without it, generated only")
    args = parser.parse_args()
    available = {**PUBLIC, **GENERATED} if args.data else GENERATED
    for name in args.tables or available:
        if name not in available:
            parser.error(f"{name} is not a table, or needs --data")
        available[name](args.data)


if __name__ == "__main__":
    main()
