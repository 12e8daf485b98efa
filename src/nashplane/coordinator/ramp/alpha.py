"""The default alpha: strong enough that the plane cannot bend around single wrong labels, and
weakened where it hides what parts the classes.

A plane can fit a row by itself when it has many degrees of freedom for each row. These are counted
as in ridge regression, so a hundred columns that move together count as about one.
"""

from collections.abc import Callable

import numpy as np

from nashplane.arrays import Floats
from nashplane.coordinator.frame import Frame
from nashplane.coordinator.ramp.covariance import Covariance
from nashplane.coordinator.ramp.search import Search
from nashplane.features.kernel import DEFAULT_C
from nashplane.spaces.lp import Lp

# Alpha is the smaller class's share of the rows times USUAL or, if that is more, times STRENGTH
# and the square of the degrees of freedom for each row.
USUAL, STRENGTH = 0.005, 8.0
STRONG = 0.1
# Round numbers, so that rounding errors cannot move the choice.
CANDIDATES = np.outer(10.0 ** np.arange(-7, 1), [1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8]).ravel()
# A direction whose variance is this many times alpha is half a degree of freedom.
HALF_FREE = 2.0
# Alpha is divided by these while its penalty exceeds this share of the gain over a constant,
# or that gain is but a slight share of the constant's loss above what chance gives.
WEAKENINGS, BURDEN, SLIGHT = (40, 1600), 0.5, 0.04
# With more degrees of freedom than this for each row, a lower loss is no evidence.
MOST_FREEDOM = 0.1


def search_at_default(
    frame: Frame, covariance: Covariance, is_mapped: bool, search_at: Callable[..., Search]
) -> tuple[Search, float]:
    """The search to keep, and its alpha. `is_mapped` says that the columns are features."""
    share = float(covariance.shares.min())
    # Weights may be counts of rows, or shares that add up to 1.
    rows = max(covariance.weight, sum(each.rows or 0 for each in frame.match.descriptions))
    is_euclidean = frame.is_plain and isinstance(frame.space, Lp) and frame.space.q == 2
    if is_mapped or frame.scale is None or not is_euclidean:
        alpha = 1 / (DEFAULT_C * rows) if is_mapped else USUAL * share
        return search_at(alpha), alpha
    spectrum = covariance.spectrum(rows)

    def freedom(alphas: Floats | float) -> Floats:
        return (spectrum / np.add.outer(HALF_FREE * alphas, spectrum)).sum(axis=-1) / rows

    is_strong = STRENGTH * share * np.minimum(freedom(CANDIDATES), 1) ** 2 <= CANDIDATES
    alpha = first = max(USUAL * share, float(CANDIDATES[is_strong][0]))
    # The hard margin fits every row, which a strong alpha is there to prevent.
    kept = search_at(alpha, tries_game=alpha < STRONG)
    for weaker in (first / each for each in WEAKENINGS):
        if kept.best is None or frame.match.exchange.halt:
            break
        loss, is_constant = kept.objective.loss(kept.best), kept.is_constant(kept.best)
        gain = share - kept.best.exact
        by_chance = share * (SLIGHT + np.sqrt(freedom(alpha)) / 2)
        is_burdened = kept.best.exact - loss > BURDEN * gain or gain < by_chance
        if not (is_constant or (is_burdened and freedom(weaker) <= MOST_FREEDOM)):
            break
        other = search_at(weaker)
        if other.best is None or not other.converged:
            break
        # Each degree of freedom lowers the training loss by about one row's, whatever the labels.
        if other.objective.loss(other.best) < loss - np.minimum(freedom(weaker), MOST_FREEDOM):
            kept, alpha = other, weaker
    return kept, alpha
