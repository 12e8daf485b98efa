"""The demo from start to end. Every figure that it prints is measured as it runs."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table

from nashplane.api import prepare, solve
from nashplane.arrays import Floats
from nashplane.audit.review import review_files
from nashplane.coordinator.plan import Plan
from nashplane.coordinator.result import Result
from nashplane.demo import sample
from nashplane.demo.sites import EPSILON, deliver_tumours, start_sites, transcript_path
from nashplane.hosting.team import Team
from nashplane.protocol import Player
from nashplane.sets.hull import Hull

TUMOUR_NU, STUDY_NU = 0.1, 0.3
# Three columns need few features, which keeps the demo quick.
FEATURES = 64
NEXT_STEPS = """
Next, the same with your own tables, or with the sample:
  nashplane demo --write-sample study
  nashplane solve study/cases.csv study/controls.csv"""


def show() -> None:
    """Play the four parts, and print each beside a pooled model."""
    console = Console(highlight=False, markup=False)
    console.print(
        "Nashplane: one classifier for sites that will not pool their rows.", style="bold"
    )
    console.print("In parts 1 and 2, two sites are processes reached over gRPC with mutual TLS.")
    with (
        console.status("Playing (the first run also compiles)"),
        TemporaryDirectory(prefix="nashplane-demo-") as name,
        ThreadPoolExecutor(1) as meanwhile,
    ):
        folder = Path(name)
        sample.write_sample(folder)
        # scikit-learn takes as long to import as the sites take to start, so `pooled` loads late.
        meanwhile.submit(import_module, "nashplane.demo.pooled")
        with start_sites(folder) as players:
            _equilibrium(console, players["tumours"], folder)
            _privacy(console, players["exact"], players["private"], folder)
        _hospitals(console)
        _curve(console)
    console.print(NEXT_STEPS)


def _equilibrium(console: Console, sites: Sequence[Player], folder: Path) -> None:
    from nashplane.demo import pooled

    tumours = pooled.tumours()
    deliver_tumours(folder, tumours)
    console.print("\n1. The Nash equilibrium is the maximum-margin classifier", style="bold")
    console.print(
        f"scikit-learn's breast-cancer data: {len(tumours[0])} malignant rows at one site,\n"
        f"{len(tumours[1])} benign at the other; standardised jointly, nu = {TUMOUR_NU}.\n"
    )
    model, rows = pooled.PooledModel(tumours, TUMOUR_NU), np.vstack(tumours)
    table = _table("", "status", "distance", "gap", "rounds", "traffic", "agreement")
    malignant, benign = sites
    for title, strategy in (("best responses", "best-response"), ("fan", "fan")):
        result = solve(malignant, benign, nu=TUMOUR_NU, standardize=True, strategy=strategy)
        agreement = np.mean(_predict(result, rows) == model.predict(rows))
        figures = f"{result.upper:.6f}", f"{result.gap:.0e}", *_cost(result), f"{agreement:.1%}"
        table.add_row(title, result.status, *figures)
    table.add_row("pooled NuSVC", "", f"{model.distance:.6f}")
    console.print(table)
    console.print(
        "The gap is between proven bounds on the distance of the two classes' hulls.\n"
        "Agreement is the share of rows that are classified as by the pooled NuSVC."
    )


def _privacy(
    console: Console, exact: Sequence[Player], private: Sequence[Player], folder: Path
) -> None:
    from nashplane.demo import pooled

    console.print(
        "\n2. Exact answers disclose rows; private answers come with a guarantee", style="bold"
    )
    console.print(
        f"Generated data: {sample.ROWS:,} cases at one site, {sample.ROWS:,} controls at the other,"
        f"\n{len(sample.COLUMNS)} columns, and {2 * sample.HELD_OUT_ROWS:,} more rows held out."
    )
    cases, controls = exact
    results = {"exact": solve(cases, controls, nu=STUDY_NU, standardize=True)}
    with prepare(private, Plan(), checkpoint=folder / "private.checkpoint") as run:
        console.print(f"\n{run.preview()}", style="dim")
        results["private"] = run.play().worst
    rows, labels = pooled.labelled([sample.draw(name, held_out=True) for name in sample.CLASSES])
    model = pooled.PooledModel([sample.draw(name) for name in sample.CLASSES], STUDY_NU)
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
    accuracy = np.mean(model.predict(rows) == labels)
    table.add_row("pooled NuSVC", f"{accuracy:.1%}", "", "", "all", "none")
    console.print()
    console.print(table)
    console.print(
        "`nashplane audit` found the disclosed rows in each site's own transcript: it\n"
        "looks for replies that equal a row, and pairs that isolate one or two rows."
    )


def _hospitals(console: Console) -> None:
    from nashplane.demo import pooled

    console.print("\n3. Unlike sites get the pooled model itself", style="bold")
    console.print(
        "Some of the same rows at four hospitals, from the lowest glucose to the highest.\n"
        "Each class is played by the team of sites that hold it, here in one process.\n"
    )
    hospitals = sample.hospitals()
    rows, labels = pooled.labelled([sample.draw(name, held_out=True) for name in sample.CLASSES])
    table = _table("", *sample.CLASSES, "held-out accuracy", "distance", "gap", "rounds")

    def add(title: str, classes: Sequence[Floats], predicted: Floats, *figures: str) -> None:
        sizes = (str(len(each)) for each in classes)
        table.add_row(title, *sizes, f"{np.mean(predicted == labels):.1%}", *figures)

    for name, own in hospitals.items():
        alone = solve(Hull(own[0]), Hull(own[1]), nu="auto", standardize=True)
        add(f"{name} alone", own, _predict(alone, rows))
    parts = list(zip(*hospitals.values(), strict=True))
    cases, controls = (Team(*map(Hull, each)) for each in parts)
    result = solve(cases, controls, nu=STUDY_NU, standardize=True)
    classes = [np.vstack(each) for each in parts]
    figures = f"{result.upper:.6f}", f"{result.gap:.0e}", str(result.rounds)
    add("all together", classes, _predict(result, rows), *figures)
    model = pooled.PooledModel(classes, STUDY_NU)
    add("pooled NuSVC", classes, model.predict(rows), f"{model.distance:.6f}")
    console.print(table)
    console.print("The held-out rows are those of part 2, from the whole population.")


def _curve(console: Console) -> None:
    from nashplane.demo import pooled
    from nashplane.models.svc import NashSVC

    console.print("\n4. A private curved boundary beats a pooled plane", style="bold")
    classes, held_out = sample.salts(), sample.salts(held_out=True)
    console.print(
        f"Generated data: {len(sample.SALTS)} blood salts, each a risk when too low or too high."
        f"\n{len(classes[0]):,} cases at one site and {len(classes[1]):,} controls at the other, "
        "here in one process.\n"
    )
    low, high, *_ = np.array(list(sample.SALTS.values())).T
    model = NashSVC(kernel="rbf", n_features=FEATURES, epsilon=EPSILON, bounds=(low, high))
    accuracy = model.fit(*pooled.labelled(classes)).score(*pooled.labelled(held_out))
    table = _table("", "held-out accuracy", "guarantee")
    table.add_row("private RBF kernel", f"{accuracy:.1%}", f"epsilon {EPSILON:g}")
    table.add_row("pooled plane", f"{pooled.plane_accuracy(classes, held_out):.1%}", "none")
    console.print(table)
    console.print("The budget also pays for finding each column's centre and scale.")


def _predict(result: Result, rows: Floats) -> Floats:
    assert result.coef is not None
    assert result.intercept is not None
    return np.sign(rows @ result.coef + result.intercept)


def _cost(result: Result) -> tuple[str, str]:
    return str(result.rounds), f"{result.traffic / 1000:,.0f} kB"


def _table(*headers: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0), pad_edge=False)
    for header in headers:
        table.add_column(header, justify="right" if header else "left")
    return table
