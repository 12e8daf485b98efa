"""The demo from start to end. Every figure that it prints is measured as it runs."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table
from sklearn.datasets import load_breast_cancer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import NuSVC

from nashplane.api import meet, play, solve
from nashplane.arrays import Floats
from nashplane.coordinator.private import announce
from nashplane.coordinator.result import Result
from nashplane.demo import sample
from nashplane.demo.sites import Seat, Site, transcript_path
from nashplane.players.audit.review import review_files
from nashplane.protocol import Player
from nashplane.transport.hosting import Recipe, seated

TUMOUR_NU, STUDY_NU = 0.1, 0.3
NEXT_STEPS = """
Next, the same with your own tables, or with the sample:
  nashplane demo --write-sample study
  nashplane solve study/cases.csv study/controls.csv"""


def show() -> None:
    """Play both parts between two processes, and print each beside a pooled model."""
    console = Console(highlight=False, markup=False)
    console.print("Nashplane: two sites each hold one class, and will not pool it.", style="bold")
    console.print("Each is a process of its own here, reached over gRPC with mutual TLS.")
    rows, labels = load_breast_cancer(return_X_y=True)
    tumours = [rows[labels == 0], rows[labels == 1]]
    with TemporaryDirectory(prefix="nashplane-demo-") as name:
        folder = Path(name)
        sample.write_sample(folder)
        recipes = [
            Recipe(partial(Site, folder, site, own), site)
            for site, own in zip(sample.CLASSES, tumours, strict=True)
        ]
        with (
            console.status("Playing (the first run also compiles)"),
            seated(recipes, "grpc") as sites,
        ):
            _equilibrium(console, sites, tumours)
            _privacy(console, sites, folder)
    console.print(NEXT_STEPS)


def _equilibrium(console: Console, sites: Sequence[Player], tumours: list[Floats]) -> None:
    console.print("\n1. The Nash equilibrium is the maximum-margin classifier", style="bold")
    console.print(
        f"scikit-learn's breast-cancer data: {len(tumours[0])} malignant rows at one site,\n"
        f"{len(tumours[1])} benign at the other; standardised jointly, nu = {TUMOUR_NU}.\n"
    )
    pooled = _pooled(tumours, TUMOUR_NU)
    svm, rows = pooled[-1], np.vstack(tumours)
    # The dual weights of each class add up to k, and the normal is k times the pair's difference.
    distance = 2 * np.linalg.norm(svm.coef_) / np.abs(svm.dual_coef_).sum()
    table = _table("", "status", "distance", "gap", "rounds", "traffic", "agreement")
    malignant, benign = _seats(sites, "tumours")
    for title, strategy in (("best responses", "best-response"), ("fan", "fan")):
        result = solve(malignant, benign, nu=TUMOUR_NU, standardize=True, strategy=strategy)
        agreement = np.mean(_predict(result, rows) == pooled.predict(rows))
        figures = f"{result.upper:.6f}", f"{result.gap:.0e}", *_cost(result), f"{agreement:.1%}"
        table.add_row(title, result.status, *figures)
    table.add_row("pooled NuSVC", "", f"{distance:.6f}")
    console.print(table)
    console.print(
        "The gap is between proven bounds on the distance of the two classes' hulls.\n"
        "Agreement is the share of rows that are classified as by the pooled NuSVC."
    )


def _privacy(console: Console, sites: Sequence[Player], folder: Path) -> None:
    console.print("\n2. Exact answers disclose rows; private answers do not", style="bold")
    console.print(
        f"Generated data: {sample.ROWS:,} cases at one site, {sample.ROWS:,} controls at the other,"
        f"\n{len(sample.COLUMNS)} columns, and {2 * sample.HELD_OUT_ROWS:,} more rows held out."
    )
    cases, controls = _seats(sites, "exact")
    results = {"exact": solve(cases, controls, nu=STUDY_NU, standardize=True)}
    with meet(_seats(sites, "private")) as match:
        console.print(announce(match), style="dim")
        results["private"] = play(match)
    rows, labels = _labelled([sample.draw(name, held_out=True) for name in sample.CLASSES])
    pooled = _pooled([sample.draw(name) for name in sample.CLASSES], STUDY_NU)
    table = _table("", "held-out accuracy", "rounds", "traffic", "rows disclosed", "guarantee")
    for game, result in results.items():
        found = [
            review_files(transcript_path(folder, name, game), folder / f"{name}.csv").disclosure
            for name in sample.CLASSES
        ]
        epsilons = [each.epsilon for each in result.spend if each]
        table.add_row(
            f"{game} game",
            f"{np.mean(_predict(result, rows) == labels):.1%}",
            *_cost(result),
            str(sum(len(each.rows) for each in found)),
            f"epsilon {max(epsilons):g}" if epsilons else "none",
        )
    table.add_row("pooled NuSVC", f"{pooled.score(rows, labels):.1%}", "", "", "all", "none")
    console.print("", table)
    console.print(
        "`nashplane audit` found the disclosed rows in each site's own transcript: it\n"
        "looks for replies that equal a row, and pairs that isolate one or two rows."
    )


def _seats(sites: Sequence[Player], game: str) -> list[Seat]:
    return [Seat(site, game, site.name) for site in sites]


def _labelled(classes: Sequence[Floats]) -> tuple[Floats, Floats]:
    return np.vstack(classes), np.repeat([1.0, -1.0], [len(each) for each in classes])


def _pooled(classes: Sequence[Floats], nu: float) -> Any:
    svm = NuSVC(nu=nu, kernel="linear", tol=1e-6)
    return make_pipeline(StandardScaler(), svm).fit(*_labelled(classes))


def _predict(result: Result, rows: Floats) -> Floats:
    assert result.coef is not None
    return np.sign(rows @ result.coef + result.intercept)


def _cost(result: Result) -> tuple[str, str]:
    traffic = sum(each.bytes_sent + each.bytes_received for each in result.history)
    return str(result.rounds), f"{traffic / 1000:,.0f} kB"


def _table(*headers: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0), pad_edge=False)
    for header in headers:
        table.add_column(header, justify="right" if header else "left")
    return table
