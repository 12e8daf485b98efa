"""One solution in the SVM form and in the C-margin form: Theorems 3 and 5.

The two forms differ by one factor, (alpha - beta) / 2 = 2 / (the sum of the multipliers). It turns
the SVM form's normal, multipliers, slacks and C into the C-margin form's, and C into the cap.
"""

from dataclasses import dataclass

import numpy as np

from nashplane.arrays import Floats
from nashplane.coordinator.result import Result
from nashplane.errors import InputError


@dataclass(frozen=True, eq=False)
class SvmForm:
    """The least |w|^2 / 2 + C * (sum of slacks), with y (<x, w> + b) >= 1 - slack over each K_i.

    C = inf is the hard margin.
    """

    w: Floats
    b: float
    multiplier_sum: float
    C: float = np.inf

    def to_margin_form(self) -> "MarginForm":
        """Part 1 of Theorems 3 and 5."""
        if not (self.multiplier_sum > 0 and np.any(self.w)):
            raise InputError("the forms only correspond where the normal is not zero")
        factor = 2 / self.multiplier_sum
        alpha, beta = factor * (1 - self.b), factor * (-1 - self.b)
        return MarginForm(factor * self.w, alpha, beta, factor * self.C)


@dataclass(frozen=True, eq=False)
class MarginForm:
    """The least |w|^2 / 2 - (alpha - beta) + cap * (sum of slacks): the dual of the nearest pair.

    Over each K_i, <x, w> >= alpha - slack in the first class and <= beta + slack in the second.
    The paper writes D for the cap. cap = inf is the hard margin.
    """

    w: Floats
    alpha: float
    beta: float
    cap: float = np.inf

    def to_svm_form(self) -> SvmForm:
        """Part 2 of Theorems 3 and 5."""
        if not (self.alpha > self.beta and np.any(self.w)):
            raise InputError("the forms only correspond where the normal is not zero")
        factor = (self.alpha - self.beta) / 2
        b = -(self.alpha + self.beta) / (2 * factor)
        return SvmForm(self.w / factor, b, 2 / factor, self.cap / factor)


def svm_form(result: Result) -> SvmForm:
    """A game's solution in the SVM form, with the C that has the same solution as its cap.

    After a hard margin, any larger C has it too. It is inf if the two sets share no cap.

    Parameters
    ----------
    result : Result
        The result of an exact game that found a hyperplane.

    Returns
    -------
    SvmForm
        The normal `w`, the intercept `b`, the sum of the multipliers, and `C`.

    Examples
    --------
    >>> from nashplane import Hull, svm_form, solve
    >>> form = svm_form(solve(Hull([[3]]), Hull([[-1]])))
    >>> print(form.w, form.b)
    [0.5] -0.5
    """
    if result.upper is None or result.normal is None:
        raise InputError(
            "only an exact game solves the paper's forms, not private or ramp training"
        )
    if result.coef is None or result.intercept is None:
        raise InputError(f"the game found no hyperplane: {result.reason}")
    if result.C is not None and result.k is not None:
        return SvmForm(result.coef, result.intercept, 2 * result.C * result.k, result.C)
    # `normal` has dual norm 1, and equation (13) gives |w| = |x1 - x2| * multiplier_sum / 2.
    length = np.abs(result.coef).max() / np.abs(result.normal).max()
    total = float(2 * length / result.upper)
    C = np.inf if result.k is None else total / (2 * result.k)
    return SvmForm(result.coef, result.intercept, total, C)


def margin_form(result: Result) -> MarginForm:
    """A game's solution in the C-margin form.

    Parameters
    ----------
    result : Result
        The result of an exact game that found a hyperplane.

    Returns
    -------
    MarginForm
        The normal `w`, the two classes' thresholds `alpha` and `beta`, and the `cap`.

    Examples
    --------
    >>> from nashplane import Hull, margin_form, solve
    >>> form = margin_form(solve(Hull([[3]]), Hull([[-1]])))
    >>> print(form.w, form.alpha, form.beta)
    [4.] 12.0 -4.0
    """
    return svm_form(result).to_margin_form()
