"""The live line on a terminal: the round, the bounds, and a bar that fills as the gap closes."""

import math
import sys
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    from nashplane.coordinator.result import Round


class LiveProgress:
    """Draws on stderr while it is open, if that is a terminal, and leaves nothing behind.

    Players in other processes write their notes there as they start, so with those it `waits`
    for the first round.
    """

    def __init__(self, tol: float | None, waits: bool) -> None:
        self._waits = waits
        self._digits = 6.0 if tol is None else -math.log10(tol) if 0 < tol < 1 else 16.0
        self._bar: Any = None

    def __enter__(self) -> Self:
        if sys.stderr.isatty():
            # Only a terminal pays for importing these.
            from rich import progress
            from rich.console import Console

            self._bar = progress.Progress(
                progress.SpinnerColumn(),
                progress.TextColumn("{task.description}", markup=False),
                progress.BarColumn(bar_width=12),
                progress.TimeElapsedColumn(),
                console=Console(stderr=True),
                transient=True,
                redirect_stdout=False,
            )
            self._task = self._bar.add_task("reading and connecting", total=1)
            if not self._waits:
                self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.pause()

    def pause(self) -> None:
        """Clear the line until the next round, so that other text can be written."""
        if self._bar and self._bar.live.is_started:
            self._bar.stop()

    def on_round(self, record: "Round") -> None:
        """Show where play stands."""
        if not self._bar:
            return
        text, done = f"round {record.number}", 0.0
        if record.objective is not None:
            text += f"  objective {record.objective:.6g}"
        elif 0 < record.upper < math.inf:
            gap = max(1 - record.lower / record.upper, 1e-16)
            text += f"  {record.lower:.6g} to {record.upper:.6g}  gap {gap:.0e}"
            done = min(-math.log10(gap) / self._digits, 0.99)
        self._bar.update(self._task, description=text, completed=done)
        self._bar.start()
