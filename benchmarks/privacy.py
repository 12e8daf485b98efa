"""Held-out accuracy of the private game against epsilon, with the real noise."""

import json
import subprocess
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.command import main
from benchmarks.data import skewed_sites
from benchmarks.page import Table, section
from benchmarks.privacy_peer import Split, split
from nashplane import NashSVC, fit
from nashplane.accounting import Budget
from nashplane.coordinator.private.spending import SmallDataWarning
from nashplane.players.private.bounds import Bounds
from nashplane.players.private.holder import PrivateHolder
from nashplane.players.private.labelled import LabelledRows
from nashplane.players.private.ledger import Ledger
from nashplane.studies.style import INK, image_bytes, label_axes, line_style
from nashplane.transport.local import LocalPlayer

SETS = ("a9a", "magic", "htru2", "spambase", "skin", "eeg_eye")
# Over 99.9% of eeg_eye's values lie within these.
TIGHT_BOUNDS = (3800, 5000)
EPSILONS = (0.1, 0.5, 1.0, 4.0, 8.0)
OURS, PEERS = "Nashplane", ("diffprivlib, default", "diffprivlib, tuned")

#: The exact model's accuracy, and each method's at every epsilon.
Figures = tuple[float, dict[str, list[float]]]


def accuracies(data: Split, bounds: tuple[float, float] | None) -> list[float]:
    """NashSVC at its defaults: exact and standardised, and then private at every epsilon."""
    models = [NashSVC(epsilon=each, bounds=bounds or (data.low, data.high)) for each in EPSILONS]
    with warnings.catch_warnings(action="ignore", category=SmallDataWarning):
        return [
            100 * model.fit(data.X, data.y).score(data.held_X, data.held_y)
            for model in (NashSVC(standardize=True), *models)
        ]


def ours(name: str, folder: str, seeds: int, bounds: tuple[float, float] | None = None) -> list:
    runs = [accuracies(split(name, folder, seed), bounds) for seed in range(seeds)]
    return np.mean(runs, axis=0).tolist()


def with_peer(name: str, folder: str, seeds: int, peer: str) -> Figures:
    exact, *private = ours(name, folder, seeds)
    methods = {OURS: private}
    for epsilon in EPSILONS:
        job = json.dumps([name, folder, seeds, epsilon])
        output = subprocess.check_output([peer, "-m", "benchmarks.privacy_peer", job])
        for method, value in zip(PEERS, json.loads(output), strict=True):
            methods.setdefault(method, []).append(value)
    return exact, methods


def draw(results: dict[str, Figures], path: Path) -> None:
    """One panel for each data set."""
    lines = -(-len(results) // 3)
    figure = Figure((9, 2.7 * lines + 0.4), layout="constrained")
    for place, (name, (exact, methods)) in enumerate(results.items()):
        ax = figure.add_subplot(lines, 3, place + 1, title=name, xscale="log")
        ax.axhline(exact, color=INK, linewidth=0.8, linestyle=":", label="not private")
        for rank, (method, values) in enumerate(methods.items()):
            ax.plot(EPSILONS, values, label=method, zorder=5 - rank, **line_style(rank))
        ax.set_xticks(EPSILONS, [f"{each:g}" for each in EPSILONS])
        ax.minorticks_off()
        label_axes(ax, "epsilon", "" if place % 3 else "held-out accuracy, %")
    handles = figure.axes[0].get_legend_handles_labels()
    figure.legend(*handles, loc="outside upper center", ncols=4, frameon=False)
    path.write_bytes(image_bytes(figure, path.suffix[1:]))


@section("Private accuracy")
def private(data: str, seeds: int = 10) -> Iterator[Table]:
    """Held-out accuracy in %, at delta 1e-6 and `NashSVC`'s defaults, as a mean of 10 runs. The
    noise is real, so the figures move a little from run to run. Each run has its own 70/30 split,
    except on a9a, which has a test file. The bounds are each column's range in the whole set, taken
    as public. "Exact" is `NashSVC(standardize=True)`.

    - The game's constants were chosen with the first four sets in view: on other splits, but on
      a9a's own test file. skin and eeg_eye played no part.
    - Very loose bounds cost accuracy. A few outliers stretch eeg_eye's ranges up to 715,897, though
      over 99.9% of its values lie within the bounds of the last row.
    - The exact model's automatic nu is not tuned for accuracy, so the private model can beat it.
    """
    cases = [*((name, name, None) for name in SETS)]
    cases.append(("eeg_eye, bounds {:,} to {:,}".format(*TIGHT_BOUNDS), "eeg_eye", TIGHT_BOUNDS))
    rows = (
        [label, *(f"{each:.1f}" for each in ours(name, data, seeds, bounds))]
        for label, name, bounds in cases
    )
    yield ["Data", "Exact", *(f"ε = {each:g}" for each in EPSILONS)], rows


def over_sites(data: Split, count: int, seed: int) -> float:
    """The accuracy at epsilon 1 over sites that may each hold both classes."""
    places, codes = skewed_sites(data.y, count, seed), (data.y > 0).astype(int)
    bounds, sites = Bounds.of(data.low, data.high, len(data.low)), []
    for at in range(count):
        rows = LabelledRows(data.X[places == at], codes[places == at])
        holder = PrivateHolder(rows, bounds, Ledger(Budget(1.0)), labels=("-1", "1"))
        sites.append(LocalPlayer(holder, f"site {at}", threaded=False))
    return 100 * np.mean(fit(sites).predict(data.held_X) == data.held_y)


@section("Private accuracy over five sites")
def private_sites(data: str, seeds: int = 5) -> Iterator[Table]:
    """Held-out accuracy in % at epsilon 1, on the splits and bounds above: the mean of 5 runs, and
    the worst. Each run deals each class over 5 sites in Dirichlet(0.5) shares. Every site adds
    its own noise, and keeps its rows' labels and the sizes of its classes private. "Two sites"
    has one class at each, on the same splits. The constants that only play over several sites has
    were chosen on generated data, and those that it shares with two sites as stated above.
    """

    def row(name: str) -> list[str]:
        two, five = [], []
        for seed in range(seeds):
            own = split(name, data, seed)
            model = NashSVC(epsilon=1.0, bounds=(own.low, own.high)).fit(own.X, own.y)
            two.append(100 * model.score(own.held_X, own.held_y))
            five.append(over_sites(own, 5, seed))
        return [name, *(f"{each:.1f}" for each in (np.mean(two), np.mean(five), min(five)))]

    yield ["Data", "Two sites", "Five sites", "Their worst run"], map(row, SETS[:4])


@section("Private accuracy against diffprivlib")
def diffprivlib(data: str, peer: str, seeds: int = 10, plot: str = "") -> Iterator[Table]:
    """The method above, beside the logistic regression of diffprivlib 0.6.6. That gives pure
    epsilon, a stronger guarantee, but needs the rows pooled. It gets them scaled by the bounds and
    not centred. "Default" has C = 1 and the row norm that the bounds imply. "Tuned" is the best of
    12 choices of those two on the held-out rows; a wider search may do better. On a9a and skin its
    figures are means of 3 runs. It needs an environment of its own, whose Python is `--peer`:
    `python -m venv peer && peer/bin/pip install diffprivlib==0.6.6 "scikit-learn<1.6"`.

    ![Held-out accuracy against epsilon on six data sets](images/privacy.png)
    """
    results = {name: with_peer(name, data, seeds, peer) for name in SETS}
    if plot:
        draw(results, Path(plot))
    rows = (
        [name, *(f"{values[EPSILONS.index(1)]:.1f}" for values in methods.values())]
        for name, (_, methods) in results.items()
    )
    yield ["At ε = 1", OURS, *PEERS], rows


if __name__ == "__main__":
    main(globals().values())
