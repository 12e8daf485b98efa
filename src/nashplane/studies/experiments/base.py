"""What every experiment provides."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict

from nashplane.coordinator.loop import Strategy

MAX_ENTRIES = 200_000_000


@dataclass(frozen=True)
class Resources:
    """What a study's settings may name besides the built-ins. Code is looked for in `folder`."""

    files: Mapping[str, tuple[Path, Path]] = field(default_factory=dict)
    strategies: Mapping[str, Strategy] = field(default_factory=dict)
    starts: Mapping[str, tuple[list[float], list[float]]] = field(default_factory=dict)
    folder: Path = Path()


@dataclass(frozen=True)
class Outcome:
    """One run's `measures`, and a `curve` of equally long columns."""

    measures: dict[str, float | str]
    curve: dict[str, list[float]] = field(default_factory=dict)


class Run(BaseModel):
    """The settings of one run. Validators find the study's `Resources` in their context."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    #: The numbers among an outcome's measures, and the columns of its curve.
    MEASURES: ClassVar[tuple[str, ...]]
    CURVE: ClassVar[tuple[str, ...]] = ()
    #: For each column of the summary table, a measure and how pandas joins it over the seeds.
    SUMMARY: ClassVar[dict[str, tuple[str, Any]]]

    seed: int

    def settings(self) -> dict[str, Any]:
        """The settings that bear on this run."""
        return self.model_dump(exclude_none=True)

    def uses_own_code(self, resources: Resources) -> bool:
        """Whether the outcome rests on the user's code, which may have changed since a last run."""
        return False

    @abstractmethod
    def measure(self, resources: Resources) -> Outcome:
        """Carry out the run."""


def check_size(rows: int, dimension: int) -> None:
    """Refuse generated data that would not fit in an ordinary machine's memory."""
    if rows * dimension > MAX_ENTRIES:
        raise ValueError(f"rows times dimension may be at most {MAX_ENTRIES:,}")
