"""How a notebook shows a result. Notebooks get shared, so the candidate points stay out."""

from matplotlib.figure import Figure

from nashplane.coordinator.result import Result
from nashplane.studies.charts import facts, headline
from nashplane.studies.pages import image_address, render
from nashplane.studies.plots import plot_bounds
from nashplane.studies.style import image_bytes


def result_html(result: Result) -> str:
    """The outcome, the main figures and a small plot of the rounds."""
    figure = Figure(figsize=(4.4, 2.6), layout="constrained")
    ax = plot_bounds(result, figure.subplots())
    return render(
        "result.html",
        headline=headline(result),
        reason=result.reason,
        facts=facts(result),
        image=image_address(image_bytes(figure)),
        shown=ax.get_ylabel(),
    )
