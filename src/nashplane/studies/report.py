"""Writing studies' tables and figures, and the one page that holds them all."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from nashplane import __version__
from nashplane.errors import InputError
from nashplane.storage import write_atomically
from nashplane.studies.figures import draw, plots_for, text_of
from nashplane.studies.findings import Findings
from nashplane.studies.pages import image_address, render
from nashplane.studies.style import image_bytes

INDEX = "index.html"
SAVED = "saved"
TABLES = ("runs", "curves", "summary", "projection", "refused")
SIGNATURE = "<title>Studies · Nashplane</title>".encode()


def check_folder(out: Path, names: Sequence[str]) -> None:
    """Refuse to write over a page or into a folder that no earlier study made."""
    index = out / INDEX
    foreign = [index] if index.exists() and SIGNATURE not in index.read_bytes() else []
    foreign += [
        out / n for n in names if any((out / n).glob("*")) and not (out / n / SAVED).is_dir()
    ]
    if foreign:
        raise InputError(f"no study made {foreign[0]}; choose another folder for the results")


def write_report(out: Path, studies: Sequence[Findings], quick: bool, kind: str) -> None:
    """Each study's CSV files and figures in its own folder, and index.html above them."""
    sections = [_write_study(out / each.study.name, each, kind) for each in studies]
    page = render("index.html", sections=sections, quick=quick, version=__version__)
    write_atomically(out / INDEX, page.encode(errors="replace"))


def _write_study(folder: Path, findings: Findings, kind: str) -> dict[str, Any]:
    # What an earlier version of the study wrote would pass for part of this one.
    for stale in (*folder.glob("figure-*-by-*.*"), *(folder / f"{name}.csv" for name in TABLES)):
        stale.unlink(missing_ok=True)
    tables = findings.tables()
    for name, table in tables.items():
        write_atomically(folder / f"{name}.csv", table.to_csv(index=False).encode())
    figures = []
    for number, plot in enumerate(plots_for(findings) if len(findings.runs) else (), 1):
        figure, caption = draw(findings, plot)
        image = image_bytes(figure, kind)
        write_atomically(folder / f"figure-{number}-{plot.y}-by-{plot.x}.{kind}", image)
        about = f"{plot.y} against {plot.x}".replace("_", " ")
        figures.append({"address": image_address(image, kind), "about": about, "caption": caption})
    return {
        "study": findings.study,
        "title": findings.study.definition.title or findings.study.name,
        "figures": figures,
        "tables": {name: _cells(tables[name]) for name in TABLES[2:] if name in tables},
    }


def _cells(table: pd.DataFrame) -> list[list[str]]:
    """The header, and then the rows."""
    table = table.dropna(axis=1, how="all")
    return [list(table.columns), *([*map(text_of, row)] for row in table.itertuples(index=False))]
