"""Draw the README's animation of a game and its picture of convergence."""

import argparse
import io
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image
from sklearn.datasets import load_breast_cancer

from nashplane import Ball, Ellipsoid, Hull, solve
from nashplane.coordinator.strategies import STRATEGIES
from nashplane.coordinator.strategies.simultaneous import Simultaneous
from nashplane.studies.plots import plot_convergence
from nashplane.studies.scene import build_scene
from nashplane.studies.style import COLOURS, INK, MARKERS, image_bytes

SIZE = 7.0, 3.8
OCTREE = Image.Quantize.FASTOCTREE


def game() -> Iterator[Figure]:
    """Each round of damped best responses between an ellipse and a ball of the 3-norm."""
    sets = Ellipsoid([[5, 1.6], [1.6, 1.2]], [-1.4, 1.3]), Ball(1.4, 3, center=[1.9, -0.9])
    result = solve(*sets, strategy=Simultaneous(0.5), start=([-4, 0], [4, -3]), tol=5e-4)
    scene, trail = build_scene(result, sets), []
    for now in scene.snapshots[1:]:
        source = now.record or result
        if source.payoffs is None:
            continue
        trail.append(now.points)
        figure = Figure(SIZE)
        ax = figure.add_axes((0, 0, 0.92, 0.9), aspect="equal")
        for seat, (x, y) in enumerate([(0.01, 0.86), (0.78, 0.6)]):
            colour, marker, path = COLOURS[seat], MARKERS[seat], np.array(trail)[:, seat]
            ax.fill(*scene.bodies[seat].outline.T, fc=f"{colour}30", ec=colour)
            ax.plot(*path.T, color=colour, marker=marker, ms=4, lw=1)
            ax.plot(*path[-1], marker, color=colour, ms=11, mec=INK)
            payoff, regret = source.payoffs[seat], source.regrets[seat]
            text = f"payoff {payoff:.3f}\ncould gain {regret:.3f}"
            figure.text(x, y, text, color=colour, size=12, va="top")
        ax.plot(*now.line.T, color=INK, lw=1.5)
        ax.set(xlim=scene.window[:, 0], ylim=scene.window[:, 1])
        ax.set_axis_off()
        title = f"Round {now.number}: each moves halfway to its best response"
        title = title if trail[1:] else "Each player picks a point of its own set"
        figure.suptitle(title if now.record else "A Nash equilibrium: neither can gain", size=15)
        yield figure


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


def picture(figure: Figure) -> Image.Image:
    return Image.open(io.BytesIO(image_bytes(figure))).convert("RGB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default="docs/images", metavar="DIR")
    out = parser.parse_args().out
    out.mkdir(parents=True, exist_ok=True)
    picture(convergence()).quantize(64, OCTREE).save(out / "convergence.png", optimize=True)
    frames = [*map(picture, game())]
    # With one palette for all, a frame stores only what has changed.
    palette = frames[0].quantize(24, OCTREE)
    first, *rest = (each.quantize(palette=palette, dither=Image.Dither.NONE) for each in frames)
    pauses = [600] * len(rest) + [3000]
    first.save(out / "game.gif", save_all=True, append_images=rest, duration=pauses, loop=0)


if __name__ == "__main__":
    main()
