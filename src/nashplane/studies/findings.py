"""A study's outcomes as tidy tables."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from nashplane.studies.definition import Study
from nashplane.studies.experiments.base import Outcome


@dataclass(frozen=True)
class Findings:
    """`runs` has a row for each run, and `curves` one for each point of each run's curve.

    Both begin with the run's number and `settings`. `refused` lists the impossible runs.
    """

    study: Study
    settings: list[str]
    runs: pd.DataFrame
    curves: pd.DataFrame
    refused: pd.DataFrame

    def varied(self, given: Sequence[str] = ()) -> list[str]:
        """The settings, besides the seed, that tell runs apart once those `given` are known."""
        chosen: list[str] = []
        count = self._distinct(given)
        for name in self.settings:
            more = self._distinct([*given, *chosen, name])
            # The data is always named, even where another setting gives it away.
            named = name == "data" and name not in given and self._distinct([name]) > 1
            if name != "seed" and (more > count or named):
                chosen.append(name)
                count = more
        return chosen

    def _distinct(self, names: Sequence[str]) -> int:
        return len(self.runs[list(names)].drop_duplicates()) if names else 1

    def tables(self) -> dict[str, pd.DataFrame]:
        """Every table that has rows, by the name of its file."""
        tables = {"runs": self.runs, "curves": self.curves, "refused": self.refused}
        if len(self.runs):
            groups = self.runs.groupby(self.varied() or self.settings[:1], dropna=False, sort=False)
            tables["summary"] = groups.agg(**self.study.kind.SUMMARY).reset_index()
            projection = self.study.definition.projection
            if projection:
                tables["projection"] = projection.apply(self.runs, self.varied(["rows"]))
        return {name: table for name, table in tables.items() if len(table)}


def gather(study: Study, outcomes: Sequence[Outcome]) -> Findings:
    """Join each run's settings to its outcome."""
    settings = pd.DataFrame(run.settings() for run in study.runs)
    fields = study.kind.model_fields
    # A piece's parameters, such as "strategy.step", follow the piece.
    names = [name for each in fields for name in settings if name.split(".")[0] == each != "seed"]
    whole = {n: "Int64" for n in names if n in fields and fields[n].annotation in (int, int | None)}
    settings = settings[[*names, "seed"]].astype(whole).rename_axis("run").reset_index()
    measures = [{"run": run, **each.measures} for run, each in enumerate(outcomes)]
    curves = [
        pd.DataFrame({"run": n, **each.curve}) for n, each in enumerate(outcomes) if each.curve
    ]
    parts = (
        pd.DataFrame(row for row in measures if "refusal" not in row),
        pd.concat(curves or [pd.DataFrame()]),
        pd.DataFrame(row for row in measures if "refusal" in row),
    )
    runs, points, left = (settings.merge(part, on="run") if len(part) else part for part in parts)
    return Findings(study, [*names, "seed"], runs, points, left)
