"""From the measured cost of a round to sizes and links that were not measured."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, PositiveInt
from scipy.optimize import nnls


class Projection(BaseModel):
    """`rows` in all, on each number of `machines` a holder, behind a wide-area link."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    rows: float = Field(1e9, ge=1)
    machines: tuple[PositiveInt, ...] = Field((1, 100), min_length=1, max_length=10)
    delay: float = Field(0.1, ge=0)
    megabits: float = Field(100.0, gt=0)

    def __str__(self) -> str:
        return (
            f"Projection, not a measurement: {self.rows:,.0f} rows, with {self.delay:g} s a round "
            f"trip and {self.megabits:g} Mbit/s. It takes a round's time to be a fixed part plus a "
            "part for each row, which a holder's machines share evenly from memory, and the rounds "
            "to follow the logarithm of the rows, but not to fall."
        )

    def apply(self, runs: pd.DataFrame, settings: list[str]) -> pd.DataFrame:
        """Rows for each group of certified runs that spans two or more sizes."""
        certified = runs[(runs["status"] == "separated") & runs["rows"].notna()]
        groups = certified.groupby(settings or ["data"], dropna=False, sort=False)
        return pd.DataFrame(
            dict(zip(settings, key, strict=False)) | row
            for key, group in groups
            if group["rows"].nunique() > 1
            for row in self._extend(group)
        )

    def _extend(self, runs: pd.DataFrame) -> Iterator[dict[str, float]]:
        rows, rounds = runs["rows"].to_numpy(float), runs["rounds"].to_numpy(float)
        a_round = (runs["seconds"] - runs["trips"] * runs["delay"]).to_numpy(float) / rounds
        (fixed, a_row), _ = nnls(np.column_stack([np.ones(len(rows)), rows]), a_round)
        trend = np.polyval(np.polyfit(np.log(rows), rounds, 1), np.log(self.rows))
        projected = np.ceil(max(trend, rounds[rows == rows.max()].mean()) - 1e-9)
        link = runs["trips"] * self.delay + runs["bytes"] * 8e-6 / self.megabits
        network = projected * (link / rounds).mean()
        for machines in self.machines:
            computing = projected * (fixed + a_row * self.rows / machines)
            yield {
                "most rows measured": rows.max(),
                "exponent of rounds in rows": np.polyfit(np.log(rows), np.log(rounds), 1)[0],
                "machines a holder": machines,
                "projected rounds": projected,
                "projected seconds computing": computing,
                "projected seconds on the link": network,
            }
