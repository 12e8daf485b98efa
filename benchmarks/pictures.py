"""Draw the README's pictures of a game and of convergence."""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image
from sklearn.datasets import load_breast_cancer

from nashplane import Ball, Hull, Lp, solve
from nashplane.coordinator.strategies import STRATEGIES
from nashplane.studies.plots import plot_convergence, plot_game

SIZE, DOTS = (7.5, 4.0), 110


def game() -> Figure:
    """Two classes of uncertain rows, with a soft margin, in the 3-norm."""
    random = np.random.default_rng(1)
    shapes = ([[1.5, 0.6], [0, 0.6]], [-1.2, 2.2]), ([[1.4, 0.2], [0, 0.7]], [1.4, -1.2])
    first, second = (
        Hull(random.normal(size=(22, 2)) @ shape + center, uncertainty=Ball(0.16))
        for shape, center in shapes
    )
    result = solve(first, second, Lp(3), nu=0.1, strategy="simultaneous")
    figure = Figure(SIZE, layout="compressed")
    ax = plot_game(result, first, second, figure.subplots())
    ax.set_title("Damped best responses reach the nearest pair in the 3-norm", fontsize=10)
    return figure


def convergence() -> Figure:
    """Every strategy on the breast-cancer rows that come with scikit-learn."""
    rows, labels = load_breast_cancer(return_X_y=True)
    hulls = Hull(rows[labels == 0]), Hull(rows[labels == 1])
    runs = {
        name: solve(*hulls, nu=0.1, standardize=True, strategy=name, max_rounds=500)
        for name in STRATEGIES
    }
    figure = Figure(SIZE, layout="constrained")
    ax = plot_convergence(runs, ax=figure.subplots())
    ax.set_ylim(1e-7, 2)
    ax.set_title("The certified gap on breast-cancer data (standardised, nu = 0.1)", fontsize=10)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default="docs/images", metavar="DIR")
    out = parser.parse_args().out
    out.mkdir(parents=True, exist_ok=True)
    for picture in (game, convergence):
        path = out / f"{picture.__name__}.png"
        picture().savefig(path, dpi=DOTS, bbox_inches="tight")
        # A palette makes the file a third of the size.
        Image.open(path).convert("RGB").quantize(128, Image.Quantize.FASTOCTREE).save(
            path, optimize=True
        )
        print(path)


if __name__ == "__main__":
    main()
