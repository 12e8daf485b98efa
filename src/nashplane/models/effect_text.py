"""A model's effects in words, for the terminal and the report alike."""

from itertools import zip_longest

from nashplane.models.document import Model
from nashplane.models.effects import Curve, Effects, Interval, Weight

HOW_TO_READ = {
    "linear": "The score is the baseline, plus each number times its weight, plus the weight of "
    "each of the row's categories.",
    "spline": "The score is the baseline plus one effect from each column. A curve is straight "
    "between the values shown, and flat beyond them.",
}
INTERACTING = (
    "The columns of this {} model interact, so their effects do not add up. Each is the change in "
    "score when that column alone moves away from the baseline."
)


def how_to_read(effects: Effects) -> str:
    return HOW_TO_READ.get(effects.kernel) or INTERACTING.format(effects.kernel)


def number(value: float | None, interval: Interval | None = None) -> str:
    """A figure, with its interval in brackets if it has one."""
    if value is None:
        return "-"
    return f"{value:z.4g}" + (" ({:z.3g} to {:z.3g})".format(*interval) if interval else "")


def baseline_text(effects: Effects) -> str:
    numbers = "0" if effects.kernel == "linear" else "its centre"
    text = any(each.category is not None for each in effects.weights)
    row = f"each number at {numbers}" + " and each reference category" * text
    return f"{number(effects.baseline, effects.baseline_interval)}, the score with {row}"


def weight_row(own: Weight) -> list[str]:
    """The name, the weight, and the weight per deviation."""
    if own.category is None:
        name = own.column
    elif own.category == own.reference:
        return [f"{own.column} = {own.category}", "reference", ""]
    else:
        name = f"{own.column} = {own.category}"
    per_deviation = number(own.per_deviation, own.per_deviation_interval)
    return [name, number(own.weight, own.interval), per_deviation]


def curve_rows(curve: Curve) -> list[list[str]]:
    """Each value, and its effect."""
    points = zip_longest(curve.values, curve.effects, curve.intervals or ())
    return [[f"{value:z.6g}", number(effect, interval)] for value, effect, interval in points]


def model_facts(model: Model) -> list[tuple[str, str]]:
    """What else decides a prediction, by subject."""
    facts = []
    if len(model.classes) == 2:
        facts.append(("threshold", f"{model.classes[0]} for {model.rule.words(model.calibration)}"))
    else:
        facts.append(
            ("classes", "each pair has a score, and the class with the most wins is given")
        )
    if line := model.calibration:
        odds = f"{line.slope:.4g} * score {line.intercept:+.4g}"
        facts.append(("log-odds", f"{odds}, at prevalence {line.prevalence:.4g}"))
    if model.clamp:
        facts.append(("clamping", "values are first brought within the ranges of private training"))
    if count := len(model.planes[0].resamples):
        facts.append(("intervals", f"95%, in brackets, from {count:,} bootstrap resamples"))
    return [*facts, *(("warning", each) for each in model.warnings)]
