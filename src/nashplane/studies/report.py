"""Writing studies' tables and figures, and the one page that holds them all."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd
from pydantic import BaseModel, ValidationError

from nashplane import __version__
from nashplane.errors import InputError
from nashplane.storage import write_atomically
from nashplane.studies.definition import BUILT_IN
from nashplane.studies.experiments.problems import ABOUT
from nashplane.studies.figures import draw, plots_for, text_of
from nashplane.studies.findings import Findings
from nashplane.studies.pages import image_address, render
from nashplane.studies.style import choose_fonts, image_bytes

INDEX = "index.html"
SAVED = "saved"
NOTES = "notes.json"
FIGURES = "figure-*-by-*.*"
TABLES = ("runs", "curves", "summary", "projection", "refused")
SIGNATURE = "<title>Studies · Nashplane</title>".encode()


class Notes(BaseModel):
    """What the index says of a study. A folder with no notes shows its figures and tables alone."""

    version: int = 1
    title: str = ""
    description: str = ""
    data: list[str] = []
    made: str = ""
    is_quick: bool = False
    captions: dict[str, str] = {}
    projection: str = ""
    definition: str = ""


def check_folder(out: Path, names: Sequence[str]) -> None:
    """Refuse to write over a page or into a folder that no earlier study made."""
    index = out / INDEX
    foreign = [index] if index.exists() and SIGNATURE not in index.read_bytes() else []
    foreign += [
        out / n for n in names if any((out / n).glob("*")) and not (out / n / SAVED).is_dir()
    ]
    if foreign:
        raise InputError(f"no study made {foreign[0]}; choose another folder for the results")


def write_study(out: Path, findings: Findings, quick: bool, kind: str) -> None:
    """A study's CSV files and figures in its own folder, with what the index says of them."""
    study, folder = findings.study, out / findings.study.name
    # What an earlier version of the study wrote would pass for part of this one.
    for stale in (*folder.glob(FIGURES), *(folder / f"{name}.csv" for name in TABLES)):
        stale.unlink(missing_ok=True)
    for name, table in findings.tables().items():
        write_atomically(folder / f"{name}.csv", table.to_csv(index=False).encode())
    captions = {}
    for number, plot in enumerate(plots_for(findings) if len(findings.runs) else (), 1):
        name = f"figure-{number}-{plot.y}-by-{plot.x}"
        figure, captions[name] = draw(findings, plot, for_paper=kind == "pdf")
        # A page cannot hold a PDF, and a browser may have letters that no font here has.
        kinds = {kind} if choose_fonts(figure) and kind != "pdf" else {kind, "svg"}
        for each in kinds:
            write_atomically(folder / f"{name}.{each}", image_bytes(figure, each))
    data = dict.fromkeys(findings.runs.get("data", ()))
    notes = Notes(
        title=study.definition.title,
        description=study.definition.description,
        data=[f"{name} ({ABOUT[name]})" if name in ABOUT else name for name in data],
        made=f"{len(study.runs)} runs from seed {study.definition.seed}, Nashplane {__version__}",
        is_quick=quick,
        captions=captions,
        projection=str(study.definition.projection or ""),
        definition=study.text,
    )
    write_atomically(folder / SAVED / NOTES, notes.model_dump_json().encode())


def write_index(out: Path) -> None:
    """The page for every study in `out`, whichever command made it."""
    folders = [each.parent for each in out.glob(f"*/{SAVED}") if any(each.parent.glob("*.csv"))]
    order = {name: place for place, name in enumerate(BUILT_IN)}
    folders.sort(key=lambda folder: (order.get(folder.name, -1), folder.name))
    page = render("index.html", sections=[*map(_section, folders)])
    write_atomically(out / INDEX, page.encode(errors="replace"))


def _section(folder: Path) -> dict[str, Any]:
    try:
        notes = Notes.model_validate_json((folder / SAVED / NOTES).read_bytes())
    except (FileNotFoundError, ValidationError):
        notes = Notes()
    tables = [path for name in TABLES if (path := folder / f"{name}.csv").exists()]
    files = sorted(folder.glob(FIGURES), key=lambda path: (len(path.name.split("-")[1]), path.name))
    # Of a figure in both formats the SVG comes later, and is kept.
    images = {path.stem: path for path in files if path.suffix in (".png", ".svg")}
    return {
        "title": notes.title or folder.name,
        "notes": notes,
        "links": {path.name: _link(path) for path in tables},
        "tables": {path.stem: _cells(path) for path in tables if path.stem in TABLES[2:]},
        "figures": [
            {
                "address": image_address(path.read_bytes(), path.suffix[1:]),
                "about": name.split("-", 2)[2].replace("-by-", " against ").replace("_", " "),
                "caption": notes.captions.get(name, ""),
                "links": {
                    each.suffix[1:].upper(): _link(each) for each in files if each.stem == name
                },
            }
            for name, path in images.items()
        ],
    }


def _link(path: Path) -> str:
    return quote(os.fsencode(f"{path.parent.name}/{path.name}"))


def _cells(path: Path) -> list[list[str]]:
    """The header, and then the rows. A table that cannot be read is only linked."""
    try:
        table = pd.read_csv(path, keep_default_na=False, na_values=[""], dtype={"data": str})
    except ValueError:
        return []
    table = table.dropna(axis=1, how="all")
    return [list(table.columns), *([*map(text_of, row)] for row in table.itertuples(index=False))]
