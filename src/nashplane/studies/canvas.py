"""Lines and ticks for a page's SVG charts."""

from dataclasses import dataclass

import numpy as np
from matplotlib.ticker import MaxNLocator

from nashplane.arrays import Floats


@dataclass(frozen=True)
class Canvas:
    """A window, from its lower left to its upper right corner, on so many units of an SVG."""

    window: Floats
    size: tuple[int, int]

    def place(self, shape: Floats) -> Floats:
        low, high = self.window
        return (((shape - low) / (high - low) - [0, 1]) * self.size * [1, -1]).round(2)

    def path(self, shape: Floats, joined: bool = True) -> str:
        """Lines through the rows, broken at each NaN, or else a dot at each."""
        steps, is_drawing = [], False
        for x, y in self.place(shape):
            if is_known := bool(np.isfinite(x + y)):
                steps.append(f"L{x:g},{y:g}" if is_drawing else f"M{x:g},{y:g}h0")
            is_drawing = is_known and joined
        return "".join(steps)

    def ticks(
        self, axis: int, form: str = ".12g", whole: bool = False, edge: float = 0.02
    ) -> list[tuple[float, str]]:
        """Each tick's place and label. None is within the share `edge` of either end."""
        values = np.array(
            MaxNLocator(6, steps=[1, 2, 5], integer=whole).tick_values(*self.window[:, axis])
        )
        places = self.place(np.column_stack([values, values]))[:, axis]
        return [
            (place, f"{value + 0.0:{form}}")
            for place, value in zip(places, values, strict=True)
            if edge <= place / self.size[axis] <= 1 - edge
        ]
