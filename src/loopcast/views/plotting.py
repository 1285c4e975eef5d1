"""What every plot shares: a styled figure, and its way to an image.

Importing matplotlib takes half a second, so import this module only inside the command that draws.
"""

import io
import warnings
from pathlib import Path
from typing import Literal

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, LogFormatter, NullFormatter

from loopcast.results.files import replace_file
from loopcast.views.exports.kinds import format_for

ImageFormat = Literal["png", "svg"]

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
GUIDE = "#8a929c"  # For ideals, bounds and other lines that are not data.


def new_figure(rows: int = 1, columns: int = 1, size: tuple[float, float] = (6.4, 3.6)) -> tuple[Figure, list[Axes]]:
    """A figure with its panels in reading order. `size` is that of one panel, in inches."""
    figure = Figure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    panels = [figure.add_subplot(rows, columns, number + 1) for number in range(rows * columns)]
    for panel in panels:
        panel.set_prop_cycle(color=COLOURS)
        panel.spines[["top", "right"]].set_visible(False)
        panel.spines[["left", "bottom"]].set_color(GUIDE)
        panel.tick_params(which="both", color=GUIDE, labelsize=9)
        panel.grid(color="#e6e9ed", linewidth=0.8)
        panel.set_axisbelow(True)
    return figure, panels


def render(figure: Figure, image_format: ImageFormat) -> bytes:
    """All text is drawn as it is written: a `$` in a name starts no formula."""
    for axis in (axis for panel in figure.axes for axis in (panel.xaxis, panel.yaxis)):
        if isinstance(axis.get_major_formatter(), LogFormatter):  # It would write its powers as formulas.
            axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        if isinstance(axis.get_minor_formatter(), LogFormatter):
            axis.set_minor_formatter(NullFormatter())
    image = io.BytesIO()
    # Ticks are made while drawing, and take their settings from here. The salt makes equal figures equal files.
    with (
        matplotlib.rc_context(
            {"text.parse_math": False, "text.usetex": False, "svg.fonttype": "none", "svg.hashsalt": "loopcast"}
        ),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        for text in figure.findobj(Text):
            text.set(parse_math=False, usetex=False)
        figure.savefig(image, format=image_format, dpi=150, metadata={"Date": None, "Creator": "loopcast"})
    return image.getvalue()


def save(figure: Figure, path: Path) -> None:
    """`path` ends in .png or .svg. It replaces only another of loopcast's plots."""
    replace_file(path, render(figure, "svg" if format_for(path) == "svg" else "png"))
