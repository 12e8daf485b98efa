"""How often an evaluation's 95% intervals hold the true value."""

from collections.abc import Iterator
from unittest.mock import patch

import numpy as np
from scipy.stats import norm

from benchmarks.command import main
from benchmarks.page import Table, section
from nashplane import Hull
from nashplane.accounting import Budget
from nashplane.api import meet
from nashplane.arrays import Floats
from nashplane.coordinator import histograms
from nashplane.coordinator.grouping import Grouping
from nashplane.models.figures import main_figures
from nashplane.players.exact import ExactHolder
from nashplane.players.labelled import LabelledHolder
from nashplane.players.private.bounds import Bounds
from nashplane.players.private.holder import PrivateHolder
from nashplane.players.private.labelled import LabelledRows
from nashplane.players.private.ledger import Ledger
from nashplane.protocol import Holder
from nashplane.transport.local import LocalPlayer

LABELS = ("ill", "well")
FIGURES = ("accuracy", "sensitivity", "specificity", "auc")
#: Rows at each site, prevalence, the distance between the classes' mean scores, and epsilon.
CASES = (
    *((40, 0.5, 1.5, None), (150, 0.1, 1.5, None), (150, 0.5, 3, None), (2000, 0.05, 2, None)),
    *((150, 0.5, 1.5, 3.0), (500, 0.3, 1.5, 1.0), (2000, 0.05, 2, 3.0), (2000, 0.5, 3, 1.0)),
    (5000, 0.3, 1.5, 0.3),
)
SPREADS = np.array([1.3, 1.0])


def site(
    random: np.random.Generator, rows: int, prevalence: float, gap: float, epsilon: float | None
) -> Holder:
    codes = (random.random(rows) >= prevalence).astype(np.int64)
    X = random.normal(gap * (0.5 - codes), SPREADS[codes])[:, None]
    if epsilon is None:
        return LabelledHolder({LABELS[at]: ExactHolder(Hull(X[codes == at])) for at in set(codes)})
    ledger = Ledger(Budget(epsilon, 1e-6), None)
    return PrivateHolder(LabelledRows(X, codes), Bounds.of(-12, 12, 1), ledger, labels=LABELS)


def covered(random: np.random.Generator, case: tuple[int, float, float, float | None]) -> Floats:
    """For the total and for each of two sites, whether each interval holds the true value."""
    _, prevalence, gap, _ = case
    rates = norm.cdf(gap / 2 / SPREADS)
    truth = [rates @ [prevalence, 1 - prevalence], *rates, norm.cdf(gap / np.hypot(*SPREADS))]
    sites = [LocalPlayer(site(random, *case), name, threaded=False) for name in "AB"]
    with meet(sites, grouping=Grouping(reads_labels=True, classes=LABELS)) as match:
        total, each = histograms.count_scores(match, np.ones(1), 0.0, taken=[1, 1])
    found = [main_figures(own) for own in (total, *each)]
    ends = np.array([[own.get(f"{name}_interval", (0, 1)) for name in FIGURES] for own in found])
    return (ends[..., 0] <= truth) & (truth <= ends[..., 1])


@section("Coverage of the intervals")
def intervals(trials: int = 400) -> Iterator[Table]:
    """Two sites with both classes, whose scores are normal with deviations 1.3 and 1. Each cell is
    the share of 400 evaluations whose 95% interval held the true value, in total and for one site.
    Chance alone moves it by about 1 point. For speed, the AUC's noise comes from 60 simulated
    repeats in place of 200.
    """

    def row(case: tuple[int, float, float, float | None]) -> list[str]:
        random, (rows, prevalence, gap, epsilon) = np.random.default_rng(0), case
        with patch.object(histograms, "REPLICATES", 60):
            total, *sites = np.mean([covered(random, case) for _ in range(trials)], axis=0)
        cells = (f"{a:.1%}, {b:.1%}" for a, b in zip(total, np.mean(sites, axis=0), strict=True))
        auc = norm.cdf(gap / np.hypot(*SPREADS))
        return [f"{rows:,}", f"{prevalence:.0%}", f"{auc:.2f}", str(epsilon or "exact"), *cells]

    header = ["Rows a site", "Prevalence", "True AUC", "Epsilon"]
    yield [*header, "Accuracy", "Sensitivity", "Specificity", "AUC"], map(row, CASES)


if __name__ == "__main__":
    main(globals().values())
