"""The look that all panels share. It is set on each artist, never in Matplotlib's global state."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke
from matplotlib.ticker import FuncFormatter, MaxNLocator

from unbraid.arrays import Array
from unbraid.display.cautions import warning_names
from unbraid.display.palette import CAUTION, COLOURS, FAINT, INK, MUTED
from unbraid.display.summary import headline
from unbraid.display.wording import Notation, component_name, noun, percent, plain
from unbraid.results import Result
from unbraid.results.diagnostics import SURE

WIDE, NARROW = 8.0, 3.9  # Inches. Text keeps its size, so a phone can read the narrow picture.
DOUBTFUL = f"under {SURE:.0%} sure"
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}  # "$" in a name is a dollar.
HALO = [withStroke(linewidth=3.2, foreground="white")]


def is_narrow(axes: Axes) -> bool:
    return axes.figure.bbox.width < WIDE * axes.figure.dpi


def dress(axes: Axes, x_name: str = "", y_name: str = "", title: str = "") -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(FAINT)
    axes.tick_params(color=FAINT, labelcolor=MUTED, labelsize=9)
    axes.set_xlabel(
        plain(x_name, 30 if title or is_narrow(axes) else 60), color=INK, size=10, **LITERAL
    )
    axes.set_ylabel(plain(y_name, 50), color=INK, size=10, **LITERAL)
    axes.set_title(title, loc="left", color=INK, size=10, y=1)


def add_remark(axes: Axes, text: str) -> None:
    axes.set_title(text, loc="right", color=MUTED, size=8)


def write_ticks(axis: Axis, values: Array) -> None:
    """Numbers in full, as in the summary, for an axis that spans `values`."""
    notation, span = Notation.of(values), float(np.ptp(values))
    is_years = not notation.grouping
    axis.set_major_locator(MaxNLocator("auto", steps=(1, 2, 5, 10), integer=is_years))
    if span > 1e-3 and np.abs(values).max() < 1e7:  # Others need Matplotlib's power of ten.
        text = f"{{:{notation.grouping}.12g}}".format
        axis.set_major_formatter(FuncFormatter(lambda tick, _: text(round(tick, 8) + 0.0)))


def add_title(figure: Figure, fit: Result) -> None:
    """A picture travels without its summary, so it names the warnings too."""
    if names := warning_names(fit):
        note = plain(f"Warnings: {', '.join(names)}", 85)
        figure.axes[0].set_title(note, loc="left", color=CAUTION, size=9, y=1, **LITERAL)
    title = headline(fit)
    size = min(13, 860 / len(title))
    figure.suptitle(title, x=0.01, ha="left", color=INK, size=size, weight="bold", **LITERAL)


def add_badge(axes: Axes, k: int, x: float, y: float, lift: float = 0) -> None:
    """The component's number on its line, so that no reader depends on colour."""
    circle = {"boxstyle": "circle,pad=0.25", "fc": "white", "ec": COLOURS[k], "lw": 1.4}
    badge = axes.annotate(
        str(k), (x, y), (0, lift), textcoords="offset points", ha="center", va="center_baseline"
    )
    badge.set(size=8, weight="bold", color=INK, bbox=circle, zorder=6, in_layout=False)


def component_key(fit: Result, k: int, marker: str = "") -> Line2D:
    label = f"{noun(fit)} {component_name(fit, k)}: {percent(fit.weights[k])}"
    return Line2D([], [], color=COLOURS[k], lw=2, marker=marker, ms=6, label=label)


def mark_limits(draw: Callable[..., Line2D], fit: Result) -> list[Artist]:
    """`draw` is an `axhline` or an `axvline`."""
    limits = [limit for limit in fit.settings.limits or () if limit is not None]
    lines = [draw(limit, color=MUTED, lw=0.9, ls="-.", label="limit") for limit in limits]
    return [*lines[:1]]


def add_legend(figure: Figure, keys: Sequence[Artist]) -> None:
    longest = max(len(str(key.get_label())) for key in keys)
    characters = int(14 * figure.get_figwidth())  # That fit across the figure.
    columns = max(characters // (longest + 8), 1)
    by_rows = [key for column in range(columns) for key in keys[column::columns]]
    legend = figure.legend(
        handles=by_rows, loc="outside lower left", ncols=columns, frameon=False, fontsize=9
    )
    style_legend(legend)


def style_legend(legend: Legend) -> None:
    for text in legend.get_texts():
        text.set(color=INK, **LITERAL)


def padded(values: Array, margin: float = 0.04) -> tuple[float, float]:
    low, high = float(np.min(values)), float(np.max(values))
    pad = margin * ((high - low) or abs(high) or 1.0)
    return low - pad, high + pad
