"""How often the bootstrap's intervals cover the weights that very many rows give."""

from collections.abc import Iterator

import numpy as np

from benchmarks.page import Row, Table, section
from nashplane import Hull, fit

SHIFTS, UNITS = np.array([1, 0.6, 0.3, 0]), np.array([1, 10, 0.1, 1])


def sites(random: np.random.Generator, rows: int, is_skewed: bool) -> list[Hull]:
    """40% of the rows are cases."""
    noise = random.gamma(2, 0.5**0.5, (rows, 4)) if is_skewed else random.normal(size=(rows, 4))
    count = random.binomial(rows, 0.4)
    cases, controls = (noise[:count] + SHIFTS) * UNITS, noise[count:] * UNITS
    return [Hull(cases), Hull(controls)]


def coverage(studies: int, is_skewed: bool, **settings: object) -> Row:
    random, covered = np.random.default_rng(0), []
    truth = fit(sites(random, 1_000_000, is_skewed), **settings).results[0].coef
    for seed in range(studies):
        given = {"bootstrap": 40, "seed": seed, "tol": 1e-3, **settings}
        planes = fit(sites(random, 400, is_skewed), **given).results[0].resamples[:, :-1]
        low, high = np.quantile(planes, [0.025, 0.975], axis=0, method="weibull")
        covered.append((low <= truth) & (truth <= high))
    return [f"{each:.1%}" for each in (*np.mean(covered, axis=0), np.mean(covered))]


@section("Intervals for the weights")
def bootstrap(studies: int = 150) -> Iterator[Table]:
    """The share of simulated studies of 400 rows in which a weight's 95% interval, from the least
    number of resamples (40), covers the weight that a million rows give. The classes differ by 1,
    0.6, 0.3 and 0 deviations in four columns. With 150 studies, chance moves a single weight's
    share by about 2 points."""
    cases = {
        "Normal columns, default settings": (False, {}),
        "Skewed columns, C = 0.1": (True, {"C": 0.1, "standardize": True}),
    }
    rows = ([name, *coverage(studies, skewed, **given)] for name, (skewed, given) in cases.items())
    yield ["Rows and settings", "Weight 1", "Weight 2", "Weight 3", "Weight 4", "All"], rows
