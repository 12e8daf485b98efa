"""Faults gathered over a whole table, for its holder's own eyes."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from nashplane.arrays import Indices
from nashplane.columns.names import listed

SHOWN = 5


@dataclass
class _Finding:
    count: int = 0
    rows: list[int] = field(default_factory=list)
    cells: list[str] = field(default_factory=list)


class Findings:
    """A `Report` that goes on. Of each fault it keeps a count, and the first rows and cells."""

    def __init__(self) -> None:
        self._found: dict[str, _Finding] = {}

    def __call__(
        self, fault: str, rows: Indices | Sequence[int], cells: Sequence[str] = ()
    ) -> None:
        found = self._found.setdefault(fault, _Finding())
        found.count += len(rows)
        found.rows = [*found.rows, *rows[:SHOWN]][:SHOWN]
        found.cells = list(dict.fromkeys([*found.cells, *filter(None, cells[:SHOWN])]))[:SHOWN]

    def lines(self) -> list[str]:
        """A sentence for each fault."""
        return [fault + _places(found) for fault, found in self._found.items()]


def _places(found: _Finding) -> str:
    if not found.count:
        return ""
    rows = ", ".join(map(str, found.rows))
    more = f" and {found.count - SHOWN:,} more" * (found.count > SHOWN)
    cells = f": {listed(found.cells)}" * bool(found.cells)
    return f" (row{'s' * (found.count > 1)} {rows}{more}{cells})"
