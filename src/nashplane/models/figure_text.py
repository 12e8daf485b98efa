"""An evaluation's figures in words, for the terminal and the report alike."""

from nashplane.models.document import Model
from nashplane.models.figures import RATES, Evaluation, SiteFigures
from nashplane.models.intervals import Interval
from nashplane.models.threshold import Threshold


def estimate(value: float, noise: float, exact: str, unit: str = "") -> str:
    """`value` down to the first digit of its noise, or in the format `exact` if it has none."""
    if not noise:
        return f"{value:{exact}}{unit}"
    digits = -int(f"{noise:.0e}".partition("e")[2])
    return " ± ".join(
        f"{round(each, digits):z,.{max(digits, 0)}f}{unit}" for each in (value, noise)
    )


def percent(share: float, noise: float) -> str:
    return estimate(100 * share, 100 * noise, ".2f", "%")


def _style(name: str) -> str:
    return ".3f" if name == "auc" else ".1%"


def interval_text(name: str, interval: Interval | None) -> str:
    """A figure's interval, or "" if it has none."""
    return " to ".join(format(end, _style(name)) for end in interval or ())


def main_rows(found: Evaluation) -> list[tuple[str, str, str]]:
    """Each main figure's name, its value with any noise, and its interval."""
    rows = []
    for name in ("accuracy", "balanced_accuracy", "sensitivity", "specificity", "auc"):
        value, noise = getattr(found, name), getattr(found, f"{name}_noise")
        text = estimate(value, noise, ".4f") if name == "auc" else percent(value, noise)
        interval = interval_text(name, getattr(found, f"{name}_interval", None))
        rows.append(("AUC" if name == "auc" else name.replace("_", " "), text, interval))
    return rows


def sizes(found: Evaluation | SiteFigures) -> list[str]:
    """Each class's number of rows."""
    both = zip(found.weights, found.weights_noise, strict=True)
    return [estimate(size, noise, ",.9g") for size, noise in both]


def site_rows(found: Evaluation) -> list[list[str]]:
    """The table by site, with its header and a last row for all of them."""

    def cell(own: Evaluation | SiteFigures, name: str) -> str:
        if (value := getattr(own, name)) is None:
            return "-"
        interval = interval_text(name, getattr(own, f"{name}_interval")).replace("%", "")
        return format(value, _style(name)) + f" ({interval})" * bool(interval)

    named: list[tuple[str, Evaluation | SiteFigures]] = [(each.name, each) for each in found.sites]
    return [
        ["site", "positive", "negative", *RATES, "AUC"],
        *(
            [name, *sizes(own), *(cell(own, each) for each in (*RATES, "auc"))]
            for name, own in (*named, ("all", found))
        ),
    ]


def calibration_text(found: Evaluation) -> str:
    line = found.calibration
    slope = estimate(line.slope, found.slope_noise, ".4g")
    intercept = estimate(line.intercept, found.intercept_noise, "+.4g")
    if found.spend:
        slope, intercept = f"({slope})", f"+ ({intercept})"
    return f"log-odds {slope} * score {intercept}, at prevalence {line.prevalence:.4g}"


def worst_case_rows(found: Evaluation) -> list[tuple[str, str]]:
    """Each radius, and the worst-case error within it."""
    curve = zip(found.radii, found.worst_case_errors, found.worst_case_errors_noise, strict=True)
    return [(f"{radius:g}", percent(error, noise)) for radius, error, noise in curve]


def worst_case_heading(model: Model) -> str:
    bound = "at most, " * bool(model.features or model.clamp)
    return f"{bound}by Wasserstein radius, in {model.distance_unit}"


def threshold_text(model: Model, found: Evaluation) -> str:
    """Where the figures were measured, which need not be the model's own threshold."""
    return Threshold(found.cutoff, sensitivity=found.threshold.sensitivity).words(model.calibration)


def footnotes(found: Evaluation) -> list[tuple[str, str]]:
    """How to read the figures, by subject."""
    notes = []
    if found.spend:
        notes.append(("privacy noise", "± is one standard error, and the intervals include it"))
    if found.accuracy_interval is None:
        notes.append(("intervals", "none, since the rows have weights"))
    return notes
