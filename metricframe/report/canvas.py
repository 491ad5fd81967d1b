"""What the plots share: the style, label formatting, and rendering without pyplot."""

import textwrap
import warnings
from collections.abc import Callable
from io import BytesIO
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, ScalarFormatter

BLUE, GRAY, ORANGE, TEXT_COLOR = "#2563c9", "#7b8494", "#d9601a", "#2a3140"
COLORS = (
    BLUE, ORANGE, "#1a9670", "#9b51c9", "#d9a400",
    "#d6457f", "#31b0d5", "#8a5a3c", "#86ad21", TEXT_COLOR,
)  # fmt: skip
MARKERS = "os^DvPX*"
MAX_SERIES = len(COLORS) * len(MARKERS)
LABEL_WIDTH, LABEL_LINES = 28, 3
"""A label is wrapped to this many characters and lines. Only a longer one is abbreviated."""
AXIS_TITLE_WIDTH = 44

STYLE: dict[Any, Any] = {
    "font.size": 10.5,
    "font.sans-serif": ["Helvetica Neue", "Arial", "Liberation Sans", "DejaVu Sans"],
    "text.color": TEXT_COLOR,
    "text.usetex": False,
    "axes.labelcolor": TEXT_COLOR,
    "axes.edgecolor": "#b9c0cc",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-7, 6),
    "grid.color": "#e6e9ef",
    "xtick.color": "#5b6475",
    "ytick.color": "#5b6475",
    "legend.frameon": False,
    "legend.fontsize": 10,
    # The browser renders the text, so every script works. The salt makes the ids deterministic.
    "svg.fonttype": "none",
    "svg.hashsalt": "metricframe",
}


def get_axes(ax: Axes | None) -> Axes:
    """Return `ax`, or else the axes of a new pyplot figure."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def render_plot(plot: Callable[..., Any], file_format: str, size: tuple[float, float]) -> bytes:
    """Render `plot(ax=...)` as "svg" or "png", at a `size` in inches."""
    with rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = Figure(size, layout="constrained")
        plot(ax=figure.add_subplot())
        for ax in figure.axes:
            _format_large_ticks(ax)
        keys = ["Creator", "Date", "Format", "Type"] if file_format == "svg" else ["Software"]
        image = BytesIO()
        figure.savefig(image, format=file_format, dpi=160, metadata=dict.fromkeys(keys))
    return image.getvalue()


def _format_large_ticks(ax: Axes) -> None:
    """Use thousands separators, and few enough ticks that they do not overlap."""
    for axis in ax.xaxis, ax.yaxis:
        is_large = max(map(abs, axis.get_view_interval())) >= 1e4
        if is_large and isinstance(axis.get_major_formatter(), ScalarFormatter):
            axis.set_major_formatter(lambda value, _: format_number(value, 10))
            axis.set_major_locator(MaxNLocator(3 if axis is ax.xaxis else 6, steps=[1, 2, 5, 10]))


def format_number(value: float, digits: int = 3) -> str:
    """Round to `digits` significant digits, but keep every digit before the decimal point."""
    specification = ",.0f" if abs(value) >= 10 ** (digits - 1) else f",.{digits}g"
    return format(value, specification).replace("-", "−")


def format_label(name: Any, width: int = LABEL_WIDTH) -> str:
    """Wrap a user's string, and escape it so that matplotlib does not parse it as mathtext."""
    text = "".join(character if character.isprintable() else " " for character in str(name))
    lines = textwrap.wrap(text, width, drop_whitespace=len(text) > width)
    if len(lines) > LABEL_LINES:  # Long names tend to differ at their ends.
        lines = [*lines[: LABEL_LINES - 1], f"…{text[1 - width :]}"]
    return "\n".join(lines).replace("$", r"\$")


def format_percent(value: float, _position: Any = None) -> str:
    """Format a fraction as a tick label."""
    return f"{100 * value:g}%"


def get_series_style(index: int) -> dict[str, Any]:
    """Return a color and a marker, which together distinguish up to `MAX_SERIES` series."""
    cycle, color = divmod(index, len(COLORS))
    return {"color": COLORS[color], "marker": MARKERS[(cycle + color) % len(MARKERS)]}
