"""The look that all plots share."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

MUTED = "#667085"
FAINT = "#d0d5dd"
_COLOURS = ("#1f6fd0", "#e07b00", "#0f9470", "#b44fa0", "#7a5c2e", "#3aa6c9", "#c43d3d", "#475467")
_STYLE: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": FAINT,
    "axes.grid": True,
    "axes.labelcolor": MUTED,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 9,
    "grid.color": "#eef0f3",
    "legend.frameon": False,
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3 fonts
    "svg.fonttype": "none",
    "svg.hashsalt": "roamcast",  # the same figures give the same file
    "text.parse_math": False,  # a "$" in a user's text is just that
    "xtick.color": FAINT,
    "xtick.labelcolor": MUTED,
    "ytick.color": FAINT,
    "ytick.labelcolor": MUTED,
}


def colour(index: int) -> str:
    return _COLOURS[index % len(_COLOURS)]


@contextmanager
def canvas(width: float, height: float) -> Iterator[tuple[Figure, Axes]]:
    """Sizes are inches. Save the figure before leaving, while the style still holds."""
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(width, height), layout="constrained")
        yield figure, figure.add_subplot()


def save(figure: Figure, format: str, dpi: int = 300) -> bytes:
    """As `pdf`, `svg` or `png`. It has no date, so that the same figure gives the same file."""
    undated = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}
    file = io.BytesIO()
    with warnings.catch_warnings():  # a user's name may be in a script that the font lacks
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure.savefig(file, format=format, dpi=dpi, metadata=undated.get(format))
    return file.getvalue()
