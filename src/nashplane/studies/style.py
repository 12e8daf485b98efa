"""What all figures share. Every series differs in its dashes or marker as well as its colour."""

import io
import warnings
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
from matplotlib import font_manager, pyplot, rc_context
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import LogLocator, NullLocator

# Okabe and Ito's palette without its pale yellow, then two of Paul Tol's muted colours.
COLOURS = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"),
    *("#882255", "#999933"),
)
DASHES = ("-", "--", "-.", ":")
MARKERS = "os^vDP*X"
INK = "#222222"


def line_style(index: int) -> dict[str, Any]:
    """The colour, dashes and marker of the series at `index` in a legend."""
    return {
        "color": COLOURS[index % len(COLOURS)],
        "linestyle": DASHES[index % len(DASHES)],
        "marker": MARKERS[index % len(MARKERS)],
        "markersize": 4,
    }


def literal(text: str) -> str:
    """Text that Matplotlib will not read as mathematics."""
    return text.replace("$", r"\$")


def new_axes() -> Axes:
    """Axes in a new pyplot figure, which `plt.show()` or a notebook then displays."""
    return pyplot.subplots(layout="constrained")[1]


def label_axes(ax: Axes, x: str, y: str) -> None:
    """Name both axes, and keep the frame light."""
    ax.set(xlabel=literal(x), ylabel=literal(y))
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color="#e8e8e8", linewidth=0.6)
    ax.set_axisbelow(True)


def plain_ticks(axis: Axis) -> None:
    """Label a logarithmic axis, once its range is known, with a few plain numbers."""
    decades = np.ptp(np.log10(axis.get_view_interval()))
    steps: tuple[float, ...] = (1,) if decades > 2.5 else (1, 3) if decades > 1.3 else (1, 2, 5)
    if decades < 0.8:
        steps = (1, 1.5, 2, 3, 4, 6, 8)
    axis.set_major_locator(LogLocator(subs=steps, numticks=7))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(_plain_number)


def _plain_number(value: float, _: float) -> str:
    if 1e-2 <= value < 1e5:
        return f"{value:g}"
    return np.format_float_scientific(value, 2, trim="-", exp_digits=1).replace("+", "")


def choose_fonts(ax: Axes | Figure) -> bool:
    """Add installed fonts for any letters that Matplotlib's own lacks. Says if all were found."""
    is_drawable = True
    for text in ax.findobj(Text):
        families = {_family_with(letter) for letter in text.get_text() if not letter.isascii()}
        is_drawable &= None not in families
        if families:
            text.set_fontfamily([*text.get_fontfamily(), *sorted(filter(None, families))])
    return is_drawable


@cache
def _family_with(letter: str) -> str | None:
    # Matplotlib's own list of fonts misses those that were installed after it was made.
    for path in (font_manager.findfont("DejaVu Sans"), *_system_fonts()):
        with suppress(RuntimeError, OSError):  # FreeType cannot read every kind of font.
            font = font_manager.get_font(path)
            if font.get_char_index(ord(letter)):
                font_manager.fontManager.addfont(path)
                return font.family_name
    return None


@cache
def _system_fonts() -> list[str]:
    return sorted(font_manager.findSystemFonts())


def image_bytes(figure: Figure, kind: str = "png") -> bytes:
    """A figure as the contents of a PNG, SVG or PDF file. An SVG's text is drawn by its viewer."""
    buffer = io.BytesIO()
    # Publishers refuse Type 3 fonts, which are Matplotlib's default.
    with rc_context({"svg.fonttype": "none", "pdf.fonttype": 42}), warnings.catch_warnings():
        if kind == "svg":
            warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(buffer, format=kind, dpi=120)
    return buffer.getvalue()
