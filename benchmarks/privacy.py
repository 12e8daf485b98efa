"""Held-out accuracy of the private game against epsilon, with the real noise."""

import json
import subprocess
import warnings
from collections.abc import Iterator
from dataclasses import replace
from itertools import product, starmap
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.command import main
from benchmarks.data import skewed_sites
from benchmarks.page import Table, section
from benchmarks.privacy_peer import TRAINING_SHARE, Split, split
from nashplane import NashSVC, fit
from nashplane.accounting import Budget
from nashplane.coordinator.private.spending import SmallDataWarning
from nashplane.players.private.bounds import Bounds, declared_bounds, read_study
from nashplane.players.private.holder import PrivateHolder
from nashplane.players.private.labelled import LabelledRows
from nashplane.players.private.ledger import Ledger
from nashplane.players.private.reading import read_privately
from nashplane.protocol.features import KERNELS
from nashplane.rows.memory import Rows
from nashplane.studies.style import INK, image_bytes, label_axes, line_style
from nashplane.tables.gaps import filled
from nashplane.tables.options import TableOptions
from nashplane.transport.local import LocalPlayer

SETS = ("a9a", "magic", "htru2", "spambase", "skin", "eeg_eye")
# Over 99.9% of eeg_eye's values lie within these.
TIGHT_BOUNDS = (3800, 5000)
EPSILONS = (0.1, 0.5, 1.0, 4.0, 8.0)
SIGNALS, HELD_OUT = (5, 10, 15, 30), 4000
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
      a9a's own test file. The survey's were chosen on generated data.
    - A few outliers stretch eeg_eye's ranges up to 715,897, though over 99.9% of its values lie
      within the bounds of the last row.
    - The exact model's automatic nu is not tuned for accuracy, so the private model can beat it.
    """
    cases = [*((name, name, None) for name in SETS)]
    cases.append(("eeg_eye, bounds {:,} to {:,}".format(*TIGHT_BOUNDS), "eeg_eye", TIGHT_BOUNDS))
    rows = (
        [label, *(f"{each:.1f}" for each in ours(name, data, seeds, bounds))]
        for label, name, bounds in cases
    )
    yield ["Data", "Exact", *(f"ε = {each:g}" for each in EPSILONS)], rows


def over_sites(data: Split, count: int, seed: int, kernel: str = "linear") -> float:
    """The accuracy at epsilon 1 over sites that may each hold both classes."""
    places, codes = skewed_sites(data.y, count, seed), (data.y > 0).astype(int)
    bounds, sites = Bounds.of(data.low, data.high, len(data.low)), []
    for at in range(count):
        rows = LabelledRows(data.X[places == at], codes[places == at])
        holder = PrivateHolder(rows, bounds, Ledger(Budget(1.0)), labels=("-1", "1"))
        sites.append(LocalPlayer(holder, f"site {at}", threaded=False))
    return 100 * np.mean(fit(sites, kernel=kernel).predict(data.held_X) == data.held_y)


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


@section("Private kernels")
def private_kernels(data: str, seeds: int = 10) -> Iterator[Table]:
    """Held-out accuracy in % at epsilon 1 and each kernel's defaults, on the splits and bounds
    above, as a mean of 10 runs. The budget pays for the scale too. "Exact plane" is
    `NashSVC(standardize=True)` on the first split. The last column deals each class over 5 sites,
    in 3 runs. The defaults were chosen on generated data, with magic as a check.
    """

    def row(name: str) -> list[str]:
        found = {kernel: list[float]() for kernel in KERNELS}
        for seed, kernel in product(range(seeds), KERNELS):
            own = split(name, data, seed)
            model = NashSVC(kernel=kernel, epsilon=1.0, bounds=(own.low, own.high))
            found[kernel].append(100 * model.fit(own.X, own.y).score(own.held_X, own.held_y))
        own = split(name, data, 0)
        plane = 100 * NashSVC(standardize=True).fit(own.X, own.y).score(own.held_X, own.held_y)
        five = [over_sites(split(name, data, seed), 5, seed, "rbf") for seed in range(3)]
        return [name, *(f"{np.mean(each):.1f}" for each in (plane, *found.values(), five))]

    yield ["Data", "Exact plane", *KERNELS, "rbf, five sites"], map(row, ("magic", "skin"))


def private_auc(X: np.ndarray, is_case: np.ndarray, kept: np.ndarray, bounds: Bounds) -> float:
    """At epsilon 1, with the `kept` cases at one site and the controls at another."""
    parts = {label: X[kept & (is_case == label)] for label in (True, False)}
    holders = (PrivateHolder(Rows(each), bounds, Ledger(Budget(1.0))) for each in parts.values())
    with warnings.catch_warnings(action="ignore", category=SmallDataWarning):
        (result,) = fit([LocalPlayer(each, str(at)) for at, each in enumerate(holders)]).results
    held = filled(X[~kept], result.fill).clip(*result.clamp)
    return roc_auc_score(is_case[~kept], held @ result.coef)


@section("Private play with gaps and guessed bounds")
def private_credit(data: str, seeds: int = 10) -> Iterator[Table]:
    """Held-out AUC on Belanche's credit scoring data (`files/credit.csv`), with its gaps and with
    ranges guessed from common sense (`files/credit-bounds.csv`), over 10 splits of 70/30. The
    pooled logistic regression has standardised columns, and each gap at its column's mean.
    """
    options = TableOptions(label="Status", only_class="bad")
    study = read_study(Path(data, "files", "credit-bounds.csv"), options)
    bounds = declared_bounds(study, study.names)
    options = replace(options, categories=bounds.schema.text)
    table = read_privately(Path(data, "files", "credit.csv"), options, names=study.names)
    rows = table.rows(bounds.columns)
    X, is_case, private, pooled = rows.matrix, rows.codes == 0, [], []
    for seed in range(seeds):
        kept = np.random.default_rng(seed).permutation(len(X)) < TRAINING_SHARE * len(X)
        private.append(private_auc(X, is_case, kept, bounds))
        peer = make_pipeline(SimpleImputer(), StandardScaler(), LogisticRegression())
        scores = peer.fit(X[kept], is_case[kept]).decision_function(X[~kept])
        pooled.append(roc_auc_score(is_case[~kept], scores))
    figures = np.mean(pooled), np.mean(private), min(private)
    yield ["Pooled", "ε = 1", "Its worst run"], [[f"{each:.3f}" for each in figures]]


def lost_to_noise(signal: float, columns: int, ratio: int, seed: int) -> float:
    """The share of a pooled model's AUC above chance that a private one lacks."""
    random = np.random.default_rng(seed)
    cases = round(signal * columns**0.5 / Budget(1.0).mu * (1 + 1 / ratio))
    is_case = np.r_[np.arange(cases * (1 + ratio)) < cases, np.arange(HELD_OUT) % 2 == 0]
    kept = np.arange(len(is_case)) < len(is_case) - HELD_OUT
    X, shift = random.normal(size=(len(kept), columns)), random.normal(size=columns)
    X += 0.6 * random.normal(size=(len(X), 1)) + np.outer(
        is_case, 1.5 * shift / np.linalg.norm(shift)
    )
    X = np.hstack([X[:, ::3] + 5, np.exp(0.6 * X[:, 1::3]), X[:, 2::3] > 0.5])
    high = np.where(X.max(axis=0) == 1, 1, 2 * X.max(axis=0))
    peer = make_pipeline(StandardScaler(), LogisticRegression()).fit(X[kept], is_case[kept])
    pooled = roc_auc_score(is_case[~kept], peer.decision_function(X[~kept]))
    private = private_auc(X, is_case, kept, Bounds.of(0, high, columns))
    return (pooled - private) / (pooled - 0.5)


@section("Private accuracy against the signal")
def private_signal(seeds: int = 10) -> Iterator[Table]:
    """How much of a pooled logistic regression's AUC above 0.5 is lost at epsilon 1, in %, as a
    mean of 10 generated tables. Their columns are normal, skewed and yes/no in equal parts. A run
    warns below a [signal](privacy.md#how-many-rows-it-takes) of 15.
    """

    def row(columns: int, ratio: int) -> list[str]:
        lost = [
            [lost_to_noise(at, columns, ratio, seed) for seed in range(seeds)] for at in SIGNALS
        ]
        return [str(columns), str(ratio), *(f"{100 * each:.0f}" for each in np.mean(lost, axis=1))]

    header = ["Columns", "Controls for each case", *(f"Signal {each}" for each in SIGNALS)]
    yield header, starmap(row, product((6, 22, 60), (1, 4)))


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
