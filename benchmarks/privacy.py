"""Held-out accuracy of the private game against epsilon, with the real noise.

    python -m benchmarks.privacy --data DIR [--seeds N] [--peer PYTHON] [--plot FILE.svg]

A seed fixes a split but never the noise, so figures move a little from run to run.
"""

import argparse
import json
import subprocess
import warnings
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.privacy_peer import Split, split
from nashplane import NashSVC
from nashplane.coordinator.private import SmallDataWarning
from nashplane.studies.style import INK, image_bytes, label_axes, line_style

# The game's constants were chosen with the first four sets in view, and without the last two.
SETS = ("a9a", "magic", "htru2", "spambase", "skin", "eeg_eye")
EPSILONS = (0.1, 0.5, 1.0, 4.0, 8.0)
OURS, PEERS = "Nashplane", ("diffprivlib, default", "diffprivlib, tuned")

#: The exact model's accuracy, and each method's at every epsilon.
Figures = tuple[float, dict[str, list[float]]]


def accuracy(data: Split, epsilon: float | None) -> float:
    """NashSVC at its defaults: exact and standardised, or private."""
    bounds = None if epsilon is None else (data.low, data.high)
    model = NashSVC(standardize=True, epsilon=epsilon, bounds=bounds).fit(data.X, data.y)
    return 100 * model.score(data.held_X, data.held_y)


def measure(name: str, folder: str, seeds: int, peer: str | None) -> Figures:
    """Means over the seeds for one data set."""
    splits = (split(name, folder, seed) for seed in range(seeds))
    runs = [[accuracy(data, epsilon) for epsilon in (None, *EPSILONS)] for data in splits]
    exact, *private = np.mean(runs, axis=0).tolist()
    methods = {OURS: private}
    for epsilon in EPSILONS if peer else ():
        job = json.dumps([name, folder, seeds, epsilon])
        output = subprocess.check_output([str(peer), "-m", "benchmarks.privacy_peer", job])
        for method, value in zip(PEERS, json.loads(output), strict=True):
            methods.setdefault(method, []).append(value)
    return exact, methods


def table(results: dict[str, Figures]) -> str:
    """Our accuracy at every epsilon, and the peer's at 1."""
    peers = [each for each in PEERS if all(each in methods for _, methods in results.values())]
    head = ["", "exact", *(f"ε = {e:g}" for e in EPSILONS), *(f"{each}, ε = 1" for each in peers)]
    rows = [head, ["---"] + ["--:"] * (len(head) - 1)]
    for name, (exact, methods) in results.items():
        values = exact, *methods[OURS], *(methods[each][EPSILONS.index(1)] for each in peers)
        rows.append([name, *(f"{value:.1f}" for value in values)])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def plot(results: dict[str, Figures], path: Path) -> None:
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, metavar="DIR")
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--peer", metavar="PYTHON", help="of an environment with diffprivlib")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="a .png or .svg file")
    args = parser.parse_args()
    warnings.simplefilter("ignore", SmallDataWarning)
    results = {name: measure(name, args.data, args.seeds, args.peer) for name in args.sets}
    print(f"Held-out accuracy in %, mean of {args.seeds} seeds, delta = 1e-6\n\n{table(results)}")
    if args.plot:
        plot(results, args.plot)


if __name__ == "__main__":
    main()
